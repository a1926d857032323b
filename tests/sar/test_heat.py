import io
import struct

import cv2
import numpy as np
import PIL.Image
import pytest

from keensight import Frame, Localiser, open_source
from keensight.io.sources import DEMO_FLIGHT
from keensight.sar import scoring
from keensight.sar.heat import HeatReader
from keensight.sar.labels import labelled_frames
from keensight.sar.settings import LocaliserSettings
from tests.support.flights import Forest
from tests.support.thermal import DELIVERIES, compressed, with_overlay

LEVELS = cv2.normalize(
    cv2.resize(np.random.default_rng(0).random((9, 11)), (640, 512), interpolation=cv2.INTER_CUBIC),
    None,
    0,
    245,
    cv2.NORM_MINMAX,
    cv2.CV_8U,
)


def read(image, **settings):
    return HeatReader(LocaliserSettings.parse(settings))(Frame(image))


@pytest.mark.parametrize("palette", ["inferno", "jet", "colour palette"])
def test_a_palette_is_turned_back_into_levels(palette):
    image = compressed(DELIVERIES[palette](LEVELS))
    heat = read(image)
    assert palette in heat.delivered_as
    assert np.corrcoef(heat.frame.image.ravel(), LEVELS.ravel())[0, 1] > 0.97
    assert read(image, palette="none") is None


def test_ordinary_colour_is_no_palette():
    assert read(next(iter(open_source(DEMO_FLIGHT))).image) is None
    assert read(Forest((640, 360), 0.3).view(0, [(99, 99, (0, 0, 255))])) is None


def test_an_overlay_is_painted_over():
    heat = read(with_overlay(LEVELS))
    assert heat.has_overlay
    assert np.percentile(cv2.absdiff(heat.frame.image, LEVELS), 99.95) < 25
    assert not read(LEVELS).has_overlay


def with_people(levels):
    """Small, sharp and hot, so that compression smears their colours."""
    image = levels // 2 + 40
    for x in range(60, 600, 37):
        cv2.ellipse(image, (x, 100 + x // 2), (3, 9), x, 0, 360, 255, cv2.FILLED)
    cv2.rectangle(image, (420, 60), (470, 85), 250, cv2.FILLED)
    return cv2.GaussianBlur(image, (0, 0), 0.6)


@pytest.mark.parametrize("palette", ["inferno", "jet", "colour palette"])
def test_the_fringes_of_warm_things_are_no_overlay(palette):
    levels = with_people(LEVELS)
    heat = read(compressed(DELIVERIES[palette](levels)), palette="colour")
    assert not heat.has_overlay
    assert np.percentile(heat.frame.image[levels > 245], 5) > np.percentile(heat.frame.image, 95)


def test_an_overlay_on_a_palette_is_painted_over():
    plain = DELIVERIES["inferno"](LEVELS)
    drawn = cv2.drawMarker(plain.copy(), (320, 256), (0, 255, 0), cv2.MARKER_CROSS, 60, 2)
    heat = read(compressed(drawn))
    assert heat.has_overlay
    assert np.percentile(cv2.absdiff(heat.frame.image, LEVELS), 99.95) < 25


def dji_segments(raw):
    data = raw.astype("<u2").tobytes()
    return [(0xE3, data[start : start + 65000]) for start in range(0, len(data), 65000)]


def flir_segments(raw):
    record = struct.pack("<HHH26x", 2, *raw.shape[::-1]) + raw.astype("<u2").tobytes()
    data = b"FFF\0" + struct.pack(">16xIII32x", 100, 64, 1) + struct.pack(">H10xII12x", 1, 96, len(record)) + record
    return [(0xE1, b"FLIR\0\1\0\0" + data[start : start + 65000]) for start in range(0, len(data), 65000)]


@pytest.mark.parametrize("segments", [dji_segments, flir_segments])
def test_a_radiometric_photo_is_searched_in_its_raw_values(tmp_path, segments):
    raw = 20_000 + 3 * LEVELS.astype(np.uint16)
    exif = PIL.Image.Exif()
    exif[0x010F] = "DJI"
    PIL.Image.new("RGB", (640, 512), "purple").save(jpeg := io.BytesIO(), "JPEG", exif=exif)
    inserted = b"".join(struct.pack(">BBH", 255, marker, len(data) + 2) + data for marker, data in segments(raw))
    (tmp_path / "DJI_0001_T.JPG").write_bytes(jpeg.getvalue()[:2] + inserted + jpeg.getvalue()[2:])
    [frame] = open_source(tmp_path)
    heat = HeatReader(LocaliserSettings.parse({}))(frame)
    assert heat.delivered_as == "radiometric"
    np.testing.assert_array_equal(heat.frame.image, raw)


def test_a_dual_cameras_photos_are_one_moment(tmp_path):
    for name in ("0001_T", "0001_W", "0002_T", "0002_V"):
        PIL.Image.new("RGB", (64, 48)).save(tmp_path / f"DJI_20250101120000_{name}.JPG")
    first, same, second, same_again = (frame.exposed_at for frame in open_source(tmp_path))
    assert first == same < second == same_again


def test_real_people_are_found_however_the_camera_delivers_them(shared_data):
    frames = list(labelled_frames(shared_data / "hit_uav", "val", limit=8))
    recalls = {}
    for name, deliver in DELIVERIES.items():
        localiser = Localiser(helper="none")
        answers = [localiser(compressed(deliver(frame.bgr()[..., 1].copy()))) for frame, _, _ in frames]
        recalls[name] = scoring.score([truth for _, truth, _ in frames], answers)["recall"]
        assert name in localiser.recognised
    assert recalls.pop("colour palette") > 0.7 * recalls["white-hot"]  # its curve is only traced
    assert min(recalls.values()) > 0.8 * recalls["white-hot"] > 0.5
