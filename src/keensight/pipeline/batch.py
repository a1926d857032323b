"""Many recordings, each into a folder of its own. One that fails stops no other."""

import errno
import json
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import closing
from functools import lru_cache
from pathlib import Path

from tqdm import tqdm

from keensight.core.errors import KeensightError, explained
from keensight.core.program import release_memory, was_signalled
from keensight.detect.settings import DetectorSettings
from keensight.io.outputs import OutputFolder
from keensight.pipeline.cluster import Cluster
from keensight.pipeline.index import INDEX, PAGE, Entry, Index
from keensight.pipeline.pipeline import load_detector, load_localiser
from keensight.pipeline.recordings import Task, run_recording
from keensight.pipeline.results import Outcome
from keensight.sar.settings import LocaliserSettings

log = logging.getLogger(__name__)

Answer = Outcome | str
"""A recording's outcome, or why it has none."""


def run_batch(
    paths: Sequence[Path],
    notes: list[str],
    out: Path,
    task: Task,
    *,
    ray: str,
    progress: bool,
    on_end: Callable[[Outcome], None],
) -> Outcome:
    overwrite = task.settings.pop("overwrite", False)
    _load_models(json.dumps(task))  # a wrong model is named once, and not for each recording
    with OutputFolder(out, "index", [INDEX, PAGE], overwrite=overwrite) as folder:
        folder.check(resuming=True)
        index = _index_for(out, json.dumps(task, sort_keys=True), overwrite=overwrite)
        index.left_out = notes
        entries = index.enter(paths, overwrite=overwrite)
        waiting = [entry for entry in entries if entry.state != "done"]
        if len(waiting) < len(entries):
            log.info("%d of the %d recordings are done already.", len(entries) - len(waiting), len(entries))
        index.save()
        try:
            answers = _on_cluster(waiting, out.absolute(), task, ray) if ray else _in_turn(waiting, out, task)
            for entry, answer in tqdm(answers, total=len(waiting), unit="recording", disable=not progress):
                _note(entry, answer)
                index.save(if_due=True)
        finally:
            _load_models.cache_clear()
            index.save()
            outcome = _summed_up(index, entries)
            on_end(outcome)
    return outcome


def _index_for(out: Path, job: str, *, overwrite: bool) -> Index:
    index = Index.read(out) or Index(out, job)
    if index.job != job and not overwrite:
        raise KeensightError(f"{out} holds results of other settings. Choose another --out, or pass --overwrite.")
    if index.job != job:
        for entry in index.recordings:
            entry.state = "waiting"
    index.job = job
    return index


def _in_turn(entries: list[Entry], out: Path, task: Task) -> Iterator[tuple[Entry, Answer]]:
    for entry in entries:
        yield entry, _run(entry, out, task, Path.cwd())


def _on_cluster(entries: list[Entry], out: Path, task: Task, address: str) -> Iterator[tuple[Entry, Answer]]:
    if not entries:
        return
    with closing(Cluster(address)) as cluster:
        running = {cluster.submit(_run, entry, out, task, Path.cwd()): entry for entry in entries}
        for future in as_completed(running):
            error = future.exception()
            yield running[future], f"Its worker failed: {error}" if error else future.result()


def _run(entry: Entry, out: Path, task: Task, home: Path) -> Answer:
    """`home` is where relative paths in the settings start."""
    os.chdir(home)
    _load_models(json.dumps(task))
    task = task._replace(settings=task.settings | {"overwrite": entry.may_replace})
    try:
        return run_recording(entry.source, out / entry.name, task)
    except Exception as error:  # whatever one recording does, the others are still searched
        if was_signalled() or (isinstance(error, OSError) and error.errno == errno.ENOSPC):
            raise
        return explained(error) if isinstance(error, (KeensightError, OSError)) else repr(error)
    finally:
        release_memory()


@lru_cache(1)
def _load_models(task_as_json: str) -> object:
    """While these are held, each recording's detectors find their networks compiled."""
    task = Task(*json.loads(task_as_json))
    detector = load_detector(DetectorSettings.part_of(task.settings | {"warmup": ()})) if task.detect else None
    searching = LocaliserSettings.part_of(task.settings)
    return detector, load_localiser(searching) if task.search and searching.method == "auto" else None


def _note(entry: Entry, answer: Answer) -> None:
    if isinstance(answer, str):
        entry.state = "failed"
        entry.error = answer
        return
    entry.state = "done"
    entry.error = ""
    entry.frames = answer.frames
    entry.detections = answer.detections
    entry.sightings = answer.sightings
    entry.left_out = len(answer.left_out)


def _summed_up(index: Index, entries: list[Entry]) -> Outcome:
    done = [entry for entry in entries if entry.state == "done"]
    outcome = Outcome(index.folder, report=index.folder / PAGE, recordings={each.name: each.state for each in entries})
    outcome.frames = sum(entry.frames for entry in done)
    outcome.detections = sum(entry.detections for entry in done)
    outcome.sightings = sum(entry.sightings for entry in done)
    outcome.left_out = [f"NOT searched: {each.name}. {each.error}".strip() for each in entries if each.state != "done"]
    outcome.left_out += index.left_out
    outcome.left_out += [f"The report of {each.name} names what was left out of it." for each in done if each.left_out]
    return outcome
