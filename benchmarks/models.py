"""The shipped models' cards. python -m benchmarks.models [two_classes|elsewhere|plain|robust|study ...]"""

from functools import partial
from statistics import fmean

import yaml

from benchmarks import common
from keensight.robust.evaluation import Evaluation
from keensight.robust.settings import EvalSettings

VISDRONE = common.DATA / "visdrone"
PEOPLE = dict.fromkeys(("pedestrian", "people"), "person")
CARS = dict.fromkeys(("car", "van", "truck", "bus"), "vehicle")
CYCLES = ("bicycle", "motor", "motorcycle", "tricycle", "awning-tricycle")
TWO_CLASSES = PEOPLE | CARS | dict.fromkeys(CYCLES, "cycle")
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
    models = ["aerial", "aerial-robust", common.our_model()]
    rows = [
        [name, *(f"{without_cycles(each['clean']):.3f}" for each in run(models, iou=IOU))] for name, run in runs.items()
    ]
    common.table([title, "aerial", "aerial-robust", "COCO"], rows)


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


def card(name, **attacked):
    clean = [each["clean"] for each in scored(VISDRONE, [name, f"{name}-int8"])] if "limit" in attacked else None
    exact, int8 = scored(VISDRONE, [name, f"{name}-int8"], **attacked)
    clean = clean or [exact["clean"], int8["clean"]]
    rows = [
        ["clean", *(f"{each['map50']:.4f}" for each in clean)],
        ["clean, mAP50-95", *(f"{each['map50_95']:.3f}" for each in clean)],
    ]
    rows += [
        [own["attack"], f"{own['map50']:.4f}", f"{other['map50']:.4f}"]
        for own, other in zip(exact["attacks"], int8["transfer"], strict=True)
    ]
    common.table([f"{name}, mAP50 (flags: {len(exact['flags'])})", "float", "int8"], rows)
    scores = [clean[0], min(exact["attacks"], key=lambda each: each["map50"])]
    rows = [
        [label, *(f"{each['classes'][label]['ap50']:.2f}" for each in scores)]
        for label in clean[0]["classes"]
        if label in scores[1]["classes"]
    ]
    rows += [[size, *(f"{each['recall_by_size'][size]:.2f}" for each in scores)] for size in clean[0]["recall_by_size"]]
    common.table(["AP50, then recall at 0.25", "clean", "worst attack"], rows)


def plain():
    card("aerial", attack="pgd", limit=30)


def robust():
    card("aerial-robust", attack="pgd,apgd")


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
    common.run_parts(two_classes, elsewhere, plain, robust, study)
