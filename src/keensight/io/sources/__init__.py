"""Frames from a stream, a bag, a video, an image, or a folder of any of them."""

import os
import pkgutil
from pathlib import Path
from typing import Any

from keensight.core.errors import SourceError
from keensight.io.files import user_path
from keensight.io.settings import SourceSettings
from keensight.io.sources.addresses import without_secrets
from keensight.io.sources.source import Source

__all__ = ["DEMO_DRIVE", "DEMO_FLIGHT", "Source", "open_source"]

DEMO_FLIGHT = Path(__file__).parents[2] / "demo" / "flight.mp4"
DEMO_DRIVE = DEMO_FLIGHT.with_name("drive")

SOURCES = (
    # Each is asked in turn, and imported only then.
    "stream:StreamSource",
    "folder:FolderSource",
    "bag:BagSource",
    "photos:PhotoSource",
    "video:VideoSource",
)


def open_source(source: str | os.PathLike[str], topic: str = "", **telemetry: Any) -> Source:
    """Other keywords are the fields of `SourceSettings`."""
    settings = SourceSettings.parse({"topic": topic, **telemetry})
    opened = _open(os.fspath(source), settings)
    if topic and not opened.topic:
        raise SourceError(f"{opened.path} is not a bag, so it has no topics. Leave out --topic.")
    if settings.mavlink and not opened.is_live:
        raise SourceError("--mavlink is for a live stream. For a recording, give the autopilot's log as --telemetry.")
    if settings.start_time and not settings.telemetry:
        raise SourceError("--start-time sets a recording against a log. Give that as --telemetry.")
    if settings.telemetry:
        from keensight.io.sources.logged import LoggedSource

        return LoggedSource(opened, settings)
    return opened


def _open(address: str, settings: SourceSettings) -> Source:
    for name in SOURCES:
        source_class: type[Source] = pkgutil.resolve_name(f"{__name__}.{name}")
        if opened := source_class.open(address, settings):
            return opened
    if "://" in address:
        raise SourceError(f"{without_secrets(address)} is not a stream that can be read. Give rtsp:// or udp://.")
    raise SourceError(f"{user_path(address)} does not exist. Pass a bag, a video, an image or a folder of images.")
