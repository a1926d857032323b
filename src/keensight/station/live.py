"""What a running search shows on the station: its newest picture, its aircraft and its health."""

import math
import time
from collections import deque
from typing import Any

from keensight.geo.camera_pose import CameraPose
from keensight.geo.enu import EnuOrigin
from keensight.io.pixels import to_jpeg
from keensight.pipeline.result import FrameResult
from keensight.pipeline.settings import PEOPLE
from keensight.report.drawing import annotate

_PICTURE_SIDE = 960
_STALE_S = 3.0


class LiveView:
    """A sink."""

    def __init__(self) -> None:
        self.has_ended = False
        self._last: FrameResult | None = None
        self._times: deque[float] = deque(maxlen=20)
        self._count = 0

    def __call__(self, result: FrameResult) -> None:
        if PEOPLE in result.outputs:
            self._times.append(time.monotonic())
            self._last = result
            self._count += 1

    def picture(self) -> bytes:
        last = self._last
        return to_jpeg(annotate(last.frame, last.found, _PICTURE_SIDE), 75) if last else b""

    def status(self) -> dict[str, Any]:
        last = self._last
        if self.has_ended:
            return {"frames": self._count, "state": "The search has ended.", "problems": [], "ended": True}
        if not last:
            return {"frames": 0, "state": "", "problems": ["No picture has come from the camera yet."]}
        problems = [f"No positions. {last.no_position}"] if last.no_position else []
        silence = time.monotonic() - self._times[-1]
        if silence > _STALE_S:
            problems = [f"The camera is lost: nothing has been searched for {silence:.0f} s."]
        rate = (len(self._times) - 1) / max(time.monotonic() - self._times[0], 1e-3)
        state = f"Searching {rate:.1f} frames a second" + (f", as {last.recognised}." if last.recognised else ".")
        return {"frames": self._count, "state": state, "problems": problems, "aircraft": _aircraft(last.camera)}


def _aircraft(camera: object) -> dict[str, Any] | None:
    if not isinstance(camera, CameraPose) or not isinstance(camera.origin, EnuOrigin):
        return None
    right = camera.pose.rotation[:, 0]
    level = camera.levels.get("take-off")
    return {
        "place": camera.origin.to_geodetic(camera.pose.position).tolist(),
        "bearing": -math.degrees(math.atan2(right[1], right[0])),
        "height": round(float(camera.pose.position[2] + level.altitude)) if level else None,
    }
