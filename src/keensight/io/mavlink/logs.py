"""An autopilot's log as samples, stamped in UTC."""

import contextlib
import io
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from keensight.core.errors import SourceError
from keensight.core.pose import Pose
from keensight.core.samples import BodyAttitude, Fix, GimbalAttitude, Height, Home, Sample
from keensight.io.aircraft.record import is_a_fix
from keensight.io.mavlink.decoder import USED, MavlinkDecoder
from keensight.io.ros import msg_types, px4

MAX_BYTES = 4 << 30
_ULOG_TOPICS = {
    "vehicle_global_position": msg_types.PX4_POSITION,
    "vehicle_attitude": msg_types.PX4_ATTITUDE,
    "home_position": msg_types.PX4_HOME,
    "gimbal_device_attitude_status": msg_types.PX4_GIMBAL,
}
_ULOG_CLOCKS = ("vehicle_gps_position", "sensor_gps")
_CLOSEST_US = 20_000
_ARDUPILOT_HOME = 1


def read_log(path: Path) -> list[Sample]:
    """In the order of their stamps."""
    read = _READERS.get(path.suffix.lower())
    if not read or not path.is_file():
        raise SourceError(
            f"{path} is not a .tlog, .ulg or .bin file. Give the autopilot's or the ground station's log."
        )
    if path.stat().st_size > MAX_BYTES:
        raise SourceError(f"{path} is over the limit of {MAX_BYTES >> 30} GiB. Cut out the flight.")
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # these libraries print their complaints
            samples = sorted(read(path), key=lambda sample: sample.stamp)
    except Exception as error:  # and raise anything
        raise SourceError(
            f"{path} is damaged, or is not such a log ({error}). Check that it was copied whole."
        ) from None
    if not any(isinstance(sample, Fix) for sample in samples):
        raise SourceError(f"{path} has no GNSS position. Give the log of a flight that had a fix.")
    return samples


def _tlog(path: Path) -> Iterator[Sample]:
    from pymavlink import mavutil

    with contextlib.closing(mavutil.mavlogfile(str(path), robust_parsing=True)) as file:
        messages = [each for each in iter(file.recv_msg, None) if each.get_type() in USED]
    # The ground station's clock may be wrong, so the autopilot's GNSS time counts where there is any.
    offset = None
    decoder = MavlinkDecoder(lambda since_start, arrival: arrival if offset is None else since_start + offset)
    clocks = [each for each in messages if decoder.is_ours(each) and getattr(each, "time_unix_usec", 0) > 10**15]
    for message in [*clocks[:1], *messages]:
        if decoder.is_ours(message) and getattr(message, "time_unix_usec", 0) > 10**15:
            offset = message.time_unix_usec * 1000 - message.time_boot_ms * 10**6
        yield from decoder.decode(message, round(message._timestamp * 1e9))


def _dataflash(path: Path) -> Iterator[Sample]:
    from pymavlink import DFReader

    with contextlib.closing(DFReader.DFReader_binary(str(path))) as file:
        while message := file.recv_match(type=["POS", "ATT", "MNT", "ORGN"]):
            stamp = round(message._timestamp * 1e9)
            name = message.get_type()
            if name == "ATT":
                yield BodyAttitude(stamp, Pose.from_ned(message.Roll, message.Pitch, message.Yaw))
            elif name == "MNT" and message.I == 0 and np.isfinite([message.Roll, message.Pitch, message.YawB]).all():
                pose = Pose.of(0, 0, 0, message.Roll, -message.Pitch, -message.YawB)
                yield GimbalAttitude(stamp, pose, follows_heading=True)
            elif name == "ORGN" and message.Type == _ARDUPILOT_HOME and is_a_fix(message.Lat, message.Lng):
                yield Home(stamp, message.Lat, message.Lng)
            elif name == "POS" and is_a_fix(message.Lat, message.Lng):
                yield Fix(stamp, message.Lat, message.Lng)
                yield Height(stamp, "take-off", message.RelHomeAlt)
                yield Height(stamp, "sea-level", message.Alt)


def _ulog(path: Path) -> Iterator[Sample]:
    import pyulog

    log = pyulog.ULog(str(path), [*_ULOG_TOPICS, *_ULOG_CLOCKS])
    topics = {each.name: each.data for each in log.data_list if each.multi_id == 0}
    offsets = [
        int(utc) - int(since_start)
        for name in topics.keys() & _ULOG_CLOCKS
        for utc, since_start in zip(topics[name]["time_utc_usec"], topics[name]["timestamp"], strict=True)
        if utc
    ]
    offset = statistics.median_low(offsets or [0])
    for name in topics.keys() & _ULOG_TOPICS:
        columns = topics[name]
        _, rows = np.unique(columns["timestamp"] // _CLOSEST_US, return_index=True)
        for row in rows:
            stamp = (int(columns["timestamp"][row]) + offset) * 1000
            yield from px4.samples_of(_ULOG_TOPICS[name], _fields(columns, row), stamp, "")


def _fields(columns: dict[str, Any], row: int) -> SimpleNamespace:
    values = {name: float(columns[name][row]) for name in columns.keys() & {"lat", "lon", "alt", "alt_ellipsoid"}}
    fields = SimpleNamespace(**{"alt_ellipsoid": np.nan, **values})
    if "q[0]" in columns:
        fields.q = [columns[f"q[{part}]"][row] for part in range(4)]
    if "device_flags" in columns:
        fields.flags = int(columns["device_flags"][row])
    return fields


_READERS: dict[str, Callable[[Path], Iterator[Sample]]] = {".tlog": _tlog, ".bin": _dataflash, ".ulg": _ulog}
