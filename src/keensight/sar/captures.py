"""Capture folders as a source: one frame for each, its integral image."""

import logging
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, groupby
from os import PathLike
from pathlib import Path
from typing import Any

from keensight.core.arrays import Array
from keensight.core.camera import Intrinsics
from keensight.core.errors import SourceError
from keensight.core.frame import Frame, Image
from keensight.core.pose import Pose
from keensight.io.captures import Capture, find_captures, open_capture
from keensight.io.files import readable, user_path
from keensight.io.sources import Source, open_source
from keensight.io.sources.contents import list_contents
from keensight.io.sources.photos import PHOTO_INTERVAL_NS
from keensight.sar import focus
from keensight.sar.integral import IntegralFrame, Integrator, Picture
from keensight.sar.pictures import as_picture, converted, is_grey
from keensight.track.image_motion import plane_homography

log = logging.getLogger(__name__)

Views = Iterable[tuple[int, Image, Image | None]]

_LEAST_SHARE = 0.3  # of the views, for a pixel to count


def open_search_source(
    source: str | PathLike[str], topic: str = "", *, fov: float = 0, distance: float = 0, **telemetry: Any
) -> Source:
    """Any source that `open_source` takes, or a capture, or a folder of captures."""
    path = user_path(source)
    folders = [] if topic else find_captures(path)
    return CaptureSource(path, folders, fov, distance) if folders else open_source(source, topic, **telemetry)


class CaptureSource(Source):
    stamped = False

    def __init__(self, path: Path, folders: list[Path], fov: float, distance: float) -> None:
        super().__init__(path)
        self._folders = folders
        self._fov = fov
        self._distance = distance
        self.length = len(folders)
        contents = list_contents(path)
        others = [
            file
            for file in (*contents.photos, *contents.videos, *contents.bags)
            if file.name != "mask.png" and file.parent not in folders
        ]
        if others:
            self.warn(f"NOT searched, as they lie beside captures: {contents.names(others)}. Search them apart.")
        for note in contents.notes:
            self.warn(note)

    def _frames(self) -> Iterator[Frame]:
        for number, folder in enumerate(self._folders, 1):
            name = readable(folder.relative_to(self.path) if folder != self.path else folder.resolve().name)
            missing: list[str] = []
            try:
                capture = open_capture(folder)
                frame = integrate(
                    capture, capture.views(missing), name, number * PHOTO_INTERVAL_NS, self._fov, self._distance
                )
            except SourceError as error:
                self._skip(name, error)
                continue
            if missing:
                self.warn(f"{name} lacks {len(missing)} of its views, such as {readable(missing[0])}.")
            yield frame


def integrate(
    capture: Capture, views: Views, name: str = "", play_time: int = 0, fov: float = 0, distance: float = 0
) -> IntegralFrame:
    homographies = capture.homographies
    lens = None
    pose = None
    if homographies is None:
        views, homographies, lens, distance = _focused(capture, list(views), fov, distance)
        pose = Pose.of(z=distance, roll=180)  # the focal plane faces the middle view
    remaining = iter(views)
    if (first := next(remaining, None)) is None:
        raise SourceError(f"{capture.folder} has no readable view. Check that its images were copied.")
    grey = is_grey(Frame(first[1]))
    size = first[1].shape[1::-1]

    def moment(own: Views) -> tuple[Picture, Image]:
        integrator = Integrator(size)
        for number, image, mask in own:
            integrator.add(as_picture(Frame(image), grey=grey), homographies[number], mask)
        return integrator.picture(_LEAST_SHARE), integrator.covered(1)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        steps = groupby(chain([first], remaining), lambda view: capture.steps[view[0]])
        moments, complete = map(list, zip(*pool.map(moment, (list(own) for _, own in steps)), strict=True))
    shown = converted(moments[len(moments) // 2], grey=False).image
    return IntegralFrame(
        shown,
        source=name,
        play_time=play_time,
        intrinsics=lens,
        pose=pose,
        sequential=False,
        moments=moments,
        complete=complete,
    )


def _focused(
    capture: Capture, views: list[tuple[int, Image, Image | None]], fov: float, distance: float
) -> tuple[Views, list[Array], Intrinsics, float]:
    """The views without distortion, their homographies, the lens that is left, and the distance to the ground."""
    assert capture.poses
    if not views:
        raise SourceError(f"{capture.folder} has no readable view. Check that its images were copied.")
    images = {number: image for number, image, _ in views}
    size = views[0][1].shape[1::-1]
    lens = capture.lens or (Intrinsics.from_fov(size, fov) if fov else None)
    distance = distance or capture.focal_plane
    if not (lens and distance):
        lens, measured = focus.measure(capture, images, min(images, key=lambda n: abs(n - capture.middle)), fov)
        distance = distance or measured
        log.info("%s: a field of view of %.1f°, and the ground at %.1f m.", capture.folder.name, lens.fov, distance)
    lens = lens.resized(size)
    middle = capture.poses[capture.middle]
    normal = middle.rotation[:, 2]
    homographies = [
        plane_homography(lens.matrix, pose, middle, normal, normal @ middle.position + distance)
        for pose in capture.poses
    ]
    plain = Intrinsics(lens.matrix, size)
    straight = ((n, *lens.undistorted(image, mask, plain)) for n, image, mask in views if image.shape[1::-1] == size)
    return straight, homographies, plain, distance
