"""The person localiser: an image in, scored boxes out."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from keensight.detect.detector import Detector
from keensight.detect.overlap import areas, intersections
from keensight.detections import MAX_BOXES, Array, Detections
from keensight.errors import FrameError, SettingsError
from keensight.frame import Frame, Image
from keensight.sar import candidates, pictures
from keensight.sar.anomaly import rarity_map
from keensight.sar.autoencoder import Autoencoder
from keensight.sar.colour import change_map, course_steps
from keensight.sar.integral import IntegralFrame, Picture, mean_of
from keensight.sar.pictures import WORKING_WIDTH
from keensight.sar.settings import LocaliserSettings, Method
from keensight.sar.thermal import warm_blobs
from keensight.sar.window import Window
from keensight.settings import as_colour

_PEOPLE = ("pedestrian", "people", "person")
_VEHICLES = ("car", "van", "truck", "bus")
_SURE_PERSON, _SURE_VEHICLE = 0.4, 0.3  # the helper's scores
_HELPER_IOU = 0.7  # those scores were chosen with it
_ON_VEHICLE = 0.3
_SMEAR = 5.0  # person widths over which a walker is drawn out in the window's integral
_MOVING_GAIN = 2.0  # what moves needs a colour only half as rare
_LESS_LIKELY = 0.6  # the weight of a size that is only a second guess


class Localiser:
    """Keywords are the fields of `LocaliserSettings`. Give it one camera's `Frame`s in turn, or unrelated arrays."""

    def __init__(self, method: Method = "auto", **settings: Any) -> None:
        self.settings = LocaliserSettings.parse({"method": method, **settings})
        method = self.settings.method
        self.description = f"the {method} localiser"
        self._clothing = as_colour(self.settings.clothing) if self.settings.clothing else None
        self._window = Window(self.settings.window, by_poses=self.settings.align == "auto")
        self._scale, self._beside = 1.0, ThreadPoolExecutor(2)
        if method != "thermal":  # OpenCV builds its colour tables on first use, and can do so while the model loads
            self._beside.submit(cv2.cvtColor, np.zeros((1, 1, 3), np.uint8), cv2.COLOR_BGR2Lab)
        self._helper: Detector | None = None
        self._autoencoder = Autoencoder(self.settings.autoencoder) if method == "autoencoder" else None
        if method == "auto" and self.settings.helper != "none":
            faintest = candidates.FAINTEST * _SURE_PERSON
            self._helper = Detector(
                self.settings.helper, conf=faintest, iou=_HELPER_IOU, max_detections=MAX_BOXES, warmup=()
            )
        self.width = WORKING_WIDTH
        """A person's width in the last frame's pixels."""
        self.step: Array | None = None
        """The homography from the frame before to the last, if they could be aligned."""

    def __call__(self, image: Image | Frame) -> Detections:
        frame, settings = image if isinstance(image, Frame) else Frame(image, sequential=False), self.settings
        grey = settings.method == "thermal" or (settings.method == "auto" and self._may_be_thermal(frame))
        known = settings.person_pixels or pictures.known_width(frame)
        widths = ([known, 1.4 * known] if grey else [known]) if known else pictures.likely_widths(frame, grey=grey)
        self.width, before = widths[0], self._scale
        # In steps, so that a change of height seldom changes the size that is worked at.
        self._scale = min(1, 2 ** (round(4 * math.log2(WORKING_WIDTH / widths[0])) / 4))
        consults = not grey and not isinstance(frame, IntegralFrame)
        seen = self._beside.submit(self._helper, frame) if self._helper and consults else None
        if settings.method == "course":
            found = self._course(frame)
        else:
            found = self._search(frame, [width * self._scale for width in widths], grey)
            step = self._window.step
            self.step = (
                None if step is None else np.diag([1 / self._scale] * 2 + [1]) @ step @ np.diag([before] * 2 + [1])
            )
        if seen:
            found = self._consult(seen.result(), found)
        found = candidates.as_scores(replace(found, boxes=found.boxes.clip(0, frame.size * 2).astype(np.float32)))
        return found[(found.scores >= settings.min_score) & (areas(found) > 0)].first(settings.max_hits)

    def adjust(self, **changes: Any) -> None:
        """Change `min_score` or `max_hits`, from the next image on."""
        for name in (name for name in changes if name in LocaliserSettings.model_fields):
            if not LocaliserSettings.is_live(name):
                raise SettingsError(f"Setting '{name}' is fixed once the localiser is made. Make a new one.")
        self.settings = self.settings.changed(**changes)

    def restart(self) -> None:
        self._window.clear()

    def _may_be_thermal(self, frame: Frame) -> bool:
        return self.settings.grey_is_thermal and not frame.colour_lost and pictures.is_grey(frame)

    def _course(self, frame: Frame) -> Detections:
        if not isinstance(frame, IntegralFrame) or frame.size != (1024, 1024) or frame.moments[0].image.ndim != 3:
            raise FrameError("The course's steps take only its own 1024×1024 colour samples. Use --method colour.")
        return course_steps([Picture(m.image, whole) for m, whole in zip(frame.moments, frame.complete, strict=True)])

    def _search(self, frame: Frame, widths: Sequence[float], grey: bool) -> Detections:
        """The frame as it is, the integral over time, and what moves between them."""
        lens = None
        if isinstance(frame, IntegralFrame):
            moments = [pictures.shrunk(pictures.converted(each, grey=grey), self._scale) for each in frame.moments]
            now, integral = moments[len(moments) // 2], mean_of(moments) if len(moments) > 1 else None
        else:
            now = Picture(pictures.as_picture(frame, self._scale, grey=grey))
            if self.settings.window and frame.intrinsics and frame.intrinsics.distorted:
                lens = frame.intrinsics.resized(now.image.shape[1::-1])
                straight = lens.straightened()
                now, frame = Picture(*lens.undistorted(now.image, None, straight)), replace(frame, intrinsics=straight)
            moments, integral = [now], self._window.add(now, frame, widths[0])
        if grey:
            lists = [self._warm(picture, frame, widths) for picture in (now, integral) if picture]
        else:
            lists = self._coloured(now, moments, integral, widths)
        if integral and not self._autoencoder and not isinstance(frame, IntegralFrame):
            lists[1] = _without_smears(lists[1], lists[0], widths[0])
        found = candidates.fuse(lists, widths[0])
        if lens:
            found = replace(found, boxes=lens.project(straight.rays(found.boxes)).reshape(-1, 4).astype(np.float32))
        return found.scaled(frame.size[0] / now.image.shape[1], frame.size[1] / now.image.shape[0])

    def _warm(self, picture: Picture, frame: Frame, widths: Sequence[float]) -> Detections:
        heat = replace(picture, image=-picture.image) if self.settings.black_hot else picture
        return Detections.join([warm_blobs(heat, width, upright=not pictures.looks_down(frame)) for width in widths])

    def _coloured(
        self, now: Picture, moments: Sequence[Picture], integral: Picture | None, widths: Sequence[float]
    ) -> list[Detections]:
        """The hits at this moment, in the integral, and at the other sizes."""
        method, width = self.settings.method, widths[0]

        def rarity(picture: Picture, own_width: float) -> Array:
            if self._autoencoder:
                return self._autoencoder(picture)
            return rarity_map(picture, own_width, self._clothing)

        def in_integral(picture: Picture) -> Detections:
            return candidates.blobs(rarity(picture, width), width, picture.valid)

        averaged = self._beside.submit(in_integral, integral) if integral and not self._autoencoder else None
        evidence = rarity(now, width)
        if integral and method in ("auto", "colour"):
            # Crowns slide across the ground too, but only in the scene's own colours.
            moving = np.minimum(change_map(moments, integral, width), _MOVING_GAIN * evidence)
            evidence = moving if method == "colour" else np.maximum(evidence, moving)
        lists = [candidates.blobs(evidence, width, now.valid)]
        for scale in (WORKING_WIDTH / other for other in widths[1:]):
            small = pictures.shrunk(now, scale)
            found = candidates.blobs(_LESS_LIKELY * rarity(small, WORKING_WIDTH), WORKING_WIDTH, small.valid)
            lists.append(found.scaled(1 / scale, 1 / scale))
        return [lists[0], *([averaged.result()] if averaged else []), *lists[1:]]

    def _consult(self, seen: Detections, found: Detections) -> Detections:
        """The detector's people are hits too. A hit on one of its vehicles is most likely a lamp or the paint."""
        vehicles = seen[np.isin(seen.labels, _VEHICLES) & (seen.scores >= _SURE_VEHICLE)]
        own = areas(found)[:, None]  # a "vehicle" little larger than its hit may well be the person
        on_vehicle = ((intersections(found, vehicles) > 0.5 * own) & (areas(vehicles) > 2.5 * own)).any(axis=1)
        found = replace(found, scores=found.scores * np.where(on_vehicle, _ON_VEHICLE, 1).astype(np.float32))
        persons = seen[np.isin(seen.labels, _PEOPLE)]
        lists = [found, candidates.people(persons.upright().boxes, persons.scores / _SURE_PERSON)]
        return candidates.fuse(lists, self.width)


def _without_smears(faint: Detections, present: Detections, width: float) -> Detections:
    gaps = np.linalg.norm(faint.centres[:, None] - present.centres[None], axis=-1)
    trails = (gaps > width) & (gaps < _SMEAR * width) & (present.scores > np.maximum(faint.scores[:, None], 1))
    return faint[np.flatnonzero(~trails.any(axis=1) | (gaps <= width).any(axis=1))]
