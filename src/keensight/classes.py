"""What class names mean, across the models and data sets that we know."""

import re
from functools import lru_cache

_KINDS = {
    "person": ("person", "pedestrian", "people", "human"),
    "vehicle": ("car", "van", "truck", "bus", "small vehicle", "large vehicle", "tricycle", "awning tricycle"),
    "two-wheeler": ("bicycle", "motor", "motorcycle", "motorbike"),
}


def key(name: str) -> str:
    """Case and separators do not make two classes: small-vehicle is Small Vehicle."""
    return re.sub(r"[\s_-]+", " ", name.casefold()).strip()


@lru_cache(4096)
def kind_of(name: str) -> str:
    """Classes of one kind are rival names for one object, as car and van are. A rider and a bicycle are two objects."""
    return next((kind for kind, names in _KINDS.items() if key(name) in names), name)
