"""One camera's topics of 3D boxes."""

from rclpy.node import Node

from keensight.io.ros import msg_types
from keensight.io.ros.boxes3d import encode_boxes3d, encode_obstacles
from keensight.io.ros.markers import encode_box_markers
from keensight.nodes.diagnostics import Status
from keensight.nodes.settings import camera_topic
from keensight.nodes.type_support import message_class
from keensight.pipeline.health import Level
from keensight.pipeline.result import FrameResult
from keensight.pipeline.settings import DETECTIONS, DETECTIONS_3D
from keensight.track.range_finder import RangeState

_TOPICS = {
    DETECTIONS_3D: (msg_types.DETECTIONS_3D, encode_boxes3d),
    f"{DETECTIONS_3D}/markers": (msg_types.MARKERS, encode_box_markers),
    "obstacles": (msg_types.CLOUD, encode_obstacles),
}


class Boxes3DOutput:
    def __init__(self, node: Node, namespace: str) -> None:
        self._node = node
        self._publishers = [
            (node.create_publisher(message_class(msg_type), camera_topic(namespace, name), 10), encode)
            for name, (msg_type, encode) in _TOPICS.items()
        ]

    def __call__(self, result: FrameResult) -> None:
        """With no source of range it publishes nothing, since an empty list would say that the road is clear."""
        if result.ranges and result.ranges.sources:
            for publisher, encode in self._publishers:
                if publisher.get_subscription_count():
                    found = result.outputs[DETECTIONS]
                    publisher.publish(encode(found, result.frame.exposed_at, result.ranges.frame_id))

    def close(self) -> None:
        for publisher, _ in self._publishers:
            self._node.destroy_publisher(publisher)


def range_status(topic: str, state: RangeState) -> Status:
    works = f"Range from {', else '.join(state.sources)}." if state.sources else "There are no 3D boxes."
    level = Level.ERROR if not state.sources else Level.WARN if state.faults else Level.OK
    return Status(f"{topic} 3D boxes", level, " ".join([works, *map(str, state.faults)]))
