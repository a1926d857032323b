"""What kind of camera gives these grey pictures, by the evidence of the frames so far."""

from collections.abc import Callable

import numpy as np

from keensight.sar.network import BLACK_HOT, MODALITY, PERSON_LOGIT, VISIBLE, WHITE_HOT, Scan

_MEMORY = 0.8  # of the evidence, from frame to frame
_ORDINARY_LEAD = 1.3  # the logit by which an ordinary camera must lead
_WHITE_HOT_PRIOR = 0.1
_SETTLED = 2.5
_RECHECK_EVERY = 4  # frames, since a pilot may switch the polarity in flight
_BEST_CELLS = 5


class CameraGuess:
    def __init__(self) -> None:
        self._ordinary: float | None = None
        self._white_hot = 0.0
        self._frames = 0

    def is_ordinary(self, scan: Scan) -> bool:
        logits = scan.answers[MODALITY].mean(axis=(1, 2))
        lead = float(logits[VISIBLE] - logits[[WHITE_HOT, BLACK_HOT]].max())
        self._ordinary = lead if self._ordinary is None else _MEMORY * self._ordinary + (1 - _MEMORY) * lead
        return self._ordinary > _ORDINARY_LEAD

    def is_black_hot(self, scan: Callable[[bool], Scan]) -> bool:
        """`scan` gives the frame's scan, inverted or not. Comparing the two cancels the network's own bias."""
        self._frames += 1
        if abs(self._white_hot) < _SETTLED or self._frames % _RECHECK_EVERY == 0:
            lead = _looks_white_hot(scan(False)) - _looks_white_hot(scan(True))
            self._white_hot = float(np.clip(_MEMORY * self._white_hot + lead, -1.2 * _SETTLED, 1.2 * _SETTLED))
        return self._white_hot + _WHITE_HOT_PRIOR < 0


def _looks_white_hot(scan: Scan) -> float:
    """By its ground, and by how clearly it shows people."""
    logits = scan.answers[MODALITY].mean(axis=(1, 2))
    best = np.sort(scan.answers[PERSON_LOGIT], axis=None)[-_BEST_CELLS:]
    return float(0.7 * (logits[WHITE_HOT] - logits[BLACK_HOT]) + np.logaddexp(0, best - 1).mean())
