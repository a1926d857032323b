import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keensight import Detections
from keensight.core.boxes import iou, nms, one_box_each
from keensight.detect.letterbox import PADDING, Letterbox
from keensight.detect.tiling import OVERLAP, detect_tiled, tile_starts


def boxes(rows, angles=None, labels=None):
    count = len(rows)
    labels = np.array(labels or ["a"] * count, object)
    angles = None if angles is None else np.array(angles, np.float32)
    return Detections(np.array(rows, np.float32).reshape(-1, 4), np.linspace(0.9, 0.5, count), labels, angles)


@given(st.integers(100, 1500), st.integers(100, 1500), st.sampled_from([320, 640]))
def test_a_box_returns_to_its_source_pixels(width, height, side):
    image = np.zeros((height, width), np.uint8)
    wanted = [width // 5, height // 3, width // 2, height - 9]
    image[wanted[1] : wanted[3], wanted[0] : wanted[2]] = 255
    letterbox = Letterbox.rectangular((height, width), side, 32)
    pixels = np.empty((*letterbox.shape, 3), np.uint8)
    letterbox.fill(pixels, image, "bgr")
    assert max(letterbox.shape) == side and min(letterbox.shape) - min(letterbox.scaled) < 32
    x, y, w, h = cv2.boundingRect((pixels[..., 0] > PADDING + 13).astype(np.uint8))
    found = letterbox.to_source(boxes([[x, y, x + w, y + h]]))
    np.testing.assert_allclose(found.boxes[0], wanted, atol=max(1, max(width, height) / side))


@given(st.integers(1, 12000), st.integers(64, 2000))
def test_tiles_cover_the_frame_and_overlap(length, side):
    starts = tile_starts(length, side)
    assert starts[0] == 0 and starts[-1] == max(0, length - side)
    assert (np.diff(starts) <= side * (1 - OVERLAP) + 1).all()


@given(st.integers(0, 1300), st.integers(0, 700), st.integers(8, 280), st.integers(8, 280))
def test_an_object_comes_out_once_and_whole_wherever_the_seams_fall(left, top, width, height):
    image = np.zeros((1000, 1600), np.uint8)
    image[top : top + height, left : left + width] = 1

    def sees_only_close_up(view):
        x, y, w, h = cv2.boundingRect(np.ascontiguousarray(view))
        return boxes([[x, y, x + w, y + h]] if w and view.shape != image.shape else [])

    found = detect_tiled(sees_only_close_up, image, 400, 0.7, 300)
    assert found.boxes.tolist() == [[left, top, left + width, top + height]]


def test_oriented_overlap_and_suppression():
    bars = boxes([[0, 40, 100, 60]] * 3, angles=[0, np.pi / 2, 0.02])
    assert iou(bars, bars)[0, 1] == pytest.approx(400 / 3600, abs=1e-4)
    assert nms(bars, 0.5, 10).angles.tolist() == bars.angles[:2].tolist()


def test_suppression_stays_within_a_class():
    found = nms(boxes([[0, 0, 9, 9]] * 3, labels=["a", "b", "a"]), 0.5, 10)
    assert list(found.labels) == ["a", "b"]


def test_one_object_gets_one_box_and_a_rider_is_another():
    labels = np.array(["car", "van", "people", "pedestrian", "motor"], object)
    found = Detections(np.tile(np.float32([0, 0, 9, 9]), (5, 1)), np.linspace(0.9, 0.5, 5), labels)
    assert one_box_each(found, 0.55, 9).labels.tolist() == ["car", "people", "motor"]
    assert one_box_each(found, 0.55, 1).omitted == 2
