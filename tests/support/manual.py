"""docs/settings.md, from the declarations. To rewrite it: python -m tests.support.manual"""

from keensight.nodes.settings import DetectorNodeSettings, ReplaySettings
from keensight.report.results import OutputSettings
from keensight.robust.settings import EvalSettings, TrainSettings
from tests.support.assets import ROOT

PAGE = ROOT / "docs/settings.md"
_INTRODUCTION = """# Settings

A setting has one name as a flag (`--max-detections`), a YAML key, a ROS parameter and a Python keyword
(`max_detections`). A list is written `a,b` or as separate words. A switch that is on by default is turned off with
`--no-NAME`. An unknown name is an error that suggests the right one.

This page is generated from the code by `python -m tests.support.manual`.
"""
_SECTIONS = {
    "Detector": (
        DetectorNodeSettings,
        "`keensight.Detector` takes those down to `warmup`; `detect` also takes `track`; the rest are the node's. "
        "Those marked *live* can change while the node runs.",
    ),
    "Replay": (ReplaySettings, "For the replay node, `run` and `demo`."),
    "Results": (OutputSettings, "For `detect` and `demo`."),
    "Evaluation": (EvalSettings, "For `eval`."),
    "Training": (TrainSettings, "For `train`."),
}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def render():
    text = _INTRODUCTION
    for title, (kind, note) in _SECTIONS.items():
        text += f"\n## {title}\n\n{note}\n\n| Name | Default | Range | Meaning |\n|---|---|---|---|\n"
        for name, field in kind.model_json_schema()["properties"].items():
            default = field["default"]
            default = ",".join(map(str, default)) if isinstance(default, list) else str(default).lower()
            limits = field.get("enum") or [f"{sign} {field[key]}" for key, sign in _BOUNDS.items() if key in field]
            meaning = field["description"] + (" *Live.*" if kind.is_live(name) else "")
            text += f"| `{name}` | {default} | {', '.join(limits)} | {meaning} |\n"
    return text


if __name__ == "__main__":
    PAGE.write_text(render())
