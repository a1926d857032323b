"""Runs the nodes in one process, for `keensight run` and `keensight demo`."""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from keensight.detections import Detections
from keensight.errors import ModelError, SettingsError
from keensight.frame import Frame
from keensight.geo.locator import Locator
from keensight.nodes import dds
from keensight.nodes.camera import camera_topic
from keensight.nodes.camera_node import CameraNode
from keensight.nodes.parameters import as_arguments, overrides
from keensight.nodes.programs import node_class
from keensight.nodes.session import Session
from keensight.nodes.settings import Config, ReplaySettings, is_ros_name

if TYPE_CHECKING:
    from keensight.io.sources import Source
    from keensight.report.results import Results

log = logging.getLogger(__name__)


def run_nodes(
    config: Config,
    replay: ReplaySettings,
    source: "Source | None" = None,
    results: "Results | None" = None,
    *,
    network: bool = False,
    ros_arguments: Sequence[str] = (),
) -> None:
    """On live cameras or a simulator until a signal comes, or on `source` until it ends."""
    finders = {name: dict(values) for name, values in config.items() if name != "simulator"}
    if (source or replay.topic) and (not finders or any(len(v.get("cameras", ())) > 1 for v in finders.values())):
        raise SettingsError("--source and --topic serve one camera of a detector or sar node. Leave them out.")
    if replay.topic and not source and not is_ros_name(replay.topic):
        raise SettingsError(f"'{replay.topic}' is not a ROS topic name. Give one such as /camera/image_raw.")
    if results and "sar" in finders:
        finders["sar"]["journal"] = str(results.journal())
    simulated = "simulator" in config and not source
    with Session([], network=_opens_network(network)) as session:
        nodes: list[CameraNode[Any]] = []
        for name, values in finders.items():
            image = camera_topic((values.get("cameras") or [""])[0], "image")
            # In a replay every node takes the first one's camera.
            topic = _resolved(nodes[0], "image") if source and nodes else "" if source else replay.topic
            remap = ["--ros-args", "-r", f"{image}:={topic}"] if topic else []
            values |= {"use_sim_time": True} if source or simulated else {}
            values |= {"max_rate": 0} if results else {}  # every frame is answered anyway
            nodes.append(session.add(node_class(name)(cli_args=[*remap, *as_arguments(values), *ros_arguments])))
            if nodes[-1].failure:
                raise ModelError(nodes[-1].failure)
        if source:
            session.spin(until=session.add(_player(nodes, replay, source, results)).finished)
        elif simulated:
            session.spin(
                until=session.add(node_class("simulator")(cli_args=as_arguments(config["simulator"]))).finished
            )
        else:
            session.spin()


def run_job(name: str, values: Mapping[str, Any], *, network: bool, ros_arguments: Sequence[str]) -> None:
    """One offline node, to its end."""
    with Session([], network=_opens_network(network)) as session:
        session.spin(until=session.add(node_class(name)(cli_args=[*as_arguments(values), *ros_arguments])).finished)


def _opens_network(asked: bool) -> bool:
    if asked and dds.wants_localhost(os.environ):
        raise SettingsError(
            f"--network contradicts ROS_AUTOMATIC_DISCOVERY_RANGE, ROS_LOCALHOST_ONLY or {dds.PROFILE_VARIABLE}, "
            "one of which keeps DDS on this machine. Unset it."
        )
    network = asked or dds.wants_network(os.environ)
    log.info("DDS is open to the network." if network else "DDS stays on this machine (--network opens it).")
    return network


def _resolved(node: CameraNode[Any], name: str) -> str:
    return node.resolve_topic_name(camera_topic((node.settings.cameras or [""])[0], name))


def _player(nodes: list[CameraNode[Any]], replay: ReplaySettings, source: "Source", results: "Results | None") -> Any:
    from keensight.nodes.replay import ReplayNode  # a live run starts faster without the video decoder

    # A message has no room for latitudes, so the results locate its boxes again, as its node did.
    locators = {node.output: Locator(node.settings) for node in nodes}

    def keep(frame: Frame, answers: dict[str, Detections], seconds: float) -> None:
        assert results
        located = {name: each.locate(answers[name], each.view(frame)) for name, each in locators.items()}
        results.add(frame, located, seconds)

    if results:
        results.model = ", and ".join(node.description for node in nodes)
        results.scorecards = {node.output: stream.scorecard for node in nodes for stream in node.streams}
    topics = {"image": _resolved(nodes[0], "image")} | {node.output: _resolved(node, node.output) for node in nodes}
    return ReplayNode(
        source,
        keep if results else None,
        [node.output for node in nodes],
        parameter_overrides=overrides(replay.given()),
        cli_args=["--ros-args", *(word for name, topic in topics.items() for word in ("-r", f"{name}:={topic}"))],
    )
