"""A training run's folder, and its final models."""

import zlib
from pathlib import Path

import torch

from keensight.detect import checkpoints, models
from keensight.detect.checkpoints import Yolo
from keensight.io.datasets.dataset import Dataset
from keensight.io.files import atomic, remove, write_atomically
from keensight.robust.job import JobFolder
from keensight.robust.settings import TrainSettings

_RESULTS = ("fixed-examples", "model.pt", "model.onnx")


class RunFolder(JobFolder):
    def __init__(self, path: Path, settings: TrainSettings, *, overwrite: bool) -> None:
        super().__init__(path, _RESULTS, overwrite=overwrite, inputs=[Path(settings.model).expanduser()])
        self.examples, self.pt, self.onnx = (path / name for name in _RESULTS)
        self._settings = settings

    def begin(self, dataset: Dataset) -> None:
        listing = "".join(f"{sample.name}:{len(sample.objects)}," for sample in dataset.samples)
        data = f"{len(dataset.samples)} images ({zlib.crc32(listing.encode(errors='replace')):08x}) of {dataset.names}"
        self.claim({"data": data} | self._settings.model_dump(mode="json"))

    def finish(self, model: Yolo, verdict: str) -> None:
        self.verdict = verdict
        with atomic(self.pt) as scratch:
            checkpoints.save(model.to("cpu", memory_format=torch.contiguous_format), scratch)
        write_atomically(self.onnx, models.onnx_bytes(self.pt))
        remove([self.checkpoint, self.examples])
