"""A config's nodes on a recording: ros2 launch keensight replay.launch.py source:=flight_bag"""

from pathlib import Path
from runpy import run_path

from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return run_path(str(Path(__file__).with_name("description.py")))["describe"]("replay")
