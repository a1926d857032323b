"""Real people, and real things that are not people, cut out of photos so that they can stand on other ground."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from keensight.core.arrays import Array
from keensight.core.boxes import intersections
from keensight.core.detections import Detections
from keensight.core.frame import Image
from keensight.robust.compute import own_cores
from keensight.robust.search.photos import Photo, exposure
from keensight.robust.search.sprites import SIDE, Sprite, cast_shadow

_LEAST_SIDE = 30  # pixels, below which no outline can be found
_MARGIN = 8
_MIDDLE = np.s_[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
_FILL = (0.25, 0.75)  # of its box. Outside that, the outline is probably wrong.


def people(photos: Sequence[Photo], most: int, random: Generator) -> list[Sprite]:
    """Those who are large and stand alone."""
    places = []
    for photo in photos:
        boxes = Detections(photo.people)
        is_alone = (intersections(boxes, boxes) > 0).sum(axis=1) == 1
        places += [(photo, box) for box in photo.people[is_alone & (boxes.sizes.max(axis=1) >= _LEAST_SIDE)]]
    with ThreadPoolExecutor(own_cores()) as pool:
        cut = pool.map(lambda row: _cut(*places[row]), random.permutation(len(places))[:most])
    return [
        Sprite(mask, colours, cast_shadow(mask, random), random.random() < 0.6) for mask, colours in filter(None, cut)
    ]


def things(photos: Sequence[Photo], outlines: Sequence[Sprite], random: Generator) -> list[Sprite]:
    """Whatever stands out away from people, cut to these outlines, so that a cut edge is no sign of a person."""
    sprites = []
    for outline in outlines:
        photo = photos[int(random.integers(len(photos)))]
        centre = photo.salient[random.integers(len(photo.salient))]
        half = random.uniform(15, 28)
        box = np.concatenate([centre - half, centre + half])
        if not intersections(Detections(box[None]), Detections(np.vstack([photo.people, photo.ignored]))).any():
            sprites.append(replace(outline, parts=outline.parts.clip(max=1), shading=_colours(_patch(photo, box))))
    return sprites


def _patch(photo: Photo, box: Array) -> Image:
    """The box at a sprite's size, with a margin."""
    side = SIDE + 2 * _MARGIN
    reach = math.ceil(side * (box[2:] - box[:2]).max() / (SIDE - 2))
    return cv2.resize(cv2.getRectSubPix(photo.image, (reach, reach), ((box[:2] + box[2:]) / 2).tolist()), (side, side))


def _colours(patch: Image) -> Array:
    """As they would be on ground of the usual brightness."""
    return patch[_MIDDLE] * np.float32(1 / exposure(patch))


def _cut(photo: Photo, box: Array) -> tuple[Array, Array] | None:
    """Its mask by GrabCut, and its colours."""
    patch = _patch(photo, box)
    size = box[2:] - box[:2]
    width, height = np.maximum(size * (SIDE - 2) / size.max(), 4).astype(int).tolist()
    labels = np.zeros(patch.shape[:2], np.uint8)
    inside = (len(patch) - width) // 2, (len(patch) - height) // 2, width, height
    cv2.setRNGSeed(0)
    cv2.grabCut(patch, labels, inside, np.zeros((1, 65)), np.zeros((1, 65)), 2, cv2.GC_INIT_WITH_RECT)
    mask = (labels[_MIDDLE] == cv2.GC_PR_FGD).astype(np.uint8)
    if not _FILL[0] < mask.sum() / (width * height) < _FILL[1] or max(cv2.boundingRect(mask)[2:]) < 0.8 * SIDE:
        return None
    return mask, _colours(patch)
