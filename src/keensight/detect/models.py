"""From what the user calls a model to the bytes of an ONNX file."""

import hashlib
import logging
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from keensight.core.errors import ModelError, require_extra
from keensight.detect import offline
from keensight.io.cache import cache_dir, cached
from keensight.io.files import user_path

log = logging.getLogger(__name__)

SHIPPED = Path(__file__).parents[1] / "models"
MAX_MODEL_BYTES = 1 << 30
FORMS = {
    # The files that a shipped model's name stands for. Those of one name are equally accurate.
    "aerial": {"float": "aerial", "int8": "aerial-int8"},
    "aerial-fast": {"float": "aerial-fast-float", "int8": "aerial-fast"},
    "aerial-robust": {"float": "aerial-robust", "int8": "aerial-robust-int8"},
}
_HUB_TIMEOUT_S = 8
_HUB_REPOSITORIES = {r"yolo11[nsmlx](-obb)?": "Ultralytics/YOLO11", r"yolov8[nsmlx]": "Ultralytics/YOLOv8"}


def shipped_detectors() -> list[str]:
    return [file.stem for file in sorted(SHIPPED.glob("*.onnx")) if file.stem != "search"]


def locate(model: str) -> Path:
    """The model's file, downloaded first if it is a hub name that is not yet in the cache."""
    path = user_path(model)
    if path.is_file():
        if path.suffix.lower() not in (".pt", ".onnx"):
            raise ModelError(f"{path} is not a .pt or .onnx file. Pass an Ultralytics detection model.")
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise ModelError(f"{path} is over the limit of {MAX_MODEL_BYTES >> 30} GiB. Use a smaller model.")
        return path
    shipped = {file.stem: file for file in sorted(SHIPPED.glob("*.onnx"))}
    if model in shipped:
        return shipped[model]
    name = model.removesuffix(".pt")
    for pattern, repository in _HUB_REPOSITORIES.items():
        if re.fullmatch(pattern, name):
            return _download(repository, f"{name}.pt")
    raise ModelError(
        f"There is no model file '{model}'. Pass a .pt or .onnx file, a hub name such as yolo11n, or a shipped model: "
        f"{', '.join(shipped_detectors())}."
    )


def onnx_bytes(path: Path) -> bytes:
    """The model as ONNX. A checkpoint is converted once."""
    data = path.read_bytes()
    if path.suffix.lower() == ".onnx":
        return data

    def build() -> bytes:
        log.info("Converting %s to ONNX; this happens once.", path.name)
        return convert(path, ".onnx")

    return cached(("onnx", hashlib.sha256(data).hexdigest()), build)


def convert(source: Path, suffix: str) -> bytes:
    """Convert between .pt and .onnx in a child process, so that torch's memory and patches stay out of this one."""
    require_extra("train", f"Converting {source.name} (an exported .onnx file would run as it is)")
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder, f"model{suffix}")
        refusal = Path(folder, "refusal")
        # The child starts in the empty folder, where `-m` finds no stray module to import.
        command = [sys.executable, "-m", "keensight.detect.convert", str(source.absolute()), str(target), str(refusal)]
        child = subprocess.run(command, capture_output=True, text=True, cwd=folder, check=False)
        if refusal.exists():
            raise ModelError(refusal.read_text())
        if child.returncode:
            reason = (child.stderr.strip().splitlines() or [f"status {child.returncode}"])[-1]
            raise ModelError(f"Converting {source} failed ({reason}). Check that Ultralytics can run this model.")
        return target.read_bytes()


def _download(repository: str, filename: str) -> Path:
    folder = cache_dir() / "hub"
    if not (folder / filename).is_file():
        require_extra("train", f"The hub model {filename} (an exported .onnx file would run as it is)")
        log.info("Downloading %s from %s.", filename, repository)
        try:
            hub = offline.huggingface_hub()
            # The download itself would try again for half a minute.
            hub.get_hf_file_metadata(hub.hf_hub_url(repository, filename), timeout=_HUB_TIMEOUT_S)
            hub.hf_hub_download(repository, filename, local_dir=folder)
        except Exception as error:  # the hub client lets its HTTP library's errors through
            raise ModelError(
                f"Cannot download {filename} from the model hub ({type(error).__name__}). On a connected machine, "
                f"get https://huggingface.co/{repository}/resolve/main/{filename} and pass the file: "
                f"--model {filename}"
            ) from error
    return folder / filename
