"""Signs that an evaluation is broken, after Athalye et al. 2018 and Carlini et al. 2019."""

from collections.abc import Mapping
from itertools import pairwise

from keensight.robust.perturbations import is_bounded
from keensight.robust.settings import levels
from keensight.robust.trials import Trial

HUGE = Trial("pgd", "64/255")
_MARGIN = 0.02
_STANDING = 0.1  # of clean mAP50
_ITERATED = ("pgd", "apgd")


def find_faults(
    clean: float, attacked: Mapping[Trial, float], huge: tuple[float, float] | None
) -> list[dict[str, str]]:
    """`attacked` holds mAP50 under direct attacks, and `huge` a few images' mAP50 before and after HUGE."""
    faults = []

    def flag(check: str, message: str) -> None:
        faults.append({"check": check, "message": message})

    for trial, map50 in attacked.items():
        if trial.needs_gradients and map50 > clean + _MARGIN / 2:
            flag("attack_raises_map", f"{trial.label} raises mAP50 from {clean:.3f} to {map50:.3f}. Check the labels.")
    for budget in dict.fromkeys(trial.budget for trial in attacked if is_bounded(trial.name)):
        scores = {t.name: map50 for t, map50 in attacked.items() if is_bounded(t.name) and t.budget == budget}
        iterated = [scores[name] for name in _ITERATED if name in scores]
        white_box = [*iterated, *([scores["fgsm"]] if "fgsm" in scores else [])]
        remedy = "Gradients may be masked: raise --steps, and trust only the lowest figure."
        if iterated and scores.get("fgsm", 1) < min(iterated) - _MARGIN:
            flag("one_step_beats_many", f"At ε={budget}, FGSM does more damage than the iterated attacks. {remedy}")
        for name in ("square", "noise"):
            if white_box and scores.get(name, 1) < min(white_box) - _MARGIN:
                flag("black_box_beats_white_box", f"At ε={budget}, {name} does more damage than gradients do. {remedy}")
    for name in _ITERATED:
        for small, large in pairwise(sorted((t for t in attacked if t.name == name), key=lambda t: levels(t.budget))):
            if attacked[large] > attacked[small] + _MARGIN:
                flag("larger_budget_does_less", f"{large.label} does less damage than {small.label}. Raise --steps.")
    if huge and huge[1] > max(_STANDING * huge[0], _MARGIN):
        flag(
            "huge_budget_leaves_map",
            f"{HUGE.label} should leave nothing, but leaves mAP50 at {huge[1]:.3f} of {huge[0]:.3f}. "
            "The attack is failing on this model, so its other figures overstate the robustness.",
        )
    return faults
