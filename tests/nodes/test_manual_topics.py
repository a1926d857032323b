import json
import re

import pytest
import yaml

from tests.support.assets import ROOT
from tests.support.programs import KEENSIGHT

pytest.importorskip("tests.support.ros")
EVERY_NODES = {"/parameter_events", "/rosout"}


def documented(section):
    """The type of each output in a section's table."""
    text = (ROOT / "docs/nodes.md").read_text().partition(f"\n## {section}\n")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| `/?([\w/]+)` \| `(\w+)/(\w+)` \| out", text, re.MULTILINE)
    return {f"/{topic}": f"{package}/msg/{name}" for topic, package, name in rows}


def published(probe, name):
    if name not in probe.node.get_node_names():
        return {}
    topics = probe.node.get_publisher_names_and_types_by_node(name, "/")
    return {topic: kinds[0] for topic, kinds in topics if topic not in EVERY_NODES and "transition_event" not in topic}


def test_the_manual_and_the_layouts_name_the_topics_that_the_nodes_publish(probe, spawn, repaints, tmp_path):
    spawn(*KEENSIGHT, "run", "uav", "--journal", tmp_path / "journal")
    spawn(*KEENSIGHT, "run", "dta", "--source", repaints, "--out", tmp_path / "dta", "--model", "aerial", "--imgsz", 64)
    for name, section in {"dta": "DTA", "detector": "Detector", "sar": "SAR"}.items():
        probe.until(lambda name=name: any(status.startswith(f"{name}:") for status in probe.statuses), timeout=60)
        probe.wait(0.5)
        assert published(probe, name) == documented(section)
    offered = published(probe, "detector") | published(probe, "sar")
    layouts = {}
    for name in ("keensight", "vehicle"):
        rviz = yaml.safe_load((ROOT / f"config/{name}.rviz").read_text())["Visualization Manager"]["Displays"]
        shown = layouts[name] = {
            each["Topic"]["Value"]: each["Class"].split("/")[1] for each in rviz if "Topic" in each
        }
        assert len(shown) == 3 and all(offered[topic].endswith(f"/{kind}") for topic, kind in shown.items())
    layout = json.loads((ROOT / "config/foxglove.json").read_text())
    assert set(re.findall(r'"(/[\w/]+)"', json.dumps(layout))) == {
        *layouts["keensight"],
        "/sar/sightings",
        "/diagnostics",
    }
    assert set(re.findall(r"\w+!\w+", json.dumps(layout["layout"]))) == layout["configById"].keys()
