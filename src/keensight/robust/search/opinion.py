"""The second opinion: one linear layer on features that were learnt from ImageNet and are never trained on.

The parts that are trained forget much of the world. These features still tell a person from a glint on new ground.
On thermal pictures they add nothing, so it is asked only of colour ones.
"""

import logging
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from tqdm import tqdm

from keensight.core.arrays import Array
from keensight.core.boxes import intersections
from keensight.core.detections import Detections
from keensight.robust.search.crops import Crop, CropMaker
from keensight.robust.search.network import SearchNetwork
from keensight.sar.network import VISIBLE
from keensight.sar.proposers import person_shapes
from keensight.sar.verifier import opinion_crops

log = logging.getLogger(__name__)

_FEATURES = 112 + 160 + 2 * 960
_VIEW_SIDE = 192
_VIEWS_AT_ONCE = 16
_MOST_PEOPLE_A_VIEW = 2
_MOST_MISTAKES_A_VIEW = 3
_LEAST_SIZE = 14  # smaller people are specks, and would teach that specks are people
_MISTAKEN_ODDS = 0.17
_BOX_ERROR = 0.07  # of its longer side
_LEAST_EXAMPLES = 50  # of either kind
_RIDGE = 2.0


class Opinion(nn.Module):
    """Its layers are declared in the order in which they run."""

    def __init__(self, backbone: Any) -> None:
        super().__init__()
        self.middle = nn.Sequential(backbone.conv_stem, backbone.bn1, *backbone.blocks[:5])
        self.coarse = backbone.blocks[5]
        self.wide = backbone.blocks[6]
        self.last = nn.Conv2d(_FEATURES, 1, 1)
        for parameter in self.last.parameters():
            nn.init.zeros_(parameter)

    def features(self, pixels: Tensor) -> Tensor:
        """Of the crop's middle, and of all of it."""
        middle = self.middle(pixels)
        coarse = self.coarse(middle)
        wide = self.wide(coarse)
        parts = middle[..., 2:-2, 2:-2], coarse[..., 1:-1, 1:-1], wide[..., 1:-1, 1:-1], wide
        return torch.cat([part.mean(dim=(2, 3), keepdim=True) for part in parts], dim=1)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.last(self.features(pixels))


@torch.no_grad()
def fit_opinion(opinion: Opinion, network: SearchNetwork, crops: CropMaker, views: int, seed: int) -> None:
    """On people, and on what `network` mistakes for people. An earlier opinion keeps half of the say."""
    device = next(network.parameters()).device
    opinion.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
    network.eval()
    random = np.random.default_rng([seed, views])
    features = []
    is_person: list[bool] = []
    for _ in tqdm(range(0, views, _VIEWS_AT_ONCE), "second opinion", unit="batch", mininterval=2):
        drawn = [crops.crop(random, crops.mistakes, _VIEW_SIDE) for _ in range(_VIEWS_AT_ONCE)]
        if in_colour := [view for view in drawn if view.modality == VISIBLE]:
            pixels, kinds = _examples_in(in_colour, network, random)
            features.append(opinion.features(network.normalised(torch.from_numpy(pixels).to(device))).flatten(1).cpu())
            is_person += kinds
    if min(is_person.count(True), is_person.count(False)) < _LEAST_EXAMPLES:
        log.info("The second opinion stays as it was, since it saw too few people or mistakes in colour.")
        return
    weight, bias = discriminant(torch.cat(features), torch.tensor(is_person))
    say = 0.5 if opinion.last.weight.any() else 1
    for parameter, fitted in zip(opinion.last.parameters(), (weight, bias), strict=True):
        parameter.lerp_(fitted.to(device).reshape(parameter.shape), say)


def discriminant(features: Tensor, is_person: Tensor) -> tuple[Tensor, Tensor]:
    """By ridge regression. Its answer is 0 midway between the two kinds, and has a deviation of 1 within each."""
    shares = torch.where(is_person, 0.5 / is_person.sum(), 0.5 / (~is_person).sum())
    middle = shares @ features
    spread = features.std(dim=0) + 1e-3
    standard = (features - middle) / spread
    weighted = standard.T * shares
    direction = torch.linalg.solve(
        weighted @ standard + _RIDGE * torch.eye(len(middle)), weighted @ (2.0 * is_person - 1)
    )
    answers = standard @ direction
    deviation = ((answers[is_person].var() + answers[~is_person].var()) / 2).sqrt()
    weight = direction / spread / deviation
    return weight, -middle @ weight


def _examples_in(views: list[Crop], network: SearchNetwork, random: Generator) -> tuple[Array, list[bool]]:
    """The crops of people and of the network's mistakes, and which of them are people."""
    images = torch.from_numpy(np.stack([view.image for view in views])).to(network.get_buffer("mean").device)
    scans = network.scanner(network.normalised(images))[0].cpu().numpy()
    pixels = []
    is_person = []
    for view, answers in zip(views, scans, strict=True):
        shapes = person_shapes(answers)
        taken = Detections(np.vstack([view.people, view.ignored]).astype(np.float32))
        is_mistake = (shapes.scores > _MISTAKEN_ODDS) & ~intersections(shapes, taken).any(axis=1)
        mistakes = shapes[is_mistake][:_MOST_MISTAKES_A_VIEW].boxes
        people = _with_box_errors(view.people, random)
        pixels.append(opinion_crops(view.image, np.vstack([people, mistakes])))
        is_person += [True] * len(people) + [False] * len(mistakes)
    return np.concatenate(pixels), is_person


def _with_box_errors(people: Array, random: Generator) -> Array:
    sizes = (people[:, 2:] - people[:, :2]).max(axis=1, keepdims=True)
    boxes = people + _BOX_ERROR * sizes * random.standard_normal(people.shape)
    return random.permutation(boxes[sizes[:, 0] >= _LEAST_SIZE])[:_MOST_PEOPLE_A_VIEW]
