"""A folder such as a drone's card: all of its photos, videos and bags, and the names of what cannot be read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from keensight.errors import SourceError
from keensight.frame import Frame
from keensight.io.bags.bag import is_storage_file, storage_files
from keensight.io.files import IMAGE_SUFFIXES, readable, visible_files
from keensight.io.outputs import is_result
from keensight.io.sources.bag import BagSource
from keensight.io.sources.photos import PhotoSource
from keensight.io.sources.source import Source
from keensight.io.sources.video import VideoSource

_VIDEO_SUFFIXES = {".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".flv"}
_VIDEO_SUFFIXES |= {".wmv", ".3gp", ".h264", ".h265", ".hevc"}
_NO_PICTURES = {".srt", ".txt", ".md", ".json", ".jsonl", ".geojson", ".xml", ".xmp", ".yaml", ".yml", ".csv", ".log"}
_NO_PICTURES |= {".html", ".gpx", ".kml", ".mrk", ".nav", ".obs", ".db", ".ini", ".db3-wal", ".db3-shm", ".py", ".pyc"}
_PAUSE_NS = 60 * 10**9  # between recordings: so long that no track, pose or sighting in pixels carries over


@dataclass
class Contents:
    root: Path
    photos: list[Path] = field(default_factory=list)
    videos: list[Path] = field(default_factory=list)
    bags: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What cannot be searched."""

    def names(self, paths: Sequence[Path]) -> str:
        return ", ".join(readable(path.relative_to(self.root)) for path in paths)


def list_contents(root: Path) -> Contents:
    contents = Contents(root)
    others, results = [], []
    for file in visible_files(root, contents.notes.append):
        suffix = file.suffix.lower()
        if is_result(file) and file != root / "bag.mcap":
            results.append(file)
        elif suffix in IMAGE_SUFFIXES:
            contents.photos.append(file)
        elif suffix in _VIDEO_SUFFIXES:
            contents.videos.append(file)
        elif is_storage_file(file):
            contents.bags.append(file.parent)
        elif suffix not in _NO_PICTURES:
            others.append(file)
    contents.bags = list(dict.fromkeys(contents.bags))
    searched = {file.with_suffix("") for file in (*contents.photos, *contents.videos)}
    copies = [file for file in others if file.with_suffix("") in searched]
    unread = [file for file in others if file.with_suffix("") not in searched]
    if unread:
        remedy = "Convert any that hold pictures to JPEG, TIFF or MP4."
        contents.notes.append(f"NOT searched, as their formats cannot be read: {contents.names(unread)}. {remedy}")
    if copies:
        contents.notes.append(f"Not read, but a photo or video of the same name was: {contents.names(copies)}.")
    if results:
        contents.notes.append(f"Not searched, as they are an earlier run's results: {contents.names(results)}.")
    return contents


def open_folder(path: Path, topic: str) -> Source:
    if (path / "metadata.yaml").exists() and not storage_files(path):
        raise SourceError(f"{path} has a bag's metadata.yaml but no .mcap or .db3 file. Copy the whole bag.")
    contents = list_contents(path)
    if topic and not contents.bags:
        raise SourceError(f"{path} is not a bag, so it has no topics. Leave out --topic.")
    others = [*contents.photos, *contents.videos, *(bag for bag in contents.bags if bag != path)]
    source: Source
    if path in contents.bags and (not others or topic or (path / "metadata.yaml").exists()):
        source = BagSource(path, topic)
        if others:
            contents.notes.append(f"NOT searched, as this folder is a bag: {contents.names(others)}.")
    elif contents.videos or contents.bags:
        source = FolderSource(contents, topic)
    elif contents.photos:
        source = PhotoSource(path, contents.photos, path)
    else:
        raise SourceError(f"{path} holds no images, video or bag. {' '.join(contents.notes)}")
    for note in contents.notes:
        source.warn(note)
    return source


class FolderSource(Source):
    """The photos, then each video, then each bag. One that cannot be read stops no other."""

    stamped = False

    def __init__(self, contents: Contents, topic: str) -> None:
        super().__init__(contents.root)
        self._parts: list[Source] = [PhotoSource(self.path, contents.photos, self.path)] if contents.photos else []
        for path in [*contents.videos, *contents.bags]:
            try:
                self._parts.append(
                    BagSource(path, topic) if path.is_dir() else VideoSource(path, contents.names([path]))
                )
            except (SourceError, OSError) as error:
                self.warn(f"NOT searched: {error}")
        for part in self._parts:
            self.companions |= part.companions
            self.warnings += part.warnings
            part.warnings = self.warnings  # one list, which each part adds to
        if all(part.length for part in self._parts):
            self.length = sum(part.length or 0 for part in self._parts)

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
