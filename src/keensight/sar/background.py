"""How much a flight's own ground looks like people, so that a score means the same on scree as on a lawn."""

from collections import deque

import numpy as np

from keensight.core.arrays import Array

_RANK = 6  # of a frame's doubtful proposals, the one that stands for its ground
_USUAL = -1.2  # how far that one lies below the threshold, on ground of the usual kind
_SURE = 1.0
_MOST_RAISED = 0.7
_FRAMES = 30


class Background:
    def __init__(self) -> None:
        self._levels: deque[float] = deque(maxlen=_FRAMES)

    def excess(self, margins: Array) -> float:
        """By how much to raise the threshold. `margins` are one frame's logits above it."""
        doubtful = np.sort(margins[margins < _SURE])[::-1]
        self._levels.append(float(doubtful[_RANK - 1]) if len(doubtful) >= _RANK else _USUAL)
        level = (self._levels[-1] + float(np.median(self._levels))) / 2
        return min(max(level - _USUAL, 0), _MOST_RAISED)
