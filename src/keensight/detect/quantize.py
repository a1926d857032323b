"""int8 models: calibrated on the user's frames, and refused unless they agree with the float model."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto

from keensight.core.arrays import Array
from keensight.core.detections import Detections
from keensight.core.errors import ModelError
from keensight.core.frame import Frame, Image
from keensight.detect import backends, choice, offline
from keensight.detect.agreement import MIN_AGREEMENT, PRESENT, agreement
from keensight.detect.detector import Detector
from keensight.detect.graph import CLASS, FAST_SILU_KEY, Graph
from keensight.detect.halves import with_halves_apart
from keensight.detect.info import ModelInfo
from keensight.detect.letterbox import Letterbox
from keensight.io.pixels import shrink
from keensight.io.sampling import EvenSample

log = logging.getLogger(__name__)

MAX_FRAMES = 256
_HELD_OUT_EVERY = 4


def sample_frames(frames: Iterable[Frame], imgsz: int) -> tuple[list[Image], list[Image]]:
    """Frames to calibrate on, and others to check on."""
    sample = EvenSample[Image](MAX_FRAMES)
    for frame in frames:
        if sample.wants_next():
            sample.items.append(shrink(frame.bgr(), imgsz).copy())
    images = sample.items
    if len(images) < 8 * _HELD_OUT_EVERY:
        log.warning("Only %d frames, so the check reuses them. A few hundred varied frames are safer.", len(images))
        return images, images
    return [image for index, image in enumerate(images) if index % _HELD_OUT_EVERY], images[::_HELD_OUT_EVERY]


def quantize(graph: Graph, images: Sequence[Image], target: Path) -> None:
    """Write an ONNX file whose convolutions take int8 weights and inputs."""
    graph = with_halves_apart(graph, _trunk(graph))
    first = graph.convs.get("model.0.conv")
    # Without VNNI, x86 sums byte products in 16 bits. Only the first layer's inputs are large enough to overflow that.
    overrides = {first.input[1]: [{"axis": 0, "reduce_range": True, "symmetric": True}]} if first else {}
    convs = [node.name for node in _trunk(graph) if node.op_type == "Conv"]
    quantize_convolutions(
        graph.model, _inputs(graph.info, images), target, {"TensorQuantOverrides": overrides}, nodes_to_quantize=convs
    )


def quantize_convolutions(
    model: onnx.ModelProto, inputs: Iterator[Array], target: Path, extra: dict[str, Any], **options: Any
) -> None:
    """Calibrated on `inputs`. `extra` and `options` are ONNX Runtime's."""
    offline.onnxruntime()
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> dict[str, Array] | None:
            return next(({model.graph.input[0].name: pixels} for pixels in inputs), None)

    logging.disable(logging.WARNING)  # it advises a pre-processing step that these graphs do not need
    try:
        quantization.quantize_static(
            onnx.ModelProto.FromString(model.SerializeToString()),
            target,
            Reader(),
            op_types_to_quantize=["Conv"],
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            extra_options={"CalibMovingAverage": True, **extra},
            **options,
        )
    finally:
        logging.disable(logging.NOTSET)


def _trunk(graph: Graph) -> list[NodeProto]:
    """Boxes need fine values and cost little, so their branches stay in float, and so does all decoding."""
    return graph.needed_for(conv.output[0] for conv in graph.head(CLASS))


def _inputs(info: ModelInfo, images: Iterable[Image]) -> Iterator[Array]:
    for image in images:
        source = image.shape[:2]
        letterbox = (
            Letterbox.within(source, info.traced_shape)
            if info.traced_shape
            else Letterbox.rectangular(source, info.imgsz, info.stride)
        )
        pixels = np.empty((*letterbox.shape, 3), np.uint8)
        letterbox.fill(pixels, image, "bgr")
        yield pixels.transpose(2, 0, 1)[None] / np.float32(255)


def check_and_mark(float_model: Path, int8_model: Path, images: Sequence[Image]) -> float:
    """The share of either model's sure detections that the other has too. Raises if it is too low.

    The file is marked for the fast SiLU if this machine can check that, and it agrees in that form.
    """
    reference = Detector(float_model, conf=PRESENT, warmup=())
    wanted = [reference(image) for image in images]
    on_cpu = backends.candidates("auto", on_cpu=True)
    names = {*on_cpu, choice.fastest("auto", ["int8"])[0][0]}  # which may be a GPU's

    def worst_agreement() -> float:
        """The back ends round in different places, and the aircraft's may not be this machine's."""
        detectors = (Detector(int8_model, conf=PRESENT, warmup=(), backend=name) for name in names)
        return min(_agreement(wanted, [detector(image) for image in images]) for detector in detectors)

    if any(backends.open_backend(name, 0).chains_steps for name in on_cpu):
        unmarked = int8_model.read_bytes()
        marked = onnx.load_model_from_string(unmarked)
        marked.metadata_props.add(key=FAST_SILU_KEY, value="1")
        onnx.save(marked, int8_model)
        try:
            return worst_agreement()
        except ModelError:
            int8_model.write_bytes(unmarked)
    return worst_agreement()


def _agreement(wanted: Sequence[Detections], given: Sequence[Detections]) -> float:
    share = agreement(zip(wanted, given, strict=True))
    if share is None:
        raise ModelError(
            "The model finds nothing in the calibration frames, so int8 cannot be checked against it. "
            "Calibrate on footage that shows its classes."
        )
    if share < MIN_AGREEMENT:
        raise ModelError(
            f"The int8 model agrees with the float one on {share:.0%} of detections and {MIN_AGREEMENT:.0%} "
            "is needed, so it was not written. Calibrate on more varied frames, or keep the float model."
        )
    return share
