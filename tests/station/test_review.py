import csv
import json
import shutil
import signal
import zipfile
from xml.etree import ElementTree

import gpxpy
import numpy as np
import pymap3d
import pytest
from playwright.sync_api import expect

from keensight import process
from tests.pipeline.test_live import SEARCH
from tests.support import browser
from tests.support.aircraft import Aircraft, free_port
from tests.support.assets import ROOT
from tests.support.programs import keensight
from tests.support.station import NASTY, journal_line, start_station, write_photos

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flight")
    process(write_photos(folder / "photos", f"0{NASTY}"), folder / "search é", method="anomaly")
    return folder / "search é"


@pytest.fixture
def search(searched, tmp_path):
    return shutil.copytree(searched, tmp_path / searched.name)


@pytest.fixture
def open_page():
    with browser.pages() as opener:
        yield opener


def download(page, button):
    with page.expect_download() as started:
        page.click(button)
    return started.value.path()


def export(page, choice, suffix):
    page.select_option("#choice", choice)
    page.select_option("#format", suffix)
    return download(page, "#export")


def click_pin(page, number):
    pin = f"[...review.map.pins.values()].find(pin => pin.row.id === {number})"
    spot = page.evaluate(f"review.map.map.latLngToContainerPoint({pin}.getLatLng())")
    page.click("#map", position=spot)


def test_a_review_by_keyboard_reaches_the_disk_the_exports_and_the_report(search, spawn, open_page):
    station = start_station(spawn, search)
    page = open_page(station.address)
    expect(page.locator("#tally")).to_contain_text("2 to review")
    expect(page.locator("#views img")).to_have_count(3)
    expect(page.locator("#frame-name")).to_have_text("Frame 2 of 3: 1.jpg")
    first = page.inner_text("#name")
    page.keyboard.press("n")
    page.keyboard.type(f"{NASTY} cud\n")
    page.keyboard.type("cdzu")
    expect(page.locator("#tally")).to_have_text("0 to review, 1 confirmed, 1 unsure, 0 dismissed.")
    page.wait_for_function("() => !outbox.waiting.length")
    click_pin(page, int(first.split()[1]))
    expect(page.locator("#name")).to_have_text(first)
    assert page.input_value("#note") == f"{NASTY} cud" and not page.locator("#injected").count()

    [waypoint] = gpxpy.parse(export(page, "confirmed", "gpx").read_text()).waypoints
    assert waypoint.name == f"{first} (confirmed)" and NASTY in waypoint.description
    rows = list(csv.DictReader(export(page, "marked", "csv").read_text().splitlines()))
    assert {(row["mark"], row["note"]) for row in rows} == {("confirmed", f"'{NASTY} cud"), ("unsure", "")}
    markers = json.loads(export(page, "all", "geojson").read_text())["features"][:2]
    assert [each["properties"]["class"] for each in markers] == ["Marker"] * 2
    with zipfile.ZipFile(export(page, "confirmed", "kmz")) as archive:
        description = ElementTree.fromstring(archive.read("doc.kml")).find(".//{*}Placemark/{*}description").text
        assert archive.read(description.split('"')[1]).startswith(b"\xff\xd8") and description.count("<img") == 1

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.click("#notations button:has-text('MGRS')")
    assert page.evaluate("navigator.clipboard.readText()").startswith("19H CC 606")
    page.evaluate("window.print = () => {}")
    page.click("#print")
    expect(page.locator(".sheet img")).to_have_count(2)
    assert page.pdf(prefer_css_page_size=True).count(b"/Type /Page\n") == 1

    station.send_signal(signal.SIGINT)
    assert station.wait(30) == 0
    assert "(confirmed)" in (search / "sightings.gpx").read_text()
    assert "1 confirmed, 1 unsure" in open_page((search / "report.html").as_uri()).inner_text("#tally")


def test_on_a_phone_a_missed_person_is_added_and_located(search, spawn, open_page):
    page = open_page(start_station(spawn, search).address, browser.PHONE)
    expect(page.locator("#frame-name")).to_contain_text("Frame 2")
    assert not browser.scrolls_sideways(page)
    page.tap("#verdicts [value=dismissed]")
    expect(page.locator("#tally")).to_contain_text("1 dismissed")
    page.wait_for_timeout(500)
    page.tap("#next")
    expect(page.locator("#frame-name")).to_contain_text("Frame 3")
    page.tap("#add")
    page.tap("#frame")  # its middle
    expect(page.locator("#name")).to_have_text("Sighting M1")
    place = map(float, page.locator("#notations button").first.inner_text().split("\n")[-1].split(","))
    assert pymap3d.geodetic2enu(*place, 0, -33.5, -70.5, 0)[:2] == pytest.approx((0, -30.8), abs=0.7)
    keensight("sightings", search, "--out", search.parent / "again")
    assert "M1,1.0,0,-33.5002" in (search.parent / "again/sightings.csv").read_text()


def test_two_browsers_lose_no_mark_when_the_server_is_killed(tmp_path, spawn, open_page):
    journal = tmp_path / "sightings.jsonl"
    journal.write_text("".join(map(journal_line, range(1, 7))))
    station = start_station(spawn, tmp_path)
    first, second = open_page(station.address), open_page(station.address)
    first.click("#sighting-1")
    first.keyboard.press("c")
    expect(second.locator("#tally")).to_contain_text("1 confirmed")
    station.kill()
    for page, number, key in ((first, 2, "d"), (second, 3, "u")):
        page.click(f"#sighting-{number}")
        page.keyboard.press(key)
        expect(page.locator(f"#sighting-{number}")).to_contain_text("NOT SAVED")
        expect(page.locator("#problems")).to_contain_text("does not answer")
    with journal.open("a") as file:
        file.write(journal_line(7, score=0.95))
    start_station(spawn, tmp_path, port=station.port)
    for page in (first, second):
        expect(page.locator("#tally")).to_have_text("4 to review, 1 confirmed, 1 unsure, 1 dismissed.")
        expect(page.locator("#alert")).to_contain_text("sighting 7")
        expect(page.locator("#problems")).to_be_hidden()
        expect(page.locator("#queue")).not_to_contain_text("NOT SAVED")


def test_dismissing_a_rock_lowers_its_look_alikes_and_hides_none(tmp_path, spawn, open_page):
    rock, person = np.eye(2, 8)
    lines = [journal_line(n, 0.9 - n / 100, [*(person if n == 5 else rock) + n / 100]) for n in range(1, 6)]
    (tmp_path / "sightings.jsonl").write_text("".join(lines))
    page = open_page(start_station(spawn, tmp_path).address)
    expect(page.locator("#name")).to_have_text("Sighting 1")
    page.keyboard.press("d")
    page.wait_for_function("() => review.listed[0].id === 5")
    expect(page.locator(".entry")).to_have_count(5)


def test_a_reports_marks_are_shared_by_its_tabs_and_come_into_the_station(search, spawn, open_page):
    report = open_page((search / "report.html").as_uri())
    requests = []
    other = report.context.new_page()
    other.on("request", lambda request: requests.append(request.url[:5]))
    other.goto(report.url)
    for page, number, key in ((report, 1, "c"), (other, 2, "d")):
        page.click(f"#sighting-{number}")
        page.keyboard.press(key)
    for page in (report, other):
        expect(page.locator("#tally")).to_have_text("0 to review, 1 confirmed, 0 unsure, 1 dismissed.")
    assert set(requests) <= {"file:", "data:"} and other.locator("#map img").evaluate("image => image.naturalWidth")
    assert len(json.loads(download(other, "#export-geojson").read_text())["features"]) == 1
    page = open_page(start_station(spawn, search).address)
    page.set_input_files("#import-file", download(other, "#export-csv"))
    expect(page.locator("#tally")).to_contain_text("1 confirmed, 0 unsure, 1 dismissed.")


def test_a_search_and_marks_of_release_0_4_open_beside_a_new_flight(search, tmp_path, spawn, open_page):
    old = shutil.copytree(ROOT / "tests/stored/search", tmp_path / "old")
    report = open_page((old / "report.html").as_uri())
    report.click("#sighting-1 [value=confirmed]")
    page = open_page(start_station(spawn, old, search).address)
    page.set_input_files("#import-file", download(report, "#export-csv"))
    expect(page.locator("#sighting-A-1")).to_contain_text("confirmed")
    expect(page.locator("#sighting-B-1")).to_contain_text("Score")
    assert (old / "marks.jsonl").exists() and not (search / "marks.jsonl").exists()


def test_a_live_search_shows_its_picture_and_aircraft_and_a_lost_camera(tmp_path, spawn, open_page):
    stream = f"udp://127.0.0.1:{free_port()}"
    with Aircraft(stream, rate=5) as aircraft:
        flags = ["--mavlink", f"udpin:127.0.0.1:{aircraft.mavlink_port}", "--out", tmp_path / "out", "--station"]
        aircraft.cut.set()
        search = start_station(spawn, stream, *flags, *SEARCH, command="sar")
        page = open_page(search.address)
        expect(page.locator("#problems")).to_contain_text("No picture has come")
        page.evaluate(
            "window.tones = 0; OscillatorNode.prototype.start = OscillatorNode.prototype.stop = () => tones++; 0"
        )
        page.click("h1")
        aircraft.cut.clear()
        expect(page.locator("#alert")).to_contain_text("New: sighting")
        expect(page.locator(".aircraft")).to_have_count(1)
        page.wait_for_function("() => tones > 0 && byId('live').naturalWidth === 640")
        expect(page.locator("#frame-name")).to_contain_text("Frame ")
        page.keyboard.press("c")
        aircraft.cut.set()
        expect(page.locator("#problems")).to_contain_text("The camera is lost")
    search.send_signal(signal.SIGINT)
    assert search.wait(60) == 0 and "confirmed" in (tmp_path / "out/sightings.csv").read_text()


def test_the_demo_keeps_its_station_open(search, searched, ros_domain, spawn, open_page):
    flags = ["--station", "--out", search, "--overwrite", "--method", "anomaly", "--rate", 10]
    demo = start_station(spawn, searched.parent / "photos", *flags, command="demo")
    page = open_page(demo.address)
    expect(page.locator("#state")).to_have_text("The search has ended.", timeout=90_000)
    expect(page.locator("#tally")).to_contain_text("2 to review")
    expect(page.locator("#frame-name")).to_contain_text(" of 3")
    demo.send_signal(signal.SIGINT)
    assert demo.wait(30) == 0
