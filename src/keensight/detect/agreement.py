"""Whether two forms of a model find the same things."""

from collections.abc import Iterable

from keensight.core.boxes import iou, same_label
from keensight.core.detections import Detections

MIN_AGREEMENT = 0.9
# Either side of the usual threshold, so that a borderline box counts for nothing.
SURE = 0.35
PRESENT = 0.15


def agreement(pairs: Iterable[tuple[Detections, Detections]]) -> float | None:
    """The share of either side's sure detections that the other has too. None if there are none."""
    agreed = total = 0
    for first, second in pairs:
        matches = (iou(first, second) > 0.5) & same_label(first, second)
        for found, matched in ((first, matches), (second, matches.T)):
            agreed += int(matched[found.scores >= SURE].any(axis=1).sum())
            total += int((found.scores >= SURE).sum())
    return agreed / total if total else None
