"""Rewrites the demo's drive from a stage bag, made small: python -m benchmarks.demo_drive"""

import shutil
from contextlib import closing

import numpy as np

from benchmarks.road import stage_drive
from keensight.io.bags.bag import Bag
from keensight.io.pixels import to_jpeg
from keensight.io.ros import cdr, msg_types
from keensight.io.ros.images import decode_image
from keensight.io.ros.messages import encode_cloud
from keensight.io.ros.msg_types import RosMessage
from keensight.io.sources import DEMO_DRIVE
from keensight.io.writers import BagFile
from keensight.sim.topics import POINT

FRAMES = 30
bag = Bag(stage_drive(2), print)
shutil.rmtree(DEMO_DRIVE, ignore_errors=True)
with closing(BagFile(DEMO_DRIVE, compressed=True)) as small:
    for topic, time, data in bag.messages([name for name in bag.topics if "/depth/" not in name]):
        if time >= 10**9 + FRAMES * 10**8:
            break
        msg_type = bag.topics[topic].msg_type
        if msg_type == msg_types.IMAGE:
            frame = decode_image(data, msg_type)
            topic, msg_type = f"{topic}/compressed", msg_types.COMPRESSED_IMAGE
            jpeg = np.frombuffer(to_jpeg(frame.bgr(), 60), np.uint8)
            data = cdr.serialize(msg_type, cdr.header(time, frame.frame_id), "jpeg", jpeg)
        elif msg_type == msg_types.CLOUD:
            cloud = cdr.decode(data, msg_type)
            points = cloud.data.view("<f4").reshape(-1, 4)[::3, :]
            points = points[(points[:, 0] > 5) & (np.abs(points[:, 1]) < np.minimum(points[:, 0], 14))]
            points = (np.round(points * 32) / 32 * np.float32([1, 1, 1, 0])).view(POINT)[:, 0]
            data = encode_cloud(points, time, cloud.header.frame_id)
        small.write(RosMessage(topic, msg_type, data), time)
