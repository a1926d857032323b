"""Keeping NumPy's matrix products on one thread while a frame is worked on.

After a product, BLAS's other threads spin for a tenth of a second, on cores that the networks need.
"""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


def one_blas_thread() -> AbstractContextManager[object]:
    """For a program that imports us. Our own programs start no such threads."""
    return _libraries().limit(limits=1)


@cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")
