"""The CARLA bridge and the detector: ros2 launch keensight carla.launch.py host:=localhost town:=Town03"""

from pathlib import Path
from runpy import run_path

from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return run_path(str(Path(__file__).with_name("description.py")))["describe"]("carla")
