"""The peer: a plain rclpy node around Ultralytics' predict, which is how yolo_ros works.

It is given two advantages over yolo_ros: a NumPy view in place of cv_bridge, and our own quick message encoder.
"""

import sys

import numpy as np
import rclpy
from sensor_msgs.msg import Image

from benchmarks.common import ultralytics_yolo
from keensight import Detections
from keensight.io.ros import msg_types
from keensight.io.ros.detections import encode_detections
from keensight.nodes.type_support import message_class


def main():
    model = ultralytics_yolo(sys.argv[1])
    shape = [int(side) for side in sys.argv[2].split(",")] if sys.argv[2:] else 640
    names = np.array(list(model.names.values()), object)
    rclpy.init()
    node = rclpy.create_node("peer")
    publisher = node.create_publisher(message_class(msg_types.DETECTIONS), "detections", 10)

    def on_image(message):
        image = np.frombuffer(message.data, np.uint8).reshape(message.height, message.width, 3)
        boxes = model.predict(image, imgsz=shape, device="cpu", verbose=False)[0].boxes.numpy()
        stamp = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
        found = Detections(boxes.xyxy, boxes.conf, names[boxes.cls.astype(int)])
        publisher.publish(encode_detections(found, stamp, message.header.frame_id))

    node.create_subscription(Image, "image", on_image, 1)
    rclpy.spin(node)


if __name__ == "__main__":
    main()
