"""The settings of `keensight eval` and `keensight train`."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, PositiveFloat

from keensight.core.errors import suggestion
from keensight.core.settings import Settings, as_paths, split_commas
from keensight.detect.settings import DEFAULT_MODEL, IOU_MEANING, MAX_INPUT_SIDE
from keensight.robust.perturbations import attack_names, corruption_names

Objective = Literal["scores", "loss", "class", "box"]
MIDDLING = 2
"""The strength at which corruptions are summed up."""


def levels(eps: str) -> int:
    """How many of a pixel's 255 levels a budget allows."""
    return int(Fraction(eps) * 255 + Fraction(1, 100))  # the slack lets 0.01568 mean 4/255


def _budget(value: Any) -> str:
    text = str(value).strip()
    try:
        share = Fraction(text)
    except (ValueError, ZeroDivisionError):
        raise ValueError("write a budget as 4/255 or 0.1") from None
    if share > 1 or (share == 1 and "/" not in text):
        raise ValueError(f"a budget is a share of the pixel range; for {text} levels write {text}/255")
    if levels(text) < 1:
        raise ValueError("8-bit images cannot change by less than 1/255")
    return text


def _as_tuple(value: Any) -> Any:
    value = split_commas(value)
    return value if isinstance(value, (list, tuple)) else (value,)


def _any_of(choices: Callable[[], Sequence[str]]) -> BeforeValidator:
    """Some of the choices, or 'all', or 'none'."""

    def chosen(value: Any) -> tuple[str, ...]:
        names = [str(name).lower().replace("_", "-") for name in _as_tuple(value)]
        if names == ["all"]:
            return tuple(choices())
        if names == ["none"]:
            return ()
        for name in names:
            if name not in choices():
                raise ValueError(f"there is no '{name}'. {suggestion(name, choices())}")
        return tuple(dict.fromkeys(names))

    return BeforeValidator(chosen)


Budgets = Annotated[
    tuple[Annotated[str, BeforeValidator(_budget)], ...], BeforeValidator(_as_tuple), Field(min_length=1)
]
Constants = Annotated[tuple[PositiveFloat, ...], BeforeValidator(_as_tuple), Field(min_length=1)]
Corruptions = Annotated[tuple[str, ...], _any_of(corruption_names)]
Strengths = Annotated[tuple[Annotated[int, Field(ge=1, le=3)], ...], BeforeValidator(_as_tuple), Field(min_length=1)]
Workers = Annotated[
    int | None,
    Field(ge=0, le=256, description="Processes that prepare batches. Unset: none on a CPU, all cores beside a GPU."),
]


class ComputeSettings(Settings):
    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="Where torch runs.")
    seed: int = Field(0, ge=0, lt=2**32, description="Seed of every random choice.")


class CommonSettings(ComputeSettings):
    class_map: str = Field("", description="A YAML table that renames classes, as in 'van: car' or 'others: ignore'.")
    imgsz: int = Field(0, ge=0, le=MAX_INPUT_SIDE, description="Long side of the images. 0 is the model's own.")
    scene_tile: int = Field(1024, ge=64, description="DOTA scenes are cut into tiles of this side, in pixels.")
    limit: int = Field(0, ge=0, description="Use only this many images, evenly spread. 0 is all.")
    eps: Budgets = Field(("4/255",), description="Budgets: the most that a pixel may change, as 4/255 or 0.1.")
    c: Constants = Field((0.1,), description="Carlini-Wagner constants: the weight of hiding objects against L2 size.")
    patch_size: float = Field(0.3, gt=0, le=1, description="The patch's side, as a share of each object's.")


class EvalSettings(CommonSettings):
    model: Annotated[tuple[str, ...], BeforeValidator(as_paths)] = Field(
        (DEFAULT_MODEL,), min_length=1, description="The models to score. The first is the headline."
    )
    split: str = Field("val", description="The data set's split.")
    attack: Annotated[tuple[str, ...], _any_of(attack_names)] = Field(
        ("noise", "fgsm", "pgd", "apgd"),
        description=f"Any of {', '.join(attack_names())}; or all, or none. With --corruption, the default is none.",
    )
    objective: Annotated[tuple[Objective, ...], _any_of(lambda: get_args(Objective))] = Field(
        get_args(Objective), min_length=1, description="What PGD aims at. It runs once for each, and the worst counts."
    )
    corruption: Corruptions = Field((), description=f"Any of {', '.join(corruption_names())}; or all.")
    strength: Strengths = Field((1, 2, 3), description="Of each corruption: 1 is mild, 2 middling and 3 severe.")
    transfer: bool = Field(False, description="Also score every model on the first model's examples.")
    steps: int = Field(20, ge=1, le=10_000, description="Gradient steps of PGD, APGD and Carlini-Wagner.")
    queries: int = Field(300, ge=2, le=100_000, description="Queries for each image in the black-box Square attack.")
    patch_steps: int = Field(500, ge=1, le=100_000, description="Batches on which the patch is optimised.")
    batch: int = Field(4, ge=1, le=1024, description="Images attacked at once.")
    conf: float = Field(0.25, gt=0, lt=1, description="Score at which precision, recall and confusions are counted.")
    iou: float | None = Field(None, ge=0, le=1, description=IOU_MEANING)
    min_map50: float = Field(
        0, ge=0, le=1, description="Exit with status 3 if any attack or corruption leaves less mAP50."
    )
    min_recall: float = Field(
        0, ge=0, le=1, description="Exit with status 3 if a localiser finds a lower share of people."
    )
    max_false_alarms: float | None = Field(
        None, ge=0, description="Exit with status 3 if a localiser gives more false alarms an image."
    )

    @property
    def attacks(self) -> tuple[str, ...]:
        """Who asks for corruptions gets the slow attacks only by asking for those too."""
        return () if self.corruption and "attack" not in self.given() else self.attack


class TrainSettings(CommonSettings):
    model: str = Field("yolo11n", min_length=1, description="The weights to start from: a name, a .pt or an .onnx.")
    scratch: bool = Field(False, description="Start from random weights; --model then names the architecture.")
    fast: bool = Field(False, description="Train the fast network, cut from --model or else from the --teacher.")
    int8: bool = Field(False, description="Also write the result in int8, calibrated on the training images.")
    activation: Literal["silu", "relu"] = Field("silu", description="With --scratch. ReLU runs faster on a CPU.")
    split: str = Field("train", description="The data set's split.")
    val_split: str = Field("val", description="The split that is scored as the run goes. See also --holdout.")
    holdout: float = Field(
        0.05, ge=0, le=0.5, description="Without such a split, this share of the training images is set aside for it."
    )
    epochs: int = Field(50, ge=1, description="Passes over the data.")
    minutes: float = Field(0, ge=0, description="Time budget. The schedule is shortened to end within it. 0 is none.")
    batch: int = Field(16, ge=1, le=4096, description="Images in a step, over all processes.")
    crop: int = Field(0, ge=0, le=MAX_INPUT_SIDE, description="Train on square crops of this side. 0 is imgsz.")
    wide_every: int = Field(
        0, ge=0, description="Every nth step has a quarter as many crops of twice the side, for large objects."
    )
    mosaic: float = Field(0.8, ge=0, le=1, description="Share of training images that are made of four.")
    zoom: float = Field(0.4, ge=0, lt=1, description="Images are scaled by a random factor within 1 ± this.")
    close_ups: float = Field(0, ge=0, le=1, description="Share of views enlarged up to 3 times more, for low flights.")
    focus: float = Field(0, ge=0, le=1, description="Share of views that are placed on an object, not at random.")
    balance: float = Field(
        0.5, ge=0, le=1, description="With --focus: 0 picks all objects equally often, and 1 all classes."
    )
    turn: float = Field(0, ge=0, le=1, description="Share of views given random quarter turns, for nadir cameras.")
    corruption: Corruptions = Field((), description="Corruptions to train on, named as for `eval`; or all.")
    corruption_share: float = Field(0.5, gt=0, le=1, description="Share of training images that get one.")
    class_gain: float = Field(0.5, gt=0, le=100, description="Weight of the class loss, beside 7.5 for the boxes.")
    optimizer: Literal["adamw", "sgd", "muon"] = Field(
        "adamw", description="SGD has Nesterov momentum of 0.937. Muon learns fastest from random weights."
    )
    lr: float = Field(0.001, gt=0, le=1, description="Peak learning rate.")
    weight_decay: float = Field(0.0005, ge=0, le=1, description="Decay of the convolutions' weights.")
    freeze_norms: bool = Field(False, description="Keep the batch norms' statistics, as a small data set needs.")
    adversarial: Literal["none", "fgsm", "cw", "pgd", "fast"] = Field(
        "none", description="The attack to train on.", json_schema_extra={"bare_flag": "fast"}
    )
    objective: Annotated[tuple[Objective, ...], _any_of(lambda: get_args(Objective))] = Field(
        ("scores",), min_length=1, description="What `fast` and `pgd` aim at. With several, each attack draws one."
    )
    adversarial_share: float = Field(1.0, gt=0, le=1, description="Share of each batch that is attacked.")
    steps: int = Field(5, ge=1, le=1000, description="Gradient steps of PGD and Carlini-Wagner.")
    ramp: float = Field(0.2, ge=0, le=1, description="Share of the run over which the budget grows to its full size.")
    teacher: str = Field(
        "", description="A model of the same classes, whose answers on clean images are learnt too; or 'itself'."
    )
    teacher_gain: float = Field(1.0, gt=0, le=100, description="Weight of the teacher's answers, beside the labels.")
    transfer_share: float = Field(
        0, ge=0, lt=1, description="Share of each batch that gets FGSM made against the teacher, and no other attack."
    )
    transfer_eps: Budgets = Field(("0.1",), description="Budgets of that FGSM.")
    patch_share: float = Field(0, ge=0, lt=1, description="Share of each batch with an optimised patch on its objects.")
    camouflage: str = Field(
        "", description="Also train on a vehicle under optimised patterns: a bag, or the folder of `dta optimize`."
    )
    camouflage_share: float = Field(0.5, gt=0, lt=1, description="Share of each batch that shows that vehicle.")
    pattern_steps: int = Field(2, ge=1, le=1000, description="Steps on the pattern for each step on the weights.")
    pattern_life: int = Field(
        200, ge=1, description="Steps on the weights after which a fresh pattern or patch is begun."
    )
    fixed_examples: bool = Field(
        False,
        description="Attack each image once, against the starting weights. For comparison only: it hardens little.",
    )
    echo: bool = Field(False, description="Use each batch again a little later, mirrored, so that a GPU waits less.")
    workers: Workers = None
    checkpoint_seconds: float = Field(30, ge=0, description="Time between checkpoints.")
