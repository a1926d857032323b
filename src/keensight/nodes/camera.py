"""One camera of a node: its subscriptions, its pipeline and its publishers."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from rclpy.node import Node

from keensight.core.errors import FrameError
from keensight.core.frame import Frame
from keensight.io.ros import msg_types
from keensight.io.ros.detections import encode_detections
from keensight.io.ros.image_decoder import is_video
from keensight.io.ros.images import encode_image, header_of
from keensight.io.settings import NO_RANGES
from keensight.nodes.boxes3d_output import Boxes3DOutput, range_status
from keensight.nodes.context import RunContext
from keensight.nodes.diagnostics import Status
from keensight.nodes.image_input import ImageInput
from keensight.nodes.settings import CameraNodeSettings, camera_topic
from keensight.nodes.shared_frames import SharedVideo
from keensight.nodes.telemetry_input import TelemetryInput
from keensight.nodes.type_support import message_class
from keensight.pipeline.health import Health, Level
from keensight.pipeline.newest import NewestFirstWorker
from keensight.pipeline.pipeline import Pipeline, Sink
from keensight.pipeline.result import FrameResult
from keensight.report.drawing import annotate
from keensight.track.settings import Box3DSettings


class Camera:
    def __init__(
        self,
        node: Node,
        namespace: str,
        output: str,
        pipeline: Pipeline,
        sinks: Sequence[Sink],
        worker: NewestFirstWorker,
        settings: CameraNodeSettings,
        context: RunContext,
    ) -> None:
        self.time_jumped = False
        self._node = node
        self._output = output
        self._pipeline = pipeline
        self._sinks = [self._publish, *sinks, *context.sinks]
        self._worker = worker
        self._context = context
        self._health = Health(settings.stale_after)
        self._last: FrameResult | None = None
        self._video: SharedVideo | None = None
        topic = partial(camera_topic, namespace)
        self._detections = node.create_publisher(message_class(msg_types.DETECTIONS), topic(output), 10)
        self._pictures = node.create_publisher(message_class(msg_types.IMAGE), topic(f"{output}/image"), 1)
        ranges = NO_RANGES
        self._boxes3d: Boxes3DOutput | None = None
        if isinstance(settings, Box3DSettings) and settings.boxes_3d:
            ranges = settings.ranges
            self._boxes3d = Boxes3DOutput(node, namespace)
            self._sinks.insert(0, self._boxes3d)
        self._images = ImageInput(node, topic("image"), self._receive, self._health)
        self._telemetry: TelemetryInput | None = None
        if context.replayed:
            context.replayed.listeners.append(pipeline.synchroniser)
        else:
            self._telemetry = TelemetryInput(node, pipeline.synchroniser.add, settings, namespace, ranges)
        self.follow()

    @property
    def topic(self) -> str:
        return self._images.link.topic

    def follow(self) -> None:
        """Subscribe to what has appeared in the graph."""
        self._images.follow()
        if self._telemetry:
            self._telemetry.follow(self.topic, self._last.frame.frame_id if self._last else "")

    def statuses(self) -> Iterator[Status]:
        figures: dict[str, object] = {**self._health.figures()}
        figures["qos"] = "best effort" if self._images.link.best_effort else "reliable"
        if self._last and self._last.recognised:
            figures["searched_as"] = self._last.recognised
        for scorecard in self._pipeline.scorecards:
            figures |= scorecard.figures()
        advice = replace(self._images.advice(), waits_for_answers=self._context.in_step)
        yield Status(self.topic, *self._health.status(advice), figures)
        if self._last and self._last.camera:
            problem = self._last.no_position
            yield Status(f"{self.topic} positions", Level.WARN if problem else Level.OK, str(problem or "Locating."))
        if self._last and self._last.ranges:
            yield range_status(self.topic, self._last.ranges)

    def close(self) -> None:
        self._context.left_out += self._health.left_out(f"The {self._node.get_name()} node")
        if self._context.replayed:
            self._context.replayed.listeners.remove(self._pipeline.synchroniser)
        if self._telemetry:
            self._telemetry.close()
        if self._boxes3d:
            self._boxes3d.close()
        self._images.close()
        self._video = None
        self._node.destroy_publisher(self._detections)
        self._node.destroy_publisher(self._pictures)

    def _receive(self, msg_type: str, data: bytes) -> None:
        now = time.monotonic()
        if self._telemetry:
            self._telemetry.drain()
        if is_video(data, msg_type):
            video = self._video = self._context.frames.video(self.topic)
            video.add(data, msg_type, self._output)
            job = partial(self._process, partial(video.newest, self._output, self._health.bad_frame), now)
        else:
            job = partial(self._process, partial(self._context.frames.decode, data, msg_type, self._output), now)
        self._health.received(now, replaced_another=self._worker.offer(self, job))

    def _process(self, decode: Callable[[], Frame | None], received_at: float) -> bool:
        try:
            frame = decode()
            if frame is None:
                self._health.gave_no_picture()
                return False
            frame = replace(frame, source=self.topic, play_time=frame.stamp or time.time_ns())
            if self._context.replayed:
                frame = self._context.replayed.complete(frame)
            if self.time_jumped:
                self.time_jumped = False
                self._pipeline.restart()
            self._last = self._pipeline(frame, self._sinks, received_at)
        except FrameError as error:
            self._health.bad_frame(str(error))
            return False
        except Exception as error:  # the node must outlive whatever one frame does, and say what happened
            self._health.model_failed(str(error) or type(error).__name__)
        return True

    def _publish(self, result: FrameResult) -> None:
        found = result.outputs[self._output]
        stamp, frame_id = header_of(result.frame)
        self._detections.publish(encode_detections(found, stamp, frame_id))
        self._health.answered(result.frame, result.arrived_at, found.omitted)
        if self._pictures.get_subscription_count():
            self._pictures.publish(encode_image(Frame(annotate(result.frame, found), stamp, frame_id)))
