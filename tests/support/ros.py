"""A real ROS node that plays the camera and listens to the detector."""

import itertools
import platform
import time
from collections import defaultdict

import pytest

if platform.machine() != "x86_64":
    pytest.importorskip("rclpy", reason="the rclpy wheels exist only for x86-64")

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile, ReliabilityPolicy

from keensight.core.frame import Frame
from keensight.io.ros import msg_types
from keensight.io.ros.detections import decode_detections
from keensight.io.ros.images import encode_image
from keensight.nodes.type_support import message_class

RELIABLE = QoSProfile(depth=1)
BEST_EFFORT = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)


class Probe:
    """It knows nothing of Keensight's DDS profile."""

    def __init__(self):
        self.context = rclpy.Context()
        rclpy.init(context=self.context, args=[])
        self.node = rclpy.create_node("probe", context=self.context)
        self.executor = SingleThreadedExecutor(context=self.context)
        self.executor.add_node(self.node)
        self.heard = defaultdict(list)
        self.statuses = {}
        self.stamps = itertools.count(10**18, 10**7)
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._hear_diagnostics, 10)

    def close(self):
        self.executor.shutdown()
        self.node.destroy_node()
        rclpy.shutdown(context=self.context)

    def _hear_diagnostics(self, message):
        self.statuses.update({status.name: status for status in message.status})

    def listen(self, topic="detections", kind=msg_types.DETECTIONS, hear=None):
        self.node.create_subscription(message_class(kind), topic, hear or self.heard[topic].append, 100, raw=True)

    def camera(self, topic="image", kind=msg_types.IMAGE, qos=RELIABLE):
        return self.node.create_publisher(message_class(kind), topic, qos)

    def until(self, condition, timeout=30, repeat=None, period=0.1):
        """Spin until `condition` gives something, calling `repeat` every `period`."""
        deadline, due = time.monotonic() + timeout, 0
        while not (result := condition()):
            assert time.monotonic() < deadline, {name: status.message for name, status in self.statuses.items()}
            if repeat and time.monotonic() > due:
                due = time.monotonic() + period
                repeat()
            self.executor.spin_once(timeout_sec=min(period, 0.02))
        return result

    def wait(self, seconds, **options):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end, **options)

    def status(self, text, **options):
        """The next diagnostic status whose message holds `text`."""
        self.statuses.clear()
        return self.until(lambda: next((s for s in self.statuses.values() if text in s.message), None), **options)

    def detect(self, camera, image, topic="detections", encode=encode_image, stamp=None):
        """Publish a frame until it is answered."""
        frame = Frame(image, stamp or next(self.stamps), "optical")
        data, heard = encode(frame), self.heard[topic]
        heard.clear()

        def answer():
            return next((a for a in map(decode_detections, heard) if a[:2] == (frame.stamp, "optical")), None)

        return self.until(answer, repeat=lambda: camera.publish(data), period=0.5)[2]

    def call(self, service, kind, **fields):
        client = self.node.create_client(kind, service)
        self.until(client.service_is_ready)
        future = client.call_async(kind.Request(**fields))
        return self.until(future.result)


def figures(status):
    return {item.key: item.value for item in status.values}
