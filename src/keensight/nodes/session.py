"""Starting, spinning and stopping ROS."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, TypeVar

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from keensight.errors import SettingsError
from keensight.nodes import dds
from keensight.nodes.type_support import runs_on_pinned_wheels

N = TypeVar("N")


class Session(ExitStack):
    """Signals are left to `run_program`: rclpy's own handlers shut the context down under a running node."""

    def __init__(self, ros_arguments: Sequence[str], *, network: bool) -> None:
        super().__init__()
        if os.environ.get("ROS_SECURITY_ENABLE") == "true" and runs_on_pinned_wheels():
            raise SettingsError("The rclpy wheels cannot encrypt. For SROS 2, source an installed ROS 2 instead.")
        os.environ.update(dds.variables(os.environ, network=network))
        try:
            rclpy.init(args=list(ros_arguments), signal_handler_options=SignalHandlerOptions.NO)
        except RuntimeError as error:
            raise SettingsError(f"ROS cannot start. Check the --ros-args and ROS_ variables: {error}") from None
        self.callback(rclpy.try_shutdown)
        self._executor = SingleThreadedExecutor()
        self.callback(self._executor.shutdown)

    def add(self, node: N) -> N:
        added: Any = node
        self.callback(added.destroy_node)
        self._executor.add_node(added)
        return node

    def spin(self, until: Callable[[], bool] = lambda: False) -> None:
        while not until():
            self._executor.spin_once(timeout_sec=0.2)  # Python sees a signal only between waits
