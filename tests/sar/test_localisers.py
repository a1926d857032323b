import json
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keensight import Frame, Localiser, open_search_source
from keensight.core.camera import Intrinsics
from keensight.core.errors import KeensightError
from keensight.core.pose import OPTICAL, Pose
from keensight.sar import scoring
from keensight.track.image_motion import plane_homography
from tests.support.flights import LENS, Forest, greenery, write_array_sample
from tests.support.programs import keensight, read_results

RED, BLUE, GREEN = (35, 35, 190), (175, 75, 35), (70, 150, 20)
PEOPLE = [(150, 100, RED), (300, 220, BLUE), (450, 120, GREEN)]
METHODS = ["auto", "anomaly", "colour", "thermal"]


def assert_finds(found, people, tolerance=9):
    gaps = np.linalg.norm(found.centres[:, None] - np.array([person[:2] for person in people]), axis=-1)
    assert len(found) == len(people) and gaps.min(axis=0).max() < tolerance, (found.centres, found.scores)
    assert set(found.labels) == {"person"} and (np.diff(found.scores) <= 0).all()


def heat(people=(), seed=0):
    rng = np.random.default_rng(seed)
    image = cv2.resize(rng.normal(0, 6, (4, 5)), (640, 512), interpolation=cv2.INTER_CUBIC) + rng.normal(
        0, 3, (512, 640)
    )
    image[:, 500:520] += 40  # a warm road
    for x, y, _ in people:
        image += cv2.GaussianBlur(cv2.ellipse(np.zeros_like(image), ((x, y), (8, 17), 0), 45, cv2.FILLED), (0, 0), 1)
    return image


@pytest.fixture(scope="module")
def array_sample(tmp_path_factory):
    def people_at(step):
        return [(100 + 3 * step, 100, RED), (200, 250, BLUE), (280, 90 + 3 * step, GREEN)]

    return write_array_sample(tmp_path_factory.mktemp("wisar") / "valid 1-é", people_at=people_at), people_at(3)


@pytest.mark.parametrize("method", ["auto", "anomaly"])
def test_people_in_any_colour_are_found_in_one_picture(method):
    assert_finds(Localiser(method)(Forest((640, 360), 0).view(0, PEOPLE)), PEOPLE)


def test_known_clothing_ranks_first():
    image = Forest((640, 360), 0).view(0, PEOPLE)
    for name, person in zip(("red", "#234baf", "green"), PEOPLE, strict=True):
        assert_finds(Localiser("anomaly", clothing=name)(image)[:1], [person])
    with pytest.raises(KeensightError, match="#ff7f00"):
        Localiser(clothing="reddish")


def test_heat_is_found_in_8_and_16_bits_and_either_polarity():
    image = heat(PEOPLE)
    eight = (image + 100).astype(np.uint8)
    for pixels in (eight, cv2.cvtColor(eight, cv2.COLOR_GRAY2BGR), (image * 3 + 29_000).astype(np.uint16)):
        assert_finds(Localiser()(pixels), PEOPLE, 3)
    assert_finds(Localiser("thermal", black_hot=True)(255 - eight), PEOPLE, 3)


@pytest.mark.parametrize("method", METHODS)
def test_an_empty_scene_gives_nothing(method):
    localiser, rng = Localiser(method), np.random.default_rng(0)
    scenes = [np.full((90, 70, 3), 77, np.uint8), np.zeros((1, 1), np.uint8), np.zeros((2, 900, 4), np.uint16)]
    scenes += [(heat(seed=seed) + 100).astype(np.uint8) for seed in range(2)]
    scenes += [rng.normal(6000, 5, (512, 640)).astype(np.uint16)]
    scenes += [greenery((1280, 720), seed) for seed in range(2)] if method != "thermal" else []
    assert [len(localiser(scene)) for scene in scenes] == [0] * len(scenes)


@pytest.mark.parametrize("method", ["auto", "colour", "anomaly"])
def test_an_array_sees_through_foliage(array_sample, method):
    folder, people = array_sample
    [frame] = open_search_source(folder.parent)
    assert frame.source == folder.name
    assert_finds(Localiser(method)(frame), people, 12)


def test_borders_clocks_and_missing_views_make_no_hits(tmp_path):
    folder = write_array_sample(tmp_path / "sample")
    for name in ("3-B01", "3-G05", "0-B02"):
        (folder / f"{name}.png").unlink()
    (folder / "4-G01.png").write_bytes(b"\x89PNG")
    (folder / "homographies.json").write_text("\ufeff" + (folder / "homographies.json").read_text())
    done = keensight("sar", folder, "--out", tmp_path / "out")
    assert "lacks 4 of its views" in done.stderr
    assert [(line["source"], line["detections"]) for line in read_results(tmp_path / "out")] == [("sample", [])]
    (folder / "homographies.json").write_text('{"3-B01": [[1, 0]]}')
    assert "homographies.json: " in keensight("sar", folder, "--out", tmp_path / "b", status=1).stderr


@given(st.integers(0, 10**6))
def test_a_plane_homography_maps_the_ground_onto_itself(seed):
    rng = np.random.default_rng(seed)
    first, second = (Pose.of(*rng.uniform((-5, -5, 30, -9, 70, -180), (5, 5, 50, 9, 110, 180))) @ OPTICAL for _ in "ab")
    points = np.column_stack([rng.uniform(-9, 9, (5, 2)), np.full(5, 3.0)])
    before, after = (LENS.project(camera.inverse().apply(points)) for camera in (first, second))
    homography = plane_homography(LENS.matrix, first, second, np.array([0, 0, 1.0]), 3)
    np.testing.assert_allclose(cv2.perspectiveTransform(before[None], homography)[0], after, atol=1e-4)


@pytest.mark.parametrize("posed", [True, False])
def test_a_moving_camera_finds_who_is_hidden_in_the_present_frame(posed):
    forest, lens, shifts = Forest((640, 360), 0.3, crown=90), Intrinsics.from_fov((640, 360), 60), range(0, 140, 20)
    forest.hidden[160:200, 3 * shifts[-1] + 260 :][:, :40] = True
    height = 0.55 * lens.matrix[0, 0] / 8
    frames = [
        Frame(
            forest.view(shift, [(400, 180, RED)]),
            shift * 10**7,
            intrinsics=lens if posed else None,
            pose=Pose.of(x=shift * 0.55 / 8, z=height, roll=180) if posed else None,
        )
        for shift in shifts
    ]
    assert not Localiser("anomaly")(frames[-1])
    localiser = Localiser("anomaly")
    assert_finds([localiser(frame) for frame in frames][-1], [(280, 180)])


def test_boxes_from_a_distorted_lens_are_in_the_frames_own_pixels():
    lens = Intrinsics(Intrinsics.from_fov((640, 360), 80).matrix, (640, 360), np.array([-0.25, 0.06, 0, 0, 0]))
    people = [(40, 40, RED), (600, 320, BLUE)]
    frame = Frame(Forest((640, 360), 0).view(0, people), intrinsics=lens, pose=Pose.of(z=26, roll=180))
    assert_finds(Localiser("anomaly")(frame), people, 3)


def test_the_autoencoder_trains_on_the_footage_and_then_runs_without_torch(tmp_path):
    (tmp_path / "footage").mkdir()
    forest = Forest((640, 360), 0)
    for shift in (0, 40, 80):
        cv2.imwrite(str(tmp_path / f"footage/{shift}.png"), forest.view(shift, PEOPLE))
    keensight("sar", tmp_path / "footage", "--out", tmp_path / "out", "--method", "autoencoder")
    assert [len(line["detections"]) for line in read_results(tmp_path / "out")] == [3, 3, 3]
    localiser = Localiser("autoencoder", autoencoder=str(tmp_path / "out/autoencoder.onnx"))
    assert_finds(localiser(forest.view(0, PEOPLE)), PEOPLE)
    assert not localiser(greenery((641, 363), 7))
    program = "import sys, keensight; keensight.Localiser('autoencoder', autoencoder=sys.argv[1])\n"
    program += "assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program, tmp_path / "out/autoencoder.onnx"], check=True)
    with pytest.raises(KeensightError, match="Train one with"):
        Localiser("autoencoder")


def test_scores_by_hand(tmp_path):
    (tmp_path / "labels.json").write_text(json.dumps({"a": [[0, 0, 10, 10], [50, 0, 10, 10]], "b": []}))
    boxes = {"a": [([0, 0, 10, 10], 0.9), ([0, 0, 10, 9.5], 0.8), ([50, 0, 60, 2.5], 0.6)], "b": [([0, 0, 9, 9], 0.7)]}
    lines = [{"source": name, "detections": [{"box": b, "score": s} for b, s in rows]} for name, rows in boxes.items()]
    (tmp_path / "found.jsonl").write_text("\n".join(map(json.dumps, lines)))
    keensight("eval", tmp_path / "labels.json", "--detections", tmp_path / "found.jsonl", "--out", tmp_path)
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert (metrics["ap"], metrics["recall"], metrics["false_alarms_per_image"]) == ((1 + 2 / 4) / 2, 1, 1)
    assert metrics["course_ap"] == pytest.approx((1 - 2 / 3) * 3 / 4 + 2 / 3 * 2 / 4)


def test_real_data(shared_data, tmp_path):
    wisar = shared_data / "wisar"
    published = scoring.evaluate_file(wisar / "published_detections.json", wisar / "validation_labels.json")
    assert round(published["course_ap"], 3) == 0.574
    [sample] = open_search_source(wisar)
    assert_finds(Localiser("course")(sample), [(678, 488)])
    keensight("eval", shared_data / "aos_f6", "--method", "auto", "--out", tmp_path)
    thermal = json.loads((tmp_path / "metrics.json").read_text())
    assert thermal["ap"] >= 0.9 and thermal["false_alarms_per_image"] <= 1
    heridal = scoring.evaluate(Localiser(), shared_data / "heridal/full", "val")
    assert heridal["recall"] == 1 and heridal["false_alarms_per_image"] <= 7
    [conifer] = open_search_source(shared_data / "aos_conifer")
    assert 30 < conifer.intrinsics.fov < 35 and 42 < conifer.pose.position[2] < 52


@pytest.mark.slow
def test_a_stream_may_change_its_size_and_kind_at_any_frame():
    rng, scene = np.random.default_rng(0), Forest((640, 360), 0).view(0, PEOPLE)
    for method in METHODS:
        localiser = Localiser(method, helper="none")
        for number in range(60):
            if number % 4 == 0:
                width, height = rng.choice([1, 3, 9, 50, 333], 2).tolist()
                image = [scene, scene[..., 1], scene[..., :1].astype(np.uint16) * 99][rng.integers(3)][:height, :width]
                lens = replace(
                    Intrinsics.from_fov((width, height), 70), distortion=np.array([-0.1, 0, 0, 0, 0]) * rng.integers(2)
                )
                posed = rng.random() < 0.5
            pose = Pose.of(x=number, z=rng.choice([1, 8, 60, 400]), pitch=rng.choice([90, 90, 30])) @ OPTICAL
            found = localiser(Frame(image, number * 4 * 10**8, intrinsics=lens, pose=pose if posed else None))
            assert (found.boxes >= 0).all() and (found.boxes[:, 2:] <= (width, height)).all()
