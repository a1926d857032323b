"""A training run's folder: its checkpoint, log and final models."""

import json
import zlib
from pathlib import Path
from typing import Any

import torch

from keensight.detect import checkpoints, models
from keensight.detect.checkpoints import Yolo
from keensight.errors import KeensightError
from keensight.io.datasets.dataset import Dataset
from keensight.io.files import atomic, refuse_existing, remove, write_atomically
from keensight.robust.settings import TrainSettings

FORMAT_VERSION = 1
_MAY_CHANGE = ("device", "checkpoint_seconds", "epochs", "minutes")


class RunFolder:
    def __init__(self, path: Path, settings: TrainSettings, *, overwrite: bool) -> None:
        self.checkpoint, self.log, self.examples = path / "checkpoint.ckpt", path / "log.jsonl", path / "fixed-examples"
        self.pt, self.onnx, self.recipe = path / "model.pt", path / "model.onnx", path / "recipe.json"
        self._settings, self._overwrite = settings, overwrite
        self._results = [self.pt, self.onnx, self.checkpoint, self.log, self.recipe, self.examples]
        self.resuming = self.recipe.exists() and not self.onnx.exists() and not overwrite
        if not self.resuming:
            refuse_existing(self._results, overwrite=overwrite, inputs=[Path(settings.model).expanduser()])

    def begin(self, dataset: Dataset) -> None:
        """Claim the folder, or make sure that the run in it is this one."""
        listing = "".join(f"{sample.name}:{len(sample.objects)}," for sample in dataset.samples)
        data = f"{len(dataset.samples)} images ({zlib.crc32(listing.encode(errors='replace')):08x}) of {dataset.names}"
        recipe = {"format_version": FORMAT_VERSION, "data": data} | self._settings.model_dump(mode="json")
        if self.resuming:
            for name, before in json.loads(self.recipe.read_bytes()).items():
                if name not in _MAY_CHANGE and recipe.get(name) != before:
                    raise KeensightError(
                        f"{self.recipe.parent} holds a run whose {name} is {before}, not {recipe.get(name)}. "
                        "Repeat its settings to resume it, choose another --out, or pass --overwrite."
                    )
        else:
            remove(self._results)
        write_atomically(self.recipe, json.dumps(recipe, indent=1).encode())

    def load(self) -> dict[str, Any] | None:
        if not self.checkpoint.exists():
            return None
        try:
            return torch.load(self.checkpoint, map_location="cpu", weights_only=True)
        except Exception as error:  # a damaged pickle can raise anything
            raise KeensightError(f"{self.checkpoint} is damaged. Delete it to start the run again.") from error

    def save(self, state: dict[str, Any], lines: list[dict[str, float]]) -> None:
        """The log is rewritten with the checkpoint, so that a resumed run repeats none of its lines."""
        with atomic(self.checkpoint) as scratch:
            torch.save(state | {"format_version": FORMAT_VERSION, "log": lines}, scratch)
        write_atomically(
            self.log, "".join(json.dumps({"format_version": FORMAT_VERSION} | line) + "\n" for line in lines).encode()
        )

    def finish(self, model: Yolo) -> None:
        with atomic(self.pt) as scratch:
            checkpoints.save(model.to("cpu", memory_format=torch.contiguous_format), scratch)
        write_atomically(self.onnx, models.onnx_bytes(self.pt))
        remove([self.checkpoint, self.examples])
