"""What class names mean, across the models, data sets and simulators that we know."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

import numpy as np

from keensight.core.arrays import Array

PERSON = "person"
MOTOR_VEHICLES = ("car", "truck", "bus")

_CLASSES = {
    # common name: (group, other names for it)
    PERSON: ("person", ("pedestrian", "people", "human")),
    "car": ("vehicle", ("van", "small vehicle")),
    "truck": ("vehicle", ("large vehicle",)),
    "bus": ("vehicle", ()),
    "tricycle": ("vehicle", ("awning tricycle",)),
    "bicycle": ("two-wheeler", ()),
    "motorcycle": ("two-wheeler", ("motor", "motorbike")),
}
_COMMON_NAMES = {name: common for common, (_, others) in _CLASSES.items() for name in (common, *others)}


def key(name: str) -> str:
    """Case and separators do not make two classes: small-vehicle is Small Vehicle."""
    return re.sub(r"[\s_-]+", " ", name.casefold()).strip()


@lru_cache(4096)
def common_name(name: str) -> str:
    """As COCO and the simulators would call it: a van is a car, and a pedestrian is a person."""
    return _COMMON_NAMES.get(key(name), name)


@lru_cache(4096)
def group_of(name: str) -> str:
    """Classes of one group are rival names for one object, as car and bus are. A rider and a bicycle are two."""
    common = common_name(name)
    return _CLASSES[common][0] if common in _CLASSES else name


def is_any_of(labels: Iterable[str], common_names: Collection[str]) -> Array:
    return np.array([common_name(label) in common_names for label in labels], bool)
