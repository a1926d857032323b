"""Turning a thermal camera's false colours back into levels. A palette's colours all lie along one curve."""

from functools import cached_property, lru_cache

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.frame import Image

# The colours of DJI's IronRed, as measured in its photos. FLIR's Ironbow is much the same.
_IRON = np.array(
    [
        (20, 2, 4),
        (60, 4, 18),
        (114, 9, 78),
        (146, 12, 146),
        (142, 24, 194),
        (86, 53, 223),
        (14, 74, 240),
        (9, 147, 243),
        (8, 200, 246),
        (30, 238, 250),
        (225, 252, 255),
    ]
)
_KNOWN = ("iron", "inferno", "magma", "plasma", "jet", "turbo", "rainbow", "hot", "viridis")
_LEAST_CHROMA = 45.0  # the spread of a pixel's channels, on average
_FIT_OF_KNOWN = 13.0  # how far nine in ten pixels may lie from the curve, in 8-bit levels
_FIT_OF_TRACED = 15.0
_VIVID_CHROMA = 100.0
_VIVID_ALLOWANCE = {"iron": 3.6, "colour": 3.0}  # their curves are only measured
_EXACT_ALLOWANCE = 1.6
_LEAST_LENGTH = 330.0
_LEAST_HUE_TRAVEL = 70.0  # degrees
_CLUSTERS = 24
_BINS = 32
_LUMA = np.array([0.114, 0.587, 0.299], np.float32)
_LUMA_WEIGHT = 4.0  # compression blurs a small thing's hue, and keeps its brightness
_OFF_CURVE = 60
_AROUND = np.ones((5, 5), np.uint8)


class Palette:
    def __init__(self, name: str, colours: Array) -> None:
        """`colours` are BGR, from cold to warm or the other way round."""
        self.name = name
        self._colours = colours.astype(np.float32)

    def misfit(self, sample: Array) -> float:
        """A vivid picture is allowed more: compression blurs its colours, and nature has nothing like it."""
        is_vivid = np.ptp(sample, axis=1).mean() > _VIVID_CHROMA
        allowance = _VIVID_ALLOWANCE.get(self.name, _EXACT_ALLOWANCE) if is_vivid else 1
        return float(np.percentile(_distances(sample, self._colours[::3]).min(axis=1), 90)) / allowance

    def level_of(self, colour: Array) -> int:
        return int(_distances(colour[None], self._colours).argmin())

    def levels(self, bgr: Image) -> tuple[Image, Image]:
        """Each pixel's level, and where the colour is surely none of the palette's."""
        blue, green, red = cv2.split(bgr // (256 // _BINS))
        bins: Array = (blue.astype(np.uint16) * _BINS + green) * _BINS + red
        levels, is_foreign = (table.take(bins) for table in self._tables)
        if self.name in _KNOWN:
            return levels, is_foreign
        return _with_extremes(levels, is_foreign), np.zeros_like(is_foreign)

    @cached_property
    def _tables(self) -> tuple[Image, Image]:
        centres = (np.indices((_BINS,) * 3).reshape(3, -1).T.astype(np.float32) + 0.5) * (256 / _BINS)
        distances = _distances(centres, self._colours)
        weight = _LUMA_WEIGHT if self.name in _KNOWN else 0  # a traced curve's own brightness is less sure
        luma_gaps = weight * np.subtract.outer(centres @ _LUMA, self._colours @ _LUMA)
        levels = (distances**2 + luma_gaps**2).argmin(axis=1) * 255 // (len(self._colours) - 1)
        return levels.astype(np.uint8), distances.min(axis=1) > _OFF_CURVE


def _with_extremes(levels: Image, is_foreign: Image) -> Image:
    """A traced curve may stop short of the rarest colours. Those lie within the most extreme levels that it has."""
    usual = int(np.median(levels[::8, ::8]))
    known = np.where(is_foreign, np.uint8(usual), levels)
    highest = cv2.dilate(known, _AROUND)
    lowest = cv2.erode(known, _AROUND)
    return np.where(is_foreign, np.where(highest - usual >= usual - lowest, highest, lowest), levels)


def find_palette(bgr: Image, earlier: Palette | None, *, certain: bool) -> Palette | None:
    """Unless it is `certain` that the picture is thermal, None where the colours could be natural ones."""
    step = max(1, round(np.sqrt(bgr.size / 3 / 1500)))
    sample = bgr[step // 2 :: step, step // 2 :: step].reshape(-1, 3).astype(np.float32)
    if len(sample) < 4 * _CLUSTERS or not (certain or np.ptp(sample, axis=1).mean() > _LEAST_CHROMA):
        return None
    if earlier and earlier.name in _KNOWN and earlier.misfit(sample) < _FIT_OF_KNOWN / 2:
        return earlier
    if not certain and _hue_travel(sample) < _LEAST_HUE_TRAVEL / 2:  # as on grass, sand or water
        return None
    best = min(map(_known, _KNOWN), key=lambda palette: palette.misfit(sample))
    if best.misfit(sample) < _FIT_OF_KNOWN:
        return best
    curve = _trace(bgr)
    if earlier and earlier.level_of(curve[0]) > earlier.level_of(curve[-1]):  # each frame shows another part of it
        curve = curve[::-1]
    traced = _through("colour", curve)
    length = np.linalg.norm(np.diff(curve, axis=0), axis=1).sum()
    is_vivid = length > _LEAST_LENGTH and _hue_travel(curve) > _LEAST_HUE_TRAVEL and np.ptp(curve, axis=1).max() > 190
    return traced if certain or (is_vivid and traced.misfit(sample) < _FIT_OF_TRACED) else None


@lru_cache(len(_KNOWN))
def _known(name: str) -> Palette:
    if name == "iron":
        return _through(name, _IRON)
    ramp = np.arange(256, dtype=np.uint8)[None]
    return Palette(name, cv2.applyColorMap(ramp, getattr(cv2, f"COLORMAP_{name.upper()}"))[0])


def _through(name: str, curve: Array) -> Palette:
    along = np.append(0, np.linalg.norm(np.diff(curve, axis=0), axis=1).cumsum())
    levels = np.linspace(0, along[-1], 192)
    return Palette(name, np.column_stack([np.interp(levels, along, channel) for channel in curve.T]))


def _distances(first: Array, second: Array) -> Array:
    squares = (first**2).sum(axis=1)[:, None] - 2 * first @ second.T + (second**2).sum(axis=1)
    return np.sqrt(squares.clip(0))


def _hue_travel(colours: Array) -> float:
    """The angle between the hues that are furthest apart, but for a few."""
    chroma = colours @ np.exp(2j * np.pi * np.arange(3) / 3)
    chroma = chroma[np.abs(chroma) > 40]
    if not len(chroma):
        return 0
    hues = np.angle(chroma * np.conj(chroma.sum()), deg=True)
    return float(np.ptp(np.percentile(hues, (1, 99))))


def _trace(bgr: Image) -> Array:
    """The longest path through the tree that joins the picture's main colours, darker end first."""
    step = 1 + min(bgr.shape[:2]) // 400
    counts = cv2.calcHist([np.ascontiguousarray(bgr[::step, ::step])], [0, 1, 2], None, [_BINS] * 3, [0, 256] * 3)
    # Rare colours count too, since the warmest are rare and matter most.
    bins = np.argwhere(counts > 0)
    repeats = np.rint(np.log2(counts[counts > 0])).astype(int)
    colours = (np.repeat(bins, repeats if repeats.sum() >= _CLUSTERS else _CLUSTERS, axis=0) + 0.5) * (256 / _BINS)
    colours = colours[:: 1 + len(colours) // 4000].astype(np.float32)
    cv2.setRNGSeed(0)
    labels = np.zeros((len(colours), 1), np.int32)
    centres = cv2.kmeans(colours, _CLUSTERS, labels, (cv2.TERM_CRITERIA_MAX_ITER, 8, 0), 1, cv2.KMEANS_PP_CENTERS)[2]
    # With a high power of the distance as its cost, the cheapest way never takes a short cut.
    distances = _distances(centres, centres).astype(float)
    costs = distances**4
    lengths = distances.copy()
    following = np.tile(np.arange(_CLUSTERS), (_CLUSTERS, 1))
    for middle in range(_CLUSTERS):  # Floyd and Warshall
        through = costs[:, [middle]] + costs[middle]
        better = through < costs - 1e-6
        costs = np.where(better, through, costs)
        lengths = np.where(better, lengths[:, [middle]] + lengths[middle], lengths)
        following = np.where(better, following[:, [middle]], following)
    start, end = sorted(np.unravel_index(lengths.argmax(), lengths.shape), key=lambda index: centres[index].sum())
    path = [start]
    while path[-1] != end and len(path) <= _CLUSTERS:
        path.append(following[path[-1], end])
    return centres[path]
