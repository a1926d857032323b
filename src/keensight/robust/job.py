"""The folder of a long job in torch: its recipe, checkpoint and log."""

import io
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from keensight.errors import KeensightError
from keensight.io.files import refuse_existing, remove, write_atomically
from keensight.io.recipe import check_recipe, write_recipe

FORMAT_VERSION = 1
_MAY_CHANGE = ("device", "checkpoint_seconds", "epochs", "iterations", "minutes", "overwrite")


class JobFolder:
    def __init__(self, path: Path, results: Sequence[str], *, overwrite: bool, inputs: Iterable[Path]) -> None:
        """The last of `results` is written last, and marks the job as finished."""
        self.path = path
        self.checkpoint, self.log, self.recipe = path / "checkpoint.ckpt", path / "log.jsonl", path / "recipe.json"
        self._results = [*(path / name for name in reversed(results)), self.checkpoint, self.log, self.recipe]
        self.resuming = self.recipe.exists() and not self._results[0].exists() and not overwrite
        if not self.resuming:
            refuse_existing(self._results, overwrite=overwrite, inputs=inputs)

    def claim(self, settings: Mapping[str, object]) -> None:
        """Take the folder, or make sure that the job in it is this one."""
        recipe = {"format_version": FORMAT_VERSION, **settings}
        if self.resuming:
            check_recipe(self.recipe, recipe, "run", _MAY_CHANGE)
        else:
            remove(self._results)
        write_recipe(self.recipe, recipe)

    def load(self) -> dict[str, Any] | None:
        if not self.checkpoint.exists():
            return None
        try:
            return torch.load(self.checkpoint, map_location="cpu", weights_only=True)
        except Exception as error:  # a damaged pickle can raise anything
            raise KeensightError(f"{self.checkpoint} is damaged. Delete it to start the run again.") from error

    def save(self, state: dict[str, Any], lines: list[dict[str, float]]) -> None:
        """The log is rewritten with the checkpoint, so that a resumed run repeats none of its lines."""
        save_tensors(self.checkpoint, state | {"format_version": FORMAT_VERSION, "log": lines})
        write_atomically(
            self.log, "".join(json.dumps({"format_version": FORMAT_VERSION} | line) + "\n" for line in lines).encode()
        )


def save_tensors(path: Path, contents: object) -> None:
    """Through memory, because torch reports a full disk as an obscure RuntimeError."""
    buffer = io.BytesIO()
    torch.save(contents, buffer)
    write_atomically(path, buffer.getvalue())
