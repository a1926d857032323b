import numpy as np

from keensight import Detections, Frame
from keensight.core.samples import GroundTruth
from keensight.core.telemetry import Telemetry
from keensight.pipeline.result import FrameResult
from keensight.pipeline.scorecard import Scorecard


def boxes(*rows):
    corners = np.array([[x, 0, x + 10, 10] for x, _ in rows], np.float32).reshape(-1, 4)
    return Detections(corners, np.ones(len(rows), np.float32), np.array([label for _, label in rows], object))


def result(stamp, found, *truths):
    return FrameResult(Frame(np.zeros((1, 1), np.uint8), stamp), Telemetry(), 0, truths, outputs={"out": found})


def test_only_classes_that_both_sides_have_count_and_truth_may_come_late():
    card = Scorecard("out", lambda: ["pedestrian", "car", "tricycle"], 0.5)
    card(result(7, boxes((1, "pedestrian"), (20, "car"), (80, "car"), (90, "car"), (100, "tricycle"))))
    assert card.figures() == {}
    card(result(8, boxes(), GroundTruth(7, boxes((0, "person"), (20, "car"), (40, "car"), (60, "bus")))))
    assert card.figures() == {"precision": 0.5, "recall": 0.667, "scored": 1}


def test_it_follows_a_change_of_classes():
    labels = ["car", "pedestrian"]
    card = Scorecard("out", lambda: labels, 0.5)
    labels.pop()
    card(result(7, boxes((0, "car")), GroundTruth(7, boxes((0, "car"), (20, "person")))))
    assert card.figures()["recall"] == 1
