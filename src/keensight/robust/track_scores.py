"""A recording's tracks and 3D boxes against its ground truth."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import motrics
import numpy as np

from keensight.core.arrays import Array
from keensight.core.box3d import Box3D
from keensight.core.boxes import iou, same_group
from keensight.core.classes import group_of
from keensight.core.detections import Detections
from keensight.core.matching import match_greedily
from keensight.core.position import NoPositionError
from keensight.core.samples import GroundTruth, TrueObjects
from keensight.geo.lens import lens_of
from keensight.geo.settings import GeoSettings
from keensight.pipeline.result import FrameResult
from keensight.pipeline.settings import DETECTIONS

_GROUPS = ("person", "vehicle", "two-wheeler")
_LEAST_IOU = 0.4
_NEAREST = 0.1  # metres ahead of the camera, at which a box that reaches behind it is cut
_HEADING_REACH = 30.0
_HEADING_TOLERANCE = math.radians(10)
_CHI_SQUARED_95 = 5.991
_KEPT_STAMPS = 50


class BoxPair(NamedTuple):
    label: str
    found: Box3D
    true: Box3D
    """In the same frame."""

    @property
    def miss(self) -> Array:
        return (self.found.centre - self.true.centre)[:2]

    @property
    def distance(self) -> float:
        return math.hypot(*self.true.centre[:2])

    @property
    def turn(self) -> float:
        """Either way round."""
        return abs(math.remainder(self.found.yaw - self.true.yaw, math.pi))


class TrackScores:
    """A sink for a detector's pipeline."""

    def __init__(self) -> None:
        self.pairs: list[BoxPair] = []
        self._frames: list[tuple[Detections, Detections]] = []
        self._truths: dict[tuple[type, int], list[Detections]] = {}
        self._boxless = 0

    def __call__(self, result: FrameResult) -> None:
        for sample in result.samples:
            if isinstance(sample, (GroundTruth, TrueObjects)):
                self._truths.setdefault((type(sample), sample.stamp), []).append(sample.objects)
        self._truths = dict(list(self._truths.items())[-_KEPT_STAMPS:])
        found = result.outputs[DETECTIONS]
        for truth in self._truths.get((GroundTruth, result.frame.stamp), [])[:1]:
            self._frames.append((truth, Detections(found.boxes, found.scores, found.labels, tracks=found.tracks)))
        for objects in self._truths.get((TrueObjects, result.frame.stamp), [])[:1]:
            self._pair(found, objects, result)

    def figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = {}
        if any(truth.tracks is not None and truth.tracks.any() for truth, _ in self._frames):
            figures["tracks"] = hota(self._frames)
        if self.pairs:
            figures["boxes3d"] = box_figures(self.pairs) | {"without_box": self._boxless}
        return figures

    def _pair(self, found: Detections, objects: Detections, result: FrameResult) -> None:
        """By how they overlap in the picture, so that a wrong range counts in full."""
        truths = [box for _, box in objects.with_box3d()]
        if not (truths and result.ranges and found.boxes3d is not None):
            return
        frame = result.frame
        settings = GeoSettings.parse({})
        try:
            lens = lens_of(frame, result.telemetry, settings, frame.stamp)
            in_camera, in_vehicle = (
                result.telemetry.transforms.lookup(truths[0].frame_id, name, frame.stamp, settings.pose_timeout)
                for name in (frame.frame_id, result.ranges.frame_id)
            )
        except NoPositionError:
            return
        if not (in_camera and in_vehicle):
            return
        corners = in_camera.apply([box.corners() for box in truths])
        is_ahead = corners[..., 2].max(axis=1) > 1
        corners[..., 2] = corners[..., 2].clip(_NEAREST)
        pixels = lens.project(corners).reshape(-1, 8, 2).clip(0, lens.size)
        outlines = replace(objects, boxes=np.concatenate([pixels.min(axis=1), pixels.max(axis=1)], axis=1))
        overlaps = iou(found, outlines) * same_group(found, outlines) * is_ahead
        for box, partner in zip(found.boxes3d, match_greedily(overlaps, _LEAST_IOU), strict=True):
            if partner >= 0 and isinstance(box, Box3D):
                self.pairs.append(
                    BoxPair(objects.labels[partner], box, truths[partner].moved(in_vehicle, box.frame_id))
                )
            elif partner >= 0:
                self._boxless += 1


def hota(frames: Iterable[tuple[Detections, Detections]]) -> dict[str, float]:
    """From each frame's truth and answer. Only people and vehicles that have an id count."""
    pairs = [(_tracked(truth), _tracked(found)) for truth, found in frames]
    true_ids, ids = ([np.asarray(pair[side].tracks).tolist() for pair in pairs] for side in (0, 1))
    scores = motrics.compute_hota_from_similarity(
        true_ids, ids, [(iou(truth, found) * same_group(truth, found)).tolist() for truth, found in pairs]
    )
    return {"hota": scores.hota, "detection": scores.deta, "association": scores.assa, "frames": len(pairs)}


def box_figures(pairs: list[BoxPair]) -> dict[str, Any]:
    """Errors of the centres as seen from above, in metres."""
    errors = np.linalg.norm([pair.miss for pair in pairs], axis=1)
    turns = [pair.turn for pair in pairs if pair.label == "car" and pair.distance < _HEADING_REACH]
    deviations = [pair.miss @ np.linalg.solve(pair.found.covariance[:2, :2], pair.miss) for pair in pairs]
    return {
        "objects": len(pairs),
        "median_error": float(np.median(errors)),
        "within_1_m": float(np.mean(errors < 1)),
        "median_share_of_range": float(np.median(errors / [max(pair.distance, 1) for pair in pairs])),
        "within_95_ellipse": float(np.mean(np.less(deviations, _CHI_SQUARED_95))),
        "car_headings_within_10_degrees": float(np.mean(np.less(turns, _HEADING_TOLERANCE))) if turns else None,
    }


def _tracked(found: Detections) -> Detections:
    tracks = np.zeros(len(found), np.int64) if found.tracks is None else found.tracks
    rows = [row for row, label in enumerate(found.labels) if tracks[row] and group_of(label) in _GROUPS]
    return replace(found, tracks=tracks)[np.array(rows, int)]
