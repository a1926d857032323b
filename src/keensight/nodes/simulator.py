"""The simulator node: CARLA or the stage on topics."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Any

from keensight.core.errors import KeensightError
from keensight.io.ros import msg_types
from keensight.io.ros.control import Control, decode_command
from keensight.io.ros.msg_types import RosMessage
from keensight.nodes.diagnostics import Diagnostics, Status
from keensight.nodes.job_node import JobNode
from keensight.nodes.parameters import Parameters
from keensight.nodes.type_support import message_class
from keensight.pipeline.health import Level
from keensight.sim.settings import SimulatorSettings
from keensight.sim.simulators import open_world
from keensight.sim.world import ServerAwayError

_RETRY_S = 1.0
_DEPTH = 10  # as carla_ros_bridge


class SimulatorNode(JobNode):
    def __init__(self, **options: Any) -> None:
        super().__init__("simulator", **options)
        self._settings = Parameters(self, SimulatorSettings).settings
        self._outputs: dict[str, Any] = {}
        self._driven: set[str] = set()
        self._commands: dict[tuple[str, str], Control | bool] = {}
        self._steps: deque[float] = deque(maxlen=20)
        self._away = ""
        Diagnostics(self, self._statuses).hardware = self._settings.simulator
        self.start()

    def run(self) -> None:
        self._world = open_world(self._settings)
        with closing(self._world):
            due = time.monotonic()
            while not self.stopping.wait(due - time.monotonic()):
                pause = self._step()
                due = max(due + pause, time.monotonic() + (_RETRY_S if self._away else 0))

    def _step(self) -> float:
        """Gives the time that the step should take."""
        while self._commands:
            (vehicle, _), command = self._commands.popitem()
            if isinstance(command, Control):
                self._world.control(vehicle, command)
            else:
                self._world.autopilot(vehicle, command)
        try:
            for packet in self._world.step():
                self._publish(packet)
        except ServerAwayError as reason:
            self._away = str(reason)
            return 0
        self._away = ""
        self._steps.append(time.monotonic())
        for carrier in self._world.carriers:
            if carrier.blueprint.startswith("vehicle.") and carrier.name not in self._driven:
                self._take_commands(carrier.name)
        settings = self._settings
        sets_pace = settings.simulator == "stage" or (settings.synchronous_mode and not settings.passive)
        return settings.fixed_delta_seconds if settings.real_time and sets_pace else 0

    def _publish(self, packet: RosMessage) -> None:
        if packet.topic not in self._outputs:
            self._outputs[packet.topic] = self.create_publisher(message_class(packet.msg_type), packet.topic, _DEPTH)
        self._outputs[packet.topic].publish(packet.data)

    def _take_commands(self, vehicle: str) -> None:
        self._driven.add(vehicle)
        for name, msg_type in (
            ("enable_autopilot", msg_types.BOOL),
            ("vehicle_control_cmd", msg_types.VEHICLE_CONTROL),
        ):
            try:
                receive = partial(self._receive, vehicle, msg_type)
                self.create_subscription(message_class(msg_type), f"/carla/{vehicle}/{name}", receive, _DEPTH, raw=True)
            except KeensightError:
                self.get_logger().warning(f"{vehicle} takes no {name}: build carla_msgs in your workspace.")

    def _receive(self, vehicle: str, msg_type: str, data: bytes) -> None:
        command = decode_command(data, msg_type)
        if command is not None:
            self._commands[vehicle, msg_type] = command

    def _statuses(self) -> Iterator[Status]:
        steps = list(self._steps)
        if self._away or not steps:
            yield Status("world", Level.ERROR if self._away else Level.WARN, self._away or "Starting.")
        else:
            rate = (len(steps) - 1) / (time.monotonic() - steps[0]) if len(steps) > 1 else 0
            yield Status("world", Level.OK, "Stepping.", {"rate_hz": f"{rate:.1f}"})
