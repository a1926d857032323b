"""The map's tiles: from the user's GeoTIFF or MBTiles file, or from the flight's own pictures."""

import math
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np

from keensight.core.errors import SettingsError, require_extra
from keensight.io.files import user_path
from keensight.io.pixels import to_png
from keensight.report.frames import KeyFrame
from keensight.report.mosaic import mosaic

_SIDE = 256
_WORLD_METRES = 2 * math.pi * 6378137  # in Web Mercator
DEEPEST_ZOOM = 22


class Background(Protocol):
    deepest_zoom: int

    def tile(self, zoom: int, x: int, y: int) -> bytes:
        """A picture, or nothing."""


def open_background(name: str) -> Background:
    path = user_path(name).absolute()
    if not path.is_file():
        raise SettingsError(f"There is no background at {name}. Give a GeoTIFF, an MBTiles file or a tiles' URL.")
    return _MbTiles(path) if path.suffix.lower() == ".mbtiles" else _GeoTiff(path)


def flight_tile(key_frames: Sequence[KeyFrame], zoom: int, x: int, y: int) -> bytes:
    def corner(column: int, row: int) -> tuple[float, float]:
        return math.degrees(math.atan(math.sinh(math.pi * (1 - 2 * row / 2**zoom)))), 360 * column / 2**zoom - 180

    picture = mosaic(key_frames, np.array([corner(x, y + 1), corner(x + 1, y)]), (_SIDE, _SIDE))
    return to_png(picture) if picture.any() else b""


class _MbTiles:
    def __init__(self, path: Path) -> None:
        self._address = f"{path.as_uri()}?mode=ro"
        try:
            self.deepest_zoom = int(self._value("SELECT max(zoom_level) FROM tiles"))
            is_vector = self._value("SELECT value FROM metadata WHERE name = 'format'") == "pbf"
        except (sqlite3.Error, TypeError):
            raise SettingsError(f"{path} is not an MBTiles file with tiles in it. Export it again.") from None
        if is_vector:
            raise SettingsError(f"{path} has vector tiles. Export it with PNG or JPEG tiles.")

    def tile(self, zoom: int, x: int, y: int) -> bytes:
        query = "SELECT tile_data FROM tiles WHERE zoom_level = ? AND tile_column = ? AND tile_row = ?"
        return self._value(query, zoom, x, 2**zoom - 1 - y) or b""  # its rows count from the south

    def _value(self, query: str, *values: int) -> Any:
        with closing(sqlite3.connect(self._address, uri=True)) as database:
            return (database.execute(query, values).fetchone() or [None])[0]


class _GeoTiff:
    deepest_zoom = DEEPEST_ZOOM

    def __init__(self, path: Path) -> None:
        require_extra("terrain", "A GeoTIFF as the background")
        import rasterio

        self._open = lambda: rasterio.open(path, driver="GTiff")  # other drivers can name files on the network
        try:
            with self._open() as raster:
                is_placed = bool(raster.crs)
                self._bands = [1, 2, 3] if raster.count >= 3 else [1, 1, 1]
                self._colours = raster.colormap(1) if raster.colorinterp[0].name == "palette" else None
                sample = raster.read(1, out_shape=(_SIDE, _SIDE), masked=True).compressed()
        except rasterio.RasterioIOError:
            is_placed = False
        if not is_placed:
            raise SettingsError(f"{path} is not a GeoTIFF with a coordinate system. Export it as one.")
        self._range = (0, 255) if sample.dtype == np.uint8 or not sample.size else np.nanpercentile(sample, (1, 99))

    def tile(self, zoom: int, x: int, y: int) -> bytes:
        from rasterio import Affine, vrt

        step = _WORLD_METRES / 2**zoom
        place = Affine(step / _SIDE, 0, x * step - _WORLD_METRES / 2, 0, -step / _SIDE, _WORLD_METRES / 2 - y * step)
        with self._open() as raster:
            has_alpha = any(band.name == "alpha" for band in raster.colorinterp)
            options = {
                "crs": "EPSG:3857",
                "transform": place,
                "width": _SIDE,
                "height": _SIDE,
                "add_alpha": not has_alpha,
            }
            with vrt.WarpedVRT(raster, **options) as view:
                values = view.read(self._bands).transpose(1, 2, 0)
                alpha = (view.read(view.count) > 0) * np.uint8(255)
        if self._colours:
            rgb = np.array([self._colours.get(index, (0,) * 4)[:3] for index in range(values.max() + 1)])[
                values[..., 0]
            ]
        else:
            rgb = np.interp(values, self._range, (0, 255))
        return (
            to_png(cv2.cvtColor(np.dstack([rgb, alpha]).astype(np.uint8), cv2.COLOR_RGBA2BGRA)) if alpha.any() else b""
        )
