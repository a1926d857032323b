"""A training run's folder, and its final models."""

import logging
import zlib
from collections.abc import Sequence
from pathlib import Path

import torch

from keensight.core.errors import ModelError
from keensight.core.frame import Frame
from keensight.detect import checkpoints, models
from keensight.detect.checkpoints import Yolo
from keensight.detect.export import export
from keensight.io.atomic import write_atomically
from keensight.io.datasets.dataset import Dataset, Sample
from keensight.io.outputs import paths_among
from keensight.io.sampling import spread
from keensight.robust.job import CHECKPOINT, JobFolder
from keensight.robust.settings import TrainSettings

log = logging.getLogger(__name__)

EXAMPLES = "fixed-examples"
_INT8 = "model-int8.onnx"
_PT = "model.pt"
_ONNX = "model.onnx"
_CALIBRATION_IMAGES = 64


class RunFolder(JobFolder):
    def __init__(self, path: Path, data: Path, settings: TrainSettings, *, overwrite: bool) -> None:
        inputs = [data, *paths_among(settings.given())]
        wanted = {EXAMPLES: settings.fixed_examples, _INT8: settings.int8}
        skipped = [name for name in wanted if not wanted[name]]
        super().__init__(
            path, "train", (EXAMPLES, _INT8, _PT, _ONNX), overwrite=overwrite, inputs=inputs, skipped=skipped
        )
        self.int8 = path / _INT8
        self.pt = path / _PT
        self.onnx = path / _ONNX
        self.verdict = ""
        """How good the weights are."""
        self._settings = settings

    def claim_for(self, dataset: Dataset) -> None:
        listing = "".join(f"{sample.name}:{len(sample.objects)}," for sample in dataset.samples)
        data = f"{len(dataset.samples)} images ({zlib.crc32(listing.encode(errors='replace')):08x}) of {dataset.names}"
        self.claim({"data": data} | self._settings.model_dump(mode="json"))

    def finish(self, model: Yolo, samples: Sequence[Sample]) -> None:
        """`samples` are what int8 is calibrated on."""
        checkpoints.save(model.to("cpu", memory_format=torch.contiguous_format), self.work / _PT)
        write_atomically(self.work / _ONNX, models.onnx_bytes(self.work / _PT))
        if self._settings.int8:
            frames = (Frame(sample.read()) for sample in spread(samples, _CALIBRATION_IMAGES))
            try:
                export(str(self.work / _ONNX), self.work / _INT8, calibration=frames, overwrite=True)
            except ModelError as error:
                log.warning("There is no int8 model: %s", error)
        self.commit(discard=(CHECKPOINT, EXAMPLES))
