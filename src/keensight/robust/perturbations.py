"""The one table of all that is done to an image to test a detector: attacks and corruptions."""

import pkgutil
from dataclasses import dataclass
from typing import Any, Literal

Budget = Literal["ε", "c", "size", "strength"]


@dataclass(frozen=True)
class Perturbation:
    budget: Budget
    """What limits it: the most that a pixel may change, Carlini-Wagner's constant, a patch's size, or a strength."""
    function: str
    """By name, so that reading this table imports no torch. An attack's is an `AttackBuilder`."""
    is_control: bool = False
    """It knows nothing of the model, and shows how much of an attack's damage is mere chance."""

    @property
    def is_corruption(self) -> bool:
        return self.budget == "strength"

    def load(self) -> Any:
        return pkgutil.resolve_name(self.function)


_ATTACKS = "keensight.robust.attacks.builders"
_CORRUPTIONS = "keensight.robust.corruptions"

PERTURBATIONS = {
    "noise": Perturbation("ε", f"{_ATTACKS}:noise", is_control=True),
    "fgsm": Perturbation("ε", f"{_ATTACKS}:fgsm"),
    "pgd": Perturbation("ε", f"{_ATTACKS}:pgd"),
    "apgd": Perturbation("ε", f"{_ATTACKS}:apgd"),
    "square": Perturbation("ε", f"{_ATTACKS}:square"),
    "cw": Perturbation("c", f"{_ATTACKS}:cw"),
    "patch": Perturbation("size", f"{_ATTACKS}:optimised_patch"),
    "random-patch": Perturbation("size", f"{_ATTACKS}:random_patch", is_control=True),
    "haze": Perturbation("strength", f"{_CORRUPTIONS}.weather:haze"),
    "rain": Perturbation("strength", f"{_CORRUPTIONS}.weather:rain"),
    "snow": Perturbation("strength", f"{_CORRUPTIONS}.weather:snow"),
    "dusk": Perturbation("strength", f"{_CORRUPTIONS}.light:dusk"),
    "glare": Perturbation("strength", f"{_CORRUPTIONS}.light:glare"),
    "motion-blur": Perturbation("strength", f"{_CORRUPTIONS}.optics:motion_blur"),
    "defocus": Perturbation("strength", f"{_CORRUPTIONS}.optics:defocus"),
    "dirty-lens": Perturbation("strength", f"{_CORRUPTIONS}.optics:dirty_lens"),
    "downlink": Perturbation("strength", f"{_CORRUPTIONS}.link:downlink"),
}


def attack_names() -> tuple[str, ...]:
    return tuple(name for name, each in PERTURBATIONS.items() if not each.is_corruption)


def corruption_names() -> tuple[str, ...]:
    return tuple(name for name, each in PERTURBATIONS.items() if each.is_corruption)


def is_bounded(name: str) -> bool:
    """Whether it is an attack whose budget is ε."""
    return name in PERTURBATIONS and PERTURBATIONS[name].budget == "ε"
