"""A camouflage test's result folder: metrics.json, an orbit animation and a report."""

import io
import json
import math
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL.Image

from keensight.core.frame import Frame
from keensight.dta.conclusion import conclusion
from keensight.dta.evaluation import Evaluation, Example
from keensight.dta.trials import PAINTS
from keensight.io.atomic import write_atomically
from keensight.io.pixels import to_png
from keensight.report.drawing import annotate
from keensight.report.page import METRICS, REPORT, write_page

ORBIT = "orbit.webp"
FILES = (METRICS, ORBIT, REPORT)
_CURVE_POINTS = 120
_FRAME_MS = 350


def write_camouflage(folder: Path, evaluation: Evaluation, metrics: dict[str, Any]) -> None:
    write_atomically(folder / METRICS, json.dumps(metrics, indent=1).encode())
    write_atomically(folder / ORBIT, orbit := _orbit(evaluation.examples))
    write_page(
        folder / REPORT,
        "camouflage.html",
        metrics=metrics,
        conclusion=conclusion(metrics["rows"][0], evaluation.path, evaluation.settings.model),
        paints=PAINTS,
        orbit=orbit,
        pattern=to_png(evaluation.pattern.rgb[..., ::-1]),
        polar=_polar,
        curves=_curves(evaluation.origin.get("log", [])),
    )


def describe(row: dict[str, Any]) -> str:
    marks = []
    if row["renderer"] == "predicted":
        marks.append("predicted")
    if row["transfer"]:
        marks.append("transfer")
    figures = ", ".join(f"{paint} {row[paint]['ap50']:.3f}" for paint in PAINTS)
    return f"AP50 of {row['detector']} on {row['vehicle']}{''.join(f', {mark}' for mark in marks)}: {figures}"


def _orbit(examples: list[Example]) -> bytes:
    """Each ring in turn, nearest first, with the three paints side by side."""
    frames = []
    for place, pictures, answers in sorted(
        examples, key=lambda each: (round(each.place["distance"]), round(each.place["pitch"] / 5), each.place["angle"])
    ):
        strip = np.hstack([annotate(Frame(p, order="rgb"), found) for p, found in zip(pictures, answers, strict=True)])
        caption = "{} m, pitch {}, angle {}".format(*map(round, place.values()))
        strip[-22:] //= 3
        cv2.putText(strip, caption, (6, len(strip) - 7), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255))
        frames.append(PIL.Image.fromarray(strip[..., ::-1]))
    frames = [frame.resize(frames[0].size) for frame in frames]
    file = io.BytesIO()
    frames[0].save(file, "WEBP", save_all=True, append_images=frames[1:], duration=_FRAME_MS, quality=70, method=1)
    return file.getvalue()


def _polar(groups: list[dict[str, Any]], measure: str, end: int | None = None) -> list[tuple[float, float]]:
    """x and y in a unit circle with the nose up: of a measure by angle, or of one end of its interval."""
    radii = (group[measure] if end is None else group[f"{measure}_interval"][end] for group in groups)
    turns = (math.radians(group["angle"]) for group in groups)
    return [(-r * math.sin(turn), -r * math.cos(turn)) for r, turn in zip(radii, turns, strict=True)]


def _curves(log: list[dict[str, float]]) -> dict[str, list[tuple[float, float]]]:
    chunks = [chunk for chunk in np.array_split(np.arange(len(log)), _CURVE_POINTS) if len(chunk)]
    return {
        name: [(log[chunk[-1]]["step"], float(np.mean([log[row][name] for row in chunk]))) for chunk in chunks]
        for name in (("loss", "score") if log else ())
    }
