"""Pairing detections with the truth, and a running score against a simulator's ground truth."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from keensight.detect.overlap import iou, same_label, suppress
from keensight.detections import Array, Detections
from keensight.errors import FrameError
from keensight.frame import Packet
from keensight.io import companions, wire

SIMULATED = ("person", "car", "truck", "bus", "motorcycle", "bicycle", "train")
"""The classes that the simulators label."""
ALIASES = {"pedestrian": "person", "people": "person", "van": "car", "motor": "motorcycle"}
_WAITING = 200


def pair(overlaps: Array, least: float) -> Array:
    """For each row, in order, the free column that it overlaps most; -1 if none reaches `least`."""
    partners, free = np.full(len(overlaps), -1), np.ones(overlaps.shape[1], bool)
    for row in np.flatnonzero((overlaps >= least).any(axis=1)):
        column = (overlaps[row] * free).argmax()
        if free[column] and overlaps[row, column] >= least:
            partners[row], free[column] = column, False
    return partners


class Scorecard:
    """Precision and recall over the frames that have both detections and ground truth, whichever comes first."""

    def __init__(self, labels: Callable[[], Iterable[str]], least_iou: float) -> None:
        """`labels` gives the classes that are being reported, which can change."""
        self.least_iou = least_iou
        self._labels = labels
        self._labelled = set(SIMULATED)
        self._waiting: tuple[OrderedDict[int, Detections], ...] = OrderedDict(), OrderedDict()
        self._hits = self._claims = self._objects = self._frames = 0
        self._lock = threading.Lock()

    def feed(self, packet: Packet) -> None:
        if companions.role_of(packet.topic, packet.kind) == "ground_truth":
            try:
                stamp, _, truth = wire.decode_detections(packet.data)
            except FrameError:  # a damaged message is a missing one
                return
            self._offer(1, stamp, truth)

    def add(self, stamp: int, found: Detections) -> None:
        self._offer(0, stamp, found)

    def figures(self) -> dict[str, float]:
        """Empty until a frame has been scored."""
        shares = {"precision": self._hits / max(self._claims, 1), "recall": self._hits / max(self._objects, 1)}
        return (
            {name: round(share, 3) for name, share in shares.items()} | {"scored": self._frames} if self._frames else {}
        )

    def _offer(self, side: int, stamp: int, boxes: Detections) -> None:
        with self._lock:
            if (other := self._waiting[1 - side].pop(stamp, None)) is None:
                self._waiting[side][stamp] = boxes
                if len(self._waiting[side]) > _WAITING:
                    self._waiting[side].popitem(last=False)
                return
            found, truth = map(_renamed, (other, boxes) if side else (boxes, other))
            # A class counts only if both sides could have named it.
            self._labelled.update(truth.labels)
            counted = list({ALIASES.get(label, label) for label in self._labels()} & self._labelled)
            found, truth = (each[np.isin(each.labels, counted)] for each in (found, truth))
            found = suppress(found, 0.7, len(found))  # merged classes would report one object twice
            self._hits += int((pair(iou(found, truth) * same_label(found, truth), self.least_iou) >= 0).sum())
            self._claims += len(found)
            self._objects += len(truth)
            self._frames += 1


def _renamed(found: Detections) -> Detections:
    return replace(found, labels=np.array([ALIASES.get(label, label) for label in found.labels], object))
