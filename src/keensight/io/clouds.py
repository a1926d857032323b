"""From the bytes of a PointCloud2 to points."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from keensight.core.arrays import Array
from keensight.core.errors import FrameError

MAX_POINTS = 20_000_000
_FLOATS = {7: "f4", 8: "f8"}


class Field(NamedTuple):
    offset: int
    datatype: int


def from_cloud(
    data: Array, fields: Mapping[str, Field], shape: tuple[int, int], steps: tuple[int, int], big_endian: bool
) -> Array:
    """Rows of x, y and z. `shape` and `steps` are of rows, then of points. Usual layouts are viewed in place."""
    if not all(name in fields and fields[name].datatype in _FLOATS for name in "xyz"):
        raise FrameError(f"The cloud has no float x, y and z, but only: {', '.join(fields)}. Publish those.")
    rows, columns = shape
    if rows * columns > MAX_POINTS:
        raise FrameError(f"The cloud has over {MAX_POINTS:,} points. Publish fewer.")
    if not rows * columns:
        return np.empty((0, 3), np.float32)
    row_step, point_step = steps
    row_step = max(row_step, columns * point_step)  # some drivers leave it 0
    order = ">" if big_endian else "<"
    x = fields["x"]
    is_packed = [fields[name] for name in "xyz"] == [(x.offset + 4 * axis, 7) for axis in range(3)]
    try:
        if is_packed:
            points = np.ndarray((rows, columns, 3), f"{order}f4", data, x.offset, (row_step, point_step, 4))
        else:
            axes = [(order + _FLOATS[fields[name].datatype], fields[name].offset) for name in "xyz"]
            views = [np.ndarray(shape, kind, data, offset, (row_step, point_step)) for kind, offset in axes]
            points = np.stack(views, axis=-1)
    except (TypeError, ValueError):
        raise FrameError(f"The cloud has too few bytes for {rows}×{columns} points. Mend its driver.") from None
    return points.reshape(-1, 3).astype(np.float32, copy=False)
