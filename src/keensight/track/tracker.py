"""Track ids for one moving camera's detections."""

import itertools
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import lap
import numpy as np

from keensight.core.arrays import Array
from keensight.core.boxes import iou
from keensight.core.classes import group_of
from keensight.core.detections import Detections
from keensight.core.frame import Frame
from keensight.core.pose import Pose
from keensight.track.image_motion import ImageMotion, plane_homography
from keensight.track.tracks import Tracks

_HITS_TO_CONFIRM = 3
_REMEMBERED_S = 1.5
_UNCONFIRMED_S = 0.3
_LEAST_FRAMES_REMEMBERED = 2
_LONGEST_GAP_NS = 5 * 10**9
_UNSTAMPED_S = 0.1
_MEASURED_SIGMA = 0.001  # of the picture's motion, as a share of its longer side
_UNMEASURED_SIGMA = 0.005
_LEAST_HEIGHT = 5.0  # metres, from which the ground is one plane for all that stands on it
_GATE = 3.0  # standard deviations
_MOST_COST = 1.6
_OTHER_GROUP_COST = 0.9
_LOST_COST = 0.15
_VOTE_DECAY = 0.95


@dataclass
class _Identity:
    seen_at: float
    missed: int = 0
    hits: int = 0
    id: int = 0
    label: str = ""
    votes: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    def vote(self, label: str, score: float) -> None:
        """Once it has an id, a rival class needs twice the support."""
        for name in self.votes:
            self.votes[name] *= _VOTE_DECAY
        self.votes[label] += score
        if not self.label or self.votes[label] > self.votes[self.label] * (2 if self.id else 1):
            self.label = label

    def is_alive(self, now: float) -> bool:
        patience = _REMEMBERED_S if self.id else _UNCONFIRMED_S
        return now - self.seen_at <= patience or self.missed < _LEAST_FRAMES_REMEMBERED


class _Before(NamedTuple):
    stamp: int
    size: tuple[int, int]
    pose: Pose | None


class Tracker:
    """Call it with each frame in turn. Boxes are left as detected, and no id is ever used twice."""

    def __init__(self) -> None:
        self._ids = itertools.count(1)
        self._motion = ImageMotion()
        self.reset()

    def reset(self) -> None:
        self._before: _Before | None = None
        self._tracks = Tracks.starting_at(Detections())
        self._identities: list[_Identity] = []
        self._now = 0.0

    def __call__(self, found: Detections, frame: Frame) -> Detections:
        self._advance(frame)
        boxes = found.upright()
        owners = self._match(boxes)
        matched = np.flatnonzero(owners >= 0)
        self._tracks.correct(owners[matched], Detections(boxes.boxes[matched]))
        for identity in self._identities:
            identity.missed += 1
        identities = [self._identities[owner] if owner >= 0 else _Identity(self._now) for owner in owners.tolist()]
        for identity, label, score in zip(identities, found.labels, found.scores.tolist(), strict=True):
            identity.seen_at = self._now
            identity.missed = 0
            identity.hits += 1
            identity.vote(label, score)
            if identity.hits == _HITS_TO_CONFIRM:
                identity.id = next(self._ids)
        alive = np.flatnonzero([identity.is_alive(self._now) for identity in self._identities])
        new = np.flatnonzero(owners < 0)
        self._tracks = self._tracks.kept_with(alive, Tracks.starting_at(Detections(boxes.boxes[new])))
        self._identities = [self._identities[row] for row in alive] + [identities[row] for row in new]
        labels = [each.label if each.id else own for each, own in zip(identities, found.labels, strict=True)]
        ids = np.array([identity.id for identity in identities], np.int64)
        return replace(found, labels=np.array(labels, object), tracks=ids)

    def _advance(self, frame: Frame) -> None:
        """Move the tracks to where they are expected in this frame."""
        measure = frame.motion or self._motion(frame)
        before = self._before
        gap = frame.exposed_at - before.stamp if before else -1
        # Boxes that overlap in two photos are not one object.
        if not (before and frame.sequential and 0 <= gap <= _LONGEST_GAP_NS and frame.size == before.size):
            self.reset()
        elif self._identities:
            seconds = gap / 1e9 or _UNSTAMPED_S
            self._now += seconds
            homography = measure()
            sigma = _UNMEASURED_SIGMA if homography is None else _MEASURED_SIGMA
            if homography is None:
                homography = _by_poses(before.pose, frame)
            self._tracks.predict(seconds, homography, sigma * max(frame.size))
        self._before = _Before(frame.exposed_at, frame.size, frame.pose)

    def _match(self, found: Detections) -> Array:
        """For each box its track's row, or -1. Overlap counts, and so does nearness, since tiny boxes may not touch."""
        tracks = self._tracks
        if not (found and self._identities):
            return np.full(len(found), -1)
        centres = found.centres
        distances = np.hypot(*(centres[:, axis, None] - tracks.centres[:, axis] for axis in (0, 1)))
        deviations = distances / (_GATE * tracks.spreads)
        shapes = np.log(found.sizes.clip(4))[:, None] - np.log(tracks.sizes.clip(4))
        overlaps = iou(found, Detections(tracks.boxes))
        costs = 1 - overlaps + 0.5 * np.minimum(deviations**2, 1.3) + 0.4 * np.abs(shapes).sum(axis=2)
        groups = np.array([hash(group_of(label)) for label in found.labels])
        own_groups = np.array([hash(group_of(identity.label)) for identity in self._identities])
        costs += _OTHER_GROUP_COST * (groups[:, None] != own_groups)
        costs += _LOST_COST * np.array([each.missed > 0 for each in self._identities])
        return lap.lapjv(np.nan_to_num(costs, nan=np.inf).clip(max=10), extend_cost=True, cost_limit=_MOST_COST)[1]


def _by_poses(before: Pose | None, frame: Frame) -> Array | None:
    """For pictures that cannot be aligned, such as of snow or water. Near the ground, only the turn counts."""
    if not (before and frame.pose and frame.intrinsics):
        return None
    if frame.pose.position[2] - frame.ground_z < _LEAST_HEIGHT:
        matrix = frame.intrinsics.matrix
        return matrix @ frame.pose.rotation.T @ before.rotation @ np.linalg.inv(matrix)
    return plane_homography(frame.intrinsics.matrix, before, frame.pose, np.array([0.0, 0, 1]), frame.ground_z)
