"""Folders of views that belong to one integral image: a camera array's (the WiSAR layout), or a posed capture's."""

import json
import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.camera import Intrinsics
from keensight.core.errors import FrameError, SourceError
from keensight.core.frame import Frame, Image
from keensight.core.pose import Pose
from keensight.io import pixels
from keensight.io.files import IMAGE_SUFFIXES, natural_order, reading

MAX_VIEWS = 1000
_MAX_JSON_BYTES = 16 << 20
_HOMOGRAPHIES = "homographies.json"
_DEPTH = 3
_LAYOUT = "the layout that docs/search.md describes"
_INTEGRAL_NAME = re.compile(r"(\d+)-\w+_integrated\w*")


@dataclass(frozen=True, eq=False)
class Capture:
    folder: Path
    files: list[Path]
    steps: list[int]
    """For each view, the moment that it belongs to."""
    homographies: list[Array] | None = None
    """Into the middle view."""
    poses: list[Pose] | None = None
    """Of each optical frame."""
    lens: Intrinsics | None = None
    focal_plane: float = 0
    """Metres from the middle view to the ground, or 0."""

    @property
    def middle(self) -> int:
        return min(int(len(self.files) / 2 + 0.5), len(self.files) - 1)

    def views(self, missing: list[str]) -> Iterator[tuple[int, Image, Image | None]]:
        """Each readable view's number, pixels and mask. The names of the others are added to `missing`."""
        places = (folder / "mask.png" for folder in (self.folder, *list(self.folder.absolute().parents)[:2]))
        mask_file = next((file for file in places if file.is_file()), None)
        drawn = _read(mask_file) if mask_file else None
        if mask_file and drawn is None:
            raise SourceError(f"{mask_file} is not a readable image. Replace or delete it.")
        shared = None if drawn is None else pixels.mask_of(Frame(drawn[0]).bgr()[..., 0], 1)
        workers = len(os.sched_getaffinity(0))
        with ThreadPoolExecutor(workers) as pool:
            for start in range(0, len(self.files), 4 * workers):  # in batches, which bounds memory
                for number, view in enumerate(pool.map(_read, self.files[start : start + 4 * workers]), start):
                    if view is None:
                        missing.append(self.files[number].name)
                        continue
                    image, mask = view
                    if shared is not None and shared.shape == image.shape[:2]:
                        mask = shared if mask is None else mask & shared
                    yield number, image, mask


def find_captures(path: Path) -> list[Path]:
    """The capture folders that `path` is or holds."""
    found: list[Path] = []
    level = [path] if path.is_dir() else []
    for _ in range(_DEPTH):
        found += (captures := [folder for folder in level if _is_capture(folder)])
        below = (Path(e) for up in level if up not in captures for e in os.scandir(up) if e.is_dir())
        level = [folder for folder in below if not folder.name.startswith(".")]
    return sorted(found, key=natural_order)


def open_capture(folder: Path) -> Capture:
    by_name = {file.name.casefold(): file for file in folder.iterdir()}
    path = by_name.get(_HOMOGRAPHIES) or _poses_file(folder)
    with reading(str(path), _LAYOUT):
        if path is None:
            files = sorted((f for f in by_name.values() if _INTEGRAL_NAME.fullmatch(f.stem)), key=natural_order)
            capture = Capture(folder, files, list(range(len(files))), [np.eye(3)] * len(files))
        elif path.name.casefold() == _HOMOGRAPHIES:
            stems = {file.stem.casefold(): file for file in by_name.values() if file.suffix.lower() in IMAGE_SUFFIXES}
            table = dict(sorted(_json(path).items(), key=lambda item: int(item[0].partition("-")[0])))
            files = [stems.get(name.casefold(), folder / f"{Path(name).name}.png") for name in table]
            steps = [int(name.partition("-")[0]) for name in table]
            capture = Capture(folder, files, steps, [_matrix(matrix, 3, 3) for matrix in table.values()])
        else:
            entries = _json(path)["images"]
            names = [Path(entry["imagefile"]).name for entry in entries]
            matrices = [_matrix(entry["M3x4"], 3, 4) for entry in entries]
            poses = [Pose(matrix[:, 3], matrix[:, :3]).inverse() for matrix in matrices]
            lens = None
            distance = 0.0
            if calibration := by_name.get("intrinsics.json"):
                lens, distance = _calibration(calibration)
            files = [by_name.get(name.casefold(), folder / name) for name in names]
            capture = Capture(folder, files, [0] * len(files), None, poses, lens, distance)
    if not 0 < len(capture.files) <= MAX_VIEWS:
        raise SourceError(f"{folder} lists {len(capture.files)} views. A capture has from 1 to {MAX_VIEWS}.")
    return capture


def _calibration(path: Path) -> tuple[Intrinsics, float]:
    with reading(str(path), _LAYOUT):
        given = _json(path)
        distortion = np.resize(np.append(given.get("dist", []), np.zeros(5)), 5)
        width, height = map(int, given["size"])
        return Intrinsics(_matrix(given["K"], 3, 3), (width, height), distortion), float(given.get("focal_plane_m", 0))


def _is_capture(folder: Path) -> bool:
    names = [name.casefold() for name in os.listdir(folder)]  # noqa: PTH208 (a folder of photos can be huge)
    integrals = sum(bool(_INTEGRAL_NAME.fullmatch(name.removesuffix(".png"))) for name in names)
    return _HOMOGRAPHIES in names or integrals > 1 or _poses_file(folder) is not None


def _poses_file(folder: Path) -> Path | None:
    for file in sorted(file for file in folder.iterdir() if file.suffix.lower() == ".json" and file.is_file()):
        with file.open("rb") as content:
            if file.name.casefold() == "poses.json" or b'"M3x4"' in content.read(2048):
                return file
    return None


def _json(path: Path) -> Any:
    if path.stat().st_size > _MAX_JSON_BYTES:
        raise ValueError(f"it is over {_MAX_JSON_BYTES >> 20} MiB")
    return json.loads(path.read_bytes())


def _matrix(values: Any, rows: int, columns: int) -> Array:
    matrix = np.array(values, float).reshape(rows, columns)
    if not np.isfinite(matrix).all() or abs(np.linalg.det(matrix[:, :3])) < 1e-12:
        raise ValueError("a matrix is singular, or not all numbers")
    return matrix


def _read(file: Path) -> tuple[Image, Image | None] | None:
    """The pixels, and where an alpha channel says that there are some."""
    try:
        image = Frame(pixels.from_compressed(np.fromfile(file, np.uint8), "")[0]).image
    except (FrameError, OSError):
        return None
    if image.ndim == 3 and image.shape[2] == 4:
        alpha = pixels.mask_of(cv2.extractChannel(image, 3), 1)
        return cv2.cvtColor(image, cv2.COLOR_BGRA2BGR), None if alpha.all() else alpha
    return image, None
