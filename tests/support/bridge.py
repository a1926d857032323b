"""A repaint bag's grey frames, laid out as carla_ros_bridge would have recorded them."""

from contextlib import closing
from pathlib import Path

import numpy as np

from keensight.core.pose import Pose
from keensight.dta.recording import Recording
from keensight.dta.settings import BagSettings
from keensight.io.ros import messages, msg_types
from keensight.io.ros.images import encode_pixels
from keensight.io.ros.msg_types import RosMessage
from keensight.io.writers import BagFile

NEIGHBOUR = np.s_[2:22, 2:40]
"""Another car, far away."""
_CAR = (142, 0, 0, 255)
_WHERE = Pose.of(120, -40, 3, yaw=70)


def write_bridge_bag(path: Path, repaints: Path, *, without=(), laps=1):
    """The target is 'parked'. Each sensor rounds the stamp in its own way, and /tf comes after the images."""
    views = list(Recording(repaints, BagSettings()).views())
    with closing(BagFile(path, compressed=True)) as bag:
        for number, view in enumerate(views * laps):
            stamp, semantic = 10**9 + number * 50_000_000, np.full((*view.mask.shape, 4), 128, np.uint8)
            semantic[view.mask] = semantic[NEIGHBOUR] = _CAR
            depth = view.depth.copy()
            depth[NEIGHBOUR] = 30
            images = {
                "depth_front": (depth, "32FC1"),
                "semantic_segmentation_front": (semantic, "bgra8"),
                "rgb_front": (np.dstack([view.rgb[..., ::-1], view.mask * 0 + 255]).astype(np.uint8), "bgra8"),
            }
            packets, links = [], [("map", "parked", _WHERE)]
            for late, (name, (image, encoding)) in enumerate(images.items()):
                frame, topic = f"hero/{name}", f"/carla/hero/{name}"
                info = messages.encode_camera_info(view.lens, stamp, frame)
                packets += [
                    RosMessage(f"{topic}/image", msg_types.IMAGE, encode_pixels(image, encoding, stamp + late, frame))
                ]
                packets += [RosMessage(f"{topic}/camera_info", msg_types.CAMERA_INFO, info)]
                links += [("hero", frame, Pose())]
            links += [("map", "hero", _WHERE @ view.camera)]
            for late, packet in enumerate(
                [*packets, RosMessage("/tf", msg_types.TF, messages.encode_transforms(links, stamp))]
            ):
                if not any(word in packet.topic for word in without):
                    bag.write(packet, stamp + late)
    return path
