"""What `keensight run` shares between the nodes of its process."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from keensight.core.frame import Frame
from keensight.core.synchroniser import Synchroniser
from keensight.nodes.shared_frames import SharedFrames
from keensight.pipeline.pipeline import Sink
from keensight.pipeline.settings import OutputSettings

if TYPE_CHECKING:
    from keensight.pipeline.results import Outcome, Results

_REMEMBERED = 8


class ReplayedFrames:
    """An image message has no room for a file's name, its telemetry or a capture's moments. They go this way."""

    def __init__(self) -> None:
        self.listeners: list[Synchroniser] = []
        self._recent: OrderedDict[int, Frame] = OrderedDict()

    def add(self, frame: Frame) -> None:
        """Call it before the image is published. The samples count even if a node has no time for that."""
        for listener in self.listeners:
            listener.add(frame.samples)
        self._recent[frame.exposed_at] = replace(frame, samples=())
        self._recent.move_to_end(frame.exposed_at)
        if len(self._recent) > _REMEMBERED:
            self._recent.popitem(last=False)

    def complete(self, received: Frame) -> Frame:
        original = self._recent.get(received.stamp)
        return (
            replace(original, image=received.image, order=received.order, token=received.token)
            if original
            else received
        )


@dataclass
class RunContext:
    replayed: ReplayedFrames | None = None
    frames: SharedFrames = field(default_factory=SharedFrames)
    sinks: list[Sink] = field(default_factory=list)
    """They hear each result, after it has been published."""
    left_out: list[str] = field(default_factory=list)
    """Each camera adds what it has missed, as it closes."""
    save_error: Exception | None = None
    in_step: bool = False
    """Whether a replay waits for the answers to each frame."""


@dataclass(frozen=True)
class Saving:
    """Where results are to go."""

    out: Path
    settings: OutputSettings
    on_end: Callable[["Outcome"], None]
    watch: Callable[["Results"], Sink] | None = None
