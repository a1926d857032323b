"""The 3D truth about a CARLA world's people and vehicles."""

import carla
import numpy as np

from keensight.core.box3d import Box3D
from keensight.core.classes import PERSON
from keensight.core.detections import Detections
from keensight.io.ros.messages import MAP
from keensight.sim.carla import convert


class Objects:
    def __init__(self, world: carla.World) -> None:
        self._world = world
        self._known: dict[int, tuple[str, Box3D] | None] = {}
        """Each actor's class, and its box in its own frame."""

    def __call__(self, state: carla.WorldSnapshot) -> Detections:
        actors = {actor.id: actor for actor in state}
        self._known = {number: self._known[number] for number in actors if number in self._known}
        if new := [number for number in actors if number not in self._known]:
            self._known |= {actor.id: _describe(actor) for actor in self._world.get_actors(new)}
        objects = []
        for number, known in self._known.items():
            if known:
                label, box = known
                objects.append((number, label, box.moved(convert.to_pose(actors[number].get_transform()), MAP)))
        return Detections.in_space(objects)


def _describe(actor: carla.Actor) -> tuple[str, Box3D] | None:
    usual = {"vehicle": "car", "walker": PERSON}.get(actor.type_id.partition(".")[0])
    if not usual:
        return None
    classes = convert.legend().classes
    labels = [classes[tag] for tag in actor.semantic_tags if classes.get(tag, PERSON) != PERSON]  # not its rider
    middle = actor.bounding_box.location
    half = actor.bounding_box.extent
    box = Box3D("", np.array([middle.x, -middle.y, middle.z]), 2 * np.array([half.x, half.y, half.z]))
    return next(iter(labels), usual), box
