"""What a folder such as a drone's card holds, and the names of what cannot be read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from keensight.io.bags.bag import is_storage_file
from keensight.io.files import IMAGE_SUFFIXES, readable, visible_files
from keensight.io.outputs import is_result

_VIDEO_SUFFIXES = {".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".flv"}
_VIDEO_SUFFIXES |= {".wmv", ".3gp", ".h264", ".h265", ".hevc"}
_NO_PICTURES = {".srt", ".txt", ".md", ".json", ".jsonl", ".geojson", ".xml", ".xmp", ".yaml", ".yml", ".csv", ".log"}
_NO_PICTURES |= {".html", ".gpx", ".kml", ".mrk", ".nav", ".obs", ".db", ".ini", ".db3-wal", ".db3-shm", ".py", ".pyc"}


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
    others = []
    results = []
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
