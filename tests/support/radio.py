"""A camera of JPEG frames at 10 Hz. It prints each second's answers. Arguments: WIDTH SECONDS reliable|other"""

import sys

from keensight import Frame
from keensight.io.ros import msg_types
from keensight.io.ros.images import encode_jpeg
from tests.support.assets import photo
from tests.support.ros import BEST_EFFORT, RELIABLE, Probe

width, seconds, reliable = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3] == "reliable"
probe, image, counts = Probe(), photo("zidane", (width, width * 9 // 16)), []
probe.listen()
camera = probe.camera("image/compressed", msg_types.COMPRESSED_IMAGE, RELIABLE if reliable else BEST_EFFORT)
probe.until(lambda: camera.get_subscription_count() and probe.node.count_publishers("detections"), timeout=60)
for _ in range(seconds):
    probe.heard["detections"].clear()
    probe.wait(1, repeat=lambda: camera.publish(encode_jpeg(Frame(image, next(probe.stamps)))))
    counts.append(len(probe.heard["detections"]))
print(*counts)
probe.close()
