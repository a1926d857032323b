"""Our Fast DDS profile: room for large images, on loopback alone or on the network."""

import hashlib
import logging
import os
import shutil
from importlib import metadata
from importlib.resources import files
from pathlib import Path
from string import Template

from platformdirs import user_data_path

from keensight.io.atomic import write_atomically

log = logging.getLogger(__name__)

PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
"""Before and from Fast DDS 3, which still reads the first under ROS."""
LARGE_FRAME_REMEDY = (
    "Make the camera's publisher reliable, publish compressed images, or start the camera on this machine after: "
    f"export {PROFILE_VARIABLES[0]}=$(keensight dds)"
)
RADIO_REMEDY = f"Over a lossy link, start the camera after: export {PROFILE_VARIABLES[0]}=$(keensight dds --radio)"
_SEGMENT_BYTES = 96 << 20  # two 4K frames with alpha, and room to spare
ENOUGH_SHARED_MEMORY = 3 * _SEGMENT_BYTES
SMALL_SHARED_MEMORY = "/dev/shm has only %d MB free, so large frames will be slow. In Docker: --shm-size 1g"
_PEERS = 64
# A datagram of 64 kB is 45 packets, and one lost packet loses it all. The kernel's buffer then fills with the rest.
_ONE_PACKET_EACH = (
    "<propertiesPolicy><properties><property><name>fastdds.max_message_size</name><value>1400</value></property>"
    "</properties></propertiesPolicy>"
)
# By default a writer asks what was lost only every three seconds.
_REPAIRS = (
    '<data_writer profile_name="repairs" is_default_profile="true"><times><{tag}><sec>0</sec>'
    "<nanosec>{ms}000000</nanosec></{tag}></times></data_writer>"
)


def profile_variable() -> str:
    """The one that this ROS's Fast DDS reads."""
    return PROFILE_VARIABLES[_has_fast_dds_3()]


def profile_text(*, network: bool, domain: str = "", radio: bool = False) -> str:
    """A Fast DDS profile that fits this machine's shared memory. It serves any domain unless one is given."""
    segment = _SEGMENT_BYTES
    if (free := shutil.disk_usage("/dev/shm").free) < ENOUGH_SHARED_MEMORY:
        segment = max(1, free // 3 >> 20) << 20
        log.warning(SMALL_SHARED_MEMORY, free >> 20)
    tag = "heartbeat_period" if _has_fast_dds_3() else "heartbeatPeriod"  # one unknown tag discards the whole profile
    fields = {"interfaces": "", "discovery": "", "repairs": _REPAIRS.format(tag=tag, ms=15 if radio else 100)}
    if not network:
        fields = _loopback_only(domain) | {"repairs": ""}
    template = Template(files("keensight.nodes").joinpath("dds_profile.xml").read_text())
    return template.substitute(fields, segment=segment, peers=_PEERS, datagrams=_ONE_PACKET_EACH if radio else "")


def write_profile(*, network: bool, radio: bool) -> Path:
    """For other programs. It is not in the cache, which users may delete while it is still exported."""
    data = profile_text(network=network, radio=radio).encode()
    name = f"keensight-{'network' if network else 'local'}-{hashlib.sha256(data).hexdigest()[:8]}.xml"
    path = user_data_path("keensight").absolute() / "dds" / name
    if not path.is_file() or path.read_bytes() != data:
        write_atomically(path, data)
    return path


def _has_fast_dds_3() -> bool:
    """Kilted and all later distributions have it. Their wheels have rclpy 9 or later."""
    if distribution := os.environ.get("ROS_DISTRO"):
        return distribution not in ("humble", "iron", "jazzy")
    try:
        return int(metadata.version("ros-rclpy").partition(".")[0]) >= 9
    except metadata.PackageNotFoundError:
        return False


def _loopback_only(domain: str) -> dict[str, str]:
    address = "<address>127.0.0.1</address>"
    ports = [""]
    if domain.isdecimal() and int(domain) < 232:
        # Fast DDS calls its peers before it listens, and a missed reply costs up to three seconds. Running nodes
        # hold the lowest ports, so those are called last.
        first = 7410 + 250 * int(domain)
        ports = [f"<port>{first + 2 * peer}</port>" for peer in reversed(range(_PEERS))]
    peers = "".join(f"<locator><udpv4>{port}{address}</udpv4></locator>" for port in ports)
    return {
        "interfaces": f"<interfaceWhiteList>{address}</interfaceWhiteList>",
        # Naming a unicast locator turns multicast off; the peer list then finds the other nodes on this machine.
        "discovery": "<builtin><metatrafficUnicastLocatorList><locator/></metatrafficUnicastLocatorList>"
        f"<initialPeersList>{peers}</initialPeersList></builtin>",
    }
