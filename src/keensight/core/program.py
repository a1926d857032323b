"""What every Keensight program does first: tune the allocator, and turn signals and errors into an exit status."""

import contextlib
import ctypes
import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from keensight.core.errors import KeensightError, explained

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_SIGNAL_AGAIN_S = 0.05
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_received: list[int] = []


def was_signalled() -> bool:
    return bool(_received)


def run_program(body: Callable[[], int | None], *, stopped_status: int | None = None) -> int:
    """Run `body` and give the exit status. A signal gives `stopped_status`, or the shell's 128 + signal."""
    received = _received
    received.clear()

    def stop(number: int, _frame: FrameType | None) -> None:
        # Launch files and terminals often signal twice; the second must not interrupt the clean-up.
        if not received:
            received.append(number)
            raise KeyboardInterrupt

    def unraisable(report: Any) -> None:
        """An interrupt can land in a finaliser, which swallows it, or leave half an object whose finaliser fails."""
        if not received:
            sys.__unraisablehook__(report)
        elif isinstance(report.exc_value, KeyboardInterrupt):
            threading.Timer(_SIGNAL_AGAIN_S, os.kill, (os.getpid(), received.pop())).start()

    sys.unraisablehook = unraisable
    for number in _STOP_SIGNALS:
        signal.signal(number, stop)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # a closed terminal, unless nohup has said to ignore that
        signal.signal(signal.SIGHUP, stop)
    _reuse_large_buffers()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin. NumPy reads this on import.
    logging.basicConfig(format="%(levelname)s: %(message)s")
    logging.getLogger("keensight").setLevel(logging.INFO)
    try:
        return body() or 0
    except (KeensightError, OSError) as error:
        if not received:
            print(f"error: {explained(error)}", file=sys.stderr)
            return 1
    except BaseException:
        # An interrupt that lands in a C extension can come out as any exception.
        if not received:
            raise
    finally:
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
    return 128 + received[0] if stopped_status is None else stopped_status


def release_memory() -> None:
    """Give freed memory back to the system. A model sits in reference cycles, and the allocator is told to hoard."""
    gc.collect()
    with contextlib.suppress(AttributeError):  # other C libraries have no malloc_trim
        ctypes.CDLL(None).malloc_trim(0)


def _reuse_large_buffers() -> None:
    """Stop glibc from returning each frame's buffer to the kernel: faulting it back in takes milliseconds."""
    with contextlib.suppress(AttributeError):  # other C libraries have no mallopt
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 256 << 20)
        mallopt(_M_TRIM_THRESHOLD, 512 << 20)
