"""How DDS is set up before ROS starts: room for large images, and whether traffic may leave this machine."""

import hashlib
import logging
import shutil
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from string import Template

from keensight.io.cache import cache_dir
from keensight.io.files import write_atomically

log = logging.getLogger(__name__)

PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
LARGE_FRAME_REMEDY = (
    "Make the camera's publisher reliable, publish compressed images, or start the camera on this machine after: "
    f"export {PROFILE_VARIABLE}=$(keensight dds)"
)
RADIO_REMEDY = f"Over a lossy link, start the camera after: export {PROFILE_VARIABLE}=$(keensight dds --radio)"
_RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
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
    '<data_writer profile_name="repairs" is_default_profile="true"><times><heartbeatPeriod><sec>0</sec>'
    "<nanosec>%d000000</nanosec></heartbeatPeriod></times></data_writer>"
)


def wants_network(environment: Mapping[str, str]) -> bool:
    """Whether the user has asked for the network through ROS's own variables."""
    if environment.get("ROS_STATIC_PEERS") or environment.get("ROS_DISCOVERY_SERVER"):
        return True
    if environment.get(_RANGE) == "SYSTEM_DEFAULT":
        return not _is_local_profile(environment.get(PROFILE_VARIABLE))
    # ROS's setup script exports these two values for everybody, so beside ROS_DISTRO they are not a request.
    open_to_all = environment.get(_RANGE) == "SUBNET" or environment.get("ROS_LOCALHOST_ONLY") == "0"
    return open_to_all and "ROS_DISTRO" not in environment


def wants_localhost(environment: Mapping[str, str]) -> bool:
    by_variable = environment.get(_RANGE) == "LOCALHOST" or environment.get("ROS_LOCALHOST_ONLY") == "1"
    return by_variable or _is_local_profile(environment.get(PROFILE_VARIABLE))


def variables(environment: Mapping[str, str], *, network: bool) -> dict[str, str]:
    """The environment variables to set. A profile or middleware of the user's own choosing is left in charge."""
    own_profile = environment.get(PROFILE_VARIABLE) or environment.get("FASTDDS_DEFAULT_PROFILES_FILE")
    ours = not own_profile and "fastrtps" in (environment.get("RMW_IMPLEMENTATION") or "fastrtps")
    changes = {}
    if ours:
        try:
            changes[PROFILE_VARIABLE] = str(profile(network=network, domain=environment.get("ROS_DOMAIN_ID") or "0"))
        except OSError as error:
            log.warning("Cannot write the DDS profile (%s). Point KEENSIGHT_CACHE at a writable folder.", error)
    if network or environment.get(_RANGE) == "OFF":
        return changes
    # ROS's localhost mode adds a transport that listens on every interface, so our profile does the job where it can.
    profiled = bool(changes) or _is_local_profile(own_profile)
    if environment.get("ROS_DISTRO") == "humble":
        return changes | {"ROS_LOCALHOST_ONLY": "0" if profiled else "1"}
    return changes | {_RANGE: "SYSTEM_DEFAULT" if profiled else "LOCALHOST"}


def profile(*, network: bool, domain: str = "", radio: bool = False) -> Path:
    """A Fast DDS profile that fits this machine's shared memory. It serves any domain unless one is given."""
    segment = _SEGMENT_BYTES
    if (free := shutil.disk_usage("/dev/shm").free) < ENOUGH_SHARED_MEMORY:
        segment = max(1, free // 3 >> 20) << 20
        log.warning(SMALL_SHARED_MEMORY, free >> 20)
    fields = {"interfaces": "", "discovery": "", "repairs": _REPAIRS % (15 if radio else 100)}
    fields |= {} if network else _loopback_only(domain) | {"repairs": ""}
    text = Template(files("keensight.nodes").joinpath("dds_profile.xml").read_text()).substitute(
        fields, segment=segment, peers=_PEERS, datagrams=_ONE_PACKET_EACH * radio
    )
    name = f"keensight-{'network' if network else 'local'}-{hashlib.sha256(text.encode()).hexdigest()[:8]}.xml"
    path = cache_dir().absolute() / "dds" / name
    if not path.is_file() or path.read_bytes() != text.encode():
        write_atomically(path, text.encode())
    return path


def _is_local_profile(path: str | None) -> bool:
    return Path(path or "").name.startswith("keensight-local-")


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
