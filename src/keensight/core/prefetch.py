"""Preparing the next item on a thread while the present one is used."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def prefetched(prepare: Callable[[T], R], items: Iterable[T]) -> Iterator[Future[R]]:
    """In order. As futures, so that the caller can go on after one that fails."""
    with ThreadPoolExecutor(1) as thread:
        present = None
        for item in items:
            coming = thread.submit(prepare, item)
            if present:
                yield present
            present = coming
        if present:
            yield present
