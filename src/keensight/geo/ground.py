"""The ground under a camera: flat, or a terrain model."""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from keensight.core.arrays import Array
from keensight.core.errors import SettingsError, require_extra
from keensight.core.position import Datum, NoPositionError
from keensight.geo.camera_pose import CameraPose, Level
from keensight.geo.enu import EnuOrigin
from keensight.geo.settings import GeoSettings
from keensight.io.files import user_path

_MOST_RELIEF = 30.0
_UNKNOWN_TAKE_OFF = 100.0  # metres assumed between take-off and the start of a recording that does not say
_REACH = 1500.0  # metres of terrain around the camera
_LASER_SIGMA = 3.0  # it may have met a tree
_STEPS = 256
_WINDOW_CELLS = 2048


class Hits(NamedTuple):
    points: Array
    """In the map frame. NaN where a ray meets no known ground."""
    altitudes: Array
    sigmas: Array
    """Of the camera's height above each point."""


class Ground(Protocol):
    datum: Datum

    def assumption(self, camera: CameraPose) -> str: ...

    def intersect(self, camera: CameraPose, rays: Array, lift: Array) -> Hits:
        """The ground under the point where each ray comes within `lift` of it."""


def open_ground(settings: GeoSettings) -> Ground:
    return Terrain(settings) if settings.terrain else FlatGround(settings)


class FlatGround:
    def __init__(self, settings: GeoSettings) -> None:
        self._settings = settings
        self.datum: Datum = "take-off" if settings.ground_datum == "auto" else settings.ground_datum

    def assumption(self, camera: CameraPose) -> str:
        if self._ranged_point(camera) is not None:
            return "The ground is flat, at the height where the laser met it."
        return f"The ground is flat, {self._settings.ground_altitude:g} m above {self.datum}."

    def _ranged_point(self, camera: CameraPose) -> Array | None:
        return None if self._settings.ground_altitude else camera.ranged_point

    def intersect(self, camera: CameraPose, rays: Array, lift: Array) -> Hits:
        settings = self._settings
        position = camera.pose.position
        if not (level := camera.levels.get(self.datum)):
            raise _other_datum(camera, self.datum)
        ranged = self._ranged_point(camera)
        z = settings.ground_altitude - level.altitude if ranged is None else ranged[2]
        if position[2] <= z + lift.max(initial=0):
            raise NoPositionError("The camera is not above the ground as it is set.", "Set ground_altitude or terrain.")
        points = position + rays * ((z + lift - position[2]) / np.where(rays[:, 2] < 0, rays[:, 2], np.nan))[:, None]
        points[:, 2] = z
        if ranged is not None:
            away = np.linalg.norm(points - ranged, axis=1)
        elif camera.take_off is None:
            away = _UNKNOWN_TAKE_OFF + np.linalg.norm(points[:, :2], axis=1)
        else:
            away = np.linalg.norm(points[:, :2] - camera.take_off, axis=1)
        relief = np.minimum(settings.slope_sigma * away, _MOST_RELIEF)
        sigmas = np.sqrt(level.sigma**2 + settings.ground_sigma**2 + relief**2)
        return Hits(points, np.full(len(rays), z + level.altitude), sigmas)


class Terrain:
    def __init__(self, settings: GeoSettings) -> None:
        require_extra("terrain", "A terrain model")
        import rasterio

        self._settings = settings
        path = user_path(settings.terrain).absolute()
        self.datum: Datum = "sea-level" if settings.ground_datum == "auto" else settings.ground_datum
        try:
            # Other drivers can name files on the network.
            self._raster: Any = rasterio.open(path, driver="GTiff") if path.is_file() else None
        except rasterio.RasterioIOError:
            self._raster = None
        if not self._raster or not self._raster.crs:
            raise SettingsError(f"{settings.terrain} is not a GeoTIFF with a coordinate system. Export it as one.")
        self._centre: EnuOrigin | None = None
        self._grid = np.zeros((0, 0))
        self._lowest = math.nan
        self._to_cell = np.zeros((3, 2))

    def assumption(self, camera: CameraPose) -> str:
        return f"The terrain model's heights are above {self.datum}."

    def intersect(self, camera: CameraPose, rays: Array, lift: Array) -> Hits:
        origin = camera.known_origin()
        level = self._level(camera, origin)
        position = camera.pose.position
        shift = self._load(origin, position)
        height = position[2] + level.altitude
        longest = np.minimum((height - self._lowest + 1) / np.maximum(-rays[:, 2], 1e-6), _REACH)
        lengths = longest[:, None] * np.linspace(0, 1, _STEPS)
        path = position + rays[:, None] * lengths[..., None]
        clearance = path[..., 2] + level.altitude - lift[:, None] - self._heights(path[..., :2] + shift)
        if (clearance[:, 0] <= 0).any():
            raise NoPositionError("The camera is below the terrain model.", "Check ground_datum.")
        rows = np.arange(len(rays))
        after = (clearance <= 0).argmax(axis=1)
        above = clearance[rows, after - 1]
        below = clearance[rows, after]
        share = np.where(after > 0, above / np.maximum(above - below, 1e-9), np.nan)
        points = path[rows, after - 1] + share[:, None] * (path[rows, after] - path[rows, after - 1])
        points[:, 2] -= lift
        sigmas = np.full(len(rays), math.hypot(level.sigma, self._settings.ground_sigma))
        return Hits(points, points[:, 2] + level.altitude, sigmas)

    def _level(self, camera: CameraPose, origin: EnuOrigin) -> Level:
        """The surest way to the model's datum: an altitude above it, or its height at take-off or under the laser."""
        ways = [camera.levels[self.datum]] if self.datum in camera.levels else []
        sigma = self._settings.ground_sigma
        if camera.take_off is not None and (relative := camera.levels.get("take-off")):
            height = self._height_at(origin, camera.take_off)
            ways.append(Level(height + relative.altitude, math.hypot(relative.sigma, sigma)))
        if camera.ranged_point is not None:
            height = self._height_at(origin, camera.ranged_point[:2])
            ways.append(Level(height - camera.ranged_point[2], math.hypot(_LASER_SIGMA, sigma)))
        ways = [level for level in ways if math.isfinite(level.altitude)]
        if not ways:
            raise _other_datum(camera, self.datum)
        return min(ways, key=lambda level: level.sigma)

    def _height_at(self, origin: EnuOrigin, point: Array) -> float:
        [column], [row] = self._cells(origin.to_geodetic(point[None])).T
        return float(self._read(column - 0.5, row - 0.5, 1, 1, (1, 1))[0, 0])

    def _load(self, origin: EnuOrigin, position: Array) -> Array:
        """Hold the terrain around the camera, and give what to add to map points to look them up in it."""
        latitude, longitude = origin.to_geodetic(position)
        if not self._centre or not np.hypot(*self._centre.to_enu(latitude, longitude)) < _REACH / 5:
            self._centre = EnuOrigin(latitude, longitude)
            corners = np.array([(-1.2, -1.2), (1.2, -1.2), (-1.2, 1.2), (1.2, 1.2)]) * _REACH
            cells = self._cells(self._centre.to_geodetic(corners))
            limits = self._raster.width, self._raster.height
            start, end = np.floor(cells.min(axis=0)).clip(0, limits), np.ceil(cells.max(axis=0)).clip(0, limits)
            size = np.maximum(end - start, 1)
            shape = np.minimum(size, _WINDOW_CELLS).astype(int)
            self._grid = self._read(start[0], start[1], size[0], size[1], (shape[1], shape[0]))
            self._lowest = np.fmin.reduce(self._grid, axis=None, initial=np.nan)
            near = corners / 10
            targets = (self._cells(self._centre.to_geodetic(near)) - start) * shape / size - 0.5
            self._to_cell = np.linalg.lstsq(np.column_stack([near, np.ones(4)]), targets)[0]
        return self._centre.to_enu(latitude, longitude) - position[:2]

    def _cells(self, places: Array) -> Array:
        """Column and row of each latitude and longitude."""
        from rasterio import warp

        x, y = warp.transform("EPSG:4326", self._raster.crs, places[:, 1], places[:, 0])
        cells = np.column_stack([x, y, np.ones(len(x))]) @ np.reshape(tuple(~self._raster.transform)[:6], (2, 3)).T
        return np.nan_to_num(cells, nan=-1e6, posinf=-1e6, neginf=-1e6)

    def _read(self, column: float, row: float, width: float, height: float, shape: tuple[int, int]) -> Array:
        from rasterio import enums, windows

        if not (0 <= column <= self._raster.width - width and 0 <= row <= self._raster.height - height):
            return np.full(shape, np.nan, np.float32)
        window = windows.Window(column, row, width, height)
        smooth = enums.Resampling.bilinear
        values = self._raster.read(1, window=window, out_shape=shape, resampling=smooth, masked=True, out_dtype="f4")
        return values.filled(np.nan) * self._raster.scales[0] + self._raster.offsets[0]

    def _heights(self, points: Array) -> Array:
        cells = np.nan_to_num(points @ self._to_cell[:2] + self._to_cell[2], nan=-1)
        corner = np.floor(cells).astype(int)
        inside = ((corner >= 0) & (corner + 1 < self._grid.shape[::-1])).all(axis=-1)
        (x, y) = corner[inside].T
        (right, down) = (cells - corner)[inside].T
        rows = [self._grid[y + step, x] * (1 - right) + self._grid[y + step, x + 1] * right for step in (0, 1)]
        heights = np.full(inside.shape, np.nan)
        heights[inside] = rows[0] * (1 - down) + rows[1] * down
        return heights


def _other_datum(camera: CameraPose, datum: Datum) -> NoPositionError:
    known = " and ".join(camera.levels)
    return NoPositionError(
        f"The ground's height is above '{datum}', and the camera's is known only above {known}.",
        "Give the ground in that datum, and set ground_datum. For a terrain model, take_off is enough.",
    )
