"""A run's result folder: detections.jsonl, a bag, an annotated video, a search's maps and a report."""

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
from keensight.detections import Detections
from keensight.frame import Frame
from keensight.geo import maps
from keensight.geo.journal import JOURNAL, read_journal
from keensight.io.files import readable, refuse_existing, remove
from keensight.io.pixels import to_jpeg
from keensight.io.sampling import EvenSample
from keensight.io.sources import Source
from keensight.io.writers import BagWriter, JsonlWriter, VideoWriter
from keensight.report.drawing import annotate
from keensight.report.page import write_page
from keensight.report.search import write_search
from keensight.settings import Settings

JSONL, BAG, VIDEO, REPORT = "detections.jsonl", "bag", "annotated.mp4", "report.html"
METRICS = "metrics.json"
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
        self.classes: dict[str, _Tally] = defaultdict(_Tally)
        self.counts = EvenSample[int](400)
        self.pictures = EvenSample[tuple[str, bytes]](24)
        self._seconds = EvenSample[float](2000)

    def add(self, found: Detections, seconds: float) -> None:
        self.frames += 1
        self.boxes += len(found)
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
    """Writes on its own thread, which no signal interrupts. The folder is untouched until the first frame."""

    def __init__(self, folder: Path, source: Source, settings: OutputSettings, timing: str) -> None:
        self.folder, self.report = folder, folder / REPORT
        self.summary = Summary()
        self.model = ""
        self.scorecards: dict[str, Scorecard] = {}
        self._journal: Path | None = None
        self._source, self._settings, self._timing = source, settings, timing
        self._paths = [folder / name for name in (JSONL, BAG, VIDEO, REPORT, JOURNAL, *maps.FILES)]
        refuse_existing(self._paths, overwrite=settings.overwrite, inputs=[source.path])
        self._files = ExitStack()
        self._writers: tuple[JsonlWriter, BagWriter | None, VideoWriter | None] | None = None
        self._thread = ThreadPoolExecutor(1)
        self._waiting: deque[Future[None]] = deque()

    def journal(self) -> Path:
        """Where a search is to write its sightings. An earlier run's stay until this one has a frame."""
        self._journal = self.folder / (f"new-{JOURNAL}" if (self.folder / JOURNAL).exists() else JOURNAL)
        if self._settings.overwrite:
            remove([self._journal])
        return self._journal

    def add(self, frame: Frame, answers: Mapping[str, Detections], seconds: float) -> None:
        """`answers` has the detections for each topic."""
        self._waiting.append(self._thread.submit(self._write, frame, answers, seconds))
        if len(self._waiting) > _MAX_WAITING_FRAMES:
            self._waiting.popleft().result()

    def scores(self) -> dict[str, dict[str, float]]:
        """Precision and recall for each topic, where the source has ground truth."""
        cards = self.scorecards.items()
        return {topic: figures | {"iou": card.least_iou} for topic, card in cards if (figures := card.figures())}

    def __enter__(self) -> "Results":
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self._waiting.append(self._thread.submit(self._finish, error))
        self._thread.shutdown()
        for write in self._waiting:
            write.result()

    def _open(self) -> tuple[JsonlWriter, BagWriter | None, VideoWriter | None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        if self._settings.overwrite:
            remove(path for path in self._paths if path != self._journal)
        keep = self._files.enter_context
        return (
            keep(closing(JsonlWriter(self.folder / JSONL))),
            keep(closing(BagWriter(self.folder / BAG))) if self._settings.bag else None,
            keep(closing(VideoWriter(self.folder / VIDEO))) if self._settings.video else None,
        )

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
            return
        warnings = list(self._source.warnings)
        if self._source.skipped:
            warnings.insert(0, f"Unreadable frames that were skipped: {self._source.skipped}.")
        if error:
            reason = "was interrupted" if isinstance(error, KeyboardInterrupt) else f"failed ({error})"
            warnings.insert(0, f"The run {reason}. These are its results up to that point.")
        search = None
        if self._journal and self._journal.exists():
            record = read_journal(self._journal.replace(self.folder / JOURNAL))
            search = write_search(record, self.folder)
        video = self.folder / VIDEO
        embed = self._settings.video and video.exists() and video.stat().st_size <= _MAX_EMBEDDED_BYTES
        write_page(
            self.report,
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
