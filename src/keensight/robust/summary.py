"""A model's scores, summed up for metrics.json."""

from statistics import fmean
from typing import Any

from keensight.robust.perturbations import is_bounded

Entry = dict[str, Any]
"""The scores under one attack or corruption at one budget."""


def worst(entries: list[Entry]) -> Entry | None:
    entry = min(entries, key=lambda entry: entry["map50"], default=None)
    return entry and {key: entry[key] for key in ("attack", "budget", "map50", "map50_95", "recall")}


def worst_by_eps(entries: list[Entry]) -> dict[str, Entry | None]:
    bounded = [entry for entry in entries if is_bounded(entry["attack"])]
    return {each["budget"]: worst([e for e in bounded if e["budget"] == each["budget"]]) for each in bounded}


def worst_objective(by_objective: dict[str, Entry]) -> Entry:
    """Of one attack's runs, the one that did most damage."""
    name = min(by_objective, key=lambda name: by_objective[name]["map50"])
    scores = {objective: entry["map50"] for objective, entry in by_objective.items()}
    return by_objective[name] | {"objective": name, "map50_by_objective": scores}


def share_kept(entry: Entry, clean: Entry) -> float | None:
    return entry["map50"] / clean["map50"] if clean["map50"] else None


def kept_by_strength(corruptions: list[Entry]) -> dict[str, Entry]:
    """For each strength, the share of clean mAP50 that is kept on average, and under the worst kind."""
    result = {}
    for strength in sorted({entry["strength"] for entry in corruptions if entry["kept"] is not None}):
        kept = {entry["corruption"]: entry["kept"] for entry in corruptions if entry["strength"] == strength}
        kind = min(kept, key=kept.__getitem__)
        result[str(strength)] = {"mean": fmean(kept.values()), "worst": kept[kind], "worst_corruption": kind}
    return result
