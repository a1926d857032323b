"""The result files that grow by each frame."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path

from keensight.geo.camera_pose import CameraPose
from keensight.io.pixels import to_jpeg
from keensight.io.writers import JSONL, BagWriter, JsonlWriter, VideoWriter
from keensight.pipeline.result import FrameResult
from keensight.pipeline.settings import DETECTIONS_3D, OutputSettings
from keensight.report.drawing import annotate
from keensight.report.summary import Summary
from keensight.report.top_view import top_view

BAG = "bag"
VIDEO = "annotated.mp4"
GROWING = (JSONL, VIDEO, f"{BAG}/{BAG}.mcap", f"{BAG}/metadata.yaml")
_PICTURE_SIDE = 1280


class FrameFiles(ExitStack):
    def __init__(self, folder: Path, settings: OutputSettings, summary: Summary) -> None:
        super().__init__()
        self._summary = summary
        self._jsonl = self.enter_context(closing(JsonlWriter(folder / JSONL)))
        self._bag = self.enter_context(closing(BagWriter(folder / BAG))) if settings.bag else None
        self._video = self.enter_context(closing(VideoWriter(folder / VIDEO))) if settings.video else None

    def write(self, result: FrameResult, skipped: Sequence[str]) -> None:
        frame = result.frame
        found = result.found
        picture = cache(lambda: annotate(frame, found, _PICTURE_SIDE))
        self._jsonl.write(frame, found, skipped, result.stored_camera)
        self._summary.add(found, result.seconds)
        if result.recognised:
            self._summary.recognised[result.recognised] += 1
        if isinstance(result.camera, CameraPose):
            self._summary.assumptions.update(result.camera.assumptions)
        if self._bag:
            self._bag.add(frame, result.outputs)
        if result.ranges:
            self._summary.range_faults.update(map(str, result.ranges.faults))
            if self._bag and result.ranges.sources:
                self._bag.add_boxes3d(DETECTIONS_3D, frame, found, result.ranges.frame_id)
        if self._video:
            self._video.write(picture(), frame.play_time)
        if self._summary.pictures.wants_next():
            caption = f"Frame {self._summary.frames}, {frame.source}: {len(found)} found"
            above = top_view(found) if result.ranges and result.ranges.sources else None
            self._summary.pictures.items.append((caption, to_jpeg(picture(), 80), above))
