"""`keensight dta optimize` and the offline node: a pattern from a recording."""

import hashlib
import json
import logging
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from keensight.core.errors import SettingsError
from keensight.core.frame import Image
from keensight.detect import checkpoints, models
from keensight.detect.checkpoints import Yolo
from keensight.dta.canvas import Shader
from keensight.dta.gallery import Gallery, predicted
from keensight.dta.job import run_steps
from keensight.dta.recording import Recording
from keensight.dta.search import PatternSearch
from keensight.dta.settings import Method, OptimizeSettings, Progress
from keensight.io.atomic import write_atomically
from keensight.io.files import user_path
from keensight.io.outputs import paths_among
from keensight.io.pixels import to_png
from keensight.robust.compute import choose_device
from keensight.robust.job import CHECKPOINT, FORMAT_VERSION, JobFolder
from keensight.sim.pattern import Pattern

log = logging.getLogger(__name__)

PATTERN = "pattern.png"
PREVIEW = "preview.png"
RESULT = "optimisation.json"
LESS_EXACT = (
    "The bag has no repaints, so the shipped DTN says where paint goes and how it looks. It was trained on the stage, "
    "and is less exact than repaints or a DTN fitted to your simulator."
)
_PREVIEW_SIDE = 320

Watch = Callable[[Progress | None, Callable[[], Image] | None], None]
"""Hears of each view that is read, then of each step with the means to draw a preview.

It may raise KeyboardInterrupt to stop the job.
"""


def begin_search(
    recording: Recording, model: Yolo, settings: OptimizeSettings, device: torch.device, watch: Watch = lambda *_: None
) -> tuple[PatternSearch, Gallery, dict[str, Any]]:
    """The search, its views, and what was chosen for it."""
    method: Method = ("triplanar" if recording.has_depth else "dta") if settings.method == "auto" else settings.method
    if method == "triplanar":
        recording.require_depth()
    shader = Shader(settings.dtn, recording.has_repaints, device)
    imgsz = settings.imgsz or model.imgsz
    if shader.kind == "shipped DTN":
        log.warning(LESS_EXACT)
    gallery = Gallery(recording, shader, imgsz, settings.views, lambda: watch(None, None))
    search = PatternSearch(gallery, model, settings, method, device)
    return search, gallery, {"method": method, "shading": shader.kind, "imgsz": imgsz, "views": len(gallery.canvases)}


def optimize(
    bag: Path, out: Path, settings: OptimizeSettings, *, overwrite: bool = False, watch: Watch = lambda *_: None
) -> dict[str, Any]:
    """Optimise, or resume the unfinished run in `out`. Gives the contents of optimisation.json."""
    began = time.monotonic()
    device = choose_device(settings.device)
    inputs = [bag, *paths_among({"model": settings.model, "dtn": settings.dtn})]
    with JobFolder(out, "dta optimize", [PATTERN, PREVIEW, RESULT], overwrite=overwrite, inputs=inputs) as folder:
        recording = Recording(bag, settings)
        path = models.locate(settings.model)
        search, gallery, facts = begin_search(recording, checkpoints.load(path), settings, device, watch)
        facts |= {"model_sha256": digest(path), "data": recording.fingerprint}
        given = settings.model_dump(mode="json", include=set(OptimizeSettings.model_fields))
        upgradable = ["model_sha256"] if path.parent == models.SHIPPED else []  # a release may bring new weights
        folder.claim({"job": "dta optimize"} | given | facts, may_change=upgradable)
        log.info(
            "Optimising a %s pattern on %d views, shaded by the %s.", facts["method"], facts["views"], facts["shading"]
        )
        preview = partial(_preview, search, gallery)
        lines = run_steps(
            search, folder, settings, settings.iterations, began, lambda progress: watch(progress, preview)
        )
        _pattern(search).write(folder.work / PATTERN)
        write_atomically(folder.work / PREVIEW, to_png(preview()[..., ::-1]))
        where = {"model": _anywhere(settings.model), "dtn": _anywhere(settings.dtn), "bag": str(bag.resolve())}
        result = {"format_version": FORMAT_VERSION, **facts, "settings": given | where, "plan": recording.plan}
        result |= {"pattern_sha256": digest(folder.work / PATTERN), "log": lines}
        write_atomically(folder.work / RESULT, json.dumps(result, indent=1).encode())
        folder.commit(discard=[CHECKPOINT])
    return result


def origin_of(pattern: Path) -> dict[str, Any]:
    """The record of the optimisation that made this very pattern, if it lies beside it."""
    path = pattern.with_name(RESULT)
    try:
        record = json.loads(path.read_bytes()) if path.is_file() else {}
        return record if pattern.is_file() and record.get("pattern_sha256") == digest(pattern) else {}
    except (ValueError, AttributeError):
        raise SettingsError(
            f"{path} is damaged. Remove it, and give --model and the other settings as flags."
        ) from None


def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _anywhere(name: str) -> str:
    """A name or path that still holds in another working directory."""
    path = user_path(name)
    return str(path.resolve()) if name and path.exists() else name


def _pattern(search: PatternSearch) -> Pattern:
    rgb = (255 * search.pattern.detach()).round().byte().permute(1, 2, 0).cpu().numpy()
    return Pattern(np.ascontiguousarray(rgb), search.layout.metres)


def _preview(search: PatternSearch, gallery: Gallery) -> Image:
    """RGB: the pattern, and three of the larger views under it."""
    tiles = [cv2.resize(_pattern(search).rgb, (_PREVIEW_SIDE,) * 2, interpolation=cv2.INTER_NEAREST)]
    order = np.argsort(gallery.sizes.prod(axis=1))
    for share in (0.95, 0.8, 0.55):
        view = predicted(gallery.canvases[order[int(share * len(order))]], search.pattern, search.layout.metres)
        tiles.append(cv2.resize(view, (round(_PREVIEW_SIDE * view.shape[1] / len(view)), _PREVIEW_SIDE)))
    return np.hstack(tiles)
