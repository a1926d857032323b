"""Just enough of CARLA 0.9.16's wire protocol for the real client to connect, spawn, tick, stream and clean up.

It renders nothing real: its cameras see one upright square on each vehicle, in that vehicle's colour.
"""

import contextlib
import itertools
import os
import platform
import socket
import struct
import sys
import threading
import time
from dataclasses import dataclass, field

import msgpack
import numpy as np
import pytest

if platform.machine() != "x86_64" or sys.version_info >= (3, 13):  # .ci/oldest then runs these tests
    pytest.importorskip("carla", reason="the carla wheels exist only for x86-64 and Python 3.12 or older")

import carla

_BOOL, _INT, _FLOAT, _STRING, _COLOUR = (
    int(getattr(carla.ActorAttributeType, name)) for name in ("Bool", "Int", "Float", "String", "RGBColor")
)
_LENS = {"image_size_x": (_INT, "800"), "image_size_y": (_INT, "600"), "fov": (_FLOAT, "90")}
_LIDAR = {"points_per_second": (_INT, "56000"), "channels": (_INT, "32")}
_LIDAR |= dict.fromkeys(("range", "rotation_frequency", "upper_fov", "lower_fov"), (_FLOAT, "10"))
_SENSORS = {
    # blueprint: (its index in the client's registry of serialisers, attributes)
    "sensor.camera.depth": (1, _LENS),
    "sensor.other.gnss": (4, {}),
    "sensor.other.imu": (5, {}),
    "sensor.lidar.ray_cast": (11, _LIDAR),
    "sensor.camera.rgb": (
        13,
        _LENS | {"exposure_mode": (_STRING, "histogram"), "motion_blur_intensity": (_FLOAT, "0.4")},
    ),
    "sensor.camera.semantic_segmentation": (14, _LENS),
    "sensor.camera.instance_segmentation": (15, _LENS),
}
_BLUEPRINTS = {name: own | {"sensor_tick": (_FLOAT, "0")} for name, (_, own) in _SENSORS.items()}
_BLUEPRINTS |= {
    name: {"color": (_COLOUR, "200,0,0")}
    for name in ("vehicle.tesla.model3", "vehicle.lincoln.mkz", "vehicle.stubborn.van")
}
_BLUEPRINTS |= {"walker.pedestrian.0001": {}}
_WORLD_OBSERVER = 17
_ROAD = """<OpenDRIVE><header><geoReference>+lat_0=47.5 +lon_0=11.25</geoReference></header>
<road length="100" id="1" junction="-1"><planView>
<geometry s="0" x="0" y="0" hdg="0" length="100"><line/></geometry></planView><lanes><laneSection s="0">
<center><lane id="0" type="none"/></center><right><lane id="-1" type="driving"><width sOffset="0" a="3.5"/></lane>
</right></laneSection></lanes></road></OpenDRIVE>"""
SPAWN_POINTS = [[[10.0, 20.0, 0.0], [0.0, 30.0, 0.0]], [[22.0, 26.0, 0.0], [0.0, 30.0, 0.0]]]
SETTINGS = [False, False, [False], True, 0.01, 10, 0.0, False, 3000.0, 2000.0, True]
GYROSCOPE, ACCELEROMETER, ORIGIN = (0.1, 0.2, 0.3), (1.0, 2.0, 9.8), (47.5, 11.25, 0)


@dataclass
class Actor:
    id: int
    description: list
    transform: list
    """Location, then pitch, yaw and roll; relative to the parent, if there is one."""
    parent: int = 0
    last_sent: float = -1e9
    controls: list = field(default_factory=list)

    @property
    def blueprint(self):
        return self.description[1]

    @property
    def attributes(self):
        return {name: value for name, _, value in self.description[2]}


class CarlaServer:
    def __init__(self, port=0):
        self.actors, self.settings, self.weather, self.frame = {}, list(SETTINGS), [0.0] * 14, 0
        self.town, self.seconds, self.episode = "Town01", 0.0, int.from_bytes(os.urandom(6), "big")
        self.answering, self.frozen_pictures = threading.Event(), None
        self._ids, self._streams, self._lock, self._sockets = itertools.count(300), {}, threading.RLock(), []
        self._open, self.lacks, self.keeps_weather, self.driven = True, set(), False, set()
        self.answering.set()
        self.port, self._stream_port = self._listen(port, self._serve_calls), self._listen(0, self._serve_stream)
        threading.Thread(target=self._run_freely, daemon=True).start()

    def close(self):
        self._open = False
        self.answering.set()
        for each in self._sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def add(self, blueprint, transform, parent=0, **attributes):
        """Spawn an actor as another client would."""
        values = [[name, kind, str(attributes.get(name, value))] for name, (kind, value) in _attributes(blueprint)]
        return self.spawn_actor_with_parent([0, blueprint, values], transform, parent)[0]

    def matrix(self, actor):
        location, rotation = actor.transform
        own = np.array(carla.Transform(carla.Location(*location), carla.Rotation(*rotation)).get_matrix())
        return self.matrix(self.actors[actor.parent]) @ own if actor.parent in self.actors else own

    # The calls, under their names on the wire.

    def version(self):
        return "0.9.16"

    def get_episode_info(self):
        return [self.episode, [self._token(1)]]

    def get_episode_settings(self):
        return self.settings

    def set_episode_settings(self, settings):
        self.settings = settings
        return self.frame

    def get_weather_parameters(self):
        return self.weather

    def set_weather_parameters(self, weather):
        self.weather = self.weather if self.keeps_weather else weather

    def load_new_episode(self, town, *_):
        self.town, self.episode, self.actors = town, self.episode + 1, {}

    def query_lights_state(self, *_):
        return []

    def update_lights_state(self, *_):
        pass

    def get_map_info(self):
        return [f"Carla/Maps/{self.town}", SPAWN_POINTS]

    def get_map_data(self):
        return _ROAD

    def get_required_files(self, _folder):
        return []

    def get_actor_definitions(self):
        return [
            [
                0,
                name,
                name.replace(".", ","),
                [[key, kind, value, [], True, False] for key, (kind, value) in _attributes(name)],
            ]
            for name in _BLUEPRINTS
            if name not in self.lacks
        ]

    def get_actor_bounding_box(self, actor):
        return self._describe(self.actors[actor])[3]

    def get_actors_by_id(self, ids):
        return [self._describe(self.actors[each]) for each in ids if each in self.actors]

    def spawn_actor(self, description, transform):
        return self.spawn_actor_with_parent(description, transform, 0)

    def spawn_actor_with_parent(self, description, transform, parent, *_):
        with self._lock:
            actor = Actor(next(self._ids), description, transform, parent)
            self.actors[actor.id] = actor
        return self._describe(actor)

    def set_actor_transform(self, actor, transform):
        self.actors[actor].transform = transform

    def set_actor_simulate_physics(self, *_):
        pass

    def apply_control_to_vehicle(self, actor, control):
        self.actors[actor].controls.append(control)

    def is_traffic_manager_running(self, _port):
        return False

    def add_traffic_manager_running(self, _address):
        return True

    def get_vehicle_light_states(self):
        return []

    def destroy_traffic_manager(self, _port):
        return True

    def set_actor_autopilot(self, *_):
        pass

    def apply_batch(self, commands, _tick):
        self.driven.update(command[0][1][0] for command in commands if len(command[0][1]) == 2)
        destroyed = [command[0][1][0] for command in commands if len(command[0][1]) == 1]
        return [[[1, each if self.actors.pop(each, None) else 0]] for each in destroyed]

    def get_sensor_token(self, stream):
        return [self._token(stream)]

    def tick_cue(self):
        with self._lock:
            step = self.settings[2][1] if self.settings[2][0] else 0.02
            self.frame, self.seconds = self.frame + 1, self.seconds + step
            self._send_state(step)
            for actor in self.actors.values():
                due = self.seconds - actor.last_sent > float(actor.attributes.get("sensor_tick", 0)) - 1e-6
                if actor.blueprint in _SENSORS and due and self._streams.get(actor.id):
                    actor.last_sent = self.seconds
                    self._send(actor.id, _SENSORS[actor.blueprint][0], self._place(actor), self._measure(actor, step))
            return self.frame

    def _listen(self, port, serve):
        listener = socket.create_server(("127.0.0.1", port))
        self._sockets.append(listener)

        def accept():
            while True:
                connection = listener.accept()[0]
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._sockets.append(connection)
                _until_closed(serve, connection)

        _until_closed(accept)
        return listener.getsockname()[1]

    def _serve_calls(self, connection):
        unpacker = msgpack.Unpacker()
        while data := connection.recv(1 << 16):
            unpacker.feed(data)
            for request in unpacker:
                self.answering.wait()
                name, (_, *arguments) = request[-2:]
                with self._lock:
                    result = getattr(self, name)(*arguments)
                if request[0] == 0:  # a notification gets no answer
                    bare = {"apply_batch": result}.get(name, [[False] if result is None else [1, result]])
                    connection.sendall(msgpack.packb([1, request[1], None, bare]))

    def _serve_stream(self, connection):
        if len(data := connection.recv(4, socket.MSG_WAITALL)) == 4:
            with self._lock:
                self._streams.setdefault(stream := int.from_bytes(data, "little"), []).append(connection)
                if stream == 1:
                    self._send_state(0)

    def _run_freely(self):
        while self._open:
            time.sleep(0.02)
            if not self.settings[0] and self.answering.is_set():
                self.tick_cue()

    def _token(self, stream):
        return struct.pack("<IHBB4s12x", stream, self._stream_port, 1, 1, socket.inet_aton("127.0.0.1"))

    def _describe(self, actor):
        bounds = [[0.0] * 3, [1.0] * 3, [0.0] * 3, actor.id]
        token = self._token(actor.id) if actor.blueprint in _SENSORS else b""
        return [actor.id, actor.parent, actor.description, bounds, b"", token]

    def _place(self, actor):
        m = self.matrix(actor)
        flat = np.hypot(m[0, 0], m[1, 0])
        turn = (
            (np.arctan2(m[1, 0], m[0, 0]), np.arctan2(-m[2, 1], m[2, 2]))
            if flat > 1e-4
            else (np.arctan2(-m[0, 1], m[1, 1]), 0)
        )
        return struct.pack("<6f", *m[:3, 3], *np.degrees([np.arctan2(m[2, 0], flat), *turn]))

    def _send_state(self, step):
        states = [
            struct.pack("<IB", actor.id, 1) + self._place(actor) + struct.pack("<9f54x", 3, 4, 0, 0, 0, 90, 0, 0, 0)
            for actor in self.actors.values()
        ]
        header = struct.pack("<Qdf3iI", self.episode, time.time(), step, 0, 0, 0, 0)
        self._send(1, _WORLD_OBSERVER, bytes(24), [header, *states])

    def _send(self, stream, kind, place, parts):
        parts = [struct.pack("<QQd", kind, self.frame, self.seconds) + place, *parts]
        for connection in list(self._streams.get(stream, [])):
            try:
                for part in (struct.pack("<I", sum(map(len, parts))), *parts):
                    connection.sendall(part)
            except OSError:
                self._streams[stream].remove(connection)

    def _measure(self, sensor, step):
        if "gnss" in sensor.blueprint:
            place = carla.Map("road", _ROAD).transform_to_geolocation(carla.Location(*self.matrix(sensor)[:3, 3]))
            return [msgpack.packb([place.latitude, place.longitude, place.altitude])]
        if "imu" in sensor.blueprint:
            return [msgpack.packb([ACCELEROMETER, GYROSCOPE if sensor.parent else [0.0] * 3, 0.0])]
        if self.frozen_pictures is None:
            return self._render(sensor, step)
        if sensor.id not in self.frozen_pictures:  # a benchmark times the client, and not this
            self.frozen_pictures[sensor.id] = self._render(sensor, step)
        return self.frozen_pictures[sensor.id]

    def _render(self, sensor, step):
        inverse = np.linalg.inv(self.matrix(sensor))
        others = [a for a in self.actors.values() if a.blueprint.startswith("vehicle") and a.id != sensor.parent]
        seen = [(actor, (inverse @ self.matrix(actor)[:, 3])[:3]) for actor in others]
        if "lidar" in sensor.blueprint:
            count = round(int(sensor.attributes["points_per_second"]) * step)
            points = np.resize(np.array([[*point, 0.5] for _, point in seen] or [[1, 1, 1, 0.5]], "<f4"), (count, 4))
            return [struct.pack("<fII", 0, 1, count), points.tobytes()]
        width, height, fov = (float(sensor.attributes[name]) for name in _LENS)
        kind, focal = sensor.blueprint.rpartition(".")[2], width / 2 / np.tan(np.radians(fov / 2))
        image = np.full((int(height), int(width), 4), {"rgb": 90, "depth": 255}.get(kind, (0, 0, 11, 255)), np.uint8)
        for actor, (ahead, right, up) in sorted(seen, key=lambda each: -each[1][0]):
            if ahead > 1:
                middle, half = (
                    np.array([height / 2 - focal * up / ahead, width / 2 + focal * right / ahead]),
                    focal / ahead,
                )
                (top, left), (bottom, end) = (np.round(middle + side * half).astype(int).clip(0) for side in (-1, 1))
                paint = "9,9,9" if "stubborn" in actor.blueprint else actor.attributes["color"]
                image[top:bottom, left:end, :3] = {
                    "rgb": [int(part) for part in paint.split(",")][::-1],
                    "depth": list(round(ahead / 1000 * (2**24 - 1)).to_bytes(3, "big")),
                }.get(kind, (actor.id >> 8, actor.id & 255, 14))
        return [struct.pack("<IIf", int(width), int(height), fov), image.tobytes()]


def _attributes(blueprint):
    return (_BLUEPRINTS[blueprint] | {"role_name": (_STRING, "front")}).items()


def _until_closed(body, *arguments):
    def run():
        with contextlib.suppress(OSError):
            body(*arguments)

    threading.Thread(target=run, daemon=True).start()
