"""A config's nodes on a recording: ros2 launch keensight replay.launch.py source:=flight_bag"""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, Shutdown
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    arguments = [
        DeclareLaunchArgument("source", description="A bag, a video, an image or a folder."),
        DeclareLaunchArgument("topic", default_value="", description="The bag's image topic, where it has several."),
        DeclareLaunchArgument("rate", default_value="1.0", description="Playback speed, as a multiple of real time."),
        DeclareLaunchArgument("loop", default_value="false", description="true to start again at the end."),
    ]
    nodes = IncludeLaunchDescription(
        str(Path(__file__).with_name("camera.launch.py")), launch_arguments=[("use_sim_time", "true")]
    )
    replay = Node(
        package="keensight",
        executable="replay",
        namespace=LaunchConfiguration("namespace"),
        parameters=[{each.name: ParameterValue(LaunchConfiguration(each.name), value_type=str) for each in arguments}],
        remappings=[("image", LaunchConfiguration("image"))],
        output="screen",
        on_exit=Shutdown(),
    )
    return LaunchDescription([*arguments, nodes, replay])
