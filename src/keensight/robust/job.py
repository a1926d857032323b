"""The folder of a long job in torch: its recipe, checkpoint and log."""

import io
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from keensight.core.errors import KeensightError
from keensight.io.atomic import write_atomically
from keensight.io.outputs import OutputFolder
from keensight.io.recipe import can_resume, write_recipe

FORMAT_VERSION = 1
CHECKPOINT = "checkpoint.ckpt"
_LOG = "log.jsonl"
_RECIPE = "recipe.json"
_MAY_CHANGE = ("device", "workers", "checkpoint_seconds", "epochs", "iterations", "minutes", "overwrite")


class JobFolder(OutputFolder):
    def __init__(
        self,
        path: Path,
        command: str,
        results: Sequence[str],
        *,
        overwrite: bool,
        inputs: Iterable[Path],
        skipped: Sequence[str] = (),
    ) -> None:
        """The last of `results` is one that every finished job has. This job does not write those `skipped`."""
        names = [*reversed(results), CHECKPOINT, _LOG, _RECIPE]
        super().__init__(path, command, names, overwrite=overwrite, inputs=inputs)
        self._last_result = results[-1]
        self._skipped = skipped

    def __enter__(self) -> "JobFolder":
        super().__enter__()
        try:
            self.check(self._skipped, resuming=self.interrupted() is not None)
        except BaseException:
            self.__exit__()
            raise
        return self

    def interrupted(self) -> Path | None:
        """Where the recipe of a job that has not finished lies."""
        work = self.unfinished()
        if work is None and not (self.path / self._last_result).exists():  # a folder that has no record
            work = self.path
        return work if work and (work / _RECIPE).exists() else None

    def claim(self, settings: Mapping[str, object], may_change: Sequence[str] = ()) -> None:
        """Go on with the job in the folder if it is this one, or else begin."""
        recipe = {"format_version": FORMAT_VERSION, **settings}
        work = self.interrupted()
        if work and can_resume(work / _RECIPE, recipe, "run", (*_MAY_CHANGE, *may_change), overwrite=self.overwrite):
            self.resume(work)
        else:
            self.begin()
        write_recipe(self.work / _RECIPE, recipe)

    def load(self) -> dict[str, Any] | None:
        checkpoint = self.work / CHECKPOINT
        if not checkpoint.exists():
            return None
        try:
            state = torch.load(checkpoint, map_location="cpu", weights_only=True)
            version = state["format_version"]
        except Exception as error:  # a damaged pickle can raise anything
            raise KeensightError(f"{checkpoint} is damaged. Delete it to start the run again.") from error
        if version > FORMAT_VERSION:
            raise KeensightError(f"{checkpoint} is from a later Keensight. Upgrade to resume it.")
        return state

    def save(self, state: dict[str, Any], lines: list[dict[str, float]]) -> None:
        """The log is rewritten with the checkpoint, so that a resumed run repeats none of its lines."""
        save_tensors(self.work / CHECKPOINT, state | {"format_version": FORMAT_VERSION, "log": lines})
        text = "".join(json.dumps({"format_version": FORMAT_VERSION} | line) + "\n" for line in lines)
        write_atomically(self.work / _LOG, text.encode())


def save_tensors(path: Path, contents: object) -> None:
    """Through memory, because torch reports a full disk as an obscure RuntimeError."""
    buffer = io.BytesIO()
    torch.save(contents, buffer)
    write_atomically(path, buffer.getvalue())
