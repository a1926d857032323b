"""A repaint bag's grey frames, laid out as carla_ros_bridge would have recorded them."""

from contextlib import closing
from pathlib import Path

import numpy as np

from keensight.dta.recording import Recording
from keensight.dta.settings import BagSettings
from keensight.frame import Packet
from keensight.io import messages, wire
from keensight.io.writers import BagFile
from keensight.spatial import Pose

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
                    Packet(f"{topic}/image", wire.IMAGE, wire.encode_pixels(image, encoding, stamp + late, frame))
                ]
                packets += [Packet(f"{topic}/camera_info", messages.CAMERA_INFO, info)]
                links += [("hero", frame, Pose())]
            links += [("map", "hero", _WHERE @ view.camera)]
            for late, packet in enumerate(
                [*packets, Packet("/tf", messages.TF, messages.encode_transforms(links, stamp))]
            ):
                if not any(word in packet.topic for word in without):
                    bag.write(packet, stamp + late)
    return path
