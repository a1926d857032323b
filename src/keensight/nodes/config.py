"""ROS 2 parameter files. `keensight run` and the launch files both read them here, so they mean the same to each."""

import json
import logging
import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from keensight.core.errors import SettingsError, suggestion
from keensight.io.yaml_files import find_preset, read_yaml
from keensight.nodes.settings import NODES, OUTPUTS, ROS_SWITCHES

log = logging.getLogger(__name__)

Config = dict[str, dict[str, Any]]
"""The parameters of each node that is to run."""

_PARAMETERS = "ros__parameters"
_LAYOUT = (
    "It must be a ROS 2 parameter file: a node such as 'detector:' or 'sar:', under it 'ros__parameters:', "
    "and under that the settings."
)


class _Section(NamedTuple):
    parts: tuple[str, ...]
    """Its name, cut at each slash."""
    values: dict[str, Any]

    @property
    def name(self) -> str:
        return "/" + "/".join(self.parts)

    @property
    def is_wildcard(self) -> bool:
        return self.parts[-1] in ("*", "**")

    @property
    def precision(self) -> tuple[bool, int]:
        """The more exactly a section names a node, the more it counts."""
        return not self.is_wildcard, sum("*" not in part for part in self.parts)

    def applies_to(self, node: str, namespace: str) -> bool:
        """A section with no namespace of its own applies in any."""
        if self.parts in ((node,), ("*",)):
            return True
        wildcards = {"**": r"(/\w+)*", "*": r"/\w+"}
        pattern = "".join(wildcards.get(part) or f"/{re.escape(part)}" for part in self.parts)
        return bool(re.fullmatch(pattern, "/" + f"{namespace.strip('/')}/{node}".strip("/")))


def read_config(name: str, namespace: str = "", usual_node: str = "detector") -> Config:
    """From a preset or a file, checked. A file that has only wildcard sections is for `usual_node`."""
    path = find_preset(name, "config")
    document = read_yaml(path)
    try:
        return _config(list(_sections(document, ())), path, namespace, usual_node)
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None


def checked(node: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """A node's settings and ROS's own switches, parsed."""
    refuse_qos_overrides(values)
    own = {name: value for name, value in values.items() if name not in ROS_SWITCHES}
    switches = {name: as_switch(name, value) for name, value in values.items() if name in ROS_SWITCHES}
    return NODES[node].settings.parse(own).given() | switches


def as_switch(name: str, value: object) -> bool:
    try:
        return TypeAdapter(bool).validate_python(value)
    except ValidationError:
        raise SettingsError(f"Setting '{name}' cannot be {value!r}: give true or false.") from None


def refuse_qos_overrides(values: Mapping[str, Any]) -> None:
    if any(name.partition(".")[0] == "qos_overrides" for name in values):
        raise SettingsError("qos_overrides would do nothing: each subscription follows its publisher's QoS. Remove it.")


def as_arguments(values: Mapping[str, Any]) -> list[str]:
    """As --ros-args. Values go as text for the settings to parse: ROS guesses types and has no empty list."""
    arguments = ["--ros-args"]
    for name, value in values.items():
        if value is None:
            continue
        if isinstance(value, tuple):
            value = list(map(str, value)) or ""
        elif name not in ROS_SWITCHES:
            value = str(value)
        arguments += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
    return arguments


def _sections(document: object, parts: tuple[str, ...]) -> Iterator[_Section]:
    """A namespace may be written in the section's name, or as a level above it."""
    if not isinstance(document, dict) or not document:
        raise SettingsError(_LAYOUT)
    for key, below in document.items():
        if key != _PARAMETERS:
            yield from _sections(below, (*parts, *filter(None, str(key).split("/"))))
        elif parts and isinstance(below, dict | None):
            yield _Section(parts, {str(name): value for name, value in (below or {}).items()})
        else:
            raise SettingsError(_LAYOUT)


def _config(sections: list[_Section], path: Path, namespace: str, usual_node: str) -> Config:
    named = [each for each in sections if not each.is_wildcard]
    nodes = [node for node in NODES if any(each.applies_to(node, namespace) for each in named)]
    if not nodes and any(each.is_wildcard and each.applies_to(usual_node, namespace) for each in sections):
        nodes = [usual_node]
    config: Config = {node: {} for node in nodes}
    for section in sorted(sections, key=lambda each: each.precision):
        served = [node for node in nodes if section.applies_to(node, namespace)]
        if not served:
            _pass_over(section, path, nodes)
        for name, value in section.values.items():
            takers = [node for node in served if name in NODES[node].settings.model_fields]
            for node in takers or served:  # if none takes it, checking it says so
                config[node][name] = value
    if not nodes:
        raise SettingsError(_LAYOUT)
    for node in nodes:
        if NODES[node].runs_alone and len(nodes) > 1:
            raise SettingsError(f"The {node} node runs alone. Give it a config file of its own.")
    return {node: checked(node, values) for node, values in config.items()}


def _pass_over(section: _Section, path: Path, running: list[str]) -> None:
    """A file may also serve other programs, and our nodes on other vehicles. Anything else is a mistake."""
    node = section.parts[-1]
    namespace = "/".join(section.parts[:-1])
    if node == "replay":
        raise SettingsError("A 'replay:' section is not read. Give its settings as flags or launch arguments.")
    if node in NODES or section.is_wildcard:
        if not (node in running or (section.is_wildcard and running)):
            raise SettingsError(
                f"'{section.name}' is for another namespace. Pass --namespace {namespace}, or namespace:={namespace}."
            )
    elif get_close_matches(node.lower(), NODES, cutoff=0.75) or _holds_our_settings(section):
        raise SettingsError(f"There is no node '{node}'. {suggestion(node, NODES)} {_LAYOUT}")
    log.warning("%s: '%s' is for a node that is not started here, so it is not used.", path, section.name)


def _holds_our_settings(section: _Section) -> bool:
    names = section.values.keys() - ROS_SWITCHES
    return bool(names) and any(names <= NODES[node].settings.model_fields.keys() for node in OUTPUTS)
