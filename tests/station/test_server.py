import http.client
import json
import shutil
import sqlite3
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest

from keensight import process
from keensight.core.errors import KeensightError
from keensight.geo.notations import notations
from keensight.station import access
from keensight.station.server import Station
from keensight.station.settings import StationSettings
from tests.support.station import journal_line, write_photos

JSON = {"Content-Type": "application/json"}


@contextmanager
def serving(folder, **settings):
    settings = StationSettings.parse({"listen": "127.0.0.1:0"} | settings)
    with closing(Station([[folder / "sightings.jsonl"]], settings, None, 0.75)) as station:

        def ask(path, body=None, **headers):
            with closing(http.client.HTTPConnection(urlsplit(station.address).netloc, timeout=20)) as connection:
                headers = {name.replace("_", "-"): value for name, value in headers.items()}
                connection.request("GET" if body is None else "POST", path, body, JSON | headers)
                response = connection.getresponse()
                response.data = response.read()
                return response

        ask.address = station.address
        yield ask


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "sightings.jsonl").write_text(journal_line(1))
    return tmp_path


def confirmation(ask):
    return json.dumps([{"key": json.loads(ask("/changes").data)["rows"][0]["key"], "mark": "confirmed"}])


def test_other_pages_are_refused(folder):
    with serving(folder) as ask:
        mark = confirmation(ask)
        assert ask("/changes", Host="rebound.example").status == 403
        assert ask("/changes", Sec_Fetch_Site="cross-site").status == 403
        assert ask("/marks", mark, Origin="http://localhost:1").status == 403
        assert ask("/marks", mark, Content_Type="text/plain").status == 415
        assert not (folder / "marks.jsonl").exists()
        assert ask("/marks", mark).status == 200 and (folder / "marks.jsonl").exists()


def test_opened_to_the_network_it_needs_its_token(folder, monkeypatch):
    monkeypatch.setattr(access, "is_loopback", lambda _: False)  # so that the test itself stays on loopback
    with serving(folder) as ask:
        assert [ask(path).status for path in ("/", "/changes", "/?token=%C3%A9")] == [401] * 3
        query = urlsplit(ask.address).query
        cookie = ask(f"/?{query}").getheader("Set-Cookie")
        assert "SameSite=Strict" in cookie and ask("/changes", Cookie=cookie.split(";")[0]).status == 200
    with serving(folder) as again:
        assert urlsplit(again.address).query == query


def test_bad_requests_are_answered(folder):
    with serving(folder) as ask:
        for path in ("/sightings/none", "/frames/0/0", "/frames/3/0/picture", "/tiles/flight/99/0/0", "/export/x.csv"):
            assert ask(path).status == 404
        for path, body in (("/marks", "{"), ("/marks", '[{"key": "a", "mark": "?"}]'), ("/import", '"id\\n1"')):
            assert ask(path, body).status == 400
        assert json.loads(ask("/marks", '[{"key": "a", "mark": "unsure"}]').data)["unknown"] == ["a"]
        with pytest.raises(KeensightError, match="Give another as --listen"):
            Station([[folder / "sightings.jsonl"]], StationSettings(listen=urlsplit(ask.address).netloc), None, 1)


def test_marks_do_not_pass_to_another_search_in_the_same_folder(folder):
    with serving(folder) as ask:
        ask("/marks", confirmation(ask))
    (folder / "sightings.jsonl").write_text(journal_line(1, score=0.7))
    with serving(folder) as ask:
        news = json.loads(ask("/changes").data)
    assert "mark" not in news["rows"][0] and "1 marks are of another search" in news["warnings"][0]


def tile_at(latitude, longitude, zoom):
    """Its path, and the pixel in it."""
    spot = np.array([longitude / 360 + 0.5, 0.5 - np.arcsinh(np.tan(np.radians(latitude))) / (2 * np.pi)]) * 2**zoom
    return "{}/{}/{}".format(zoom, *spot.astype(int)), tuple((spot % 1 * 256).astype(int)[::-1])


def decoded(response):
    return cv2.imdecode(np.frombuffer(response.data, np.uint8), cv2.IMREAD_UNCHANGED)


def test_the_flights_pictures_lie_under_their_sightings(tmp_path):
    process(write_photos(tmp_path / "photos"), tmp_path / "out", method="anomaly", video=False)
    shutil.rmtree(tmp_path / "photos")
    with serving(tmp_path / "out") as ask:
        while not (news := json.loads(ask("/changes").data))["keyFrames"]:
            pass
        for row in news["rows"]:
            path, pixel = tile_at(row["latitude"], row["longitude"], 21)
            blue, green, red, alpha = decoded(ask(f"/tiles/flight/{path}"))[pixel].tolist()
            assert red > 2 * max(blue, green) and alpha == 255
        assert len(news["rows"]) == 2 and ask("/tiles/flight/18/0/0").status == 204


def test_a_geotiff_as_the_background(folder):
    rasterio = pytest.importorskip("rasterio")
    place = rasterio.Affine(0.001, 0, 11, 0, -0.001, 47.002)
    with rasterio.open(folder / "map.TIF", "w", "GTiff", 2, 2, 3, "EPSG:4326", place, "uint8") as raster:
        raster.write(np.array([[[200, 9], [9, 9]], [[9, 9], [9, 9]], [[9, 9], [9, 200]]], np.uint8))
    with serving(folder, background=folder / "map.TIF") as ask:
        for place, colour in (((47.0015, 11.0005), [9, 9, 200, 255]), ((47.0005, 11.0015), [200, 9, 9, 255])):
            path, pixel = tile_at(*place, 17)
            assert decoded(ask(f"/tiles/background/{path}"))[pixel].tolist() == colour
        assert ask("/tiles/background/17/0/0").status == 204


def test_mbtiles_as_the_background(folder):
    with closing(sqlite3.connect(folder / "a b.mbtiles")) as database, database:
        database.execute("CREATE TABLE metadata (name, value)")
        database.execute("CREATE TABLE tiles (zoom_level, tile_column, tile_row, tile_data)")
        database.execute("INSERT INTO tiles VALUES (2, 1, 3, ?)", [b"northmost"])
    with serving(folder, background=folder / "a b.mbtiles") as ask:
        assert (
            ask("/tiles/background/2/1/0").data == b"northmost"
            and b"http" not in ask("/").data.split(b"<style>")[0].split(b"content=")[-1]
        )


def test_notations():
    assert notations(48.858370, 2.294481) == {
        "Degrees": "48.858370, 2.294481",
        "Degrees and minutes": "N 48° 51.502' E 2° 17.669'",
        "UTM": "31U 448250 5411952",
        "MGRS": "31U DQ 48250 11951",
    }
    assert notations(-0.9999999, -70.5)["Degrees and minutes"] == "S 1° 00.000' W 70° 30.000'"
    assert "UTM" not in notations(89, 0)
