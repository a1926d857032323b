"""The settings that an unfinished job began with. It resumes only with the same."""

import json
import logging
from collections.abc import Container, Mapping
from pathlib import Path

from keensight.core.errors import KeensightError
from keensight.io.atomic import write_atomically

log = logging.getLogger(__name__)


def write_recipe(path: Path, recipe: Mapping[str, object]) -> None:
    write_atomically(path, json.dumps(recipe, indent=1).encode())


def can_resume(
    path: Path, recipe: Mapping[str, object], job: str, may_change: Container[str] = (), *, overwrite: bool
) -> bool:
    """Whether the unfinished job is this one. Another is an error, unless it may be overwritten."""
    try:
        stored = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        if overwrite:
            return False
        raise KeensightError(f"{path} is damaged. Choose another --out, or pass --overwrite.") from None
    changed = [name for name, before in stored.items() if recipe.get(name) != before]
    if overwrite:
        return not changed
    for name in changed:
        if name not in may_change:
            raise KeensightError(
                f"{path.parent} holds a {job} whose {name} is {stored[name]}, not {recipe.get(name)}. "
                "Repeat its settings to resume it, choose another --out, or pass --overwrite."
            )
    if changed:
        log.info("The %s goes on with another %s than it began with.", job, ", ".join(changed))
    return True
