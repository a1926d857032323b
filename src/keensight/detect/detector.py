"""The detector: an image in, `Detections` out."""

import logging
from collections.abc import Callable
from functools import partial
from os import PathLike
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from keensight.core.arrays import Array
from keensight.core.boxes import best, one_box_each
from keensight.core.detections import MAX_BOXES, Detections
from keensight.core.errors import ModelError, SettingsError, suggestion
from keensight.core.frame import Frame, Image
from keensight.detect import backends, choice, models
from keensight.detect.blueprint import ModelFile
from keensight.detect.network import Network
from keensight.detect.settings import DEFAULT_MODEL, DetectorSettings
from keensight.detect.tiling import detect_tiled

log = logging.getLogger(__name__)

_shared_networks = WeakValueDictionary[object, Network]()


class Detector:
    """Runs an Ultralytics detection model. Keywords are the fields of `DetectorSettings`. Threads may share one."""

    def __init__(self, model: str | PathLike[str] = DEFAULT_MODEL, *, shared: bool = False, **settings: Any) -> None:
        """`shared` detectors of one model take turns on one network, which runs once on a frame that they share."""
        self.settings = DetectorSettings.parse({"model": str(model), **settings})
        forms = _forms(self.settings)
        ways = choice.fastest(self.settings.backend, forms)
        for name, precision in ways:
            file = forms[precision]()
            self.info = file.blueprint(sparse=True).info
            self.adjust()
            try:
                self._load(file, name, shared=shared)
                break
            except ModelError as error:
                if (name, precision) == ways[-1]:
                    raise
                log.warning("Passing over %s: %s", name, error)
        backend = self._network.backend
        self.imgsz = self._network.imgsz
        self.letterbox = self._network.letterbox
        self.runtime = backend.description
        self.description = (
            f"{file.name} ({len(self.info.names)} classes, {'int8' if self.info.int8 else 'float'}, "
            f"{self.imgsz} px) with {backend.description}"
        )
        log.info("Loaded %s.%s", self.description, self.info.purpose and f" {self.info.purpose}")

    def __call__(self, image: Image | Frame) -> Detections:
        """Detect in a `Frame`, or in an array as OpenCV reads it (BGR, BGRA or grey). The best score comes first."""
        frame = image if isinstance(image, Frame) else Frame(image)
        settings, conf, iou, names = self._selection

        def detect(pixels: Image, token: object = None) -> Detections:
            found, letterbox = self._network.candidates(pixels, frame.order, conf, names, token)
            if self.info.nms_free:
                return letterbox.to_source(best(found, MAX_BOXES))
            return letterbox.to_source(one_box_each(found, iou, MAX_BOXES))

        if settings.tile:
            return detect_tiled(detect, frame.eight_bit(), settings.tile, iou, settings.max_detections)
        return detect(frame.eight_bit(), frame.token).first(settings.max_detections)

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
                raise SettingsError(
                    f"{settings.model} has no class '{name}', which `classes` asks for in a flag, preset or config. "
                    f"{suggestion(name, self.info.names)} --classes sets the list anew."
                )
        wanted = {name.casefold() for name in settings.classes} or known
        return np.array([name if name.casefold() in wanted else None for name in self.info.names], object)

    def _load(self, file: ModelFile, backend_name: str, *, shared: bool) -> None:
        settings = self.settings
        key = file.key, backend_name, settings.threads, settings.imgsz
        network = _shared_networks.get(key) if shared else None
        self._network = network or Network(file, backends.open_backend(backend_name, settings.threads), settings.imgsz)
        # A back end proves itself on its first run, so a GPU is tried even if no warm-up is asked for.
        for size in settings.warmup or ([] if self._network.backend.on_cpu else ["1920x1080"]):
            self._warm_up(*map(int, size.split("x")))
        if shared:
            _shared_networks[key] = self._network

    def _warm_up(self, width: int, height: int) -> None:
        blank = np.zeros((height, width), np.uint8)
        side = self.settings.tile or None
        for view in (blank, blank[:side, :side]):
            self._network.candidates(view, "bgr", 0.5, self._selection[-1])


def _forms(settings: DetectorSettings) -> dict[str, Callable[[], ModelFile]]:
    """The model in each precision that it may run in."""
    forms: dict[str, Callable[[], ModelFile]]
    if settings.model in models.FORMS:
        names = models.FORMS[settings.model]
        forms = {precision: partial(ModelFile, models.locate(name)) for precision, name in names.items()}
    else:
        file = ModelFile(models.locate(settings.model))
        forms = {"int8" if file.blueprint(sparse=True).info.int8 else "float": lambda: file}
    if settings.precision not in ("auto", *forms):
        raise SettingsError(
            f"{settings.model} has no {settings.precision} form. Leave precision unset, or see `keensight export`."
        )
    return {precision: form for precision, form in forms.items() if settings.precision in ("auto", precision)}
