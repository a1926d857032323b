"""What the launch files share.

`ros2` runs in the system's Python, which cannot see a venv, so nothing here imports Keensight. Its `plan` program
checks the arguments and the config, and says which nodes to start.
"""

import inspect
import json
import subprocess
from pathlib import Path

from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch.events.process import ProcessExited
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions
from launch_ros.actions import Node
from launch_ros.substitutions import ExecutableInPackage

from launch import LaunchContext, LaunchDescription

ARGUMENTS = json.loads(Path(__file__).with_name("arguments.json").read_bytes())
RESPAWN_DELAY_S = 1.0


def describe(file: str) -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value="", description=text) for name, text in ARGUMENTS[file].items()
    ]
    # In a group, so that these many names do not leak into a launch file that includes this one.
    return LaunchDescription([GroupAction([*declared, OpaqueFunction(function=nodes, args=[file])])])


def nodes(context: LaunchContext, file: str) -> list[Node]:
    given = {name: context.launch_configurations[name] for name in ARGUMENTS[file]}
    request = json.dumps({"file": file, "given": given, "addressed": addressed_to_us(context)})
    program = ExecutableInPackage("plan", "keensight").perform(context)
    answer = subprocess.run([program], input=request, capture_output=True, text=True, check=False)
    if answer.returncode:
        raise RuntimeError(answer.stderr.strip())
    print(answer.stderr, end="")
    return [node(**each) for each in json.loads(answer.stdout)]


def addressed_to_us(context: LaunchContext) -> list[str]:
    """The arguments of the include, or of the command line, that led here.

    Launch mixes them with an outer file's own, among which a misspelt one cannot be told. Only its stack keeps them.
    """
    for caller in inspect.stack(0):
        if isinstance(include := caller.frame.f_locals.get("entity"), IncludeLaunchDescription):
            names = (normalize_to_list_of_substitutions(name) for name, _ in include.launch_arguments)
            return [perform_substitutions(context, name) for name in names]
    return []


def node(executable: str, namespace: str, arguments: list[str], on_exit: str) -> Node:
    def finish(event: ProcessExited, context: LaunchContext) -> Shutdown | None:
        if context.is_shutdown:
            return None
        if event.returncode or on_exit == "fail":  # launch itself would end with status 0
            raise RuntimeError(f"The {executable} node ended with status {event.returncode}. Its log above says why.")
        return Shutdown()

    ending = {"respawn": True, "respawn_delay": RESPAWN_DELAY_S} if on_exit == "respawn" else {"on_exit": finish}
    return Node(
        package="keensight",
        executable=executable,
        name=executable,
        namespace=namespace,
        arguments=arguments,
        output="screen",
        **ending,
    )
