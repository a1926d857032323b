"""The files that make this an ament package. Everything else is in pyproject.toml."""

from pathlib import Path

from setuptools import setup


def files(pattern: str) -> list[str]:
    return sorted(str(path) for path in Path().glob(pattern))


setup(
    python_requires=">=3.10",  # a node must run on its ROS 2's own Python, and Humble's is 3.10
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/keensight"]),
        ("share/keensight", ["package.xml"]),
        ("share/keensight/launch", files("launch/*.*")),
        ("share/keensight/config", files("config/*.*")),
        # Copied as data so that they keep `env python3`: colcon's own shebang would bypass the user's venv.
        ("lib/keensight", files("scripts/*")),
    ],
)
