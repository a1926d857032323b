"""A setting is declared once, as a pydantic field. Flags, ROS parameters, YAML and the manual derive from it."""

import os
from collections.abc import Mapping
from typing import Any, Literal, TypeVar, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from keensight.core.errors import SettingsError, suggestion

S = TypeVar("S", bound="Settings")

# Marks a field that may change while a node runs: `Field(json_schema_extra=LIVE)`.
LIVE: dict[str, Any] = {"live": True}


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    @field_validator("*", mode="before")
    @classmethod
    def _any_letter_case(cls, value: Any, info: ValidationInfo) -> Any:
        is_choice = get_origin(cls.model_fields[str(info.field_name)].annotation) is Literal
        return value.lower() if is_choice and isinstance(value, str) else value

    @classmethod
    def parse(cls: type[S], values: Mapping[str, Any]) -> S:
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            raise SettingsError(" ".join(cls._explain(problem) for problem in error.errors())) from None

    @field_validator("*", mode="before")
    @classmethod
    def _path_as_text(cls, value: Any) -> Any:
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    @classmethod
    def part_of(cls: type[S], values: Mapping[str, Any]) -> S:
        """From those of `values` that it declares."""
        return cls.parse({name: value for name, value in values.items() if name in cls.model_fields})

    def changed(self: S, **changes: Any) -> S:
        return self.parse(self.given() | changes)

    def given(self, kind: type["Settings"] | None = None) -> dict[str, Any]:
        """The values that were set and not left at their defaults; with `kind`, only those that it declares."""
        return {
            name: getattr(self, name) for name in (kind or type(self)).model_fields if name in self.model_fields_set
        }

    @classmethod
    def is_live(cls, name: str) -> bool:
        extra = cls.model_fields[name].json_schema_extra
        return isinstance(extra, dict) and bool(extra.get("live"))

    @classmethod
    def _explain(cls, problem: Mapping[str, Any]) -> str:
        reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
        if not problem["loc"]:
            return f"{reason}."
        name = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            return f"Unknown setting '{name}'. {suggestion(name, cls.model_fields)}"
        return f"Setting '{name}' cannot be {problem['input']!r}: {reason[0].lower()}{reason[1:]}."


def split_commas(value: Any) -> Any:
    """Let `a,b` stand for a list, as people type it in a flag, a launch argument or `ros2 param set`."""
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, (list, tuple)):
        return value
    parts = []
    for item in items:
        parts += [part.strip() for part in item.split(",") if part.strip()] if isinstance(item, str) else [item]
    return tuple(parts)


def as_paths(value: Any) -> Any:
    """One path or several. Text is not split at commas, which a path may hold."""
    if isinstance(value, str):
        return (value,) if value else ()
    return value


def as_colour(text: str) -> tuple[int, ...]:
    """Red, green and blue from a CSS colour."""
    from PIL import ImageColor

    try:
        return ImageColor.getrgb(text)[:3]
    except ValueError:
        raise ValueError("give a colour's name such as orange, or a code such as #ff7f00") from None
