"""A thermal camera's frames as levels of heat, however it delivers them."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.frame import Frame, Image, channels
from keensight.sar.palettes import Palette, find_palette
from keensight.sar.pictures import is_grey
from keensight.sar.settings import LocaliserSettings

_GREY_CHROMA = 4
_LEAST_GREY_SHARE = 0.85
_BRIGHTEST_MEDIAN = 215  # snow is grey too, and what is coloured on it matters most
_DRAWN_CHROMA = 24
_PURE = 70  # how near each channel of a drawn colour is to 0 or 255
_LEAST_PURE_SHARE = 0.2
_MARGIN = 0.12  # of the picture's sides, where cameras write


@dataclass(frozen=True)
class Heat:
    frame: Frame
    """With one channel."""
    delivered_as: str
    black_hot: bool | None
    """None if only the picture can tell."""
    is_certain: bool
    """Whether it cannot be an ordinary camera's grey picture."""
    has_overlay: bool = False

    def white_hot(self, *, black_hot: bool) -> Frame:
        return replace(self.frame, image=~self.frame.image) if black_hot else self.frame

    def describe(self, *, black_hot: bool) -> str:
        polarity = "black-hot" if self.delivered_as == "grey" else "reversed"
        words = [f"thermal, {self.delivered_as}"]
        if black_hot or self.delivered_as == "grey":
            words.append(polarity if black_hot else "white-hot")
        if self.has_overlay:
            words.append("an overlay masked")
        return ", ".join(words)


class HeatReader:
    def __init__(self, settings: LocaliserSettings) -> None:
        self._settings = settings
        self._palette: Palette | None = None

    def __call__(self, frame: Frame, *, certain: bool = False) -> Heat | None:
        """None for an ordinary camera's frame. With `certain`, there is none of those."""
        settings = self._settings
        black_hot = settings.black_hot
        if frame.thermal and frame.thermal.raw is not None:
            raw = cv2.resize(frame.thermal.raw, frame.size)
            return Heat(replace(frame, image=raw), "radiometric", black_hot=False, is_certain=True)
        if frame.thermal and black_hot is None and frame.thermal.palette.lower() in ("whitehot", "blackhot"):
            black_hot = frame.thermal.palette.lower() == "blackhot"
        certain = certain or bool(frame.thermal) or settings.palette == "colour"
        may_be_grey = certain or (settings.grey_is_thermal and not frame.colour_lost)
        if is_grey(frame):
            if not may_be_grey:
                return None
            image = frame.image if channels(frame.image) == 1 else frame.image[..., 1]
            image = np.ascontiguousarray(image).reshape(image.shape[:2])
            if image.itemsize > 1:
                return Heat(replace(frame, image=image), "16-bit", bool(black_hot), is_certain=True)
            return _without_overlay(
                Heat(replace(frame, image=image), "grey", black_hot, certain or bool(black_hot)), None
            )
        bgr = frame.bgr()
        if may_be_grey and _is_mostly_grey(bgr):
            brightest = bgr.max(axis=2)  # so that a palette which paints only the hottest red keeps them hot
            heat = Heat(replace(frame, image=brightest), "grey", black_hot, certain)
            return _without_overlay(heat, brightest - bgr.min(axis=2) > _DRAWN_CHROMA)
        if settings.palette != "none":
            self._palette = find_palette(bgr, self._palette, certain=certain)
        if self._palette:
            levels, is_foreign = self._palette.levels(bgr)
            heat = Heat(replace(frame, image=levels), f"in the {self._palette.name} palette", black_hot, True)
            return _without_overlay(heat, _in_pure_colours(is_foreign, bgr))
        if certain:
            return Heat(replace(frame, image=cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)), "grey", black_hot, True)
        return None


def _is_mostly_grey(bgr: Image) -> bool:
    step = 1 + min(bgr.shape[:2]) // 64
    sample = bgr[::step, ::step]
    is_lit = sample[..., 1] > 16  # an ordinary camera at night has no colour either
    grey_share = (np.ptp(sample, axis=2)[is_lit] <= _GREY_CHROMA).mean() if is_lit.mean() > 0.3 else 0
    return bool(grey_share > _LEAST_GREY_SHARE and np.median(sample) < _BRIGHTEST_MEDIAN)


def _in_pure_colours(mask: Image, bgr: Image) -> Image:
    """Those of its parts that a camera may have drawn. Compression mixes muddy colours along every sharp edge."""
    count, numbered = cv2.connectedComponents(mask.view(np.uint8))
    labels = numbered.astype(np.intp)
    colours = bgr[mask]
    is_pure = np.minimum(colours, 255 - colours).max(axis=1) < _PURE
    parts = labels[mask]
    return (np.bincount(parts, is_pure, count) > _LEAST_PURE_SHARE * np.bincount(parts, minlength=count))[labels]


def _without_overlay(heat: Heat, coloured: Image | None) -> Heat:
    """Paints over lines and writing. A compact spot of colour in the open stays, since it may be a person."""
    image = heat.frame.image
    white = (image >= 252).view(np.uint8)
    strokes = cv2.morphologyEx(white, cv2.MORPH_TOPHAT, np.ones((4, 4), np.uint8))
    lines = [cv2.morphologyEx(strokes, cv2.MORPH_OPEN, np.ones(shape, np.uint8)) for shape in ((1, 21), (21, 1))]
    mask: Array = cv2.bitwise_or(*lines)
    if coloured is not None and coloured.any():
        _, labels, stats, centres = cv2.connectedComponentsWithStats(coloured.view(np.uint8))
        sizes = stats[:, 2:4]
        is_sparse = (stats[:, 4] < 0.35 * sizes.prod(axis=1)) | (sizes.max(axis=1) > 5 * sizes.min(axis=1))
        at_edge = (np.abs(centres / heat.frame.size - 0.5) > 0.5 - _MARGIN).any(axis=1)
        is_drawn = (is_sparse & (sizes.max(axis=1) > 16)) | (
            at_edge & (stats[:, 4] > 12) & (heat.delivered_as == "grey")
        )
        is_drawn[0] = False
        mask |= is_drawn.view(np.uint8).take(labels.astype(np.intp))
    if not mask.any():
        return heat
    painted = cv2.inpaint(image, cv2.dilate(mask, np.ones((3, 3), np.uint8)), 2, cv2.INPAINT_NS)
    return replace(heat, frame=replace(heat.frame, image=painted), has_overlay=True)
