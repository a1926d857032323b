"""The person localiser on a live camera: ros2 launch keensight sar.launch.py image:=/camera/image_raw"""

from pathlib import Path
from runpy import run_path

from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return run_path(str(Path(__file__).with_name("description.py")))["describe"]("sar")
