"""One aircraft's MAVLink messages as samples."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from keensight.core.camera import Intrinsics
from keensight.core.pose import Pose
from keensight.core.position import NoPosition
from keensight.core.samples import BodyAttitude, Fix, GimbalAttitude, Height, Home, Lens, Missing, Sample
from keensight.io.aircraft.gimbal import gimbal_samples
from keensight.io.aircraft.record import is_a_fix

NEEDED = ("HEARTBEAT", "GLOBAL_POSITION_INT", "ATTITUDE")
GIMBALS = ("GIMBAL_DEVICE_ATTITUDE_STATUS", "MOUNT_ORIENTATION", "MOUNT_STATUS")
LENSES = ("CAMERA_FOV_STATUS", "VIDEO_STREAM_INFORMATION", "CAMERA_INFORMATION")
"""Of several gimbal or lens messages, the first in these lists counts."""
USED = {*NEEDED, *GIMBALS, *LENSES, "GPS_RAW_INT", "HOME_POSITION", "SYSTEM_TIME"}

_NOT_AN_AUTOPILOT = 8
_FIX_3D = 3
_NO_FIX = NoPosition("The autopilot has no GNSS fix.", "Check the receiver and its antenna.")


class MavlinkDecoder:
    def __init__(self, clock: Callable[[int, int], int]) -> None:
        """`clock` gives a stamp from the autopilot's time since its start and the time of arrival."""
        self.autopilot: tuple[int, int] | None = None
        """The system and component of the first one heard."""
        self.heard: set[str] = set()
        self.other_aircraft: set[int] = set()
        self.picture_size = (1920, 1080)
        self._clock = clock
        self._lateness = 0
        """From the autopilot's last stamp to that message's arrival."""
        self._has_fix = True

    def is_ours(self, message: Any) -> bool:
        sender = message.get_srcSystem(), message.get_srcComponent()
        if message.get_type() == "HEARTBEAT" and message.autopilot != _NOT_AN_AUTOPILOT:
            self.autopilot = self.autopilot or sender
            if sender[0] != self.autopilot[0]:
                self.other_aircraft.add(sender[0])
        return bool(self.autopilot and sender[0] == self.autopilot[0])

    def decode(self, message: Any, arrival: int) -> list[Sample]:
        name = message.get_type()
        if not self.is_ours(message) or name not in USED:
            return []
        self.heard.add(name)
        is_autopilots = (message.get_srcSystem(), message.get_srcComponent()) == self.autopilot
        if is_autopilots and hasattr(message, "time_boot_ms"):  # a gimbal or a camera has a clock of its own
            self._lateness = arrival - self._clock(message.time_boot_ms * 10**6, arrival)
        stamp = arrival - self._lateness
        if name in GIMBALS:
            return list(_gimbal(message, stamp)) if self._is_best(name, GIMBALS) else []
        if name in LENSES:
            return list(self._lens(message, stamp)) if self._is_best(name, LENSES) else []
        return list(self._flight(message, stamp)) if is_autopilots else []

    def _is_best(self, name: str, names: tuple[str, ...]) -> bool:
        return self.heard.isdisjoint(names[: names.index(name)])

    def _flight(self, message: Any, stamp: int) -> Iterator[Sample]:
        name = message.get_type()
        if name == "GPS_RAW_INT":
            self._has_fix = message.fix_type >= _FIX_3D
        elif name == "ATTITUDE" and math.isfinite(message.roll + message.pitch + message.yaw):
            yield BodyAttitude(stamp, Pose.from_ned(*map(math.degrees, (message.roll, message.pitch, message.yaw))))
        elif name == "HOME_POSITION" and is_a_fix(message.latitude / 1e7, message.longitude / 1e7):
            yield Home(stamp, message.latitude / 1e7, message.longitude / 1e7)
        elif name == "GLOBAL_POSITION_INT":
            if self._has_fix and is_a_fix(message.lat / 1e7, message.lon / 1e7):
                yield Fix(stamp, message.lat / 1e7, message.lon / 1e7)
                yield Height(stamp, "take-off", message.relative_alt / 1000)
                yield Height(stamp, "sea-level", message.alt / 1000)
            else:
                yield Missing(stamp, Fix, _NO_FIX)

    def _lens(self, message: Any, stamp: int) -> Iterator[Lens]:
        if message.get_type() == "CAMERA_INFORMATION":
            fov = 2 * math.degrees(math.atan2(message.sensor_size_h / 2, message.focal_length))
        else:
            fov = message.hfov
        if 0.5 < fov < 175:
            yield Lens(stamp, Intrinsics.from_fov(self.picture_size, fov))
        else:
            self.heard.discard(message.get_type())


def _gimbal(message: Any, stamp: int) -> Iterator[GimbalAttitude]:
    name = message.get_type()
    if name == "GIMBAL_DEVICE_ATTITUDE_STATUS":
        yield from gimbal_samples(stamp, message.q, message.flags)
        return
    if name == "MOUNT_ORIENTATION":
        roll, pitch, yaw = message.roll, message.pitch, message.yaw
    else:
        roll, pitch, yaw = message.pointing_b / 100, message.pointing_a / 100, message.pointing_c / 100
    if math.isfinite(roll + pitch + yaw):
        yield GimbalAttitude(stamp, Pose.of(0, 0, 0, roll, -pitch, -yaw), follows_heading=True)
