"""`keensight export`: write a model as .onnx, int8 .onnx or .pt, checked against its source."""

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path

import onnx

from keensight.detect import models, quantize
from keensight.detect.detector import Detector
from keensight.detect.graph import Graph
from keensight.errors import ModelError
from keensight.frame import Frame
from keensight.io.files import atomic, refuse_existing, write_atomically

log = logging.getLogger(__name__)


def export(
    model: str, out: Path, *, calibration: Iterable[Frame] | None = None, imgsz: int = 0, overwrite: bool = False
) -> None:
    """With `calibration`, the result is int8. `imgsz` replaces the input size that an .onnx result carries."""
    suffix = out.suffix.lower()
    if suffix not in (".onnx", ".pt"):
        raise ModelError(f"Cannot tell the format of {out}. End --out in .onnx or .pt.")
    if suffix == ".pt" and (calibration is not None or imgsz):
        raise ModelError("--int8 and --imgsz apply to ONNX only. End --out in .onnx.")
    source = models.locate(model)
    refuse_existing([out], overwrite=overwrite, inputs=[source])
    if suffix == ".pt":
        write_atomically(out, models.convert(source, suffix))
        return

    data = models.onnx_bytes(source)
    if imgsz:
        graph = Graph(data, source.name)
        onnx.helper.set_model_props(graph.model, graph.metadata | {"imgsz": str([imgsz, imgsz])})
        data = graph.model.SerializeToString()
    graph = Graph(data, source.name)
    if calibration is not None and graph.info.int8:
        raise ModelError(f"{source} is int8 already. Calibrate the float model that it came from.")
    with tempfile.TemporaryDirectory() as folder, atomic(out) as scratch:
        float_model = Path(folder, f"{source.stem}.onnx")
        float_model.write_bytes(data)
        Detector(float_model, imgsz=imgsz, warmup=["1920x1080"])  # proves that it runs here
        if calibration is None:
            scratch.write_bytes(data)
        else:
            fitted, held_out = quantize.sample_frames(calibration, graph.info.imgsz)
            int8_model = Path(folder, f"{source.stem}-int8.onnx")
            quantize.quantize(graph, fitted, int8_model)
            agreement = quantize.check_agreement(float_model, int8_model, held_out)
            log.info("int8 agrees with float on %.1f%% of detections in %d frames.", 100 * agreement, len(held_out))
            scratch.write_bytes(int8_model.read_bytes())
