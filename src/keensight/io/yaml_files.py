"""Reading presets, and the YAML files that users write."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import yaml

from keensight.core.errors import SettingsError, suggestion
from keensight.io.files import user_path

MAX_YAML_BYTES = 1 << 20
MAX_YAML_VALUES = 200_000


def find_preset(name: str, folder: str, suffix: str = "yaml") -> Path:
    """A file shipped in the package's `folder`, by its name; or the user's own."""
    presets = {path.stem: path for path in sorted((Path(__file__).parents[1] / folder).glob(f"*.{suffix}"))}
    path = presets.get(name, user_path(name))
    if not path.is_file():
        raise SettingsError(f"'{name}' is neither a preset nor a file. {suggestion(name, presets)}")
    return path


def read_yaml(path: Path) -> Any:
    """Read a YAML file that a user wrote."""
    if path.stat().st_size > MAX_YAML_BYTES:
        raise SettingsError(f"{path} is larger than {MAX_YAML_BYTES >> 20} MiB, so it is not a settings file.")
    try:
        with path.open("rb") as file:
            loader = yaml.SafeLoader(file)
            root = loader.get_single_node()
        if next(islice(_values(root), MAX_YAML_VALUES, None), None):
            raise SettingsError(f"{path} expands to over {MAX_YAML_VALUES:,} values. Use fewer aliases.")
        return root and loader.construct_document(root)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:  # a date may not exist
        raise SettingsError(f"{path} is not valid YAML. Save it as UTF-8 and mend this: {error}") from None


def _values(root: yaml.Node | None) -> Iterator[yaml.Node]:
    """With every alias written out."""
    waiting: list[Iterator[yaml.Node | None]] = [iter([root])]
    while waiting:
        if (node := next(waiting[-1], None)) is None:
            waiting.pop()
            continue
        yield node
        if isinstance(node, yaml.CollectionNode):
            waiting.append(chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else iter(node.value))
