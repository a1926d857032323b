"""The settings of `keensight eval` and `keensight train`."""

from fractions import Fraction
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, PositiveFloat

from keensight.detect.settings import DEFAULT_MODEL, IOU_MEANING, MAX_INPUT_SIDE
from keensight.settings import Settings, as_paths, split_commas

AttackName = Literal["noise", "fgsm", "pgd", "apgd", "square", "cw", "patch"]
BOUNDED: tuple[AttackName, ...] = ("noise", "fgsm", "pgd", "apgd", "square")
"""The attacks whose budget is ε, the most that any pixel may change."""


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


def _attack_names(value: Any) -> Any:
    names = _as_tuple(value)
    return {("all",): get_args(AttackName), ("none",): ()}.get(tuple(names), tuple(dict.fromkeys(names)))


Budgets = Annotated[
    tuple[Annotated[str, BeforeValidator(_budget)], ...], BeforeValidator(_as_tuple), Field(min_length=1)
]
Constants = Annotated[tuple[PositiveFloat, ...], BeforeValidator(_as_tuple), Field(min_length=1)]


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


class EvalSettings(CommonSettings):
    model: Annotated[tuple[str, ...], BeforeValidator(as_paths)] = Field(
        (DEFAULT_MODEL,), min_length=1, description="The models to score. The first is the headline."
    )
    split: str = Field("val", description="The data set's split.")
    attack: Annotated[tuple[AttackName, ...], BeforeValidator(_attack_names)] = Field(
        ("noise", "fgsm", "pgd", "apgd"), description=f"Any of {', '.join(get_args(AttackName))}; or all, or none."
    )
    transfer: bool = Field(False, description="Also score every model on the first model's examples.")
    steps: int = Field(20, ge=1, le=10_000, description="Gradient steps of PGD, APGD and Carlini-Wagner.")
    queries: int = Field(300, ge=2, le=100_000, description="Queries for each image in the black-box Square attack.")
    patch_size: float = Field(0.3, gt=0, le=1, description="The patch's side, as a share of each object's.")
    patch_steps: int = Field(500, ge=1, le=100_000, description="Batches on which the patch is optimised.")
    batch: int = Field(4, ge=1, le=1024, description="Images attacked at once.")
    conf: float = Field(0.25, gt=0, lt=1, description="Score at which precision, recall and confusions are counted.")
    iou: float | None = Field(None, ge=0, le=1, description=IOU_MEANING)
    min_map50: float = Field(0, ge=0, le=1, description="Exit with status 3 if the worst-case mAP50 is lower.")


class TrainSettings(CommonSettings):
    model: str = Field("yolo11n", min_length=1, description="The weights to start from: a name, a .pt or an .onnx.")
    scratch: bool = Field(False, description="Start from random weights; --model then names the architecture.")
    activation: Literal["silu", "relu"] = Field("silu", description="With --scratch. ReLU runs faster on a CPU.")
    split: str = Field("train", description="The data set's split.")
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
    camouflage: str = Field(
        "", description="Also train on a vehicle under optimised patterns: a bag, or the folder of `dta optimize`."
    )
    camouflage_share: float = Field(0.5, gt=0, lt=1, description="Share of each batch that shows that vehicle.")
    pattern_steps: int = Field(2, ge=1, le=1000, description="Steps on the pattern for each step on the weights.")
    pattern_life: int = Field(200, ge=1, description="Steps on the weights after which a fresh pattern is begun.")
    fixed_examples: bool = Field(
        False,
        description="Attack each image once, against the starting weights. For comparison only: it hardens little.",
    )
    checkpoint_seconds: float = Field(30, ge=0, description="Time between checkpoints.")
