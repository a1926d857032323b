"""Telemetry as drivers send it, and simple pictures of people under foliage."""

import json
import struct

import cv2
import numpy as np
import PIL.Image
import pymap3d
from transforms3d.euler import euler2quat

from keensight import Detections, Frame
from keensight.core.camera import Intrinsics
from keensight.core.pose import OPTICAL, Pose
from keensight.core.samples import GroundTruth
from keensight.geo.settings import GeoSettings
from keensight.io.ros import cdr, messages, msg_types
from keensight.io.ros.msg_types import RosMessage
from keensight.io.ros.telemetry_decoder import TelemetryDecoder
from keensight.io.settings import TelemetrySettings
from keensight.pipeline.pipeline import Pipeline

HOME = (46.5, 8.0, 1200.0)
LENS = Intrinsics.from_fov((640, 480), 60)
DOWN = Pose.of(pitch=90)
START = 1_700_000_000 * 10**9


def fix(point, stamp, topic="/mavros/global_position/global", frame_id="base_link"):
    return RosMessage(topic, msg_types.FIX, messages.encode_fix(pymap3d.enu2geodetic(*point, *HOME), stamp, frame_id))


def odometry(pose, stamp, topic="/mavros/local_position/odom"):
    return RosMessage(topic, msg_types.ODOMETRY, messages.encode_odometry(pose, [0] * 3, [0] * 3, stamp, "base_link"))


def transforms(stamp, *links, topic="/tf"):
    return RosMessage(topic, msg_types.TF, messages.encode_transforms(links, stamp))


def calibration(stamp, lens=LENS):
    return RosMessage("/camera_info", msg_types.CAMERA_INFO, messages.encode_camera_info(lens, stamp, "optical"))


def mavros(body, stamp, mount=DOWN, lens=LENS):
    static = transforms(0, ("base_link", "optical", mount @ OPTICAL), topic="/tf_static")
    return static, calibration(stamp, lens), odometry(body, stamp), fix(body.position, stamp)


def px4(body, stamp, synchronised=True):
    """As its uXRCE-DDS bridge sends them, with later fields that Keensight does not know."""
    micros = stamp // 1000 if synchronised else 5_000_000
    latitude, longitude, altitude = pymap3d.enu2geodetic(*body.position, *HOME)
    roll, pitch, yaw = np.radians(body.degrees)
    attitude = euler2quat(roll, -pitch, np.pi / 2 - yaw)
    topics = {
        "home_position_v1": (msg_types.PX4_HOME, struct.pack("<Qddf", micros, *HOME)),
        "vehicle_global_position": (
            msg_types.PX4_POSITION,
            struct.pack("<QQddff", micros, micros, latitude, longitude, altitude, altitude + 47),
        ),
        "vehicle_attitude": (msg_types.PX4_ATTITUDE, struct.pack("<QQ4f", micros, micros, *attitude)),
    }
    return [
        RosMessage(f"/fmu/out/{name}", kind, b"\0\1\0\0" + data + b"\1" * 80, stamp)
        for name, (kind, data) in topics.items()
    ]


def samples_of(messages, **settings):
    decoder = TelemetryDecoder(TelemetrySettings.part_of(settings))
    decoder.add_topics({message.topic: message.msg_type for message in messages})
    return (*(sample for message in messages for sample in decoder.decode(message)), *decoder.flush())


def frame_with(messages, stamp=START, image=None, **settings):
    image = np.zeros((480, 640), np.uint8) if image is None else image
    return Frame(image, stamp, "optical", samples=samples_of(messages, **settings))


def locating(**settings):
    """A function that puts boxes on the ground, for one camera's frames in turn."""
    pipeline = Pipeline(GeoSettings.parse(settings))
    return lambda found, frame: pipeline.geolocator.locate(found, pipeline(frame).camera)


def lens_in(camera_info):
    data = bytes(cdr.typestore().serialize_cdr(camera_info, msg_types.CAMERA_INFO))
    return samples_of([RosMessage("/camera_info", msg_types.CAMERA_INFO, data)])[0].intrinsics


def box_on(points, camera, lens=LENS, half=3):
    """Boxes on things whose middles are 0.6 m above these points."""
    pixels = lens.project(camera.inverse().apply(np.add(points, (0, 0, 0.6))))
    return Detections(
        np.hstack([pixels - half, pixels + half]), np.full(len(pixels), 0.9), np.full(len(pixels), "person", object)
    )


def metres_from(position, point):
    wanted = pymap3d.enu2geodetic(*point, *HOME)
    return np.array(pymap3d.geodetic2enu(position.latitude, position.longitude, 0, *wanted[:2], 0)[:2])


def greenery(size, seed=0):
    rng = np.random.default_rng(seed)
    layers = [
        cv2.resize(rng.normal(0, 1, (size[1] // step + 2, size[0] // step + 2, 3)), size, interpolation=2)
        for step in (3, 40)
    ]
    shade = 1 + 0.12 * layers[0][..., :1] + 0.12 * layers[1][..., :1]
    return ((np.array([55, 105, 85]) + 2 * layers[0] + 3 * layers[1]) * shade).clip(0, 255).astype(np.uint8)


class Forest:
    """A ground picture, and leaves above it that slide across it three times as far as the camera moves."""

    def __init__(self, size, cover, seed=0, room=600, crown=9):
        self.size, wide = size, (size[0] + 3 * room, size[1])
        self.ground, self.leaves = greenery(wide, seed), (greenery(wide, seed + 1) * 0.8).astype(np.uint8)
        noise = cv2.resize(np.random.default_rng(seed).random((wide[1] // crown, wide[0] // crown)), wide)
        self.hidden = noise < np.quantile(noise, cover) if cover else np.zeros(noise.shape, bool)

    def view(self, shift, people=()):
        """People are x, y on the ground and a BGR colour."""
        ground, window = (
            self.ground[:, shift : shift + self.size[0]].copy(),
            np.s_[:, 3 * shift : 3 * shift + self.size[0]],
        )
        for x, y, colour in people:
            cv2.ellipse(ground, ((x - shift, y), (9, 16), 20), colour, cv2.FILLED)
        return np.where(self.hidden[window][..., None], self.leaves[window], ground)


def write_array_sample(folder, side=384, people_at=lambda step: (), cover=0.6):
    """The WiSAR layout: 7 moments × 10 cameras, with a clock burnt into each view."""
    folder.mkdir(parents=True)
    forest, homographies = Forest((side, side), cover, room=100), {}
    cameras = ["B05", "B04", "B03", "B02", "B01", "G01", "G02", "G03", "G04", "G05"]
    for step in range(7):
        for number, camera in enumerate(cameras):
            shift = 8 * number + step
            view = forest.view(shift, [(x + 35, y, colour) for x, y, colour in people_at(step)])
            view[-40:-28, -90:-78] = (255, 0, 255) if step % 2 else (0, 0, 255)
            cv2.imwrite(str(folder / f"{step}-{camera}.png"), view, [cv2.IMWRITE_PNG_COMPRESSION, 1])
            homographies[f"{step}-{camera}"] = [[1, 0, shift - 35], [0, 1, 0], [0, 0, 1]]
    (folder / "homographies.json").write_text(json.dumps(homographies))
    mask = np.full((side, side), 255, np.uint8)
    mask[-44:-24, -94:-74] = 0
    cv2.imwrite(str(folder.parent / "mask.png"), mask)
    return folder


def truths_of(frames):
    return {each.stamp: each.objects for frame in frames for each in frame.samples if isinstance(each, GroundTruth)}


def dji_photo(path, image=None, seconds_south=0.0, **tags):
    """Taken at 33.5° S, 70.5° W."""
    exif = PIL.Image.Exif()
    exif[0x8825] = {1: "S", 2: (33.0, 30.0, seconds_south), 3: "W", 4: (70.0, 30.0, 0.0)}
    exif[0x8769] = {0xA405: 24}
    tags = {"RelativeAltitude": "+50.0", "GimbalYawDegree": 180, "GimbalPitchDegree": -90, "GimbalRollDegree": 0} | tags
    xmp = " ".join(f'drone-dji:{name}="{value}"' for name, value in tags.items())
    (image or PIL.Image.new("RGB", (400, 300))).save(path, "JPEG", exif=exif, xmp=xmp.encode(), quality=95)
