"""A frame whose cars are known, to try a machine on."""

import json
from itertools import islice

import numpy as np

from keensight.core.arrays import Array
from keensight.core.frame import Frame
from keensight.io.sources import DEMO_FLIGHT, open_source


def known_view() -> tuple[Frame, Array]:
    """A frame of the demo's flight, and its cars' boxes."""
    truth = json.loads(DEMO_FLIGHT.with_suffix(".json").read_bytes())
    [frame] = islice(open_source(DEMO_FLIGHT), truth["known_frame"], truth["known_frame"] + 1)
    return frame, np.array(truth["its_cars"], np.float32)
