"""Spreading work over a Ray cluster."""

import logging
import os
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from keensight.core.errors import KeensightError, require_extra

T = TypeVar("T")

LOCAL = "local"
_RETRIES = 2
_PRIVATE = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}


class Cluster:
    """Each call takes one core. One whose worker dies is run again."""

    def __init__(self, address: str) -> None:
        """`local` starts a cluster on this machine's loopback."""
        require_extra("ray", "--ray")
        os.environ.update(_PRIVATE)
        own: dict[str, Any] = {}
        if address == LOCAL:
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this keeps it to loopback
            own = {"include_dashboard": False, "object_store_memory": 200 << 20}
        import ray

        self._ray = ray
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **own)
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise KeensightError(f"No Ray cluster answers at {address} ({error}). Check `ray status`.") from None

    def submit(self, function: Callable[..., T], *arguments: object) -> "Future[T]":
        remote: Any = self._ray.remote(num_cpus=1, max_retries=_RETRIES)(_on_one_core)
        return remote.remote(function, *arguments).future()

    def close(self) -> None:
        self._ray.shutdown()


def _on_one_core(function: Callable[..., T], *arguments: object) -> T:
    import cv2

    from keensight.detect import backends

    cv2.setNumThreads(1)
    backends.limit_threads(1)
    return function(*arguments)
