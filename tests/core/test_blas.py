import os
import subprocess
import sys

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from keensight import Localiser
from keensight.sar import scanner


def numpy_threads():
    return [each["num_threads"] for each in threadpool_info() if "numpy" in each["filepath"]]


def test_the_search_multiplies_on_one_thread(monkeypatch):
    seen = []
    rare_features = scanner.rare_features
    monkeypatch.setattr(scanner, "rare_features", lambda scan: seen.append(numpy_threads()) or rare_features(scan))
    with threadpool_limits(2, "blas"):
        Localiser(helper="none")(np.full((120, 160, 3), (40, 120, 60), np.uint8))
        assert numpy_threads() == [2]
    assert seen == [[1]]


def test_our_programs_start_no_threads_for_it():
    program = (
        "import keensight.cli, keensight.nodes.programs, threadpoolctl\n"
        "from keensight.core.program import run_program\n"
        "run_program(lambda: __import__('numpy') and print(threadpoolctl.threadpool_info()[0]['num_threads']))"
    )
    unset = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    assert subprocess.run([sys.executable, "-c", program], env=unset, capture_output=True, text=True).stdout == "1\n"
