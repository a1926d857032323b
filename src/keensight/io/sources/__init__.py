"""Frames from a bag, a video, an image, or a folder of any of them."""

from os import PathLike
from pathlib import Path

from keensight.errors import SourceError
from keensight.io.bags.bag import storage_files
from keensight.io.files import IMAGE_SUFFIXES, user_path
from keensight.io.sources.bag import BagSource
from keensight.io.sources.folder import open_folder
from keensight.io.sources.photos import PhotoSource
from keensight.io.sources.source import Source
from keensight.io.sources.video import VideoSource

__all__ = ["DEMO_FLIGHT", "Source", "open_source"]

DEMO_FLIGHT = Path(__file__).parents[2] / "demo" / "flight.mp4"


def open_source(source: str | PathLike[str], topic: str = "") -> Source:
    path = user_path(source)
    if not path.exists():
        raise SourceError(f"{path} does not exist. Pass a bag, a video, an image or a folder of images.")
    if path.is_dir():
        return open_folder(path, topic)
    if storage_files(path):
        return BagSource(path, topic)
    if topic:
        raise SourceError(f"{path} is not a bag, so it has no topics. Leave out --topic.")
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return PhotoSource(path, [path], path.parent)
    return VideoSource(path)
