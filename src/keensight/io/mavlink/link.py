"""A live MAVLink link. It listens, and sends nothing but text for the pilot."""

import threading
import time
from collections.abc import Callable
from contextlib import closing

from pymavlink.dialects.v20 import ardupilotmega as dialect

from keensight.core.clock import RemoteClock
from keensight.core.errors import SourceError, explained
from keensight.core.synchroniser import Synchroniser
from keensight.io.mavlink.decoder import MavlinkDecoder
from keensight.io.mavlink.ports import Port, open_port
from keensight.io.outages import Outages

_RETRY_S = 0.3
_LONGEST_PAUSE_S = 2.0


class Link:
    def __init__(self, address: str, note: Callable[[str], None]) -> None:
        self.samples = Synchroniser()
        self.decoder = MavlinkDecoder(RemoteClock().to_local)
        self._address = address
        self._outages = Outages(
            f"MAVLink from an autopilot on {address}", "so hits had no position", note, _LONGEST_PAUSE_S
        )
        self._note = note
        self._writer = dialect.MAVLink(None, srcComponent=dialect.MAV_COMP_ID_ONBOARD_COMPUTER)
        self._stop = threading.Event()
        self._port: Port | None = None
        try:
            self._port = open_port(address)
        except (ConnectionError, TimeoutError):  # the aircraft may not be on yet
            pass
        except OSError as error:
            raise SourceError(
                f"Cannot open {address}: {explained(error)}. Check that no other program has it."
            ) from None
        self._thread = threading.Thread(target=self._run, name="keensight-mavlink", daemon=True)
        self._thread.start()

    def tell_pilot(self, text: str) -> bool:
        """Whether it could be sent. It has room for 50 characters."""
        port = self._port
        if not port or not self.decoder.autopilot or self._outages.is_lost:
            return False
        self._writer.srcSystem = self.decoder.autopilot[0]  # ground stations show only their own vehicle's text
        message = dialect.MAVLink_statustext_message(dialect.MAV_SEVERITY_WARNING, text.encode("ascii")[:50])
        try:
            port.write(message.pack(self._writer))
        except OSError:
            return False
        self._writer.seq = (self._writer.seq + 1) % 256
        return True

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
        self._outages.end()
        if others := self.decoder.other_aircraft:
            self._note(
                f"The link also carries aircraft {sorted(others)}. The first one heard was taken as the camera's."
            )

    def _run(self) -> None:
        while self._port or not self._stop.is_set():
            try:
                self._port = self._port or open_port(self._address)
                with closing(self._port):
                    self._listen(self._port)
            except OSError as error:
                self._outages.check(explained(error))
                self._stop.wait(_RETRY_S)
            finally:
                self._port = None

    def _listen(self, port: Port) -> None:
        """Until it falls silent, since a TCP peer that has lost its power closes nothing."""
        parser = dialect.MAVLink(None)
        parser.robust_parsing = True
        heard_at = time.monotonic()
        while not self._stop.is_set() and time.monotonic() - heard_at < _LONGEST_PAUSE_S:
            data = port.read()
            arrival = time.time_ns()
            for message in parser.parse_buffer(data) or ():
                if message.get_type() != "BAD_DATA" and self.decoder.is_ours(message):
                    heard_at = time.monotonic()
                    port.answer_sender()
                    self._outages.heard()
                    self.samples.add(self.decoder.decode(message, arrival))
            self._outages.check()
