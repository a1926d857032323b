"""What a DTN learns from: a view of a vehicle, the paints that were wanted on it, and how they came out."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from keensight.core.errors import FrameError, SourceError
from keensight.core.frame import Image, three_channels
from keensight.dta.recording import Recording
from keensight.dta.settings import BagSettings
from keensight.dta.views import window_around
from keensight.io.bags.bag import storage_files
from keensight.io.files import image_files
from keensight.io.sources.photos import read_photo

FOLDERS = ("reference", "texture", "rendered")
MARGIN = 3
_LONG_SIDE = 1024
_GAP = 9  # a pole in front of the vehicle does not make it two


@dataclass(frozen=True, eq=False)
class Repaints:
    names: list[str]
    reference: Image
    """RGB, as are the others."""
    mask: Image
    """All that counts as vehicle in a score."""
    target: Image
    """The part of that which is the repainted vehicle."""
    textures: Image
    """(paint, row, column, channel). A flat paint has one row and one column."""
    rendered: Image

    def cropped(self) -> "Repaints":
        area = window_around(self.target, MARGIN)
        textures = self.textures if self.textures.shape[1:3] == (1, 1) else self.textures[:, area[0], area[1]]
        parts = self.reference[area], self.mask[area], self.target[area], textures, self.rendered[:, area[0], area[1]]
        return Repaints(self.names, *map(np.ascontiguousarray, parts))


def open_repaints(path: Path, settings: BagSettings) -> Iterator[Repaints]:
    """What is wrong with the layout is raised at once, and not at the first view."""
    if path.exists() and storage_files(path):
        recording = Recording(path, settings)
        recording.require_repaints()
        return _from_bag(recording)
    folders = {each.name.lower(): each for each in path.iterdir() if each.is_dir()} if path.is_dir() else {}
    for name in FOLDERS:
        if name not in folders:
            raise SourceError(
                f"{path} is not a repaint bag, and has no {name}/. Give a folder of {'/, '.join(FOLDERS)}/."
            )
    listings = [
        {file.relative_to(folders[name]).with_suffix("").as_posix(): file for file in image_files(folders[name])}
        for name in FOLDERS
    ]
    for name, listing in zip(FOLDERS, listings, strict=True):
        if missing := min(set().union(*listings) - listing.keys(), default=None):
            raise SourceError(f"{folders[name]} lacks the image {missing}. Each view needs one in all three folders.")
    if not listings[0]:
        raise SourceError(f"{folders[FOLDERS[0]]} holds no images. Put the grey vehicle's views there.")
    return (_from_files(name, [listing[name] for listing in listings]) for name in listings[0])


def _from_bag(recording: Recording) -> Iterator[Repaints]:
    for view in (each.shrunk(_LONG_SIDE) for each in recording.views()):
        # On black, as in DTA's own data.
        reference, rendered = (
            np.asarray(part) * view.mask[..., None] for part in (view.rgb, [*view.repaints.values()])
        )
        names = [f"{view.name}-{bytes(paint).hex()}" for paint in view.repaints]
        yield Repaints(
            names, reference, view.mask, view.mask, np.array([*view.repaints], np.uint8)[:, None, None], rendered
        )


def _from_files(name: str, files: list[Path]) -> Repaints:
    images = []
    for file in files:
        try:
            images.append(three_channels(read_photo(file, name, 0).bgr(), swap=True))
        except FrameError as error:
            raise SourceError(f"{file}: {error} Replace it, or remove this view from all three folders.") from None
    reference, texture, rendered = images
    if not reference.shape == texture.shape == rendered.shape:
        raise SourceError(f"The three images named {name} differ in size. Save them at one size.")
    mask = (texture if texture.any() else reference).max(axis=2) > 0  # black paint leaves no outline of its own
    return Repaints([name], reference, mask, _main_vehicle(mask), texture[None], rendered[None])


def _main_vehicle(mask: Image) -> Image:
    """A mask may hold other vehicles, whose paint does not change. The camera looks at the one that does."""
    count, pieces, stats, centres = cv2.connectedComponentsWithStats(
        cv2.dilate(mask.view(np.uint8), np.ones((_GAP, _GAP), np.uint8))
    )
    if count <= 2:
        return mask
    sides = np.sqrt(stats[1:, cv2.CC_STAT_AREA])
    distances = np.linalg.norm(centres[1:] - np.divide(mask.shape[::-1], 2), axis=1)
    return mask & (pieces == 1 + (distances - sides).argmin())
