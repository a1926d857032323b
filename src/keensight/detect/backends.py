"""Inference runtimes behind one interface: fill `pixels`, call, and read the outputs before the next call."""

import io
import os
import platform
import threading
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from keensight.core.arrays import Array
from keensight.core.errors import ModelError
from keensight.detect import offline
from keensight.detect.info import INPUT, Shape
from keensight.detect.settings import BackendName
from keensight.io.cache import cache_dir, cached

_PROVIDERS = {
    "tensorrt": "TensorrtExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "onnxruntime": "CPUExecutionProvider",
}
_FIRST_TO_CHAIN = (2026, 5)  # of the OpenVINO releases that were tried. 2025.2 gives wrong boxes.
_usual_threads = 0
_first_array = threading.Lock()  # OpenVINO's bindings deadlock if two threads are the first to ask them for an array


class Session(Protocol):
    pixels: Array

    def __call__(self) -> list[Array]: ...


class Backend(Protocol):
    description: str
    on_cpu: bool
    fuses_activations: bool
    """Whether an int8 convolution and its activation run as one kernel, with no rounding between them."""
    chains_steps: bool
    """Whether that kernel takes a whole row of simple steps."""

    def compile(self, key: str, shape: Shape, trunk: Callable[[], bytes]) -> Session: ...


def candidates(name: BackendName, *, on_cpu: bool = False) -> list[str]:
    """The back ends that this machine has."""
    if name != "auto":
        return [name]
    names = []
    # Looking for the GPU build's library spares a CPU machine the import of a runtime that it will not use.
    runtime = find_spec("onnxruntime")
    if not on_cpu and runtime and runtime.origin and any(Path(runtime.origin).parent.glob("capi/*providers_cuda*")):
        names += ["tensorrt", "cuda"]
    if find_spec("openvino"):
        names.append("openvino")
    return [*names, "onnxruntime"]


def limit_threads(threads: int) -> None:
    """For the back ends of this process that are given no number of their own."""
    global _usual_threads
    _usual_threads = threads


def usable_cores() -> int:
    return _usual_threads or len(os.sched_getaffinity(0))


def open_backend(name: str, threads: int) -> Backend:
    threads = threads or _usual_threads
    return OpenVino(threads) if name == "openvino" else OnnxRuntime(name, threads)


class OpenVino:
    on_cpu = fuses_activations = True

    def __init__(self, threads: int) -> None:
        if not find_spec("openvino"):
            raise ModelError("OpenVINO is not installed. Use --backend auto, or run: pip install openvino")
        runtime = offline.openvino()
        release = tuple(int(part) for part in runtime.__version__.split(".")[:2])
        self.chains_steps = platform.machine() == "x86_64" and release >= _FIRST_TO_CHAIN
        self._core = runtime.Core()
        # Unpinned, so that two nodes on one machine do not settle on the same cores.
        self._config = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
        cpu, abilities, precision = (
            self._core.get_property("CPU", name)
            for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES", "INFERENCE_PRECISION_HINT")
        )
        self._identity = (runtime.__version__, cpu, abilities, self._config)
        self.description = f"OpenVINO on {cpu.strip()} ({precision.get_type_name()})"

    def compile(self, key: str, shape: Shape, trunk: Callable[[], bytes]) -> Session:
        def build() -> bytes:
            blob = io.BytesIO()
            self._core.compile_model(self._core.read_model(trunk()), "CPU", self._config).export_model(blob)
            return blob.getvalue()

        blob = cached((key, shape, self._identity), build)
        return _OpenVinoSession(self._core.import_model(io.BytesIO(blob), "CPU", self._config))


class _OpenVinoSession:
    def __init__(self, compiled: Any) -> None:
        self._request = compiled.create_infer_request()
        with _first_array:
            self.pixels: Array = self._request.get_input_tensor().data[0]

    def __call__(self) -> list[Array]:
        return list(self._request.infer(share_outputs=True).values())


class OnnxRuntime:
    chains_steps = False

    def __init__(self, name: str, threads: int) -> None:
        self._runtime = offline.onnxruntime()
        self._provider = _PROVIDERS[name]
        if self._provider not in self._runtime.get_available_providers():
            raise ModelError(f"This ONNX Runtime has no {name} support. Replace onnxruntime with onnxruntime-gpu.")
        self._threads = threads
        self.on_cpu = name == "onnxruntime"
        self.fuses_activations = not self.on_cpu
        self.description = f"ONNX Runtime on {'the CPU' if self.on_cpu else name}"

    def compile(self, key: str, shape: Shape, trunk: Callable[[], bytes]) -> Session:
        options = self._runtime.SessionOptions()
        options.intra_op_num_threads = self._threads
        options.log_severity_level = 3
        # Otherwise its idle threads spin between frames, on cores that the rest of the robot needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        providers: list[Any] = [self._provider]
        if self._provider == _PROVIDERS["tensorrt"]:
            engines = cache_dir() / "tensorrt" / f"{key}-{shape[0]}x{shape[1]}"
            engines.mkdir(parents=True, exist_ok=True)
            tuning = {"trt_fp16_enable": True, "trt_engine_cache_enable": True, "trt_engine_cache_path": str(engines)}
            providers = [(self._provider, tuning), _PROVIDERS["cuda"]]
        session = self._runtime.InferenceSession(cached((key, shape), trunk), options, providers)
        if self._provider not in session.get_providers():  # it falls back to the CPU with no more than a log line
            raise ModelError(f"{self._provider} did not start. Check the GPU's driver and libraries.")
        session.disable_fallback()
        return _OnnxRuntimeSession(session, shape)


class _OnnxRuntimeSession:
    def __init__(self, session: Any, shape: Shape) -> None:
        self._session = session
        self.pixels: Array = np.empty((*shape, 3), np.uint8)

    def __call__(self) -> list[Array]:
        return self._session.run(None, {INPUT: self.pixels[None]})
