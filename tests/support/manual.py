"""docs/settings.md and the launch files' arguments, from the declarations: python -m tests.support.manual"""

import json

from keensight.detect.settings import ExportSettings
from keensight.dta.settings import BagSettings, DetectorChoice, EvaluateSettings, FitSettings, LoopSettings
from keensight.geo.settings import GeoSettings
from keensight.io.settings import AutopilotSettings
from keensight.nodes.launch_plan import arguments_of
from keensight.nodes.settings import (
    CameraNodeSettings,
    DetectorNodeSettings,
    DtaNodeSettings,
    ReplayNodeSettings,
    SarNodeSettings,
)
from keensight.pipeline.settings import AlertSettings, OutputSettings
from keensight.robust.search.settings import SearchTrainSettings
from keensight.robust.settings import ComputeSettings, EvalSettings, TrainSettings
from keensight.sim.settings import RecordSettings, SimulatorSettings, StageSettings
from keensight.station.settings import StationSettings
from tests.support.assets import ROOT

PAGE = ROOT / "docs/settings.md"
LAUNCH_ARGUMENTS = ROOT / "launch/arguments.json"
_INTRODUCTION = """# Settings

A setting has one name as a flag (`--max-detections`), a YAML key, a ROS parameter and a Python keyword
(`max_detections`). A list is written `a,b` or as separate words. A switch that is on by default is turned off with
`--no-NAME`. An unknown name is an error that suggests the right one.

This page is generated from the code by `python -m tests.support.manual`.
"""
_SECTIONS = {
    "Detector": (
        DetectorNodeSettings,
        "For `detect` and the detector node; `keensight.Detector` takes `model` to `warmup`. "
        "Those marked *live* can change while a node runs.",
    ),
    "Person localiser": (
        SarNodeSettings,
        "For `sar`, the sar node, `eval` and `keensight.Localiser`. `journal` is the node's.",
    ),
    "Positions": (GeoSettings, "For `detect`, `sar` and both nodes."),
    "Cameras": (CameraNodeSettings, "For the detector and sar nodes."),
    "Stage": (StageSettings, "For `sim record` and the simulator node."),
    "Recording": (RecordSettings, "For `sim record`."),
    "Simulator node": (SimulatorSettings, "Those down to `objects_definition_file` have carla_ros_bridge's names."),
    "Export": (ExportSettings, "For `export`."),
    "Replay": (ReplayNodeSettings, "For the replay node, `run` and `demo`. `outputs` is the node's."),
    "Autopilot": (AutopilotSettings, "For `detect`, `sar`, `run`, `demo`, `doctor` and the replay node."),
    "Alerts": (AlertSettings, "For `sar` and `run`."),
    "Station": (StationSettings, "For `station`, and beside `--station`."),
    "Results": (OutputSettings, "For `detect` and `demo`."),
    "Evaluation": (EvalSettings, "For `eval`."),
    "Training": (TrainSettings, "For `train`."),
    "Training the search": (SearchTrainSettings, "For `train --preset search`."),
    "Torch": (ComputeSettings, "For `eval`, `train` and `dta`."),
    "Camouflage: the bag": (BagSettings, "For `dta fit`, `optimize` and `evaluate`, and the dta node."),
    "Camouflage: the detector": (DetectorChoice, "For `dta optimize` and `evaluate`, and the dta node."),
    "Camouflage: fitting": (FitSettings, "For `dta fit`."),
    "Camouflage: optimising": (DtaNodeSettings, "For `dta optimize` and the dta node. `source` is the node's BAG."),
    "Camouflage: scoring": (EvaluateSettings, "For `dta evaluate`. What is not given is as in the optimisation."),
    "Camouflage: the loop": (LoopSettings, "For `dta loop`."),
}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def render():
    text = _INTRODUCTION
    for title, (kind, note) in _SECTIONS.items():
        text += f"\n## {title}\n\n{note}\n\n| Name | Default | Range | Meaning |\n|---|---|---|---|\n"
        for name, field in kind.model_json_schema()["properties"].items():
            if any(name in other.model_fields for other, _ in _SECTIONS.values() if other in kind.__mro__[1:]):
                continue
            default, field = field["default"], field | field.get("anyOf", [{}])[0]
            default = "" if default is None else default
            default = ",".join(map(str, default)) if isinstance(default, list) else str(default).lower()
            limits = field.get("enum") or [f"{sign} {field[key]}" for key, sign in _BOUNDS.items() if key in field]
            meaning = field["description"] + (" *Live.*" if kind.is_live(name) else "")
            text += f"| `{name}` | {default} | {', '.join(limits)} | {meaning} |\n"
    return text


def launch_arguments():
    files = sorted(path.name.partition(".")[0] for path in (ROOT / "launch").glob("*.launch.py"))
    return json.dumps({file: arguments_of(file) for file in files}, indent=1, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render())
    LAUNCH_ARGUMENTS.write_text(launch_arguments())
