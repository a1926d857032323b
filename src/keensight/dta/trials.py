"""Each held-out pose under plain paint, a random pattern and the optimised one: rendered, or else predicted."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from keensight.core.errors import require_extra
from keensight.core.frame import Image, three_channels
from keensight.core.pose import OPTICAL
from keensight.dta.canvas import Shader
from keensight.dta.gallery import predicted
from keensight.dta.network import planes
from keensight.dta.views import NoViewError, View, find_target
from keensight.sim.pattern import Pattern
from keensight.sim.plans import REPAINTS, Paint, Script
from keensight.sim.settings import RecordSettings

PAINTS = ("plain", "random", "optimised")
_ANY_VEHICLE = (4.0, 2.0, 2.0)  # on the stage, the instance image gives the rest


@dataclass(frozen=True, eq=False)
class Trial:
    view: View
    paints: list[Image]
    """As patterns, in the order of PAINTS."""
    rendered: list[Image] = field(default_factory=list)


def paints_for(pattern: Pattern, plain: Paint, number: int) -> list[Image]:
    """Each pose has a random pattern of its own, with the optimised one's texels and size."""
    random = np.random.default_rng([number, 4]).integers(256, size=pattern.rgb.shape, dtype=np.uint8)
    return [np.full((1, 1, 3), plain, np.uint8), random, pattern.rgb]


def on_stage(pattern: Pattern, settings: RecordSettings, references: tuple[Paint, ...]) -> Iterator[Trial]:
    """`references` are the flat paints that a prediction starts from: all the repaints, or none."""
    require_extra("sim", "Scoring on the stage")
    from keensight.sim.stage.director import StageDirector

    script = Script("orbit", settings.changed(pattern_size=pattern.metres))
    director = StageDirector(script)
    for number in range(script.shots):
        shot = script.shot(number)
        paints = paints_for(pattern, shot.paints[0], number)
        steps = list(director.shoot(shot, [shot.paints[0], *paints[1:], *references]))
        readings: list[dict[str, Any]] = [{r.sensor.kind: r for r in step.readings if not r.truth} for step in steps]
        pictures = [three_channels(each["colour"].data, swap=True) for each in readings]
        tags, instances, depth = (readings[0][kind].data for kind in ("semantic", "instance", "depth"))
        lens = readings[0]["colour"].sensor.lens
        camera = readings[0]["colour"].pose @ OPTICAL
        try:
            mask, label, others = find_target(tags, instances, depth, lens, camera, _ANY_VEHICLE)
        except NoViewError:
            continue
        rendered = pictures[: len(PAINTS)]
        repaints = pictures[len(PAINTS) :]
        view = View(str(number), (repaints or rendered)[0], mask, lens, camera, depth, {}, label, others)
        if references == REPAINTS:
            view = replace(view, repaints=dict(zip(REPAINTS, repaints, strict=True)))
        yield Trial(view, paints, rendered)


def predictions(trial: Trial, shader: Shader, metres: float, device: torch.device) -> list[Image]:
    canvas = shader(trial.view)
    return [predicted(canvas, planes(paint, device), metres) for paint in trial.paints]
