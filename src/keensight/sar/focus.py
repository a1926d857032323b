"""What a posed capture does not say about itself, measured from features that its views share."""

from collections.abc import Mapping

import cv2
import numpy as np

from keensight.core.camera import Intrinsics
from keensight.core.errors import SourceError
from keensight.core.frame import Frame, Image
from keensight.io.captures import Capture

_NEIGHBOURS = 4
_LEAST_MATCHES = 30
_GROUND_SHARE = 99.3  # per cent of features lie nearer than the ground, since most are on the trees


def measure(capture: Capture, images: Mapping[int, Image], middle: int, fov: float) -> tuple[Intrinsics, float]:
    """The lens (with a `fov` of 0, the one that the poses fit best) and the distance to the ground."""
    assert capture.poses
    poses = capture.poses
    size = images[middle].shape[1::-1]
    apart = {n: np.linalg.norm(poses[n].position - poses[middle].position) for n in images if n != middle}
    sift = cv2.SIFT.create(3000)
    matcher = cv2.BFMatcher(cv2.NORM_L2, crossCheck=True)
    own, features = sift.detectAndCompute(Frame(images[middle]).eight_bit(), None)
    pairs = []
    for number in sorted(apart, key=apart.__getitem__)[:_NEIGHBOURS] if len(own) else ():
        points, theirs = sift.detectAndCompute(Frame(images[number]).eight_bit(), None)
        matches = sorted(matcher.match(features, theirs), key=lambda match: match.distance) if len(points) else []
        pixels = np.array([(*own[m.queryIdx].pt, *points[m.trainIdx].pt) for m in matches[: len(matches) // 2]])
        pairs.append((poses[middle].inverse() @ poses[number], pixels.reshape(-1, 4)))

    def depths(lens: Intrinsics) -> np.ndarray:
        """Of the matches whose two rays meet."""
        found = [np.empty(0)]
        for other, pixels in pairs:
            first = lens.rays(pixels[:, :2])
            second = lens.rays(pixels[:, 2:]) @ other.rotation.T
            across = np.cross(first, second)
            depth = (np.cross(other.position, second) * across).sum(axis=1) / ((across**2).sum(axis=1) + 1e-12)
            normal = np.cross(other.position, first)
            miss = np.abs((normal * second).sum(axis=1)) / (np.linalg.norm(normal, axis=1) + 1e-12)
            found.append(depth[(miss * lens.matrix[0, 0] < 2) & (depth > 0)])
        return np.concatenate(found)

    lenses = [Intrinsics.from_fov(size, degrees) for degrees in ([fov] if fov else np.arange(15, 110, 0.5))]
    lens = capture.lens or max(lenses, key=lambda each: len(depths(each)))
    if len(found := depths(lens)) < _LEAST_MATCHES:
        raise SourceError(
            f"The views in {capture.folder} share too few features to find the lens and the ground. "
            "Add an intrinsics.json, or pass --fov and --focus."
        )
    return lens, float(np.percentile(found, _GROUND_SHARE))
