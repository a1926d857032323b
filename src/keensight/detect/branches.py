"""The head's box and angle branches, evaluated only at the cells that hold a candidate.

They are a quarter of YOLO11n's arithmetic, and their result is needed at about one cell in a hundred.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from keensight.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Layer:
    """A 3×3 or 1×1 convolution as a matrix over (row, column, channel) patches."""

    matrix: Array
    bias: Array
    activation: str

    @staticmethod
    def of(weight: Array, bias: Array, activation: str) -> "Layer":
        return Layer(np.ascontiguousarray(weight.transpose(2, 3, 1, 0).reshape(-1, len(weight))), bias, activation)

    def __call__(self, patches: Array) -> Array:
        values = patches.reshape(len(patches), -1) @ self.matrix
        values += self.bias
        if self.activation == "silu":  # x·sigmoid(x), in a form that cannot overflow
            values *= 0.5
            values += values * np.tanh(values)
        elif self.activation == "relu":
            np.maximum(values, 0, out=values)
        return values


@dataclass(frozen=True, eq=False)
class Branch:
    output: int
    """Which of the trunk's outputs it starts from."""
    layers: tuple[Layer, ...]
    """3×3, 3×3 and 1×1; or none, where the trunk has computed the whole branch."""
    zero: int = 0
    """The stored value that means zero."""

    def at(self, outputs: Sequence[Array], cells: Array) -> Array:
        """The branch's values at `cells`, which index the level's grid row by row."""
        _, height, width, depth = outputs[self.output].shape
        features = outputs[self.output].reshape(-1, depth)
        if not self.layers:
            return features[cells]
        first, second, last = self.layers
        around = _neighbours(height, width)
        # Candidates come in clusters, so most of the cells around them are shared.
        wanted = around[cells]
        places = np.zeros(len(around) + 1, np.intp)  # the extra place, -1, is the padding's
        places[wanted] = 1
        needed = places[:-1].nonzero()[0]
        places[needed], places[-1] = np.arange(len(needed)), len(needed)
        under = around[needed]
        patches = features.take(under, axis=0)
        patches[under < 0] = self.zero
        if patches.dtype != np.float32:
            patches = np.subtract(patches, self.zero, dtype=np.float32)
        hidden = first(patches)
        padded = np.concatenate([hidden, np.zeros_like(hidden[:1])])
        return last(second(padded.take(places[wanted], axis=0)))


@lru_cache(maxsize=64)
def _neighbours(height: int, width: int) -> Array:
    """For each cell, the nine cells under a 3×3 kernel; -1 marks the zero padding."""
    padded = np.pad(np.arange(height * width).reshape(height, width), 1, constant_values=-1)
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3)).reshape(-1, 9)
