"""Running the station's web server, on a thread of its own."""

import asyncio
import logging
import socket
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from aiohttp import web

from keensight.core.errors import KeensightError, SettingsError, explained
from keensight.io.files import readable
from keensight.report.page import REPORT
from keensight.station import access
from keensight.station.exports import refresh_files
from keensight.station.live import LiveView
from keensight.station.routes import Routes, explain_errors
from keensight.station.search import Search
from keensight.station.settings import StationSettings

log = logging.getLogger(__name__)

_POLL_S = 0.05
_QUIET_S = 5.0  # after the last mark, before the folder's own files are written again
_MAX_REQUEST_BYTES = 32 << 20


class Station:
    def __init__(
        self, journals: Sequence[Sequence[Path]], settings: StationSettings, live: LiveView | None, alert_score: float
    ) -> None:
        """It serves until it is closed. Each of `journals` is the places that one may have."""
        self._search = Search(journals)
        self._search.update(frames=False)
        self._routes = Routes(self._search, live, settings.background, alert_score)
        self._token = "" if access.is_loopback(settings.host) else access.own_token()
        self._socket = _listening(settings)
        host = socket.gethostname() if settings.host in ("0.0.0.0", "::") else settings.listen.rpartition(":")[0]
        self.address = f"http://{host}:{self._socket.getsockname()[1]}/" + (self._token and f"?token={self._token}")
        self._written = {flight.folder: flight.marks.lines for flight in self._search.flights}
        """How many of each folder's marks its report has."""
        self._stop = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve()], name="keensight-station", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
        for folder in self._refresh_files():
            log.warning(
                "The report in %s lacks the newest marks. `keensight sightings` makes one with them.", readable(folder)
            )
        self._search.close()

    async def _serve(self) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2))
        application = web.Application(
            middlewares=[access.guard(self._token), explain_errors], client_max_size=_MAX_REQUEST_BYTES
        )
        application.add_routes(self._routes.table())
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
        await runner.setup()
        await web.SockSite(runner, self._socket).start()
        await asyncio.gather(self._follow(), self._keep_files_fresh())
        await runner.cleanup()

    async def _follow(self) -> None:
        told = None
        while not self._stop.is_set():
            await asyncio.sleep(_POLL_S)
            try:
                self._search.update()
                self._routes.failure = ""
            except (KeensightError, OSError) as error:
                self._routes.failure = readable(f"New sightings cannot be read: {explained(error)}")
            if told != (self._search.epoch, self._search.version):
                told = self._search.epoch, self._search.version
                self._routes.changed.set()
                self._routes.changed.clear()

    async def _keep_files_fresh(self) -> None:
        marks = 0
        changed_at = time.monotonic()
        while not self._stop.is_set():
            await asyncio.sleep(4 * _POLL_S)
            now = sum(flight.marks.lines for flight in self._search.flights)
            if now != marks:
                marks = now
                changed_at = time.monotonic()
            elif time.monotonic() - changed_at > _QUIET_S:
                await asyncio.get_running_loop().run_in_executor(None, self._refresh_files)
                changed_at = time.monotonic()

    def _refresh_files(self) -> list[Path]:
        """Gives the folders in which that could not be done."""
        failed = []
        for flight in self._search.flights:
            lines = flight.marks.lines
            if lines != self._written[flight.folder]:
                if refresh_files(flight):
                    self._written[flight.folder] = lines
                elif (flight.folder / REPORT).exists():
                    failed.append(flight.folder)
        return failed


def _listening(settings: StationSettings) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        return socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise SettingsError(
            f"The station cannot listen on {settings.listen}: {error.strerror}. Give another as --listen."
        ) from None
