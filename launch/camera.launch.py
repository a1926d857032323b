"""A config's nodes on a live camera: ros2 launch keensight camera.launch.py image:=/camera/image_raw

`ros2` runs in the system's Python, which cannot see a venv, so launch files import nothing of Keensight's.
"""

from pathlib import Path

import yaml
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription

PRESETS = Path(__file__).parents[1] / "config"
BOTH = ("cameras", "mount", "fov", "terrain")
SHORTCUTS = {
    "detector": ("model", "imgsz", "conf", "classes", "tile", "backend", *BOTH),
    "sar": ("method", "min_score", "clothing", "autoencoder", "journal", *BOTH),
}


def nodes(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    presets = {path.stem: path for path in sorted(PRESETS.glob("*.yaml"))}
    config = presets.get(given["config"], Path(given["config"]).expanduser())
    if not config.is_file():  # launch would only warn, and start with the defaults
        raise ValueError(f"config:={given['config']} is neither a file nor a preset ({', '.join(presets)}).")
    sections = {str(key).rpartition("/")[2] for key in yaml.safe_load(config.read_bytes()) or ()}
    return [node(name, config, given) for name in [name for name in SHORTCUTS if name in sections] or ["detector"]]


def node(name: str, config: Path, given: dict[str, str]) -> Node:
    # As text, which the node parses and checks. Launch would read a file named 1.0 as a number.
    values = {key: ParameterValue(given[key], value_type=str) for key in SHORTCUTS[name] if given[key]}
    if given["use_sim_time"]:
        values["use_sim_time"] = given["use_sim_time"].lower() in ("true", "1")
    return Node(
        package="keensight",
        executable=name,
        name=name,
        namespace=given["namespace"],
        parameters=[config, *([values] if values else [])],
        remappings=[("image", given["image"])],
        output="screen",
        on_exit=Shutdown(),
    )


def generate_launch_description() -> LaunchDescription:
    shortcuts = dict.fromkeys(name for names in SHORTCUTS.values() for name in names)
    return LaunchDescription(
        [
            DeclareLaunchArgument("config", default_value="detector", description="A preset, or a parameter file."),
            DeclareLaunchArgument("image", default_value="image", description="The camera's topic."),
            DeclareLaunchArgument("namespace", default_value="", description="The node's namespace."),
            DeclareLaunchArgument("use_sim_time", default_value="", description="true to follow /clock."),
            *(DeclareLaunchArgument(name, default_value="", description="Overrides the config.") for name in shortcuts),
            OpaqueFunction(function=nodes),
        ]
    )
