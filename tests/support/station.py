"""A station, and searches for it to show."""

import base64
import json
import socket
import time

import numpy as np
import PIL.Image

from keensight.io.pixels import to_jpeg
from tests.support.aircraft import free_port
from tests.support.flights import Forest, dji_photo
from tests.support.programs import KEENSIGHT

NASTY = '=cmd|"é<img id=injected src=x>&'
RED = (35, 35, 190)


def write_photos(folder, first_name="0"):
    """Three from 50 m, 15 m apart along a line to the south. Two people are in all of them."""
    folder.mkdir(parents=True)
    ground = Forest((800, 960), 0).view(0, [(300, 420, RED), (520, 500, RED)])
    for number in range(3):
        image = PIL.Image.fromarray(ground[171 * number :][:600, :, ::-1])
        dji_photo(folder / f"{first_name if number == 0 else number}.jpg", image, number / 2, GimbalYawDegree=0)
    return folder


def journal_line(number, score=0.6, features=None):
    rng = np.random.default_rng(number)
    ellipse = {"major": 5.0, "minor": 4.0, "bearing": 10.0}
    place = {
        "latitude": 47 + rng.random() / 50,
        "longitude": 11 + rng.random() / 50,
        "altitude": 0.0,
        "datum": "take-off",
    }
    sighting = {"id": number, "score": score, "hits": 1, "first_stamp": number, "stamp": number, "source": "a.mp4"}
    crop = np.kron(rng.integers(0, 255, (40, 40, 3), np.uint8), np.ones((4, 4, 1), np.uint8))
    line = {"format_version": 1, "sighting": sighting | {"position": place | {"ellipse": ellipse}}}
    return json.dumps(line | {"crop": base64.b64encode(to_jpeg(crop, 60)).decode(), "features": features}) + "\n"


def start_station(spawn, *arguments, port=None, host="127.0.0.1", command="station"):
    """Gives the process, with its `address` and `port`."""
    port = port or free_port(socket.SOCK_STREAM)
    station = spawn(*KEENSIGHT, command, *arguments, "--listen", f"{host}:{port}")
    while "Station: " not in (said := station.log.read_text()):
        assert station.poll() is None, said
        time.sleep(0.05)
    station.address = said.split("Station: ")[1].split()[0]
    station.port = port
    return station
