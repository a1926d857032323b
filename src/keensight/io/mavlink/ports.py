"""The ways to an autopilot: a UDP port that we listen on, a TCP server, or a serial port."""

import re
import socket
from typing import Protocol

import serial

from keensight.core.errors import SettingsError

_WAIT_S = 0.1
_USUAL_BAUD = 57600


class Port(Protocol):
    """Its methods raise OSError when it is lost."""

    def read(self) -> bytes:
        """What has come, after a short wait at most."""

    def answer_sender(self) -> None:
        """From now on, write to whoever sent the last bytes."""

    def write(self, data: bytes) -> None: ...

    def close(self) -> None: ...


def open_port(address: str) -> Port:
    if match := re.fullmatch(r"(udpin|tcp):([^:/]+):(\d{1,5})", address, re.IGNORECASE):
        place = match[2], int(match[3])
        if place[1] < 1 << 16:
            return _Udp(place) if match[1].lower() == "udpin" else _Tcp(place)
    if match := re.fullmatch(r"(/[^,]+)(?:,(\d+))?", address):
        return _Serial(match[1], int(match[2] or _USUAL_BAUD))
    raise SettingsError(
        f"'{address}' is not a MAVLink address. Give udpin:127.0.0.1:14550, tcp:HOST:5760 or /dev/ttyUSB0,57600."
    )


class _Udp:
    def __init__(self, place: tuple[str, int]) -> None:
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.settimeout(_WAIT_S)
        self._sender = self._peer = None
        try:
            self._socket.bind(place)
        except OSError:
            self._socket.close()
            raise

    def read(self) -> bytes:
        try:
            data, self._sender = self._socket.recvfrom(1 << 16)
        except TimeoutError:
            return b""
        return data

    def answer_sender(self) -> None:
        self._peer = self._sender

    def write(self, data: bytes) -> None:
        if not self._peer:
            raise ConnectionError("nobody has sent to this port")
        self._socket.sendto(data, self._peer)

    def close(self) -> None:
        self._socket.close()


class _Tcp:
    def __init__(self, place: tuple[str, int]) -> None:
        self._socket = socket.create_connection(place, timeout=1)
        self._socket.settimeout(_WAIT_S)

    def read(self) -> bytes:
        try:
            data = self._socket.recv(1 << 16)
        except TimeoutError:
            return b""
        if not data:
            raise ConnectionError("the other end has closed it")
        return data

    def answer_sender(self) -> None:
        pass

    def write(self, data: bytes) -> None:
        self._socket.sendall(data)

    def close(self) -> None:
        self._socket.close()


class _Serial:
    def __init__(self, device: str, baud: int) -> None:
        self._port = serial.Serial(device, baud, timeout=_WAIT_S, write_timeout=1)

    def read(self) -> bytes:
        return self._port.read(self._port.in_waiting or 1)

    def answer_sender(self) -> None:
        pass

    def write(self, data: bytes) -> None:
        self._port.write(data)

    def close(self) -> None:
        self._port.close()
