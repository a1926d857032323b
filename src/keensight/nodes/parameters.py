"""Settings as ROS parameters."""

from collections.abc import Callable, Mapping
from typing import Any, Generic

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from keensight.core.errors import KeensightError, SettingsError
from keensight.core.settings import S
from keensight.nodes.config import refuse_qos_overrides
from keensight.nodes.settings import ROS_SWITCHES


def overrides(values: Mapping[str, Any]) -> list[Parameter]:
    return [
        Parameter(name, Parameter.Type.STRING_ARRAY, list(map(str, value)))
        if isinstance(value, tuple)
        else Parameter(name, value=value)
        for name, value in values.items()
    ]


class Parameters(Generic[S]):
    """Declares a node's parameters and keeps `settings` in step. `apply` may refuse a change by raising.

    With `is_idle`, any setting may change while that is true. Otherwise only the live ones may.
    """

    def __init__(
        self,
        node: Node,
        kind: type[S],
        apply: Callable[[dict[str, Any]], None] = lambda _: None,
        is_idle: Callable[[], bool] | None = None,
    ) -> None:
        # rclpy ignores an override that is never declared, and has no public way to list them.
        given = {name: item.value for name, item in node._parameter_overrides.items() if name not in ROS_SWITCHES}
        refuse_qos_overrides(given)
        self.settings = kind.parse({name: value for name, value in given.items() if value is not None})
        self._node = node
        self._apply = apply
        self._is_idle = is_idle
        self._showing = False
        for name, field in kind.model_fields.items():
            # Dynamic typing leaves the checking to the declaration, which also takes 1 for 1.0 and "a,b" for a list.
            descriptor = ParameterDescriptor(
                description=field.description, read_only=not (kind.is_live(name) or is_idle), dynamic_typing=True
            )
            node._parameter_overrides[name] = overrides({name: getattr(self.settings, name)})[0]
            node.declare_parameter(name, None, descriptor)
        node.add_on_set_parameters_callback(self._on_set)

    def show(self, values: Mapping[str, Any]) -> None:
        """For `ros2 param get`: the values in use for settings that were left unset, and stay so."""
        self._showing = True
        self._node.set_parameters(overrides(values))
        self._showing = False

    def _on_set(self, parameters: list[Parameter]) -> SetParametersResult:
        if self._showing:
            return SetParametersResult(successful=True)
        changes = {item.name: item.value for item in parameters if item.name not in ROS_SWITCHES}
        try:
            settings = self.settings.changed(**changes)
            fixed = [name for name in changes if not settings.is_live(name)]
            if fixed and not (self._is_idle and self._is_idle()):
                raise SettingsError(f"'{fixed[0]}' can change only while the node is unconfigured. Clean it up first.")
            self._apply(changes)
        except KeensightError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.settings = settings
        return SetParametersResult(successful=True)
