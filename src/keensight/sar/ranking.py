"""The order of review. It learns from the marks so far which sightings look like rocks, and which like people."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from keensight.core.arrays import Array

_WANTED = {"confirmed": 2.5, "dismissed": -2.5}  # as logits
_LIKENESS = 0.35  # the cosine distance over which a mark's effect falls to a third
_NOISE = 0.3
_MOST_MARKS = 500


def ranks(sightings: Sequence[dict[str, Any]], marks: Mapping[str, str]) -> Array:
    """A logit for each: its score's, moved by kernel regression on the errors of its marked look-alikes."""
    scores = np.array([each["score"] for each in sightings], float).clip(1e-3, 1 - 1e-3)
    logits = np.log(scores / (1 - scores))
    width = next((len(each["features"]) for each in sightings if each.get("features")), 0)
    rows = np.flatnonzero([width > 0 and len(each.get("features") or ()) == width for each in sightings])
    wanted = np.array([_WANTED.get(marks.get(sightings[row]["key"], ""), 0) for row in rows.tolist()])
    marked = np.flatnonzero(wanted)[-_MOST_MARKS:]
    if not len(marked):
        return logits
    features = np.array([sightings[row]["features"] for row in rows.tolist()], np.float32)
    features -= features.mean(axis=0)
    features /= np.linalg.norm(features, axis=1, keepdims=True) + 1e-6
    likeness = np.exp((features @ features[marked].T - 1) / _LIKENESS)
    errors = wanted[marked] - logits[rows[marked]]
    logits[rows] += likeness @ np.linalg.solve(likeness[marked] + _NOISE * np.eye(len(marked)), errors)
    return logits
