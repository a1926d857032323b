import itertools
from dataclasses import replace

import numpy as np
import pymap3d
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keensight.core.camera import Intrinsics
from keensight.core.errors import SettingsError
from keensight.core.pose import OPTICAL, Pose
from keensight.core.position import NoPosition, Position
from keensight.core.telemetry import Telemetry
from keensight.geo.geolocator import Geolocator
from keensight.geo.settings import GeoSettings
from keensight.io.ros import cdr, messages, msg_types
from keensight.io.ros.detections import decode_detections, encode_detections
from keensight.io.ros.msg_types import RosMessage
from tests.support import flights
from tests.support.flights import DOWN, HOME, LENS, START, box_on, frame_with, mavros, metres_from

BODY, POINT = Pose.of(120, -40, 50, 2, -3, 70), (125, -33, 0)
SECOND = 10**9


def locate(packets, found, stamp=START, **settings):
    return flights.locating(**settings)(found, frame_with(packets, stamp, **settings)).positions


def on_point(packets, body=BODY, **options):
    return locate(packets, box_on([POINT], body @ DOWN @ OPTICAL), **options)[0]


@given(st.integers(0, 10**6), st.sampled_from(["pinhole", "barrel", "fisheye"]))
def test_a_box_on_a_point_is_located_there(seed, model):
    rng = np.random.default_rng(seed)
    body = Pose.of(*rng.uniform((-900, -900, 20, -8, -8, -180), (900, 900, 120, 8, 8, 180)))
    mount = Pose.of(0.2, 0, -0.1, 0, rng.uniform(70, 110), 0)
    lenses = {
        "barrel": {"distortion": np.array([-0.2, 0.05, 0, 0, 0])},
        "fisheye": {"distortion": np.zeros(4), "fisheye": True},
    }
    lens, camera = replace(LENS, **lenses.get(model, {})), body @ mount @ OPTICAL
    ray = camera.rotation @ [*rng.uniform(-0.35, 0.35, 2), 1]
    point = camera.position - ray * camera.position[2] / ray[2]
    [position] = locate(mavros(body, START, mount, lens), box_on([point], camera, lens))
    assert np.abs(position.point - point).max() < 0.02 and np.hypot(*metres_from(position, point)) < 0.1
    assert (position.altitude, position.datum) == (0, "take-off")


def test_tf_a_mount_and_a_gimbal_agree():
    about = [flights.calibration(START), flights.fix(BODY.position, START)]
    links = (
        ("odom", "base_link", Pose.of(x=9).inverse() @ BODY),
        ("map", "odom", Pose.of(x=9)),
        ("base_link", "optical", DOWN @ OPTICAL),
    )
    gimbal = RosMessage("/gimbal_attitude", msg_types.QUATERNION, messages.encode_attitude(BODY @ DOWN, START))
    for position in (
        on_point([*about, flights.transforms(START, *links)]),
        on_point([*about, flights.transforms(START, *links), *(flights.odometry(Pose(), 0, n) for n in ("/a", "/b"))]),
        on_point([*about, flights.odometry(BODY, START)], mount="0,0,0,0,90,0"),
        on_point([*about, flights.odometry(Pose(BODY.position), START), gimbal]),
    ):
        assert np.hypot(*metres_from(position, POINT)) < 0.05


def test_the_pose_is_that_of_the_exposure():
    before, after = (Pose.of(120 + 4 * t, -40, 50, 0, 0, 70 + 10 * t) for t in (-0.3, 0.1))
    packets = [*mavros(before, START - 300_000_000), *mavros(after, START + 100_000_000)]
    assert np.hypot(*metres_from(on_point(packets, Pose.of(120, -40, 50, 0, 0, 70)), POINT)) < 0.05
    later = Pose.of(121.2, -40, 50, 0, 0, 73)  # 0.2 s beyond the last sample
    assert np.hypot(*metres_from(on_point(packets, later, stamp=START + 300_000_000), POINT)) < 0.05


def test_what_is_not_known_gives_a_reason():
    static, lens, odometry, fix = mavros(BODY, START)
    lost = cdr.decode(fix.data, fix.msg_type)
    lost.status.status = -1
    absurd = Intrinsics(np.diag([1e9, 1e9, 1]), LENS.size)
    cases = {
        "stale": [static, lens, flights.odometry(BODY, START - SECOND), fix],
        "GNSS fix on": [
            static,
            lens,
            odometry,
            fix._replace(data=bytes(cdr.typestore().serialize_cdr(lost, fix.msg_type))),
        ],
        "no GNSS fix": [static, lens, odometry],
        "heading is unknown": [lens, fix],
        "set mount": [lens, odometry, fix],
        "field of view": [static, flights.calibration(START, absurd), odometry, fix],
        "another shape": [static, flights.calibration(START, Intrinsics.from_fov((640, 360), 60)), odometry, fix],
        "fix_topic": [static, lens, odometry, fix._replace(topic="/a/fix"), fix._replace(topic="/b/fix")],
        "no pose": [static, lens, odometry._replace(data=b"junk")],
        "not above the ground": mavros(Pose.of(z=-5), START),
        "horizon": mavros(BODY, START, Pose.of(pitch=-20)),
    }
    for reason, packets in cases.items():
        assert reason in str(on_point(packets))
    assert "world_frame" in on_point(mavros(BODY, START), world_frame="earth").remedy
    assert locate([lens], box_on([POINT], BODY @ DOWN @ OPTICAL)) is None


def test_a_map_that_does_not_point_east_is_noticed():
    locator, answers = flights.locating(), []
    for second in range(10):
        body, stamp = Pose.of(x=5 * second, z=50), START + second * SECOND
        packets = [*mavros(body, stamp)[:3], flights.fix((-5 * second, 0, 50), stamp)]
        answers.append(locator(box_on([(5 * second, 0, 0)], body @ DOWN @ OPTICAL), frame_with(packets, stamp)))
    assert "180° apart" in answers[-1].positions[0].reason


def test_datums_are_never_mixed():
    packets = mavros(BODY, START)
    position = on_point(packets, ground_datum="ellipsoid", ground_altitude=HOME[2])
    assert np.hypot(*metres_from(position, POINT)) < 0.05 and (position.altitude, position.datum) == (1200, "ellipsoid")
    assert (
        "known only above take-off and ellipsoid"
        in on_point(packets, ground_datum="sea-level", ground_altitude=1150).reason
    )


@pytest.mark.parametrize("crs", ["EPSG:32632", "EPSG:4326"])
def test_a_terrain_model_puts_hits_on_the_slope(tmp_path, crs):
    rasterio, warp = pytest.importorskip("rasterio"), pytest.importorskip("rasterio.warp")
    [x], [y] = warp.transform("EPSG:4326", crs, [HOME[1]], [HOME[0]])
    cell = 4 if crs == "EPSG:32632" else 5e-5
    transform = rasterio.transform.from_origin(x - 80 * cell, y + 80 * cell, cell, cell)
    columns, rows = np.meshgrid(np.arange(160) + 0.5, np.arange(160) + 0.5)
    longitudes, latitudes = warp.transform(
        crs, "EPSG:4326", *rasterio.transform.xy(transform, rows.ravel(), columns.ravel(), offset="ul")
    )
    east, north, _ = pymap3d.geodetic2enu(np.array(latitudes), np.array(longitudes), 0, *HOME[:2], 0)
    heights = np.where(np.hypot(east - 100, north + 55) < 9, -9999, 1150 + 0.15 * east).reshape(160, 160)
    with rasterio.open(
        tmp_path / "pente é.TIF", "w", "GTiff", 160, 160, 1, crs, transform, "float32", nodata=-9999
    ) as file:
        file.write(heights, 1)
    body, points = Pose.of(120, -40, 70), [(135, -30, 0.15 * 135), (100, -55, 15)]
    found = box_on(points, body @ DOWN @ OPTICAL)
    good, void = locate(mavros(body, START), found, terrain=str(tmp_path / "pente é.TIF"))
    assert np.hypot(*metres_from(good, points[0])) < 0.15 and good.datum == "sea-level"
    assert good.altitude == pytest.approx(1150 + 0.15 * 135, abs=0.2)
    assert "no height" in void.reason
    flat = locate(mavros(body, START), found)[0]
    assert 5 < np.hypot(*metres_from(flat, points[0])) < flat.ellipse[0]


def test_a_file_that_is_no_geotiff_is_refused(tmp_path):
    pytest.importorskip("rasterio")
    (tmp_path / "a.tif").write_text(
        '<VRTDataset rasterXSize="1" rasterYSize="1"><SRS>EPSG:4326</SRS><VRTRasterBand/></VRTDataset>'
    )
    with pytest.raises(SettingsError, match="not a GeoTIFF"):
        Geolocator(GeoSettings(terrain=str(tmp_path / "a.tif")))


@pytest.mark.parametrize("pitch", [90, 60])
def test_the_ellipse_holds_the_truth_95_times_in_100(pitch):
    rng, inside, settings, mount = np.random.default_rng(0), [], GeoSettings(), Pose.of(pitch=pitch)
    for _ in range(600):
        body = Pose.of(*rng.uniform(-60, 60, 2), 50, 0, 0, rng.uniform(0, 360))
        camera = body @ mount @ OPTICAL
        ray = camera.rotation @ [*rng.uniform(-0.35, 0.35, 2), 1]
        point = camera.position - ray * 50 / ray[2]
        relief = rng.normal(0, np.hypot(settings.ground_sigma, settings.slope_sigma * np.hypot(*point[:2])))
        point += ray * relief / ray[2]
        error = Pose.of(0, 0, 0, *rng.normal(0, (settings.attitude_sigma,) * 2 + (settings.heading_sigma,)))
        drift = rng.normal(0, (settings.position_sigma,) * 2 + (settings.height_sigma,))
        [position] = locate(
            mavros(Pose(body.position + drift, error.rotation @ body.rotation), START, mount), box_on([point], camera)
        )
        miss = metres_from(position, point)
        inside.append(miss @ np.linalg.solve(position.covariance, miss) < 5.991)
    assert 0.92 < np.mean(inside) < 0.98


@given(st.integers(0, 10**6))
def test_positions_survive_json_and_messages(seed):
    root = np.random.default_rng(seed).normal(0, 3, (2, 2))
    position = Position(np.array([3.0, -4, 1]), root @ root.T + np.eye(2), 46.5, 8.25, 12, "sea-level")
    np.testing.assert_allclose(Position.from_json(position.as_json()).covariance, position.covariance, atol=0.05)
    found = replace(
        box_on([POINT] * 2, BODY @ DOWN @ OPTICAL), positions=np.array([position, NoPosition("Why.")], object)
    )
    data = encode_detections(found, START, "optical")
    assert [each.header.frame_id for each in cdr.decode(data, msg_types.DETECTIONS).detections] == ["map", "optical"]
    heard, nothing = decode_detections(data)[2].positions
    assert (heard.point == position.point).all() and (heard.covariance == position.covariance).all() and not nothing


def test_a_height_takes_the_stamp_of_the_fix_sent_before_it_in_any_order_of_arrival():
    packets = []
    for step in range(3):
        height = RosMessage("/rel_alt", msg_types.FLOAT64, cdr.serialize(msg_types.FLOAT64, 10.0 * step))
        packets += [flights.fix((0, 0, 0), START + step * SECOND), height]
    packets = [packet._replace(sent=number) for number, packet in enumerate(packets, 1)]
    for order in itertools.permutations(packets):
        if [packet for packet in order if packet.msg_type == msg_types.FIX] == packets[
            ::2
        ]:  # a topic keeps its own order
            heights = Telemetry(flights.samples_of(order)).heights["take-off"]
            assert [heights.at(START + n * SECOND, 0).metres for n in range(3)] == [0, 10, 20]


def test_a_fix_is_not_passed_over_for_its_aircrafts_name():
    *others, fix = mavros(BODY, START)
    assert isinstance(on_point([*others, fix._replace(topic="/target_uav/fix")]), Position)
    assert (
        "/setpoint_position/global is one"
        in on_point([*others, fix._replace(topic="/setpoint_position/global")]).remedy
    )
