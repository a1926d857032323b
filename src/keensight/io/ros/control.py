"""Commands for a simulated vehicle."""

import math
from typing import NamedTuple

from keensight.core.errors import FrameError
from keensight.io.ros import cdr, msg_types


class Control(NamedTuple):
    throttle: float = 0
    steer: float = 0
    brake: float = 0
    hand_brake: bool = False
    reverse: bool = False
    gear: int = 0
    manual_gear_shift: bool = False


def decode_command(data: bytes, msg_type: str) -> Control | bool | None:
    """The pedals, or whether the autopilot is to drive. A damaged command is no command."""
    try:
        message = cdr.decode(data, msg_type)
    except FrameError:
        return None
    if msg_type == msg_types.BOOL:
        return bool(message.data)
    if not math.isfinite(message.throttle + message.steer + message.brake):
        return None
    return Control(
        throttle=min(max(message.throttle, 0), 1),
        steer=min(max(message.steer, -1), 1),
        brake=min(max(message.brake, 0), 1),
        hand_brake=message.hand_brake,
        reverse=message.reverse,
        gear=message.gear,
        manual_gear_shift=message.manual_gear_shift,
    )
