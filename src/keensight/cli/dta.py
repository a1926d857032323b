"""`keensight dta`"""

import argparse
import shlex

from keensight.cli import dta_loop
from keensight.cli.flags import add_flags, read_flags
from keensight.core.errors import require_extra
from keensight.dta.settings import EvaluateSettings, FitSettings, OptimizeSettings
from keensight.io.files import readable, user_path
from keensight.io.outputs import OutputFolder, paths_among

_ACTIONS = {
    "fit": "Train a DTN, which says how any paint looks on a vehicle.",
    "optimize": "Find the repeating pattern that best hides a vehicle from a detector.",
    "evaluate": "Score a pattern on poses and light that its optimisation did not see.",
    "loop": "On the stage: record, optimise, score, harden, and score against a fresh pattern.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    fit, optimize, evaluate, loop = parsers = [
        actions.add_parser(name, help=text, description=text, allow_abbrev=False) for name, text in _ACTIONS.items()
    ]
    for each in parsers:
        each.set_defaults(parser=each)
        text = "Folder for the results."
        if each is not evaluate:
            text += " An unfinished run in it is resumed."
        each.add_argument("--out", type=user_path, required=True, metavar="DIR", help=text)
        each.add_argument("--overwrite", action="store_true", help="Replace the results that are in DIR.")
    fit.add_argument(
        "data",
        type=user_path,
        nargs="+",
        metavar="DATA",
        help="Repaint bags, or folders of reference/, texture/, rendered/.",
    )
    fit.add_argument("--val", type=user_path, metavar="DATA", help="Views that are only scored.")
    add_flags(fit, FitSettings, "fitting")
    optimize.add_argument("bag", type=user_path, metavar="BAG", help="From `keensight sim record` or carla_ros_bridge.")
    add_flags(optimize, OptimizeSettings, "optimisation")
    evaluate.add_argument(
        "pattern", type=user_path, metavar="PATTERN", help="The folder of `dta optimize`, or an image."
    )
    add_flags(evaluate, EvaluateSettings, "scoring; what is left out is as in the pattern's optimisation")
    dta_loop.add_arguments(loop)


def run(options: argparse.Namespace) -> int | None:
    require_extra("train", "A camouflage test")
    return {"fit": _fit, "optimize": _optimize, "evaluate": _evaluate, "loop": dta_loop.run}[options.action](options)


def _fit(options: argparse.Namespace) -> None:
    settings = read_flags(options, FitSettings)
    from keensight.dta import fitting, network

    metrics = fitting.fit(options.data, options.out, settings, options.val, overwrite=options.overwrite)
    if val := metrics.get("val"):
        print(
            f"MSE on {val['views']} held-out views: {val['vehicle_mse']:.5f} on the vehicle's pixels, "
            f"and {val['image_mse']:.6f} on the whole image."
        )
    print(f"Wrote {readable(options.out / network.FILE)}")


def _optimize(options: argparse.Namespace) -> None:
    settings = read_flags(options, OptimizeSettings)
    from keensight.dta.optimize import PATTERN, optimize

    optimize(options.bag, options.out, settings, overwrite=options.overwrite)
    score = ["keensight", "dta", "evaluate", options.out, "--out", options.out / "score"]
    print(readable(f"Wrote {options.out / PATTERN}. To score it:\n  {shlex.join(map(str, score))}"))


def _evaluate(options: argparse.Namespace) -> None:
    settings = read_flags(options, EvaluateSettings)
    from keensight.dta.evaluation import Evaluation
    from keensight.dta.report import FILES, describe, write_camouflage

    identity = [options.pattern.resolve(), settings.given()]
    inputs = [options.pattern, *paths_among(settings.given())]
    with OutputFolder(options.out, "dta evaluate", FILES, overwrite=options.overwrite, inputs=inputs) as folder:
        folder.check(identity=identity)
        evaluation = Evaluation(options.pattern, settings)
        metrics = evaluation.run()
        folder.begin(identity)
        write_camouflage(folder.work, evaluation, metrics)
        folder.commit()
    print(*map(describe, metrics["rows"]), f"Report: {readable((options.out / FILES[-1]).absolute())}", sep="\n")
