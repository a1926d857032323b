"""Matching a data set's classes with a model's: by name or by the user's table, never by number."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from keensight.core.classes import key
from keensight.core.detections import Detections
from keensight.core.errors import SettingsError, suggestion
from keensight.io.datasets.dataset import ANY_CLASS, Dataset, Sample
from keensight.io.files import user_path
from keensight.io.yaml_files import read_yaml


class ClassMap:
    """The user's table. It renames the data's classes and the models' alike, so it can also merge them."""

    def __init__(self, path: str) -> None:
        table = read_yaml(user_path(path)) if path else {}
        if not isinstance(table, dict) or any(isinstance(value, (dict, list, type(None))) for value in table.values()):
            raise SettingsError(f"{path} must hold lines such as 'van: car' or 'others: ignore'.")
        self._path = path
        self._table = {key(str(old)): ANY_CLASS if new == "ignore" else str(new) for old, new in table.items()}

    def __call__(self, name: str) -> str:
        return self._table.get(key(name), name)

    def check(self, names: Iterable[str]) -> None:
        known = sorted(set(map(key, names)))
        for name in self._table:
            if name not in known:
                raise SettingsError(f"{self._path}: no data or model has the class '{name}'. {suggestion(name, known)}")

    def renamed(self, dataset: Dataset) -> Dataset:
        spelling: dict[str, str] = {}
        return keep_classes(dataset, {n: spelling.setdefault(key(self(n)), self(n)) for n in dataset.names})

    def shared(self, model_names: Sequence[str], data_names: Sequence[str]) -> dict[str, str]:
        """For each of the model's classes that the (renamed) data has too, the data's name for it."""
        by_key = {key(name): name for name in data_names}
        return {name: by_key[key(self(name))] for name in model_names if key(self(name)) in by_key}


def keep_classes(dataset: Dataset, table: Mapping[str, str]) -> Dataset:
    """Rename labels by `table` and drop the others. Objects that become ANY_CLASS become ignored regions."""

    def convert(sample: Sample) -> Sample:
        objects = relabel(sample.objects, table)
        ignored = relabel(sample.ignored, {**table, ANY_CLASS: ANY_CLASS})
        unwanted = objects.labels == ANY_CLASS
        return replace(sample, objects=objects[~unwanted], ignored=Detections.join([ignored, objects[unwanted]]))

    names = tuple(name for name in dict.fromkeys(table.values()) if name != ANY_CLASS)
    return replace(dataset, names=names, samples=[convert(sample) for sample in dataset.samples])


def relabel(found: Detections, table: Mapping[str, str]) -> Detections:
    kept = found[np.array([label in table for label in found.labels], bool)]
    return replace(kept, labels=np.array([table[label] for label in kept.labels], object))
