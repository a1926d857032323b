"""What the detector and the SAR node share: the lifecycle, the cameras and their diagnostics."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

from rclpy.clock import JumpThreshold
from rclpy.duration import Duration
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn

from keensight.core.errors import KeensightError, explained
from keensight.core.program import release_memory
from keensight.io.ros import msg_types
from keensight.nodes.camera import Camera
from keensight.nodes.context import RunContext
from keensight.nodes.diagnostics import Diagnostics, Status
from keensight.nodes.parameters import Parameters
from keensight.nodes.settings import CameraNodeSettings
from keensight.nodes.type_support import message_class
from keensight.pipeline.health import Level
from keensight.pipeline.newest import NewestFirstWorker
from keensight.pipeline.pipeline import Pipeline, Sink

S = TypeVar("S", bound=CameraNodeSettings)

_GRAPH_PERIOD_S = 0.2


class CameraNode(LifecycleNode, ABC, Generic[S]):
    output: str
    """The topic of each camera's detections."""

    def __init__(self, name: str, kind: type[S], run_context: RunContext | None = None, **options: Any) -> None:
        super().__init__(name, **options)
        self.pipelines: list[Pipeline] = []
        self.failure = ""
        self._run_context = run_context or RunContext()
        self._cameras: list[Camera] = []
        self._worker: NewestFirstWorker | None = None
        self._config = Parameters(self, kind, self._adjust, is_idle=lambda: not self.pipelines)
        message_class(msg_types.DETECTIONS)  # a missing package is better reported now than inside a transition
        self._diagnostics = Diagnostics(self, self._statuses)
        self.create_timer(_GRAPH_PERIOD_S, self._follow_publishers, clock=self._diagnostics.clock)
        backward = JumpThreshold(min_forward=None, min_backward=Duration(nanoseconds=-1), on_clock_change=False)
        self._jump_handle = self.get_clock().create_jump_callback(backward, post_callback=self._on_time_jump)
        if self.settings.autostart and self.trigger_configure() == TransitionCallbackReturn.SUCCESS:
            self.trigger_activate()

    @property
    def settings(self) -> S:
        return self._config.settings

    @abstractmethod
    def _load(self, cameras: int) -> list[Pipeline]:
        """A pipeline for each camera."""

    @abstractmethod
    def _unload(self) -> None: ...

    @abstractmethod
    def _adjust(self, changes: dict[str, Any]) -> None: ...

    def _sinks(self) -> list[Sink]:
        """Beside the publisher of detections."""
        return []

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            self.pipelines = self._load(len(self.settings.cameras) or 1)
        except Exception as error:  # rclpy would swallow it
            self.failure = str(error) if isinstance(error, (KeensightError, OSError)) else repr(error)
            self._unload()
            return TransitionCallbackReturn.FAILURE
        self.failure = ""
        self._diagnostics.hardware = self.pipelines[0].description
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._worker = NewestFirstWorker(self.settings.max_rate * len(self.pipelines))
        for namespace, pipeline in zip(self.settings.cameras or [""], self.pipelines, strict=True):
            pipeline.restart()
            parts = pipeline, self._sinks(), self._worker, self.settings, self._run_context
            self._cameras.append(Camera(self, namespace, self.output, *parts))
        self.get_logger().info(f"Active on {', '.join(camera.topic for camera in self._cameras)}.")
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._stop()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._stop()
        self._unload()
        self.pipelines = []
        self._diagnostics.hardware = ""
        release_memory()
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_cleanup

    def _LifecycleNodeMixin__on_change_state(self, request: Any, response: Any) -> Any:  # noqa: N802 (rclpy's name)
        """rclpy ends the process on a transition id that the current state lacks (its issue 1209)."""
        possible = [transition[0] for transition in self._state_machine.available_transitions]
        if not request.transition.label and request.transition.id not in possible:
            response.success = False
            return response
        return super()._LifecycleNodeMixin__on_change_state(request, response)

    def destroy_node(self) -> None:
        self._stop()
        self._unload()
        self._jump_handle.unregister()
        super().destroy_node()

    def _stop(self) -> None:
        if self._worker:
            self._worker.close()
            self._worker = None
        while self._cameras:
            self._cameras.pop().close()

    def _on_time_jump(self, _jump: object) -> None:
        for camera in self._cameras:
            camera.time_jumped = True

    def _follow_publishers(self) -> None:
        for camera in self._cameras:
            camera.follow()

    def _statuses(self) -> Iterator[Status]:
        if self.failure:
            yield Status("model", Level.ERROR, f"The model failed to load: {self.failure}")
        elif not self._cameras:
            transition = "activate" if self.pipelines else "configure"
            yield Status("model", Level.WARN, f"Not active: waiting for '{transition}'.")
        if error := self._run_context.save_error:
            yield Status("results", Level.ERROR, f"Results are no longer saved: {explained(error)}")
        self._follow_publishers()
        for camera in self._cameras:
            yield from camera.statuses()
