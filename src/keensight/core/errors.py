"""Errors that users can act on: each message names the cause and the remedy."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec

_EXTRA_MODULES = {
    "carla": ("carla",),
    "ray": ("ray",),
    "ros": ("rclpy",),
    "sim": ("mitsuba", "trimesh"),
    "station": ("aiohttp",),
    "terrain": ("rasterio",),
    "train": ("torch", "ultralytics", "huggingface_hub", "faster_coco_eval", "motrics", "scipy", "timm"),
    "transfer": ("transformers",),
}
_REMEDIES: dict[int | None, str] = {
    errno.ENOSPC: "The disk is full: free some space, or write elsewhere.",
    errno.EDQUOT: "The disk is full: free some space, or write elsewhere.",
    errno.EROFS: "That disk is read-only: choose another --out.",
    errno.EACCES: "Check who may read and write there, or choose another place.",
    errno.ENOENT: "Check the path.",
    errno.ENOTDIR: "Part of that path is a file, where a folder is needed.",
    errno.EEXIST: "A file is in the way: move it, or choose another --out.",
    errno.EISDIR: "Give a file, and not a folder.",
    errno.ENAMETOOLONG: "Choose a shorter name.",
}


class KeensightError(Exception):
    """Shown to the user as a message, without a traceback."""


class SettingsError(KeensightError):
    """A setting is unknown or out of range."""


class SourceError(KeensightError):
    """A bag, video, folder or data set cannot be read."""


class FrameError(SourceError):
    """One image cannot be read. The next may be fine."""


class ModelError(KeensightError):
    """A model cannot be found, loaded, converted or run."""


def require_extra(extra: str, purpose: str) -> None:
    if not all(find_spec(module) for module in _EXTRA_MODULES[extra]):
        alternative = ", or source your ROS 2 installation" if extra == "ros" else ""
        if extra == "carla":  # its wheels must match the server, and exist for few platforms
            extra = "sim"
            alternative = ". CARLA's client needs x86-64 and Python 3.12 or older, so make the venv with such a Python."
        raise KeensightError(
            f"{purpose} needs the '{extra}' extra. In the Keensight checkout, run: pip install \".[{extra}]\""
            + alternative
        )


def explained(error: Exception) -> str:
    """With the remedy that the system's own message lacks."""
    if not isinstance(error, OSError) or error.errno not in _REMEDIES:
        return str(error)
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{error.strerror}. {_REMEDIES[error.errno]}"


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else lists them."""
    names = list(choices)
    if close := get_close_matches(word.lower(), names, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(names)}."
