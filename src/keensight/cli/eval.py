"""`keensight eval`"""

import argparse
import sys
from typing import Any

from keensight.cli.flags import add_flags
from keensight.cli.recipes import add_job_arguments, read_settings
from keensight.errors import require_extra
from keensight.io.files import readable, refuse_existing
from keensight.robust.settings import EvalSettings

GATE_FAILED = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser, "Folder for the results.")
    add_flags(parser, EvalSettings, "evaluation")


def run(options: argparse.Namespace) -> int:
    settings = read_settings(options, "eval", EvalSettings)
    require_extra("train", "Evaluation")
    from keensight.report.evaluation import FILES, write_evaluation
    from keensight.robust.evaluation import Evaluation

    refuse_existing([options.out / name for name in FILES], overwrite=options.overwrite)
    evaluation = Evaluation(options.dataset, settings)
    options.out.mkdir(parents=True, exist_ok=True)  # a wrong folder is better found before the attacks than after
    metrics = evaluation.run()
    write_evaluation(options.out, evaluation, metrics)
    failures = [_announce(model, settings.min_map50) for model in (metrics, *metrics["other_models"])]
    print(f"Report: {readable((options.out / FILES[-1]).absolute())}")
    return GATE_FAILED if settings.min_map50 and any(failures) else 0


def _announce(model: dict[str, Any], least: float) -> bool:
    """Print a model's figures, and say whether it fails the gate. A flagged evaluation cannot pass."""
    worst = model["worst_case"] or model["worst_transfer"]
    kind = "worst case" if model["worst_case"] else "worst transfer"
    under = f", {kind} {worst['map50']:.3f} ({worst['attack']} {worst['budget']})" if worst["attack"] != "none" else ""
    print(f"{model['model']}: clean mAP50 {model['clean']['map50']:.3f}{under}")
    for flag in model["flags"]:
        print(f"  Suspect evaluation: {flag['message']}", file=sys.stderr)
    if worst["map50"] < least:
        print(f"  Below --min-map50 {least:g}.", file=sys.stderr)
    return worst["map50"] < least or bool(model["flags"])
