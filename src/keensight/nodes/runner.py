"""Runs the nodes in one process, for `keensight run` and `keensight demo`."""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from keensight.errors import ModelError, SettingsError
from keensight.nodes import dds
from keensight.nodes.camera import camera_topic
from keensight.nodes.detector import DetectorNode
from keensight.nodes.parameters import as_arguments, overrides
from keensight.nodes.session import Session
from keensight.nodes.settings import ReplaySettings, is_ros_name

if TYPE_CHECKING:
    from keensight.io.sources import Source
    from keensight.report.results import Results

log = logging.getLogger(__name__)


def run_nodes(
    parameters: Mapping[str, Any],
    replay: ReplaySettings,
    source: "Source | None" = None,
    results: "Results | None" = None,
    *,
    network: bool = False,
    ros_arguments: Sequence[str] = (),
) -> None:
    """Detect on a live camera until a signal comes, or on `source` until it ends."""
    cameras = parameters.get("cameras") or [""]
    if len(cameras) > 1 and (source or replay.topic):
        raise SettingsError("--source and --topic serve one camera. Leave them out, or leave out 'cameras'.")
    image, detections = (camera_topic(cameras[0], name) for name in ("image", "detections"))
    remaps = []
    if replay.topic and not source:
        if not is_ros_name(replay.topic):
            raise SettingsError(f"'{replay.topic}' is not a ROS topic name. Give one such as /camera/image_raw.")
        remaps = ["--ros-args", "-r", f"{image}:={replay.topic}"]
    if network and dds.wants_localhost(os.environ):
        raise SettingsError(
            f"--network contradicts ROS_AUTOMATIC_DISCOVERY_RANGE, ROS_LOCALHOST_ONLY or {dds.PROFILE_VARIABLE}, "
            "one of which keeps DDS on this machine. Unset it."
        )
    network = network or dds.wants_network(os.environ)
    log.info("DDS is open to the network." if network else "DDS stays on this machine (--network opens it).")

    values = {**parameters, "use_sim_time": True} if source else parameters
    with Session([*as_arguments(values), *ros_arguments], network=network) as session:  # the later argument wins
        detector = session.add(DetectorNode(cli_args=remaps))
        if detector.failure:
            raise ModelError(detector.failure)
        if not source:
            session.spin()
            return
        from keensight.nodes.replay import ReplayNode  # a live run starts faster without the video decoder

        if results and detector.detector:
            results.model = detector.detector.description
        # The command line's --ros-args are the detector's; the replay only follows its topics.
        remaps = [
            f"{name}:={detector.resolve_topic_name(topic)}"
            for name, topic in (("image", image), ("detections", detections))
        ]
        player = ReplayNode(
            source,
            results.add if results else None,
            parameter_overrides=overrides(replay.given()),
            cli_args=["--ros-args", "-r", remaps[0], "-r", remaps[1]],
            use_global_arguments=False,
        )
        session.spin(until=session.add(player).finished)
