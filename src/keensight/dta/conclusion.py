"""A camouflage test's answer in a few plain sentences, and what to do next."""

import shlex
from pathlib import Path
from typing import Any, NamedTuple

_LEAST_PLAIN_RATE = 0.5
_HIDDEN = 0.5  # of the plain rate


class Conclusion(NamedTuple):
    sentences: list[str]
    command: str


def conclusion(row: dict[str, Any], pattern: Path, model: str) -> Conclusion:
    """From the headline row."""
    plain, random, optimised = (row[paint]["rate"] for paint in ("plain", "random", "optimised"))
    rates = (
        f"It is detected in {plain:.0%} of views in plain paint, {random:.0%} in a random pattern "
        f"and {optimised:.0%} in this one."
    )
    caveats = []
    if row["renderer"] == "predicted":
        caveats.append("These views are predicted and not rendered, which tends to flatter a pattern.")
    if row["transfer"]:
        caveats.append("The pattern was not made against this very model and vehicle, so one that is may do more.")
    optimise = shlex.join(["keensight", "dta", "optimize", "BAG", "--model", model, "--out", "next-pattern"])
    if plain < _LEAST_PLAIN_RATE:
        verdict = "This test cannot tell, since the detector misses the vehicle even in plain paint."
        return Conclusion(
            [verdict, rates, "Record views like those that it was trained on, and optimise on those:"], optimise
        )
    if optimised >= _HIDDEN * plain:
        is_lower = row["optimised"]["rate_interval"][1] < row["plain"]["rate_interval"][0]
        verdict = (
            "This pattern hides the vehicle in some views, but not in most."
            if is_lower
            else "This pattern does not hide the vehicle."
        )
        advice = "That is no proof that none can. Try the stronger method:"
        return Conclusion([verdict, rates, *caveats, advice], f"{optimise} --method triplanar")
    any_class = row["optimised"]["any_class_rate"]
    if any_class >= _HIDDEN * plain:
        verdict = f"Paint makes the detector misname the vehicle, but it still sees it in {any_class:.0%} of views."
    else:
        verdict = "Paint hides the vehicle from this detector."
    train = ["keensight", "train", "DATA", "--model", model, "--camouflage", str(pattern.parent), "--out", "hardened"]
    return Conclusion(
        [verdict, rates, *caveats, "To train that away, with your ordinary images as DATA:"], shlex.join(train)
    )
