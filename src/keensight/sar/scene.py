"""A frame made ready for a search: scaled to the size of its people, with the integral of the views before it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from keensight.core.arrays import Array
from keensight.core.camera import Intrinsics
from keensight.core.detections import Detections
from keensight.core.frame import Frame
from keensight.sar import pictures
from keensight.sar.candidates import blobs, fuse
from keensight.sar.integral import IntegralFrame, Picture, mean_of
from keensight.sar.pictures import WORKING_WIDTH
from keensight.sar.settings import LocaliserSettings
from keensight.sar.window import Window

_SMEAR = 5.0  # person widths over which a walker is drawn out in the window's integral
_LESS_LIKELY = 0.6  # the weight of a size that is only a second guess


@dataclass(frozen=True)
class Scene:
    frame: Frame
    now: Picture
    moments: list[Picture]
    integral: Picture | None
    """Over time, once there are enough views."""
    widths: list[float]
    """Of a person, in these pictures' pixels. The first is the likeliest."""
    lens: Intrinsics | None = None
    """The true one, where its distortion was taken out of these pictures."""

    @property
    def width(self) -> float:
        return self.widths[0]

    def hits_at_other_sizes(self, method: str, evidence: Callable[[Picture, float], Array]) -> list[Detections]:
        lists = []
        for width in self.widths[1:]:
            scale = WORKING_WIDTH / width
            small = pictures.shrunk(self.now, scale)
            found = blobs({method: _LESS_LIKELY * evidence(small, WORKING_WIDTH)}, WORKING_WIDTH, small.valid)
            lists.append(found.scaled(1 / scale, 1 / scale))
        return lists

    def fused(self, now: Detections, in_integral: Detections | None, *others: Detections) -> Detections:
        """One list of hits, in the frame's own pixels."""
        lists = [now, *others]
        if in_integral is not None:
            if not isinstance(self.frame, IntegralFrame):
                in_integral = _without_smears(in_integral, now, self.width)
            lists.insert(1, in_integral)
        found = fuse(lists, self.width)
        if self.lens:
            corners = self.lens.project(self.lens.straightened().rays(found.boxes))
            found = replace(found, boxes=corners.reshape(-1, 4).astype(np.float32))
        height, width = self.now.image.shape[:2]
        return found.scaled(self.frame.size[0] / width, self.frame.size[1] / height)


class SceneBuilder:
    """For one camera's frames in turn."""

    def __init__(self, settings: LocaliserSettings) -> None:
        self.width = WORKING_WIDTH
        """A person's width in the last frame's pixels."""
        self.motion: Array | None = None
        """The homography from the frame before to the last, if they could be aligned."""
        self.found_width = 0.0
        """That of the people found so far, which stands in for a pose."""
        self.recognised = ""
        """What kind of picture the last frame was taken for, unless an ordinary colour one."""
        self._settings = settings
        self._window = Window(settings.window, by_poses=settings.align == "auto")
        self._scale = 1.0

    def restart(self) -> None:
        self._window.clear()

    def build(self, frame: Frame, *, grey: bool) -> Scene:
        widths = self._person_widths(frame, grey=grey)
        # In steps, so that a change of height seldom changes the size that is worked at.
        scale = min(1, 2 ** (round(4 * math.log2(WORKING_WIDTH / widths[0])) / 4))
        self.width = widths[0]
        widths = [width * scale for width in widths]
        if isinstance(frame, IntegralFrame):
            self.motion = None
            moments = [pictures.shrunk(pictures.converted(each, grey=grey), scale) for each in frame.moments]
            return Scene(frame, moments[len(moments) // 2], moments, mean_of(moments) if moments[1:] else None, widths)
        now = Picture(pictures.as_picture(frame, scale, grey=grey))
        lens = None
        if self._settings.window and frame.intrinsics and frame.intrinsics.distorted:
            lens = frame.intrinsics.resized(now.image.shape[1::-1])
            frame = replace(frame, intrinsics=lens.straightened(), motion=None)
            now = Picture(*lens.undistorted(now.image, None, lens.straightened()))
        integral = self._window.add(now, frame, widths[0])
        self.motion = None
        if self._window.step is not None:
            self.motion = _scaling(1 / scale) @ self._window.step @ _scaling(self._scale)
        self._scale = scale
        return Scene(frame, now, [now], integral, widths, lens)

    def _person_widths(self, frame: Frame, *, grey: bool) -> list[float]:
        known = self._settings.person_pixels or pictures.known_width(frame) or self.found_width
        if not known:
            return pictures.likely_widths(frame, grey=grey)
        return [known, 1.4 * known] if grey else [known]


def _scaling(factor: float) -> Array:
    return np.diag([factor, factor, 1])


def _without_smears(faint: Detections, present: Detections, width: float) -> Detections:
    gaps = np.linalg.norm(faint.centres[:, None] - present.centres[None], axis=-1)
    trails = (gaps > width) & (gaps < _SMEAR * width) & (present.scores > np.maximum(faint.scores[:, None], 1))
    return faint[np.flatnonzero(~trails.any(axis=1) | (gaps <= width).any(axis=1))]
