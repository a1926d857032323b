"""What CARLA's GNSS and IMU get wrong, put right."""

from dataclasses import replace
from functools import cached_property

import carla

from keensight.sim.topics import Motion, Reading


class Corrections:
    def __init__(self, world: carla.World) -> None:
        self._world = world

    def __call__(self, reading: Reading, flown: Motion | None) -> Reading:
        """`flown` is the motion of a sensor that has no parent actor."""
        if reading.sensor.kind == "gnss" and self._is_mirrored:
            latitude, *rest = reading.data
            return replace(reading, data=(2 * self._latitude(reading.pose.position[0], 0) - latitude, *rest))
        if reading.sensor.kind == "imu" and flown:  # its gyroscope would read its parent's turn, and so reads zero
            return replace(reading, data=(flown.spin @ reading.pose.rotation, reading.data[1]))
        return reading

    @cached_property
    def _map(self) -> carla.Map:
        return self._world.get_map()

    @cached_property
    def _is_mirrored(self) -> bool:
        """In 0.9.16, latitude falls toward ROS's north."""
        return self._latitude(0, 100) < self._latitude(0, 0)

    def _latitude(self, east: float, north: float) -> float:
        return self._map.transform_to_geolocation(carla.Location(float(east), -north, 0)).latitude
