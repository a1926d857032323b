"""Frames from a bag, a video, an image, or a folder of any of them."""

import os
import pkgutil
from pathlib import Path
from typing import Any

from keensight.core.errors import SourceError
from keensight.io.files import user_path
from keensight.io.settings import SourceSettings
from keensight.io.sources.source import Source

__all__ = ["DEMO_FLIGHT", "Source", "open_source"]

DEMO_FLIGHT = Path(__file__).parents[2] / "demo" / "flight.mp4"

SOURCES = (
    # Each is asked in turn, and imported only then.
    "folder:FolderSource",
    "bag:BagSource",
    "photos:PhotoSource",
    "video:VideoSource",
)


def open_source(source: str | os.PathLike[str], topic: str = "", **telemetry: Any) -> Source:
    """Other keywords are the fields of `TelemetrySettings`."""
    settings = SourceSettings.parse({"topic": topic, **telemetry})
    for name in SOURCES:
        source_class: type[Source] = pkgutil.resolve_name(f"{__name__}.{name}")
        if opened := source_class.open(os.fspath(source), settings):
            if topic and not opened.topic:
                raise SourceError(f"{opened.path} is not a bag, so it has no topics. Leave out --topic.")
            return opened
    raise SourceError(f"{user_path(source)} does not exist. Pass a bag, a video, an image or a folder of images.")
