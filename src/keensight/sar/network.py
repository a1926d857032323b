"""The `search` network at work. It needs no torch.

At each cell of 8 pixels it says whether a person is there, their box, and what kind of camera took the picture.
"""

import hashlib
import json
import threading
from typing import NamedTuple

import numpy as np

from keensight.core.arrays import Array
from keensight.core.errors import ModelError
from keensight.core.frame import Image
from keensight.detect import backends, choice, models
from keensight.detect.info import INPUT
from keensight.io.cache import cached

FORMAT_VERSION = 1
STRIDE = 8
PERSON_LOGIT = 0
BOX = slice(1, 5)
MODALITY = slice(5, 8)
CHANNELS = 8
EMBEDDING = 48
VISIBLE, WHITE_HOT, BLACK_HOT = range(3)
CROP_SIDE = 80
CLOSE_SIDE = 96
THRESHOLDS_KEY = "keensight_search_thresholds"
SCAN_OUTPUTS = ("answers", "features")
INT8 = "int8_"
"""What the names of the scanner's int8 form start with."""

_USUAL_SIDE = 20.0
_TILE = (400, 672)  # one shape, so that nothing is compiled in flight. Four cover 1280×720.
_OVERLAP = 64
_CROPS_AT_ONCE = 8
_CLOSE_AT_ONCE = 4


class Scan(NamedTuple):
    """Of a whole picture, as (channel, row, column)."""

    answers: Array
    features: Array
    """The backbone's, at every second cell."""


class Network:
    def __init__(self, name: str) -> None:
        self._path = models.locate(name)
        self._data = self._path.read_bytes()
        self._key = hashlib.sha256(self._data).hexdigest()
        self._lock = threading.Lock()
        self.thresholds: dict[str, float] = json.loads(cached(("search", self._key), self._read_thresholds))
        """The logit from which a hit is reported, for colour and for thermal."""
        backend_name, precision = choice.fastest("auto", ["float", "int8"], on_cpu=True)[0]
        backend = backends.open_backend(backend_name, 0)
        # Only the scan, whose places are all looked at again in float.
        form = INT8 if precision == "int8" and backend.fuses_activations else ""

        def compiled(count: int, shape: tuple[int, int], *outputs: str) -> backends.Session:
            key = f"{self._key}-{outputs[0]}"
            return backend.compile(key, (count * shape[0], shape[1]), lambda: self._graph(count, shape, outputs))

        self._tile = compiled(1, _TILE, *(form + name for name in SCAN_OUTPUTS))
        self._crops = compiled(_CROPS_AT_ONCE, (CROP_SIDE, CROP_SIDE), "answers", "embedding")
        self._close = compiled(_CLOSE_AT_ONCE, (CLOSE_SIDE, CLOSE_SIDE), "close_answers")
        self._opinion = compiled(_CLOSE_AT_ONCE, (CLOSE_SIDE, CLOSE_SIDE), "opinion")

    def scan(self, bgr: Image) -> Scan:
        height, width = bgr.shape[:2]
        answers = np.empty((CHANNELS, -(-height // 16) * 2, -(-width // 16) * 2), np.float32)
        features = None
        with self._lock:
            for top, own_rows in _tiles(height, _TILE[0]):
                for left, own_columns in _tiles(width, _TILE[1]):
                    part = bgr[top : top + _TILE[0], left : left + _TILE[1]]
                    if part.shape[:2] != _TILE:
                        self._tile.pixels[:] = int(part[::4, ::4].mean())
                    self._tile.pixels[: len(part), : part.shape[1]] = part
                    fine, coarse = (output[0] for output in self._tile())
                    if features is None:
                        features = np.empty((len(coarse), *(side // 2 for side in answers.shape[1:])), np.float32)
                    _copy(fine, answers, STRIDE, (top, own_rows), (left, own_columns))
                    _copy(coarse, features, 2 * STRIDE, (top, own_rows), (left, own_columns))
        assert features is not None
        return Scan(answers[:, : -(-height // STRIDE), : -(-width // STRIDE)], features)

    def examine(self, crops: Array) -> tuple[Array, Array]:
        """The answers and the embedding of each crop, as (crop, channel, row, column)."""
        cells = (CROP_SIDE // STRIDE,) * 2
        answers, embeddings = self._in_batches(self._crops, crops, [(CHANNELS, *cells), (EMBEDDING, *cells)])
        return answers, embeddings

    def examine_closely(self, crops: Array) -> Array:
        """The larger part's answers, for crops of CLOSE_SIDE."""
        cells = (CLOSE_SIDE // STRIDE,) * 2
        return self._in_batches(self._close, crops, [(CHANNELS, *cells)])[0]

    def second_opinion(self, crops: Array) -> Array:
        """For colour crops of CLOSE_SIDE: above 0 where one is more like a person than like what passes for one."""
        return self._in_batches(self._opinion, crops, [(1, 1, 1)])[0].ravel()

    def _in_batches(self, model: backends.Session, crops: Array, shapes: list[tuple[int, ...]]) -> list[Array]:
        side = crops.shape[1]
        at_once = len(model.pixels) // side
        results = [np.empty((len(crops), *shape), np.float32) for shape in shapes]
        with self._lock:
            for start in range(0, len(crops), at_once):
                batch = crops[start : start + at_once]
                model.pixels[: len(batch) * side] = batch.reshape(-1, side, 3)
                for whole, output in zip(results, model(), strict=True):
                    whole[start : start + len(batch)] = output[: len(batch)]
        return results

    def _read_thresholds(self) -> bytes:
        import onnx  # a warm start does without it

        try:
            notes = {note.key: note.value for note in onnx.load_model_from_string(self._data).metadata_props}
            version = int(notes["keensight_format"])
            thresholds = notes[THRESHOLDS_KEY]
        except Exception:  # protobuf has no one error type
            raise ModelError(
                f"{self._path} is damaged, or is not a search network. Make one with `keensight train --preset search`."
            ) from None
        if version > FORMAT_VERSION:
            raise ModelError(f"{self._path} is from a later Keensight. Upgrade to use it.")
        return thresholds.encode()

    def _graph(self, count: int, shape: tuple[int, int], outputs: tuple[str, ...]) -> bytes:
        """For `count` pictures that lie one above the other in the input."""
        import onnx
        from onnx import TensorProto, helper
        from onnx.utils import Extractor

        from keensight.detect.graph import add_constant
        from keensight.detect.half import widen_weights

        model = onnx.load_model_from_string(self._data)
        widen_weights(model.graph)
        model = Extractor(model).extract_model([model.graph.input[0].name], list(outputs))
        graph = model.graph
        del graph.value_info[:]
        batch_shape = add_constant(graph, "batch_shape", [count, *shape, 3])
        graph.node.insert(0, helper.make_node("Reshape", [INPUT, batch_shape], [graph.input[0].name]))
        graph.input[0].CopyFrom(
            helper.make_tensor_value_info(INPUT, TensorProto.UINT8, [1, count * shape[0], shape[1], 3])
        )
        del graph.output[:]
        graph.output.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs)
        return model.SerializeToString()


def encode_boxes(boxes: Array, cells: Array) -> Array:
    """As the cells, given by their centres, would say them."""
    centres = (boxes[..., :2] + boxes[..., 2:]) / 2
    sizes = np.maximum(boxes[..., 2:] - boxes[..., :2], 1)
    return np.concatenate([(centres - cells) / STRIDE, np.log(sizes / _USUAL_SIDE)], axis=-1)


def decode_boxes(answers: Array, rows: Array, columns: Array) -> Array:
    """From those cells' answers, as (cell, channel)."""
    coded = answers[:, BOX].clip(-3, 2)
    centres = (np.column_stack([columns, rows]) + 0.5 + coded[:, :2]) * STRIDE
    halves = _USUAL_SIDE * np.exp(coded[:, 2:]) / 2
    return np.hstack([centres - halves, centres + halves]).astype(np.float32)


def _tiles(length: int, side: int) -> list[tuple[int, tuple[int, int]]]:
    """Where each tile starts along one axis, and the stretch that it answers for."""
    starts = list(range(0, max(length - _OVERLAP, 1), side - _OVERLAP))
    seams = [0, *(start + _OVERLAP // 2 for start in starts[1:]), -(-length // 16) * 16]
    return [(start, (seams[number], seams[number + 1])) for number, start in enumerate(starts)]


def _copy(tile: Array, whole: Array, stride: int, *axes: tuple[int, tuple[int, int]]) -> None:
    source = [slice((first - start) // stride, (last - start) // stride) for start, (first, last) in axes]
    target = [slice(first // stride, last // stride) for _, (first, last) in axes]
    whole[:, target[0], target[1]] = tile[:, source[0], source[1]]
