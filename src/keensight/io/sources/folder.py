"""A folder such as a drone's card, as one source."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from keensight.core.errors import SourceError
from keensight.core.frame import Frame
from keensight.io.bags.bag import storage_files
from keensight.io.files import readable, user_path
from keensight.io.ros.msg_types import RosMessage
from keensight.io.settings import SourceSettings
from keensight.io.sources.bag import BagSource
from keensight.io.sources.contents import Contents, list_contents
from keensight.io.sources.photos import PhotoSource
from keensight.io.sources.source import Source
from keensight.io.sources.video import VideoSource

_PAUSE_NS = 60 * 10**9  # between recordings: so long that no track, pose or sighting in pixels carries over


class FolderSource(Source):
    """The photos, then each video, then each bag. One that cannot be read stops no other."""

    stamped = False

    def __init__(self, contents: Contents, settings: SourceSettings) -> None:
        super().__init__(contents.root)
        self._parts: list[Source] = [PhotoSource(self.path, contents.photos, self.path)] if contents.photos else []
        for path in [*contents.videos, *contents.bags]:
            try:
                if path.is_dir():
                    self._parts.append(BagSource(path, settings))
                else:
                    self._parts.append(VideoSource(path, settings, contents.names([path])))
            except (SourceError, OSError) as error:
                self.warn(f"NOT searched: {error}")
        for part in self._parts:
            self.warnings += part.warnings
            part.warnings = self.warnings  # one list, which each part adds to
        if contents.bags:
            self.topic = settings.topic
        if all(part.length for part in self._parts):
            self.length = sum(part.length or 0 for part in self._parts)

    @classmethod
    def open(cls, address: str, settings: SourceSettings) -> Source | None:
        path = user_path(address)
        if not path.is_dir():
            return None
        has_metadata = (path / "metadata.yaml").exists()
        if has_metadata and not storage_files(path):
            raise SourceError(f"{path} has a bag's metadata.yaml but no .mcap or .db3 file. Copy the whole bag.")
        contents = list_contents(path)
        others = [*contents.photos, *contents.videos, *(bag for bag in contents.bags if bag != path)]
        source: Source
        if path in contents.bags and (not others or settings.topic or has_metadata):
            source = BagSource(path, settings)
            if others:
                contents.notes.append(f"NOT searched, as this folder is a bag: {contents.names(others)}.")
        elif contents.videos or contents.bags:
            source = cls(contents, settings)
        elif contents.photos:
            source = PhotoSource(path, contents.photos, path)
        else:
            raise SourceError(f"{path} holds no images, video or bag. {' '.join(contents.notes)}")
        for note in contents.notes:
            source.warn(note)
        return source

    def prepare_replay(self) -> dict[str, str]:
        return {topic: msg_type for part in self._parts for topic, msg_type in part.prepare_replay().items()}

    def messages_of(self, frame: Frame) -> Iterable[RosMessage]:
        return self._parts[frame.recording].messages_of(frame)

    def _frames(self) -> Iterator[Frame]:
        start = 0
        for number, part in enumerate(self._parts):
            if isinstance(part, VideoSource):
                part.offset = start
            try:
                for frame in part:
                    start = frame.play_time + _PAUSE_NS
                    yield replace(frame, recording=number, source=self._name(part, frame))
            except (SourceError, OSError) as error:
                self.warn(f"NOT searched: {error}")
            finally:
                self.skipped = sum(each.skipped for each in self._parts)

    def _name(self, part: Source, frame: Frame) -> str:
        if isinstance(part, BagSource) and part.path != self.path:
            return readable(part.path.relative_to(self.path)) + frame.source
        return frame.source
