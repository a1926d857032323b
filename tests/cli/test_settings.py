"""Whatever is typed for a setting, the answer is a value that works or a message."""

from importlib import import_module

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from keensight.cli import COMMANDS
from keensight.core.errors import KeensightError, SettingsError
from keensight.core.pose import OPTICAL, Pose
from keensight.core.position import Position
from keensight.core.settings import Settings
from keensight.geo.settings import GeoSettings
from tests.support.flights import DOWN, START, box_on, frame_with, locating, mavros

for command in COMMANDS:
    import_module(f"keensight.cli.{command}")


def below(kind):
    return {each for child in kind.__subclasses__() for each in (child, *below(child))}


ODD = ["", " ", "AUTO", "all", "~nouser/x", "1e200", "nan", "1/0", "a,b", "0x0", "²x²", "é\0", "1e999999", "9" * 5000]
SCALARS = st.sampled_from([*ODD, None, True, 0, -1, 1e200, 10**30]) | st.floats() | st.text(max_size=4) | st.dates()
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=6) | st.dictionaries(st.text(), inner), max_leaves=6
)


@pytest.mark.parametrize("kind", sorted(below(Settings), key=str), ids=lambda kind: kind.__name__)
@settings(max_examples=12)
@given(VALUES)
@example(["", 0.0])
def test_any_value_is_taken_or_explained(kind, drawn):
    for name in kind.model_fields:
        try:
            parsed = kind.parse({name: drawn})
        except SettingsError as error:
            assert name in str(error) or "Give" in str(error)
        else:
            assert parsed.changed() == parsed


@pytest.mark.parametrize("kind", sorted(below(Settings), key=str), ids=lambda kind: kind.__name__)
def test_odd_text_is_taken_or_explained_and_choices_ignore_case(kind):
    for name, field in kind.model_json_schema()["properties"].items():
        for text in ODD:
            try:
                kind.parse({name: text})
            except SettingsError as error:
                assert name in str(error)
        for choice in field.get("enum", []):
            assert getattr(kind.parse({name: choice.upper()}), name) == choice


@pytest.mark.parametrize("value", [1e-300, 170, 9999, -9999, 1e200])
def test_any_number_that_is_taken_gives_finite_positions(value):
    body = Pose.of(z=50)
    for name in GeoSettings.model_fields:
        try:
            locator = locating(**{name: [value] * 6 if name == "mount" else value})
        except KeensightError:
            continue
        found = locator(box_on([(3, 4, 0)], body @ DOWN @ OPTICAL), frame_with(mavros(body, START)))
        assert all(np.isfinite(each.ellipse).all() for each in found.positions if isinstance(each, Position)), name
