import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from keensight import KeensightError
from keensight.core.camera import Intrinsics
from keensight.core.pose import OPTICAL, Pose
from keensight.dta import projection, trials
from keensight.dta.canvas import Shader
from keensight.dta.gallery import Gallery, predicted
from keensight.dta.network import STAGE_DTN
from keensight.dta.recording import Recording
from keensight.dta.settings import BagSettings
from keensight.dta.views import NoViewError, find_target, tags_in
from keensight.io import pixels
from keensight.sim.pattern import Pattern
from keensight.sim.plans import REPAINTS
from keensight.sim.settings import RecordSettings
from tests.support.bridge import NEIGHBOUR, write_bridge_bag

CPU, PARKED = torch.device("cpu"), BagSettings(target="parked")
MAGENTA = torch.tensor([1.0, 0, 1])[:, None, None]


@pytest.fixture(scope="module")
def views(repaints):
    return list(Recording(repaints, BagSettings()).views())


@pytest.mark.slow
def test_a_prediction_puts_the_pattern_where_the_renderer_does():
    pattern = Pattern(np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8), 2.0)
    stage = RecordSettings(frames=3, size="192x160", distances=(6,), pitches=(25,), seed=9)
    for trial in trials.on_stage(pattern, stage, REPAINTS):

        def error(shader, rgb, trial=trial):
            guess = trials.predictions(trials.Trial(trial.view, [rgb]), shader, 2.0, CPU)[0]
            return np.square((guess / 255 - trial.rendered[2] / 255)[trial.view.mask]).mean()

        for has_repaints, most in ((True, 0.002), (False, 0.005)):
            shader = Shader("", has_repaints, CPU)
            assert error(shader, pattern.rgb) < min(most, error(shader, pattern.rgb[:, ::-1].copy()) / 3)


@pytest.mark.parametrize("without", [(), ("depth",)])
def test_a_bridge_bag_gives_the_recorders_views(without, repaints, views, tmp_path):
    recording = Recording(write_bridge_bag(tmp_path / "bag", repaints, without=without), PARKED)
    assert (recording.has_depth, recording.has_repaints, recording.on_stage) == (not without, False, False)
    for own, bridged in zip(views, recording.views(), strict=True):
        assert (own.mask != bridged.mask).sum() < 0.02 * own.mask.sum() and (own.rgb == bridged.rgb).all()
        assert bridged.place == pytest.approx(own.place) and [2, 2, 40, 22] in bridged.others.boxes.tolist()
    parts = [{view.name for view in recording.views(held_out=part)} for part in (True, False)]
    assert parts[0] and not parts[0] & parts[1] and len(parts[0] | parts[1]) == len(views)


def test_only_the_targets_body_takes_paint(repaints, views, tmp_path):
    bridged = Recording(write_bridge_bag(tmp_path / "bag", repaints), PARKED).views()
    for own, other in zip(views, bridged, strict=True):
        response = (own.repaints[255, 255, 255].astype(int) - own.repaints[0, 0, 0]).mean(axis=2)
        glass_and_wheels, body = own.mask & (response < 6), own.mask & (response > 80)
        assert glass_and_wheels.sum() > 0.1 * own.mask.sum()
        for view, dtn, leak in ((own, "", 0), (own, str(STAGE_DTN), 0), (other, "", 0.1)):
            changed = (predicted(Shader(dtn, bool(view.repaints), CPU)(view), MAGENTA, 1) != view.rgb).any(axis=2)
            assert changed[body].mean() > 0.9 and changed[glass_and_wheels].mean() <= leak
            assert not changed[NEIGHBOUR].any() and changed[~own.mask].sum() < 0.15 * own.mask.sum()


@pytest.mark.parametrize(
    ("without", "settings", "message"),
    [
        (["semantic"], PARKED, "no semantic images.*sensor.camera.semantic_segmentation"),
        (["camera_info"], PARKED, "no /carla/hero/rgb_front/camera_info.*ros2 bag record"),
        (["/tf"], PARKED, "no /tf.*sensor.pseudo.tf"),
        ([], BagSettings(), "does not link hero/rgb_front to ego_vehicle .it has parked.*--target"),
        ([], BagSettings(target="hero"), "the camera rides on the target"),
        ([], PARKED.changed(depth_topic="/carla/hero/depth/image"), "Did you mean '/carla/hero/depth_front/image'"),
    ],
)
def test_what_a_bag_lacks_is_named_with_its_remedy(without, settings, message, repaints, tmp_path):
    with pytest.raises(KeensightError, match=message):
        list(Recording(write_bridge_bag(tmp_path / "bag", repaints, without=without), settings).views())


def test_memory_does_not_grow_with_the_bag(repaints, tmp_path):
    shader, peaks = Shader("", False, CPU), []
    for laps in (5, 15):
        recording = Recording(write_bridge_bag(tmp_path / str(laps), repaints, laps=laps), PARKED)
        tracemalloc.start()
        assert len(Gallery(recording, shader, 192, 1000).canvases) > 6 * laps
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_without_depth_a_view_with_two_cars_in_one_outline_is_left_out():
    lens, camera = Intrinsics.from_fov((200, 100), 60), Pose.of(y=-12, z=1, yaw=90) @ OPTICAL
    tags, depth = np.zeros((100, 200), np.uint8), np.full((100, 200), 11.2, np.float32)
    tags[42:62, 70:190], depth[:, 120:] = 14, 6
    with pytest.raises(NoViewError, match="overlaps another"):
        find_target(tags, None, None, lens, camera, (5.2, 2.3, 2.2))
    mask, label, others = find_target(tags, None, depth, lens, camera, (5.2, 2.3, 2.2))
    assert (mask.sum(), label, others.boxes.tolist()) == (20 * 50, "car", [[120, 42, 190, 62]])


def test_carlas_native_images_are_read():
    assert tags_in(np.array([[[0, 0, 14], [0, 0, 10]]], np.uint8)).tolist() == [[14, 10]]
    assert tags_in(np.array([[[0, 0, 10], [0, 0, 7]]], np.uint8)).tolist() == [[14, 0]]
    packed = np.array([1, 2, 3, 255], np.uint8)
    metres = pixels.depth_from_raw(packed, "bgra8", 1, 1, 4, False)
    assert metres.item() == pytest.approx(1000 * (3 + 2 * 256 + 65536) / (2**24 - 1))


@given(st.floats(-20, 20), st.floats(-20, 20), st.integers(-3, 3))
def test_a_pattern_repeats(x, y, laps):
    pattern, places = torch.rand(3, 4, 4, generator=torch.Generator().manual_seed(0)), torch.zeros(3, 1, 2)
    column, row = round(x), round(y)
    places[0, 0] = torch.tensor([column + 0.5 + 4 * laps, row + 0.5]) / 2
    colour = projection.sampled(pattern, places, 2.0, projection.pixel_grid(2))
    torch.testing.assert_close(colour[:, 0], pattern[:, row % 4, column % 4])


@given(st.floats(5, 30), st.floats(-0.2, 0.2), st.floats(-0.2, 0.2))
def test_from_the_side_both_projections_agree_on_the_flank(distance, x, y):
    camera, step = Pose.of(y=-distance, z=1.1, yaw=90) @ OPTICAL, np.array([0.01, 0.01])
    rays = np.dstack([*np.meshgrid(x + step[0] * np.arange(3), y + step[1] * np.arange(3)), np.ones((3, 3))])
    exact = projection.triplanar(camera.apply(rays * (distance - 0.85)), np.ones((3, 3), bool))
    planar = projection.repeated(rays.reshape(-1, 3), step, camera, np.random.default_rng(0))
    np.testing.assert_allclose(planar, exact, atol=1e-4)
