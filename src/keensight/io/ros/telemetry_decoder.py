"""One camera's telemetry, live or from a bag: it chooses among the topics, and decodes those that it has chosen."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Mapping
from dataclasses import replace

from keensight.core.errors import FrameError
from keensight.core.position import NoPosition
from keensight.core.samples import Fix, Height, Missing, Sample
from keensight.io.ros import px4
from keensight.io.ros import telemetry_topics as roles
from keensight.io.ros.camera_topics import nearest
from keensight.io.ros.msg_types import RosMessage
from keensight.io.ros.samples import READERS
from keensight.io.ros.telemetry_topics import Role, candidates, role_of, telemetry_topics
from keensight.io.settings import TelemetrySettings

_MOST_WAITING = 1000


class TelemetryDecoder:
    def __init__(self, settings: TelemetrySettings, remapped: Mapping[str, Role] = {}) -> None:
        """`remapped` topics fill their roles whatever they are called."""
        self.chosen: dict[str, Role] = dict(remapped)
        self._remapped = remapped
        self._named = {roles.FIX: settings.fix_topic, roles.POSE: settings.pose_topic}
        self._hint = ""
        self._heard: dict[str, str] = {}
        self._problems: list[Sample] = []
        self._fix_times: deque[tuple[int, int]] = deque(maxlen=_MOST_WAITING)
        """When each fix was sent, and its stamp."""
        self._heights: deque[tuple[int, Height]] = deque(maxlen=_MOST_WAITING)
        """Those that still need a stamp, and when each was sent."""

    def worth_hearing(self, graph: Mapping[str, str], image_topic: str) -> list[str]:
        """Of a live graph's topics, given as name and type, those to subscribe to beside the remapped ones."""
        offered = telemetry_topics(graph, image_topic)
        open_roles = [role for role in roles.ROLES if role not in self._remapped.values()]
        return [topic for role in open_roles for topic in self._candidates(offered, role, image_topic)]

    def set_camera(self, image_topic: str, frame_id: str) -> None:
        """Of several vehicles' topics, the names that are most like these count."""
        hint = f"{image_topic}/{frame_id}"
        if hint != self._hint:
            self._hint = hint
            self._choose()

    def add_topics(self, topics: Mapping[str, str]) -> None:
        """Topics that have messages."""
        self._heard.update(topics)
        self._choose()

    def decode(self, message: RosMessage) -> list[Sample]:
        """Heights that have no stamp come only from `flush`."""
        if message.topic not in self._heard:
            self.add_topics({message.topic: message.msg_type})
        role = self.chosen.get(message.topic)
        if role is None or message.msg_type not in role.msg_types:
            return []
        try:
            if message.msg_type in px4.MSG_TYPES:
                return list(px4.read(message))
            samples = list(READERS[role].read(message))
        except FrameError:  # a damaged message is a missing one
            return []
        if role == roles.FIX:
            self._fix_times.append((message.sent, samples[0].stamp))
        self._heights.extend((message.sent, each) for each in samples if isinstance(each, Height))
        return [each for each in samples if not isinstance(each, Height)]

    def flush(self) -> list[Sample]:
        """Call it when all that has arrived is decoded. A height takes the stamp of the last fix sent before it."""
        samples = self._problems
        self._problems = []
        fixes = sorted(self._fix_times) if self._heights else []
        for sent, height in sorted(self._heights, key=lambda each: each[0]):
            if earlier := bisect_right(fixes, (sent, math.inf)):
                samples.append(replace(height, stamp=fixes[earlier - 1][1]))
        self._heights.clear()
        return samples

    def _candidates(self, topics: Mapping[str, str], role: Role, hint: str) -> list[str]:
        if READERS[role].series is None:
            return [topic for topic, msg_type in topics.items() if role_of(topic, msg_type) == role]
        return candidates(topics, role, self._named.get(role, ""), hint)

    def _choose(self) -> None:
        self.chosen = dict(self._remapped)
        self._problems = []
        for role in roles.ROLES:
            if role not in self._remapped.values():
                self.chosen |= dict.fromkeys(self._topics_for(role), role)

    def _topics_for(self, role: Role) -> list[str]:
        topics = self._candidates(self._heard, role, self._hint)
        series = READERS[role].series
        if series is None:
            return topics
        topics = nearest(topics, self._hint)
        if len(topics) > 1:
            reason = f"Several topics could be this camera's: {', '.join(sorted(topics))}."
            remedy = f"Choose one with {role.name}_topic." if role in self._named else "Publish only one."
            self._problems.append(Missing(0, series, NoPosition(reason, remedy)))
            return []
        others = sorted(topic for topic, msg_type in self._heard.items() if role_of(topic, msg_type) == role)
        if role == roles.FIX and others and not topics:
            remedy = f"If {' or '.join(others)} is one, name it as fix_topic."
            self._problems.append(Missing(0, Fix, NoPosition("There is no GNSS fix of this camera.", remedy)))
        return topics
