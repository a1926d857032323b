"""The test aircraft's view of the stage. It is rendered beforehand, since the stage is slower than a camera."""

import math

import cv2
import numpy as np

from benchmarks import common
from keensight.core.pose import OPTICAL, Pose
from keensight.sim.plans import GREY, Light
from keensight.sim.rig import Sensor
from keensight.sim.settings import StageSettings
from keensight.sim.stage.scenery import Scenery
from keensight.sim.stage.studio import Studio
from keensight.sim.topics import Motion
from tests.support.aircraft import FOV, state

_MARGIN = 4  # pixels around a box


class StageCamera:
    def __init__(self, size, rate, seconds, delay, seed):
        self.size = size
        self._rate = rate
        self._delay = delay
        settings = StageSettings(seed=seed)
        lens = {"image_size_x": str(size[0]), "image_size_y": str(size[1]), "fov": str(FOV)}
        self._sensor = Sensor("sensor.camera.rgb", "uav/rgb", attributes=lens)
        scenery = Scenery(settings, street=False)
        self._people = [each for each in scenery.around(0, 0)[1] if each.label == "person"]
        folder = common.WORK / f"stage-view-{seed}-{size[0]}-{rate}-{delay}"
        folder.mkdir(exist_ok=True)
        self._files = [folder / f"{number}.png" for number in range(seconds * rate)]
        studio = Studio(settings, scenery, 4)
        studio.arrange(0, 0, [])
        light = Light.drawn(np.random.default_rng(seed), 40)
        for number, file in enumerate(self._files):
            if not file.exists():
                [readings] = studio.read([self._sensor], {"uav": Motion(self._pose(number))}, light, [GREY], number)
                cv2.imwrite(str(file), next(each.data for each in readings if not each.truth))

    def picture(self, seconds):
        return cv2.imread(str(self._files[round((seconds + self._delay) * self._rate)]))

    def person_in(self, box, arrived):
        """East and north of whoever is in this box, in one of the last frames sent before `arrived`."""
        last = math.floor(arrived * self._rate)
        for number in range(last, last - 3, -1):
            to_camera = (self._pose(number) @ OPTICAL).inverse()
            pixels = self._sensor.lens.project(to_camera.apply(np.array([each.place for each in self._people])))
            inside = ((pixels > np.subtract(box[:2], _MARGIN)) & (pixels < np.add(box[2:], _MARGIN))).all(axis=1)
            if inside.any():
                return self._people[inside.argmax()].place[:2]
        return None

    def _pose(self, number):
        (north, east, down), body, (pitch, yaw) = state(number / self._rate - self._delay)
        return Pose.of(east, north, -down, pitch=-math.degrees(pitch), yaw=90 - math.degrees(body[2] + yaw))
