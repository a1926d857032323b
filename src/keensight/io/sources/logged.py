"""A video or photos, with the poses in an autopilot's log."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timezone

from keensight.core.camera import Intrinsics
from keensight.core.errors import SettingsError, SourceError
from keensight.core.frame import Frame
from keensight.core.samples import Lens, Sample
from keensight.io.aircraft.record import turned
from keensight.io.files import user_path
from keensight.io.mavlink.logs import read_log
from keensight.io.settings import SourceSettings
from keensight.io.sources.photos import PhotoSource
from keensight.io.sources.source import Source
from keensight.io.sources.video import VideoSource

_SECOND = 10**9
_CLOCK_ERROR_S = 1.0  # cameras write whole seconds
_AROUND_NS = 5 * _SECOND
_HALF_HOURS = range(-24, 29)
_GIVE_THE_TIME = "Give the first picture's time as start_time."


class LoggedSource(Source):
    def __init__(self, pictures: Source, settings: SourceSettings) -> None:
        if not isinstance(pictures, (VideoSource, PhotoSource)):
            raise SourceError("A log gives poses to one video, or to a folder of photos alone. Give one of those.")
        super().__init__(pictures.path)
        self.length = pictures.length
        self.stamped = pictures.stamped
        self.warnings = pictures.warnings
        self._pictures = pictures
        self._settings = settings
        self._samples = read_log(user_path(settings.telemetry))
        self._stamps = [sample.stamp for sample in self._samples]
        self._start = _nanoseconds(settings.start_time) if settings.start_time else None

    def _frames(self) -> Iterator[Frame]:
        first = None
        offset = given = 0
        for frame in self._pictures:
            self.skipped = self._pictures.skipped
            if not frame.sequential and not frame.taken_at:
                self.warn(f"{frame.source} does not say when it was taken, so the log gives it no pose.")
                yield replace(frame, samples=(), play_time=0)
                continue
            time = frame.stamp if frame.sequential else frame.taken_at
            if first is None:
                first = time
                offset = self._first_time(frame) - time
            if not frame.sequential:
                frame = replace(frame, play_time=time - first + 2 * _AROUND_NS, samples=_own_lens(frame, time - first))
            moment = time + offset - self._settings.delay_ns
            start = bisect_left(self._stamps, moment - _AROUND_NS)
            end = bisect_left(self._stamps, moment + _AROUND_NS)
            # What lasts, such as the home point, is needed from however long before.
            lasting = [each for each in self._samples[given:start] if each.is_timeless or isinstance(each, Lens)]
            news = [*lasting, *self._samples[max(start, given) if given <= end else start : end]]
            given = end
            shift = frame.exposed_at - time - offset
            samples = [self._for_picture(replace(each, stamp=each.stamp + shift), frame) for each in news]
            yield replace(frame, samples=(*frame.samples, *samples), clock_error=_CLOCK_ERROR_S)

    def _for_picture(self, sample: Sample, frame: Frame) -> Sample:
        quarters = self._pictures.quarters if isinstance(self._pictures, VideoSource) else 0
        if isinstance(sample, Lens) and sample.intrinsics:
            sensor = frame.size[::-1] if quarters % 2 else frame.size
            sample = replace(sample, intrinsics=Intrinsics.from_fov(sensor, sample.intrinsics.fov))
        return turned(sample, quarters)

    def _first_time(self, frame: Frame) -> int:
        """A camera writes its local time, so the one time zone that puts it within the log counts."""
        span = f"The log runs from {_text(self._stamps[0])} to {_text(self._stamps[-1])}."
        if self._start is not None:
            if not self._stamps[0] - 3600 * _SECOND < self._start <= self._stamps[-1]:
                raise SettingsError(f"start_time is not in that flight. {span}")
            return self._start
        written = self._pictures.created_at if isinstance(self._pictures, VideoSource) else ""
        own = _nanoseconds(written) if written else frame.taken_at
        if not own:
            raise SourceError(f"{self.path} does not say when it was taken. {span} {_GIVE_THE_TIME}")
        times = [own - half_hours * 1800 * _SECOND for half_hours in _HALF_HOURS]
        fitting = [time for time in times if self._stamps[0] <= time <= self._stamps[-1]]
        if len(fitting) != 1:
            raise SourceError(f"The camera's time, {_text(own)}, fits no one time zone. {span} {_GIVE_THE_TIME}")
        self.warn(
            f"The first picture is taken to be from {_text(fitting[0])}, by the camera's clock. If not, set start_time."
        )
        return fitting[0]


def _own_lens(photo: Frame, since_first: int) -> tuple[Sample, ...]:
    stamp = since_first + 2 * _AROUND_NS
    return tuple(replace(each, stamp=stamp) for each in photo.samples if isinstance(each, Lens))


def _nanoseconds(text: str) -> int:
    try:
        time = datetime.fromisoformat(text.upper().replace("Z", "+00:00"))
    except ValueError:
        raise SettingsError(f"'{text}' is not a time. Give start_time as 2027-01-08T10:15:30Z.") from None
    return round(time.replace(tzinfo=time.tzinfo or timezone.utc).timestamp() * 1e6) * 1000


def _text(stamp: int) -> str:
    return datetime.fromtimestamp(stamp / 1e9, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
