import numpy as np
import pytest

from keensight import Detections, Frame
from keensight.core.telemetry import Telemetry
from keensight.pipeline.joiner import Joiner
from keensight.pipeline.result import FrameResult


@pytest.mark.parametrize(
    ("answers", "joined"),
    [
        ("a1 b1 b2 a2", "ab1 ab2"),
        ("a1 a2 a3 b2 a4 b4", "a1 ab2 a3 ab4"),
        ("a5 b5 a5 b5 b1 a1", "ab5 ab5 ab1"),
        ("a0 b1", "a0 b1"),
    ],
)
def test_each_frame_is_handed_on_once_in_order(answers, joined):
    heard = []
    joiner = Joiner(["a", "b"], lambda result: heard.append("".join(result.outputs) + str(result.frame.stamp)))
    for output, time in answers.split():
        frame = Frame(np.zeros((1, 1), np.uint8), int(time))
        joiner(FrameResult(frame, Telemetry(), 0, outputs={output: Detections()}))
    joiner.close()
    assert " ".join(heard) == joined
