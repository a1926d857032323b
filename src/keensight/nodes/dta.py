"""The offline camouflage node: optimises a pattern from a bag, and ends."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile
from std_srvs.srv import Trigger

from keensight.core.errors import SettingsError, require_extra
from keensight.core.frame import Frame, Image
from keensight.dta.settings import Progress
from keensight.io.files import user_path
from keensight.io.ros import msg_types
from keensight.io.ros.images import encode_image
from keensight.nodes.diagnostics import Diagnostics, Status
from keensight.nodes.job_node import JobNode
from keensight.nodes.parameters import Parameters
from keensight.nodes.settings import DtaNodeSettings
from keensight.nodes.type_support import message_class
from keensight.pipeline.health import Level

_PREVIEW_PERIOD_S = 2.0
_LATEST = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class DtaNode(JobNode):
    def __init__(self, **options: Any) -> None:
        super().__init__("dta", **options)
        self._settings = Parameters(self, DtaNodeSettings).settings
        if not (self._settings.source and self._settings.out):
            raise SettingsError("The dta node needs a bag and a folder for the pattern. Set 'source' and 'out'.")
        require_extra("train", "The dta node")
        self._progress: Progress | None = None
        self._outcome = ""
        self._previewed_at = -_PREVIEW_PERIOD_S
        self._previews = self.create_publisher(message_class(msg_types.IMAGE), "dta/preview", _LATEST)
        self.create_service(Trigger, "dta/cancel", self._cancel)
        self._diagnostics = Diagnostics(self, self._statuses)
        self._diagnostics.hardware = self._settings.model
        self.start()

    def run(self) -> None:
        from keensight.dta.optimize import PATTERN, optimize  # torch takes seconds, in which diagnostics can speak

        settings = self._settings
        bag = user_path(settings.source)
        out = user_path(settings.out)
        try:
            optimize(bag, out, settings, overwrite=settings.overwrite, watch=self._watch)
            self._outcome = f"Finished. The pattern is {out / PATTERN}."
        except KeyboardInterrupt:
            self._outcome = "Cancelled. The same command resumes it."

    def destroy_node(self) -> None:
        self.stop()
        self._diagnostics.report()
        time.sleep(0.2)  # for that last status to reach its subscribers
        super().destroy_node()

    def _cancel(self, _request: Any, response: Any) -> Any:
        self.stopping.set()
        response.success = True
        response.message = "Saving a checkpoint, and stopping."
        return response

    def _watch(self, progress: Progress | None, preview: Callable[[], Image] | None) -> None:
        if self.stopping.is_set():
            raise KeyboardInterrupt
        self._progress = progress
        if progress and preview and (time.monotonic() - self._previewed_at > _PREVIEW_PERIOD_S or progress.share == 1):
            self._previewed_at = time.monotonic()
            frame = Frame(preview(), self.get_clock().now().nanoseconds, "dta", order="rgb")
            self._previews.publish(encode_image(frame))

    def _statuses(self) -> Iterator[Status]:
        figures = {"progress": self._progress.share, **self._progress.line} if self._progress else {}
        figures = {name: round(value, 4) for name, value in figures.items()}
        if self.error:
            yield Status("optimisation", Level.ERROR, f"Failed: {self.error}", figures)
        else:
            text = self._outcome or ("Optimising." if self._progress else "Reading the bag.")
            yield Status("optimisation", Level.OK, text, figures)
