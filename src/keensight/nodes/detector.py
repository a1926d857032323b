"""The detector node."""

from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType, JumpThreshold
from rclpy.duration import Duration
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn

from keensight.detect.detector import Detector
from keensight.detect.stream import Stream, load_detector
from keensight.errors import KeensightError
from keensight.io import wire
from keensight.nodes.camera import Camera
from keensight.nodes.health import Level
from keensight.nodes.image_input import image_topics
from keensight.nodes.parameters import Parameters
from keensight.nodes.settings import DetectorNodeSettings
from keensight.nodes.type_support import message_class
from keensight.nodes.worker import NewestFirstWorker

_GRAPH_PERIOD_S = 0.2


class DetectorNode(LifecycleNode):
    def __init__(self, **options: Any) -> None:
        super().__init__("detector", **options)
        self.detector: Detector | None = None
        self.failure = ""
        self._cameras: list[Camera] = []
        self._worker: NewestFirstWorker | None = None
        self._logged: dict[str, tuple[Level, str]] = {}
        self._config = Parameters(self, DetectorNodeSettings, self._adjust)
        message_class(wire.DETECTIONS)  # a missing package is better reported now than inside a transition
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        # On the steady clock: silence needs explaining most when simulated time stands still.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(1.0, self._report, clock=steady)
        self.create_timer(_GRAPH_PERIOD_S, self._follow_publishers, clock=steady)
        backward = JumpThreshold(min_forward=None, min_backward=Duration(nanoseconds=-1), on_clock_change=False)
        self._jump_handle = self.get_clock().create_jump_callback(backward, post_callback=self._on_time_jump)
        if self._config.settings.autostart and self.trigger_configure() == TransitionCallbackReturn.SUCCESS:
            self.trigger_activate()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            self.detector, self.failure = load_detector(self._config.settings), ""
        except Exception as error:  # rclpy would swallow it
            self.failure = str(error) if isinstance(error, (KeensightError, OSError)) else repr(error)
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        assert self.detector
        settings = self._config.settings
        self._worker = NewestFirstWorker()
        for namespace in settings.cameras or [""]:
            stream = Stream(self.detector, settings)
            self._cameras.append(Camera(self, namespace, stream, self._worker, settings.stale_after))
        self.get_logger().info(f"Active on {', '.join(camera.input.link.topic for camera in self._cameras)}.")
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._stop()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._stop()
        self.detector = None
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_cleanup

    def destroy_node(self) -> None:
        self._stop()
        self._jump_handle.unregister()
        super().destroy_node()

    def _stop(self) -> None:
        if self._worker:
            self._worker.close()
            self._worker = None
        while self._cameras:
            self._cameras.pop().close()

    def _adjust(self, changes: dict[str, Any]) -> None:
        if self.detector:
            self.detector.adjust(**changes)

    def _on_time_jump(self, _jump: object) -> None:
        for camera in self._cameras:
            camera.time_jumped = True

    def _follow_publishers(self) -> None:
        for camera in self._cameras:
            camera.input.follow()

    def _report(self) -> None:
        message = DiagnosticArray()
        message.header.stamp = self.get_clock().now().to_msg()
        if self.failure:
            message.status.append(self._status("model", Level.ERROR, f"The model failed to load: {self.failure}", {}))
        elif not self._cameras:
            step = "activate" if self.detector else "configure"
            message.status.append(self._status("model", Level.WARN, f"Not active: waiting for '{step}'.", {}))
        self._follow_publishers()
        for camera in self._cameras:
            link = camera.input.link
            level, text = camera.health.status(link, [] if link.publishers else image_topics(self))
            figures = camera.health.figures() | {"qos": "best effort" if link.best_effort else "reliable"}
            message.status.append(self._status(link.topic, level, text, figures))
        self._diagnostics.publish(message)

    def _status(self, part: str, level: Level, text: str, figures: dict[str, str]) -> DiagnosticStatus:
        # Each new cause is logged too, for those who do not watch /diagnostics.
        cause = level, text.partition(":")[0]
        if self._logged.get(part, (Level.OK, text)) != cause:
            if level:
                self.get_logger().warning(f"{part}: {text}")
            else:
                self.get_logger().info(f"{part}: {text}")
        self._logged[part] = cause
        return DiagnosticStatus(
            level=bytes([level]),
            name=f"{self.get_name()}: {part}",
            message=text,
            hardware_id=self.detector.description if self.detector else "",
            values=[KeyValue(key=key, value=value) for key, value in figures.items()],
        )
