"""Third-party runtimes, imported with their telemetry off. Nothing else may import them first."""

import os
import sys
from importlib import import_module
from types import ModuleType

from keensight.io.cache import cache_dir

_LONGEST_TIMEOUT_S = 86_400


def openvino() -> ModuleType:
    # Importing OpenVINO sends an event unless its telemetry package is missing, in which case it uses a stub.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    return import_module("openvino")


def onnxruntime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    module = import_module("onnxruntime")
    module.disable_telemetry_events()
    return module


def huggingface_hub() -> ModuleType:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    if int(os.environ.get("HF_HUB_ETAG_TIMEOUT") or 0) > _LONGEST_TIMEOUT_S:  # more overflows a socket's timer
        os.environ["HF_HUB_ETAG_TIMEOUT"] = str(_LONGEST_TIMEOUT_S)
    return import_module("huggingface_hub")


def prepare_ultralytics() -> None:
    """Call before Ultralytics is imported: no analytics, no DNS probe, no pip installs, no code from model files."""
    config = cache_dir() / "ultralytics"
    config.mkdir(parents=True, exist_ok=True)
    os.environ.update(
        YOLO_OFFLINE="true",
        YOLO_AUTOINSTALL="false",
        YOLO_VERBOSE="false",
        ULTRALYTICS_SAFE_LOAD="true",
        YOLO_CONFIG_DIR=str(config),
    )
