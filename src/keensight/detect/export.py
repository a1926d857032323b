"""`keensight export`: write a model as .onnx, int8 .onnx or .pt, checked against its source."""

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import onnx

from keensight.core.errors import KeensightError, ModelError
from keensight.core.frame import Frame
from keensight.detect import half, models, quantize
from keensight.detect.detector import Detector
from keensight.detect.graph import CONF_KEY, IOU_KEY, PURPOSE_KEY, Graph
from keensight.detect.settings import ExportSettings
from keensight.io.atomic import write_atomically

log = logging.getLogger(__name__)


def export(model: str, out: Path, *, calibration: Iterable[Frame] | None = None, **options: Any) -> None:
    """With `calibration`, the result is int8. Keywords are the fields of `ExportSettings`."""
    settings = ExportSettings.parse(options)
    suffix = out.suffix.lower()
    if suffix not in (".onnx", ".pt"):
        raise ModelError(f"Cannot tell the format of {out}. End --out in .onnx or .pt.")
    given = {
        "imgsz": settings.imgsz and [settings.imgsz] * 2,
        CONF_KEY: settings.conf,
        IOU_KEY: settings.iou,
        PURPOSE_KEY: settings.purpose,
    }
    carried = {key: str(value) for key, value in given.items() if value}
    if suffix == ".pt" and (calibration is not None or carried or settings.half):
        raise ModelError("--int8, --half, --imgsz, --conf, --iou and --purpose apply to ONNX only. End --out in .onnx.")
    source = models.locate(model)
    _check_target(out, [source, getattr(calibration, "path", source)], overwrite=settings.overwrite)
    if suffix == ".pt":
        write_atomically(out, models.convert(source, suffix))
        return

    graph = Graph(models.onnx_bytes(source), source.name)
    onnx.helper.set_model_props(graph.model, graph.metadata | carried)
    graph = Graph(graph.model.SerializeToString(), source.name)
    if calibration is not None and graph.info.int8:
        raise ModelError(f"{source} is int8 already. Calibrate the float model that it came from.")
    with tempfile.TemporaryDirectory() as folder:
        result = float_model = Path(folder, f"{source.stem}.onnx")
        onnx.save(graph.model, float_model)
        if calibration is not None:
            fitted, held_out = quantize.sample_frames(calibration, graph.info.imgsz)
            result = Path(folder, f"{source.stem}-int8.onnx")
            quantize.quantize(graph, fitted, result)
        if settings.half:
            smaller = onnx.load(result)
            half.narrow_weights(smaller.graph)
            onnx.save(smaller, result)
        Detector(result, imgsz=settings.imgsz, warmup=["1920x1080"])  # proves that it runs here
        if calibration is not None:
            agreement = quantize.check_and_mark(float_model, result, held_out)
            log.info("int8 agrees with float on %.1f%% of detections in %d frames.", 100 * agreement, len(held_out))
        write_atomically(out, result.read_bytes())


def _check_target(out: Path, inputs: Iterable[Path], *, overwrite: bool) -> None:
    if out.is_dir():
        raise KeensightError(f"{out} is a folder. Give --out the name of a file.")
    if out.resolve() in [each.resolve() for each in inputs]:
        raise KeensightError(f"{out} is both an input and a result of this job. Choose another --out.")
    if out.exists() and not overwrite:
        raise KeensightError(f"{out} already exists. Choose another --out, or pass --overwrite to replace it.")
