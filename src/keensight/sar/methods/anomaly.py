"""Colours that are rare where they lie."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.detections import Detections
from keensight.core.frame import Frame
from keensight.core.settings import as_colour
from keensight.sar.candidates import blobs
from keensight.sar.integral import Picture
from keensight.sar.rarity import rarity_map
from keensight.sar.scene import Scene, SceneBuilder
from keensight.sar.settings import LocaliserSettings


class Anomaly:
    name = "anomaly"

    def __init__(self, settings: LocaliserSettings) -> None:
        self._clothing = as_colour(settings.clothing) if settings.clothing else None
        self._thread = ThreadPoolExecutor(1)
        # OpenCV builds its colour tables on first use, and can do so while a model loads.
        self._thread.submit(cv2.cvtColor, np.zeros((1, 1, 3), np.uint8), cv2.COLOR_BGR2Lab)

    def __call__(self, frame: Frame, scenes: SceneBuilder) -> Detections:
        scene = scenes.build(frame, grey=False)
        in_integral = self._thread.submit(self._hits, scene.integral, scene.width) if scene.integral else None
        now = blobs(self.maps(scene), scene.width, scene.now.valid)
        larger = scene.hits_at_other_sizes(self.name, self.rarity)
        return scene.fused(now, in_integral.result() if in_integral else None, *larger)

    def maps(self, scene: Scene) -> dict[str, Array]:
        """The evidence at this moment, by method."""
        return {self.name: self.rarity(scene.now, scene.width)}

    def rarity(self, picture: Picture, width: float) -> Array:
        return rarity_map(picture, width, self._clothing)

    def _hits(self, picture: Picture, width: float) -> Detections:
        return blobs({self.name: self.rarity(picture, width)}, width, picture.valid)
