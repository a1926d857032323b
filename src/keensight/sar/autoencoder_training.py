"""Training the autoencoder on unlabelled footage.

Trained too briefly it rebuilds nothing, and too long, people too. So person-sized blots of colour are planted in
held-out tiles, and the weights that set those apart best are kept.
"""

import copy
import logging
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from keensight.core.errors import SourceError
from keensight.core.frame import Frame, Image
from keensight.detect.tracing import traced
from keensight.io.atomic import write_atomically
from keensight.io.sampling import EvenSample
from keensight.sar import pictures
from keensight.sar.integral import IntegralFrame, Picture
from keensight.sar.methods.autoencoder import THRESHOLD_KEY, USUAL_KEY, as_input
from keensight.sar.settings import LocaliserSettings

log = logging.getLogger(__name__)

_TILE = 48
_TILES = 4096
_HELD_OUT = 128
_FRAMES = 64
_BATCH = 8
_MOST_STEPS = 800
_CHECK_EVERY = 50
_PATIENCE = 4
_TAIL = 2.5  # the threshold over a tile's usual peak, in steps from that to the ninth decile
_LEAST_THRESHOLD = 0.05  # for footage so plain that a faint stain would be its rarest sight
_EDGE = 4
_MEANS_POWER = (
    16  # the exponent that SSIM gives its means. At 1, the network settles for rebuilding everything in one hue.
)
_DARK = 0.15  # added to each channel, since the colour of a near-black pixel is noise


class Network(nn.Module):
    def __init__(self, tiles: Tensor) -> None:
        super().__init__()
        # Hue varies far less than lightness in a landscape. Unless it is scaled up to match, it is learnt last.
        colours = tiles[..., ::8, ::8].transpose(0, 1).flatten(1)
        variances, axes = torch.linalg.eigh(colours.cov())
        self._mean = colours.mean(dim=1)[:, None, None].clamp(0.02, 0.98)
        self._start = self._mean.logit()
        self._whitening = (axes / (variances + 1e-4).sqrt()).T[..., None, None].contiguous()
        down = [
            layer
            for depth in (3, 32)
            for layer in (nn.Conv2d(depth, 32, 3, padding=1, padding_mode="replicate"), nn.ReLU(), nn.MaxPool2d(2))
        ]
        up = [layer for _ in range(2) for layer in (nn.ConvTranspose2d(32, 32, 2, 2), nn.ReLU())]
        self.layers = nn.Sequential(*down, *up, nn.Conv2d(32, 3, 3, padding=1, padding_mode="replicate"))

    def rebuilt(self, image: Tensor) -> Tensor:
        return (self._start + self.layers(functional.conv2d(image - self._mean, self._whitening))).sigmoid()

    def loss(self, image: Tensor) -> Tensor:
        """1 - SSIM."""
        rebuilt = self.rebuilt(image)
        first = _local(image)
        second = _local(rebuilt)
        spread = _local(image * image + rebuilt * rebuilt) - first * first - second * second
        together = _local(image * rebuilt) - first * second
        return 1 - (_alike(first, second) ** _MEANS_POWER * (2 * together + 9e-4) / (spread + 9e-4)).mean()

    def forward(self, image: Tensor) -> Tensor:
        """The difference map. Leaves and shadows are never rebuilt in detail, so only local colour is compared."""
        means = (_local(each) + _DARK for each in (image, self.rebuilt(image)))
        first, second = (mean / mean.mean(dim=1, keepdim=True) for mean in means)
        return (1 - _alike(first, second)).amax(dim=1, keepdim=True).clamp(min=0).sqrt()


def train_autoencoder(frames: Iterable[Frame], out: Path, settings: LocaliserSettings) -> None:
    random = np.random.default_rng(0)
    tiles = _tiles(frames, settings, random)
    training, clean = (torch.from_numpy(as_input(part)) for part in (tiles[_HELD_OUT:], tiles[:_HELD_OUT]))
    planted = torch.from_numpy(as_input(np.array([_with_blot(tile, random) for tile in tiles[:_HELD_OUT]])))
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        network = Network(training)
    optimizer = torch.optim.Adam(network.parameters(), 2e-3)
    best = (0.0, 0, network, 0.0, 0.0)
    for step in tqdm(range(1, _MOST_STEPS + 1), "autoencoder", unit="step", leave=False):
        network.loss(training[random.integers(len(training), size=_BATCH)]).backward()
        optimizer.step()
        optimizer.zero_grad()
        if step % _CHECK_EVERY == 0:
            ordinary, blots = (_peaks(network, images) for images in (clean, planted))
            usual = float(np.median(ordinary))
            threshold = max(usual + _TAIL * (float(np.quantile(ordinary, 0.9)) - usual), 2 * usual, _LEAST_THRESHOLD)
            if (margin := float(np.median(blots)) / threshold) > 1.02 * best[0]:
                best = margin, step, copy.deepcopy(network), usual, threshold
            elif step - best[1] >= _PATIENCE * _CHECK_EVERY:
                break
    log.info("The autoencoder is kept as of step %d. Planted figures score %.1f times its threshold.", best[1], best[0])
    write_atomically(out, _exported(*best[2:]))


def _alike(first: Tensor, second: Tensor) -> Tensor:
    """SSIM's factor for the local means."""
    return (2 * first * second + 1e-4) / (first * first + second * second + 1e-4)


def _local(image: Tensor) -> Tensor:
    padded = functional.pad(image, (2, 2, 2, 2), "replicate")
    return functional.conv2d(padded, torch.full((3, 1, 5, 5), 1 / 25), groups=3)


@torch.no_grad()
def _peaks(network: Network, images: Tensor) -> np.ndarray:
    maps = torch.cat([network(part) for part in images.split(_BATCH)])
    return maps[..., _EDGE:-_EDGE, _EDGE:-_EDGE].flatten(1).amax(dim=1).numpy()


def _tiles(frames: Iterable[Frame], settings: LocaliserSettings, random: np.random.Generator) -> Image:
    sample = EvenSample[Picture](_FRAMES)
    for frame in frames:
        known = settings.person_pixels or pictures.known_width(frame)
        if not sample.wants_next():
            continue
        width = known or pictures.likely_widths(frame, grey=False)[0]
        valid = frame.moments[len(frame.moments) // 2].valid if isinstance(frame, IntegralFrame) else None
        sample.items.append(pictures.shrunk(Picture(frame.bgr(), valid), min(1, pictures.WORKING_WIDTH / width)))
    usable = [picture for picture in sample.items if min(picture.image.shape[:2]) >= _TILE]
    tiles = list[Image]()
    for _ in range(4 * _TILES if usable else 0):
        picture = usable[random.integers(len(usable))]
        y, x = random.integers(0, np.subtract(picture.image.shape[:2], _TILE - 1))
        if len(tiles) < _TILES and (picture.valid is None or picture.valid[y : y + _TILE, x : x + _TILE].all()):
            tiles.append(picture.image[y : y + _TILE, x : x + _TILE])
    if len(tiles) < 2 * _HELD_OUT:
        raise SourceError("The footage shows too little ground to train the autoencoder on. Give larger images.")
    return np.array(tiles)


def _with_blot(tile: Image, random: np.random.Generator) -> Image:
    hsv = np.array([[random.uniform((0, 120, 100), (180, 230, 220))]], np.uint8)
    colour = cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)[0, 0].tolist()
    width = pictures.WORKING_WIDTH
    shape = (_TILE / 2, _TILE / 2), (width, random.uniform(1, 2) * width), random.uniform(0, 180)
    return cv2.ellipse(tile.copy(), shape, colour, cv2.FILLED, cv2.LINE_AA)


def _exported(network: Network, usual: float, threshold: float) -> bytes:
    axes = {name: {2: "height", 3: "width"} for name in ("image", "difference")}
    return traced(network, torch.zeros(1, 3, _TILE, _TILE), axes, {USUAL_KEY: usual, THRESHOLD_KEY: threshold})
