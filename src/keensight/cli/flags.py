"""Settings as command-line flags."""

import argparse
from collections.abc import Container
from typing import Any, Literal, get_args, get_origin

from keensight.core.settings import S, Settings
from keensight.pipeline.cluster import LOCAL


def add_flags(
    parser: argparse.ArgumentParser,
    kind: type[Settings],
    title: str,
    skip: Container[str] = (),
    any_word: Container[str] = (),
) -> None:
    """`any_word` names the flags that other settings also read, with other choices."""
    group = parser.add_argument_group(title)
    for name, field in kind.model_fields.items():
        if name in skip:
            continue
        default = ",".join(map(str, field.default)) if isinstance(field.default, tuple) else field.default
        text = f"{field.description}" + (f" Default: {default}." if default not in ("", None) else "")
        options: dict[str, Any] = {}
        if field.annotation in (bool, bool | None):  # even one that is off by default, since a preset may set it
            options["action"] = argparse.BooleanOptionalAction
        elif get_origin(field.annotation) is tuple:
            options |= {"nargs": "+", "action": "extend"}
        elif get_origin(field.annotation) is Literal and name not in any_word:
            options |= {"choices": get_args(field.annotation), "type": str.lower}
        if isinstance(field.json_schema_extra, dict) and (bare := field.json_schema_extra.get("bare_flag")):
            options |= {"nargs": "?", "const": bare}
            text += f" Without a value: {bare}."
        flag = f"--{name.replace('_', '-')}"
        group.add_argument(flag, default=argparse.SUPPRESS, help=text.replace("%", "%%"), **options)


def add_ray_flag(parser: argparse.ArgumentParser, work: str) -> None:
    text = f"Spread {work} over a Ray cluster. Without an address, over this machine's cores."
    parser.add_argument("--ray", nargs="?", const=LOCAL, default="", metavar="ADDRESS", help=text)


def read_flags(options: argparse.Namespace, kind: type[S]) -> S:
    return kind.part_of(vars(options))


def flag_values(options: argparse.Namespace, kind: type[Settings]) -> dict[str, Any]:
    return {name: value for name, value in vars(options).items() if name in kind.model_fields}
