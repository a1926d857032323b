"""What the detector needs to know of a model file. It is cached, since importing onnx takes half of a start."""

import hashlib
import io
import json
from dataclasses import asdict, dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from keensight.core.arrays import Array
from keensight.detect import models
from keensight.detect.branches import Branch, Layer
from keensight.detect.info import ModelInfo, Shape
from keensight.io.cache import cached

if TYPE_CHECKING:
    from keensight.detect.graph import Graph


@dataclass(frozen=True, eq=False)
class Blueprint:
    info: ModelInfo
    outputs: list[str]
    """The trunk's."""
    levels: list[list[Branch]]
    fixed_shape: Shape | None
    """The only input that it takes, if there is just one."""


class ModelFile:
    def __init__(self, path: Path) -> None:
        self.name = path.name
        self._data = models.onnx_bytes(path)
        # The cutting code is part of the key, so that an upgrade never meets a model of the old cut.
        self.key = hashlib.sha256(self._data).hexdigest() + _code_digest()
        self.blueprint = cache(self._unpacked)

    def _unpacked(self, *, sparse: bool) -> Blueprint:
        stored = np.load(io.BytesIO(cached(("blueprint", self.key, sparse), partial(self._packed, sparse))))
        plan = json.loads(stored["plan"].item())
        info = {name: tuple(value) if isinstance(value, list) else value for name, value in plan["info"].items()}

        def branch(output: int, layers: list[Any], zero: int) -> Branch:
            return Branch(
                output, tuple(Layer(stored[matrix], stored[bias], kind) for matrix, bias, kind in layers), zero
            )

        model = ModelInfo(**info)  # type: ignore[arg-type]
        levels = [[branch(*each) for each in level] for level in plan["levels"]]
        return Blueprint(model, plan["outputs"], levels, None if plan["resizable"] else model.traced_shape)

    def trunk(self, outputs: list[str], shape: Shape, *, fused: bool, fast_silu: bool) -> bytes:
        from keensight.detect.trunk import build_trunk

        return build_trunk(self._graph, outputs, shape, fused=fused, fast_silu=fast_silu)

    @cached_property
    def _graph(self) -> "Graph":
        from keensight.detect.graph import Graph

        return Graph(self._data, self.name)

    def _packed(self, sparse: bool) -> bytes:
        from keensight.detect.trunk import is_resizable, split_head

        arrays: dict[str, Any] = {}

        def kept(array: Array) -> str:
            arrays[name := str(len(arrays))] = array
            return name

        info = self._graph.info
        (outputs, levels) = split_head(self._graph, sparse=sparse)
        file = io.BytesIO()
        branches = [
            [(b.output, [(kept(e.matrix), kept(e.bias), e.activation) for e in b.layers], b.zero) for b in level]
            for level in levels
        ]
        plan = {"info": asdict(info), "outputs": outputs, "levels": branches}
        np.savez(file, plan=json.dumps(plan | {"resizable": is_resizable(self._graph, outputs)}), **arrays)
        return file.getvalue()


@cache
def _code_digest() -> str:
    names = ("blueprint", "branches", "fast_silu", "graph", "half", "info", "trunk")
    files = (Path(__file__).with_stem(name) for name in names)
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
