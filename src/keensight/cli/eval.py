"""`keensight eval`"""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from keensight.cli.flags import add_flags, add_ray_flag, flag_values
from keensight.cli.recipes import add_job_arguments, read_settings
from keensight.core.errors import SettingsError, require_extra
from keensight.io.atomic import write_atomically
from keensight.io.datasets.layouts import collected_warnings
from keensight.io.files import readable, user_path
from keensight.io.outputs import OutputFolder, paths_among
from keensight.report.page import METRICS
from keensight.robust.settings import EvalSettings
from keensight.sar.settings import LocaliserSettings

GATE_FAILED = 3
_GATES = ("min_recall", "max_false_alarms")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser, "Folder for the results.")
    add_flags(parser, EvalSettings, "evaluation")
    add_ray_flag(parser, "the attacks and corruptions")
    add_flags(parser, LocaliserSettings, "a person localiser, which --method chooses in place of a model")
    parser.add_argument(
        "--detections",
        type=user_path,
        metavar="FILE",
        help="Score these people instead. DATASET is then the labels' JSON.",
    )


def run(options: argparse.Namespace) -> int:
    settings = read_settings(options, "eval", EvalSettings)
    if options.detections or flag_values(options, LocaliserSettings):
        return _score_localiser(options, settings)
    if not settings.given().keys().isdisjoint(_GATES):
        raise SettingsError("--min-recall and --max-false-alarms are for a localiser. Add --method auto.")
    require_extra("train", "Evaluation")
    from keensight.robust.evaluation import Evaluation
    from keensight.robust.report import FILES, write_evaluation

    with _output(options, FILES, settings.given()) as folder:
        evaluation = Evaluation(options.dataset, settings)
        metrics = evaluation.run(options.ray)
        write_evaluation(folder, evaluation, metrics)
    for note in metrics["dataset"]["notes"]:
        print(f"Note: {readable(note)}")
    failures = [_announce(model, settings.min_map50) for model in (metrics, *metrics["other_models"])]
    print(f"Report: {readable((options.out / FILES[-1]).absolute())}")
    return GATE_FAILED if settings.min_map50 and any(failures) else 0


def _score_localiser(options: argparse.Namespace, settings: EvalSettings) -> int:
    from keensight.sar import candidates, scoring
    from keensight.sar.localiser import Localiser

    given = {*settings.given(), "ray"} if options.ray else set(settings.given())
    if name := min(given - {"split", "limit", *_GATES}, default=None):
        raise SettingsError(
            f"--{name.replace('_', '-')} is for scoring models. Leave it out, or the localiser's flags."
        )
    values = flag_values(options, LocaliserSettings)
    with _output(options, [METRICS], values | {"detections": str(options.detections or "")}) as folder:
        with collected_warnings() as notes:
            if options.detections:
                metrics = scoring.evaluate_file(options.detections, options.dataset)
            else:
                metrics = scoring.evaluate(Localiser(**values), options.dataset, settings.split, settings.limit)
        metrics["notes"] = notes
        write_atomically(folder / METRICS, json.dumps(metrics, indent=1).encode())
    print(
        f"{metrics['people']} people in {metrics['images']} images: AP {metrics['ap']:.3f} "
        f"at IoU {candidates.LEAST_IOU}, recall {metrics['recall']:.3f}, "
        f"{metrics['false_alarms_per_image']:.2f} false alarms an image; "
        f"the course's metric {metrics['course_ap']:.3f}."
    )
    if metrics["people"]:
        points = (f"{point['recall']:.3f} at {point['false_alarms_per_image']:g}" for point in metrics["curve"])
        print(f"Recall against false alarms an image: {', '.join(points)}.")
    print(f"Wrote {readable(options.out / METRICS)}")
    failures = []
    if metrics["recall"] < settings.min_recall:
        failures.append(f"Below --min-recall {settings.min_recall:g}.")
    if settings.max_false_alarms is not None and metrics["false_alarms_per_image"] > settings.max_false_alarms:
        failures.append(f"Above --max-false-alarms {settings.max_false_alarms:g}.")
    for failure in failures:
        print(failure, file=sys.stderr)
    return GATE_FAILED if failures else 0


@contextmanager
def _output(options: argparse.Namespace, names: Sequence[str], values: dict[str, Any]) -> Iterator[Path]:
    """Where to write. A wrong folder is refused before the attacks, and not after."""
    identity = [options.dataset.resolve(), values]
    inputs = [options.dataset, *paths_among(values)]
    with OutputFolder(options.out, "eval", names, overwrite=options.overwrite, inputs=inputs) as folder:
        folder.check(identity=identity)
        folder.begin(identity)
        yield folder.work
        folder.commit()


def _announce(model: dict[str, Any], least: float) -> bool:
    """Print a model's figures, and say whether it fails the gate. A flagged evaluation cannot pass."""
    worst = model["worst_case"] or model["worst_transfer"]
    kind = "worst case" if model["worst_case"] else "worst transfer"
    under = f", {kind} {worst['map50']:.3f} ({worst['attack']} {worst['budget']})" if worst["attack"] != "none" else ""
    print(f"{model['model']}: clean mAP50 {model['clean']['map50']:.3f}{under}")
    for strength, kept in model["kept_by_strength"].items():
        print(
            f"  Corruptions of strength {strength} leave {kept['mean']:.0%} of that on average, "
            f"and {kept['worst_corruption']} leaves {kept['worst']:.0%}."
        )
    if tracks := model.get("tracks"):
        print(f"  Tracks: HOTA {tracks['hota']:.3f}.")
    if boxes := model.get("boxes3d"):
        print(f"  3D centres: median error {boxes['median_error']:.2f} m, and {boxes['within_1_m']:.0%} within 1 m.")
    for flag in model["flags"]:
        print(f"  Suspect evaluation: {flag['message']}", file=sys.stderr)
    lowest = min(entry["map50"] for entry in [worst, *model["corruptions"]])
    if lowest < least:
        print(f"  Below --min-map50 {least:g}.", file=sys.stderr)
    return lowest < least or bool(model["flags"])
