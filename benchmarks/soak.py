"""The uav preset on an endless 30 Hz 1080p flight with telemetry: python -m benchmarks.soak [MINUTES]"""

import os
import sys
import time
from itertools import islice

import cv2
import numpy as np

from benchmarks import common
from benchmarks.node import Camera
from keensight import Frame, open_source
from keensight.core.camera import Intrinsics
from keensight.core.pose import Pose
from keensight.core.program import run_program
from keensight.io.ros import cdr, msg_types
from keensight.io.ros.images import encode_image
from keensight.io.sources import DEMO_FLIGHT
from keensight.nodes.type_support import message_class
from keensight.sar.journal_reader import read_journal
from tests.support import flights
from tests.support.programs import KEENSIGHT

RATE, HEIGHT, ROWS_A_FRAME, PERIODS = 30, 50, 6, 10
LENS = Intrinsics.from_fov(common.SIZES["1080p"], 60)


def ground():
    """A belt of stage forest and real road. The aircraft never returns, so its sightings are always new."""
    pictures = [frame.image for frame in islice(open_source(DEMO_FLIGHT), 0, 45, 22)]
    pictures += common.road_frames(LENS.size, 1)
    return np.vstack([cv2.resize(picture, LENS.size) for picture in (*pictures, pictures[0])])


def fly(camera, node, seconds, heard):
    """When each frame was sent, and the node's resident memory each second."""
    belt, publishers, sent, memory, start = ground(), {}, {}, [], time.perf_counter()
    for number in range(round(seconds * RATE)):
        stamp, top = next(camera.probe.stamps) + number * (10**9 // RATE - 10**7), -number * ROWS_A_FRAME
        top %= len(belt) - LENS.size[1]
        body = Pose.of(number * ROWS_A_FRAME * HEIGHT / LENS.matrix[0, 0], 0, HEIGHT)
        data = encode_image(Frame(belt[top : top + LENS.size[1]], stamp, "optical"))
        camera.spin_until(start + number / RATE)
        for topic, kind, message, _ in flights.mavros(body, stamp, lens=LENS)[bool(number % RATE) :]:
            publishers[topic] = publishers.get(topic) or camera.probe.camera(topic, kind)
            publishers[topic].publish(message)
        sent[stamp] = time.perf_counter()
        camera.publisher.publish(data)
        if number % RATE == 0:
            memory.append(node.memory_info().rss / 1e6)
    camera.spin_until(time.perf_counter() + 1)
    print(f"Offered {len(sent) / (max(sent.values()) - start):.1f} Hz.")
    return [np.array([answers.get(stamp, np.nan) - at for stamp, at in sent.items()]) for answers in heard], memory


def main():
    seconds, journal = 60 * float(sys.argv[1] if sys.argv[1:] else 30), common.WORK / "soak.jsonl"
    os.environ.update(ROS_DOMAIN_ID="38", ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST")
    common.export_local_dds_profile()
    camera, heard = Camera("sar/detections"), [{}, {}]
    for topic, answers in zip(("detections", "sar/detections"), heard, strict=True):

        def hear(data, answers=answers):
            answers[cdr.peek_stamp(data)] = time.perf_counter()

        camera.probe.node.create_subscription(message_class(msg_types.DETECTIONS), topic, hear, 100, raw=True)
    camera.load(LENS.size)
    journal.unlink(missing_ok=True)
    with camera.serving([*KEENSIGHT, "run", "uav", "--journal", journal]) as (node, _):
        latencies, memory = fly(camera, node, seconds, heard)
    camera.probe.close()
    rows = []
    for number, (*parts, megabytes) in enumerate(zip(*(np.array_split(e, PERIODS) for e in (*latencies, memory)))):  # noqa: B905
        cells = [
            (
                f"{np.isfinite(part).mean() * RATE:.1f}",
                "{:.0f} / {:.0f}".format(*1000 * np.nanpercentile(part, (50, 99))),
            )
            for part in parts
        ]
        rows.append([f"{(number + 1) * seconds / 60 / PERIODS:g}", *cells[0], *cells[1], f"{np.median(megabytes):.0f}"])
    print(common.machine(), f"\n{len(read_journal(journal).sightings)} sightings.")
    common.table(["To minute", "Detector, Hz", "p50 / p99, ms", "SAR, Hz", "p50 / p99, ms", "Memory, MB"], rows)


if __name__ == "__main__":
    raise SystemExit(run_program(main))
