"""Publish to detection received, throughput and memory: python -m benchmarks.node"""

import os
import struct
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import psutil

from benchmarks import common
from keensight import Frame
from keensight.core.program import run_program
from keensight.io.ros import msg_types
from keensight.io.ros.images import encode_image
from keensight.nodes.type_support import message_class
from tests.support.assets import coco_checkpoint
from tests.support.programs import KEENSIGHT
from tests.support.ros import Probe

_STAMP = struct.Struct("<iI")  # after the four bytes that start every CDR message
_EMPTY_PROFILE = '<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles"><participant profile_name="plain"><rtps/></participant></profiles>'  # noqa: E501


class Camera:
    """Reliable, depth 1."""

    def __init__(self, output="detections"):
        self.probe = Probe()
        self.publisher = self.probe.camera()
        self.answers = {}
        self.listen(output, message_class(msg_types.DETECTIONS))

    def listen(self, topic, kind):
        self.probe.node.create_subscription(kind, topic, self._hear, 100, raw=True)

    def load(self, size):
        self.messages = [encode_image(Frame(image)) for image in common.road_frames(size, 10)]

    def _hear(self, data):
        self.answers[data[4:12]] = time.perf_counter()

    def play(self, rate, count):
        """Milliseconds from publishing each frame to hearing its answer; NaN for none."""
        sent, start = {}, time.perf_counter()
        for number in range(count):
            stamp = _STAMP.pack(*divmod(next(self.probe.stamps), 10**9))
            message = self.messages[number % len(self.messages)]
            data = b"".join([message[:4], stamp, memoryview(message)[12:]])
            self.spin_until(start + number / rate)
            sent[stamp] = time.perf_counter()
            self.publisher.publish(data)
            self.spin_until(start + (number + 0.9) / rate)
        self.spin_until(time.perf_counter() + (1 if count > 1 else 0))
        return np.array([1000 * (self.answers.get(stamp, np.nan) - at) for stamp, at in sent.items()])

    def spin_until(self, moment):
        while (left := moment - time.perf_counter()) > 0:
            self.probe.executor.spin_once(timeout_sec=left)

    @contextmanager
    def serving(self, command):
        """Run a detector; gives its process and the seconds from its start to its first answer."""
        self.spin_until(time.perf_counter() + 0.5)  # late answers of the one before must not count
        self.answers.clear()
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            while not self.answers:
                assert child.poll() is None and time.perf_counter() - start < 120
                self.play(10, 1)
            yield psutil.Process(child.pid), min(self.answers.values()) - start
        finally:
            child.terminate()
            child.wait()


def commands():
    # With a profile that is not ours, the flag leaves DDS to ROS's variables, which here say LOCALHOST.
    flags = ["--network"] if os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST" else []
    ours = [*KEENSIGHT, "run", "detector", *flags, "--model"]
    return {
        "Plain node around predict": [sys.executable, "-m", "benchmarks.peer_node", coco_checkpoint()],
        "Keensight": [*ours, common.our_model()],
        "Keensight int8": [*ours, common.our_model(int8=True)],
    }


def latency(camera, label, rounds, count):
    camera.load(common.SIZES[label])
    times = {name: [] for name in commands()}
    for _ in range(rounds):
        for name, command in commands().items():
            with camera.serving(command):
                camera.play(10, 10)
                times[name].extend(camera.play(10, count))
    figures = {name: np.nanpercentile(values, (50, 99)) for name, values in times.items()}
    peer = figures["Plain node around predict"]
    return [
        [
            label,
            name,
            *(f"{v:.1f} ({p / v:.1f}×)" for v, p in zip(pair, peer, strict=True)),
            f"{np.isfinite(times[name]).mean():.1%}",
        ]
        for name, pair in figures.items()
    ]


def sustained(camera):
    camera.load(common.SIZES["1080p"])
    with camera.serving(commands()["Keensight int8"]) as (process, _):
        answered = np.isfinite(camera.play(30, 1800))
        memory = process.memory_info().rss / 1e6
    rows = [
        ["30 Hz 1080p for a minute, int8: answered", f"{answered.sum()} of {len(answered)}"],
        ["resident memory after that minute, shared memory included", f"{memory:.0f} MB"],
    ]
    common.table(["", "Keensight"], rows)


def measure(profiled):
    os.environ.update(ROS_DOMAIN_ID="37", ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST")
    if profiled:
        common.export_local_dds_profile()
    else:  # a profile of the user's own that sets nothing keeps ours away; ROS's variable keeps it on this machine
        (common.WORK / "plain.xml").write_text(_EMPTY_PROFILE)
        os.environ[common.PROFILE_VARIABLES[0]] = str(common.WORK / "plain.xml")
    camera = Camera()
    rows = latency(camera, "1080p", 2, 150)
    if profiled:
        rows += latency(camera, "VGA", 1, 60) + latency(camera, "4K", 1, 60)
    common.table(
        [f"10 Hz, {'with' if profiled else 'without'} the profile", "", "p50, ms", "p99, ms", "Answered"], rows
    )
    if profiled:
        sustained(camera)
    camera.probe.close()


if __name__ == "__main__":
    if sys.argv[1:]:
        raise SystemExit(run_program(lambda: measure(sys.argv[1] == "with")))
    print(common.machine(), flush=True)
    for mode in ("with", "without"):  # Fast DDS reads its profile once in a process
        subprocess.run([sys.executable, "-m", "benchmarks.node", mode], check=True)
