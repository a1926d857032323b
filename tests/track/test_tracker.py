from dataclasses import replace

import numpy as np
import pytest

from keensight import Detections, Frame, Tracker
from keensight.core.camera import Intrinsics
from keensight.core.pose import OPTICAL, Pose
from tests.support.assets import photo
from tests.support.shaking import follow, shaken

BLANK = np.zeros((360, 640, 3), np.uint8)


def boxes_at(centres, side=10, label="car"):
    centres = np.array(centres, np.float32).reshape(-1, 2)
    labels = np.full(len(centres), label, object)
    return Detections(np.hstack([centres - side / 2, centres + side / 2]), np.ones(len(centres), np.float32), labels)


@pytest.mark.parametrize("seed", range(3))
def test_tiny_objects_keep_their_ids_under_a_shaking_camera(seed):
    image = photo("bus")
    objects = boxes_at(np.random.default_rng(seed).uniform(0, image.shape[1::-1], (80, 2)))
    due, given, count, switches = follow(shaken(image, objects, seed, frames=15))
    assert given > 0.95 * due and switches < 0.05 * count


def test_poses_stand_in_where_the_picture_shows_nothing():
    lens, tracker, ids = Intrinsics.from_fov((640, 360), 60), Tracker(), []
    for step, x in enumerate([0, 6, 1, 8, 3]):
        pose = Pose.of(x, 0, 50, pitch=90) @ OPTICAL
        found = boxes_at(lens.project(pose.inverse().apply([(3, 0, 0), (5, 4, 0)])))
        ids.append(tracker(found, Frame(BLANK, step * 10**8, intrinsics=lens, pose=pose)).tracks.tolist())
    assert ids[2:] == [[1, 2]] * 3


def test_time_is_counted_by_stamps():
    tracker, ids = Tracker(), []
    for seconds in (0, 0.1, 0.2, 0.3, 1.1, 1.15):
        ids += tracker(boxes_at([20 + 60 * seconds, 50]), Frame(BLANK, round(seconds * 1e9))).tracks.tolist()
    assert ids == [0, 0, 1, 1, 1, 1]
    for step in range(2, 5):
        tracker(Detections(), Frame(BLANK, step * 10**9))
    assert tracker(boxes_at([320, 50]), Frame(BLANK, 5 * 10**9)).tracks.tolist() == [0]


def test_a_class_does_not_flicker_but_can_be_put_right():
    tracker = Tracker()
    said = ["car"] * 3 + ["truck", "car", "truck", "car"] + ["bus"] * 12
    found = [tracker(boxes_at([50, 50], 40, label), Frame(BLANK, n * 10**8)) for n, label in enumerate(said)]
    assert [each.labels[0] for each in found[:10]] == ["car"] * 10 and found[-1].labels[0] == "bus"
    assert {each.tracks[0] for each in found[2:]} == {1}


def test_a_rider_and_a_bicycle_keep_their_own_ids():
    tracker = Tracker()
    both = replace(boxes_at([(50, 50), (50, 55)], 40), labels=np.array(["person", "bicycle"], object))
    for step in range(6):
        found = tracker(both[::-1] if step % 2 else both, Frame(BLANK, step * 10**8))
    assert dict(zip(found.labels, found.tracks, strict=True)) == {"person": 1, "bicycle": 2}
