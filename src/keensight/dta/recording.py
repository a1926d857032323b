"""A bag's views of the target: colour, semantic, depth, camera_info and TF, paired by stamp."""

import json
import logging
import math
import re
from collections import Counter, OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from keensight.dta.settings import BagSettings
from keensight.dta.views import NoViewError, View, find_target, tags_in
from keensight.errors import FrameError, SourceError, suggestion
from keensight.frame import Image, Packet, three_channels
from keensight.geo.history import NoPositionError
from keensight.geo.telemetry import Telemetry
from keensight.io import companions, messages, wire
from keensight.io.bags.bag import Bag, storage_files
from keensight.io.sources.bag import choose_camera
from keensight.sim.plans import GREY, REPAINTS, Colour
from keensight.sim.record import PLAN_NOTE

log = logging.getLogger(__name__)

_WAITING_FRAMES = 12  # for the other cameras' images and the transforms of a stamp
_POSE_TIMEOUT_S = 0.1
_NAMES = {"semantic": r"semantic|(?<!instance_)seg", "depth": "depth", "instance": "instance"}
_BESIDE = "beside the colour camera, with its pose, size and field of view"


@dataclass
class _Moment:
    """The messages of one stamp."""

    images: dict[str, bytes] = field(default_factory=dict)
    paint: Colour | None = None


class Recording:
    def __init__(self, path: Path, settings: BagSettings) -> None:
        if not (path.exists() and storage_files(path)):
            raise SourceError(f"{path} is not a bag. Record one: keensight sim record repaint --out {path}")
        self.path, self._settings, self._bag = path, settings, Bag(path, log.warning)
        self._kinds = {name: topic.kind for name, topic in self._bag.topics.items() if topic.messages}
        self.topic = choose_camera(self._bag, path, settings.topic)
        self._cameras = {"colour": self.topic} | self._other_cameras()
        told = companions.companions(self._kinds, self.topic)
        self._told = {topic: role for topic, kind in told.items() if (role := companions.role_of(topic, kind))}
        self._require("semantic" in self._cameras, "semantic images", "sensor.camera.semantic_segmentation")
        self._require("camera_info" in self._told.values(), f"{companions.camera_of(self.topic)}/camera_info")
        self._require(bool({"tf", "tf_static"} & set(self._told.values())), "/tf", "sensor.pseudo.tf")
        paint = f"/carla/{settings.target.strip('/')}/paint"
        self._paint_topic = paint if self._kinds.get(paint) == messages.COLOUR else ""
        self.has_repaints, self.has_depth = bool(self._paint_topic), "depth" in self._cameras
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
        telemetry, reasons, found = Telemetry(), Counter[str](), 0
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

    def _other_cameras(self) -> dict[str, str]:
        images = [topic for topic, kind in self._kinds.items() if kind in wire.IMAGE_TYPES]
        found: dict[str, str] = {}
        for role, pattern in _NAMES.items():
            if named := getattr(self._settings, f"{role}_topic", ""):
                if not (fitting := [topic for topic in images if topic.strip("/") == named.strip("/")]):
                    raise SourceError(f"{self.path} has no images on {named}. {suggestion(named, images)}")
            else:
                fitting = [topic for topic in images if re.search(pattern, topic) and topic != self.topic]
            nearest = companions.nearest(fitting, self.topic)
            if len(nearest) > 1 and role != "instance":
                raise SourceError(f"Several {role} cameras fit: {', '.join(nearest)}. Choose one with --{role}-topic.")
            found |= {role: nearest[0]} if len(nearest) == 1 else {}
        return found

    def _require(self, present: bool, what: str, sensor: str = "") -> None:
        if not present:
            where = _BESIDE if "camera" in sensor else "to the camera's carrier and to the target"
            add = f"add a {sensor} {where} in objects.json, and " if sensor else ""
            flag = " If it is there under another name, pass --semantic-topic or --depth-topic." * ("camera" in sensor)
            raise SourceError(
                f"{self.path} has no {what}. With carla_ros_bridge, {add}give `ros2 bag record` its topics. "
                f"`keensight sim record repaint` records all that is needed.{flag} It has: {', '.join(self._kinds)}."
            )

    def _poses(self, telemetry: Telemetry) -> Iterator[list[tuple[int, _Moment]]]:
        """The frames of each pose: one, or a grey one and its repaints."""
        frames: list[tuple[int, _Moment]] = []
        for stamp, moment in self._moments(telemetry):
            if "colour" in moment.images:
                if frames and (not self.has_repaints or moment.paint == GREY or len(frames) == len(REPAINTS)):
                    yield frames
                    frames = []
                frames.append((stamp, moment))
        if frames:
            yield frames

    def _moments(self, telemetry: Telemetry) -> Iterator[tuple[int, _Moment]]:
        roles = {topic: role for role, topic in self._cameras.items()}
        topics = [*roles, *(topic for topic, role in self._told.items() if role in ("tf", "tf_static", "camera_info"))]
        waiting: OrderedDict[int, _Moment] = OrderedDict()
        for topic, time, data in self._bag.messages([*topics, *filter(None, [self._paint_topic])]):
            kind = self._kinds[topic]
            try:
                data = wire.from_ros1(data, kind) if self._bag.topics[topic].encoding == "ros1" else data
                if topic in roles:
                    # Bridges round one tick's time differently for each sensor.
                    waiting.setdefault(round(wire.peek_stamp(data), -6), _Moment()).images[roles[topic]] = data
                elif topic == self._paint_topic:  # it has no header, and is recorded at its frame's stamp
                    colour = wire.decode(data, kind)
                    paint = tuple(round(255 * part) for part in (colour.r, colour.g, colour.b))
                    waiting.setdefault(round(time, -6), _Moment()).paint = paint
                else:
                    telemetry.feed(Packet(topic, kind, data))
            except FrameError as error:
                log.warning("Skipped a message on %s: %s", topic, error)
            if len(waiting) > _WAITING_FRAMES:
                yield waiting.popitem(last=False)
        yield from waiting.items()

    def _view(self, frames: list[tuple[int, _Moment]], telemetry: Telemetry) -> View:
        (stamp, moment), target = frames[0], self._settings.target
        for role in self._cameras.keys() - moment.images.keys():
            raise NoViewError(f"{self._cameras[role]} has no image of the same stamp (record in synchronous mode)")
        colour = wire.decode_image(moment.images["colour"], self._kinds[self.topic])
        lens = telemetry.lenses.nearest(stamp, math.inf)[1]
        if lens is None:
            raise NoViewError("camera_info has no usable focal length")
        camera = telemetry.tree.find(colour.frame_id, target, stamp, _POSE_TIMEOUT_S)
        if camera is None:
            known = ", ".join(telemetry.tree.frames[:12])
            raise NoViewError(f"/tf does not link {colour.frame_id} to {target} (it has {known})")
        images: dict[str, Image] = {}
        for role in self._cameras.keys() - {"colour"}:
            topic, data = self._cameras[role], moment.images[role]
            if role == "depth":
                frame_id, images[role] = wire.decode_depth(data, self._kinds[topic])
            else:
                frame = wire.decode_image(data, self._kinds[topic])
                frame_id, images[role] = frame.frame_id, frame.bgr()
            offset = telemetry.tree.find(frame_id, colour.frame_id, stamp, _POSE_TIMEOUT_S)
            apart = offset and (np.linalg.norm(offset.position) > 0.05 or offset.rotation.trace() < 2.9999)
            if apart or images[role].shape[:2] != colour.image.shape[:2]:
                raise NoViewError(f"{topic} shows another view (put its camera {_BESIDE})")
        lens, depth = lens.resized(colour.size), images.get("depth")
        parts = find_target(
            tags_in(images["semantic"]), images.get("instance"), depth, lens, camera, self._settings.extent
        )
        view = View(str(colour.stamp), self._rgb(moment), parts[0], lens, camera, depth, {}, *parts[1:])
        if not self.has_repaints:
            return view
        repaints = {each.paint: self._rgb(each) for _, each in frames if each.paint}
        if list(repaints) != list(REPAINTS):
            raise NoViewError("some of its repaints are missing")
        return replace(view, repaints=repaints)

    def _rgb(self, moment: _Moment) -> Image:
        return three_channels(wire.decode_image(moment.images["colour"], self._kinds[self.topic]).bgr(), swap=True)
