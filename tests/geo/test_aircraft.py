"""What real aircraft and their drivers write, and where that puts things."""

import json
import math
import struct
from dataclasses import replace

import av
import cv2
import numpy as np
import PIL.Image
import pymap3d
import pytest
from hypothesis import given
from hypothesis import strategies as st
from transforms3d.euler import euler2quat

import keensight
from keensight import Detections, open_source
from keensight.core.camera import Intrinsics
from keensight.core.pose import OPTICAL, Pose
from keensight.core.position import NoPosition, position_fields
from keensight.io.ros import cdr, messages, msg_types
from keensight.io.ros.msg_types import RosMessage
from keensight.sar.journal_reader import read_journal
from tests.support import flights
from tests.support.aircraft import encoder
from tests.support.flights import DOWN, LENS, START, box_on, dji_photo, frame_with, locating, mavros, metres_from
from tests.support.programs import read_results

BODY = Pose.of(20, 10, 50, 4, -6, 70)
POINT = (28, 19, 0)
FOCAL = 24 * 500 / math.hypot(36, 24)  # of dji_photo's 400×300


def at_pixel(x, y):
    return Detections(np.array([[x - 1, y - 1, x + 1, y + 1]], float), np.ones(1), np.array(["person"], object))


def place_of(path, pixel, **settings):
    [frame] = open_source(path)
    return locating(**settings)(at_pixel(*pixel), frame).positions[0]


def east_north(position):
    return pymap3d.geodetic2enu(position.latitude, position.longitude, 0, -33.5, -70.5, 0)[:2]


def camera_info(**changes):
    info = cdr.decode(flights.calibration(START).data, msg_types.CAMERA_INFO)
    data = cdr.typestore().serialize_cdr(replace(info, **changes), msg_types.CAMERA_INFO)
    return RosMessage("/camera_info", msg_types.CAMERA_INFO, bytes(data))


def with_lens(info, found, size=(640, 480), topic="/image_raw"):
    static, _, *poses = mavros(BODY, START)
    frame = frame_with([static, info, *poses], image=np.zeros(size[::-1], np.uint8))
    return locating()(found, replace(frame, source=topic)).positions[0]


@pytest.mark.parametrize("binning", [1, 2])
def test_a_region_of_the_sensor(binning):
    region = cdr.new("sensor_msgs/msg/RegionOfInterest", 100, 40, 300, 500, False)
    found = box_on([POINT], BODY @ DOWN @ OPTICAL).moved(-100, -40).scaled(1 / binning, 1 / binning)
    info = camera_info(roi=region, binning_x=binning, binning_y=binning)
    assert with_lens(info, found, (500 // binning, 300 // binning)).point == pytest.approx(POINT, abs=0.05)


def test_a_rectified_image_follows_the_projection():
    straight = Intrinsics.from_fov((640, 480), 75)
    info = camera_info(d=np.array([-0.3, 0.1, 0, 0, 0]), p=np.column_stack([straight.matrix, np.zeros(3)]).ravel())
    found = box_on([POINT], BODY @ DOWN @ OPTICAL, straight)
    assert with_lens(info, found, topic="/down/image_rect_color").point == pytest.approx(POINT, abs=0.05)
    assert math.dist(with_lens(info, found, topic="/direct/image_raw").point, POINT) > 1


@pytest.mark.parametrize(
    "matrix", [(37510, 320, 240), (5090, 320, 240), (-500, 320, 240), (500, 0, 0), (500, 960, 540)]
)
def test_an_absurd_lens_is_refused(matrix):
    focal, x, y = matrix
    info = camera_info(k=np.array([focal, 0, x, 0, focal, y, 0, 0, 1], float))
    assert "no believable focal length" in with_lens(info, at_pixel(9, 9)).reason


def test_a_fix_at_zero_is_no_fix():
    *others, _ = mavros(BODY, START)
    zero = RosMessage("/fix", msg_types.FIX, messages.encode_fix((0, 0, 0), START, "base_link"))
    assert "is lost" in locating()(at_pixel(9, 9), frame_with([*others, zero])).positions[0].reason


def test_mavros_unknown_variance_is_not_taken_at_its_word():
    static, lens, odometry, fix = mavros(BODY, START)
    message = cdr.decode(odometry.data, msg_types.ODOMETRY)
    message.pose.covariance = np.diag([1.0, 1, 1, 99999, 99999, 99999]).ravel()
    odometry = odometry._replace(data=bytes(cdr.typestore().serialize_cdr(message, msg_types.ODOMETRY)))
    assert locating()(at_pixel(9, 9), frame_with([static, lens, odometry, fix])).positions[0].ellipse[0] < 15


def quaternion(pitch, yaw):
    w, x, y, z = euler2quat(0, math.radians(pitch), math.radians(yaw))
    return cdr.new(msg_types.BARE_QUATERNION, x, y, z, w)


@pytest.mark.parametrize(("flags", "yaw"), [(0, 30), (16, 50), (16 | 32, 30), (64, 50), (None, 30)])
def test_a_mavros_gimbal_moves_a_camera_that_tf_takes_as_fixed(flags, yaw):
    """The nose points 20° east of north, and the camera 50°."""
    if flags is None:
        data = bytes(cdr.typestore().serialize_cdr(quaternion(-70, yaw), msg_types.BARE_QUATERNION))
        gimbal = RosMessage("/mavros/mount_control/orientation", msg_types.BARE_QUATERNION, data, START)
    else:
        data = cdr.serialize(msg_types.GIMBAL_STATUS, cdr.header(START, ""), 0, 0, flags, quaternion(-70, yaw))
        rest = struct.pack("<fffI", 0.1, 0.2, 0.3, 0)
        gimbal = RosMessage("/mavros/gimbal_control/device/attitude_status", msg_types.GIMBAL_STATUS, data + rest)
    frame = frame_with([*mavros(BODY, START), gimbal])
    found = box_on([POINT], Pose.of(*BODY.position, 0, 70, 40) @ OPTICAL)
    assert locating()(found, frame).positions[0].point == pytest.approx(POINT, abs=0.05)
    fixed = box_on([POINT], BODY @ DOWN @ OPTICAL)
    assert locating(gimbal=False)(fixed, frame).positions[0].point == pytest.approx(POINT, abs=0.05)


@pytest.mark.parametrize("synchronised", [True, False])
def test_px4_topics(synchronised):
    found = box_on([POINT], BODY @ DOWN @ OPTICAL)
    frame = frame_with([flights.calibration(START), *flights.px4(BODY, START, synchronised)])
    [position] = locating(mount="0,0,0,0,90,0")(found, frame).positions
    assert np.hypot(*metres_from(position, POINT)) < 0.1
    assert "Set mount" in locating()(found, frame).positions[0].remedy


def test_a_gimbal_that_was_not_recorded(tmp_path):
    dji_photo(tmp_path / "a.jpg", GimbalYawDegree=0, GimbalPitchDegree=0, FlightYawDegree=90)
    refusal = position_fields(place_of(tmp_path, (200, 250)))["no_position"]
    assert "not recorded" in refusal and "seen from -33.500000, -70.500000" in refusal
    assert east_north(place_of(tmp_path, (200, 250), mount="0,0,0,0,90,0")) == pytest.approx(
        (-4940 / FOCAL, 0), abs=0.1
    )


@pytest.mark.parametrize("dewarped", [0, 1])
def test_djis_lens_data(tmp_path, dewarped):
    tags = {"CalibratedFocalLength": 2700, "CalibratedOpticalCenterX": 2000, "CalibratedOpticalCenterY": 1500}
    dji_photo(
        tmp_path / "a.jpg",
        GimbalYawDegree=0,
        DewarpData="2020-01-01;2600,2600,-40,20,-0.2,0.1,0,0,0",
        DewarpFlag=dewarped,
        **tags,
    )
    lens = (
        ([[260, 0, 196], [0, 260, 152], [0, 0, 1]], (-0.2, 0.1, 0, 0))
        if not dewarped
        else ([[270, 0, 200], [0, 270, 150], [0, 0, 1]], (0,) * 4)
    )
    pixel = cv2.projectPoints(
        np.array([[25, -15, 49.4]]), np.zeros(3), np.zeros(3), *(np.array(each, float) for each in lens)
    )[0]
    assert east_north(place_of(tmp_path, pixel.ravel())) == pytest.approx((25, 15), abs=0.1)


def test_a_laser_range_sets_the_ground(tmp_path):
    dji_photo(tmp_path / "a.jpg", GimbalYawDegree=0, GimbalPitchDegree=-45, LRFStatus="Normal", LRFTargetDistance=40)
    position = place_of(tmp_path, (200, 150))
    assert east_north(position) == pytest.approx((0, 40 / math.sqrt(2) - 0.6), abs=0.1)
    assert position.altitude == pytest.approx(50 - 40 / math.sqrt(2))


def test_a_pressure_altitude_is_not_used(tmp_path):
    dji_photo(tmp_path / "a.jpg", AbsoluteAltitude=700)
    assert isinstance(place_of(tmp_path, (9, 9), ground_datum="sea-level", ground_altitude=500), NoPosition)
    dji_photo(tmp_path / "a.jpg", AbsoluteAltitude=700, RtkFlag=50)
    assert place_of(tmp_path, (9, 9), ground_datum="ellipsoid", ground_altitude=500).altitude == 500


MAKERS = {
    "Skydio": '<drone-skydio:CameraOrientationFLU drone-skydio:Yaw="3"/><drone-skydio:CameraOrientationNED>'
    "<drone-skydio:Roll>0</drone-skydio:Roll><drone-skydio:Pitch>-45</drone-skydio:Pitch><drone-skydio:Yaw>90"
    '</drone-skydio:Yaw></drone-skydio:CameraOrientationNED><drone-skydio:CameraPositionFLU drone-skydio:Z="50"/>',
    "Parrot": "<drone-parrot:CameraRollDegree>0</><drone-parrot:CameraPitchDegree>-45</>"
    "<drone-parrot:CameraYawDegree>90</><Camera:Pitch>45</><Camera:AboveGroundAltitude>5000/100</>",
    "Autel": 'drone:GimbalRollDegree="0" drone:GimbalPitchDegree="-45" drone:GimbalYawDegree="90" '
    'drone:RelativeAltitude="50"',
    "earlier Autel": 'Camera:Roll="0" Camera:Pitch="45" Camera:Yaw="90" Camera:AboveGroundAltitude="50"',
    "senseFly": 'sensefly:RollAngle="-45" sensefly:PitchAngle="0" sensefly:Heading="0" sensefly:Height="50"',
}


@pytest.mark.parametrize("maker", MAKERS)
def test_other_makers_photos(tmp_path, maker):
    dji_photo(tmp_path / "a.jpg")
    photo = PIL.Image.open(tmp_path / "a.jpg")
    photo.copy().save(tmp_path / "a.jpg", exif=photo.getexif(), xmp=MAKERS[maker].encode())
    assert east_north(place_of(tmp_path, (200, 150))) == pytest.approx((49.4, 0), abs=0.1)


def test_photos_with_only_a_fix_give_the_track(tmp_path):
    for number in range(3):
        dji_photo(tmp_path / f"{number}.jpg", seconds_south=number, GimbalYawDegree="")
    keensight.process(tmp_path, tmp_path / "out", method="anomaly", bag=False, video=False)
    assert [view["outline"] for view in read_journal(tmp_path / "out/sightings.jsonl").views] == [[]] * 3
    assert (tmp_path / "out/sightings.gpx").read_text().count("<trkpt") == 3


@pytest.mark.parametrize(("recorded", "corrected"), [(0, False), (180, True), (90, True)])
def test_overlapping_photos_correct_a_wrong_heading(tmp_path, recorded, corrected):
    ground = cv2.resize(np.random.default_rng(0).integers(0, 255, (90, 80, 3), np.uint8), (400, 450), interpolation=2)
    step = 15.4 * FOCAL / 50
    for number in range(2):
        image = PIL.Image.fromarray(ground[round(number * step) :][:300])
        dji_photo(tmp_path / f"{number}.jpg", image, number / 2, GimbalYawDegree=recorded)
    locate = locating()
    _, second = (locate(at_pixel(300, 150), frame).positions[0] for frame in open_source(tmp_path))
    assert east_north(second) == pytest.approx((4940 / FOCAL, -15.4), abs=0.5)
    outcome = keensight.process(tmp_path, tmp_path / "out", method="anomaly", bag=False, video=False)
    assert any("heading is wrong" in each for each in outcome.assumptions) == corrected
    assert "The ground is flat" in json.loads((tmp_path / "out/run.json").read_text())["assumptions"][0]


CUE = "[focal_len: 24.00] [latitude: {}] [longitude: -70.5] [rel_alt: 50.0] [gb_yaw: 0.0 gb_pitch: -90.0 gb_roll: 0.0]"


def write_video(path, start=0):
    with encoder(path, (400, 300), 1) as write:
        for seconds in range(3):
            write(np.zeros((300, 400, 3), np.uint8), start + seconds)
    cues = (f"{n + 1}\n00:00:0{n},000 --> 00:00:0{n + 1},000\n{CUE.format(-33.5 + n * 1e-4)}\n\n" for n in range(3))
    path.with_suffix(".srt").write_text("".join(cues))


def first_place(path, pixel):
    return east_north(locating()(at_pixel(*pixel), next(iter(open_source(path)))).positions[0])


def test_subtitles_count_from_the_first_picture(tmp_path):
    write_video(tmp_path / "a.ts", start=1.4)
    assert first_place(tmp_path / "a.ts", (200, 150)) == pytest.approx((0, 0), abs=0.1)


def test_subtitles_inside_a_video(tmp_path):
    write_video(tmp_path / "a.mp4")
    with av.open(tmp_path / "a.srt") as cues, av.open(tmp_path / "b.mkv", "w") as both:
        pictures = both.add_stream("mjpeg", 1, width=400, height=300, pix_fmt="yuvj420p")
        track = both.add_stream_from_template(cues.streams[0])
        both.mux(pictures.encode(av.VideoFrame.from_ndarray(np.zeros((300, 400, 3), np.uint8), format="bgr24")))
        for packet in filter(lambda packet: packet.size, cues.demux()):
            packet.stream = track
            both.mux(packet)
    assert first_place(tmp_path / "b.mkv", (300, 150)) == pytest.approx((4940 / FOCAL, 0), abs=0.1)


def test_a_video_with_a_rotation_tag(tmp_path):
    write_video(tmp_path / "a.mp4")
    data = (tmp_path / "a.mp4").read_bytes()
    matrix = data.index(b"tkhd") + 44
    clockwise = struct.pack(">9i", 0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30)
    (tmp_path / "a.mp4").write_bytes(data[:matrix] + clockwise + data[matrix + 36 :])
    assert first_place(tmp_path / "a.mp4", (150, 300)) == pytest.approx((4940 / FOCAL, 0), abs=0.1)


@given(st.integers(0, 10**6))
def test_a_turned_lens_sees_the_same_rays(seed):
    rng = np.random.default_rng(seed)
    lens = Intrinsics(
        LENS.matrix + np.triu(rng.uniform(0, 20, (3, 3))) * [[1, 0, 1], [0, 1, 1], [0, 0, 0]],
        LENS.size,
        rng.normal(0, 0.02, 5),
    )
    x, y = rng.uniform(-0.4, 0.4, 2)
    [(column, row)] = lens.project([x, y, 1])
    assert lens.turned().project([y, -x, 1])[0] == pytest.approx((row, 640 - column))


def test_the_ellipse_grows_with_the_lens_the_mount_and_the_clock():
    turning = [message for tenth in (-1, 0) for message in mavros(Pose.of(z=50, yaw=9 * tenth), START + tenth * 10**8)]

    def major(**sigmas):
        exact = dict.fromkeys(("position", "height", "attitude", "heading", "lens", "mount", "clock", "slope"), 0)
        settings = {f"{name}_sigma": value for name, value in (exact | sigmas).items()}
        return locating(**settings)(at_pixel(620, 240), frame_with(turning)).positions[0].ellipse[0]

    away = 49.4 * 300 / LENS.matrix[0, 0]
    assert major(lens=0.2) == pytest.approx(2.45 * 0.2 * away, rel=0.05)
    assert major(clock=0.1) == pytest.approx(2.45 * math.radians(9) * away, rel=0.05)
    assert major(mount=5) > 2.45 * math.radians(5) * 49.4


@pytest.mark.parametrize(
    ("source", "truth", "metres"),
    [
        ("camera-info-roi/bag", "camera-info-roi/truth.json", 0.2),
        ("dji-dewarp/nadir.JPG", "dji-dewarp/nadir.json", 1),
        ("dji-dewarp/oblique.JPG", "dji-dewarp/oblique.json", 1),
        ("embedded-subtitles/embedded.MP4", "embedded-subtitles/truth.json", 1),
        ("dji-gimbal-all-zero/DJI_0001.JPG", "dji-gimbal-all-zero/truth.json", 1),
        ("carla-focal-length/fov70", None, None),
        ("carla-focal-length/fov80", None, None),
    ],
)
def test_the_reported_cases(shared_data, tmp_path, source, truth, metres):
    cases = shared_data.parent / "cases"
    mount = {"mount": "0,0,0,0,90,0"} if "zero" in source else {}
    keensight.process(cases / source, tmp_path, method="anomaly", person_pixels=8, bag=False, video=False, **mount)
    hits = read_results(tmp_path)[0]["detections"]
    if not truth:
        assert hits and all("focal length" in hit["no_position"] for hit in hits)
        return
    spots = [
        pymap3d.geodetic2enu(hit["position"]["latitude"], hit["position"]["longitude"], 0, 47, 11, 0)[:2]
        for hit in hits
    ]
    for disc in json.loads((cases / truth).read_text()):
        assert min(math.dist(spot, disc["east_north_m"]) for spot in spots) < metres
