"""The VisDrone study at a size for two cores: python -m benchmarks.study VISDRONE OUT

VISDRONE holds VisDrone2019-DET-train and -val. Run it again to resume.
"""

import json
import resource
import subprocess
import sys
from pathlib import Path

from benchmarks import common
from tests.support.assets import coco_checkpoint
from tests.support.programs import KEENSIGHT

BASELINE_EPOCHS, HARDENING_EPOCHS, EVAL_STEPS = 6, 2, 10
HARDENED = {
    "FGSM-fixed": ["--adversarial", "fgsm", "--fixed-examples"],
    "FGSM-fresh": ["--adversarial", "fgsm"],
    "CW-fixed": ["--adversarial", "cw", "--fixed-examples"],
    "CW-fresh": ["--adversarial", "cw"],
}


def main(data, out):
    def once(result, command, *flags):
        if not result.exists():
            arguments = [command, data, "--preset", "visdrone-study", "--out", result.parent, *flags]
            subprocess.run([*KEENSIGHT, *map(str, arguments)], check=True)
        return result

    def train(name, start, epochs, *flags):
        return once(out / name / "model.onnx", "train", "--model", start, "--epochs", epochs, *flags).with_suffix(".pt")

    baseline = train("baseline", coco_checkpoint(), BASELINE_EPOCHS)
    hardened = [train(name, baseline, HARDENING_EPOCHS, *flags) for name, flags in HARDENED.items()]
    result = once(out / "eval/metrics.json", "eval", "--steps", EVAL_STEPS, "--model", baseline, *hardened)

    metrics = json.loads(result.read_text())
    models = [metrics, *metrics["other_models"]]

    def cell(model, kind, index):
        map50 = (model[kind] or model["attacks"])[index]["map50"]  # the baseline's own examples are the fixed ones
        return f"{map50:.3f} ({map50 / model['clean']['map50'] - 1:+.0%})"

    print(common.machine())
    for kind, title in [("transfer", "Fixed examples (transfer)"), ("attacks", "Fresh examples (direct)")]:
        rows = [["clean", *(f"{model['clean']['map50']:.3f}" for model in models)]]
        for index, entry in enumerate(metrics["attacks"]):
            rows.append([f"{entry['attack']} {entry['budget']}", *(cell(model, kind, index) for model in models)])
        common.table([title, "baseline", *HARDENED], rows)
    print("\nFlags:", {model["model"]: [flag["check"] for flag in model["flags"]] for model in models})
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{(usage.ru_utime + usage.ru_stime) / 60:.0f} core-minutes in this invocation")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
