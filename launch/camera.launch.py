"""The detector on a live camera: ros2 launch keensight camera.launch.py image:=/camera/image_raw

`ros2` runs in the system's Python, which cannot see a venv, so launch files import nothing of Keensight's.
"""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription

PRESETS = Path(__file__).parents[1] / "config"
SHORTCUTS = ("model", "imgsz", "conf", "classes", "tile", "backend", "cameras")


def detector(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    presets = {path.stem: path for path in sorted(PRESETS.glob("*.yaml"))}
    config = presets.get(given["config"], Path(given["config"]).expanduser())
    if not config.is_file():  # launch would only warn, and start with the defaults
        raise ValueError(f"config:={given['config']} is neither a file nor a preset ({', '.join(presets)}).")
    # As text, which the node parses and checks. Launch would read a file named 1.0 as a number.
    values = {name: ParameterValue(given[name], value_type=str) for name in SHORTCUTS if given[name]}
    if given["use_sim_time"]:
        values["use_sim_time"] = given["use_sim_time"].lower() in ("true", "1")
    node = Node(
        package="keensight",
        executable="detector",
        name="detector",
        namespace=given["namespace"],
        parameters=[config, *([values] if values else [])],
        remappings=[("image", given["image"])],
        output="screen",
        on_exit=Shutdown(),
    )
    return [node]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("config", default_value="detector", description="A preset, or a parameter file."),
            DeclareLaunchArgument("image", default_value="image", description="The camera's topic."),
            DeclareLaunchArgument("namespace", default_value="", description="The node's namespace."),
            DeclareLaunchArgument("use_sim_time", default_value="", description="true to follow /clock."),
            *(DeclareLaunchArgument(name, default_value="", description="Overrides the config.") for name in SHORTCUTS),
            OpaqueFunction(function=detector),
        ]
    )
