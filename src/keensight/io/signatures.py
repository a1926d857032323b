"""Telling our result files from a user's files of the same name, where no record of them exists."""

import json
import re
from pathlib import Path

_PEEK_BYTES = 1 << 16
_VERSIONED_JSON = rb'\A\{\s*"format_version": \d'
_MARKS = {
    "detections.jsonl": rb'\A\{"source": .*, "stamp": -?\d+, "frame_id": .*, "detections": \[',
    "report.html": rb'<meta name="keensight-format"',
    "index.html": rb'<meta name="keensight-format"',
    "sightings.geojson": rb'\A\{"type": "FeatureCollection", "format_version": \d',
    "sightings.gpx": rb'creator="Keensight format \d',
    "sightings.kml": rb"<description>Keensight format \d",
    "sightings.csv": rb"\Aid,score,hits,latitude,longitude,.*,no_position,format_version(,mark,note)?\r\n",
    "metadata.yaml": rb"keensight_format",
    "pattern.png": rb'keensight\x00\{"format_version"',
    "model.onnx": rb"keensight_format",
    "autoencoder.onnx": rb"keensight_format",
    "dtn.pt": rb"(?s)format_version.*variant.*weights",
    "checkpoint.ckpt": rb"format_version|optimizer|model\.0\.conv|stem\.0\.conv",
    "model.pt": rb"ultralytics",
    "annotated.mp4": rb"(?s)x264.* keyint=30 .* crf=28\.0",
    "orbit.webp": rb"\ARIFF",
    "preview.png": rb"\A\x89PNG",
    "data.yaml": rb"(?s)\Anames:\n.*\ntrain: images\n\Z",
    "sightings.jsonl": _VERSIONED_JSON + rb"|\A\Z",
    "new-sightings.jsonl": _VERSIONED_JSON + rb"|\A\Z",
    **dict.fromkeys(("metrics.json", "recipe.json", "log.jsonl", "optimisation.json"), _VERSIONED_JSON),
    **dict.fromkeys(("loop.json", "plan.json", "run.json", "index.json"), _VERSIONED_JSON),
}
# These marks are not ours alone, so the file that we always write beside them must be there too.
_BESIDE = {
    "annotated.mp4": "detections.jsonl",
    "sightings.jsonl": "detections.jsonl",  # without it, this is a node's journal, which no command can make again
    "model.pt": "recipe.json",
    "model.onnx": "recipe.json",
    "checkpoint.ckpt": "recipe.json",
    "preview.png": "pattern.png",
    "orbit.webp": "metrics.json",
    "data.yaml": "../loop.json",
}


def bears_our_mark(file: Path) -> bool:
    if file.is_symlink() or not file.is_file():
        return False
    if file.name in _BESIDE and not bears_our_mark(file.parent / _BESIDE[file.name]):
        return False
    if file.name == "model.pt" and b"best_fitness" in _ends(file)[:_PEEK_BYTES]:  # Ultralytics' own trainer wrote it
        return False
    if file.name in _MARKS:
        return bool(re.search(_MARKS[file.name], _ends(file)))
    return _is_our_bag_file(file) or _is_one_of_a_series(file)


def _is_our_bag_file(file: Path) -> bool:
    if file.suffix != ".mcap":
        return False
    metadata = file.with_name("metadata.yaml")
    if metadata.exists():
        return bears_our_mark(metadata) and file.name.encode() in metadata.read_bytes()
    # A run that was killed wrote no metadata.
    return file.parts[-2:] == ("bag", "bag.mcap") and bears_our_mark(file.parents[1] / "detections.jsonl")


def _is_one_of_a_series(file: Path) -> bool:
    folder = file.parent.name
    home = file.parent.parent
    if folder == "fixed-examples":
        return bool(re.fullmatch(r"\d+\.png", file.name)) and bears_our_mark(home / "recipe.json")
    if folder in ("images", "labels"):
        return bool(re.fullmatch(r"\d+\.(jpg|txt)", file.name)) and bears_our_mark(home.parent / "loop.json")
    if folder == "val" and file.suffix == ".png" and bears_our_mark(home / "metrics.json"):
        # Predictions have the user's own names, so only their number tells that none was added.
        views = json.loads((home / "metrics.json").read_bytes()).get("val", {}).get("views")
        return views == len(list(file.parent.rglob("*.png")))
    return False


def _ends(file: Path) -> bytes:
    """ONNX keeps its metadata at the end, and the other formats at the start."""
    with file.open("rb") as stream:
        start = stream.read(_PEEK_BYTES)
        stream.seek(max(len(start), file.stat().st_size - _PEEK_BYTES))
        return start + stream.read()
