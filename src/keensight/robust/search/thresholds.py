"""Setting a trained network's thresholds, on whole frames of sites that it has not seen."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from keensight.sar.labels import labelled_frames
from keensight.sar.localiser import Localiser
from keensight.sar.scoring import find_all, recall_curve

_FRAMES_A_SITE = 40


def choose_thresholds(
    model: Path, thresholds: dict[str, float], sites: Sequence[Path], alarms: float
) -> tuple[dict[str, float], str]:
    """For colour and for thermal, so that each site has the same weight. `thresholds` are those that `model` has."""
    scored: dict[str, list[Any]] = {}
    for site in tqdm(sites, "setting thresholds", unit="site"):
        localiser = Localiser(verifier=str(model))
        truths, answers, _ = find_all(localiser, labelled_frames(site, "val", limit=_FRAMES_A_SITE))
        pairs = list(zip(truths, answers, strict=True))
        camera = "thermal" if localiser.recognised.startswith("thermal") else "colour"
        scored.setdefault(camera, []).extend(pairs * max(1, round(_FRAMES_A_SITE / len(pairs))))
    chosen = dict(thresholds)
    verdicts = []
    for camera, pairs in scored.items():
        truths, answers = map(list, zip(*pairs, strict=True))
        [point] = recall_curve(truths, answers, [alarms])["curve"]
        score = min(point["min_score"], 0.999)
        chosen[camera] = round(thresholds[camera] + math.log(score / (1 - score)), 3)
        if any(truths):
            verdicts.append(
                f"In {camera} it finds {point['recall']:.0%} of --val's people, at {alarms:g} false alarms a frame."
            )
    return chosen, " ".join(verdicts) or f"It gives {alarms:g} false alarms a frame on the ground in --val."
