"""Many recordings: python -m benchmarks.many [cluster] [length]"""

import shutil
import subprocess
import tempfile
import time
from itertools import islice
from pathlib import Path

import psutil

from benchmarks import common
from keensight import open_source
from tests.support.programs import KEENSIGHT, measured
from tests.support.video import write_video

FLAGS = ("--model", "aerial-fast", "--imgsz", "640")


def recordings(folder, count, frames):
    folder.mkdir()
    write_video(folder / "0.mp4", [frame.image for frame in islice(open_source(common.VIDEO), frames)])
    for number in range(1, count):
        shutil.copyfile(folder / "0.mp4", folder / f"{number}.mp4")
    return folder


def on_workers(folder, out, cores, kill=False):
    """Ray starts a worker for each core that it may use."""
    start = time.perf_counter()
    command = ["taskset", "-c", cores, *KEENSIGHT, "detect", folder, "--out", out, *FLAGS, "--ray"]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while kill and len(list(out.glob("*/detections.jsonl"))) < 5:
        time.sleep(0.1)
    if kill:
        next(each for each in psutil.Process(child.pid).children(True) if "_on_one" in each.name()).kill()
    assert child.wait() == 0
    return time.perf_counter() - start, {file.parent.name: file.read_text() for file in out.glob("*/detections.jsonl")}


def cluster():
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        folder = recordings(root / "in", 20, 90)
        runs = {
            "One worker": on_workers(folder, root / "one", "0"),
            "Two": on_workers(folder, root / "two", "0,1"),
            "Two, of which one is killed": on_workers(folder, root / "killed", "0,1", kill=True),
        }
    slowest, wanted = runs["One worker"]
    rows = [[name, f"{s:.1f}", f"{slowest / s:.2f}×", got == wanted] for name, (s, got) in runs.items()]
    common.table(["20 recordings of 90 frames", "Seconds", "", "The same results"], rows)


def length():
    rows = []
    with tempfile.TemporaryDirectory() as temporary:
        for count in (20, 200):
            folder = recordings(Path(temporary, str(count)), count, 5)
            seconds, megabytes = measured(*KEENSIGHT, "detect", folder, "--out", f"{folder}-out", *FLAGS)
            rows.append([count, f"{seconds:.1f}", f"{megabytes:.0f}"])
    common.table(["Recordings of 5 frames", "Seconds", "MB"], rows)


if __name__ == "__main__":
    common.run_parts(cluster, length)
