"""Running Keensight as its users do."""

import json
import subprocess
import sys

KEENSIGHT = [sys.executable, "-m", "keensight"]
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3)
"""


def keensight(*arguments, status=0, **options):
    done = subprocess.run([*KEENSIGHT, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def read_results(folder):
    return [json.loads(line) for line in (folder / "detections.jsonl").read_text().splitlines()]


def measured(*command):
    """Its seconds and peak megabytes. A child starts with its parent's peak, so a small process starts it."""
    output = subprocess.check_output([sys.executable, "-S", "-c", _MEASURE, *map(str, command)])
    return tuple(map(float, output.split()))
