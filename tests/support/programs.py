"""Running Keensight as its users do."""

import json
import subprocess
import sys

KEENSIGHT = [sys.executable, "-m", "keensight"]


def keensight(*arguments, status=0, **options):
    done = subprocess.run([*KEENSIGHT, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def read_results(folder):
    return [json.loads(line) for line in (folder / "detections.jsonl").read_text().splitlines()]
