"""Keeping a bounded sample of a long stream."""

from typing import Generic, TypeVar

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
