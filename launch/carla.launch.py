"""The CARLA bridge and the detector: ros2 launch keensight carla.launch.py host:=localhost town:=Town03

The arguments have carla_ros_bridge's names. With simulator:=stage it needs no server.
"""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription

PRESETS = Path(__file__).parents[1] / "config"
ARGUMENTS = (
    *("host", "port", "timeout", "passive", "synchronous_mode", "fixed_delta_seconds", "town"),
    *("ego_vehicle_role_name", "objects_definition_file", "autopilot", "simulator"),
)


def simulator(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    config = Path(given["config"]).expanduser()
    config = config if config.is_file() else PRESETS / f"{given['config']}.yaml"
    if not config.is_file():  # launch would only warn, and start with the defaults
        raise ValueError(f"config:={given['config']} is neither a file nor a preset (carla, stage).")
    values = {name: ParameterValue(given[name], value_type=str) for name in ARGUMENTS if given[name]}
    parameters = [config, *([values] if values else [])]
    return [
        Node(package="keensight", executable="simulator", parameters=parameters, output="screen", on_exit=Shutdown())
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("config", default_value="carla", description="A preset, or a parameter file."),
            DeclareLaunchArgument("detect", default_value="true", description="false for the bridge alone."),
            *(DeclareLaunchArgument(name, default_value="", description="Overrides the config.") for name in ARGUMENTS),
            OpaqueFunction(function=simulator),
            IncludeLaunchDescription(
                str(Path(__file__).with_name("camera.launch.py")),
                launch_arguments=[("use_sim_time", "true")],
                condition=IfCondition(LaunchConfiguration("detect")),
            ),
        ]
    )
