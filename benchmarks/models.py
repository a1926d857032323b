"""The shipped models' cards. python -m benchmarks.models [PART ...], of those in the last line."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
import yaml

from benchmarks import common
from keensight.detect.overlap import areas
from keensight.detections import Detections
from keensight.io.datasets.dataset import Sample
from keensight.robust.data import visible
from keensight.robust.evaluation import Evaluation
from keensight.robust.settings import EvalSettings

VISDRONE = common.DATA / "visdrone"
PEOPLE = dict.fromkeys(("pedestrian", "people"), "person")
CARS = dict.fromkeys(("car", "van", "truck", "bus"), "vehicle")
CYCLES = ("bicycle", "motor", "motorcycle", "tricycle", "awning-tricycle")
TWO_CLASSES = PEOPLE | CARS | dict.fromkeys(CYCLES, "cycle")
SHIPPED = ["aerial", "aerial-fast", "aerial-robust"]
IOU = 0.55  # the shipped models' own, which helps COCO's weights too


def scored(data, models, classes=None, **settings):
    """Each model's part of metrics.json."""
    (table := common.WORK / "classes.yaml").write_text(yaml.safe_dump(classes or {}))
    values = {"model": list(map(str, models)), "attack": "none", "class_map": str(table), "batch": 1} | settings
    metrics = Evaluation(data, EvalSettings.parse(values)).run()
    return [metrics, *metrics["other_models"]]


def without_cycles(figures):
    return fmean(each["ap50"] for name, each in figures["classes"].items() if name != "cycle")


def beside_coco(title, runs):
    models = [*SHIPPED, common.our_model()]
    rows = [
        [name, *(f"{without_cycles(each['clean']):.3f}" for each in run(models, iou=IOU))] for name, run in runs.items()
    ]
    common.table([title, *SHIPPED, "COCO"], rows)


def two_classes():
    ways = {"as background": "cycle", "ignored": "ignore", "as vehicles": "vehicle"}
    tables = {f"two- and three-wheelers {way}": PEOPLE | CARS | dict.fromkeys(CYCLES, ways[way]) for way in ways}
    beside_coco(
        "People and vehicles, mAP50", {n: partial(scored, VISDRONE, classes=t, imgsz=1280) for n, t in tables.items()}
    )


def elsewhere():
    vehicles = CARS | dict.fromkeys(("small-vehicle", "large-vehicle"), "vehicle")
    runs = {
        "HERIDAL tiles: people from above": ("heridal/tiles", PEOPLE | {"human": "person"}, 320),
        "HERIDAL, one whole 12 MP frame": ("heridal/full", PEOPLE | {"human": "person"}, 1280),
        "DOTA: vehicles from straight above": ("dota", vehicles, 1024),
        "HIT-UAV: thermal, people and cars": ("hit_uav", PEOPLE | CARS | {"bicycle": "ignore"}, 960),
        "VisDrone at half the size, as from twice as high": ("visdrone", TWO_CLASSES, 640),
        "VisDrone at twice the size": ("visdrone", TWO_CLASSES, 2560),
    }
    runs = {name: partial(scored, common.DATA / data, classes=t, imgsz=side) for name, (data, t, side) in runs.items()}
    beside_coco("mAP50", runs)


def fog():
    """DAWN is not in ../shared/data. The variable DAWN names its Fog folder."""
    if "DAWN" in os.environ:
        beside_coco(
            "mAP50",
            {"DAWN: streets in real fog": partial(scored, Path(os.environ["DAWN"]), classes=TWO_CLASSES, imgsz=640)},
        )
    else:
        print("Real fog is skipped. Set DAWN to that data set's Fog folder.")


def clean():
    names = ["aerial", "aerial-int8", "aerial-fast-float", "aerial-fast", "aerial-robust", "aerial-robust-int8"]
    scores = [each["clean"] for each in scored(VISDRONE, names)]
    rows = [[key, *(f"{each[key]:.3f}" for each in scores)] for key in ("map50", "map50_95")]
    common.table(["Clean", *names], rows + by_class_and_size(scores))


def by_class_and_size(scores):
    rows = [
        [f"AP50, {name}", *(f"{each['classes'][name]['ap50']:.2f}" for each in scores)] for name in scores[0]["classes"]
    ]
    sizes = scores[0]["recall_by_size"]
    return rows + [[f"Recall, {size}", *(f"{each['recall_by_size'][size]:.2f}" for each in scores)] for size in sizes]


def close_up(sample):
    """The middle of the image, which the model sees three times as large. Objects under 96 px there are ignored."""
    width, height = sample.size[0] // 3, sample.size[1] // 3
    parts = visible(sample.objects, sample.ignored, [width, height, 2 * width, 2 * height], 0.7)
    objects, ignored = (part.moved(-width, -height) for part in parts)
    large = np.sqrt(areas(objects)) * 1280 / width > 96
    return Sample(
        sample.path, (width, height), objects[large], Detections.join([ignored, objects[~large]]), (width, height)
    )


def close_ups():
    evaluation = Evaluation(VISDRONE, EvalSettings.parse({"model": SHIPPED, "attack": "none", "batch": 1}))
    views = [view for view in map(close_up, evaluation.dataset.samples) if view.objects]
    evaluation.dataset = replace(evaluation.dataset, samples=views)
    metrics = evaluation.run()
    scores = [f"{each['clean']['map50']:.3f}" for each in (metrics, *metrics["other_models"])]
    common.table(["mAP50", *SHIPPED], [[f"{metrics['dataset']['objects']} close-ups in {len(views)} views", *scores]])


def weather():
    models = scored(VISDRONE, SHIPPED, corruption="all", strength=2)
    rows = [["clean", *(f"{each['clean']['map50']:.3f}" for each in models)]]
    for entries in zip(*(each["corruptions"] for each in models), strict=True):
        rows.append([entries[0]["corruption"], *(f"{each['map50']:.3f} ({each['kept']:.0%})" for each in entries)])
    rows += [[key, *(f"{each['kept_by_strength']['2'][key]:.1%}" for each in models)] for key in ("mean", "worst")]
    common.table(["mAP50 at strength 2, and the share kept", *SHIPPED], rows)


def default():
    """`aerial-robust` is the default only if no share is under 85%."""
    models = scored(VISDRONE, ["aerial", "aerial-robust"], TWO_CLASSES, corruption="all", strength=2, limit=37)
    pairs = zip(*([each["clean"], *each["corruptions"]] for each in models), strict=True)
    rows = [
        [plain.get("corruption", "clean"), f"{without_cycles(hard) / without_cycles(plain):.0%}"]
        for plain, hard in pairs
    ]
    common.table(["People and vehicles", "aerial-robust's share of aerial's mAP50"], rows)


def attacked(name, **settings):
    [metrics] = scored(VISDRONE, [name], **settings)
    unharmed = metrics["clean"]["map50"]
    scores = {"clean": unharmed}
    for entry in metrics["attacks"]:
        by_objective = entry.get("map50_by_objective") or {"": entry["map50"]}
        scores |= {f"{entry['attack']} {objective}": score for objective, score in by_objective.items()}
    title = f"{name} on {metrics['dataset']['images']} images (flags: {len(metrics['flags'])})"
    common.table(
        [title, "mAP50", "Kept"], [[key, f"{score:.3f}", f"{score / unharmed:.0%}"] for key, score in scores.items()]
    )


def attacks():
    """Hours on two cores. The variable IMAGES limits it to that many."""
    attacked("aerial-robust", attack="pgd,apgd", limit=os.environ.get("IMAGES", 0))


def patches():
    attacked("aerial-robust", attack="patch")


def study():
    plain, hard = scored(VISDRONE, ["aerial", "aerial-robust"], attack="fgsm", eps="0.1", transfer=True)
    cases = [
        ("aerial, direct", plain, "attacks"),
        ("aerial-robust, transfer", hard, "transfer"),
        ("aerial-robust, direct", hard, "attacks"),
    ]
    rows = [
        [name, f"{m[kind][0]['map50']:.3f}", f"{1 - m[kind][0]['map50'] / m['clean']['map50']:.1%}"]
        for name, m, kind in cases
    ]
    common.table(["FGSM at 0.1", "mAP50", "Lost"], rows)


if __name__ == "__main__":
    common.run_parts(clean, close_ups, weather, default, two_classes, elsewhere, fog, attacks, patches, study)
