"""One look at the target vehicle, and how its pixels are told from other vehicles'."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.camera import Intrinsics
from keensight.core.classes import MOTOR_VEHICLES
from keensight.core.detections import Detections
from keensight.core.frame import Image
from keensight.core.pose import Pose
from keensight.io.datasets.dataset import ANY_CLASS
from keensight.sim.labels import LEGEND, LEGEND_BEFORE_0_9_14, Tag
from keensight.sim.plans import Colour

_LEAST_PIXELS = 60
_MOST_SPILL = 0.05
_FLOOR = -0.3  # some vehicles' frames lie above the road
_AIM = np.array([0, 0, 0.8])


class NoViewError(Exception):
    """Why a frame cannot be used."""


@dataclass(frozen=True, eq=False)
class View:
    name: str
    rgb: Image
    mask: Image
    """True on the target."""
    lens: Intrinsics
    camera: Pose
    """The optical frame in the vehicle's."""
    depth: Array | None = None
    repaints: Mapping[Colour, Image] = field(default_factory=dict)
    """The same view under flat paints. `rgb` is then the grey one."""
    label: str = "car"
    others: Detections = field(default_factory=Detections)
    """Other vehicles and people. Finding them earns nothing and costs nothing."""

    @cached_property
    def truth(self) -> Detections:
        x, y, width, height = cv2.boundingRect(self.mask.view(np.uint8))
        box = np.array([[x, y, x + width, y + height]], np.float32)
        return Detections(box, np.ones(1, np.float32), np.array([self.label], object))

    @property
    def place(self) -> dict[str, float]:
        """Of the camera: metres away, degrees above the horizon, and degrees anticlockwise from the vehicle's nose."""
        x, y, z = self.camera.position - _AIM
        angles = math.degrees(math.atan2(z, math.hypot(x, y))), math.degrees(math.atan2(y, x)) % 360
        return {"distance": math.hypot(x, y, z), "pitch": angles[0], "angle": angles[1]}

    def shrunk(self, long_side: int) -> "View":
        scale = long_side / max(self.lens.size)
        if scale >= 1:
            return self
        width, height = (max(1, round(side * scale)) for side in self.lens.size)

        def nearest(image: Image) -> Image:
            return cv2.resize(image, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)

        return replace(
            self,
            rgb=cv2.resize(self.rgb, (width, height)),  # as the detector scales it
            mask=nearest(self.mask.view(np.uint8)).view(bool),
            lens=self.lens.resized((width, height)),
            depth=None if self.depth is None else nearest(self.depth),
            repaints={paint: cv2.resize(image, (width, height)) for paint, image in self.repaints.items()},
            others=self.others.scaled(scale, scale),
        )


def window_around(mask: Image, margin: int) -> tuple[slice, slice]:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    rows = slice(max(0, y - margin), min(len(mask), y + height + margin))
    return rows, slice(max(0, x - margin), min(mask.shape[1], x + width + margin))


def surface_points(lens: Intrinsics, camera: Pose, depth: Array, rows: Array, columns: Array) -> Array:
    """Those pixels' points in the vehicle's frame."""
    rays = lens.rays(np.column_stack([columns, rows]) + 0.5)
    return camera.apply(rays * np.nan_to_num(depth[rows, columns], posinf=1e4, neginf=0)[:, None])


def tags_in(bgr: Image) -> Image:
    """The tags of people and vehicles in a semantic image: CityScapes colours, or CARLA's raw tag in red."""
    if not (bgr[..., 0].any() or bgr[..., 1].any()):
        raw = bgr[..., 2]
        if np.isin(raw, list(LEGEND.classes)[2:]).any():
            return raw
        # No vehicle by today's numbers, so those before CARLA 0.9.14 apply.
        return np.where(raw == next(t for t, n in LEGEND_BEFORE_0_9_14.classes.items() if n == "car"), Tag.CAR, 0)
    tags = np.zeros(bgr.shape[:2], np.uint8)
    for tag in LEGEND.classes:
        colour = LEGEND.paint(np.array([tag], np.uint8))[0, :3]
        tags[cv2.inRange(bgr, colour, colour) > 0] = tag
    return tags


def find_target(
    tags: Image, instances: Image | None, depth: Array | None, lens: Intrinsics, camera: Pose, extent: Sequence[float]
) -> tuple[Image, str, Detections]:
    """Its mask, its class, and boxes around the other vehicles and people."""
    high = np.array([extent[0] / 2, extent[1] / 2, extent[2]])
    low = np.array([-high[0], -high[1], _FLOOR])
    corners = camera.inverse().apply(list(itertools.product(*zip(low, high, strict=True))))
    if (np.abs(camera.position[:2]) < high[:2]).all() and camera.position[2] < high[2] + 1:
        raise NoViewError("the camera rides on the target")
    if corners[:, 2].min() < 0.1:
        raise NoViewError("the target is behind or too near the camera")
    vehicles = np.isin(tags, [tag for tag, name in LEGEND.classes.items() if name in MOTOR_VEHICLES])
    outline = np.zeros(tags.shape, np.uint8)
    cv2.fillConvexPoly(outline, cv2.convexHull(lens.project(corners).clip(-1e4, 1e4).astype(np.int32)), 1)
    mask = vehicles & outline.view(bool)
    if depth is not None:
        rows, columns = np.nonzero(mask)
        points = surface_points(lens, camera, depth, rows, columns)
        mask[rows, columns] = ((points > low) & (points < high)).all(axis=1)
    if mask.sum() < _LEAST_PIXELS:
        raise NoViewError("the target is hidden, out of view or too small")
    if instances is not None:
        numbers = instances[..., 0].astype(np.int32) << 8 | instances[..., 1]
        mask = vehicles & (numbers == np.bincount(numbers[mask]).argmax())
    elif depth is None:
        pieces = cv2.connectedComponents(vehicles.view(np.uint8))[1]
        mask = pieces == np.bincount(pieces[mask]).argmax()
        if (mask & ~outline.view(bool)).sum() > _MOST_SPILL * mask.sum():
            raise NoViewError("the target overlaps another vehicle, and only depth could part them")
    rest = np.isin(tags, list(LEGEND.classes)) & ~mask
    boxes = cv2.connectedComponentsWithStats(rest.view(np.uint8))[2][1:, :4].astype(np.float32)
    boxes[:, 2:] += boxes[:, :2]
    others = Detections(boxes, np.ones(len(boxes), np.float32), np.full(len(boxes), ANY_CLASS, object))
    return mask, LEGEND.classes[int(np.bincount(tags[mask]).argmax())], others
