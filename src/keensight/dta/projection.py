"""Where on the pattern each of a vehicle's pixels lies, in metres, and what colour that gives it."""

import numpy as np
import torch
from torch import Tensor

from keensight.core.arrays import Array
from keensight.core.pose import Pose
from keensight.sim.pattern import PLANES

_SIDES = np.array([2.1, 0.85, 1.1])  # a car's nose, flank and bonnet, from its origin
_GRAZING = 0.05


def triplanar(points: Array, mask: Array) -> Array:
    """ACTIVE's projection: each pixel takes the pattern along the axis that its surface faces most.

    From points as (row, column, 3). For each pixel of the mask: its place, and its change to the right and down.
    """
    steps = [_smaller_difference(points, mask, axis)[mask] for axis in (1, 0)]
    planes = np.array(PLANES)[np.abs(np.cross(steps[0], steps[1])).argmax(axis=1)]
    return np.take_along_axis(np.stack([points[mask], *steps]), planes[None], axis=2) * np.array([1, -1], np.float32)


def repeated(rays: Array, step: Array, camera: Pose, random: np.random.Generator) -> Array:
    """DTA's projection: one plane for the whole vehicle, turned in 3D by the camera's pose. It needs no depth.

    The plane is drawn from the vehicle's three by how much of each the camera sees. `step` is a pixel's size in `rays`.
    """
    seen = np.abs(camera.position - (0, 0, _SIDES[2])) * (0.3, 1, 1.2)
    axis = random.choice(3, p=seen**2 / (seen**2).sum())
    distance = np.copysign(_SIDES[axis], camera.position[axis]) - camera.position[axis]
    directions = (rays + np.array([[0, 0, 0], [step[0], 0, 0], [0, step[1], 0]])[:, None]) @ camera.rotation.T
    toward = np.copysign(np.maximum(np.abs(directions[..., axis]), _GRAZING), distance)
    places = (camera.position + directions * (distance / toward)[..., None])[..., PLANES[axis]] * (1, -1)
    places[1:] -= places[0]
    return places.astype(np.float32)


def sampled(pattern: Tensor, places: Tensor, metres: float, offsets: Tensor) -> Tensor:
    """Each pixel's colour as (channel, pixel): the light from the texels at `offsets` within it. Wraps around."""
    height, width = pattern.shape[1:]
    spots = (places[0] + offsets[:, None, :1] * places[1] + offsets[:, None, 1:] * places[2]) / metres
    columns, rows = (spots[..., 0] * width).floor().long() % width, (spots[..., 1] * height).floor().long() % height
    light = ((pattern + 0.055) / 1.055).pow(2.4).flatten(1).index_select(1, (rows * width + columns).flatten())
    return 1.055 * light.unflatten(1, (len(offsets), -1)).mean(dim=1).pow(1 / 2.4) - 0.055


def pixel_grid(side: int, random: np.random.Generator | None = None) -> Tensor:
    """Offsets from a pixel's centre, one in each of side² cells: at its middle, or anywhere in it."""
    cells = np.indices((side, side)).reshape(2, -1).T
    return torch.tensor((cells + (random.random(cells.shape) if random else 0.5)) / side - 0.5).float()


def _smaller_difference(points: Array, mask: Array, axis: int) -> Array:
    """To the next pixel or from the one before, whichever does not cross an edge."""
    known = np.where(mask[..., None], points, np.nan)
    ahead = np.diff(known, axis=axis, append=np.nan)
    behind = np.roll(ahead, 1, axis)
    lengths = [np.nan_to_num(np.square(each).sum(axis=2, keepdims=True), nan=np.inf) for each in (ahead, behind)]
    return np.nan_to_num(np.where(lengths[0] <= lengths[1], ahead, behind)).astype(np.float32)
