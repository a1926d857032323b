"""Every frame of a recording through a pipeline, into a result folder."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from keensight.core.errors import SettingsError, require_extra
from keensight.core.frame import Frame
from keensight.geo.settings import GeoSettings
from keensight.io.files import readable, user_path
from keensight.io.settings import NO_RANGES, AutopilotSettings, RangeSettings, TelemetrySettings
from keensight.io.sources import Source, open_source
from keensight.pipeline.ahead import detected_ahead, lanes_for
from keensight.pipeline.alerts import Alerts
from keensight.pipeline.pipeline import Detecting, Pipeline, Searching, Sink, load_detector, load_localiser
from keensight.pipeline.results import Job, Outcome, Results
from keensight.pipeline.settings import (
    DETECTIONS,
    PEOPLE,
    AlertSettings,
    DetectSettings,
    OutputSettings,
    SearchSettings,
)
from keensight.sar.captures import open_search_source
from keensight.sar.methods import autoencoder
from keensight.sar.sightings import Sightings

log = logging.getLogger(__name__)


class Task(NamedTuple):
    """What is to be done to a recording."""

    detect: bool
    search: bool
    topic: str
    settings: dict[str, Any]


def run_recording(
    source: str | PathLike[str],
    out: str | PathLike[str],
    task: Task,
    *,
    progress: bool = False,
    on_end: Callable[[Outcome], None] = lambda _: None,
    watch: Callable[[Results], Sink] | None = None,
) -> Outcome:
    detect, search, topic, settings = task
    autopilot = AutopilotSettings.part_of(settings)
    geo = GeoSettings.part_of(settings)
    detecting = DetectSettings.part_of(settings).changed(warmup=()) if detect else None
    searching = SearchSettings.part_of(settings) if search else None
    trains = bool(searching and searching.method == "autoencoder" and not searching.autoencoder)
    job = Job(
        outputs=[name for name, wanted in ((DETECTIONS, detect), (PEOPLE, search)) if wanted],
        settings={"topic": topic}
        | autopilot.given()
        | (detecting.given() if detecting else {})
        | (searching.given() if searching else {}),
        source=open_recording(source, topic, geo, searching, autopilot, detecting.ranges if detecting else NO_RANGES),
        other_files=[autoencoder.FILE] if trains else [],
    )
    assert job.source
    if trains and job.source.is_live:
        raise SettingsError("An autoencoder cannot be trained on a stream. Give a trained one as --autoencoder.")
    with Results(user_path(out), job, OutputSettings.part_of(settings), on_end) as results, ExitStack() as stack:
        if searching and trains:
            footage = open_recording(source, topic, geo, searching, autopilot)
            searching = _with_trained_autoencoder(searching, footage, results.folder.work / autoencoder.FILE)
            log.info("Wrote %s", readable(user_path(out) / autoencoder.FILE))
        sightings = stack.enter_context(closing(Sightings(results.journal))) if searching else None
        lanes = lanes_for(detecting, job.source) if detecting and not searching else []
        pipeline = Pipeline(
            geo,
            Detecting(lanes[0] if lanes else load_detector(detecting), detecting) if detecting else None,
            Searching(load_localiser(searching), sightings) if searching and sightings else None,
        )
        results.pipelines.append(pipeline)
        pilot = job.source if autopilot.mavlink and searching else None
        frames = stack.enter_context(closing(iter(job.source)))
        alerts = stack.enter_context(closing(Alerts(AlertSettings.part_of(settings), pilot, results.notes)))
        sinks: list[Sink] = [alerts, results, *([watch(results)] if watch else [])]
        try:
            counted = tqdm(frames, total=job.source.length, unit="frame", mininterval=0.5, disable=not progress)
            if lanes:
                for frame, (found, seconds) in stack.enter_context(closing(detected_ahead(counted, lanes))):
                    pipeline(frame, sinks, time.monotonic() - seconds, found)
            else:
                for frame in counted:
                    pipeline(frame, sinks)
        except KeyboardInterrupt:
            if not job.source.is_live:  # else that is how it ends
                raise
    if job.source.is_live and not results.outcome.frames:
        log.error("No frame came from the stream, so nothing was searched or written. Check its address.")
        raise KeyboardInterrupt
    return results.outcome


def open_recording(
    source: str | PathLike[str],
    topic: str,
    geo: GeoSettings,
    searching: SearchSettings | None,
    autopilot: AutopilotSettings,
    ranges: RangeSettings = NO_RANGES,
) -> Source:
    """For a search, a capture is one frame. For the detector alone, it is its photos."""
    telemetry = geo.given(TelemetrySettings) | autopilot.given(AutopilotSettings) | ranges.given()
    if searching and not autopilot.telemetry:
        return open_search_source(source, topic, fov=searching.fov, distance=searching.focus, **telemetry)
    return open_source(source, topic, **telemetry)


def _with_trained_autoencoder(settings: SearchSettings, footage: Source, path: Path) -> SearchSettings:
    require_extra("train", "Training an autoencoder (a trained one, given with --autoencoder, runs as it is)")
    from keensight.sar.autoencoder_training import train_autoencoder

    def with_poses() -> Iterator[Frame]:
        pipeline = Pipeline(settings)
        for frame in footage:
            yield pipeline.geolocator.with_pose(frame, pipeline(frame).camera)

    train_autoencoder(with_poses(), path, settings)
    return settings.changed(autoencoder=str(path))
