import ast

import pytest

from keensight.errors import SettingsError
from keensight.nodes.settings import read_config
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
        ("", "parameter file"),
        ("a: [", "not valid YAML"),
        ("#" * (2 << 20), "larger than 1 MiB"),
    ],
    ids=range(8),
)
def test_a_mistake_names_the_file_and_the_remedy(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(SettingsError, match=f"mine.yaml.*{message}"):
        read_config(str(tmp_path / "mine.yaml"))


@pytest.mark.parametrize("name", ["camera", "replay", "sar", "carla"])
def test_launch_files_need_only_what_the_systems_python_has(name):
    tree = ast.parse((ROOT / f"launch/{name}.launch.py").read_text())
    modules = [node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    modules += [alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names]
    assert {module.partition(".")[0] for module in modules} <= {"launch", "launch_ros", "pathlib", "yaml"}
