"""A node's statuses on /diagnostics, once a second."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from keensight.pipeline.health import Level


class Status(NamedTuple):
    part: str
    level: Level
    text: str
    figures: Mapping[str, object] = {}


class Diagnostics:
    def __init__(self, node: Node, statuses: Callable[[], Iterable[Status]]) -> None:
        self.hardware = ""
        self._node = node
        self._statuses = statuses
        self._logged: dict[str, tuple[Level, str]] = {}
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.clock = Clock(clock_type=ClockType.STEADY_TIME)
        """Silence needs explaining most when simulated time stands still."""
        node.create_timer(1.0, self.report, clock=self.clock)

    def report(self) -> None:
        message = DiagnosticArray()
        message.header.stamp = self._node.get_clock().now().to_msg()
        for part, level, text, figures in self._statuses():
            # Each new cause is logged too, for those who do not watch /diagnostics.
            cause = level, text.partition(":")[0]
            if self._logged.get(part, (Level.OK, text)) != cause:
                if level:
                    self._node.get_logger().warning(f"{part}: {text}")
                else:
                    self._node.get_logger().info(f"{part}: {text}")
            self._logged[part] = cause
            status = DiagnosticStatus(
                level=bytes([level]),
                name=f"{self._node.get_name()}: {part}",
                message=text,
                hardware_id=self.hardware,
                values=[KeyValue(key=key, value=str(value)) for key, value in figures.items()],
            )
            message.status.append(status)
        self._publisher.publish(message)
