"""Runs the nodes in one process, for `keensight run` and `keensight demo`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from keensight.detections import Detections
from keensight.errors import ModelError, SettingsError
from keensight.frame import Frame
from keensight.geo.locator import Locator
from keensight.nodes import dds
from keensight.nodes.camera_node import CameraNode
from keensight.nodes.config import Config, as_arguments
from keensight.nodes.parameters import overrides
from keensight.nodes.programs import node_class
from keensight.nodes.session import Session
from keensight.nodes.settings import ReplaySettings, camera_topic, is_ros_name

if TYPE_CHECKING:
    from keensight.io.sources import Source
    from keensight.report.results import Results


def run_nodes(
    config: Config,
    replay: ReplaySettings,
    source: "Source | None" = None,
    results: "Results | None" = None,
    *,
    network: bool = False,
    namespace: str = "",
    ros_arguments: Sequence[str] = (),
) -> None:
    """On live cameras or a simulator until a signal comes, or on `source` until it ends."""
    finders = {name: dict(values) for name, values in config.items() if name != "simulator"}
    if (source or replay.topic) and (not finders or any(len(v.get("cameras", ())) > 1 for v in finders.values())):
        raise SettingsError("--source and --topic serve one camera of a detector or sar node. Leave them out.")
    if replay.topic and not source and not is_ros_name(replay.topic):
        raise SettingsError(f"'{replay.topic}' is not a ROS topic name. Give one such as /camera/image_raw.")
    if results and "sar" in finders:
        finders["sar"]["journal"] = str(results.journal)
    if source and source.colour_lost and "sar" in finders:  # the raw images that a replay sends cannot say so
        finders["sar"]["grey_is_thermal"] = False
    simulated = "simulator" in config and not source
    with Session(_in_namespace(namespace), network=dds.opens_network(network)) as session:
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


def run_job(
    name: str, values: Mapping[str, Any], *, network: bool, namespace: str, ros_arguments: Sequence[str]
) -> None:
    """One offline node, to its end."""
    with Session(_in_namespace(namespace), network=dds.opens_network(network)) as session:
        session.spin(until=session.add(node_class(name)(cli_args=[*as_arguments(values), *ros_arguments])).finished)


def _in_namespace(namespace: str) -> list[str]:
    if namespace.strip("/") and not is_ros_name(namespace):
        raise SettingsError(f"'{namespace}' is not a ROS namespace. Give one such as uav.")
    return ["--ros-args", "-r", f"__ns:=/{namespace.strip('/')}"] if namespace else []


def _resolved(node: CameraNode[Any], name: str) -> str:
    return node.resolve_topic_name(camera_topic((node.settings.cameras or [""])[0], name))


def _player(nodes: list[CameraNode[Any]], replay: ReplaySettings, source: "Source", results: "Results | None") -> Any:
    from keensight.nodes.replay import ReplayNode  # a live run starts faster without the video decoder

    # A message has no room for latitudes, so the results locate its boxes again, as its node did.
    locators = {node.output: Locator(node.settings) for node in nodes}

    def keep(frame: Frame, answers: dict[str, Detections], seconds: float) -> None:
        assert results
        located = {}
        for node in nodes:
            found, locator = replace(answers[node.output], omitted=node.streams[0].omitted), locators[node.output]
            located[node.output] = locator.locate(found, locator.view(frame))
        results.add(frame, located, seconds)

    if results:
        results.model = ", and ".join(node.description for node in nodes)
        results.scorecards = {node.output: stream.scorecard for node in nodes for stream in node.streams}
    topics = {"image": _resolved(nodes[0], "image")} | {node.output: _resolved(node, node.output) for node in nodes}
    return ReplayNode(
        source,
        keep if results else None,
        parameter_overrides=overrides(replay.given() | {"outputs": tuple(node.output for node in nodes)}),
        cli_args=["--ros-args", *(word for name, topic in topics.items() for word in ("-r", f"{name}:={topic}"))],
    )
