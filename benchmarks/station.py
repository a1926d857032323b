"""The ground station in a real browser. python -m benchmarks.station [alerts|large|learning ...]"""

import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks import common
from benchmarks.search import REAL, SEED, bag_places, flight, searched
from keensight import Localiser
from keensight.core.boxes import iou
from keensight.core.matching import match_greedily
from keensight.sar import scoring
from keensight.sar.candidates import LEAST_IOU
from keensight.sar.labels import labelled_frames
from keensight.sar.ranking import ranks
from tests.support import browser
from tests.support.aircraft import free_port
from tests.support.programs import KEENSIGHT
from tests.support.station import journal_line

_NEXT_PICTURE = """async key => {
    const start = performance.now();
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    await byId("crop").decode();
    await new Promise(requestAnimationFrame);
    return performance.now() - start;
}"""


@contextmanager
def station(sightings):
    """Gives a function that opens its page, its journal, and the seconds that it took to start."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder, browser.pages() as open_page:
        journal = Path(folder, "sightings.jsonl")
        lines = (journal_line(n + 1, rng.uniform(0.5, 0.7), rng.random(48).round(2).tolist()) for n in range(sightings))
        journal.write_text("".join(lines))
        start = time.perf_counter()
        address = f"127.0.0.1:{free_port(socket.SOCK_STREAM)}"
        with subprocess.Popen([*KEENSIGHT, "station", folder, "--listen", address], stdout=subprocess.PIPE) as server:
            server.stdout.readline()
            try:
                yield lambda: open_page(f"http://{address}/"), journal, time.perf_counter() - start
            finally:
                server.terminate()


def alerts():
    rows = []
    for count in (10, 10_000):
        with station(count) as (open_page, journal, _):
            page = open_page()
            page.wait_for_function("() => review.chosen")
            times = []
            for number in range(count + 1, count + 21):
                start = time.perf_counter()
                with journal.open("a") as file:
                    file.write(journal_line(number, 0.9))
                page.wait_for_function(f"() => byId('alert').textContent.includes(' {number},')")
                times.append(1000 * (time.perf_counter() - start))
                time.sleep(0.33)
        rows.append([count, f"{np.median(times):.0f}", f"{max(times):.0f}"])
    common.table(["Sightings", "A line written to its alert, ms", "Longest of 20"], rows)


def large():
    with station(10_000) as (open_page, _, started):
        page = open_page()
        page.wait_for_function("() => byId('crop').naturalWidth")
        usable = page.evaluate("performance.now()") / 1000
        times = {}
        for key in "jd":
            times[key] = [(page.wait_for_timeout(400), page.evaluate(_NEXT_PICTURE, key))[1] for _ in range(20)]
    row = [f"{started:.1f}", f"{usable:.1f}", *(f"{np.median(each):.0f} ({max(each):.0f})" for each in times.values())]
    common.table(["Server's start, s", "Page usable, s", "Next picture, ms (longest)", "After a mark"], [row])


def false_before_the_last_true(sightings, is_true, *, learns):
    marks = {}
    while (is_true & [each["key"] not in marks for each in sightings]).any():
        order = np.argsort(-ranks(sightings, marks if learns else {}), kind="stable")
        row = next(row for row in order if sightings[row]["key"] not in marks)
        marks[sightings[row]["key"]] = "confirmed" if is_true[row] else "dismissed"
    return list(marks.values()).count("dismissed")


def queue_of(path, limit):
    """Each hit from a score of 0.3 stands for a sighting."""
    truths, answers, _ = scoring.find_all(Localiser(), labelled_frames(path, "val", limit=limit))
    answers = [found[found.scores >= 0.3] for found in answers]
    is_true = np.concatenate([match_greedily(iou(*pair), LEAST_IOU) >= 0 for pair in zip(answers, truths, strict=True)])
    hits = [pair for found in answers for pair in zip(found.scores.tolist(), found.features.tolist(), strict=True)]
    return [{"key": key, "score": score, "features": features} for key, (score, features) in enumerate(hits)], is_true


def learning():
    rows = []
    sites = "HERIDAL frames", "Manipal", "HIT-UAV, held-out runs", "ASL-TID, held-out runs"
    queues = {name: queue_of(REAL[name][0], 30) for name in sites}
    queues["A new stage flight's sightings"] = searched(flight(SEED), bag_places(flight(SEED)))
    for name, (sightings, is_true) in queues.items():
        counts = [false_before_the_last_true(sightings, is_true, learns=learns) for learns in (False, True)]
        rows.append([name, is_true.sum(), (~is_true).sum(), *counts])
    common.table(["Site", "True", "False", "False ones before the last true one", "With learning"], rows)


if __name__ == "__main__":
    common.run_parts(alerts, large, learning)
