"""CARLA's semantic tags and instance images, which the stage uses too, and the boxes in them."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.detections import Detections
from keensight.core.frame import Image
from keensight.core.position import Position

_LEAST_PIXELS = 10


class Tag(IntEnum):
    ROAD = 1
    SIDEWALK = 2
    BUILDING = 3
    POLE = 6
    VEGETATION = 9
    TERRAIN = 10
    SKY = 11
    PERSON = 12
    CAR = 14
    STATIC = 20


@dataclass(frozen=True, eq=False)
class Legend:
    classes: Mapping[int, str]
    colours: str
    """CityScapes' colour for each tag, as rrggbb."""

    def paint(self, tags: Image) -> Image:
        """BGRA."""
        rgb = np.frombuffer(bytes.fromhex(self.colours), np.uint8).reshape(-1, 3)
        table = np.resize(np.column_stack([rgb[:, ::-1], np.full(len(rgb), 255, np.uint8)]), (256, 4))
        return table.view(np.uint32)[:, 0].take(tags).view(np.uint8).reshape(*tags.shape, 4)


LEGEND = Legend(
    {12: "person", 13: "person", 14: "car", 15: "truck", 16: "bus", 17: "train", 18: "motorcycle", 19: "bicycle"},
    "000000 804080 f423e8 464646 66669c be9999 999999 faaa1e dcdc00 6b8e23 98fb98 4682b4 dc143c ff0000 00008e 000046 "
    "003c64 005064 0000e6 770b20 6ebea0 aa7832 375a50 2d3c96 9dea32 510051 966464 e6968c b4a5b4",
)
LEGEND_BEFORE_0_9_14 = Legend(
    {4: "person", 10: "car"},
    "000000 464646 642828 375a50 dc143c 999999 9dea32 804080 f423e8 6b8e23 00008e 66669c dcdc00 4682b4 510051 966464 "
    "e6968c b4a5b4 faaa1e 6ebea0 aa7832 2d3c96 91aa64",
)


def instance_pixel(tag: int, number: int = 0) -> int:
    """An instance image's BGRA pixel as one little-endian number: R is the tag, G and B the id's low and high byte."""
    return 0xFF << 24 | tag << 16 | (number & 0xFF) << 8 | number >> 8 & 0xFF


def visible_boxes(instances: Image, legend: Legend, places: Mapping[int, Array]) -> Detections:
    """A box around the pixels of each person and vehicle. Its track is the instance's id."""
    pixels = instances.view("<u4").ravel()
    width = instances.shape[1]
    # Runs of equal pixels are a hundred times fewer than pixels.
    changes = np.ones(len(pixels), bool)
    np.not_equal(pixels[1:], pixels[:-1], out=changes[1:])
    changes[::width] = True
    starts = np.flatnonzero(changes)
    lengths = np.diff(starts, append=len(pixels))
    wanted = np.isin(pixels[starts] >> 16 & 0xFF, list(legend.classes))
    starts = starts[wanted]
    lengths = lengths[wanted]
    keys, owners = np.unique(pixels[starts] & 0xFFFFFF, return_inverse=True)
    y, x = np.divmod(starts, width)
    low, high = np.full((len(keys), 2), len(pixels)), np.zeros((len(keys), 2), int)
    np.minimum.at(low, owners, np.column_stack([x, y]))
    np.maximum.at(high, owners, np.column_stack([x + lengths, y + 1]))
    numbers = (keys >> 8 & 0xFF | (keys & 0xFF) << 8).astype(np.int64)
    found = Detections(
        np.column_stack([low, high]).astype(np.float32),
        np.ones(len(keys), np.float32),
        np.array([legend.classes[tag] for tag in (keys >> 16).tolist()], object),
        tracks=numbers,
        positions=np.array([Position(places[n]) if n in places else "" for n in numbers.tolist()], object),
    )
    return found[np.bincount(owners, lengths, len(keys)) >= _LEAST_PIXELS]


def tags_of(bgra: Image) -> Image:
    return cv2.extractChannel(bgra, 2)
