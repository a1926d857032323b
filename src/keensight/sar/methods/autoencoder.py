"""A trained autoencoder at work: what it cannot rebuild is a candidate. It needs no torch."""

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.detections import Detections
from keensight.core.errors import ModelError
from keensight.core.frame import Frame, Image
from keensight.detect import offline
from keensight.io.files import user_path
from keensight.sar.candidates import blobs
from keensight.sar.integral import Picture
from keensight.sar.scene import SceneBuilder
from keensight.sar.settings import LocaliserSettings

FILE = "autoencoder.onnx"
USUAL_KEY = "keensight_usual"
THRESHOLD_KEY = "keensight_threshold"
_MAX_BYTES = 16 << 20


class Autoencoder:
    def __init__(self, settings: LocaliserSettings) -> None:
        name = settings.autoencoder
        path = user_path(name)
        remedy = f"Train one with `keensight sar FOOTAGE --method autoencoder --out DIR`, and give DIR/{FILE}."
        if not name or not path.is_file() or path.stat().st_size > _MAX_BYTES:
            raise ModelError(f"The autoencoder method needs its file as 'autoencoder', not '{name}'. {remedy}")
        try:
            self._session = offline.onnxruntime().InferenceSession(
                path.read_bytes(), providers=["CPUExecutionProvider"]
            )
            notes = self._session.get_modelmeta().custom_metadata_map
            self._usual = float(notes[USUAL_KEY])
            self._threshold = float(notes[THRESHOLD_KEY])
        except Exception:  # the runtime has no one error type
            raise ModelError(f"{path} is damaged, or is not one of Keensight's autoencoders. {remedy}") from None

    def __call__(self, frame: Frame, scenes: SceneBuilder) -> Detections:
        scene = scenes.build(frame, grey=False)
        now = blobs({"autoencoder": self.difference(scene.now)}, scene.width, scene.now.valid)
        larger = scene.hits_at_other_sizes("autoencoder", lambda picture, _: self.difference(picture))
        return scene.fused(now, None, *larger)

    def difference(self, picture: Picture) -> Array:
        """The difference map, on which 1 is the threshold."""
        height, length = picture.image.shape[:2]
        padded = cv2.copyMakeBorder(picture.image, 0, -height % 4, 0, -length % 4, cv2.BORDER_REPLICATE)
        difference = self._session.run(None, {"image": as_input(padded[None])})[0][0, 0, :height, :length]
        return (difference - self._usual) / (self._threshold - self._usual)


def as_input(images: Image) -> Array:
    return images.transpose(0, 3, 1, 2) / np.float32(255)
