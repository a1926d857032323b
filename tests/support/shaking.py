"""A camera that pans and shakes over one photo, with the true boxes of what it sees."""

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np

from keensight import Frame, Tracker


def shaken(image, objects, seed, frames=30):
    """At 5 Hz. The view is 0.6 of the photo, and each frame adds a jolt of 1.5% of its width and 1°."""
    random = np.random.default_rng(seed)
    whole = np.array(image.shape[1::-1])
    size = (0.6 * whole).astype(int)
    objects = replace(objects, tracks=np.arange(1, len(objects) + 1))
    for number in range(frames):
        middle = whole * (0.35 + 0.3 * number / frames) + random.normal(0, 0.015 * size[0], 2)
        warp = cv2.getRotationMatrix2D(middle.tolist(), random.normal(0, 1), 1)
        warp[:, 2] += size / 2 - middle
        centres = objects.centres @ warp[:, :2].T + warp[:, 2]
        boxes = np.hstack([centres - objects.sizes / 2, centres + objects.sizes / 2]).astype(np.float32)
        in_view = (boxes[:, :2] > 0).all(axis=1) & (boxes[:, 2:] < size).all(axis=1)
        view = cv2.warpAffine(image, warp, size.tolist())
        yield Frame(view, (number + 1) * 200_000_000), replace(objects, boxes=boxes)[in_view]


def follow(views):
    """Counts of: boxes from their object's third frame, those with an id, objects, and changes of id."""
    tracker, ids = Tracker(), defaultdict(list)
    for frame, truth in views:
        found = tracker(replace(truth, tracks=None), frame)
        for number, given in zip(truth.tracks, found.tracks, strict=True):
            ids[number].append(given)
    due = [given for each in ids.values() for given in each[2:]]
    switches = sum(first != second for each in ids.values() for first, second in pairwise(filter(None, each)))
    return np.array([len(due), np.count_nonzero(due), len(ids), switches])
