"""One camera of a node: its input, its outputs and its health."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from rclpy.node import Node

from keensight.detect.stream import Stream
from keensight.errors import FrameError
from keensight.frame import Frame
from keensight.io import wire
from keensight.io.image_messages import ImageDecoder, Picture, is_video
from keensight.nodes.companion_input import CompanionInput
from keensight.nodes.health import Health
from keensight.nodes.image_input import ImageInput
from keensight.nodes.settings import CameraNodeSettings, camera_topic
from keensight.nodes.type_support import message_class
from keensight.nodes.worker import NewestFirstWorker
from keensight.report.drawing import annotate

_MOST_WAITING_PACKETS = 300


class Camera:
    def __init__(
        self,
        node: Node,
        namespace: str,
        output: str,
        stream: Stream,
        worker: NewestFirstWorker,
        settings: CameraNodeSettings,
    ) -> None:
        self._node, self._stream, self._worker = node, stream, worker
        self.health = Health(settings.stale_after)
        self.time_jumped = False
        self._decoder = ImageDecoder()
        self._packets: deque[tuple[str, bytes]] = deque(maxlen=_MOST_WAITING_PACKETS)
        topic = partial(camera_topic, namespace)
        self._detections = node.create_publisher(message_class(wire.DETECTIONS), topic(output), 10)
        self._pictures = node.create_publisher(message_class(wire.IMAGE), topic(f"{output}/image"), 1)
        self.input = ImageInput(node, topic("image"), self._receive, self.health)
        self._companions = CompanionInput(node, stream.feed, settings, namespace)
        self._companions.follow(self.input.link.topic)

    def follow(self) -> None:
        self.input.follow()
        self._companions.follow(self.input.link.topic)

    def close(self) -> None:
        self._companions.close()
        self.input.close()
        self._node.destroy_publisher(self._detections)
        self._node.destroy_publisher(self._pictures)

    def _receive(self, kind: str, data: bytes) -> None:
        now = time.monotonic()
        self._companions.drain()
        if is_video(data, kind):  # each packet is needed for those after it
            self._packets.append((kind, data))
            job = partial(self._process, self._newest_of_video, now)
        else:
            job = partial(self._process, partial(wire.decode_image, data, kind), now)
        self.health.received(now, replaced_another=self._worker.offer(self, job))

    def _newest_of_video(self) -> Frame | None:
        pictures: list[Picture] = []
        while self._packets:
            kind, data = self._packets.popleft()
            try:
                pictures = self._decoder.decode(data, kind) or pictures
            except FrameError as error:
                self.health.bad_frame(str(error))
        return pictures[-1].frame() if pictures else None

    def _process(self, decode: Callable[[], Frame | None], received_at: float) -> bool:
        try:
            frame = decode()
            if frame is None:
                self.health.gave_no_picture()
                return False
            frame = replace(frame, source=self.input.link.topic)
            if self.time_jumped:
                self.time_jumped = False
                self._stream.restart()
            found = self._stream(frame)
            self._detections.publish(wire.encode_detections(found, frame))
            self.health.answered(frame, received_at, found.omitted)
            if self._pictures.get_subscription_count():
                self._pictures.publish(wire.encode_image(replace(frame, image=annotate(frame, found), order="bgr")))
        except FrameError as error:
            self.health.bad_frame(str(error))
            return False
        except Exception as error:  # the node must outlive whatever one frame does, and say what happened
            self.health.model_failed(str(error) or type(error).__name__)
        return True
