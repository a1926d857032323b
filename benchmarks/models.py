"""The shipped models' cards. python -m benchmarks.models [PART ...], of those in the last line."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
import yaml

from benchmarks import common
from keensight import Detector
from keensight.core.boxes import areas
from keensight.core.detections import Detections
from keensight.io.datasets.dataset import Sample
from keensight.io.datasets.layouts import open_dataset
from keensight.robust.data import visible
from keensight.robust.evaluation import Evaluation
from keensight.robust.metrics import MAP_CONF, score
from keensight.robust.settings import EvalSettings

VISDRONE = common.DATA / "visdrone"
PEOPLE = dict.fromkeys(("pedestrian", "people"), "person")
CARS = dict.fromkeys(("car", "van", "truck", "bus"), "vehicle")
CYCLES = ("bicycle", "motor", "motorcycle", "tricycle", "awning-tricycle")
TWO_CLASSES = PEOPLE | CARS | dict.fromkeys(CYCLES, "cycle")
SHIPPED = ["aerial", "aerial-fast", "aerial-robust"]
LARGE = 96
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


def elsewhere():
    vehicles = CARS | dict.fromkeys(("small-vehicle", "large-vehicle"), "vehicle")
    runs = {
        "HERIDAL tiles: people from above": ("heridal/tiles", PEOPLE | {"human": "person"}, 320),
        "HERIDAL, one whole 12 MP frame": ("heridal/full", PEOPLE | {"human": "person"}, 1280),
        "DOTA: vehicles from straight above": ("dota", vehicles, 1024),
        "HIT-UAV: thermal, people and cars": ("hit_uav", PEOPLE | CARS | {"bicycle": "ignore"}, 960),
        "VisDrone: people and vehicles": ("visdrone", TWO_CLASSES, 1280),
        "VisDrone at half the size, as from twice as high": ("visdrone", TWO_CLASSES, 640),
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


def sides(objects, size):
    """In pixels of the network's input."""
    return np.sqrt(areas(objects)) * 1280 / max(size)


def close_up(sample):
    """The middle of the image, which the model sees three times as large. Objects under 96 px there are ignored."""
    width, height = sample.size[0] // 3, sample.size[1] // 3
    parts = visible(sample.objects, sample.ignored, [width, height, 2 * width, 2 * height], 0.7)
    objects, ignored = (part.moved(-width, -height) for part in parts)
    large = sides(objects, (width, height)) > LARGE
    return Sample(
        sample.path, (width, height), objects[large], Detections.join([ignored, objects[~large]]), (width, height)
    )


def close_ups():
    dataset = open_dataset(VISDRONE, "val")
    views = [view for view in map(close_up, dataset.samples) if view.objects]
    scores = []
    for name in SHIPPED:
        detector = Detector(name, conf=MAP_CONF)
        answers = []
        for view in views:
            found = detector(view.read())
            answers.append(found[sides(found, view.size) > LARGE / 2**0.5])  # no smaller box can match at IoU 0.5
        scores.append(f"{score(replace(dataset, samples=views), answers, 0.25)['map50']:.3f}")
    count = sum(len(view.objects) for view in views)
    common.table(["mAP50", *SHIPPED], [[f"{count} close-ups in {len(views)} views", *scores]])


def weather():
    models = scored(VISDRONE, SHIPPED, corruption="all", strength=2)
    rows = [["clean", *(f"{each['clean']['map50']:.3f}" for each in models)]]
    for entries in zip(*(each["corruptions"] for each in models), strict=True):
        rows.append([entries[0]["corruption"], *(f"{each['map50']:.3f} ({each['kept']:.0%})" for each in entries)])
    rows += [[key, *(f"{each['kept_by_strength']['2'][key]:.1%}" for each in models)] for key in ("mean", "worst")]
    common.table(["mAP50 at strength 2, and the share kept", *SHIPPED], rows)


def default():
    """`aerial-robust` is the default only if no share is under 85%."""
    classes = {name: kind for name, kind in TWO_CLASSES.items() if name != "motorcycle"}  # only COCO has that
    models = scored(VISDRONE, ["aerial", "aerial-robust"], classes, corruption="all", strength=2, limit=37)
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
        scores |= {f"{entry['attack']} {objective}": value for objective, value in by_objective.items()}
    title = f"{name} on {metrics['dataset']['images']} images (flags: {len(metrics['flags'])})"
    common.table(
        [title, "mAP50", "Kept"], [[key, f"{value:.3f}", f"{value / unharmed:.0%}"] for key, value in scores.items()]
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
    common.run_parts(clean, close_ups, weather, default, elsewhere, fog, attacks, patches, study)
