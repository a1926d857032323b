import json
import signal
import socket
import time
from xml.etree import ElementTree

import numpy as np
import pytest

from keensight.io.sources.addresses import without_secrets
from tests.support.aircraft import Aircraft, free_port, offsets, rtsp_server
from tests.support.programs import KEENSIGHT, keensight

SEARCH = ["--method", "anomaly", "--window", 0, "--alert-score", 0.55]
PASSWORD = "s3cretWord"


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def lines_of(out):
    path = out / "detections.jsonl"
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def test_a_search_over_rtsp_and_mavlink_locates_alerts_and_outlives_a_cut(spawn, tmp_path):
    out = tmp_path / "out"
    with (
        rtsp_server(tmp_path, PASSWORD) as address,
        Aircraft(address) as aircraft,
        socket.socket(type=socket.SOCK_DGRAM) as tak,
    ):
        tak.bind(("127.0.0.1", 0))
        tak.settimeout(60)
        flags = [
            "--mavlink",
            f"udpin:127.0.0.1:{aircraft.mavlink_port}",
            "--tak",
            f"udp://127.0.0.1:{tak.getsockname()[1]}",
        ]
        search = spawn(*KEENSIGHT, "sar", address, "--out", out, *flags, *SEARCH)
        marker = ElementTree.fromstring(tak.recv(4000))
        wait_for(lambda: len(lines_of(out)) > 60 and aircraft.heard)
        aircraft.cut.set()
        wait_for(lambda: all(f"There is no {what}" in search.log.read_text() for what in ("video", "MAVLink")))
        before = len(lines_of(out))
        aircraft.cut.clear()
        wait_for(lambda: len(lines_of(out)) > before + 40)
        search.send_signal(signal.SIGINT)
        assert search.wait(60) == 0
        refused = keensight("detect", address.replace(PASSWORD, "wr0ngWord"), "--out", tmp_path / "other", status=1)

    assert "password" in refused.stderr and "wr0ngWord" not in refused.stderr
    run = json.loads((out / "run.json").read_text())
    assert run["complete"] and all(f"There was no {what}" in " ".join(run["left_out"]) for what in ("video", "MAVLink"))
    positions = [hit["position"] for line in lines_of(out)[-25:] for hit in line["detections"] if "position" in hit]
    assert np.median(np.linalg.norm(offsets(positions), axis=1)) < 2
    assert marker.get("type") == "b-m-p-s-m" and float(marker.find("point").get("lat")) == pytest.approx(46.5, abs=1e-3)
    told = [message for _, message in aircraft.heard]
    assert {(each.get_type(), each.get_srcSystem(), each.get_srcComponent()) for each in told} == {
        ("STATUSTEXT", 7, 191)
    }
    assert len({each.text.split()[1] for each in told}) == len(told)
    for file in [search.log, *filter(lambda path: path.is_file(), out.rglob("*"))]:
        assert PASSWORD.encode() not in file.read_bytes()


def test_the_nodes_take_a_stream_and_its_link(ros_domain, spawn, tmp_path):
    address = f"udp://127.0.0.1:{free_port()}"
    with Aircraft(address) as aircraft:
        flags = [
            "--source",
            address,
            "--mavlink",
            f"udpin:127.0.0.1:{aircraft.mavlink_port}",
            "--out",
            tmp_path / "out",
        ]
        nodes = spawn(*KEENSIGHT, "run", "sar", *flags, *SEARCH)
        wait_for(
            lambda: (
                aircraft.heard
                and any("position" in hit for line in lines_of(tmp_path / "out") for hit in line["detections"])
            )
        )
    nodes.send_signal(signal.SIGINT)  # while no video comes
    assert nodes.wait(60) == 0 and (tmp_path / "out/report.html").exists()


def test_a_killed_live_search_is_not_replaced_by_the_same_command(spawn, tmp_path):
    address = f"udp://127.0.0.1:{free_port()}"
    command = ["sar", address, "--out", tmp_path / "out", *SEARCH]
    with Aircraft(address):
        search = spawn(*KEENSIGHT, *command)
        wait_for(lambda: lines_of(tmp_path / "out"))
        search.kill()
        search.wait()
    assert "already exists" in keensight(*command, status=1).stderr


def test_a_search_that_never_got_a_frame_says_so_and_fails(spawn, tmp_path):
    search = spawn(*KEENSIGHT, "sar", f"udp://127.0.0.1:{free_port()}", "--out", tmp_path / "out", *SEARCH)
    wait_for(lambda: "There is no video" in search.log.read_text())
    search.send_signal(signal.SIGINT)
    assert search.wait(60) == 130 and "nothing was searched" in search.log.read_text()


@pytest.mark.parametrize(
    "address", ["rtsp://me:p@ss/w@cam:554/live", "rtsp://cam:554/user=me&password=x", "rtsp://cam:554?token=x"]
)
def test_only_the_host_of_an_address_is_shown(address):
    assert without_secrets(address) == "rtsp://cam:554"
