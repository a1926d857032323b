"""The settings of where a camera's telemetry comes from."""

from pydantic import Field

from keensight.core.settings import Settings

NONE = "none"


class TelemetrySettings(Settings):
    pose_topic: str = Field("", description="The Odometry or PoseStamped topic, where there are several.")
    fix_topic: str = Field("", description="The NavSatFix topic, where there are several.")
    video_delay: float | None = Field(
        None, ge=-60, le=60, description="Seconds by which images are stamped later than the telemetry of that moment."
    )

    @property
    def delay_ns(self) -> int:
        return round((self.video_delay or 0) * 1e9)


class RangeSettings(Settings):
    points_topic: str = Field("", description="The lidar's PointCloud2 topic, where several fit. none uses no lidar.")
    depth_topic: str = Field("", description="The depth camera's image topic, where several fit. none uses no depth.")


NO_RANGES = RangeSettings(points_topic=NONE, depth_topic=NONE)


class AutopilotSettings(Settings):
    """For a source that has no telemetry of its own."""

    mavlink: str = Field("", description="A stream's MAVLink: udpin:HOST:PORT, tcp:HOST:PORT or /dev/ttyUSB0,57600.")
    telemetry: str = Field("", description="The autopilot's log of a video or photos: a .tlog, .ulg or .bin file.")
    start_time: str = Field(
        "",
        description="When the first picture was taken, as 2027-01-08T10:15:30Z. Unset, its file says.",
    )


class SourceSettings(TelemetrySettings, RangeSettings, AutopilotSettings):
    topic: str = Field("", description="The bag's image topic, where it has several.")
