import json
import math
import socket
import subprocess
import sys
import time
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from ultralytics import YOLO

from keensight import Detector, Frame
from keensight.core.errors import KeensightError
from keensight.detect import checkpoints, convert
from keensight.io.datasets.layouts import open_dataset
from keensight.io.ros.detections import decode_detections, encode_detections
from keensight.robust.batch import Batch, cell_centres, cells_within
from keensight.robust.classes import ClassMap, keep_classes
from keensight.robust.evaluation import Evaluation
from keensight.robust.loss import Loss
from keensight.robust.settings import EvalSettings, TrainSettings
from keensight.robust.splits import split_off
from keensight.robust.training import start
from keensight.robust.training.adversaries import PixelAdversary
from keensight.robust.training.augment import Augmenter
from keensight.robust.training.loader import load_batches
from keensight.robust.training.patches import PatchAdversary
from keensight.robust.training.run import train
from keensight.robust.training.teacher import Teacher
from keensight.robust.training.trainer import Trainer
from keensight.robust.training.validation import Validation
from tests.support.assets import photo
from tests.support.datasets import shapes
from tests.support.models import lively_model
from tests.support.programs import KEENSIGHT, keensight

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return shapes(tmp_path_factory.mktemp("shapes"))


@pytest.fixture(scope="module")
def bars(tmp_path_factory):
    """A DOTA set of white bars at every angle."""
    root, rng = tmp_path_factory.mktemp("bars"), np.random.default_rng(0)
    for folder in ("images", "labelTxt"):
        (root / folder).mkdir()
    for number in range(32):
        corners = cv2.boxPoints((rng.uniform(36, 60, 2).tolist(), (60, 20), rng.uniform(0, 180)))
        fine = cv2.fillConvexPoly(
            np.zeros((768, 768, 3), np.uint8), (8 * corners - 0.5).round().astype(np.int32), (255,) * 3
        )
        image = cv2.resize(fine, (96, 96), interpolation=cv2.INTER_AREA)
        cv2.imwrite(str(root / f"images/{number}.png"), image)
        (root / f"labelTxt/{number}.txt").write_text(f"{' '.join(map(str, corners.flatten()))} bar 0")
    return root


def fine_tuning(coco_pt):
    return TrainSettings(model=str(coco_pt), imgsz=96, batch=8, epochs=25, lr=0.002, mosaic=0, zoom=0.2)


@pytest.fixture(scope="module")
def plain(data, coco_pt, tmp_path_factory):
    return train(data, tmp_path_factory.mktemp("plain"), fine_tuning(coco_pt))


def evaluate(data, model, **values):
    return Evaluation(data, EvalSettings.parse({"model": str(model), "attack": "none", **values})).run()


def log_of(folder):
    return [json.loads(line) for line in (folder / "log.jsonl").read_text().splitlines()]


@given(st.integers(0, 10_000))
def test_labels_follow_their_pixels_through_augmentation(bars, step):
    settings = TrainSettings(batch=1, turn=0.5, focus=0.5, close_ups=0.2, wide_every=5)
    batch = Augmenter(open_dataset(bars, "train").samples, settings, 128, 32).batch(step, [0], CPU)
    points, bright = cell_centres(batch.pixels.shape[2:], [1], CPU), batch.pixels[0, 0].flatten() > 125
    labelled, ignored = (cells_within(found[0], points).any(dim=0) for found in (batch.objects, batch.ignored))
    assert (bright & ~labelled & ~ignored).sum() <= 0.1 * bright.sum() + 5
    assert (bright & labelled).sum() >= 0.35 * labelled.sum()


def test_the_loss_is_ultralytics_own_except_in_ignored_regions(data):
    from ultralytics.cfg import get_cfg

    batch = Augmenter(open_dataset(data, "train").samples, TrainSettings(), 96, 32).batch(0, range(4), CPU)
    model = checkpoints.create("yolo11n", ["disc", "slab"], 96).train()
    outputs, loss = model(batch.pixels / 255), Loss.for_training(model, 1, 0.5)
    nothing = [found[:0] for found in batch.objects]
    rows = [
        [image, label == "slab", *centre / 96, *size / 96]
        for image, found in enumerate(batch.objects)
        for label, centre, size in zip(found.labels, found.centres, found.sizes, strict=True)
    ]
    table = torch.tensor(np.array(rows, np.float32))
    model.args = get_cfg()
    wanted = model.loss({"batch_idx": table[:, 0], "cls": table[:, 1], "bboxes": table[:, 2:]}, outputs)[0].sum()
    torch.testing.assert_close(
        loss(outputs, Batch(batch.pixels, batch.picture, batch.objects, nothing))[0].sum(), wanted
    )
    everywhere = [found[:1].moved(*-found.centres[0]).scaled(99, 99) for found in batch.objects]
    assert loss(outputs, Batch(batch.pixels, batch.picture, nothing, everywhere))[0].sum() < 1e-6
    assert loss(outputs, Batch(batch.pixels, batch.picture, nothing, nothing))[0].sum() > 0.1


def test_fine_tuning_starts_from_what_the_model_knew(coco_pt, tmp_path):
    settings = TrainSettings(model=str(coco_pt))
    model = start.fit_classes(start.starting_model(settings), settings, ClassMap(""), ["Bus", "drone", "person"])
    start.unfold_batch_norms(model, torch.tensor(photo("zidane", (320, 192))).permute(2, 0, 1)[None] / 255)
    assert all(module.running_mean.any() for module in model.modules() if isinstance(module, torch.nn.BatchNorm2d))
    (tmp_path / "a.onnx").write_bytes(convert.to_onnx(model))
    assert sorted(Detector(tmp_path / "a.onnx", warmup=())(photo("bus")).labels) == ["Bus"] + ["person"] * 4
    convert.convert(tmp_path / "a.onnx", tmp_path / "a.pt")
    assert YOLO(tmp_path / "a.pt").names == {0: "Bus", 1: "drone", 2: "person"}


def test_fine_tuning_learns_and_hardening_hardens(data, coco_pt, plain, tmp_path):
    base = fine_tuning(coco_pt)
    hard = train(
        data, tmp_path / "hard", base.changed(model=str(plain.pt), adversarial="fast", eps="16/255", epochs=40)
    )
    scored = evaluate(data, plain.onnx)["clean"]["map50"]
    assert scored > 0.8 and "8 held-out images" in plain.verdict
    assert max(line.get("val_clean_map50", 0) for line in log_of(plain.path)) == pytest.approx(scored, abs=0.03)
    before, after = (
        evaluate(data, run.pt, attack="pgd", eps="16/255", steps=10)["worst_case"] for run in (plain, hard)
    )
    assert after["map50"] > before["map50"] + 0.3
    assert log_of(tmp_path / "hard")[-1]["found_pgd"] > 0.3
    with pytest.raises(KeensightError, match="--overwrite"):
        train(data, plain.path, base)


def test_the_best_weights_are_kept_and_not_the_last(street, coco_pt):
    model, settings = checkpoints.load(coco_pt), TrainSettings(corruption="haze", adversarial="fast")
    dataset = keep_classes(open_dataset(street, "val"), {"bus": "bus", "Person": "person"})
    model = start.fit_classes(model, settings, ClassMap(""), dataset.names)
    model.imgsz = 192
    validation = Validation(dataset, settings, CPU)
    scores = validation.check(model, 100, 0.5)
    assert scores["val_clean_map50"] > 0.8 > scores["val_attacked_map50"] and scores["val_corrupted_map50"] > 0.3
    next(model.parameters()).data.zero_()
    assert validation.check(model, 200, 1)["val_clean_map50"] < 0.1
    assert validation.best["step"] == 100 and next(iter(validation.best["weights"].values())).any()


def test_held_out_images_are_whole_clips(data):
    whole = open_dataset(data, "train")
    samples = [replace(whole.samples[0], path=data / f"{n // 4:07d}_{n}.jpg") for n in range(200)]
    kept, held = split_off(replace(whole, layout="VisDrone", samples=samples), 0.1)
    clips = [{sample.name[:7] for sample in part.samples} for part in (kept, held)]
    assert (len(kept.samples), len(held.samples)) == (180, 20) and clips[0].isdisjoint(clips[1])


def test_the_fast_preset_distils_a_users_model_into_float_and_int8(data, plain, tmp_path):
    flags = ["--preset", "fast", "--crop", 0, "--wide-every", 0, "--batch", 8, "--epochs", 35, "--val-split", "val"]
    flags += ["--close-ups", 0, "--mosaic", 0, "--corruption-share", 0.1]
    done = keensight("train", data, "--teacher", plain.onnx, "--out", tmp_path / "fast", *flags)
    assert "held-out images" in done.stdout and "model-int8.onnx" in done.stdout
    assert evaluate(data, tmp_path / "fast/model-int8.onnx")["clean"]["map50"] > 0.7
    fast = checkpoints.load(tmp_path / "fast/model.onnx")  # so that it can be attacked, and trained on from
    assert not any(isinstance(module, torch.nn.SiLU) for module in fast.modules())
    assert YOLO(tmp_path / "fast/model.pt").names == {0: "disc", 1: "slab"}
    assert "--teacher MODEL" in keensight("train", data, "--out", tmp_path / "c", *flags, status=1).stderr


def test_patches_corruptions_and_pixel_attacks_share_a_batch(data):
    settings = TrainSettings(adversarial="fast", objective="all", patch_share=0.5, pattern_life=2, ramp=0, mosaic=0)
    settings = settings.changed(corruption="haze", corruption_share=1)
    batch = Augmenter(open_dataset(data, "train").samples, settings, 64, 32).batch(0, range(4), CPU)
    assert batch.pixels.mean() > batch.clean.mean() + 20  # the teacher gets the picture without its haze
    model = checkpoints.create("yolo11n", ["disc", "slab"], 64)
    adversary = PatchAdversary(settings, CPU, PixelAdversary(settings))
    for step in range(3):
        change = (adversary(model, batch, 1, torch.Generator().manual_seed(step))[1] - batch.pixels).abs()
        assert change[:2].max() > 30 and change[2:].max() == 4
    assert adversary.state()["age"] == 1


@pytest.mark.slow
def test_a_teacher_pulls_the_student_toward_its_own_answers(data, tmp_path):
    teacher = lively_model("yolo11n", ["disc", "slab"], 64)
    for branch in teacher.model[-1].cv3:
        branch[-1].bias.data[:] = torch.tensor([2.0, -9.0])  # it sees discs everywhere, which the labels deny
    checkpoints.save(teacher, tmp_path / "teacher.pt")
    settings = TrainSettings(teacher=str(tmp_path / "teacher.pt"), teacher_gain=100, lr=0.01, optimizer="muon")
    settings = settings.changed(adversarial="fast", transfer_share=0.25, ramp=0)
    student = checkpoints.create("yolo11n", ["disc", "slab"], 64)
    tutor = Teacher(student, settings, CPU)
    trainer, batches = (
        Trainer(student, settings, CPU, tutor),
        Augmenter(open_dataset(data, "train").samples, settings, 64, 32),
    )
    batch = batches.batch(0, range(4), CPU)
    _, attacked = PixelAdversary(settings, tutor.model)(student, batch, 1, torch.Generator())
    assert (attacked - batch.pixels).abs().amax(dim=(1, 2, 3))[-1] == 25 and (attacked - batch.pixels)[
        :3
    ].abs().max() <= 4
    losses = [trainer.step(batch, 0.1, attacked)["teacher_loss"] for _ in range(25)]
    assert losses[-1] < 0.3 * losses[0]
    with pytest.raises(KeensightError, match="cannot teach"):
        Teacher(checkpoints.create("yolo11n", ["slab", "ring"], 64), settings, CPU)


def test_balance_shows_a_rare_class_as_often_as_a_common_one(data):
    [sample, *_] = open_dataset(data, "train").samples
    one = sample.objects[:1]
    samples = [
        replace(sample, objects=replace(one, labels=np.array([label], object))) for label in ["rare"] + ["common"] * 19
    ]
    batch = Augmenter(samples, TrainSettings(focus=1, balance=1, mosaic=0, batch=200), 96, 32).batch(0, range(200), CPU)
    assert 0.35 < np.mean([label == "rare" for found in batch.objects for label in found.labels]) < 0.65


@pytest.mark.slow
def test_an_oriented_model_learns_from_random_weights_and_publishes_its_angle(bars, tmp_path):
    settings = TrainSettings(
        model="yolo11n-obb", scratch=True, imgsz=96, batch=8, epochs=70, lr=0.003, mosaic=0, zoom=0.1
    )
    run = train(bars, tmp_path, settings)
    metrics = evaluate(bars, run.pt, attack="fgsm")
    assert metrics["dataset"]["oriented"] and metrics["clean"]["map50"] > 0.7
    detector, errors = Detector(run.onnx, conf=0.05, warmup=()), []
    for sample in open_dataset(bars, "val").samples:
        frame = Frame(sample.read())
        heard = decode_detections(encode_detections(detector(frame), frame.stamp, frame.frame_id))[2]
        along = [found.angles[0] + math.pi / 2 * found.sizes[0].argmax() for found in (heard, sample.objects)]
        errors.append(abs(math.sin(along[0] - along[1])))
    assert np.median(errors) < 0.25


@pytest.mark.parametrize("kind", ["fgsm", "cw", "pgd", "fast"])
def test_every_step_attacks_the_weights_of_that_step(kind, street, coco_pt, tmp_path, monkeypatch):
    monkeypatch.setattr("keensight.detect.models.onnx_bytes", lambda _: b"not needed here")
    settings = TrainSettings(model=str(coco_pt), imgsz=192, batch=4, epochs=2, mosaic=0, lr=1e-5)
    settings, seen = settings.changed(adversarial=kind, adversarial_share=0.5, steps=3, ramp=0), []

    class Watched(PixelAdversary):
        def __call__(self, model, batch, *rest):
            batch, pixels = super().__call__(model, batch, *rest)
            seen.append((next(model.parameters()).clone(), (pixels != batch.pixels).flatten(1).any(dim=1)))
            assert model.training
            return batch, pixels

    train(street, tmp_path, settings, make_adversary=lambda *_: Watched(settings))
    assert len(seen) == 2 and not torch.equal(seen[0][0], seen[1][0])
    assert all(changed[:2].any() and not changed[2:].any() for _, changed in seen)


def test_camouflage_is_not_silently_left_out(data, tmp_path):
    with pytest.raises(KeensightError, match="make_adversary="):
        train(data, tmp_path, TrainSettings(camouflage="a bag"))


def test_a_killed_run_resumes_to_the_same_weights(data, tmp_path, spawn):
    flags = [data, "--scratch", "--imgsz", 64, "--batch", 8, "--epochs", 8, "--adversarial", "fast", "--device", "cpu"]
    flags += ["--optimizer", "muon"]
    victim = spawn(*KEENSIGHT, "train", *flags, "--out", tmp_path / "a", "--checkpoint-seconds", 0)
    while not (tmp_path / "a/log.jsonl").exists() or not log_of(tmp_path / "a"):
        assert victim.poll() is None
        time.sleep(0.05)
    victim.kill()
    victim.wait()
    assert "lr is 0.001, not 0.5" in keensight("train", *flags, "--out", tmp_path / "a", "--lr", 0.5, status=1).stderr
    assert "Resuming at step" in keensight("train", *flags, "--out", tmp_path / "a").stderr
    keensight("train", *flags, "--out", tmp_path / "b")
    resumed, unbroken = (checkpoints.load(tmp_path / name / "model.pt").state_dict() for name in "ab")
    torch.testing.assert_close(resumed, unbroken, atol=0, rtol=0)
    assert [line["step"] for line in log_of(tmp_path / "a")] == [1, 10, 20, 30, 32]


def test_torchrun_with_two_processes_ends_on_its_time_budget(data, coco_pt, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2, "--master-addr", "127.0.0.1"]
    flags = ["--model", coco_pt, "--imgsz", 96, "--batch", 8, "--epochs", 10**6, "--minutes", 0.1, "--device", "cpu"]
    flags += ["--adversarial", "fgsm", "--fixed-examples", "--adversarial-share", 0.25]
    command = [*torchrun, "--master-port", port, "-m", "keensight", "train", data, "--out", tmp_path, *flags]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=240)
    assert done.returncode == 0 and done.stdout.count("Wrote") == 1, done.stderr
    lines = log_of(tmp_path)
    assert lines[-1]["seconds"] >= 6 and lines[-1]["lr"] < 0.0005  # the schedule ran to its end
    assert Detector(tmp_path / "model.onnx", warmup=()).info.names == ("disc", "slab")


@pytest.mark.parametrize("architecture", ["yolov8n", "yolo26n"])
@pytest.mark.parametrize("kind", ["fast", "cw"])
def test_other_heads_and_empty_batches_take_a_step(architecture, kind, data):
    settings = TrainSettings(adversarial=kind, steps=1)
    batch = Augmenter(open_dataset(data, "train").samples, settings, 64, 32).batch(0, range(2), CPU)
    trainer = Trainer(checkpoints.create(architecture, ["disc", "slab"], 64), settings, CPU)
    for each in (batch, replace(batch, objects=[found[:0] for found in batch.objects])):
        _, pixels = PixelAdversary(settings)(trainer.model, each, 1, torch.Generator())
        assert 0 < trainer.step(each, 0.5, pixels)["cls_loss"] < math.inf


def test_worker_processes_make_the_same_batches_as_a_thread(data, tmp_path):
    """As beside a GPU. They are forked from a process that has already used FFmpeg and OpenCV."""
    flags = ["--model", "aerial", "--imgsz", 64, "--epochs", 1, "--device", "cpu"]
    losses = []
    for workers in (0, 2):
        out = tmp_path / str(workers)
        keensight("train", data, *flags, "--corruption", "downlink,defocus", "--workers", workers, "--out", out)
        losses.append(json.loads((out / "log.jsonl").read_text().splitlines()[-1])["cls_loss"])
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)


def test_echoed_batches_are_mirrored_with_their_boxes_and_resume_as_they_ran(data):
    settings = TrainSettings(echo=True, batch=2, corruption="haze")
    augmenter = Augmenter(open_dataset(data, "train").samples, settings, 64, 32)
    batches = list(islice(load_batches(augmenter, 0, range(2), settings, CPU), 34))
    first, again = batches[6], batches[31]
    assert torch.equal(again.pixels, first.pixels.flip(3)) and torch.equal(again.clean, first.clean.flip(3))
    boxes, mirrored = (np.concatenate([each.boxes for each in batch.objects]) for batch in (first, again))
    assert len(boxes) and np.allclose(mirrored, boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (64, 0, 64, 0))
    for step in (3, 30, 31):
        resumed = islice(load_batches(augmenter, step, range(2), settings, CPU), 3)
        assert all(torch.equal(each.pixels, batches[step + n].pixels) for n, each in enumerate(resumed))
