"""The files at both ends of `keensight run`: the source that it replays, and the results that it saves."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager

from keensight.core.errors import SettingsError, explained
from keensight.geo.settings import GeoSettings
from keensight.io.settings import NO_RANGES, TelemetrySettings
from keensight.io.sources import Source
from keensight.nodes.config import Config
from keensight.nodes.context import RunContext, Saving
from keensight.nodes.settings import NODES, OUTPUTS, ReplaySettings
from keensight.pipeline.joiner import Joiner
from keensight.pipeline.recordings import open_recording
from keensight.pipeline.result import FrameResult
from keensight.pipeline.results import Job, Results
from keensight.pipeline.settings import DETECTIONS, PEOPLE, SearchSettings
from keensight.track.settings import Box3DSettings

log = logging.getLogger(__name__)


def open_replayed(config: Config, replay: ReplaySettings) -> Source:
    """As the commands would open it."""
    searching = None
    ranges = NO_RANGES
    telemetry: dict[str, object] = {}
    for name, values in config.items():
        if NODES[name].output == PEOPLE:
            searching = SearchSettings.part_of(values)
        if NODES[name].output == DETECTIONS:
            ranges = Box3DSettings.part_of(values).ranges
        for setting, value in TelemetrySettings.part_of(values).given().items():
            if telemetry.setdefault(setting, value) != value:
                raise SettingsError(f"The nodes of a replay share its telemetry. Give them the same {setting}.")
    return open_recording(replay.source, replay.topic, GeoSettings.parse(telemetry), searching, replay, ranges)


@contextmanager
def saved(config: Config, source: Source | None, saving: Saving, context: RunContext) -> Iterator[Results]:
    """Sets the nodes in `config` up to write into the results."""
    given = {f"{node}.{name}": value for node, values in config.items() for name, value in values.items()}
    job = Job([output for name, output in OUTPUTS.items() if name in config], given, source)
    with Results(saving.out, job, saving.settings, saving.on_end) as results:
        for name, values in config.items():
            if NODES[name].output == PEOPLE:
                if values.get("journal"):
                    raise SettingsError("With --out, the journal is in that folder. Leave out the journal setting.")
                values["journal"] = str(results.journal)
            if source:
                values["max_rate"] = 0  # every frame is answered anyway

        def save(result: FrameResult) -> None:
            """A live search must go on when its results cannot be written."""
            if not context.save_error:
                try:
                    results(result)
                except Exception as error:  # the end of the run raises it
                    context.save_error = error
                    log.error("Results are no longer saved: %s", explained(error))

        if saving.watch:
            context.sinks.append(saving.watch(results))
        results.notes = context.left_out
        with closing(Joiner(job.outputs, save)) as joiner:
            context.sinks.append(joiner)
            yield results
