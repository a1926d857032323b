"""The flight's own pictures, laid on the ground."""

import io
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
import PIL.Image

from keensight.core.arrays import Array
from keensight.core.frame import Image
from keensight.geo.stored_camera import camera_from_json
from keensight.io.pixels import shrink
from keensight.io.sampling import spread
from keensight.report.frames import Frames, KeyFrame

_GRID = 33
_MOST_FRAMES = 120
_LEAST_SIDE = 160
_MOST_SIDE = 2048


def mosaic(key_frames: Sequence[KeyFrame], bounds: Array, size: tuple[int, int]) -> Image:
    """BGRA with north up. `bounds` are the south-west and the north-east corner. The steepest view counts."""
    canvas = np.zeros((size[1], size[0], 4), np.uint8)
    best = np.full(size[::-1], np.inf, np.float32)
    north_west = np.array([bounds[1, 0], bounds[0, 1]])
    step = (bounds[1] - bounds[0]) / (-size[1], size[0])
    shown = []
    for key_frame in key_frames:
        cells = (key_frame.corners - north_west) / step
        low = np.floor(cells.min(axis=0)).clip(0, size[::-1]).astype(int)
        high = np.ceil(cells.max(axis=0)).clip(0, size[::-1]).astype(int)
        if (high > low).all() and key_frame.number < len(key_frame.frames):
            shown.append((key_frame, low, high, np.ptp(cells, axis=0).max()))
    for key_frame, low, high, extent in spread(shown, _MOST_FRAMES):
        window = np.s_[low[0] : high[0], low[1] : high[1]]
        corners = north_west + np.array([low, high]) * step
        pixels, slant = _laid(key_frame, corners, best[window].shape, 2 ** int(np.ceil(np.log2(extent + _LEAST_SIDE))))
        is_better = slant < best[window]
        best[window][is_better] = slant[is_better]
        canvas[window][is_better] = pixels[is_better]
    return canvas


def _laid(key_frame: KeyFrame, corners: Array, shape: tuple[int, ...], side: int) -> tuple[Image, Array]:
    """The frame as seen from straight above, and how obliquely it saw each spot: infinitely, where it did not."""
    stored = key_frame.frames.line(key_frame.number)["camera"]
    camera = camera_from_json(stored)
    picture = _picture(key_frame.frames, key_frame.number, side)
    shares = np.linspace(0, 1, _GRID)
    latitudes, longitudes = np.meshgrid(*(start + (end - start) * shares for start, end in corners.T), indexing="ij")
    ground = camera.known_origin().to_enu(latitudes.ravel(), longitudes.ravel())
    points = camera.pose.inverse().apply(np.column_stack([ground, np.full(len(ground), stored["ground_z"])]))
    lens = camera.lens.resized(picture.shape[1::-1])
    reach = 1.3 * np.abs(lens.rays([(0, 0), lens.size])[:, :2]).max(axis=0)  # further out, distortion folds back
    flat = (points[:, :2] / points[:, 2:].clip(1e-3)).clip(-reach, reach)
    pixels = lens.project(np.column_stack([flat, np.ones(len(flat))])) - 0.5
    slant = np.linalg.norm(ground - camera.pose.position[:2], axis=1)
    grid = np.column_stack([pixels, slant]).reshape(_GRID, _GRID, 3).astype(np.float32)
    down, across = (_GRID - 1) / np.array(shape)
    to_grid = np.array([[across, 0, across / 2], [0, down, down / 2]])
    x, y, slant = cv2.split(cv2.warpAffine(grid, to_grid, shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP))
    laid = cv2.remap(picture, x, y, cv2.INTER_LINEAR)
    return laid, np.where(laid[..., 3] == 255, slant, np.inf)


@lru_cache(24)
def _picture(frames: Frames, number: int, side: int) -> Image:
    picture = PIL.Image.open(io.BytesIO(frames.pictures.jpeg(number)))
    side = min(side, _MOST_SIDE)
    picture.draft("RGB", (side * 3 // 4, 1))  # a JPEG decodes faster at a half, a quarter or an eighth
    return cv2.cvtColor(shrink(np.asarray(picture.convert("RGB")), side), cv2.COLOR_RGB2BGRA)
