"""The loop that fitting and optimising share: a time budget, a log, checkpoints, and stopping without loss."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from tqdm import tqdm

from keensight.dta.settings import JobSettings, Progress
from keensight.robust.job import JobFolder

log = logging.getLogger(__name__)

_LOG_EVERY = 10


class Work(Protocol):
    def step(self, number: int, progress: float) -> dict[str, float]: ...

    def state(self) -> dict[str, Any]: ...

    def restore(self, state: dict[str, Any]) -> None: ...


def run_steps(
    work: Work,
    folder: JobFolder,
    settings: JobSettings,
    most_steps: int,
    began: float,
    watch: Callable[[Progress], None] = lambda _: None,
) -> list[dict[str, float]]:
    """Gives the log. Reading, since `began`, takes up to half of the budget. `watch` may interrupt the job."""
    steps, lines, spent, reading = 0, [], 0.0, time.monotonic() - began
    if state := folder.load():
        work.restore(state)
        steps, lines, spent, reading = (state[name] for name in ("steps", "log", "seconds", "reading"))
        log.info("Resuming at step %d.", steps)
    first, budget = time.monotonic() - spent, max(60 * settings.minutes - reading, 30 * settings.minutes)
    recent: dict[str, list[float]] = defaultdict(list)
    progress, saved_at = min(1.0, max(steps / most_steps, spent / budget)), time.monotonic()

    def save() -> None:
        folder.save(work.state() | {"steps": steps, "seconds": time.monotonic() - first, "reading": reading}, lines)

    bar_format = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    try:
        with tqdm(total=1, initial=progress, bar_format=bar_format, mininterval=2) as bar:
            while progress < 1:
                for name, value in work.step(steps, progress).items():
                    recent[name].append(value)
                steps, seconds = steps + 1, time.monotonic() - first
                progress = min(1.0, max(steps / most_steps, seconds / budget))
                if steps % _LOG_EVERY == 0 or progress == 1 or not lines:
                    figures = {name: float(np.mean(values)) for name, values in recent.items()}
                    lines.append({"step": steps, "seconds": seconds} | figures)
                    bar.set_postfix(figures, refresh=False)
                    recent.clear()
                bar.update(progress - bar.n)
                if time.monotonic() - saved_at >= settings.checkpoint_seconds or progress == 1:
                    save()
                    saved_at = time.monotonic()
                watch(Progress(progress, lines[-1]))
    except KeyboardInterrupt:
        save()
        log.info("Stopped at step %d. The same command resumes it.", steps)
        raise
    return lines
