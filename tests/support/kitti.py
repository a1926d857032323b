"""KITTI's tracking and object layouts as bags, with their truth."""

from contextlib import closing

import cv2
import numpy as np

from keensight import Detections, Frame
from keensight.core.box3d import Box3D
from keensight.core.camera import Intrinsics
from keensight.core.pose import Pose
from keensight.io.ros import messages, msg_types
from keensight.io.ros.boxes3d import encode_boxes3d
from keensight.io.ros.detections import encode_detections
from keensight.io.ros.images import encode_image
from keensight.io.ros.msg_types import RosMessage
from keensight.io.writers import BagFile
from keensight.sim.topics import POINT
from tests.support.bags import START

LIDAR = Pose.of(x=0.81, z=1.73)
CLASSES = {"Car": "car", "Van": "car", "Truck": "truck", "Pedestrian": "person", "Cyclist": "bicycle"}


def drive_scenes(folder):
    rows = [line.split() for line in (folder / "labels.txt").read_text().splitlines()]
    for image in sorted((folder / "image").iterdir()):
        labels = [row[1:] for row in rows if int(row[0]) == int(image.stem)]
        yield image, folder / "lidar" / f"{image.stem}.bin", folder / "calib.txt", labels


def object_scenes(folder):
    for image in (folder / "image_2" / f"{file.stem}.png" for file in sorted(folder.glob("label_2/*.txt"))):
        lines = (folder / "label_2" / f"{image.stem}.txt").read_text().splitlines()
        labels = [[number, *line.split()] for number, line in enumerate(lines)]
        yield image, folder / "velodyne" / f"{image.stem}.bin", folder / "calib" / f"{image.stem}.txt", labels


def write_bag(path, scenes, period=10**8):
    with closing(BagFile(path)) as bag:
        for number, scene in enumerate(scenes):
            stamp = START + number * period
            for message in _messages(*scene, stamp):
                bag.write(RosMessage(*message), stamp)
    return path


def _messages(image_file, lidar_file, calibration_file, labels, stamp):
    rows = [np.array(line.split()[1:], float) for line in calibration_file.read_text().splitlines() if line.strip()]
    projection, rectify, to_camera = rows[2].reshape(3, 4), rows[4].reshape(3, 3), rows[5].reshape(3, 4)
    reference = LIDAR @ Pose(rectify @ to_camera[:, 3], rectify @ to_camera[:, :3]).inverse()
    camera = reference @ Pose(-np.linalg.solve(projection[:, :3], projection[:, 3]))
    frame = Frame(cv2.imread(str(image_file)), stamp, "camera")
    labels = [row for row in labels if row[1] in CLASSES]
    objects = []
    for track, name, *values in labels:
        height, width, length, x, y, z, turn = map(float, values[7:14])
        ahead = reference.rotation @ (np.cos(turn), 0, -np.sin(turn))
        centre = reference.apply((x, y - height / 2, z))
        box = Box3D("base_link", centre, np.array([length, width, height]), np.arctan2(ahead[1], ahead[0]))
        objects.append((int(track) + 1, CLASSES[name], box))
    objects = Detections.in_space(objects)
    boxes = np.array([row[5:9] for row in labels], np.float32).reshape(-1, 4)
    truth = Detections(boxes, objects.scores, objects.labels, tracks=objects.tracks)
    links = [("base_link", "velodyne", LIDAR), ("base_link", "camera", camera)]
    lens = Intrinsics(projection[:, :3], frame.size)
    yield "/tf_static", msg_types.TF, messages.encode_transforms(links, stamp)
    yield "/objects", msg_types.DETECTIONS_3D, encode_boxes3d(objects, stamp, "base_link")
    yield "/velodyne_points", msg_types.CLOUD, messages.encode_cloud(np.fromfile(lidar_file, POINT), stamp, "velodyne")
    yield "/camera/ground_truth", msg_types.DETECTIONS, encode_detections(truth, stamp, "camera")
    yield "/camera/camera_info", msg_types.CAMERA_INFO, messages.encode_camera_info(lens, stamp, "camera")
    yield "/camera/image", msg_types.IMAGE, encode_image(frame)
