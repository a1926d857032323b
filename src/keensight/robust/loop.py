"""The loop that all long jobs share: a budget of steps and time, a log and checkpoints."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from torch import distributed
from tqdm import tqdm

from keensight.robust.job import JobFolder

log = logging.getLogger(__name__)

Line = dict[str, float]

_LOG_EVERY = 10
_INSPECT_EVERY = 100
_BAR = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


class Work(Protocol):
    def step(self, number: int, progress: float) -> Line: ...

    def state(self) -> dict[str, Any]: ...

    def restore(self, state: dict[str, Any]) -> None: ...


class Budget(NamedTuple):
    steps: int
    minutes: float
    """0 is no limit."""
    checkpoint_seconds: float


class Loop:
    """Resumes from the folder's checkpoint. Under torchrun, the first process keeps the time and writes."""

    def __init__(self, work: Work, folder: JobFolder, budget: Budget, reading: float = 0) -> None:
        """`reading` is the seconds already spent on the input. They take up to half of the budget."""
        self._work = work
        self._folder = folder
        self._budget = budget
        self._leads = not distributed.is_initialized() or distributed.get_rank() == 0
        self.steps = 0
        self._seconds = 0.0
        self._reading = reading
        self._lines: list[Line] = []
        if state := folder.load():
            work.restore(state)
            self.steps = state["steps"]
            self._seconds = state["seconds"]
            self._lines = state["log"]
            self._reading = state.get("reading", 0)
            log.info("Resuming at step %d.", self.steps)

    def run(
        self,
        *,
        watch: Callable[[float, Line], None] = lambda *_: None,
        inspect: Callable[[], Line] = dict,
        validate: Callable[[float], Line] = lambda _: {},
    ) -> list[Line]:
        """Gives the log. `watch` hears of each step, and `inspect` adds costly figures now and then.

        `validate` is given the progress at each line of the log, and may add to it.
        """
        began = time.monotonic() - self._seconds
        saved_at = time.monotonic()
        progress = self._progress()
        recent: dict[str, list[float]] = defaultdict(list)
        with tqdm(total=1, initial=progress, bar_format=_BAR, disable=not self._leads, mininterval=2) as bar:
            while progress < 1:
                figures = self._work.step(self.steps, progress)
                self.steps = self.steps + 1
                self._seconds = time.monotonic() - began
                progress = self._progress()
                if not self._leads:
                    continue
                for name, value in figures.items():
                    recent[name].append(value)
                if self.steps % _LOG_EVERY == 0 or progress == 1 or not self._lines:
                    means = {name: float(np.mean(values)) for name, values in recent.items()}
                    costly = inspect() if self.steps % _INSPECT_EVERY == 0 or progress == 1 else {}
                    self._lines.append(
                        {"step": self.steps, "seconds": self._seconds} | means | costly | validate(progress)
                    )
                    bar.set_postfix(means, refresh=False)
                    recent.clear()
                bar.update(progress - bar.n)
                if time.monotonic() - saved_at >= self._budget.checkpoint_seconds or progress == 1:
                    self.save()
                    saved_at = time.monotonic()
                watch(progress, self._lines[-1])
        return self._lines

    def save(self) -> None:
        own = {"steps": self.steps, "seconds": self._seconds, "reading": self._reading}
        self._folder.save(self._work.state() | own, self._lines)

    def _progress(self) -> float:
        allowed = max(60 * self._budget.minutes - self._reading, 30 * self._budget.minutes)
        progress = [min(1.0, max(self.steps / self._budget.steps, self._seconds / allowed if allowed else 0))]
        if distributed.is_initialized():  # all must stop at the same step
            distributed.broadcast_object_list(progress, 0)
        return progress[0]
