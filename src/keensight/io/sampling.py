"""Taking a bounded sample of a long stream or list."""

from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np

T = TypeVar("T")


class EvenSample(Generic[T]):
    """Between half of `limit` and `limit` items, evenly spread over a stream of unknown length."""

    def __init__(self, limit: int) -> None:
        self.items: list[T] = []
        self._limit = limit + limit % 2
        self._step = 1
        self._seen = 0

    def wants_next(self) -> bool:
        """Count one item of the stream, and say whether to append it to `items`."""
        if len(self.items) == self._limit and self._seen % self._step == 0:
            self.items = self.items[::2]
            self._step = self._step * 2
        self._seen += 1
        return (self._seen - 1) % self._step == 0


def spread(items: Sequence[T], limit: int) -> Sequence[T]:
    """At most `limit` of them, evenly spread. 0 is all."""
    if not 0 < limit < len(items):
        return items
    return [items[index] for index in np.linspace(0, len(items) - 1, limit).round().astype(int).tolist()]
