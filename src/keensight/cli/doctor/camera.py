"""Checks of a camera, from a sample of its frames: encoding, rate, stamps, intrinsics and poses."""

import logging
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, islice

import numpy as np

from keensight.cli.doctor.finding import Finding
from keensight.core.errors import KeensightError, SourceError, require_extra
from keensight.core.frame import Frame
from keensight.core.position import NoPositionError
from keensight.geo.lens import lens_of
from keensight.geo.settings import GeoSettings
from keensight.io import pixels
from keensight.io.settings import AutopilotSettings, TelemetrySettings
from keensight.io.sources import open_source
from keensight.nodes.dds_profile import LARGE_FRAME_REMEDY
from keensight.pipeline.pipeline import Pipeline
from keensight.pipeline.result import FrameResult

_SAMPLE = 60
_LISTENING_S = 8.0
_LARGE_FRAME_BYTES = 500_000
_MOST_LAG_S = 1.0


def check_recording(address: str, topic: str, settings: GeoSettings, autopilot: AutopilotSettings) -> Iterator[Finding]:
    logging.getLogger("keensight.io.sources").disabled = True  # its warnings become findings
    try:
        source = open_source(address, topic, **settings.given(TelemetrySettings), **autopilot.given())
        patience = threading.Timer(_LISTENING_S, source.stop)
        patience.daemon = True
        patience.start()
        with closing(iter(source)) as frames:
            if not (first := next(frames, None)):
                raise SourceError(f"No video came in {_LISTENING_S:g} s. Check the address, and that the camera is on.")
            sample = chain([first], islice(frames, _SAMPLE - 1))
            yield from _check_frames(sample, settings, stamped=source.stamped)
    except KeensightError as error:
        yield Finding("FAIL", "source", str(error))
    else:
        yield from (Finding("warn", "source", warning) for warning in source.warnings[:3])


def check_topic(topic: str, settings: GeoSettings, seconds: float, *, network: bool) -> Iterator[Finding]:
    try:
        require_extra("ros", "Checking a topic")
        from keensight.nodes.inspection import listen

        heard = listen(topic, settings, seconds, _SAMPLE, network=network)
    except KeensightError as error:
        yield Finding("FAIL", "topic", str(error))
        return
    if not heard.frames:
        yield Finding("FAIL", "topic", heard.problem)
        return
    if heard.problem:
        yield Finding("warn", "topic", heard.problem)
    if heard.link.best_effort and heard.largest > _LARGE_FRAME_BYTES:
        yield Finding("warn", "QoS", f"The publisher is best effort, which loses large frames. {LARGE_FRAME_REMEDY}")
    else:
        yield Finding("ok", "QoS", f"{heard.link.topic} is {'best effort' if heard.link.best_effort else 'reliable'}.")
    yield from _check_frames(heard.frames, settings, stamped=True)
    lag = float(np.median([frame.play_time - frame.stamp for frame in heard.frames])) / 1e9
    if abs(lag) > _MOST_LAG_S and heard.frames[-1].stamp and not heard.simulated:
        text = f"Stamps are {abs(lag):.1f} s {'behind' if lag > 0 else 'ahead of'} this machine's clock."
        yield Finding("warn", "clock", f"{text} Synchronise the hosts with chrony, or play a bag with --clock.")


def _check_frames(frames: Iterable[Frame], settings: GeoSettings, *, stamped: bool) -> Iterator[Finding]:
    pipeline = Pipeline(settings)
    stamps = []
    times = []
    layouts: dict[str, None] = {}
    located = 0
    for frame in frames:
        stamps.append(frame.stamp)
        times.append(frame.play_time)
        layouts["{}×{} ".format(*frame.size) + pixels.encoding_of(frame.image, frame.order)] = None
        result = pipeline(frame)
        located += bool(result.camera and not result.no_position)
    rate = f", at {(len(times) - 1) * 1e9 / (times[-1] - times[0]):.1f} Hz" if stamped and times[-1] > times[0] else ""
    yield Finding("ok", "encoding", f"{len(stamps)} frames read as {' and '.join([*layouts][:3])}{rate}.")
    if stamped:
        yield _stamps(stamps)
    yield _intrinsics(result, settings)
    if located:
        yield Finding("ok", "poses", f"{located} of those frames can put detections on the map.")
    elif result.no_position:
        yield Finding("warn", "poses", str(result.no_position))
    else:
        text = "Nothing tells of the camera's pose, so detections get no positions. Publish /tf or odometry, and a fix."
        yield Finding("note", "poses", text)


def _stamps(stamps: list[int]) -> Finding:
    steps = np.diff(stamps)
    remedy = "Have the driver stamp each frame with the time of its exposure."
    if not any(stamps) and len(stamps) > 1:
        return Finding("warn", "stamps", f"All are zero, so no pose can be matched to a frame. {remedy}")
    if (steps < 0).any():
        return Finding("warn", "stamps", f"They go back {(steps < 0).sum()} times, which restarts tracks. {remedy}")
    if (steps == 0).any():
        return Finding("warn", "stamps", f"{(steps == 0).sum()} frames repeat the stamp before. {remedy}")
    return Finding("ok", "stamps", "They rise from frame to frame.")


def _intrinsics(result: FrameResult, settings: GeoSettings) -> Finding:
    try:
        lens = lens_of(result.frame, result.telemetry, settings, result.frame.exposed_at)
    except NoPositionError as error:
        return Finding("warn", "intrinsics", f"Detections get no positions. {error}")
    return Finding(
        "ok", "intrinsics", f"A view of {lens.fov:.0f}°, {'with' if lens.distorted else 'without'} distortion."
    )
