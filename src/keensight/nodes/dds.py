"""Whether DDS may leave this machine, and the variables that hold it to that."""

import logging
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

from keensight.core.errors import SettingsError
from keensight.nodes import dds_profile
from keensight.nodes.dds_profile import PROFILE_VARIABLES

log = logging.getLogger(__name__)

NETWORK_REMEDY = "pass --network, or network:=true to ros2 launch"
_RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
_LOCALHOST_ONLY = "ROS_LOCALHOST_ONLY"
_LOOPBACK = ("127.0.0.1", "::1", "lo")


def wants_network(environment: Mapping[str, str]) -> bool:
    """Whether the user has asked for the network through ROS's own variables."""
    if environment.get("ROS_STATIC_PEERS") or environment.get("ROS_DISCOVERY_SERVER"):
        return True
    if _wants_localhost(environment):
        return False
    if environment.get(_RANGE) == "SYSTEM_DEFAULT":
        return True
    # ROS's setup script exports these two values for everybody, so beside ROS_DISTRO they are not a request.
    open_to_all = environment.get(_RANGE) == "SUBNET" or environment.get(_LOCALHOST_ONLY) == "0"
    return open_to_all and "ROS_DISTRO" not in environment


def opens_network(asked: bool) -> bool:
    """By the flag, or by the variables of ROS."""
    if asked and _wants_localhost(os.environ) and not _users_own_setup(os.environ):
        raise SettingsError(
            f"Opening the network contradicts {_RANGE}, {_LOCALHOST_ONLY} or {PROFILE_VARIABLES[0]}, "
            "one of which keeps DDS on this machine. Unset it."
        )
    return asked or wants_network(os.environ)


@contextmanager
def configured(*, network: bool) -> Iterator[None]:
    """Sets the environment from which ROS starts. The profile is written afresh, so that none can be stale."""
    before = dict(os.environ)
    try:
        with tempfile.TemporaryDirectory(prefix="keensight-dds-", dir=_writable_folder()) as folder:
            _configure(Path(folder, "profile.xml"), network=network)
            yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def _writable_folder() -> str | None:
    """Memory first, since an aircraft's disk may be read-only or full."""
    return "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


def _configure(scratch: Path, *, network: bool) -> None:
    environment = os.environ
    own_setup = _users_own_setup(environment)
    exported = _exported_profile(environment)
    if not network and own_setup and not (_uses_fast_dds(environment) and _keeps_to_loopback(Path(exported))):
        raise SettingsError(
            f"Keensight cannot keep DDS on this machine with {own_setup}, which would listen on every interface. "
            f"Unset that, or {NETWORK_REMEDY}."
        )
    if exported and not _is_readable_profile(exported):
        log.warning("The DDS profile %s is missing or damaged, so Keensight's own is used.", exported)
    if own_setup or (network and _is_readable_profile(exported)):
        profile = exported
    else:
        text = dds_profile.profile_text(network=network, domain=environment.get("ROS_DOMAIN_ID") or "0")
        scratch.write_text(text)
        profile = str(scratch)
    for name in PROFILE_VARIABLES:
        environment.pop(name, None)
    if profile:
        environment[dds_profile.profile_variable()] = profile
    if network:
        return
    environment["SKIP_DEFAULT_XML_FILE"] = "1"  # one in the working directory would override the profile
    # ROS's own localhost mode adds a transport that listens on every interface.
    environment.pop(_LOCALHOST_ONLY, None)
    if environment.get(_RANGE) != "OFF":
        environment[_RANGE] = "SYSTEM_DEFAULT"


def _wants_localhost(environment: Mapping[str, str]) -> bool:
    by_variable = environment.get(_RANGE) == "LOCALHOST" or environment.get(_LOCALHOST_ONLY) == "1"
    return by_variable or Path(_exported_profile(environment)).name.startswith("keensight-local-")


def _exported_profile(environment: Mapping[str, str]) -> str:
    return next((environment[name] for name in PROFILE_VARIABLES if environment.get(name)), "")


def _uses_fast_dds(environment: Mapping[str, str]) -> bool:
    return "fastrtps" in (environment.get("RMW_IMPLEMENTATION") or "fastrtps")


def _users_own_setup(environment: Mapping[str, str]) -> str:
    """A middleware or a profile that is not ours, in words; or ''."""
    if not _uses_fast_dds(environment):
        return f"RMW_IMPLEMENTATION={environment['RMW_IMPLEMENTATION']}"
    exported = _exported_profile(environment)
    if _is_readable_profile(exported) and not Path(exported).name.startswith(
        ("keensight-local-", "keensight-network-")
    ):
        return f"the DDS profile {exported}"
    return ""


def _is_readable_profile(path: str) -> bool:
    """Fast DDS passes over any other, and opens every interface."""
    try:
        return len(ElementTree.parse(path).getroot()) > 0
    except (OSError, ElementTree.ParseError):
        return False


def _keeps_to_loopback(profile: Path) -> bool:
    """Whether its default participant has only shared memory and loopback, and no multicast."""
    root = ElementTree.parse(profile).getroot()
    participant = root.find(".//{*}participant[@is_default_profile='true']")
    if participant is None or participant.findtext(".//{*}useBuiltinTransports", "").strip() != "false":
        return False
    for transport in root.findall(".//{*}transport_descriptor"):
        allowed = [(each.text or "").strip() for each in transport.findall("{*}interfaceWhiteList/*")]
        if transport.findtext("{*}type", "").strip() != "SHM" and not (allowed and set(allowed) <= set(_LOOPBACK)):
            return False
    return participant.find(".//{*}metatrafficUnicastLocatorList") is not None
