"""`keensight.process`: the commands' Python call."""

from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any

from keensight.core.errors import SettingsError, suggestion
from keensight.core.settings import Settings
from keensight.detect.settings import DetectorSettings
from keensight.io.files import user_path
from keensight.io.settings import AutopilotSettings
from keensight.io.sources.recordings import list_recordings
from keensight.pipeline.batch import run_batch
from keensight.pipeline.pipeline import Sink
from keensight.pipeline.recordings import Task, run_recording
from keensight.pipeline.results import Outcome, Results
from keensight.pipeline.settings import AlertSettings, DetectSettings, OutputSettings, SearchSettings
from keensight.sar.settings import LocaliserSettings

Address = str | PathLike[str]


def process(
    source: Address | Sequence[Address],
    out: Address,
    *,
    detect: bool | None = None,
    search: bool | None = None,
    topic: str = "",
    ray: str = "",
    progress: bool = False,
    on_end: Callable[[Outcome], None] = lambda _: None,
    watch: Callable[[Results], Sink] | None = None,
    **settings: Any,
) -> Outcome:
    """What `keensight detect` does, or with `search=True` what `keensight sar` does, or with both, both.

    Other keywords are those commands' flags. `on_end` hears the outcome even of a run that fails or is interrupted.
    `watch` is called as the run begins, and gives a function that hears each frame's result.
    """
    if search is None:
        search = not settings.keys().isdisjoint(LocaliserSettings.model_fields)
    if detect is None:
        detect = not search or not settings.keys().isdisjoint(DetectorSettings.model_fields)
    sources = [source] if isinstance(source, (str, PathLike)) else source
    if not (sources and (detect or search)):
        raise SettingsError("There is nothing to do. Pass a source, and detect=True or search=True.")
    kinds: list[type[Settings]] = [OutputSettings, AutopilotSettings]
    kinds += [DetectSettings] * detect + [SearchSettings, AlertSettings] * search
    task = Task(detect, search, topic, _checked(settings, kinds))
    many = list_recordings(sources)
    if many is None and ray:
        raise SettingsError("--ray spreads several recordings, and this is one. Leave it out.")
    if many is None:
        return run_recording(sources[0], out, task, progress=progress, on_end=on_end, watch=watch)
    if watch:
        raise SettingsError("--station follows one recording. For several, run `keensight station DIR` afterwards.")
    return run_batch(*many, user_path(out), task, ray=ray, progress=progress, on_end=on_end)


def _checked(values: dict[str, Any], kinds: list[type[Settings]]) -> dict[str, Any]:
    known = [name for kind in kinds for name in kind.model_fields]
    for name in values:
        if name not in known:
            raise SettingsError(f"Unknown setting '{name}'. {suggestion(name, known)}")
    return {name: value for kind in kinds for name, value in kind.part_of(values).given().items()}
