"""A view made ready for painting: its DTN maps do not depend on the pattern, so they are found once."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from keensight.core.arrays import Array
from keensight.core.camera import Intrinsics
from keensight.core.detections import Detections
from keensight.core.frame import Image
from keensight.core.pose import Pose
from keensight.dta import projection
from keensight.dta.network import STAGE_DTN, Dtn, planes, render
from keensight.dta.repaints import MARGIN
from keensight.dta.views import View, surface_points, window_around
from keensight.io.files import user_path
from keensight.sim.plans import GREY

_LEAST_RESPONSE = 0.06  # from black paint to white. Less is a reflection, or the DTN's own noise.
_LENS_BLUR = 0.6


@dataclass(frozen=True, eq=False)
class Canvas:
    rgb: Image
    window: tuple[slice, slice]
    """The rows and columns around the vehicle, which the arrays below cover."""
    mask: Image
    body: Image
    """Where paint shows."""
    maps: Array
    surface: Array | None
    """Triplanar places, where the view has depth."""
    lens: Intrinsics
    camera: Pose
    truth: Detections
    others: Detections

    def places(self, random: np.random.Generator, *, triplanar: bool) -> Array:
        if triplanar and self.surface is not None:
            return self.surface
        rows, columns = np.nonzero(self.mask)
        pixels = np.column_stack([columns + self.window[1].start, rows + self.window[0].start]) + 0.5
        return projection.repeated(self.lens.rays(pixels), 1 / self.lens.matrix.diagonal()[:2], self.camera, random)

    def painted(self, colours: Tensor) -> Tensor:
        """The whole view from 0 to 1, given the paint on each pixel of the mask as (channel, pixel), or one for all."""
        device = colours.device
        mask = torch.tensor(self.mask, device=device)
        body = torch.tensor(self.body, device=device)
        texture = colours.new_zeros(4, mask.numel())
        inside = mask.flatten().nonzero()[:, 0]
        texture = texture.index_copy(1, inside, functional.pad(colours.expand(3, len(inside)), (0, 0, 0, 1), value=1))
        # The lens's blur also carries paint to the pixels just outside the mask.
        texture = _blurred(texture.unflatten(1, mask.shape))
        image = planes(self.rgb, device)
        area = (slice(None), *self.window)
        shaded = render(torch.tensor(self.maps, device=device).float(), texture[:3] / texture[3].clamp(min=1e-6))
        image[area] = torch.where(body, shaded.clamp(max=1), image[area])
        return image


class Shader:
    """Says how paint looks in a view: by the user's DTN, or else the view's own repaints, or else the shipped DTN."""

    def __init__(self, dtn: str, has_repaints: bool, device: torch.device) -> None:
        self.kind = "fitted DTN" if dtn else "repaints" if has_repaints else "shipped DTN"
        self._device = device
        self._dtn = None if self.kind == "repaints" else Dtn.load(user_path(dtn) if dtn else STAGE_DTN, device)

    def __call__(self, view: View) -> Canvas:
        window = window_around(view.mask, MARGIN)
        mask = view.mask[window]
        body = mask
        if view.repaints:
            maps = _measured(*(planes(view.repaints[paint][window], self._device) for paint in _THREE_GREYS))
            rim = cv2.dilate(mask.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
            body = _responding(maps) & (mask if self._dtn else rim)
        if self._dtn:
            reference = planes(view.rgb[window], self._device)
            [maps] = self._dtn([reference], [torch.tensor(mask, device=self._device)[None].float()])
            body = body if view.repaints else mask & _responding(maps)
        surface = None
        if view.depth is not None:
            points = np.zeros((*mask.shape, 3), np.float32)
            (rows, columns) = np.nonzero(view.mask)
            points[mask] = surface_points(view.lens, view.camera, view.depth, rows, columns)
            surface = projection.triplanar(points, mask)
        stored = maps.half().cpu().numpy()
        return Canvas(view.rgb, window, mask, body, stored, surface, view.lens, view.camera, view.truth, view.others)


_THREE_GREYS = ((0, 0, 0), GREY, (255, 255, 255))


def _measured(black: Tensor, grey: Tensor, white: Tensor) -> Tensor:
    """The maps whose render passes through three repaints, or through the outer two where it cannot bend that way."""
    slope = torch.maximum(2 * (white - grey), white - black).clamp(min=1e-3)
    knee = (1 - (white - black) / slope).clamp(0, 1)
    return torch.cat([knee, torch.zeros_like(knee), slope, black])


def _responding(maps: Tensor) -> Image:
    black, white = (render(maps, maps.new_tensor(level)) for level in (0.0, 1.0))
    return ((white - black).mean(dim=0) > _LEAST_RESPONSE).cpu().numpy()


def _blurred(image: Tensor) -> Tensor:
    """Up to a constant factor."""
    side = float(np.exp(-0.5 / _LENS_BLUR**2))
    wide = functional.pad(image, (1, 1, 1, 1))
    wide = wide[:, 1:-1] + side * (wide[:, :-2] + wide[:, 2:])
    return wide[..., 1:-1] + side * (wide[..., :-2] + wide[..., 2:])
