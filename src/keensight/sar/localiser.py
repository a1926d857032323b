"""The person localiser: an image in, scored boxes out."""

import pkgutil
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from keensight.core.blas import one_blas_thread
from keensight.core.boxes import areas
from keensight.core.detections import Detections
from keensight.core.errors import SettingsError
from keensight.core.frame import Frame, Image
from keensight.sar.candidates import as_scores
from keensight.sar.method_table import METHODS
from keensight.sar.scene import SceneBuilder
from keensight.sar.settings import LocaliserSettings


class Method(Protocol):
    def __init__(self, settings: LocaliserSettings) -> None: ...

    def __call__(self, frame: Frame, scenes: SceneBuilder) -> Detections:
        """Hits in the frame's pixels, as `candidates.hits` makes them."""


class Localiser:
    """Keywords are the fields of `LocaliserSettings`. Give it one camera's `Frame`s in turn, or unrelated arrays."""

    def __init__(self, method: str = "auto", **settings: Any) -> None:
        self.settings = LocaliserSettings.parse({"method": method, **settings})
        self.description = f"the {self.settings.method} localiser"
        self.scenes = SceneBuilder(self.settings)
        method_class: type[Method] = pkgutil.resolve_name(f"keensight.sar.methods.{METHODS[self.settings.method]}")
        self._method = method_class(self.settings)

    def __call__(self, image: Image | Frame) -> Detections:
        frame = image if isinstance(image, Frame) else Frame(image, sequential=False)
        settings = self.settings
        with one_blas_thread():
            found = self._method(frame, self.scenes)
        found = as_scores(replace(found, boxes=found.boxes.clip(0, frame.size * 2).astype(np.float32)))
        return found[(found.scores >= settings.min_score) & (areas(found) > 0)].first(settings.max_hits)

    @property
    def recognised(self) -> str:
        """What kind of picture the last one was taken for, unless an ordinary colour one."""
        return self.scenes.recognised

    def adjust(self, **changes: Any) -> None:
        """Change `min_score` or `max_hits`, from the next image on."""
        for name in changes:
            if name in LocaliserSettings.model_fields and not LocaliserSettings.is_live(name):
                raise SettingsError(f"Setting '{name}' is fixed once the localiser is made. Make a new one.")
        self.settings = self.settings.changed(**changes)

    def restart(self) -> None:
        self.scenes.restart()
