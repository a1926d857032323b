import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keensight import Detections, Frame
from keensight.core.errors import FrameError
from keensight.core.pose import OPTICAL, Pose
from keensight.io.ros import cdr, msg_types
from keensight.io.ros.detections import decode_detections, encode_detections
from keensight.io.ros.images import decode_image, encode_image
from tests.support import flights

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=12)


def test_the_type_is_the_one_that_vision_msgs_compiles():
    digest = cdr.typestore().hash_rihs01(msg_types.DETECTIONS)
    assert digest.startswith("RIHS01_21427412") and digest.endswith("da968")


@given(st.lists(TEXT, max_size=5), TEXT, st.integers(0, 2**31 * 10**9 - 1), st.booleans())
def test_detections_survive_the_wire(labels, frame_id, stamp, oriented):
    rng, count = np.random.default_rng(0), len(labels)
    boxes = rng.uniform(0, 900, (count, 2, 2)).cumsum(axis=1).reshape(-1, 4).astype(np.float32)
    angles = rng.uniform(0.1, 2, count).astype(np.float32) if oriented and count else None
    sent = Detections(boxes, rng.random(count, np.float32), np.array(labels, object), angles, np.arange(count))
    data = encode_detections(sent, stamp, frame_id)
    got_stamp, got_frame_id, got = decode_detections(data)
    assert (got_stamp, got_frame_id, list(got.labels), list(got.tracks)) == (stamp, frame_id, labels, [*range(count)])
    np.testing.assert_allclose(got.corners(), sent.corners(), atol=1e-3)
    np.testing.assert_array_equal(got.scores, sent.scores)
    items = cdr.typestore().deserialize_cdr(data, msg_types.DETECTIONS).detections
    assert [item.id for item in items] == ["", "1", "2", "3", "4"][:count]
    assert all(item.header.frame_id == frame_id for item in items)


@given(st.sampled_from([(), (3,), (4,)]), st.sampled_from([np.uint8, np.uint16]), st.sampled_from(["rgb", "bgr"]))
def test_images_survive_the_wire(channels, dtype, order):
    sent = Frame(np.random.default_rng(0).integers(0, 256, (5, 7, *channels)).astype(dtype), 12, "eye", order=order)
    got = decode_image(encode_image(sent), msg_types.IMAGE)
    assert (got.stamp, got.frame_id) == (12, "eye")
    np.testing.assert_array_equal(got.bgr(), sent.bgr())


@given(st.binary(max_size=60), st.sampled_from(msg_types.IMAGE_TYPES))
def test_rubbish_is_a_frame_error(data, kind):
    with pytest.raises(FrameError):
        decode_image(b"\0\1\0\0" + data, kind)


def test_a_located_detection_names_the_world_frame():
    locator, camera = flights.locating(world_frame="odom"), Pose.of(z=40) @ flights.DOWN @ OPTICAL
    packets = [flights.transforms(flights.START, ("odom", "optical", camera)), flights.calibration(flights.START)]
    frame = flights.frame_with([*packets, flights.fix((0, 0, 40), flights.START)])
    found = locator(flights.box_on([(3, 4, 0)], camera), frame)
    message = cdr.decode(encode_detections(found, frame.stamp, frame.frame_id), msg_types.DETECTIONS)
    assert (message.header.frame_id, message.detections[0].header.frame_id) == ("optical", "odom")
