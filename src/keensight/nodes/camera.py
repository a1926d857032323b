"""One camera of a node: its input, its outputs and its health."""

import time
from dataclasses import replace
from functools import partial

from rclpy.node import Node

from keensight.detect.stream import Stream
from keensight.errors import FrameError
from keensight.io import wire
from keensight.nodes.companion_input import CompanionInput
from keensight.nodes.health import Health
from keensight.nodes.image_input import ImageInput
from keensight.nodes.settings import CameraNodeSettings
from keensight.nodes.type_support import message_class
from keensight.nodes.worker import NewestFirstWorker
from keensight.report.drawing import annotate


def camera_topic(namespace: str, name: str) -> str:
    return f"{namespace}/{name}" if namespace else name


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
        topic = partial(camera_topic, namespace)
        self._detections = node.create_publisher(message_class(wire.DETECTIONS), topic(output), 10)
        self._pictures = node.create_publisher(message_class(wire.IMAGE), topic(f"{output}/image"), 1)
        self.input = ImageInput(node, topic("image"), self._receive, self.health)
        self._companions = CompanionInput(node, stream.feed, settings)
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
        self.health.received(now, replaced_another=self._worker.offer(self, partial(self._process, kind, data, now)))

    def _process(self, kind: str, data: bytes, received_at: float) -> bool:
        try:
            frame = replace(wire.decode_image(data, kind), source=self.input.link.topic)
            if self.time_jumped:
                self.time_jumped = False
                self._stream.restart()
            found = self._stream(frame)
            self._detections.publish(wire.encode_detections(found, frame))
            self.health.answered(frame, received_at)
            if self._pictures.get_subscription_count():
                self._pictures.publish(wire.encode_image(replace(frame, image=annotate(frame, found), order="bgr")))
        except FrameError as error:
            self.health.bad_frame(str(error))
            return False
        except Exception as error:  # the node must outlive whatever one frame does, and say what happened
            self.health.model_failed(str(error) or type(error).__name__)
        return True
