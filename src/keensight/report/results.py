"""A run's result folder: detections.jsonl, a bag, an annotated video, a search's maps and a report."""

import json
import statistics
from collections import defaultdict, deque
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import TracebackType

from pydantic import Field

from keensight.detect.matching import Scorecard
from keensight.detections import Detections, omitted_note
from keensight.frame import Frame
from keensight.geo import maps
from keensight.geo.journal import JOURNAL, Journal
from keensight.geo.record import read_journal
from keensight.io.files import readable, write_atomically
from keensight.io.outputs import OutputFolder, paths_among
from keensight.io.pixels import to_jpeg
from keensight.io.sampling import EvenSample
from keensight.io.sources import Source
from keensight.io.writers import BagWriter, JsonlWriter, VideoWriter
from keensight.report.drawing import annotate
from keensight.report.page import REPORT, write_page
from keensight.report.search import write_search
from keensight.sar import autoencoder
from keensight.settings import Settings

FORMAT_VERSION = 1
JSONL, BAG, VIDEO, RUN = "detections.jsonl", "bag", "annotated.mp4", "run.json"
_PICTURE_SIDE = 1280
_MAX_EMBEDDED_BYTES = 48 << 20
_MAX_WAITING_FRAMES = 4


class OutputSettings(Settings):
    bag: bool = Field(True, description="Write the frames and detections as a bag.")
    video: bool = Field(True, description="Write an annotated video.")
    overwrite: bool = Field(False, description="Replace results that are already in the folder.")


@dataclass
class _Tally:
    boxes: int = 0
    frames: int = 0
    best: float = 0


class Summary:
    """What the report shows. Its size does not grow with the run."""

    def __init__(self) -> None:
        self.frames = self.boxes = self.highest_track = 0
        self.omitted = self.crowded_frames = 0
        self.classes: dict[str, _Tally] = defaultdict(_Tally)
        self.counts = EvenSample[int](400)
        self.pictures = EvenSample[tuple[str, bytes]](24)
        self._seconds = EvenSample[float](2000)

    def add(self, found: Detections, seconds: float) -> None:
        self.frames += 1
        self.boxes += len(found)
        self.omitted += found.omitted
        self.crowded_frames += found.omitted > 0
        if found.tracks is not None:
            self.highest_track = int(found.tracks.max(initial=self.highest_track))
        for label in set(found.labels):
            scores, tally = found.scores[found.labels == label], self.classes[label]
            tally.boxes += len(scores)
            tally.frames += 1
            tally.best = max(tally.best, float(scores.max()))
        if self.counts.wants_next():
            self.counts.items.append(len(found))
        if self._seconds.wants_next():
            self._seconds.items.append(seconds)

    @property
    def median_ms(self) -> float:
        return 1000 * statistics.median(self._seconds.items)


class Results:
    """Use it in a `with` block. It writes on its own thread, which no signal interrupts."""

    def __init__(
        self,
        out: Path,
        source: Source,
        settings: OutputSettings,
        timing: str,
        job: Mapping[str, object],
        *,
        search: bool,
    ) -> None:
        """`job` holds the run's other settings. `search` says that it has sightings."""
        self.report = out / REPORT
        self.summary = Summary()
        self.model = ""
        self.scorecards: dict[str, Scorecard] = {}
        self.is_whole = False
        """Whether the results have been put in place."""
        self._source, self._settings, self._timing, self._search = source, settings, timing, search
        self._identity = [source.path.resolve(), settings.bag, settings.video, job]
        names = [JSONL, BAG, VIDEO, REPORT, RUN]
        if search:
            names += [JOURNAL, *maps.FILES]
        if job.get("method") == "autoencoder" and not job.get("autoencoder"):
            names.append(autoencoder.FILE)
        inputs = [source.path, *paths_among(job)]
        self.folder = OutputFolder(
            out, "sar" if search else "detect", names, overwrite=settings.overwrite, inputs=inputs
        )
        self._files = ExitStack()
        self._writers: tuple[JsonlWriter, BagWriter | None, VideoWriter | None] | None = None
        self._thread = ThreadPoolExecutor(1)
        self._waiting: deque[Future[None]] = deque()
        self._write_failed = False

    @property
    def journal(self) -> Path:
        """Where a search is to write its sightings."""
        return self.folder.work / JOURNAL

    @property
    def left_out(self) -> list[str]:
        """All that was not searched or not reported."""
        notes = list(self._source.warnings)
        if self._source.skipped:
            notes.insert(0, f"Unreadable frames that were skipped: {self._source.skipped}.")
        if self.summary.omitted:
            notes.insert(0, omitted_note(self.summary.omitted, self.summary.crowded_frames))
        return notes

    def add(self, frame: Frame, answers: Mapping[str, Detections], seconds: float) -> None:
        """`answers` has the detections for each topic."""
        self._waiting.append(self._thread.submit(self._write_unless_failed, frame, answers, seconds))
        if len(self._waiting) > _MAX_WAITING_FRAMES:
            self._waiting.popleft().result()

    def scores(self) -> dict[str, dict[str, float]]:
        """Precision and recall for each topic, where the source has ground truth."""
        cards = self.scorecards.items()
        return {topic: figures | {"iou": card.least_iou} for topic, card in cards if (figures := card.figures())}

    def __enter__(self) -> "Results":
        with ExitStack() as stack:
            stack.enter_context(self.folder)
            skipped = [
                name for name, wanted in ((BAG, self._settings.bag), (VIDEO, self._settings.video)) if not wanted
            ]
            self.folder.check(skipped, identity=self._identity)
            growing = [JSONL, VIDEO, f"{BAG}/{BAG}.mcap", f"{BAG}/metadata.yaml"]
            self.folder.begin(self._identity, growing=[*growing, JOURNAL] if self._search else growing)
            self._lock = stack.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        with self._lock:
            self._waiting.append(self._thread.submit(self._finish, error))
            self._thread.shutdown()
            for write in self._waiting:
                write.result()

    def _open(self) -> tuple[JsonlWriter, BagWriter | None, VideoWriter | None]:
        keep, work = self._files.enter_context, self.folder.work
        return (
            keep(closing(JsonlWriter(work / JSONL))),
            keep(closing(BagWriter(work / BAG))) if self._settings.bag else None,
            keep(closing(VideoWriter(work / VIDEO))) if self._settings.video else None,
        )

    def _write_unless_failed(self, frame: Frame, answers: Mapping[str, Detections], seconds: float) -> None:
        """A frame that is written after a lost one would hide the gap."""
        if not self._write_failed:
            self._write_failed = True
            self._write(frame, answers, seconds)
            self._write_failed = False

    def _write(self, frame: Frame, answers: Mapping[str, Detections], seconds: float) -> None:
        found = Detections.join(list(answers.values()))
        jsonl, bag, video = self._writers = self._writers or self._open()
        picture = cache(lambda: annotate(frame, found, _PICTURE_SIDE))
        jsonl.write(frame, found)
        self.summary.add(found, seconds)
        if bag:
            bag.add(frame, answers)
        if video:
            video.write(picture(), frame.play_time)
        if self.summary.pictures.wants_next():
            caption = f"Frame {self.summary.frames}, {frame.source}: {len(found)} found"
            self.summary.pictures.items.append((caption, to_jpeg(picture(), 80)))

    def _finish(self, error: BaseException | None) -> None:
        self._files.close()
        if not self.summary.frames:
            if self._search and self.journal.exists() and not self.journal.stat().st_size:
                self.journal.unlink()
            return
        warnings = self.left_out
        if error:
            reason = "was interrupted" if isinstance(error, KeyboardInterrupt) else f"failed ({error})"
            warnings.insert(0, f"The run {reason}. These are its results up to that point.")
        if not self._write_failed:
            self._write_report(warnings, complete=error is None)
            if error is None or isinstance(error, KeyboardInterrupt):
                self.folder.commit()
                self.is_whole = True

    def _write_report(self, warnings: list[str], *, complete: bool) -> None:
        work, search = self.folder.work, None
        run = {
            "format_version": FORMAT_VERSION,
            "frames": self.summary.frames,
            "complete": complete,
            "left_out": warnings,
        }
        write_atomically(work / RUN, json.dumps(run, indent=1).encode())
        if self._search:
            with closing(Journal(self.journal)) as journal:
                journal.write([{"left_out": warning} for warning in warnings])
            search = write_search(read_journal(self.journal), work)
        video = work / VIDEO
        embed = self._settings.video and video.exists() and video.stat().st_size <= _MAX_EMBEDDED_BYTES
        write_page(
            work / REPORT,
            "run.html",
            source=readable(self._source.path.resolve().name),
            model=self.model,
            warnings=warnings,
            summary=self.summary,
            timing=self._timing,
            search=search,
            scores=self.scores(),
            video=video if embed else None,
            video_name=VIDEO if self._settings.video else None,
        )
