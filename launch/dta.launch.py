"""A camouflage pattern from a recording: ros2 launch keensight dta.launch.py source:=repaints out:=pattern"""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.events.process import ProcessExited
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription

ARGUMENTS = ("source", "out", "model", "method", "dtn", "topic", "target", "minutes", "iterations", "overwrite")


def finish(event: ProcessExited, _: LaunchContext) -> Shutdown:
    if event.returncode:  # launch itself would end with status 0
        raise RuntimeError(f"The dta node failed with status {event.returncode}. Its log above says why.")
    return Shutdown()


def node(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    files = [Path(given["config"]).expanduser()] if given["config"] else []
    if files and not files[0].is_file():  # launch would only warn, and start with the defaults
        raise ValueError(f"config:={given['config']} is not a file.")
    values = {name: ParameterValue(given[name], value_type=str) for name in ARGUMENTS if given[name]}
    parameters = [*files, *([values] if values else [])]
    return [Node(package="keensight", executable="dta", parameters=parameters, output="screen", on_exit=finish)]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("config", default_value="", description="A parameter file."),
            *(DeclareLaunchArgument(name, default_value="", description="Overrides the config.") for name in ARGUMENTS),
            OpaqueFunction(function=node),
        ]
    )
