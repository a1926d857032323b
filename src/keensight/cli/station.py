"""`keensight station`, and `--station` on the commands that search."""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from keensight.cli.flags import add_flags, read_flags
from keensight.core.errors import SettingsError, require_extra
from keensight.core.program import was_signalled
from keensight.io.files import readable, user_path
from keensight.pipeline.settings import AlertSettings
from keensight.sar.journal import JOURNAL
from keensight.station.settings import StationSettings

if TYPE_CHECKING:
    from keensight.pipeline.pipeline import Sink
    from keensight.pipeline.results import Results
    from keensight.station.live import LiveView
    from keensight.station.server import Station


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", type=user_path, nargs="+", metavar="DIR", help="A search's folder, or its journal.")
    add_flags(parser, StationSettings, "station")
    add_flags(parser, AlertSettings, "alerts", skip=["tak"])


def run(options: argparse.Namespace) -> None:
    from keensight.sar.journal_reader import find_journals

    journals = dict.fromkeys(journal.resolve() for path in options.folders for journal in find_journals(path))
    with closing(_start([[journal] for journal in journals], options, None)):
        _wait_for_a_signal()


def add_station_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--station", action="store_true", help="Show the search live, on the ground station.")
    add_flags(parser, StationSettings, "station")


@contextmanager
def beside_search(options: argparse.Namespace) -> Iterator["Callable[[Results], Sink] | None"]:
    """Gives what starts the station, if it was asked for. After a search that ends by itself, the station stays."""
    if not options.station:
        if read_flags(options, StationSettings).given():
            raise SettingsError("--listen and --background are for the station. Add --station.")
        yield None
        return
    from keensight.station.live import LiveView

    live = LiveView()
    with ExitStack() as stack:

        def watch(results: "Results") -> "Sink":
            stack.enter_context(closing(_start([[results.journal, results.folder.path / JOURNAL]], options, live)))
            return live

        yield watch
        live.has_ended = True
        if was_signalled():
            print(f"To go on reviewing: keensight station {readable(options.out)}")
        else:
            print("The search has ended. The station stays open until Ctrl-C.", flush=True)
            _wait_for_a_signal()


def _start(journals: Sequence[Sequence[Path]], options: argparse.Namespace, live: "LiveView | None") -> "Station":
    require_extra("station", "The ground station")
    from keensight.station.server import Station

    settings = read_flags(options, StationSettings)
    station = Station(journals, settings, live, read_flags(options, AlertSettings).alert_score)
    print(f"Station: {station.address}", flush=True)
    return station


def _wait_for_a_signal() -> None:
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(1)
