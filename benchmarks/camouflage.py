"""The camouflage figures: python -m benchmarks.camouflage [dtn] [patterns] [hardening] [shipped]"""

import json

import yaml

from benchmarks.common import COCO, WORK, recording, run_parts, table
from keensight.cli.dta_loop import AIR_IMGSZ, FROM_THE_AIR
from keensight.io.files import image_files
from tests.support.assets import DATA, coco_checkpoint
from tests.support.programs import KEENSIGHT, measured

OUT = WORK / "camouflage"
ALONE = ("--transfer", "none", "--other-vehicle", "none")


def command(name, *words):
    """The result folder, and the minutes and gigabytes that the command took."""
    seconds, megabytes = measured(*KEENSIGHT, *words, "--out", OUT / name, "--overwrite")
    return OUT / name, seconds / 60, megabytes / 1e3


def metrics_of(name, *words):
    return json.loads((command(name, *words)[0] / "metrics.json").read_text())


def attacked(name, model, *flags, scoring=(), bag=None):
    """Table rows for a fresh pattern against `model`."""
    bag = bag or recording("repaint", "repaints135", "--frames", 135, "--seed", 1)[0]
    folder, minutes, gigabytes = command(name, "dta", "optimize", bag, "--model", model, *flags)
    print(f"{name}: optimised in {minutes:.1f} min and {gigabytes:.1f} GB.", flush=True)
    for row in metrics_of(f"{name}-score", "dta", "evaluate", folder, *scoring)["rows"]:
        cells = [
            "{:.3f} ({:.2f} to {:.2f})".format(row[paint]["ap50"], *row[paint]["ap50_interval"])
            for paint in ("plain", "random", "optimised")
        ]
        rates = (f"{row['optimised'][rate]:.2f}" for rate in ("rate", "any_class_rate"))
        yield name, row["detector"], row["vehicle"], row["renderer"], *cells, *rates


def show(rows):
    table(["Pattern", "Detector", "Vehicle", "Renderer", "Plain", "Random", "Optimised", "Rate", "Any class"], [*rows])


def dtn():
    folders = DATA / "carla_repaints/train", "--val", DATA / "carla_repaints/val"
    print(metrics_of("dtn", "dta", "fit", *folders, "--minutes", 10))


def patterns():
    show(attacked("triplanar", coco_checkpoint(), "--method", "triplanar"))
    show(attacked("dta", coco_checkpoint(), "--method", "dta", scoring=ALONE))


def hardening():
    """After `patterns`. Half of the COCO images are its ordinary data, and the other half are scored."""
    images, data = image_files(COCO / "images"), OUT / "ordinary.yaml"
    for split, half in (("train", images[::2]), ("val", images[1::2])):
        (OUT / f"{split}.txt").write_text("".join(f"{image}\n" for image in half))
    names = yaml.safe_load((COCO / "data.yaml").read_text())["names"]
    data.write_text(yaml.safe_dump({"train": "train.txt", "val": "val.txt", "names": names}))
    folder = command("hardened", "train", data, "--model", coco_checkpoint(), "--camouflage", OUT / "triplanar")[0]
    both = "--attack", "none", "--model", coco_checkpoint(), folder / "model.pt"
    for name, *words in (("COCO", data), ("VisDrone", DATA / "visdrone", "--imgsz", 1280)):
        scores = metrics_of(name, "eval", *words, *both)
        print(
            name, "mAP50:", *(f"{each['clean']['map50']:.3f}" for each in (scores, *scores["other_models"])), flush=True
        )
    show(attacked("fresh", folder / "model.pt", scoring=ALONE))


def shipped():
    """From the air, on the sedan. `aerial-robust` was hardened on the hatchback."""
    bag = recording("repaint", "repaints-air", "--frames", 60, "--seed", 1, *FROM_THE_AIR)[0]
    show(attacked("shipped", "aerial-robust", "--imgsz", AIR_IMGSZ, scoring=ALONE, bag=bag))


if __name__ == "__main__":
    run_parts(dtn, patterns, hardening, shipped)
