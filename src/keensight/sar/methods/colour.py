"""Motion in the colour channels, after the method of the JKU computer vision course."""

from collections.abc import Sequence

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.sar.candidates import mean_nearby
from keensight.sar.integral import Picture
from keensight.sar.methods.anomaly import Anomaly
from keensight.sar.pictures import shrunk
from keensight.sar.scene import Scene

_LEAST_CHANGE = 3.0  # 8-bit levels
_OVER_SURROUNDINGS = 3.5  # multiples of the change nearby
_MOVING_GAIN = 2.0  # what moves needs a colour only half as rare


class Colour(Anomaly):
    """It searches the integral as `Anomaly` does, and the present moment for what moves."""

    name = "colour"

    def maps(self, scene: Scene) -> dict[str, Array]:
        rarity = self.rarity(scene.now, scene.width)
        return {self.name: motion_map(scene, scene.integral, rarity) if scene.integral else rarity}


def motion_map(scene: Scene, integral: Picture, rarity: Array) -> Array:
    """Crowns slide across the ground too, but only in the scene's own colours."""
    return np.minimum(change_map(scene.moments, integral, scene.width), _MOVING_GAIN * rarity)


def change_map(moments: Sequence[Picture], usual: Picture, width: float) -> Array:
    """Where any hue differs from the usual by far more than it does nearby, as swaying and parallax make it."""
    small = shrunk(usual, 0.5)  # enough for a blob of a person's size
    total: Array = np.zeros(small.image.shape[:2], np.float32)
    for moment in (shrunk(each, 0.5) for each in moments):
        blue, green, red = cv2.split(cv2.subtract(moment.image, small.image, dtype=cv2.CV_32F))
        for opponents in (red - green, blue - (red + green) / 2):
            cv2.accumulateSquare(cv2.blur(opponents, (round(0.4 * width) | 1,) * 2), total, moment.valid)
    change: Array = cv2.sqrt(total / len(moments))
    change /= _LEAST_CHANGE + _OVER_SURROUNDINGS * mean_nearby(change, small.valid, 5 * width)
    return cv2.resize(change, usual.image.shape[1::-1])
