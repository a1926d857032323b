"""The detector: an image in, `Detections` out."""

import logging
import threading
from os import PathLike
from typing import Any

import numpy as np

from keensight.core.arrays import Array
from keensight.core.boxes import best, one_box_each
from keensight.core.detections import MAX_BOXES, Detections
from keensight.core.errors import ModelError, SettingsError, suggestion
from keensight.core.frame import Frame, Image
from keensight.detect import backends, models
from keensight.detect.blueprint import ModelFile
from keensight.detect.network import Network
from keensight.detect.settings import DEFAULT_MODEL, DetectorSettings
from keensight.detect.tiling import detect_tiled

log = logging.getLogger(__name__)


class Detector:
    """Runs an Ultralytics detection model. Keywords are the fields of `DetectorSettings`. Threads may share one."""

    def __init__(self, model: str | PathLike[str] = DEFAULT_MODEL, **settings: Any) -> None:
        self.settings = DetectorSettings.parse({"model": str(model), **settings})
        path = models.locate(self.settings.model)
        file = ModelFile(path)
        self.info = file.blueprint(sparse=True).info
        self.adjust()
        self._lock = threading.Lock()
        names = backends.candidates(self.settings.backend)
        for name in names:
            try:
                backend = backends.open_backend(name, self.settings.threads)
                self._network = Network(file, backend, self.settings.imgsz)
                # A back end proves itself on its first run, so a GPU is tried even if no warm-up is asked for.
                for size in self.settings.warmup or ([] if backend.on_cpu else ["1920x1080"]):
                    self._warm_up(*map(int, size.split("x")))
                break
            except ModelError as error:
                if name == names[-1]:
                    raise
                log.warning("Passing over %s: %s", name, error)
        self.imgsz = self._network.imgsz
        self.letterbox = self._network.letterbox
        self.runtime = backend.description
        self.description = (
            f"{path.name} ({len(self.info.names)} classes, {'int8' if self.info.int8 else 'float'}, "
            f"{self.imgsz} px) with {backend.description}"
        )
        log.info("Loaded %s.%s", self.description, self.info.purpose and f" {self.info.purpose}")

    def __call__(self, image: Image | Frame) -> Detections:
        """Detect in a `Frame`, or in an array as OpenCV reads it (BGR, BGRA or grey). The best score comes first."""
        frame = image if isinstance(image, Frame) else Frame(image)
        settings, conf, iou, names = self._selection

        def detect(pixels: Image) -> Detections:
            with self._lock:
                found, letterbox = self._network.candidates(pixels, frame.order, conf, names)
            if self.info.nms_free:
                return letterbox.to_source(best(found, MAX_BOXES))
            return letterbox.to_source(one_box_each(found, iou, MAX_BOXES))

        if settings.tile:
            return detect_tiled(detect, frame.eight_bit(), settings.tile, iou, settings.max_detections)
        return detect(frame.eight_bit()).first(settings.max_detections)

    def adjust(self, **changes: Any) -> None:
        """Change `conf`, `iou`, `classes` or `max_detections`, from the next image on."""
        settings: DetectorSettings = self.settings.changed(**changes)
        for name in changes:
            if not settings.is_live(name):
                raise SettingsError(f"Setting '{name}' is fixed once the model is loaded. Make a new Detector.")
        conf = self.info.conf if settings.conf is None else settings.conf
        iou = self.info.iou if settings.iou is None else settings.iou
        self._selection = (settings, conf, iou, self._reported_names(settings))
        self.settings = settings
        self.conf = conf
        self.iou = iou

    @property
    def labels(self) -> list[str]:
        """The classes that it reports."""
        return [name for name in self._selection[-1] if name is not None]

    def _reported_names(self, settings: DetectorSettings) -> Array:
        known = {name.casefold() for name in self.info.names}
        for name in settings.classes:
            if name.casefold() not in known:
                raise SettingsError(f"The model has no class '{name}'. {suggestion(name, self.info.names)}")
        wanted = {name.casefold() for name in settings.classes} or known
        return np.array([name if name.casefold() in wanted else None for name in self.info.names], object)

    def _warm_up(self, width: int, height: int) -> None:
        blank = np.zeros((height, width), np.uint8)
        side = self.settings.tile or None
        for view in (blank, blank[:side, :side]):
            self._network.candidates(view, "bgr", 0.5, self._selection[-1])
