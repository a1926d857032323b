"""A running simulator, as the node sees it."""

from collections.abc import Iterable
from typing import Protocol

from keensight.core.errors import KeensightError
from keensight.io.ros.control import Control
from keensight.io.ros.msg_types import RosMessage
from keensight.sim.rig import Carrier


class ServerAwayError(KeensightError):
    """The simulator is not there now. It may come back."""


class World(Protocol):
    carriers: list[Carrier]

    def step(self) -> Iterable[RosMessage]: ...

    def control(self, vehicle: str, control: Control) -> None: ...

    def autopilot(self, vehicle: str, enabled: bool) -> None: ...

    def close(self) -> None: ...
