"""The settings that an unfinished job began with. It resumes only with the same."""

import json
from collections.abc import Container, Mapping
from pathlib import Path

from keensight.errors import KeensightError
from keensight.io.files import write_atomically


def write_recipe(path: Path, recipe: Mapping[str, object]) -> None:
    write_atomically(path, json.dumps(recipe, indent=1).encode())


def check_recipe(path: Path, recipe: Mapping[str, object], job: str, may_change: Container[str] = ()) -> None:
    try:
        stored = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise KeensightError(f"{path} is damaged. Choose another --out, or pass --overwrite.") from None
    for name, before in stored.items():
        if name not in may_change and recipe.get(name) != before:
            raise KeensightError(
                f"{path.parent} holds a {job} whose {name} is {before}, not {recipe.get(name)}. "
                "Repeat its settings to resume it, choose another --out, or pass --overwrite."
            )
