"""Rewrites the demo's flight from a stage bag, with subtitles and its truth: python -m benchmarks.demo_flight"""

import json
from datetime import timedelta
from itertools import islice

import av
import srt

from benchmarks import common
from keensight import open_source
from keensight.core.pose import OPTICAL
from keensight.geo.settings import GeoSettings
from keensight.io.sources import DEMO_FLIGHT as FLIGHT
from keensight.pipeline.pipeline import Pipeline
from tests.support.flights import truths_of

KNOWN_FRAME = 22  # for `keensight doctor`
bag, _ = common.recording("flight", "flight-2", "--seed", 2)
pipeline, cues, placed, cars = Pipeline(GeoSettings()), [], {}, {}
with av.open(FLIGHT, "w") as video:
    stream = video.add_stream("libx264", 5, {"crf": "27", "preset": "slow"}, width=1280, height=720)
    for number, frame in enumerate(islice(open_source(bag), 45)):
        video.mux(stream.encode(av.VideoFrame.from_ndarray(frame.bgr(), "bgr24")))
        view = pipeline(frame).camera
        place, home = (view.origin.to_geodetic(point) for point in (view.pose.position, (0, 0)))
        for stamp, truth in truths_of([frame]).items():
            cars[stamp] = truth.boxes[truth.labels == "car"].tolist()
            for track, label, spot in zip(truth.tracks.tolist(), truth.labels, truth.positions, strict=True):
                entry = placed.setdefault(track, {"label": label, "frames": 0, "places": []})
                entry["places"] += [view.origin.to_geodetic(spot.point).round(7).tolist()] * (entry["frames"] % 10 == 0)
                entry["frames"] += 1
        roll, pitch, yaw = (view.pose @ OPTICAL.inverse()).degrees
        text = (
            f"[focal_len: {view.lens.matrix[0, 0] * 43.267 / 1600:.2f}] [latitude: {place[0]:.8f}] "
            f"[longitude: {place[1]:.8f}] [rel_alt: {view.pose.position[2]:.2f}] HOME({home[1]:.8f},{home[0]:.8f}) "
            f"[gb_yaw: {90 - yaw:.2f} gb_pitch: {-pitch:.2f} gb_roll: {roll:.2f}]"
        )
        cues.append(srt.Subtitle(number + 1, *(timedelta(seconds=n / 5) for n in (number, number + 1)), text))
    video.mux(stream.encode(None))
FLIGHT.with_suffix(".srt").write_text(srt.compose(cues))
FLIGHT.with_suffix(".json").write_text(
    json.dumps({"known_frame": KNOWN_FRAME, "its_cars": cars[sorted(cars)[KNOWN_FRAME]], "placed": [*placed.values()]})
    + "\n"
)
