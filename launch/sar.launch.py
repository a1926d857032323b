"""The person localiser on a live camera: ros2 launch keensight sar.launch.py image:=/camera/image_raw"""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription

from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("config", default_value="sar", description="A preset, or a parameter file."),
            IncludeLaunchDescription(str(Path(__file__).with_name("camera.launch.py"))),
        ]
    )
