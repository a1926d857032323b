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
_RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
_SEGMENT_BYTES = 96 << 20  # two 4K frames with alpha, and room to spare
_LOOPBACK = {
    "interfaces": "<interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>",
    # Naming a unicast locator turns multicast off; the peer list then finds every other node on this machine.
    "discovery": "<builtin><metatrafficUnicastLocatorList><locator/></metatrafficUnicastLocatorList><initialPeersList>"
    "<locator><udpv4><address>127.0.0.1</address></udpv4></locator></initialPeersList></builtin>",
}


def wants_network(environment: Mapping[str, str]) -> bool:
    """Whether the user has asked for the network through ROS's own variables."""
    if environment.get("ROS_STATIC_PEERS") or environment.get("ROS_DISCOVERY_SERVER"):
        return True
    if environment.get(_RANGE) == "SYSTEM_DEFAULT":
        return True
    # ROS's setup script exports these two values for everybody, so beside ROS_DISTRO they are not a request.
    open_to_all = environment.get(_RANGE) == "SUBNET" or environment.get("ROS_LOCALHOST_ONLY") == "0"
    return open_to_all and "ROS_DISTRO" not in environment


def wants_localhost(environment: Mapping[str, str]) -> bool:
    return environment.get(_RANGE) == "LOCALHOST" or environment.get("ROS_LOCALHOST_ONLY") == "1"


def variables(environment: Mapping[str, str], *, network: bool) -> dict[str, str]:
    """The environment variables to set. A profile or middleware of the user's own choosing is left in charge."""
    own_profile = environment.get(PROFILE_VARIABLE) or environment.get("FASTDDS_DEFAULT_PROFILES_FILE")
    ours = not own_profile and "fastrtps" in (environment.get("RMW_IMPLEMENTATION") or "fastrtps")
    changes = {}
    if ours:
        try:
            changes[PROFILE_VARIABLE] = str(profile(network=network))
        except OSError as error:
            log.warning("Cannot write the DDS profile (%s). Point KEENSIGHT_CACHE at a writable folder.", error)
    if network or environment.get(_RANGE) == "OFF":
        return changes
    # ROS's localhost mode adds a transport that listens on every interface, so our profile does the job where it can.
    profiled = bool(changes) or Path(own_profile or "").name.startswith("keensight-local-")
    if environment.get("ROS_DISTRO") == "humble":
        return changes | {"ROS_LOCALHOST_ONLY": "0" if profiled else "1"}
    return changes | {_RANGE: "SYSTEM_DEFAULT" if profiled else "LOCALHOST"}


def profile(*, network: bool) -> Path:
    """A Fast DDS profile that fits this machine's shared memory."""
    segment = _SEGMENT_BYTES
    if (free := shutil.disk_usage("/dev/shm").free) < 3 * segment:
        segment = max(1, free // 3 >> 20) << 20
        log.warning("/dev/shm has only %d MB free, so large frames will be slow. In Docker: --shm-size 1g", free >> 20)
    fields = dict.fromkeys(_LOOPBACK, "") if network else _LOOPBACK
    text = Template(files("keensight.nodes").joinpath("dds_profile.xml").read_text()).substitute(
        fields, segment=segment
    )
    name = f"keensight-{'network' if network else 'local'}-{hashlib.sha256(text.encode()).hexdigest()[:8]}.xml"
    path = cache_dir().absolute() / "dds" / name
    if not path.is_file() or path.read_bytes() != text.encode():
        write_atomically(path, text.encode())
    return path
