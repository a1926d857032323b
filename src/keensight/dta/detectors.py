"""The detectors that a pattern is scored on: Ultralytics models as they are deployed, and DETR for transfer."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from keensight.core.boxes import nms
from keensight.core.detections import MAX_BOXES, Detections
from keensight.core.errors import ModelError, require_extra
from keensight.core.frame import Frame, Image
from keensight.detect import offline
from keensight.detect.detector import Detector
from keensight.dta.search import vehicle_classes
from keensight.dta.settings import DETR
from keensight.io.files import user_path
from keensight.robust.compute import fast_dtype
from keensight.robust.metrics import MAP_CONF

log = logging.getLogger(__name__)

_DETR_REPOSITORY = "facebook/detr-resnet-50"
_DETR_SIDES = {"shortest_edge": 480, "longest_edge": 853}  # the least that it was trained at


class VehicleFinder:
    """Gives the detections in an RGB image, best first, with the vehicle's classes under one label."""

    def __init__(self, model: str, imgsz: int, classes: Sequence[str], device: torch.device) -> None:
        self.name = "/".join(Path(model).parts[-2 if Path(model).stem == "model" else -1 :])  # as training names them
        self._wanted = classes
        self._detect: Any
        if model == DETR or user_path(model).is_dir():
            self._detect = _Transformer(_DETR_REPOSITORY if model == DETR else str(user_path(model)), device)
        else:
            self._detect = Detector(model, imgsz=imgsz, conf=MAP_CONF, max_detections=MAX_BOXES, warmup=())

    def __call__(self, rgb: Image, label: str) -> Detections:
        classes = vehicle_classes(self._detect.labels, self._wanted, label)
        found = self._detect(Frame(rgb, order="rgb")).upright()
        others = np.where(found.labels == label, f"{label} (not counted)", found.labels)
        found = replace(found, labels=np.where(np.isin(found.labels, classes), label, others))
        return nms(found, 0.7, len(found)) if len(classes) > 1 else found


class _Transformer:
    def __init__(self, name: str, device: torch.device) -> None:
        require_extra("transfer", "DETR")
        offline.huggingface_hub()
        import transformers

        transformers.logging.set_verbosity_error()
        log.info("Loading %s.", name)
        safe: dict[str, Any] = {"trust_remote_code": False}
        try:
            self._processor = transformers.AutoImageProcessor.from_pretrained(name, size=_DETR_SIDES, **safe)
            model = transformers.AutoModelForObjectDetection.from_pretrained(name, use_safetensors=True, **safe)
        except Exception as error:  # the hub client lets its HTTP library's errors through
            raise ModelError(
                f"Cannot load {name} ({type(error).__name__}). On a connected machine, run `hf download "
                f"{_DETR_REPOSITORY} --local-dir detr-model`, and pass that folder with --transfer."
            ) from error
        self._model = model.to(device, memory_format=torch.channels_last).eval()
        self._device = device
        self.labels = [model.config.id2label[number] for number in range(len(model.config.id2label))]

    @torch.no_grad()
    def __call__(self, frame: Frame) -> Detections:
        inputs = self._processor(images=frame.image, return_tensors="pt").to(self._device)
        with torch.autocast(self._device.type, torch.bfloat16, enabled=fast_dtype(self._device) == torch.bfloat16):
            outputs = self._model(**inputs)
        outputs.logits = outputs.logits.float()
        outputs.pred_boxes = outputs.pred_boxes.float()
        [answer] = self._processor.post_process_object_detection(outputs, MAP_CONF, [frame.size[::-1]])
        boxes, scores, numbers = (answer[part].cpu().numpy() for part in ("boxes", "scores", "labels"))
        return Detections(boxes, scores, np.array(self.labels, object)[numbers])[np.argsort(-scores)]
