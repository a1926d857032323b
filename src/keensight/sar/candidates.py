"""From a map of evidence to boxes, and from several localisers' boxes to one list.

Inside `sar`, a score is a strength: 1 is just enough to report. `as_scores` turns that into 0.5.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.boxes import areas, intersections
from keensight.core.classes import PERSON
from keensight.core.detections import Detections
from keensight.core.frame import Image

Evidence = dict[str, float]
"""The strength that each method gives a hit."""

LEAST_IOU = 0.1
"""At which a hit counts as on its person. Foliage hides too much of one for more."""
FAINTEST = 0.4
"""Weaker evidence is not kept even for fusion."""
_LONGEST = 5.5  # person widths: about 3 m
_MOST_FAINT = 300
_MOST = 2000  # well above max_hits, so that what that cuts off can be counted
_PART = 0.6  # of the strongest hit on a spot, for another to be part of its box
_SUPPORT = 0.25  # what a second localiser adds, of its own strength


def hits(boxes: Array, strengths: Array, evidence: str | Sequence[Evidence]) -> Detections:
    """The strongest first. `evidence` is each box's, or the name of the one method that found them all."""
    order = np.argsort(-strengths, kind="stable")
    order = order[: np.clip((strengths >= 1).sum(), _MOST_FAINT, _MOST)]
    if isinstance(evidence, str):
        kept: list[Evidence] = [{evidence: strength} for strength in strengths[order].tolist()]
    else:
        kept = [evidence[row] for row in order]
    return Detections(
        np.asarray(boxes, np.float32).reshape(-1, 4)[order],
        strengths[order].astype(np.float32),
        np.full(len(order), PERSON, object),
        evidence=np.array(kept, object),
    )


def at_least(boxes: Array, size: float | tuple[float, float]) -> Array:
    """Boxes grown about their centres to a least width and height."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    halves = np.maximum(boxes[:, 2:] - boxes[:, :2], size) / 2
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


def blobs(maps: Mapping[str, Array], width: float, valid: Image | None) -> Detections:
    """A box around each peak of the methods' maps, out to where it falls to half. One too large is dropped."""
    evidence = reduce(np.maximum, maps.values())
    if (usable := inner(valid, width / 2)) is not None:
        evidence = cv2.copyTo(evidence, usable)
    tops = cv2.dilate(evidence, np.ones((2 * round(width) + 1,) * 2, np.uint8))
    mask = cv2.compare(evidence, np.maximum(tops / 2, FAINTEST), cv2.CMP_GE)
    mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    boxes = np.array([cv2.boundingRect(each) for each in cv2.findContours(mask, cv2.RETR_EXTERNAL, 1)[0]], int)
    boxes = boxes.reshape(-1, 2, 2).cumsum(axis=1).reshape(-1, 4)
    sizes = boxes[:, 2:] - boxes[:, :2]
    boxes = boxes[(sizes.max(axis=1) <= _LONGEST * width) & (sizes.prod(axis=1) <= 16 * width**2)]
    windows = [np.s_[top:bottom, left:right] for left, top, right, bottom in boxes.tolist()]
    strengths = np.array([evidence[window].max() for window in windows])
    boxes = at_least(boxes, 1.6 * width)
    if len(maps) == 1:
        return hits(boxes, strengths, *maps)
    peaks = [{method: float(each[window].max()) for method, each in maps.items()} for window in windows]
    return hits(boxes, strengths, [{name: peak for name, peak in each.items() if peak >= FAINTEST} for each in peaks])


def fuse(lists: Sequence[Detections], width: float) -> Detections:
    """Hits on one spot become one, as strong as the strongest, which the other lists' make a little stronger."""
    found = Detections.join([Detections(), *lists])
    origins = np.repeat(np.arange(len(lists)), [len(each) for each in lists]).tolist()
    near = np.ones((len(found),) * 2, bool)
    for centres, sizes in zip(found.centres.T.copy(), found.sizes.T.copy(), strict=True):
        near &= np.abs(centres[:, None] - centres) < np.maximum((sizes[:, None] + sizes) * 0.375, width)
    # In plain lists, since a group has only a few members.
    scores = found.scores.tolist()
    corners = found.boxes.tolist()
    free = np.ones(len(found), bool)
    boxes = []
    strengths = []
    evidence = []
    for row in np.argsort(-found.scores, kind="stable").tolist():
        if not free[row]:
            continue
        group = (near[row] & free).nonzero()[0].tolist()
        free[group] = False
        group.sort(key=scores.__getitem__)
        support = {origins[member]: scores[member] for member in group if origins[member] != origins[row]}
        parts = [corners[member] for member in group if scores[member] >= _PART * scores[row]]
        left, top, right, bottom = zip(*parts, strict=True)
        boxes.append([min(left), min(top), max(right), max(bottom)])
        strengths.append(scores[row] + _SUPPORT * sum(support.values()))
        evidence.append(_strongest(found, group))
    return hits(np.array(boxes), np.array(strengths), evidence)


def merged_evidence(found: Detections) -> Detections:
    """Of boxes on one person, the first stays, and takes the evidence of the others."""
    shared = intersections(found, found)
    sizes = areas(found)
    smaller = np.minimum(sizes[:, None], sizes)
    # Two people side by side overlap a little. A part of one lies within the whole.
    same = (shared > 0.4 * (sizes[:, None] + sizes - shared)) | (
        (shared > 0.7 * smaller) & (smaller > 0.12 * np.maximum(sizes[:, None], sizes))
    )
    free = np.ones(len(found), bool)
    kept = []
    evidence = []
    for row in range(len(found)):
        if free[row]:
            group = [row, *np.flatnonzero(same[row] & free).tolist()]
            free[group] = False
            kept.append(row)
            evidence.append(_strongest(found, group))
    return replace(found[np.array(kept, int)], evidence=np.array(evidence, object))


def as_scores(found: Detections) -> Detections:
    evidence = None
    if found.evidence is not None:
        evidence = np.array([{name: own / (1 + own) for name, own in each.items()} for each in found.evidence], object)
    return replace(found, scores=found.scores / (1 + found.scores), evidence=evidence)


def _strongest(found: Detections, rows: list[int]) -> Evidence:
    assert found.evidence is not None
    merged: Evidence = {}
    for row in rows:
        for method, strength in found.evidence[row].items():
            merged[method] = max(strength, merged.get(method, 0))
    return merged
