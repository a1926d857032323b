import csv
import json
from contextlib import closing
from dataclasses import replace
from xml.etree import ElementTree

import gpxpy
import numpy as np
import pytest
import shapely

from keensight import Detections
from keensight.core.errors import KeensightError
from keensight.core.pose import OPTICAL, Pose
from keensight.core.position import Position
from keensight.geo.settings import GeoSettings
from keensight.io.writers import JSONL, JsonlWriter
from keensight.pipeline.pipeline import Pipeline
from keensight.report.frames import Frames
from keensight.sar.association import Hit, Observation, associate
from keensight.sar.journal_reader import read_journal
from keensight.sar.sighting import Sighting
from keensight.sar.sightings import Sightings
from tests.support.flights import DOWN, START, box_on, frame_with, greenery, mavros, metres_from
from tests.support.programs import keensight

NASTY = '=cmd|"é<img id=injected src=x>&</script>\x01.jpg'
IMAGE = greenery((640, 480))


def fly(sightings, steps, people_at, start=START):
    pipeline = Pipeline(GeoSettings())
    locator = pipeline.geolocator
    for step in steps:
        body, stamp = Pose.of(x=step, z=50), start + step * 200_000_000
        frame = replace(frame_with(mavros(body, stamp), stamp, IMAGE), source=NASTY)
        view = pipeline(frame).camera
        found = locator.locate(box_on(np.reshape(people_at(step), (-1, 3)), body @ DOWN @ OPTICAL), view)
        sightings.add(found, frame, "camera", None, 6, locator.footprint(view))


def three_people(step):
    """Two side by side, and one who walks and is hidden for a second."""
    return [(10, 5, 0), (10, 6.2, 0), *([] if 8 < step < 14 else [(5, -10 + 0.28 * step, 0)])]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    fly(sightings := Sightings(folder / "sightings.jsonl"), range(20), three_people)
    sightings.close()
    keensight("sightings", folder, "--out", folder)
    return folder


def test_each_person_is_one_sighting(exported):
    found = sorted(read_journal(exported / "sightings.jsonl").sightings, key=lambda each: each["id"])
    assert [each["hits"] for each in found] == [20, 20, 15]
    for sighting, point, tolerance in zip(found, three_people(19), (0.1, 0.1, 2), strict=True):
        assert np.hypot(*metres_from(Position.from_json(sighting["position"]), point)) < tolerance


@pytest.mark.parametrize(("apart", "is_joined"), [(9, True), (30, False)])
def test_wide_ellipses_do_not_hide_a_person_in_a_distant_sighting(apart, is_joined):
    position = Position(np.zeros(3), np.diag([12.0**2, 2.0**2]))
    rock = Sighting(1, 0, position=position, spot=np.zeros(2))
    [partner] = associate([Hit(np.array([apart, 0]), position, None)], [rock], Observation("camera", 0, False, 6))
    assert (partner is rock) == is_joined


def test_the_last_photo_of_a_line_is_on_the_map(tmp_path):
    """It adds little to the one before, but the next line does not cover that."""
    pipeline = Pipeline(GeoSettings())
    writer = JsonlWriter(tmp_path / JSONL)
    for number, (x, y) in enumerate([(0, 0), (30, 0), (34, 0), (34, 30)]):
        stamp = START + number * 10**9
        result = pipeline(frame_with(mavros(Pose.of(x=x, y=y, z=50), stamp), stamp, IMAGE))
        writer.write(result.frame, Detections(), camera=pipeline.geolocator.stored(result.camera))
    writer.close()
    with closing(Frames(tmp_path)) as frames:
        frames.update()
        assert [each.number for each in frames.key_frames] == [0, 1, 2, 3]


def test_a_power_cut_loses_no_sighting_and_the_next_run_carries_on(tmp_path):
    path = tmp_path / "journal.jsonl"
    fly(never_closed := Sightings(path), range(1), three_people)
    with path.open("a") as file:
        file.write('{"format_version": 1, "sigh' + "\0" * 100)
    assert [each["crop"][:2] for each in read_journal(path).sightings] == [b"\xff\xd8"] * 3
    with pytest.raises(KeensightError, match="Another search is writing"):
        Sightings(path)
    never_closed.journal.close()
    fly(restarted := Sightings(path), range(1, 3), lambda step: [*three_people(step), (0, 20, 0)])
    restarted.close()
    assert {each["id"]: each["hits"] for each in read_journal(path).sightings} == {1: 3, 2: 3, 3: 3, 4: 2}


def test_journals_are_joined_and_damage_is_named(exported, tmp_path):
    fly(other := Sightings(tmp_path / "other.jsonl"), range(4), lambda _: [(0, 20, 0), (-5, -5, 0)])
    other.close()
    first, second = (exported / "sightings.jsonl").read_text(), (tmp_path / "other.jsonl").read_text()
    (tmp_path / "cat.jsonl").write_text(first + second + first)
    for journals in ([tmp_path / "cat.jsonl"], [exported, tmp_path / "other.jsonl"]):
        assert "5 sightings" in keensight("sightings", *journals, "--out", tmp_path / "a", "--overwrite").stdout
        rows = list(csv.DictReader((tmp_path / "a/sightings.csv").read_text().splitlines()))
        assert sorted((int(row["id"]), int(row["hits"])) for row in rows) == [(1, 20), (2, 20), (3, 15), (4, 4), (5, 4)]

    lines = first.splitlines()
    wrong = ['{"format_version": 1, "sighting": {"id": 1}}', '{"format_version": 1, "camera": [1]}', "[]", "\0\0x"]
    (tmp_path / "hurt.jsonl").write_text("\n".join([lines[0], *wrong, *lines[1:], lines[0][:40]]))
    done = keensight("sightings", tmp_path / "hurt.jsonl", "--out", tmp_path / "b")
    assert "3 sightings" in done.stdout and f"(line 2, 3, 4, 5, {len(lines) + 5})" in done.stderr
    assert "5 damaged or cut lines" in (tmp_path / "b/report.html").read_text()
    (tmp_path / "new.jsonl").write_text(first.replace('"format_version": 1', '"format_version": 2'))
    assert "later Keensight" in keensight("sightings", tmp_path / "new.jsonl", "--out", tmp_path, status=1).stderr


def test_another_file_is_not_taken_for_a_journal(tmp_path):
    (tmp_path / "notes.txt").write_text("Bring batteries\n")
    assert "not a journal" in keensight("sightings", tmp_path / "notes.txt", "--out", tmp_path, status=1).stderr


def test_every_format_has_the_same_places_and_text_stays_text(exported):
    features = json.loads((exported / "sightings.geojson").read_text())["features"]
    shapes = [shapely.geometry.shape(feature["geometry"]) for feature in features]
    assert [shape.geom_type for shape in shapes] == ["Point"] * 3 + ["LineString", "Polygon"]
    assert shapes[-1].exterior.is_ccw and all(shapes[-1].contains(shape) for shape in shapes[:-1])
    wanted = np.array([(point.y, point.x) for point in shapes[:3]])
    waypoints = gpxpy.parse((exported / "sightings.gpx").read_text()).waypoints
    kml = ElementTree.parse(exported / "sightings.kml")
    rows = list(csv.DictReader((exported / "sightings.csv").read_text().splitlines()))
    for places in (
        [(each.latitude, each.longitude) for each in waypoints],
        [each.text.split(",")[::-1] for each in kml.findall(".//{*}Point/{*}coordinates")],
        [(row["latitude"], row["longitude"]) for row in rows],
    ):
        np.testing.assert_allclose(np.array(places, float), wanted, atol=1e-8, rtol=0)
    assert waypoints[0].elevation is None  # GPX means sea level, and this height is above take-off
    assert rows[0]["source"] == f"'{NASTY}" and "<img" not in kml.find(".//{*}Placemark/{*}description").text


def test_evidence_grows_with_views_and_falls_where_nobody_is_seen_again(tmp_path):
    def people_at(step):
        return [(10, 5, 0), *([(10, -8, 0)] if step == 0 else [])]

    fly(sightings := Sightings(tmp_path / "sightings.jsonl"), range(20), people_at)
    sightings.close()
    stayed, vanished = sorted(read_journal(tmp_path / "sightings.jsonl").sightings, key=lambda each: each["id"])
    assert stayed["score"] > stayed["best"] == vanished["best"] > vanished["score"]


def test_a_person_seen_on_two_flight_lines_is_one_sighting(tmp_path):
    """The second line comes a minute later, and its position is 4 m off."""
    sightings = Sightings(tmp_path / "sightings.jsonl")
    fly(sightings, range(3), lambda _: [(10, 5, 0)])
    fly(sightings, range(3), lambda _: [(14, 5, 0), (-10, -15, 0)], start=START + 60 * 10**9)
    sightings.close()
    assert sorted(each["hits"] for each in read_journal(tmp_path / "sightings.jsonl").sightings) == [3, 6]
