"""An aircraft with no ROS: it flies over flat ground, and gives H.264 video and MAVLink."""

import math
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction

import av
import cv2
import numpy as np
import pymap3d
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from transforms3d.euler import euler2mat, euler2quat

from tests.support.assets import ROOT
from tests.support.flights import HOME, greenery
from tests.support.system import program

PEOPLE = [(12, 28), (-25, 14), (30, -12), (-8, -30), (3, 2)]
"""East and north of home, in metres."""
FOV = 70
HEIGHT = 50
_SIDE = 240
_PIXELS_A_METRE = 10


def _ground():
    image = greenery((_SIDE * _PIXELS_A_METRE,) * 2)
    for east, north in PEOPLE:
        centre = (_SIDE / 2 + east) * _PIXELS_A_METRE, (_SIDE / 2 - north) * _PIXELS_A_METRE
        cv2.ellipse(image, (centre, (8, 13), 20), (35, 35, 190), cv2.FILLED)
    return image


def state(seconds):
    """North, east, down; the body's roll, pitch and yaw; and the gimbal's pitch, and its yaw from the nose."""
    angle = 0.25 * seconds
    place = np.array([20 * math.sin(angle), 20 * math.cos(angle), -HEIGHT])
    body = 0.1 * math.sin(1.3 * seconds), -0.08, -angle + 0.3 * math.sin(0.9 * seconds)
    return place, body, (math.radians(-78 + 8 * math.sin(1.1 * seconds)), 0.4 * math.sin(0.7 * seconds))


class Camera:
    """Its geometry is worked in north, east, down, apart from Keensight's own."""

    def __init__(self, size):
        self.size = size
        self._ground = _ground()

    def picture(self, seconds):
        place, body, (pitch, yaw) = state(seconds)
        to_camera = euler2mat(0, pitch, body[2] + yaw).T[[1, 2, 0]]
        focal = self.size[0] / 2 / math.tan(math.radians(FOV / 2))
        lens = np.array([[focal, 0, self.size[0] / 2], [0, focal, self.size[1] / 2], [0, 0, 1]])
        step = 1 / _PIXELS_A_METRE
        to_ground = np.array([[0, -step, _SIDE / 2 - place[0]], [step, 0, -_SIDE / 2 - place[1]], [0, 0, HEIGHT]])
        return cv2.warpPerspective(self._ground, lens @ to_camera @ to_ground, self.size)


def telemetry(seconds, utc=0.0, errors=(0, 0, 0, 0, 0, 0)):
    """The messages of one moment. `errors` are in metres north, east and down, and degrees of roll, pitch and yaw."""
    place, (roll, pitch, yaw), gimbal = state(seconds)
    place = place + errors[:3]
    tilt, nod, turn = np.radians(errors[3:])
    latitude, longitude, _ = pymap3d.ned2geodetic(*place, *HOME)
    boot = round(1000 * (seconds + 100))
    position = (
        round(latitude * 1e7),
        round(longitude * 1e7),
        round(1000 * (HOME[2] - place[2])),
        round(-1000 * place[2]),
    )
    attitude = list(euler2quat(tilt, gimbal[0] + nod, gimbal[1]))
    locked_and_from_nose = 16 | 32  # as ArduPilot says
    return [
        mavlink.MAVLink_heartbeat_message(2, mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA, 0, 0, 4, 3),
        mavlink.MAVLink_system_time_message(round(1e6 * (utc + seconds)) if utc else 0, boot),
        mavlink.MAVLink_home_position_message(
            round(HOME[0] * 1e7), round(HOME[1] * 1e7), 0, 0, 0, 0, [1, 0, 0, 0], 0, 0, 0
        ),
        mavlink.MAVLink_global_position_int_message(boot, *position, 0, 0, 0, 0),
        mavlink.MAVLink_attitude_message(boot, roll, pitch, yaw + turn, 0, 0, 0),
        mavlink.MAVLink_gimbal_device_attitude_status_message(0, 0, boot, locked_and_from_nose, attitude, 0, 0, 0, 0),
        mavlink.MAVLink_camera_fov_status_message(boot, 0, 0, 0, 0, 0, 0, attitude, FOV, 40),
    ]


def east_north(positions):
    """Of each position in JSON, in metres from home."""
    return np.array(
        [pymap3d.geodetic2enu(each["latitude"], each["longitude"], HOME[2], *HOME)[:2] for each in positions]
    )


def offsets(positions):
    """From the nearest person."""
    gaps = east_north(positions)[:, None] - np.array(PEOPLE)
    return gaps[np.arange(len(gaps)), np.linalg.norm(gaps, axis=2).argmin(axis=1)]


@contextmanager
def encoder(address, size, rate, container_format=None, **metadata):
    """Gives a function that writes one picture."""
    options = {"rtsp_transport": "tcp"} if container_format == "rtsp" else {}
    with av.open(str(address), "w", format=container_format, options=options) as container:
        container.metadata.update(metadata)
        stream = container.add_stream(
            "libx264", rate, options={"preset": "ultrafast", "tune": "zerolatency", "crf": "26"}
        )
        stream.width, stream.height = size
        stream.codec_context.gop_size = rate
        stream.codec_context.time_base = Fraction(1, 1000)

        def write(image, seconds):
            picture = av.VideoFrame.from_ndarray(image, format="bgr24")
            picture.pts = round(1000 * seconds)
            picture.time_base = Fraction(1, 1000)
            container.mux(stream.encode(picture))

        yield write
        container.mux(stream.encode())


def free_port(kind=socket.SOCK_DGRAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def rtsp_server(folder, password):
    """mediamtx, on loopback. Gives a stream's address, with its password."""
    mediamtx = shutil.which(ROOT / ".venv/mediamtx/bin/mediamtx") or program("mediamtx")
    port = free_port(socket.SOCK_STREAM)
    others = "".join(f"{name}: false\n" for name in ("rtmp", "hls", "webrtc", "srt"))
    (folder / "mediamtx.yml").write_text(
        f"logLevel: error\nrtspAddress: 127.0.0.1:{port}\nrtspTransports: [tcp]\n{others}paths: {{all_others: }}\n"
        f"authInternalUsers: [{{user: pilot, pass: {password}, "
        "permissions: [{action: publish}, {action: read}]}]\n"
    )
    server = subprocess.Popen([mediamtx, folder / "mediamtx.yml"], cwd=folder)
    try:
        while not _listens(port):
            assert server.poll() is None
            time.sleep(0.02)
        yield f"rtsp://pilot:{password}@127.0.0.1:{port}/camera"
    finally:
        server.terminate()
        server.wait()


class Aircraft:
    """Use it in a `with` block. While `cut` is set, it flies on in silence."""

    def __init__(self, address, size=(640, 360), rate=10, delay=0.3, errors=lambda seconds: (0,) * 6, camera=None):
        self.mavlink_port = free_port()
        self.cut = threading.Event()
        self.heard = []
        """When each message came to it, and the message."""
        self._address = address
        self._camera = camera or Camera(size)
        self._rate = rate
        self._delay = delay
        self._errors = errors
        self._stop = threading.Event()
        self._threads = [threading.Thread(target=target) for target in (self._send_video, self._send_telemetry)]

    def __enter__(self):
        self.start = time.time()
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def _send_video(self):
        container_format = "rtsp" if self._address.startswith("rtsp") else "mpegts"
        while not self._stop.wait(0.05):
            if self.cut.is_set():
                continue
            with (
                suppress(av.FFmpegError, OSError),
                encoder(self._address, self._camera.size, self._rate, container_format) as write,
            ):
                while not self._stop.is_set() and not self.cut.is_set():
                    due = math.ceil((time.time() - self.start + 0.03) * self._rate) / self._rate
                    image = self._camera.picture(due - self._delay)
                    time.sleep(max(0, self.start + due - time.time()))
                    write(image, due)

    def _send_telemetry(self):
        link = mavlink.MAVLink(None, srcSystem=7, srcComponent=1)
        with socket.socket(type=socket.SOCK_DGRAM) as radio:
            radio.bind(("127.0.0.1", 0))
            radio.settimeout(0.05)
            while not self._stop.is_set():
                seconds = time.time() - self.start
                if not self.cut.is_set():
                    messages = telemetry(seconds, errors=self._errors(seconds))
                    radio.sendto(b"".join(each.pack(link) for each in messages), ("127.0.0.1", self.mavlink_port))
                with suppress(TimeoutError):
                    self.heard += [(time.time(), each) for each in link.parse_buffer(radio.recv(2000))]
