import json
import signal
from contextlib import closing

import numpy as np
import pytest

from keensight import Frame
from keensight.core.pose import OPTICAL, Pose
from keensight.geo.enu import EnuOrigin
from keensight.io.bags.bag import Bag
from keensight.io.ros import cdr, msg_types
from keensight.io.ros.detections import decode_detections, encode_detections
from keensight.io.ros.images import encode_image
from keensight.io.sources import DEMO_FLIGHT
from keensight.io.writers import VideoWriter
from keensight.sar.journal_reader import read_journal
from tests.support import browser, flights
from tests.support.programs import KEENSIGHT, keensight, read_results
from tests.support.ros import BEST_EFFORT, figures
from tests.support.simulation import RIG

# isort: split
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState

BODY, POINT = Pose.of(30, 10, 38, yaw=40), (33, 16, 0)


def test_the_uav_preset_locates_from_mavros_and_a_kill_loses_no_sighting(probe, spawn, tmp_path):
    node = spawn(
        *KEENSIGHT,
        "run",
        "uav",
        "--topic",
        "/down/image_raw",
        "--mount",
        "0,0,0,0,90,0",
        "--journal",
        tmp_path / "j.jsonl",
    )
    truth = flights.box_on([POINT], BODY @ flights.DOWN @ OPTICAL, half=7)
    image = flights.Forest((640, 480), 0).view(0, [(*truth.centres[0], (35, 35, 190))])
    camera, publishers = probe.camera("/down/image_raw"), {}
    for topic, kind in (
        ("sar/detections", msg_types.DETECTIONS),
        ("detections", msg_types.DETECTIONS),
        ("sar/sightings", msg_types.FIX),
        ("sar/markers", msg_types.MARKERS),
    ):
        probe.listen(topic, kind)

    def send(posed=True):
        frame = Frame(image, next(probe.stamps), "optical")
        packets = flights.mavros(BODY, frame.stamp if posed else 0)[1:]
        packets += (
            packets[0]._replace(
                topic="/ground_truth",
                msg_type=msg_types.DETECTIONS,
                data=encode_detections(truth, frame.stamp, frame.frame_id),
            ),
        )
        for topic, kind, data, *_ in packets:
            topic = topic if "mavros" in topic else f"/down{topic}"
            publishers[topic] = publishers.get(topic) or probe.camera(topic, kind, BEST_EFFORT)
            publishers[topic].publish(data)
        camera.publish(encode_image(frame))

    fix = cdr.decode(probe.until(lambda: probe.heard["sar/sightings"], repeat=send)[0], msg_types.FIX)
    assert (
        np.hypot(*flights.metres_from(fix, POINT)) < 0.3 and np.isnan(fix.altitude) and fix.position_covariance[0] > 2
    )
    ellipse, label = cdr.decode(probe.until(lambda: probe.heard["sar/markers"])[0], msg_types.MARKERS).markers
    assert (ellipse.pose.position.x, ellipse.pose.position.y) == pytest.approx(POINT[:2], abs=0.3)
    assert label.text == fix.header.frame_id and probe.heard["detections"]
    name = "sar: /down/image_raw"
    probe.until(lambda: name in probe.statuses and "recall" in figures(probe.statuses[name]), repeat=send)
    assert figures(probe.statuses[name])["recall"] == "1.0"
    assert decode_detections(probe.heard["sar/detections"][-1])[2].positions[0].point == pytest.approx(POINT, abs=0.3)
    probe.status("is stale", repeat=lambda: send(posed=False))
    node.send_signal(signal.SIGKILL)
    node.wait()
    assert fix.header.frame_id in [
        str(each["id"]) for each in read_journal(tmp_path / "j.jsonl").sightings if "position" in each
    ]


def test_the_stage_runs_live_with_the_detector_scoring_itself(probe, spawn, tmp_path, coco_onnx):
    (tmp_path / "objects.json").write_text(json.dumps(RIG))
    flags = ["--simulator", "stage", "--objects-definition-file", tmp_path / "objects.json", "--autopilot"]
    node = spawn(*KEENSIGHT, "run", "carla", *flags, "--model", coco_onnx, "--cameras", "/carla/ego_vehicle/rgb")
    probe.until(
        lambda: any(float(figures(status).get("recall", 0)) > 0 for status in probe.statuses.values()), timeout=120
    )
    node.send_signal(signal.SIGINT)
    assert node.wait(60) == 0


def test_a_flag_for_a_node_that_does_not_run_is_refused(ros_domain):
    assert "for the sar node" in keensight("run", "detector", "--method", "thermal", status=1).stderr


def test_the_demo_needs_no_model_hub_and_finds_who_is_there(ros_domain, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    done = keensight("demo", "--rate", 10, cwd=tmp_path)
    [folder] = tmp_path.glob("runs/*")
    assert done.stdout.strip().endswith(str(folder / "report.html"))
    detections = [each for line in read_results(folder) for each in line["detections"]]
    assert all("position" in each for each in detections)
    sightings = read_journal(folder / "sightings.jsonl").sightings
    placed = [each for each in json.loads(DEMO_FLIGHT.with_suffix(".json").read_text())["placed"] if each["frames"] > 9]

    def is_found(thing, hits):
        origin = EnuOrigin(*thing["places"][0])
        spots = origin.to_enu(
            *np.array([(hit["position"]["latitude"], hit["position"]["longitude"]) for hit in hits]).T
        )
        return np.linalg.norm(spots[:, None] - origin.to_enu(*np.transpose(thing["places"])), axis=2).min() < 2.5

    cars = [is_found(t, [d for d in detections if d["label"] in ("car", "van")]) for t in placed if t["label"] == "car"]
    people = [is_found(thing, sightings) for thing in placed if thing["label"] == "person"]
    assert len(cars) == 2 and all(cars) and len(people) == 11 and sum(people) >= 10
    page = browser.inspect(folder / "report.html")
    assert page["video_widths"] == [1280] and {"map", f"sighting-{sightings[0]['id']}"} <= set(page["ids"])


def test_the_demo_runs_both_nodes_on_the_users_own_video(ros_domain, tmp_path):
    forest, path = flights.Forest((640, 360), 0), tmp_path / "mon vol é.MP4"
    with closing(VideoWriter(path)) as video:
        for number in range(4):
            video.write(forest.view(0, [(300, 200, (35, 35, 190))]), number * 10**8)
    keensight("demo", path, "--out", tmp_path / "out")
    assert len(read_results(tmp_path / "out")) == 4 and read_journal(tmp_path / "out/sightings.jsonl").sightings
    assert {"/detections", "/sar/detections"} <= Bag(tmp_path / "out/bag", print).topics.keys()


def test_a_reconfigured_search_keeps_its_journal(probe, spawn, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    node = spawn(*KEENSIGHT, "run", "sar", "--method", "anomaly", cwd=tmp_path)
    probe.listen("sar/detections")
    camera, forest = probe.camera(), flights.Forest((640, 360), 0)

    def find_somebody(x):
        image = forest.view(0, [(x, 200, (35, 35, 190))])
        probe.heard["sar/detections"].clear()
        probe.until(
            lambda: probe.heard["sar/detections"],
            repeat=lambda: camera.publish(encode_image(Frame(image, next(probe.stamps)))),
        )

    find_somebody(100)
    [journal] = tmp_path.rglob("*.jsonl")
    before = {each["id"] for each in read_journal(journal).sightings}
    for name in ("DEACTIVATE", "CLEANUP", "CONFIGURE", "ACTIVATE"):
        transition = Transition(id=getattr(Transition, f"TRANSITION_{name}"))
        assert probe.call("/sar/change_state", ChangeState, transition=transition).success
    find_somebody(500)
    node.send_signal(signal.SIGINT)
    assert node.wait(30) == 0 and list(tmp_path.rglob("*.jsonl")) == [journal]
    record = read_journal(journal)
    assert set() < before < {each["id"] for each in record.sightings} and not record.renumbered


def test_px4_topics_give_positions_live(probe, spawn, tmp_path):
    flags = ["--method", "anomaly", "--window", 0, "--mount", "0,0,0,0,90,0", "--fov", 60]
    spawn(*KEENSIGHT, "run", "sar", *flags, "--journal", tmp_path / "j.jsonl")
    truth = flights.box_on([POINT], BODY @ flights.DOWN @ OPTICAL)
    image = flights.Forest((640, 480), 0).view(0, [(*truth.centres[0], (35, 35, 190))])
    camera = probe.camera()
    publishers = {each.topic: probe.camera(each.topic, each.msg_type, BEST_EFFORT) for each in flights.px4(BODY, 0)}
    probe.listen("sar/sightings", msg_types.FIX)

    def send():
        stamp = next(probe.stamps) + flights.START // 2
        for message in flights.px4(BODY, stamp):
            publishers[message.topic].publish(message.data)
        camera.publish(encode_image(Frame(image, stamp)))

    fix = cdr.decode(probe.until(lambda: probe.heard["sar/sightings"], repeat=send)[0], msg_types.FIX)
    assert np.hypot(*flights.metres_from(fix, POINT)) < 0.3
