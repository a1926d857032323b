"""The settings of where a camera's telemetry comes from."""

from pydantic import Field

from keensight.core.settings import Settings


class TelemetrySettings(Settings):
    pose_topic: str = Field("", description="The Odometry or PoseStamped topic, where there are several.")
    fix_topic: str = Field("", description="The NavSatFix topic, where there are several.")
    video_delay: float | None = Field(
        None, ge=-60, le=60, description="Seconds by which images are stamped later than the telemetry of that moment."
    )

    @property
    def delay_ns(self) -> int:
        return round((self.video_delay or 0) * 1e9)


class SourceSettings(TelemetrySettings):
    topic: str = Field("", description="The bag's image topic, where it has several.")
