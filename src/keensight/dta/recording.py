"""A bag's views of the target: colour, semantic, depth, camera_info and TF, paired by stamp."""

import json
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from keensight.core.errors import FrameError, SourceError, suggestion
from keensight.core.frame import Frame, Image, three_channels
from keensight.core.history import History
from keensight.core.position import NoPositionError
from keensight.core.samples import Paint, SideImage
from keensight.core.synchroniser import Patience
from keensight.core.telemetry import Telemetry
from keensight.dta.settings import BagSettings
from keensight.dta.views import NoViewError, View, find_target, tags_in
from keensight.io.bags.bag import Bag, storage_files
from keensight.io.bags.camera import PAINT, BagCamera
from keensight.io.ros import msg_types
from keensight.io.ros import telemetry_topics as roles
from keensight.io.ros.camera_topics import is_same_topic, namespace_of, side_cameras
from keensight.io.ros.image_decoder import Picture
from keensight.io.settings import TelemetrySettings
from keensight.sim.plans import GREY, REPAINTS, Colour
from keensight.sim.record import PLAN_NOTE

log = logging.getLogger(__name__)

_PATIENCE = Patience(math.inf, 12)  # a simulator's step can take any time
_POSE_TIMEOUT_S = 0.1
_SAME_TICK_S = 0.001  # bridges round one tick's time differently for each sensor
_BESIDE = "beside the colour camera, with its pose, size and field of view"


@dataclass
class _Moment:
    """What belongs to one stamp."""

    colour: Picture
    others: dict[str, SideImage | None]
    paint: Colour | None


class Recording:
    def __init__(self, path: Path, settings: BagSettings) -> None:
        if not (path.exists() and storage_files(path)):
            raise SourceError(f"{path} is not a bag. Record one: keensight sim record repaint --out {path}")
        self.path = path
        self._settings = settings
        self._bag = Bag(path, log.warning)
        self._camera = BagCamera(self._bag, path, settings.topic)
        self.topic = self._camera.topic
        self._side_topics = self._find_side_cameras()
        filled = {roles.role_of(*each) for each in self._camera.telemetry_topics.items()}
        self._require("semantic" in self._side_topics, "semantic images", "sensor.camera.semantic_segmentation")
        self._require(roles.CAMERA_INFO in filled, f"{namespace_of(self.topic)}/camera_info")
        self._require(roles.TF in filled or roles.TF_STATIC in filled, "/tf", "sensor.pseudo.tf")
        self._paint_topic = f"/carla/{settings.target.strip('/')}/paint"
        self.has_repaints = self._bag.msg_types.get(self._paint_topic) == msg_types.COLOUR
        self.has_depth = "depth" in self._side_topics
        self.poses = max(1, self._bag.topics[self.topic].messages // (len(REPAINTS) if self.has_repaints else 1))
        self.plan: dict[str, Any] = json.loads(self._bag.notes.get(PLAN_NOTE, "{}"))
        """The settings of our recorder, if it made the bag."""
        self.fingerprint = f"{self.poses} poses in {sum(file.stat().st_size for file in storage_files(path))} bytes"
        self.on_stage = bool(self.plan) and not self.plan["in_carla"]

    def require_depth(self) -> None:
        self._require(self.has_depth, "depth images, which --method triplanar needs", "sensor.camera.depth")

    def require_repaints(self) -> None:
        if not self.has_repaints:
            raise SourceError(
                f"{self.path} has no /carla/{self._settings.target}/paint, so it holds no repaints to learn from. "
                "Record them: keensight sim record repaint --out BAG, with --carla HOST:PORT for CARLA."
            )

    def held_out(self, number: int) -> bool:
        """Whether a pose is kept for scoring. The stage can render new ones. A drive's neighbours are too alike."""
        stretch = 1 if self.plan else math.ceil(self.poses / 35)
        return not self.on_stage and number // stretch % 7 == 3

    def views(self, *, held_out: bool | None = None, limit: int = 0) -> Iterator[View]:
        """Those that show the target, of all poses or of one part. Only those that are wanted are decoded."""
        wanted = [number for number in range(self.poses) if held_out in (None, self.held_out(number))]
        count = min(len(wanted), limit or self._settings.views)
        chosen = {wanted[index * len(wanted) // count] for index in range(count)}
        telemetry = Telemetry()
        reasons = Counter[str]()
        found = 0
        for number, frames in enumerate(self._poses(telemetry)):
            if number in chosen:
                try:
                    view = self._view(frames, telemetry)
                except (NoViewError, NoPositionError, FrameError) as reason:
                    reasons[str(reason).rstrip(".")] += 1
                else:
                    found += 1
                    yield view
        why = "; ".join(f"{reason} ({times})" for reason, times in reasons.most_common(3)) or "it has too few frames"
        if not found:
            raise SourceError(
                f"{self.path} has no usable view of '{self._settings.target}': {why}. "
                "Name the vehicle to paint with --target, and record it from a camera that is not on it."
            )
        if reasons:
            log.warning("Left out %d of %d views: %s.", reasons.total(), count, why)

    def _find_side_cameras(self) -> dict[str, str]:
        """The topic of each content."""
        images = self._camera.image_topics
        found = {}
        for content in ("semantic", "depth", "instance"):
            if named := getattr(self._settings, f"{content}_topic", ""):
                fitting = [topic for topic in images if is_same_topic(topic, named)]
                if not fitting:
                    raise SourceError(f"{self.path} has no images on {named}. {suggestion(named, images)}")
            else:
                fitting = side_cameras(images, self.topic, content)
            if len(fitting) == 1:
                found[content] = fitting[0]
            elif fitting and content != "instance":
                raise SourceError(
                    f"Several {content} cameras fit: {', '.join(fitting)}. Choose one with --{content}-topic."
                )
        return found

    def _require(self, present: bool, what: str, sensor: str = "") -> None:
        if present:
            return
        add = flags = ""
        if "camera" in sensor:
            add = f"add a {sensor} {_BESIDE} in objects.json, and "
            flags = " If it is there under another name, pass --semantic-topic or --depth-topic."
        elif sensor:
            add = f"add a {sensor} to the camera's carrier and to the target in objects.json, and "
        raise SourceError(
            f"{self.path} has no {what}. With carla_ros_bridge, {add}give `ros2 bag record` its topics. "
            f"`keensight sim record repaint` records all that is needed.{flags} "
            f"It has: {', '.join(self._bag.msg_types)}."
        )

    def _poses(self, telemetry: Telemetry) -> Iterator[list[_Moment]]:
        """The frames of each pose: one, or a grey one and its repaints."""
        frames: list[_Moment] = []
        for moment in self._moments(telemetry):
            if frames and (not self.has_repaints or moment.paint == GREY or len(frames) == len(REPAINTS)):
                yield frames
                frames = []
            frames.append(moment)
        if frames:
            yield frames

    def _moments(self, telemetry: Telemetry) -> Iterator[_Moment]:
        beside = {topic: content for content, topic in self._side_topics.items()}
        if self.has_repaints:
            beside[self._paint_topic] = PAINT
        recent: dict[Hashable, History[Any]] = defaultdict(lambda: History("", kept=_PATIENCE.frames + 2))

        def skip(number: int, error: FrameError) -> None:
            log.warning("Skipped message %d on %s: %s", number, self.topic, error)

        for each, samples in self._camera.read(TelemetrySettings.parse({}), skip, beside=beside, patience=_PATIENCE):
            telemetry.add(samples)
            for sample in samples:
                if isinstance(sample, (SideImage, Paint)):
                    recent[sample.series].add(sample)
            stamp = each.picture.stamp
            others = {content: recent[SideImage, content].find(stamp, _SAME_TICK_S) for content in self._side_topics}
            paint = recent[Paint].find(stamp, _SAME_TICK_S)
            yield _Moment(each.picture, others, paint.rgb if paint else None)

    def _view(self, frames: list[_Moment], telemetry: Telemetry) -> View:
        colour = frames[0].colour.frame()
        target = self._settings.target
        images = {
            content: self._side_image(content, sample, colour, telemetry)
            for content, sample in frames[0].others.items()
        }
        calibration = telemetry.lenses.find(colour.stamp, math.inf)
        if not (calibration and calibration.intrinsics):
            raise NoViewError("camera_info has no usable focal length")
        camera = telemetry.transforms.lookup(colour.frame_id, target, colour.stamp, _POSE_TIMEOUT_S)
        if camera is None:
            known = ", ".join(telemetry.transforms.frames[:12])
            raise NoViewError(f"/tf does not link {colour.frame_id} to {target} (it has {known})")
        lens = calibration.intrinsics.resized(colour.size)
        depth = images.get("depth")
        tags = tags_in(images["semantic"])
        mask, label, others = find_target(tags, images.get("instance"), depth, lens, camera, self._settings.extent)
        view = View(str(colour.stamp), _rgb(colour), mask, lens, camera, depth, {}, label, others)
        if not self.has_repaints:
            return view
        repaints = {each.paint: _rgb(each.colour.frame()) for each in frames if each.paint}
        if list(repaints) != list(REPAINTS):
            raise NoViewError("some of its repaints are missing")
        return replace(view, repaints=repaints)

    def _side_image(self, content: str, sample: SideImage | None, colour: Frame, telemetry: Telemetry) -> Image:
        topic = self._side_topics[content]
        if sample is None:
            raise NoViewError(f"{topic} has no image of the same stamp (record in synchronous mode)")
        frame_id, image = sample.decode()
        offset = telemetry.transforms.lookup(frame_id, colour.frame_id, colour.stamp, _POSE_TIMEOUT_S)
        is_apart = offset and (np.linalg.norm(offset.position) > 0.05 or offset.rotation.trace() < 2.9999)
        if is_apart or image.shape[:2] != colour.image.shape[:2]:
            raise NoViewError(f"{topic} shows another view (put its camera {_BESIDE})")
        return image


def _rgb(frame: Frame) -> Image:
    return three_channels(frame.bgr(), swap=True)
