import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from keensight import Detector, Frame, KeensightError
from keensight.detect import choice
from keensight.detect.network import Network
from keensight.io.known_view import known_view

CAR = [[[10, 10, 50, 30]], [0.9], ["car"]]
ELSEWHERE = [[[200, 10, 250, 30]], [0.9], ["car"]]


@pytest.fixture
def trials(monkeypatch, tmp_path):
    """What each back end's trial answers."""
    answers = {}
    monkeypatch.setenv("KEENSIGHT_CACHE", str(tmp_path))
    monkeypatch.setattr(choice, "_run_trial", lambda name: [choice._Trial(*each) for each in answers.pop(name)])
    choice.timed_ways.cache_clear()
    yield answers
    choice.timed_ways.cache_clear()


def test_the_fastest_that_agrees_is_chosen_and_remembered(trials):
    trials["openvino"] = [("float", 30, CAR), ("int8", 5, ELSEWHERE)]
    trials["onnxruntime"] = [("float", 40, CAR), ("int8", 20, CAR)]
    assert choice.fastest("auto", ["float", "int8"])[0] == ("onnxruntime", "int8")
    choice.timed_ways.cache_clear()
    assert choice.fastest("auto", ["float"])[0] == ("openvino", "float")
    assert choice.fastest("openvino", ["float", "int8"]) == [("openvino", "float")]
    assert choice.fastest("openvino", ["int8"]) == [("openvino", "int8")]


def test_a_back_end_that_crashes_is_passed_over(trials, caplog):
    trials |= {"openvino": [], "onnxruntime": [("float", 40, CAR), ("int8", 39, CAR)]}
    assert choice.fastest("auto", ["float", "int8"])[0] == ("onnxruntime", "float")
    assert "openvino in float: it does not run" in caplog.text


@pytest.mark.slow
def test_this_machines_ways_all_agree_and_a_flag_overrides_the_choice():
    assert [way.fault for way in choice.timed_ways()] == [""] * len(choice.timed_ways())
    chosen = choice.fastest("auto", ["float", "int8"])[0][1]
    assert Detector(warmup=()).info.int8 == (chosen == "int8")
    assert [Detector(precision=each, warmup=()).info.int8 for each in ("float", "int8")] == [False, True]
    with pytest.raises(KeensightError, match="has no float form"):
        Detector("aerial-int8", precision="float")


def test_a_small_frame_costs_no_more_than_a_wide_one_unless_asked():
    detector = Detector("aerial-fast", warmup=())
    vga, wide = (np.prod(detector.letterbox(shape).shape) for shape in ((480, 640), (1080, 1920)))
    assert 0.9 * wide < vga < wide and detector.letterbox((3000, 4000)).shape == (960, 1280)
    assert Detector("aerial-fast", imgsz=1280, warmup=()).letterbox((480, 640)).shape == (960, 1280)


def test_a_shared_network_runs_once_on_a_frame(monkeypatch):
    runs, run = [], Network._run
    monkeypatch.setattr(Network, "_run", lambda *arguments: runs.append(1) or run(*arguments))
    sure, faint = (Detector("aerial-fast", shared=True, conf=conf, warmup=()) for conf in (0.5, 0.02))
    frame = replace(known_view()[0], token=object())
    found = faint(frame)
    assert 0 < len(sure(frame)) < len(found) and len(runs) == 1
    np.testing.assert_array_equal(found.boxes, faint(Frame(frame.image)).boxes)
    assert not sure(Frame(np.zeros_like(frame.image), token=object())) and len(runs) == 3


@pytest.mark.slow
def test_two_threads_can_make_their_first_sessions_at_once():
    program = """
import sys, threading, numpy
from keensight import Detector
from keensight.detect import backends

together, make = threading.Barrier(2), backends._OpenVinoSession

class Ready:
    def __init__(self, compiled):
        self.request = compiled.create_infer_request()
        together.wait()

    def create_infer_request(self):
        return self.request

backends._OpenVinoSession = lambda compiled: make(Ready(compiled))
sys.setswitchinterval(1e-6)
detectors = [Detector("aerial-fast", backend="openvino", precision="int8", imgsz=64, warmup=()) for _ in range(2)]
threads = [threading.Thread(target=each, args=[numpy.zeros((64, 64), "u1")]) for each in detectors]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
"""
    for _ in range(6):
        subprocess.run([sys.executable, "-c", program], check=True, timeout=40)
