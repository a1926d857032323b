"""Every writing command, killed at random, on a full disk and twice at once, in a folder with the user's files.

As root: unshare -m -n sh -c 'ip link set lo up; python -m benchmarks.outputs [COMMAND ...]'
Each run is forked from this process, so that the kills fall in the work and not in the imports.
"""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

import cv2
import onnx

from benchmarks import common
from keensight import open_source
from keensight.cli import main
from keensight.io.sources import DEMO_FLIGHT
from tests.support.datasets import shapes
from tests.support.video import write_video

KILLS = 20
FOREIGN = ("notes.txt", "val/mine.png", "score/report.html")
SLOW_IMPORTS = ("robust.training.run", "report.evaluation", "report.camouflage", "dta.fitting", "nodes.runner")


def on_own_thread(work):
    """FFmpeg keeps workers for each thread that has used it, and a forked child would wait for them."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()


def short_video(path):
    return write_video(path, [frame.image[::2, ::2].copy() for frame in islice(open_source(DEMO_FLIGHT), 8)])


def commands(inputs):
    video = on_own_thread(lambda: short_video(inputs / "a.mp4"))
    data, model = shapes(inputs / "shapes", 8), ["--model", "aerial", "--imgsz", 96]
    (inputs / "map.yaml").write_text("disc: car")
    bag, search, pattern = inputs / "bag", inputs / "search", inputs / "pattern"
    table = {
        "sar": (["sar", video, "--method", "anomaly"], search),
        "detect": (["detect", video, *model], None),
        "demo": (["demo", video, *model, "--method", "anomaly", "--rate", 100], None),
        "sightings": (["sightings", search], None),
        "export": (["export", "aerial", "--imgsz", 96], None),
        "eval": (["eval", data, *model, "--attack", "none", "--class-map", inputs / "map.yaml"], None),
        "train": (["train", data, *model, "--epochs", 2, "--batch", 4, "--checkpoint-seconds", 0], None),
        "sim record": (["sim", "record", "repaint", "--frames", 2, "--size", "96x96", "--samples", 1], bag),
        "dta fit": (["dta", "fit", bag, "--epochs", 4, "--batch", 2, "--checkpoint-seconds", 0], None),
        "dta optimize": (["dta", "optimize", bag, *model, "--iterations", 3, "--checkpoint-seconds", 0], pattern),
        "dta evaluate": (
            ["dta", "evaluate", pattern, "--frames", 1, "--transfer", "none", "--other-vehicle", "none"],
            None,
        ),
    }
    for words, result in table.values():
        if result:
            assert status_of(start([*words, "--out", result])) == 0
    return {name: words for name, (words, _) in table.items()}


def start(words):
    if child := os.fork():
        return child
    os.setsid()
    with (common.WORK / "outputs.log").open("a") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    status = 99
    try:
        status = main(list(map(str, words)))
    finally:
        os._exit(status)


def status_of(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def opens(file):
    readers = {
        ".json": lambda: json.loads(file.read_bytes()),
        ".geojson": lambda: json.loads(file.read_bytes()),
        ".jsonl": lambda: [json.loads(line) for line in file.read_text().splitlines()],
        ".html": lambda: file.read_text().rstrip().endswith("</html>"),
        ".gpx": lambda: ElementTree.parse(file),
        ".kml": lambda: ElementTree.parse(file),
        ".pt": lambda: zipfile.ZipFile(file).testzip() is None,
        ".onnx": lambda: onnx.load(file),
        ".png": lambda: cv2.imread(str(file)) is not None,
        ".mp4": lambda: on_own_thread(lambda: list(source := open_source(file)) and not source.warnings),
        ".mcap": lambda: file.read_bytes().endswith(b"\x89MCAP0\r\n"),
    }
    with suppress(Exception):
        return bool(readers.get(file.suffix, file.read_bytes)())
    return False


def trial(name, words, disk):
    folder = disk / name.replace(" ", "-")
    words = [*words, "--out", folder / "a.onnx" if name == "export" else folder, "--overwrite"]
    assert status_of(start(words)) == 0
    results = [file for file in folder.rglob("*") if file.is_file() and ".keensight" not in file.parts]
    for each in FOREIGN:
        (folder / each).parent.mkdir(exist_ok=True)
        (folder / each).write_text("mine")

    def sound():
        return all((folder / each).read_text() == "mine" for each in FOREIGN) and all(map(opens, results))

    began = time.monotonic()
    assert status_of(start(words)) == 0
    seconds, survived, killed = time.monotonic() - began, 0, 0
    for _ in range(KILLS):
        child = start(words)
        time.sleep(random.uniform(0.02, 1) * seconds)
        with suppress(ProcessLookupError):
            os.killpg(child, signal.SIGKILL)
        os.kill(child, signal.SIGKILL)
        killed += status_of(child) < 0
        survived += sound()
    finishes = status_of(start(words)) == 0 and sound()
    (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - 8192))
    full = status_of(start(words)) == 1 and sound()
    (disk / "filler").unlink()
    twice = sorted(map(status_of, [start(words), start(words)])) in ([0, 0], [0, 1]) and sound()
    shutil.rmtree(folder)
    return [name, f"{survived} of {KILLS} ({killed} cut short)", finishes, full, twice]


if __name__ == "__main__":
    for module in SLOW_IMPORTS:
        import_module(f"keensight.{module}")
    random.seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        (disk := Path(scratch, "disk")).mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "own", disk], check=True)
        subprocess.run(["mount", "-t", "tmpfs", "own", "/dev/shm"], check=True)  # killed nodes leave their segments
        chosen = {name: words for name, words in commands(Path(scratch)).items() if name in (sys.argv[1:] or [name])}
        header = [
            "Results whole and the user's files unchanged",
            "Kills",
            "Then finishes",
            "Full disk",
            "Twice at once",
        ]
        common.table(header, (trial(name, words, disk) for name, words in chosen.items()))
        subprocess.run(["umount", disk], check=True)
