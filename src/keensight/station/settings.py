"""The settings of the ground station."""

from pydantic import Field, field_validator

from keensight.core.settings import Settings


class StationSettings(Settings):
    listen: str = Field(
        "127.0.0.1:8765", description="The station's HOST:PORT. With 0.0.0.0, other machines reach it with a token."
    )
    background: str = Field(
        "", description="The map's background: a GeoTIFF, an MBTiles file, or a URL with {z}/{x}/{y}."
    )

    @field_validator("listen")
    @classmethod
    def _host_and_port(cls, address: str) -> str:
        host, _, port = address.rpartition(":")
        if not host or not port.isdecimal() or int(port) >= 1 << 16:
            raise ValueError("give HOST:PORT, such as 127.0.0.1:8765")
        return address

    @property
    def host(self) -> str:
        return self.listen.rpartition(":")[0].strip("[]")

    @property
    def port(self) -> int:
        return int(self.listen.rpartition(":")[2])
