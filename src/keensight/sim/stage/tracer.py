"""Mitsuba. Only its stock plugins are used, so that the plain variant works where LLVM is missing."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import cv2
import drjit
import mitsuba
import numpy as np

from keensight.core.arrays import Array
from keensight.core.camera import Intrinsics
from keensight.core.frame import Image
from keensight.core.pose import Pose
from keensight.sim.labels import Tag, instance_pixel
from keensight.sim.stage import shapes
from keensight.sim.stage.shapes import LOOK, NORMAL, POINT, Part

log = logging.getLogger(__name__)

mi: Any = mitsuba
_LEAST_LLVM = 17  # older ones abort the process on instructions that Dr.Jit uses
_BOUNCES = 2
_BODY_SHARE = 0.6  # of the paths that meet paint. The others follow its gloss.
_MOST_PATHS = 1 << 24  # in one pass, which bounds memory
_Y_UP = Pose.of(roll=90)
_HALF_TURN = Pose.of(yaw=180)  # Mitsuba's cameras have x left and y up
_NEIGHBOURS = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
_RADIANCES = np.linspace(0, 4, 4096)
_TONES = (255 * (_RADIANCES / (1 + _RADIANCES**4) ** 0.25) ** (1 / 2.2)).round().astype(np.uint8)


def choose_variant() -> None:
    if not mi.variant():
        usable = drjit.has_backend(drjit.JitBackend.LLVM) and drjit.detail.llvm_version()[0] >= _LEAST_LLVM
        mi.set_variant("llvm_ad_rgb" if usable else "scalar_rgb")
        if not usable:
            log.info("The stage renders faster with LLVM %d or later: apt install libllvm19", _LEAST_LLVM)


class Tracer:
    """One arrangement of the world. Light and paint can change cheaply."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = [part for part in parts if len(part.faces)]
        self._scene: Any = None
        self._shown: dict[str, Array] = {}

    def radiance(self, pose: Pose, lens: Intrinsics, sky: Array, paint: Array, samples: int, seed: int) -> Array:
        """Linear RGB as seen from an optical frame. `paint` is the pattern on the parts that take paint."""
        wanted = {"sky": sky, "paint": paint}
        if self._scene is None or any(self._shown[name].shape != image.shape for name, image in wanted.items()):
            self._scene = None  # freed first, or the compiled kernels would differ
            self._scene = self._lit_scene(sky, paint)
            self._shown = wanted
        parameters = mi.traverse(self._scene)
        if self._shown["sky"] is not sky:
            seam = parameters["sky.data"].shape[1] - sky.shape[1]  # Mitsuba repeats columns at the seam
            parameters["sky.data"] = mi.TensorXf(np.pad(sky, ((0, 0), (seam // 2, seam - seam // 2), (0, 0)), "wrap"))
        for key in parameters.keys() if self._shown["paint"] is not paint else ():
            if key.startswith("paint") and key.endswith(".data"):
                parameters[key] = mi.TensorXf(paint / _BODY_SHARE)
        parameters.update()
        self._shown = wanted
        passes = -(-samples * lens.size[0] * lens.size[1] // _MOST_PATHS)
        camera = _camera(pose, lens, {"type": "multijitter", "sample_count": -(-samples // passes)})
        images = (mi.render(self._scene, sensor=camera, seed=(seed * 64 + n) % 2**31) for n in range(passes))
        return np.mean([np.nan_to_num(np.array(image)) for image in images], axis=0)

    def surfaces(self, pose: Pose, lens: Intrinsics) -> tuple[Array, Image]:
        """At each pixel's centre: the depth along the optical axis, infinite for the sky, and the instance image."""
        scene, labels = self._bare_scene
        camera = _camera(pose, lens, {"type": "stratified", "sample_count": 1, "jitter": False})
        channels = np.array(mi.render(scene, sensor=camera))
        hit = channels[..., -5] > 0
        depth = (channels[..., -4:-1] - pose.position.astype(np.float32)) @ pose.rotation[:, 2].astype(np.float32)
        pixels = np.where(hit, labels.take(channels[..., -1].astype(int), mode="clip"), instance_pixel(Tag.SKY))
        return np.where(hit, depth, np.inf), pixels.astype("<u4").view(np.uint8).reshape(*hit.shape, 4)

    @cached_property
    def _bare_scene(self) -> tuple[Any, Array]:
        """All faces as one mesh, so that a face's number tells its label."""
        mesh = _mesh("all", np.concatenate([part.faces[..., POINT] for part in self._parts]))
        integrator = {"type": "aov", "aovs": "t:depth,p:position,f:prim_index"}
        labels = np.repeat([part.label for part in self._parts], [len(part.faces) for part in self._parts])
        return mi.load_dict({"type": "scene", "integrator": integrator, "all": mesh}, parallel=False), labels

    def _lit_scene(self, sky: Array, paint: Array) -> Any:
        groups: dict[tuple[str, int], list[Part]] = defaultdict(list)
        for part in self._parts:
            groups[part.finish, id(part.texture)].append(part)
        scene = {
            "type": "scene",
            # No Russian roulette: the paths must not depend on the paint. See `repainted`.
            "integrator": {"type": "path", "max_depth": _BOUNCES + 1, "rr_depth": 99},
            "sky": {"type": "envmap", "bitmap": mi.Bitmap(sky), "to_world": _transform(_Y_UP)},
        }
        for number, ((finish, _), parts) in enumerate(groups.items()):
            texture = paint / _BODY_SHARE if finish == "paint" else parts[0].texture
            name = f"{finish}{number}"
            scene[name] = _shaded_mesh(name, shapes.joined(part.faces for part in parts), finish, texture)
        return mi.load_dict(scene, parallel=False, optimize=False)


def repainted(black: Array, middle: Array, white: Array, paint: Array) -> Array:
    """The radiance under any flat paint, from those under reflectances 0, ½ and 1.

    A path meets the paint at most twice, so each channel is exactly a quadratic in that channel's reflectance.
    """
    return black + paint * (4 * middle - 3 * black - white) + paint**2 * (2 * black + 2 * white - 4 * middle)


def developed(radiance: Array) -> Image:
    """BGRA as a camera would give it: soft highlights, a little noise reduction, and a lens's blur."""
    rgb: Image = _TONES[(radiance * (len(_TONES) / 4)).clip(0, len(_TONES) - 1).astype(np.int16)]
    rgb = cv2.min(rgb, cv2.add(cv2.dilate(rgb, _NEIGHBOURS), (8, 8, 8, 0)))  # a lone bright pixel is a stray path
    return cv2.GaussianBlur(cv2.cvtColor(cv2.bilateralFilter(rgb, 5, 28, 1.3), cv2.COLOR_RGB2BGRA), (0, 0), 0.6)


def _shaded_mesh(name: str, faces: Array, finish: str, texture: Array | None) -> Any:
    colour: dict[str, Any] = {"type": "mesh_attribute", "name": "vertex_colour"}
    if texture is not None:
        blend = "nearest" if finish == "paint" else "bilinear"
        colour = {"type": "bitmap", "bitmap": mi.Bitmap(texture.astype(np.float32)), "raw": True, "filter_type": blend}
    material: dict[str, Any] = {"type": "diffuse", "reflectance": colour}
    if finish == "paint":
        material = _under_gloss(material)
    elif finish != "matte":
        material = {"type": "principled", "base_color": colour, "roughness": 0.2, "specular": 0.7}
    mesh = _mesh(name, faces[..., POINT], faces[..., NORMAL], None if texture is None else faces[..., 6:8])
    mesh.set_bsdf(mi.load_dict({"type": "twosided", "side": material}, parallel=False))
    if texture is None:
        mesh.add_attribute("vertex_colour", _by_vertex(faces[..., LOOK]))
    return mesh


def _under_gloss(body: dict[str, Any]) -> dict[str, Any]:
    """Each part is as much too bright as it is seldom sampled. Mitsuba's own paints sample by their colour."""
    brightness = {"type": "uniform", "value": 1 / (1 - _BODY_SHARE)}
    gloss = {"type": "roughconductor", "distribution": "ggx", "alpha": 0.04, "eta": 1.62, "k": 0.0}
    gloss["specular_reflectance"] = brightness
    return {"type": "blendbsdf", "weight": 1 - _BODY_SHARE, "body": body, "gloss": gloss}


def _mesh(name: str, points: Array, normals: Array | None = None, uv: Array | None = None) -> Any:
    """Triangles that share no corner."""
    fields = {"positions": _by_vertex(points)}
    if normals is not None:
        fields["normals"] = _by_vertex(shapes.unit(normals))
    if uv is not None:
        fields["texcoords"] = _by_vertex(uv)
    corners = np.arange(3 * len(points), dtype=np.uint32).reshape(-1, 3)
    mesh = mi.Mesh(name, face_normals=normals is None)
    mesh.from_fields(mi.TensorXu(corners), **fields)
    return mesh


def _by_vertex(values: Array) -> Any:
    return mi.TensorXf(np.ascontiguousarray(values, np.float32).reshape(-1, values.shape[-1]))


def _camera(pose: Pose, lens: Intrinsics, sampler: dict[str, Any]) -> Any:
    film = {"type": "hdrfilm", "width": lens.size[0], "height": lens.size[1], "rfilter": {"type": "box"}}
    view = {"fov": lens.fov, "fov_axis": "x", "to_world": _transform(pose @ _HALF_TURN)}
    return mi.load_dict({"type": "perspective", "film": film, "sampler": sampler, **view}, parallel=False)


def _transform(pose: Pose) -> Any:
    return mi.ScalarTransform4f(np.block([[pose.rotation, pose.position[:, None]], [0, 0, 0, 1]]))
