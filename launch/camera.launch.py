"""The detector on a live camera: ros2 launch keensight camera.launch.py image:=/camera/image_raw"""

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node

from keensight.nodes import launching
from launch import LaunchContext, LaunchDescription


def nodes(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    clock = {"use_sim_time": given["use_sim_time"].lower() == "true"} if given["use_sim_time"] else {}
    return [launching.detector(context, clock, remappings=[("image", given["image"])])]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("image", default_value="image", description="The camera's topic."),
            DeclareLaunchArgument("use_sim_time", default_value="", description="true to follow /clock."),
            *launching.detector_arguments(),
            OpaqueFunction(function=nodes),
        ]
    )
