import math
from contextlib import closing

import numpy as np
import PIL.Image
import pymap3d
import pytest

from keensight import Detections, open_source
from keensight.io.aircraft import subtitles
from keensight.io.writers import VideoWriter
from tests.support.flights import dji_photo, locating

CUE = "[focal_len: 24.00] [latitude: {}] [longitude: -70.5] [rel_alt: 100.0 abs_alt: 640.0] "
CUE += "[gb_yaw: 90.0 gb_pitch: -45.0 gb_roll: 0.0]"


def middles(path):
    locator = locating()
    for frame in open_source(path):
        found = Detections(np.array([frame.size * 2]) / 2 + (-1, -1, 1, 1), np.ones(1), np.array(["car"], object))
        yield locator(found, frame).positions[0]


def photo(path, yaw):
    dji_photo(path, RelativeAltitude="+100.0", GimbalYawDegree=yaw, GimbalPitchDegree=-45)


def test_each_photo_is_located_by_its_own_tags(tmp_path):
    photo(tmp_path / "1.JPG", 90)
    PIL.Image.new("RGB", (400, 300)).save(tmp_path / "2.jpg")
    photo(tmp_path / "3.jpg", -180)
    east, untagged, south = middles(tmp_path)
    for position, wanted in ((east, (99.4, 0)), (south, (0, -99.4))):
        offset = pymap3d.geodetic2enu(position.latitude, position.longitude, 0, -33.5, -70.5, 0)[:2]
        assert offset == pytest.approx(wanted, abs=0.1)
    assert "stale" in untagged.reason


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_video_is_located_between_its_subtitles(tmp_path, encoding, newline):
    with closing(VideoWriter(tmp_path / "vol é.MP4")) as video:
        for half_seconds in range(7):
            video.write(np.zeros((90, 160, 3), np.uint8), half_seconds * 500_000_000)
    cues = [f"{n + 1}\n00:00:0{n},000 --> 00:00:0{n + 1},000\n{CUE.format(-33.5 + n * 1e-4)}\n\n\n" for n in range(3)]
    (tmp_path / "vol é.SRT").write_text("".join(cues), encoding, newline=newline)
    positions = list(middles(tmp_path / "vol é.MP4"))
    assert [each.latitude for each in positions[:5]] == pytest.approx([-33.5 + n * 5e-5 for n in range(5)], abs=1e-7)
    assert all(each.longitude > -70.499 for each in positions[:5]) and "stale" in positions[6].reason


def test_real_aircraft(shared_data):
    def first(name):
        return next(subtitles.from_subtitles(shared_data / "dji_srt" / name))[1]

    places = {
        "air2s.srt": (41.4247, 2.2342),
        "matrice_300.srt": (36.6146, -6.112),
        "mavic_mini.SRT": (48.0771, -121.7458),
    }
    for name, place in places.items():
        assert (first(name).latitude, first(name).longitude) == pytest.approx(place, abs=1e-4) and math.isnan(
            sum(first(name).gimbal)
        )
    phantom = first("p4_rtk.SRT")
    assert (phantom.above_take_off, phantom.gimbal, phantom.home) == (85.8, (0, -24.4, 110.4), (-34.232707, -58.847509))
    [position] = middles(shared_data / "heridal/full/test_MED_0004.jpg")
    east, north, _ = pymap3d.geodetic2enu(position.latitude, position.longitude, 0, 43.1787921, 17.6897793, 0)
    assert (math.hypot(east, north), math.degrees(math.atan2(east, north))) == pytest.approx((55.2, 100.4), abs=0.2)
