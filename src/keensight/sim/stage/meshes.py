"""The user's vehicle: read, stood on the ground at a car's size, and split into body and the rest."""

import logging
import re
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import trimesh

from keensight.core.arrays import Array
from keensight.core.errors import SettingsError, suggestion
from keensight.sim.stage import shapes
from keensight.sim.stage.shapes import LOOK, NORMAL, POINT, Part, linear

log = logging.getLogger(__name__)

MAX_BYTES = 512 << 20
MAX_FACES = 2_000_000
_SUFFIXES = (".obj", ".glb", ".gltf", ".ply", ".stl")
_UNITS = (1, 0.01, 0.0254, 0.001, 0.3048)  # metres, centimetres, inches, millimetres, feet
_USUAL_LENGTH = 4.4
_BODY_NAME = re.compile(r"paint|body|carross|exterior", re.IGNORECASE)
_OTHER_NAME = re.compile(r"wheel|tire|tyre|rim|glass|window|interior|light|lamp|chrome|seat", re.IGNORECASE)


class _Nearby(trimesh.resolvers.Resolver):
    """Finds a mesh's materials and textures by file name in and beside its folder, as Gazebo lays them out."""

    def __init__(self, mesh: Path) -> None:
        folder = mesh.parent
        places = [folder.parent / "materials/textures", folder.parent / "textures", folder / "textures", folder]
        self._files = {file.name.lower(): file for place in places if place.is_dir() for file in place.iterdir()}

    def get(self, key: str) -> bytes:
        name = re.split(r"[\\/]", key.strip())[-1].lower()
        if name not in self._files:
            log.warning("The mesh names a file that is not in or beside its folder: %s.", key)
            raise FileNotFoundError(key)
        return self._files[name].read_bytes()

    def keys(self) -> Any:
        return self._files.keys()

    def namespaced(self, namespace: str) -> "_Nearby":
        return self

    def write(self, name: str, data: Any) -> None:
        raise PermissionError(name)


def load_vehicle(path: Path, body: str) -> tuple[Part, ...]:
    if path.suffix.lower() not in _SUFFIXES or path.stat().st_size > MAX_BYTES:
        raise SettingsError(
            f"{path} is not a mesh of under {MAX_BYTES >> 20} MiB. Export it as {', '.join(_SUFFIXES)}."
        )
    try:
        with path.open("rb") as file:
            scene = trimesh.load_scene(file, path.suffix.lower()[1:], resolver=_Nearby(path))
        meshes = [mesh for mesh in scene.dump() if isinstance(mesh, trimesh.Trimesh) and len(mesh.faces)]
        pieces = [_piece(mesh) for mesh in meshes]
    except Exception as error:  # each format's parser fails in its own way
        raise SettingsError(f"{path} cannot be read as a mesh ({error}). Export it again.") from None
    if not 0 < sum(len(part.faces) for _, part in pieces) <= MAX_FACES:
        raise SettingsError(f"{path} must have from 1 to {MAX_FACES:,} triangles. Export it again, or simplify it.")
    _stand([part.faces for _, part in pieces])
    names = [name for name, _ in pieces]
    if body and body not in names:
        raise SettingsError(f"{path} has no material '{body}'. {suggestion(body, dict.fromkeys(names))}")
    plausible = [name for name in names if not _OTHER_NAME.search(name)] or names
    plausible = [name for name in plausible if _BODY_NAME.search(name)] or plausible
    body = body or max(plausible, key=lambda name: sum(_areas(part).sum() for own, part in pieces if own == name))
    log.info("Paint goes on the material '%s' of %s. --body chooses another.", body, path.name)
    return tuple(each for name, part in pieces for each in (_split(part) if name == body else [part]))


def _piece(mesh: Any) -> tuple[str, Part]:
    material = getattr(mesh.visual, "material", None)
    image = getattr(material, "image", None) or getattr(material, "baseColorTexture", None)
    name = str(getattr(material, "name", None) or mesh.metadata.get("name", ""))
    flat = shapes.unit(shapes.face_normals(mesh.triangles))[:, None]
    normals = mesh.vertex_normals[mesh.faces]
    normals = np.where((normals * flat).sum(axis=-1, keepdims=True) > 0.7, normals, flat)  # creases stay sharp
    if image is None or getattr(mesh.visual, "uv", None) is None or min(image.size) < 4:
        colour = material.main_color if material else mesh.visual.main_color
        return name, Part(shapes.triangles(mesh.triangles, linear(colour[:3]), normals), "gloss")
    look = np.pad(mesh.visual.uv[mesh.faces] * (1, -1) + (0, 1), ((0, 0), (0, 0), (0, 1)))
    image.thumbnail((2048, 2048))
    return name, Part(shapes.triangles(mesh.triangles, look, normals), "matte", linear(np.array(image.convert("RGB"))))


def _stand(pieces: list[Array]) -> None:
    """Turn the longest side along x and the shorter of y and z upward, and scale by the likeliest unit."""
    points = np.concatenate([faces[..., POINT].reshape(-1, 3) for faces in pieces])
    extent = np.ptp(points, axis=0)
    up = 1 + int(extent[1:].argmin())
    ahead = max((axis for axis in range(3) if axis != up), key=lambda axis: extent[axis])
    turn = np.stack([np.eye(3)[ahead], np.cross(np.eye(3)[up], np.eye(3)[ahead]), np.eye(3)[up]])
    scale = min(_UNITS, key=lambda unit: abs(np.log(unit * extent[ahead] / _USUAL_LENGTH)))
    scale = scale if 2 < scale * extent[ahead] < 20 else _USUAL_LENGTH / extent[ahead]
    points = points @ turn.T * scale
    origin = (points.min(axis=0) + points.max(axis=0)) / 2
    origin[2] = points[:, 2].min()
    for faces in pieces:
        faces[..., POINT], faces[..., NORMAL] = faces[..., POINT] @ turn.T * scale - origin, faces[..., NORMAL] @ turn.T


def _areas(part: Part) -> Array:
    return np.linalg.norm(shapes.face_normals(part.faces[..., POINT]), axis=1)


def _split(part: Part) -> list[Part]:
    """One texture often holds body, windows and lamps. The body has the main colour, and windows are high islands."""
    if part.texture is None:
        return [Part(part.faces, "paint")]
    height, width = part.texture.shape[:2]

    def texels(corners: Array) -> tuple[Array, Array]:
        u, v = (corners[:, LOOK][:, :2] % 1).T
        return (v * height).astype(int).clip(0, height - 1), (u * width).astype(int).clip(0, width - 1)

    random = np.random.default_rng(0)
    areas = _areas(part).astype(float)
    chosen = part.faces[random.choice(len(areas), 40_000, p=areas / areas.sum())]
    samples = (random.dirichlet(np.ones(3), len(chosen))[:, None] @ chosen)[:, 0]
    samples = samples[samples[:, NORMAL][:, 2] > -0.5]  # not the underside
    seamless = cv2.morphologyEx(part.texture, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    lab = cv2.cvtColor(seamless ** (1 / 2.2), cv2.COLOR_RGB2Lab)
    main = np.median(lab[texels(samples)], axis=0)
    # Baked shading changes the body's lightness slowly, and its hue not at all.
    block = np.ones((3, 3), np.uint8)
    smooth = cv2.morphologyEx(lab[..., 0], cv2.MORPH_GRADIENT, block) < 5
    alike = smooth & (np.linalg.norm(lab[..., 1:] - main[1:], axis=-1) < 12) & (lab[..., 0] > 0.55 * main[0])
    count, islands = cv2.connectedComponents(alike.astype(np.uint8), connectivity=4)
    owners = islands[texels(samples)]
    shares = np.bincount(owners, minlength=count)
    heights = np.bincount(owners, samples[:, 2], count) / np.maximum(shares, 1)
    upward = np.bincount(owners, samples[:, NORMAL][:, 2], count) / np.maximum(shares, 1)
    glazed = (heights > 0.62 * samples[:, 2].max()) & (upward < 0.95) & (shares < shares[1:].max(initial=0))
    painted = ~glazed & (shares > len(samples) / 200)
    painted[0] = False
    mask = cv2.dilate(painted[islands].astype(np.uint8), block, iterations=2)
    faces, classes = shapes.classified(part.faces, lambda corners: mask[texels(corners)], 0.02)
    # Glass is drawn light, as a reflection. Here the reflection is traced, so what lies under it is darkened.
    return [Part(faces[classes == 1], "paint"), Part(faces[classes == 0], "gloss", part.texture**2 * 0.2)]
