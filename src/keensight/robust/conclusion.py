"""An evaluation's answer, in a few plain sentences."""

from typing import Any

from keensight.robust.settings import MIDDLING
from keensight.robust.trials import Trial

_FEW_OBJECTS = 200


def conclusion(metrics: dict[str, Any]) -> list[str]:
    """How accurate the model is, its worst case, and whether the evaluation can be trusted."""
    return [_accuracy(metrics), _worst_case(metrics), _trust(metrics)]


def _accuracy(metrics: dict[str, Any]) -> str:
    clean = metrics["clean"]
    others = "".join(f" {other['model']} scores {other['clean']['map50']:.2f}." for other in metrics["other_models"])
    return (
        f"Here, {metrics['model']} finds {clean['recall']:.0%} of the objects, and {clean['precision']:.0%} of "
        f"its boxes are right. Its mAP50 is {clean['map50']:.2f}.{others}"
    )


def _worst_case(metrics: dict[str, Any]) -> str:
    clean = metrics["clean"]["map50"]
    if not clean:
        return "It has no accuracy to lose. Check that it knows these classes, or map them with --class-map."
    sentences = []
    if corruptions := metrics["corruptions"]:
        worst = min([each for each in corruptions if each["strength"] == MIDDLING] or corruptions, key=_map50)
        kept = f"{worst['map50'] / clean:.0%}"
        sentences.append(
            f"At strength {worst['strength']}, its worst condition is {worst['corruption']}: it keeps {kept} of that."
        )
    else:
        sentences.append("Bad weather was not tried; add --corruption all.")
    if metrics["attacks"]:
        worst = min(metrics["attacks"], key=_map50)
        name = Trial(worst["attack"], worst["budget"]).label
        sentences.append(f"The strongest attack that was tried, {name}, leaves it {worst['map50'] / clean:.0%}.")
    else:
        sentences.append("No attack was made against it, so this says nothing of its robustness.")
    return " ".join(sentences)


def _trust(metrics: dict[str, Any]) -> str:
    if any(model["flags"] for model in (metrics, *metrics["other_models"])):
        return "Do not trust the figures under attack yet: a check has failed, and the warning below says what to do."
    doubts = []
    if (objects := metrics["dataset"]["objects"]) < _FEW_OBJECTS:
        doubts.append(f"With only {objects} objects, the figures are rough.")
    if metrics["dataset"]["notes"]:
        doubts.append("Read the notes on the data below before you rely on them.")
    if metrics["attacks"]:
        doubts.append("The attacks passed their checks, but a stronger one may exist.")
    return " ".join(doubts) or "The figures hold for images like these."


def _map50(entry: dict[str, Any]) -> float:
    return entry["map50"]
