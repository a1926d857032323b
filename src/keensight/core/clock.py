"""Another device's clock, set against ours."""

_DRIFT = 2e-4  # by which two quartz clocks may part
_JUMP_NS = 3 * 10**9


class RemoteClock:
    """The message that came fastest tells the offset best, so the jitter of the others is dropped."""

    def __init__(self) -> None:
        self._offset: int | None = None
        self._heard_at = 0

    def to_local(self, remote: int, arrival: int) -> int:
        """Both are in nanoseconds."""
        offset = arrival - remote
        if self._offset is not None and offset - self._offset < _JUMP_NS:  # else the device has restarted
            offset = min(offset, self._offset + round(_DRIFT * (arrival - self._heard_at)))
        self._offset = offset
        self._heard_at = arrival
        return remote + offset
