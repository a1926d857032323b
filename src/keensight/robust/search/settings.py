"""The settings of `keensight train --preset search`."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from keensight.core.settings import as_paths
from keensight.robust.settings import ComputeSettings, Workers

Paths = Annotated[tuple[str, ...], BeforeValidator(as_paths)]


class SearchTrainSettings(ComputeSettings):
    model: str = Field("search", min_length=1, description="The network to go on from: search, or an .onnx of one.")
    scratch: bool = Field(False, description="Start from the hub's ImageNet backbones instead.")
    also: Paths = Field((), description="Further labelled people: data sets, colour or thermal, or simulators' bags.")
    ground: Paths = Field((), description="Folders of photos or videos of ground with nobody on it.")
    val: Paths = Field(
        (), description="Labelled data or empty ground from other sites, on which the thresholds are set."
    )
    alarms: float = Field(0.5, gt=0, le=100, description="False alarms a frame at which the thresholds are set.")
    epochs: int = Field(100, ge=0, description="Each is 10,000 crops. With 0, only the second opinion is fitted.")
    opinion_views: int = Field(10_000, ge=0, le=100_000, description="Views on which the second opinion is fitted.")
    minutes: float = Field(0, ge=0, description="Time budget. The schedule is shortened to end within it. 0 is none.")
    batch: int = Field(64, ge=2, le=4096, description="Crops in a step.")
    lr: float = Field(0.0005, gt=0, le=1, description="Peak learning rate.")
    workers: Workers = None
    checkpoint_seconds: float = Field(30, ge=0, description="Time between checkpoints.")
