"""Which back end and precision are fastest on this machine. They are timed on its first start, and remembered."""

import fcntl
import json
import logging
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from keensight.core.detections import Detections
from keensight.detect import backends, models
from keensight.detect.agreement import MIN_AGREEMENT, agreement
from keensight.detect.settings import BackendName
from keensight.io.cache import cached

log = logging.getLogger(__name__)

_REFERENCE = ("onnxruntime", "float")
_MUST_GAIN = {"int8": 1.1, "onnxruntime": 1.3}
"""By how much these must be faster, since the timing is rough."""
_LONGEST_TRIAL_S = 900  # TensorRT takes minutes to build on a small computer


class Way(NamedTuple):
    """One way to run a model."""

    backend: str
    precision: str
    milliseconds: float
    fault: str = ""
    """Why it is not to be used."""

    def __str__(self) -> str:
        return f"{self.backend} in {self.precision}: {self.fault or f'{self.milliseconds:.0f} ms'}"


class _Trial(NamedTuple):
    precision: str
    milliseconds: float
    columns: list[list[object]]
    """Boxes, scores and labels."""

    @property
    def found(self) -> Detections:
        boxes, scores, labels = map(np.array, self.columns)
        return Detections(boxes, scores, labels)


def fastest(backend: BackendName, precisions: Collection[str], *, on_cpu: bool = False) -> list[tuple[str, str]]:
    """Back ends and precisions to try in turn. What the user has named is tried, whatever its timing says."""
    names = backends.candidates(backend, on_cpu=on_cpu)
    wanted = [(name, precision) for name in names for precision in precisions]
    if len(wanted) == 1:
        return wanted
    sound = [way for way in timed_ways() if way[:2] in wanted and not way.fault]
    sound.sort(key=lambda way: way.milliseconds * _MUST_GAIN.get(way.backend, 1) * _MUST_GAIN.get(way.precision, 1))
    return [(way.backend, way.precision) for way in sound] or wanted


@cache
def timed_ways() -> list[Way]:
    names = backends.candidates("auto")
    # Two nodes that start together would disturb each other's timing. The second finds the first one's.
    with Path(__file__).open("rb") as lock:
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        stored = cached(("choice", _machine(), names), lambda: json.dumps(_time(names)).encode())
    return [Way(*way) for way in json.loads(stored)]


def _time(names: list[str]) -> list[Way]:
    log.info("Timing this machine's back ends; this happens once.")
    trials = {(name, trial.precision): trial for name in names for trial in _run_trial(name)}
    answers = {key: trial.found for key, trial in trials.items() if trial.found}
    reference = answers.get(_REFERENCE) or next(iter(answers.values()), None)
    ways = []
    for key in ((name, precision) for name in names for precision in ("float", "int8")):
        if key not in trials:
            ways.append(Way(*key, 0, "it does not run"))
        elif not (reference and key in answers and (agreement([(reference, answers[key])]) or 0) >= MIN_AGREEMENT):
            ways.append(Way(*key, 0, "its boxes are wrong"))
        else:
            ways.append(Way(*key, trials[key].milliseconds))
    for way in ways:
        log.log(logging.WARNING if way.fault else logging.INFO, "%s.", way)
    return ways


def _run_trial(name: str) -> list[_Trial]:
    """In a process of its own, so that a runtime that crashes or is not chosen leaves nothing behind."""
    command = [sys.executable, "-m", "keensight.detect.trial", name]
    with tempfile.TemporaryDirectory() as empty:  # where `-m` finds no stray module to import
        try:
            child = subprocess.run(command, capture_output=True, cwd=empty, timeout=_LONGEST_TRIAL_S, check=False)
        except subprocess.TimeoutExpired:
            return []
    return [_Trial(*json.loads(line)) for line in child.stdout.splitlines() if line.startswith(b'["')]


def _machine() -> tuple[object, ...]:
    """All that the timing depends on: the processor, and the runtimes and Keensight as they were installed."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    processor = sorted({line for line in lines if line.startswith(("model name", "CPU part", "flags", "Features"))})
    files = [spec.origin for name in ("onnxruntime", "openvino") if (spec := find_spec(name)) and spec.origin]
    files += [str(models.locate(name)) for name in models.FORMS["aerial"].values()]
    return platform.machine(), processor, os.cpu_count(), [Path(file).stat().st_mtime for file in files]
