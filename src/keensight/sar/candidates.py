"""From a map of evidence to boxes, and from several localisers' boxes to one list.

Inside `sar`, a score is a strength: 1 is just enough to report. `as_scores` turns that into 0.5.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from keensight.detections import Array, Detections
from keensight.frame import Image

LABEL = "person"
LEAST_IOU = 0.1
"""At which a hit counts as on its person. Foliage hides too much of one for more."""
FAINTEST = 0.4
"""Weaker evidence is not kept even for fusion."""
_LONGEST = 5.5  # person widths: about 3 m
_MOST_FAINT, _MOST = 300, 2000  # the second is well above max_hits, so that what that cuts off can be counted
_PART = 0.6  # of the strongest hit on a spot, for another to be part of its box
_SUPPORT = 0.25  # what a second localiser adds, of its own strength


def people(boxes: Array, strengths: Array) -> Detections:
    order = np.argsort(-strengths, kind="stable")
    order = order[: np.clip((strengths >= 1).sum(), _MOST_FAINT, _MOST)]
    boxes = np.asarray(boxes, np.float32).reshape(-1, 4)[order]
    return Detections(boxes, strengths[order].astype(np.float32), np.full(len(order), LABEL, object))


def at_least(boxes: Array, size: float | tuple[float, float]) -> Array:
    """Boxes grown about their centres to a least width and height."""
    centres, halves = (boxes[:, :2] + boxes[:, 2:]) / 2, np.maximum(boxes[:, 2:] - boxes[:, :2], size) / 2
    return np.concatenate([centres - halves, centres + halves], axis=1)


def inner(valid: Image | None, margin: float) -> Image | None:
    """Filters reach across the edge of what was seen, so evidence near it does not count."""
    side = 2 * round(margin) + 1
    return None if valid is None else cv2.erode(valid, np.ones((side, side), np.uint8))


def mean_nearby(values: Array, valid: Image | None, side: float) -> Array:
    around = (round(side) | 1,) * 2
    if valid is None:
        return cv2.blur(values, around)
    seen = valid / np.float32(255)
    return cv2.blur(values * seen, around) / (cv2.blur(seen, around) + 1e-3)


def blobs(evidence: Array, width: float, valid: Image | None) -> Detections:
    """A box around each peak, out to where it falls to half. One too large for a person is dropped."""
    if (usable := inner(valid, width / 2)) is not None:
        evidence = cv2.copyTo(evidence, usable)
    tops = cv2.dilate(evidence, np.ones((2 * round(width) + 1,) * 2, np.uint8))
    mask = cv2.compare(evidence, np.maximum(tops / 2, FAINTEST), cv2.CMP_GE)
    mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    boxes = np.array([cv2.boundingRect(each) for each in cv2.findContours(mask, cv2.RETR_EXTERNAL, 1)[0]], int)
    boxes = boxes.reshape(-1, 2, 2).cumsum(axis=1).reshape(-1, 4)
    sizes = boxes[:, 2:] - boxes[:, :2]
    boxes = boxes[(sizes.max(axis=1) <= _LONGEST * width) & (sizes.prod(axis=1) <= 16 * width**2)]
    strengths = np.array([evidence[top:bottom, left:right].max() for left, top, right, bottom in boxes.tolist()])
    return people(at_least(boxes, 1.6 * width), strengths)


def fuse(lists: Sequence[Detections], width: float) -> Detections:
    """Hits on one spot become one, as strong as the strongest, which the other lists' make a little stronger."""
    found = Detections.join([Detections(), *lists])
    origins = np.repeat(np.arange(len(lists)), [len(each) for each in lists])
    near = np.ones((len(found),) * 2, bool)
    for centres, sizes in zip(found.centres.T.copy(), found.sizes.T.copy(), strict=True):
        near &= np.abs(centres[:, None] - centres) < np.maximum((sizes[:, None] + sizes) * 0.375, width)
    # In plain lists, since a group has only a few members.
    hits = list(zip(origins.tolist(), found.scores.tolist(), found.boxes.tolist(), strict=True))
    free, boxes, strengths = np.ones(len(found), bool), [], []
    for row in np.argsort(-found.scores, kind="stable").tolist():
        if free[row]:
            members, (own, strongest, _) = (near[row] & free).nonzero()[0], hits[row]
            group, free[members] = sorted(hits[member] for member in members.tolist()), False
            others = {origin: score for origin, score, _ in group if origin != own}  # each list's last is its best
            left, top, right, bottom = zip(*(box for _, score, box in group if score >= _PART * strongest), strict=True)
            boxes.append([min(left), min(top), max(right), max(bottom)])
            strengths.append(strongest + _SUPPORT * sum(others.values()))
    return people(np.array(boxes), np.array(strengths))


def as_scores(found: Detections) -> Detections:
    return replace(found, scores=found.scores / (1 + found.scores))
