"""Starting, spinning and stopping ROS."""

import logging
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, TypeVar

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from keensight.core.errors import SettingsError
from keensight.nodes import dds
from keensight.nodes.sockets import listening_beyond_loopback
from keensight.nodes.type_support import runs_on_pinned_wheels

log = logging.getLogger(__name__)

N = TypeVar("N")


class Session(ExitStack):
    """Signals are left to `run_program`: rclpy's own handlers shut the context down under a running node."""

    def __init__(self, ros_arguments: Sequence[str], *, network: bool) -> None:
        super().__init__()
        if os.environ.get("ROS_SECURITY_ENABLE") == "true" and runs_on_pinned_wheels():
            raise SettingsError("The rclpy wheels cannot encrypt. For SROS 2, source an installed ROS 2 instead.")
        self._exposed_before = set(listening_beyond_loopback())  # the calling program's own
        self.enter_context(dds.configured(network=network))
        try:
            rclpy.init(args=list(ros_arguments), signal_handler_options=SignalHandlerOptions.NO)
        except RuntimeError as error:
            self.close()
            raise SettingsError(f"ROS cannot start. Check the --ros-args and ROS_ variables: {error}") from None
        self.callback(rclpy.try_shutdown)
        if not network:
            self._check_sockets()
        log.info("DDS is open to the network." if network else "DDS stays on this machine (--network opens it).")
        self._executor = SingleThreadedExecutor()
        self.callback(self._executor.shutdown)

    def _check_sockets(self) -> None:
        """DDS passes over a profile that it dislikes. The first node opens its sockets, before any has data."""
        probe = rclpy.create_node(
            f"_keensight_{os.getpid()}", use_global_arguments=False, enable_rosout=False, start_parameter_services=False
        )
        self.callback(probe.destroy_node)
        if exposed := set(listening_beyond_loopback()) - self._exposed_before:
            self.close()
            raise SettingsError(
                f"DDS did not stay on this machine: it listens on {', '.join(sorted(exposed))}. "
                f"Unset the variables that configure it, or {dds.NETWORK_REMEDY}."
            )

    def add(self, node: N) -> N:
        added: Any = node
        self.callback(added.destroy_node)
        self._executor.add_node(added)
        return node

    def spin(self, until: Callable[[], bool] = lambda: False) -> None:
        while not until():
            self._executor.spin_once(timeout_sec=0.2)  # Python sees a signal only between waits
