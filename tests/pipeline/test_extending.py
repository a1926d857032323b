"""CONTRIBUTING.md's examples, done to a copy of the package."""

import os
import re
import shutil

import numpy as np

from tests.support.assets import ROOT
from tests.support.programs import keensight, read_results

EXAMPLE = re.compile(
    r"Write `(\S+)`:\n\n```python\n(.*?)```\n\nAdd to `(\w+)` in `(\S+)`.*?\n```text\n(.*?)```", re.DOTALL
)


def test_a_source_a_localiser_a_map_format_and_a_corruption_are_each_one_file_and_one_line(tmp_path):
    package = tmp_path / "src/keensight"
    shutil.copytree(ROOT / "src/keensight", package, ignore=shutil.ignore_patterns("*.onnx", "__pycache__"))
    examples = EXAMPLE.findall((ROOT / "CONTRIBUTING.md").read_text())
    assert [table for _, _, table, _, _ in examples] == ["SOURCES", "METHODS", "FORMATS", "PERTURBATIONS"]
    for new_file, code, table, table_file, line in examples:
        assert line.count("\n") == 1
        (package / new_file).write_text(code)
        start, rest = re.split(rf"(?m)(?<=^{table} = [({{]\n)", (package / table_file).read_text())
        (package / table_file).write_text(start + line + rest)
    frames = np.zeros((2, 60, 80), np.uint8)
    frames[:, 20, 50] = 255
    np.save(tmp_path / "frames.npy", frames)
    environment = os.environ | {"PYTHONPATH": str(package.parent)}

    keensight("sar", "frames.npy", "--method", "brightest", "--out", "out", cwd=tmp_path, env=environment)
    assert [line["detections"][0]["box"] for line in read_results(tmp_path / "out")] == [[46, 16, 54, 24]] * 2
    assert (tmp_path / "out/sightings.txt").read_text() == "Sighting 1\nSighting 2\n"
    assert "washed-out" in keensight("eval", "--help", env=environment | {"COLUMNS": "400"}).stdout
