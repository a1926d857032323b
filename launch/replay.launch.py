"""The detector on a recording: ros2 launch keensight replay.launch.py source:=flight_bag"""

from launch.actions import OpaqueFunction, Shutdown
from launch_ros.actions import Node

from keensight.nodes import launching
from keensight.nodes.settings import ReplaySettings
from launch import LaunchContext, LaunchDescription


def nodes(context: LaunchContext) -> list[Node]:
    replay = launching.read_arguments(context, ReplaySettings).given()
    return [
        launching.detector(context, {"use_sim_time": True, "cameras": ()}, on_exit=Shutdown()),
        launching.node(context, "replay", replay, on_exit=Shutdown()),
    ]


def generate_launch_description() -> LaunchDescription:
    arguments = [*launching.arguments(ReplaySettings), *launching.detector_arguments()]
    return LaunchDescription([*arguments, OpaqueFunction(function=nodes)])
