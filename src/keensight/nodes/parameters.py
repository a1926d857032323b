"""Settings as ROS parameters."""

import json
from collections.abc import Callable, Mapping
from typing import Any, Generic

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from keensight.errors import KeensightError
from keensight.nodes.settings import is_ros_own
from keensight.settings import S


def overrides(values: Mapping[str, Any]) -> list[Parameter]:
    return [
        Parameter(name, Parameter.Type.STRING_ARRAY, list(map(str, value)))
        if isinstance(value, tuple)
        else Parameter(name, value=value)
        for name, value in values.items()
    ]


def as_arguments(values: Mapping[str, Any]) -> list[str]:
    """As --ros-args. Values go as text for the settings to parse: ROS guesses types and has no empty list."""
    arguments = ["--ros-args"]
    for name, value in values.items():
        if not isinstance(value, (dict, type(None))):
            text = list(map(str, value)) or "" if isinstance(value, tuple) else str(value)
            arguments += ["-p", f"{name}:={json.dumps(value if is_ros_own(name) else text, ensure_ascii=False)}"]
    return arguments


class Parameters(Generic[S]):
    """Declares a node's parameters and keeps `settings` in step. `apply` may refuse a change by raising."""

    def __init__(self, node: Node, kind: type[S], apply: Callable[[dict[str, Any]], None] = lambda _: None) -> None:
        # rclpy ignores an override that is never declared, and has no public way to list them.
        given = {name: item.value for name, item in node._parameter_overrides.items() if not is_ros_own(name)}
        self.settings = kind.parse({name: value for name, value in given.items() if value is not None})
        self._apply = apply
        for name, field in kind.model_fields.items():
            # Dynamic typing leaves the checking to the declaration, which also takes 1 for 1.0 and "a,b" for a list.
            descriptor = ParameterDescriptor(
                description=field.description, read_only=not kind.is_live(name), dynamic_typing=True
            )
            node._parameter_overrides[name] = overrides({name: getattr(self.settings, name)})[0]
            node.declare_parameter(name, None, descriptor)
        node.add_on_set_parameters_callback(self._on_set)

    def _on_set(self, parameters: list[Parameter]) -> SetParametersResult:
        changes = {item.name: item.value for item in parameters if not is_ros_own(item.name)}
        try:
            settings = self.settings.changed(**changes)
            self._apply(changes)
        except KeensightError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.settings = settings
        return SetParametersResult(successful=True)
