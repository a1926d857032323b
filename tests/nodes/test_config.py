import ast
import sys

import pytest

from keensight.core.errors import SettingsError
from keensight.nodes.config import as_arguments, read_config
from keensight.nodes.launch_plan import plan
from tests.support.assets import ROOT

GOOD = "detector:\n  ros__parameters:\n\n    conf: 0.4\n    classes: [café, traffic light]\n    use_sim_time: true\n"


@pytest.mark.parametrize("preset", sorted(path.stem for path in (ROOT / "config").glob("*.yaml")))
def test_presets_are_valid(preset):
    assert read_config(preset)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_like_a_clean_one(tmp_path, encoding):
    path = tmp_path / "mon réglage.YAML"
    path.write_text(GOOD, encoding=encoding, newline="\r\n")
    assert read_config(str(path)) == {
        "detector": {"conf": 0.4, "classes": ("café", "traffic light"), "use_sim_time": True}
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD.replace("conf:", "cnof:"), "Did you mean 'conf'"),
        (GOOD.replace("0.4", "40"), "'conf' cannot be 40"),
        (GOOD.replace("0.4", ".nan"), "finite"),
        (GOOD.replace("ros__", "ros_"), "ros__parameters"),
        (GOOD.replace("detector", "detecter"), "'detector:'"),
        (GOOD + GOOD.replace("detector", "detecter"), "Did you mean 'detector'"),
        (GOOD.replace("detector", "/uav/detector"), "--namespace uav"),
        (GOOD + "    qos_overrides: {/image: {subscription: {depth: 5}}}", "qos_overrides would do nothing"),
        (GOOD.replace("true", "maybe"), "true or false"),
        (GOOD + "/**:\n  ros__parameters:\n    max_hits: 3", "Unknown setting 'max_hits'"),
        (GOOD + "    date: 2024-13-45", "not valid YAML"),
        ("", "parameter file"),
        ("a: [", "not valid YAML"),
        ("#" * (2 << 20), "larger than 1 MiB"),
    ],
    ids=range(14),
)
def test_a_mistake_names_the_file_and_the_remedy(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(SettingsError, match=f"mine.yaml.*{message}"):
        read_config(str(tmp_path / "mine.yaml"))


def test_launch_files_need_only_what_the_systems_python_has():
    for path in (ROOT / "launch").glob("*.py"):
        tree = ast.parse(path.read_text())
        modules = [node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
        modules += [alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names]
        assert {module.partition(".")[0] for module in modules} <= {"launch", "launch_ros", *sys.stdlib_module_names}


SECTIONS = """
uav:
  sar:
    ros__parameters: {max_hits: 7}
detector:
  ros__parameters: {max_rate: 2, mount: [0, 0, 0.1, 0, 90, 0]}
/other_uav/detector:
  ros__parameters: {conf: 0.9}
/*:
  ros__parameters: {max_rate: 9, iou: 0.4, method: AUTO}
camera_driver:
  ros__parameters: {exposure: 3}
"""


def test_every_kind_of_section_applies_and_means_the_same_to_a_launch(tmp_path, caplog):
    (path := tmp_path / "a.yaml").write_text(SECTIONS)
    config = read_config(str(path), "uav")
    assert config == {
        "detector": {"max_rate": 2, "iou": 0.4, "mount": (0, 0, 0.1, 0, 90, 0)},
        "sar": {"max_rate": 9, "max_hits": 7, "method": "auto"},
    }
    assert "/camera_driver" in caplog.text and "/other_uav/detector" in caplog.text
    detector, sar = plan("camera", {"config": str(path), "namespace": "uav", "journal": "j"}, [])
    assert detector["arguments"] == as_arguments(config["detector"]) and detector["namespace"] == "uav"
    assert set(sar["arguments"]) == {*as_arguments(config["sar"]), 'journal:="j"'}


def test_launch_arguments_are_applied():
    given = {
        "iou": "0.3",
        "max_rate": "4",
        "use_sim_time": "yes",
        "cameras": "front",
        "image": "/cam",
        "network": "True",
    }
    [node] = plan("camera", given | {"window": "3"}, list(given))  # the last is an outer launch file's own
    wanted = {'iou:="0.3"', 'max_rate:="4.0"', "use_sim_time:=true", "front/image:=/cam", "--network"}
    assert wanted <= set(node["arguments"]) and node["on_exit"] == "respawn"
    *nodes, replay = plan("replay", {"config": "uav", "source": "a.mp4"}, [])
    assert [each["on_exit"] for each in nodes] == ["fail", "fail"] and "--network" not in replay["arguments"]
    assert 'outputs:=["detections", "sar/detections"]' in replay["arguments"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"cnof": "0.3"}, "Did you mean 'conf'"),
        ({"max_hits": "3"}, "for the sar node"),
        ({"iou": "3"}, "cannot be '3'"),
        ({"use_sim_time": "perhaps"}, "true or false"),
        ({"cameras": "a,b", "image": "/cam"}, "serve one camera"),
    ],
)
def test_a_launch_argument_that_would_do_nothing_is_refused(given, message):
    with pytest.raises(SettingsError, match=message):
        plan("camera", given, list(given))
