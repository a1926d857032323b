"""Run as a program, it tries one back end on a known picture, and prints each precision's time and boxes."""

import json
import sys
import time
import timeit
from functools import partial

import numpy as np

from keensight.core.boxes import one_box_each
from keensight.core.classes import group_of
from keensight.detect import backends, models
from keensight.detect.agreement import PRESENT
from keensight.detect.blueprint import ModelFile
from keensight.detect.network import Network
from keensight.io.known_view import known_view

_SIZE = (640, 384)
_RUNS = 6


def _try(name: str) -> None:
    frame, cars = known_view()
    left, top = np.clip((cars[0, :2] - np.divide(_SIZE, 2)).astype(int), 0, np.subtract(frame.size, _SIZE))
    picture = frame.bgr()[top : top + _SIZE[1], left : left + _SIZE[0]]
    backend = backends.open_backend(name, 1)
    # Other programs disturb the clock on the wall, but hardly one thread's own time. All cores share that in flight.
    clock = time.process_time if backend.on_cpu else time.perf_counter
    sharers = backends.usable_cores() if backend.on_cpu else 1
    for precision, model in models.FORMS["aerial"].items():
        network = Network(ModelFile(models.locate(model)), backend, _SIZE[0])
        # Where car and truck score alike, rounding decides between them, and that is no fault of the back end.
        groups = np.array([group_of(label) for label in network.info.names], object)
        run = partial(network.candidates, picture, "bgr", PRESENT, groups)
        found = one_box_each(run()[0], network.info.iou, 100)
        milliseconds = 1000 * min(timeit.repeat(run, timer=clock, number=1, repeat=_RUNS)) / sharers
        columns = [found.boxes.tolist(), found.scores.tolist(), found.labels.tolist()]
        print(json.dumps([precision, milliseconds, columns]), flush=True)


if __name__ == "__main__":
    _try(sys.argv[1])
