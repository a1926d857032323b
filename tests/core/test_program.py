import subprocess
import sys

import pytest

PROGRAM = """
import signal, time
from keensight.core.program import run_program

class HalfBuilt:
    def __init__(self):
        signal.raise_signal(signal.SIGINT)
        self.handle = 1
    def __del__(self):
        self.handle

class InterruptedInItsFinaliser:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def body():
    {}()
    time.sleep(20)

raise SystemExit(run_program(body))
"""


@pytest.mark.parametrize("victim", ["HalfBuilt", "InterruptedInItsFinaliser"])
def test_a_signal_stops_the_program_quietly_wherever_it_lands(victim):
    done = subprocess.run([sys.executable, "-c", PROGRAM.format(victim)], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "")
