"""Warm blobs of a person's size that stand alone."""

from dataclasses import replace

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.detections import Detections
from keensight.core.frame import Frame
from keensight.sar.candidates import FAINTEST, at_least, hits, inner
from keensight.sar.heat import HeatReader
from keensight.sar.integral import Picture
from keensight.sar.pictures import looks_down
from keensight.sar.scene import Scene, SceneBuilder
from keensight.sar.settings import LocaliserSettings

_RING = 1.4 * np.exp(2j * np.pi * np.arange(16) / 16)  # in person widths
_COOLER_THAN = 13  # of the ring's 16 points: the rest may be the person's own legs, or a neighbour
_SCENE_SHARE = 0.2  # of the whole scene's deviation, which is added to the clutter nearby
_INSPECTED = 80
_SHAPES = (0.6, 2.2)  # the least and most height over width that count


class Thermal:
    def __init__(self, settings: LocaliserSettings) -> None:
        self._read_heat = HeatReader(settings)

    def __call__(self, frame: Frame, scenes: SceneBuilder) -> Detections:
        heat = self._read_heat(frame, certain=True)
        assert heat
        scenes.recognised = heat.describe(black_hot=bool(heat.black_hot))
        return warm_hits(scenes.build(heat.frame, grey=True), black_hot=bool(heat.black_hot))


def warm_hits(scene: Scene, *, black_hot: bool, sizes: int | None = None) -> Detections:
    """`sizes` limits how many of the scene's widths are tried."""

    def hits_in(picture: Picture) -> Detections:
        if black_hot:
            picture = replace(picture, image=-picture.image)
        upright = not looks_down(scene.frame)
        return Detections.join([warm_blobs(picture, width, upright=upright) for width in scene.widths[:sizes]])

    return scene.fused(hits_in(scene.now), hits_in(scene.integral) if scene.integral else None)


def warm_blobs(picture: Picture, width: float, *, upright: bool) -> Detections:
    """With `upright`, the view may be oblique, and a blob that is taller than wide ranks higher."""
    image = picture.image
    seen = slice(None) if picture.valid is None else picture.valid[::2, ::2] > 0
    if not (sample := image[::2, ::2][seen]).size:
        return Detections()
    usual, warmest = np.percentile(sample, (50, 99.9))
    fine, smooth = (cv2.GaussianBlur(image, (0, 0), share * width) for share in (0.12, 0.3))
    bumps = smooth - cv2.GaussianBlur(smooth, (0, 0), 0.6 * width)
    scene = max(float(sample.std()), 1)
    peaks = (bumps == cv2.dilate(bumps, np.ones((int(width) | 1,) * 2, np.uint8))) & (bumps > 0.03 * scene)
    usable = inner(picture.valid, 1.4 * width)
    y, x = np.nonzero(peaks if usable is None else peaks & (usable > 0))
    rows = np.rint(y[:, None] + width * _RING.imag).astype(int).clip(0, len(image) - 1)
    ring = np.sort(fine[rows, np.rint(x[:, None] + width * _RING.real).astype(int).clip(0, image.shape[1] - 1)])
    clutter = cv2.blur(np.abs(bumps), (round(8 * width),) * 2)[y, x]
    noise = float(np.median(np.abs(image[::3, ::3] - fine[::3, ::3])))
    strengths = (smooth[y, x] - ring[:, _COOLER_THAN]) / (clutter + _SCENE_SHARE * scene + noise)
    best = np.argsort(-strengths)[: min(_INSPECTED, (strengths > FAINTEST / _SHAPES[1]).sum())]
    outlines = np.array([_outline(fine, x[n], y[n], width, ring[n, 8]) for n in best]).reshape(-1, 6)
    boxes = outlines[:, :4]
    peak = outlines[:, 4]
    escapes = outlines[:, 5] > 0
    strengths = strengths[best] * ((peak - usual) / max(warmest - usual, 1e-6)).clip(0.3, 1) * np.where(escapes, 0.5, 1)
    if upright:
        strengths *= ((boxes[:, 3] - boxes[:, 1]) / (boxes[:, 2] - boxes[:, 0])).clip(*_SHAPES)
    boxes[escapes] = np.column_stack([x, y, x + 1, y + 1])[best[escapes]]
    return hits(at_least(boxes, 1.3 * width), strengths, "thermal")[: (strengths >= FAINTEST).sum()]


def _outline(image: Array, x: int, y: int, width: float, background: float) -> list[float]:
    """The box of the blob at half its height, its peak, and whether it runs on beyond a person's reach."""
    reach = int(2.5 * width)
    core = int(width / 3)
    left, top = max(0, x - reach), max(0, y - reach)
    patch = image[top : y + reach + 1, left : x + reach + 1]
    corner = max(0, y - top - core), max(0, x - left - core)
    _, peak, _, (column, row) = cv2.minMaxLoc(patch[corner[0] : y - top + core + 1, corner[1] : x - left + core + 1])
    warm = (patch >= min(peak, (peak + background) / 2)).view(np.uint8)
    bx, by, bw, bh = cv2.floodFill(warm, None, (corner[1] + column, corner[0] + row), 2, flags=8)[3]
    box = [left + bx, top + by, left + bx + bw, top + by + bh]
    return [*box, peak, min(box[0] - x, box[1] - y, x + 1 - box[2], y + 1 - box[3]) <= -reach]
