import math
import os
import socket
import struct
import threading
import time
from contextlib import closing

import numpy as np
import PIL.Image
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from transforms3d.euler import euler2quat

import keensight
from keensight.cli.doctor.link import check_link
from keensight.core.errors import KeensightError
from keensight.core.samples import BodyAttitude, Fix, GimbalAttitude, Height
from keensight.core.telemetry import Telemetry
from keensight.geo.settings import GeoSettings
from keensight.io.mavlink.link import Link
from keensight.io.mavlink.logs import read_log
from tests.support.aircraft import Camera, encoder, offsets, telemetry
from tests.support.programs import read_results

UTC = 1_800_000_000  # 2027-01-15T08:00:00Z
SEARCH = {"method": "anomaly", "window": 0, "bag": False, "video": False}


def packed(messages, system=1):
    link = mavlink.MAVLink(None, srcSystem=system, srcComponent=1)
    return [message.pack(link) for message in messages]


@pytest.fixture
def tlog(tmp_path):
    """Its ground station's clock is a day wrong, and it also hears another aircraft."""
    with (tmp_path / "vol é.TLOG").open("wb") as file:
        for seconds in np.arange(-8, 30, 0.1):
            packets = packed(telemetry(seconds, UTC)) + packed(telemetry(seconds + 9, UTC), system=2)
            file.writelines(struct.pack(">Q", round(1e6 * (UTC + 86400 + seconds))) + each for each in packets)
    return tmp_path / "vol é.TLOG"


def errors_in(out, first=0):
    hits = [hit for line in read_results(out)[first:] for hit in line["detections"]]
    return np.linalg.norm(offsets([hit["position"] for hit in hits]), axis=1)


@pytest.mark.slow
def test_a_log_locates_a_video_whose_clock_is_local_and_off(tmp_path, tlog):
    camera = Camera((640, 360))
    with encoder(tmp_path / "a.mp4", camera.size, 5, creation_time="2027-01-15T10:00:00Z") as write:
        for seconds in np.arange(0, 10, 0.2):
            write(camera.picture(seconds - 0.7), seconds)
    outcome = keensight.process(tmp_path / "a.mp4", tmp_path / "out", telemetry=tlog, **SEARCH)
    [said] = [each for each in outcome.assumptions if "late" in each]
    assert float(said.split()[3]) == pytest.approx(0.7, abs=0.04) and "2027-01-15T08:00:00Z" in outcome.left_out[0]
    assert np.median(errors_in(tmp_path / "out", 25)) < 0.5
    keensight.process(tmp_path / "a.mp4", tmp_path / "told", telemetry=tlog, video_delay=0.7, **SEARCH)
    assert np.median(errors_in(tmp_path / "told")) < 0.5
    with pytest.raises(KeensightError, match="The log runs from 2027-01-15T07:59:52Z"):
        keensight.process(tmp_path / "a.mp4", tmp_path / "no", telemetry=tlog, start_time="2020-01-01T00:00", **SEARCH)


def test_a_log_locates_photos(tmp_path, tlog):
    camera = Camera((640, 360))
    (tmp_path / "photos").mkdir()
    for seconds in (2, 5, 20):
        exif = PIL.Image.Exif()
        exif[0x8769] = {0x9003: f"2027:01:15 09:00:{seconds:02}"}
        PIL.Image.fromarray(camera.picture(seconds)[..., ::-1]).save(
            tmp_path / f"photos/{seconds}.jpg", exif=exif, quality=95
        )
    keensight.process(tmp_path / "photos", tmp_path / "out", telemetry=tlog, **SEARCH)
    assert all(line["detections"] for line in read_results(tmp_path / "out"))
    assert np.median(errors_in(tmp_path / "out")) < 0.5


def dataflash():
    kinds = {
        1: ("GPS", "QBIH", "TimeUS,Status,GMS,GWk", "<QBIH"),
        2: ("POS", "QLLff", "TimeUS,Lat,Lng,Alt,RelHomeAlt", "<Qiiff"),
        3: ("ATT", "Qfff", "TimeUS,Roll,Pitch,Yaw", "<Qfff"),
    }
    data = b""
    for number, (name, form, columns, layout) in {
        128: ("FMT", "BBnNZ", "Type,Length,Name,Format,Columns", "<BB4s16s64s"),
        **kinds,
    }.items():
        texts = (each.encode() for each in (name, form, columns))
        data += b"\xa3\x95\x80" + struct.pack("<BB4s16s64s", number, 3 + struct.calcsize(layout), *texts)
    week, within = divmod(UTC - 315_964_800 + 18, 604_800)
    rows = [
        (1, (10**6, 3, 1000 * within, week)),
        (2, (2 * 10**6, 465 * 10**6, 80 * 10**6, 1250, 50)),
        (3, (2 * 10**6, 0, 10, 30)),
    ]
    return data + b"".join(b"\xa3\x95" + bytes([kind]) + struct.pack(kinds[kind][3], *row) for kind, row in rows * 2)


def ulog():
    def message(kind, body):
        return struct.pack("<Hc", len(body), kind) + body

    topics = {
        "vehicle_gps_position": ("uint64_t time_utc_usec;", struct.pack("<QQ", 10**6, UTC * 10**6)),
        "vehicle_global_position": ("double lat;double lon;float alt;", struct.pack("<Qddf", 2 * 10**6, 46.5, 8, 1250)),
        "vehicle_attitude": (
            "float[4] q;",
            struct.pack("<Q4f", 2 * 10**6, *euler2quat(0, math.radians(10), math.radians(30))),
        ),
    }
    data = b"ULog\x01\x12\x35\x01" + bytes(8)
    data += b"".join(
        message(b"F", f"{name}:uint64_t timestamp;{fields}".encode()) for name, (fields, _) in topics.items()
    )
    for number, (name, (_, row)) in enumerate(topics.items()):
        data += message(b"A", struct.pack("<BH", 0, number) + name.encode()) + message(
            b"D", struct.pack("<H", number) + row
        )
    return data


@pytest.mark.parametrize(("name", "content"), [("1.BIN", dataflash), ("log.ulg", ulog)])
def test_the_autopilots_own_logs(tmp_path, name, content):
    (tmp_path / name).write_bytes(content())
    told = Telemetry(read_log(tmp_path / name))
    moment = (UTC + 1) * 10**9
    fix = told.fixes.nearest(moment, 0.01)
    assert (fix.latitude, fix.longitude, told.heights["sea-level"].nearest(moment, 0.01).metres) == (46.5, 8, 1250)
    assert told.body_attitudes.nearest(moment, 0.01).pose.degrees == pytest.approx((0, -10, 60), abs=0.01)
    (tmp_path / name).write_bytes(b"nothing of the kind")
    with pytest.raises(KeensightError, match=r"damaged|no GNSS position"):
        read_log(tmp_path / name)


def test_real_logs(shared_data):
    copter = read_log(shared_data / "mavlink/copter_4_0.tlog")
    last = {type(each): each for each in copter}
    assert (last[Fix].latitude, last[Fix].longitude) == pytest.approx((47.3977004, 8.5456002))
    assert last[BodyAttitude].pose.degrees[2] == pytest.approx(0, abs=1) and last[GimbalAttitude].follows_heading
    plane = read_log(shared_data / "mavlink/plane_vtol.tlog")
    assert 30 < max(each.metres for each in plane if isinstance(each, Height) and each.datum == "take-off") < 200


def heard_over(link, send):
    deadline = time.monotonic() + 20
    link.samples.take()
    while not any(isinstance(each, Fix) for each in link.samples.take()):
        assert time.monotonic() < deadline
        send(b"noise" + b"".join(packed(telemetry(0))))
        time.sleep(0.05)


def test_a_tcp_link_is_picked_up_again():
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        closing(Link(f"tcp:127.0.0.1:{server.getsockname()[1]}", print)) as link,
    ):
        server.settimeout(20)
        for _ in range(2):
            with server.accept()[0] as peer:
                heard_over(link, peer.sendall)
                assert link.tell_pilot("Person?")
                assert mavlink.MAVLink(None).parse_buffer(peer.recv(300))[0].text == "Person?"


def test_a_serial_link():
    autopilot, device = os.openpty()
    with closing(Link(f"{os.ttyname(device)},115200", print)) as link:
        heard_over(link, lambda data: os.write(autopilot, data))
    assert link.decoder.autopilot == (1, 1)
    os.close(autopilot)
    os.close(device)


@pytest.mark.slow
def test_the_doctor_names_the_missing_message():
    with socket.create_server(("127.0.0.1", 0)) as server:
        without_attitude = b"".join(packed(telemetry(0)[:4]))
        threading.Thread(target=lambda: server.accept()[0].sendall(without_attitude), daemon=True).start()
        findings = list(check_link(f"tcp:127.0.0.1:{server.getsockname()[1]}", GeoSettings()))
    assert [(each.level, each.text.split()[1]) for each in findings] == [
        ("FAIL", "ATTITUDE."),
        ("warn", "GIMBAL_DEVICE_ATTITUDE_STATUS"),
        ("warn", "CAMERA_FOV_STATUS"),
    ]


@pytest.mark.parametrize("address", ["14550", "udpin:127.0.0.1:99999", "flight.tlog"])
def test_a_wrong_address_is_refused(address):
    with pytest.raises(KeensightError, match="not a MAVLink address"):
        Link(address, print)
