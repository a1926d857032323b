"""What the launch files share."""

from typing import Any

from launch.actions import DeclareLaunchArgument
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from keensight.nodes.settings import DetectorNodeSettings, read_config
from keensight.settings import S, Settings
from launch import LaunchContext


def arguments(kind: type[Settings]) -> list[Any]:
    """A launch argument for each setting. An empty one leaves the setting to the config file."""
    fields = kind.model_fields.items()
    return [DeclareLaunchArgument(name, default_value="", description=field.description) for name, field in fields]


def detector_arguments() -> list[Any]:
    return [
        DeclareLaunchArgument("config", default_value="detector", description="A preset, or a ROS 2 parameter file."),
        DeclareLaunchArgument("namespace", default_value="", description="The nodes' namespace."),
        *arguments(DetectorNodeSettings),
    ]


def read_arguments(context: LaunchContext, kind: type[S]) -> S:
    given = context.launch_configurations
    return kind.parse({name: given[name] for name in kind.model_fields if given.get(name)})


def node(context: LaunchContext, executable: str, values: dict[str, Any], **options: Any) -> Node:
    # Text is marked as text, or launch would read a file named 1.0 as a number. It cannot pass an empty list at all.
    texts = {name: ",".join(value) if isinstance(value, tuple) else value for name, value in values.items()}
    parameters = {name: ParameterValue(v, value_type=str) if isinstance(v, str) else v for name, v in texts.items()}
    return Node(
        package="keensight",
        executable=executable,
        namespace=context.launch_configurations["namespace"],
        parameters=[parameters],
        output="screen",
        **options,
    )


def detector(context: LaunchContext, extra: dict[str, Any], **options: Any) -> Node:
    values = (
        read_config(context.launch_configurations["config"]) | read_arguments(context, DetectorNodeSettings).given()
    )
    return node(context, "detector", values | extra, **options)
