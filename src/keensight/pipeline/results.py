"""The sink that fills a run's result folder: detections.jsonl, a bag, a video, a search's maps and a report."""

import json
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from types import TracebackType

from keensight.core.detections import omitted_note
from keensight.geo import maps
from keensight.io.atomic import write_atomically
from keensight.io.files import readable
from keensight.io.outputs import OutputFolder, paths_among
from keensight.io.sources import Source
from keensight.io.writers import JSONL
from keensight.pipeline.frame_files import BAG, GROWING, VIDEO, FrameFiles
from keensight.pipeline.pipeline import Pipeline
from keensight.pipeline.result import FrameResult
from keensight.pipeline.settings import PEOPLE, OutputSettings
from keensight.report.page import REPORT, write_page
from keensight.report.search import write_search
from keensight.report.summary import Summary
from keensight.sar.journal import JOURNAL, Journal
from keensight.sar.journal_reader import read_journal

FORMAT_VERSION = 1
RUN = "run.json"
_MAX_EMBEDDED_BYTES = 48 << 20
_MAX_WAITING_FRAMES = 4


@dataclass(frozen=True)
class Job:
    """What a run does."""

    outputs: Sequence[str]
    settings: Mapping[str, object]
    """Those that were given, which tell it from another run."""
    source: Source | None
    """None for a node's live camera."""
    other_files: Sequence[str] = ()


@dataclass
class Outcome:
    """How a run ended."""

    folder: Path
    """Where its files are."""
    frames: int = 0
    detections: int = 0
    sightings: int = 0
    left_out: list[str] = field(default_factory=list)
    """All that was not searched or not reported."""
    recognised: dict[str, int] = field(default_factory=dict)
    """For each kind of picture but ordinary colour, how many frames the search took for it."""
    assumptions: list[str] = field(default_factory=list)
    """What the positions rest on."""
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    """Precision and recall for each output, where the source has ground truth."""
    report: Path | None = None
    """None if the run failed."""
    recordings: dict[str, str] = field(default_factory=dict)
    """Where there were several, each one's state: done, failed or waiting."""


class Results:
    """Use it in a `with` block. It writes on its own thread, which no signal interrupts."""

    def __init__(self, out: Path, job: Job, settings: OutputSettings, on_end: Callable[[Outcome], None]) -> None:
        self.outcome = Outcome(out)
        self.pipelines: list[Pipeline] = []
        """Those that it hears from."""
        self.notes: list[str] = []
        """What was left out, beside what the source has skipped."""
        self._job = job
        self._settings = settings
        self._on_end = on_end
        self._is_search = PEOPLE in job.outputs
        self._source_name = readable(job.source.path.resolve().name) if job.source else ""
        inputs = [job.source.path] if job.source else []
        self._identity = [*(path.resolve() for path in inputs), settings.bag, settings.video, job.settings]
        if not job.source or job.source.is_live:  # it cannot be run again, so the same command must not replace it
            self._identity.append(time.time_ns())
        names = [JSONL, BAG, VIDEO, REPORT, RUN, *job.other_files]
        if self._is_search:
            names += [JOURNAL, *maps.FILES]
        command = "sar" if self._is_search else "detect"
        inputs += paths_among(job.settings)
        self.folder = OutputFolder(out, command, names, overwrite=settings.overwrite, inputs=inputs)
        self._summary = Summary()
        self._files: FrameFiles | None = None
        self._thread = ThreadPoolExecutor(1)
        self._waiting: deque[Future[None]] = deque()
        self._write_error: BaseException | None = None

    @property
    def journal(self) -> Path:
        """Where a search is to write its sightings."""
        return self.folder.work / JOURNAL

    def __call__(self, result: FrameResult) -> None:
        if self._write_error:
            raise self._write_error
        self._waiting.append(self._thread.submit(self._write, result))
        if len(self._waiting) > _MAX_WAITING_FRAMES:
            self._waiting.popleft().result()

    def __enter__(self) -> "Results":
        with ExitStack() as stack:
            stack.enter_context(self.folder)
            wanted = {BAG: self._settings.bag, VIDEO: self._settings.video}
            self.folder.check([name for name in wanted if not wanted[name]], identity=self._identity)
            self.folder.begin(self._identity, growing=[*GROWING, JOURNAL] if self._is_search else GROWING)
            self._lock = stack.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        try:
            with self._lock:
                finishing = self._thread.submit(self._finish, error)
                self._thread.shutdown()
                if self._write_error:
                    raise self._write_error
                finishing.result()
        finally:
            self.outcome.folder = self.folder.work
            self._on_end(self.outcome)

    def _write(self, result: FrameResult) -> None:
        if self._write_error:  # a frame that is written after a lost one would hide the gap
            return
        self._source_name = self._source_name or result.frame.source
        try:
            self._files = self._files or FrameFiles(self.folder.work, self._settings, self._summary)
            self._files.write(result, [name for name in self._job.outputs if name not in result.outputs])
        except Exception as error:  # handed to the thread that runs the pipeline
            self._write_error = error

    def _finish(self, error: BaseException | None) -> None:
        self.outcome.frames = self._summary.frames
        self.outcome.detections = self._summary.boxes
        if self._files:
            self._files.close()
        if not self._summary.frames:
            if self._is_search and self.journal.exists() and not self.journal.stat().st_size:
                self.journal.unlink()
            return
        if self._write_error:
            return
        interrupted = isinstance(error, KeyboardInterrupt)
        complete = error is None or (interrupted and not self._job.source)  # that is how a live run ends
        self._sum_up()
        warnings = self.outcome.left_out
        if not complete:
            reason = "was interrupted" if interrupted else f"failed ({error})"
            warnings.insert(0, f"The run {reason}. These are its results up to that point.")
        self._write_report(warnings, complete=complete)
        if error is None or interrupted:
            self.folder.commit()
            self.outcome.report = self.folder.path / REPORT

    def _sum_up(self) -> None:
        self.outcome.recognised = dict(self._summary.recognised)
        assumptions = self.outcome.assumptions
        assumptions += [f"{text} ({frames} frames)" for text, frames in self._summary.assumptions.items()]
        for delay in filter(None, [pipeline.geolocator.delay for pipeline in self.pipelines[:1]]):
            how = "by the picture's motion" if delay.is_measured else "which is a guess, as the camera hardly turned"
            assumptions.append(
                f"The video is {delay.value:.2f} ± {delay.sigma:.2f} s late, {how}. video_delay fixes it."
            )
        left_out = self.outcome.left_out
        if self._summary.omitted:
            left_out.append(omitted_note(self._summary.omitted, self._summary.crowded_frames))
        if source := self._job.source:
            if source.skipped:
                left_out.append(f"Unreadable frames that were skipped: {source.skipped}.")
            left_out += source.warnings
        left_out += [f"3D boxes, in {frames} frames: {fault}" for fault, frames in self._summary.range_faults.items()]
        left_out += self.notes
        for pipeline in self.pipelines:
            for card in pipeline.scorecards:
                if figures := card.figures():
                    self.outcome.scores[card.output] = figures | {"iou": card.least_iou}

    def _write_report(self, warnings: list[str], *, complete: bool) -> None:
        work = self.folder.work
        frames = self._summary.frames
        run = {"format_version": FORMAT_VERSION, "frames": frames, "complete": complete, "left_out": warnings}
        if self.outcome.recognised:
            run["recognised"] = self.outcome.recognised
        if self.outcome.assumptions:
            run["assumptions"] = self.outcome.assumptions
        write_atomically(work / RUN, json.dumps(run, indent=1).encode())
        search = None
        if self._is_search:
            with closing(Journal(self.journal)) as journal:
                journal.write([{"left_out": warning} for warning in warnings])
            record = read_journal(self.journal)
            search = write_search(record, work, [self.folder.path], [work])
            self.outcome.sightings = len(record.sightings)
        video = work / VIDEO
        embed = self._settings.video and video.exists() and video.stat().st_size <= _MAX_EMBEDDED_BYTES
        write_page(
            work / REPORT,
            "run.html",
            source=self._source_name,
            model=", and ".join(dict.fromkeys(pipeline.description for pipeline in self.pipelines)),
            warnings=warnings,
            assumptions=self.outcome.assumptions,
            summary=self._summary,
            search=search,
            sightings=self.outcome.sightings,
            scores=self.outcome.scores,
            video=video if embed else None,
            video_name=VIDEO if self._settings.video else None,
        )
