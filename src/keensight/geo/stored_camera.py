"""A camera's pose as JSON, with all that is needed to locate a pixel later."""

from typing import Any

import numpy as np
from transforms3d import quaternions

from keensight.core.arrays import Array
from keensight.core.camera import Intrinsics
from keensight.core.pose import Pose
from keensight.geo.camera_pose import CameraPose, Level
from keensight.geo.enu import EnuOrigin


def camera_as_json(camera: CameraPose, origin: EnuOrigin) -> dict[str, Any]:
    return {
        "size": camera.lens.size,
        "matrix": _listed(camera.lens.matrix, 3),
        "distortion": _listed(camera.lens.distortion, 7),
        "fisheye": camera.lens.fisheye,
        "pose": _pose_as_json(camera.pose),
        "mistimed": _pose_as_json(camera.mistimed) if camera.mistimed else None,
        "levels": {datum: _listed(np.array(level), 3) for datum, level in camera.levels.items()},
        "origin": [round(origin.latitude, 9), round(origin.longitude, 9), _listed(origin.point, 3)],
        "take_off": _listed(camera.take_off, 3),
        "ranged_point": _listed(camera.ranged_point, 3),
        "position_covariance": _listed(camera.position_covariance, 4),
        "angle_variances": _listed(camera.angle_variances, 8),
    }


def camera_from_json(values: dict[str, Any]) -> CameraPose:
    latitude, longitude, point = values["origin"]
    return CameraPose(
        Intrinsics(
            np.array(values["matrix"]), tuple(values["size"]), np.array(values["distortion"]), values["fisheye"]
        ),
        _pose(values["pose"]),
        {datum: Level(*level) for datum, level in values["levels"].items()},
        EnuOrigin(latitude, longitude, np.array(point)),
        np.array(values["take_off"]) if values["take_off"] else None,
        np.array(values["position_covariance"]),
        np.array(values["angle_variances"]),
        np.array(values["ranged_point"]) if values["ranged_point"] else None,
        _pose(values["mistimed"]) if values["mistimed"] else None,
    )


def _listed(array: Array | None, digits: int) -> Any:
    return None if array is None else np.round(array.astype(float), digits).tolist()


def _pose_as_json(pose: Pose) -> list[float]:
    """x, y, z, and the quaternion's x, y, z, w."""
    return [*_listed(pose.position, 3), *_listed(pose.quaternion, 7)]


def _pose(numbers: list[float]) -> Pose:
    return Pose(np.array(numbers[:3]), quaternions.quat2mat(np.roll(numbers[3:], 1)))
