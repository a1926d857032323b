import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keensight import Detections, Frame
from keensight.core.pose import Pose
from keensight.core.samples import Cloud, Depth, Height, Lens, Transform
from keensight.core.telemetry import Telemetry
from keensight.pipeline.settings import DetectSettings
from keensight.track.range_finder import RangeFinder
from tests.support import street
from tests.support.street import car

NOW = 10**10
RIG = [
    Transform(0, "base_link", "camera", street.CAMERA, static=True),
    Transform(0, "base_link", "lidar", street.LIDAR, static=True),
    Lens(0, street.LENS),
]


def cloud(solids, stamp=NOW, frame_id="lidar", origin="/points"):
    return Cloud(stamp, frame_id, lambda: street.sweep(solids), origin=origin)


def depth(solids):
    return Depth(NOW, "camera", lambda: street.depth_image(solids), lambda: None, origin="/depth")


def frame_at(stamp):
    return Frame(np.zeros((360, 640, 3), np.uint8), stamp, "camera")


def ranged(cars, *samples, rig=RIG, found=None, **values):
    chosen = DetectSettings(**values)
    found = street.detections(cars) if found is None else found
    found, state = RangeFinder(chosen, chosen)(found, frame_at(NOW), Telemetry([*rig, *samples]))
    return found.boxes3d, state


def miss(box, true):
    return math.dist(box.centre, true.centre)


@settings(max_examples=25, deadline=None)
@given(st.floats(12, 30), st.floats(-0.4, 0.4), st.floats(-90, 90), st.sampled_from([cloud, depth]))
def test_a_car_is_placed_and_turned_in_front_of_a_wall(x, bearing, yaw, sensor):
    true = car(x, x * bearing, yaw)
    [box], _ = ranged([true], sensor([true, car(x + 7, 0, size=(1, 60, 8))]))
    assert miss(box, true) < 0.4 and abs(math.remainder(box.yaw - true.yaw, math.pi)) < math.radians(10)
    assert (box.frame_id, box.range_from) == ("base_link", "lidar" if sensor is cloud else "depth")


@pytest.mark.parametrize("sensor", [cloud, depth])
def test_hidden_and_cut_off_cars_keep_their_own_range(sensor):
    cars = [car(14, 3), car(20, 3), car(5.5, -3), car(25, -4)]
    pole = car(12, -1.8, size=(0.3, 0.3, 5))
    boxes, _ = ranged(cars, sensor([*cars, pole]))
    assert max(map(miss, boxes, cars)) < 0.6


def test_each_source_stands_in_for_the_one_before_and_says_so():
    cars = [car(20, 2)]
    [fine], state = ranged(cars, cloud(cars), depth(cars))
    assert fine.range_from == "lidar" and not state.faults
    [box], state = ranged(cars, cloud([car(10, 1)], NOW - 10**9), depth(cars))
    assert box.range_from == "depth" and miss(box, cars[0]) < 0.3
    assert "point cloud on /points is stale" in str(state.faults[0])
    [rough], state = ranged(cars, points_topic="/velodyne")
    assert rough.range_from == "ground" and miss(rough, cars[0]) < 1 and "/velodyne" in str(state.faults[0])
    assert rough.covariance[0, 0] > 4 * fine.covariance[0, 0]


def test_an_aircraft_gets_no_box_from_a_ground_plane():
    assert ranged([car(20, 2)], Height(NOW, "take-off", 40)) == (None, None)
    [failure], state = ranged([car(20, 2)], Height(NOW, "take-off", 40), cloud([], NOW - 10**9))
    assert "stale" in str(failure) and not state.sources


def test_the_sensor_is_chosen_by_its_frame_or_else_named():
    cars = [car(20, 2)]
    other = [Transform(NOW, "map", name, Pose()) for name in ("base_link", "other/lidar")]
    [box], state = ranged(cars, *other, cloud(cars), cloud([], frame_id="other/lidar", origin="/other/points"))
    assert box.range_from == "lidar" and not state.faults
    [box], state = ranged(cars, cloud(cars), cloud(cars, origin="/filtered"))
    assert box.range_from == "ground" and "/filtered, /points. Choose one with points_topic" in str(state.faults[0])


def test_an_empty_road_an_empty_cloud_and_an_unknown_class():
    boxes, state = ranged([], cloud([]), found=Detections())
    assert not len(boxes) and state.sources == ["lidar", "ground"]
    [box], _ = ranged([car(20, 2)], Cloud(NOW, "lidar", lambda: np.empty((0, 3), np.float32), origin="/points"))
    assert box.range_from == "ground"
    crate = car(15, 1, size=(1, 1, 1))
    found = replace(street.detections([crate]), labels=np.array(["crate"], object))
    [box], _ = ranged([], cloud([crate]), found=found)
    assert miss(box, crate) < 0.3 and box.size == pytest.approx(crate.size, abs=0.25)


def test_velocity_is_over_the_ground_and_a_late_cloud_is_brought_forward():
    def ego(seconds):
        return Pose.of(100, 50, yaw=30) @ Pose.of(x=10 * seconds, yaw=3 * seconds)

    def cars(seconds):
        world = [car(28, -3), car(45 - 5 * seconds, 4, 180)]
        return [each.moved(ego(seconds).inverse() @ ego(0), "base_link") for each in world]

    finder, telemetry = RangeFinder(DetectSettings(), DetectSettings()), Telemetry(RIG)
    for step in range(10):
        now, before = step / 10, step / 10 - 0.08
        stamp, earlier = (NOW + round(each * 1e9) for each in (now, before))
        telemetry.add([Transform(earlier, "odom", "base_link", ego(before)), cloud(cars(before), earlier)])
        telemetry.add([Transform(stamp, "odom", "base_link", ego(now))])
        tracked = replace(street.detections(cars(now)), tracks=np.array([1, 2]))
        parked, oncoming = finder(tracked, frame_at(stamp), telemetry)[0].boxes3d
    assert miss(parked, cars(now)[0]) < 0.3 and np.linalg.norm(parked.velocity) < 0.3
    assert oncoming.velocity == pytest.approx((-5, 0.24, 0), abs=0.4) and math.cos(oncoming.yaw) < -0.9
