"""How fitting and optimising take their steps: reading counts toward the budget, and a stop loses nothing."""

import logging
import time
from collections.abc import Callable

from keensight.dta.settings import JobSettings, Progress
from keensight.robust.job import JobFolder
from keensight.robust.loop import Budget, Line, Loop, Work

log = logging.getLogger(__name__)


def run_steps(
    work: Work,
    folder: JobFolder,
    settings: JobSettings,
    most_steps: int,
    began: float,
    watch: Callable[[Progress], None] = lambda _: None,
) -> list[Line]:
    """Gives the log. `watch` may interrupt the job."""
    budget = Budget(most_steps, settings.minutes, settings.checkpoint_seconds)
    loop = Loop(work, folder, budget, reading=time.monotonic() - began)
    try:
        return loop.run(watch=lambda share, line: watch(Progress(share, line)))
    except KeyboardInterrupt:
        loop.save()
        log.info("Stopped at step %d. The same command resumes it.", loop.steps)
        raise
