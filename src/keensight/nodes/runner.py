"""Runs nodes in one process, for `keensight run` and `keensight demo`."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from keensight.core.errors import ModelError, SettingsError
from keensight.io.settings import AutopilotSettings
from keensight.io.sources.addresses import without_secrets
from keensight.nodes import dds
from keensight.nodes.camera_node import CameraNode
from keensight.nodes.config import Config, as_arguments
from keensight.nodes.context import ReplayedFrames, RunContext, Saving
from keensight.nodes.job_node import JobNode
from keensight.nodes.parameters import overrides
from keensight.nodes.programs import node_class
from keensight.nodes.session import Session
from keensight.nodes.settings import NODES, OUTPUTS, ReplaySettings, camera_topic, is_ros_name
from keensight.pipeline.settings import AlertSettings

if TYPE_CHECKING:
    from keensight.io.sources import Source


@dataclass(frozen=True)
class RosOptions:
    network: bool = False
    namespace: str = ""
    arguments: Sequence[str] = ()


def run_nodes(
    config: Config, replay: ReplaySettings, ros: RosOptions, saving: Saving | None, alerts: AlertSettings
) -> None:
    """Until a signal comes, or a replay or a node's job has ended."""
    config = {name: dict(values) for name, values in config.items() if not (replay.source and NODES[name].simulates)}
    _check(config, replay, saving)
    context = RunContext(ReplayedFrames() if replay.source else None)
    source = results = None
    with ExitStack() as stack:
        if replay.source or saving:
            # Imported here, so that a live run starts without the video and report libraries.
            from keensight.nodes import recording

            source = recording.open_replayed(config, replay) if replay.source else None
            results = stack.enter_context(recording.saved(config, source, saving, context)) if saving else None
        if alerts.tak or replay.mavlink:
            from keensight.pipeline.alerts import Alerts

            pilot = source if replay.mavlink else None
            context.sinks.append(stack.enter_context(closing(Alerts(alerts, pilot, context.left_out))))
        session = stack.enter_context(Session(_in_namespace(ros.namespace), network=dds.opens_network(ros.network)))
        cameras = _start_camera_nodes(session, config, replay, ros, context)
        if results:
            results.pipelines += [pipeline for node in cameras for pipeline in node.pipelines]
        jobs: list[JobNode] = []
        for name in config.keys() - OUTPUTS:
            extra = [] if cameras else ros.arguments
            jobs.append(session.add(node_class(name)(cli_args=[*as_arguments(config[name]), *extra])))
        if source:
            context.in_step = bool(saving) and not source.is_live
            jobs.append(session.add(_replay_node(source, replay, cameras, context)))
        session.spin(until=lambda: any(job.finished() for job in jobs) or bool(source and context.save_error))


def _check(config: Config, replay: ReplaySettings, saving: Saving | None) -> None:
    camera_counts = [len(values.get("cameras", ())) for name, values in config.items() if name in OUTPUTS]
    if (replay.source or replay.topic or saving) and (not camera_counts or max(camera_counts) > 1):
        raise SettingsError("--source, --topic and --out serve one camera of a detector or sar node. Leave them out.")
    if replay.given(AutopilotSettings) and not replay.source:
        raise SettingsError("--mavlink and --telemetry serve --source. A ROS camera takes its poses from topics.")
    if replay.topic and not replay.source and not is_ros_name(replay.topic):
        raise SettingsError(f"'{replay.topic}' is not a ROS topic name. Give one such as /camera/image_raw.")


def _in_namespace(namespace: str) -> list[str]:
    if namespace.strip("/") and not is_ros_name(namespace):
        raise SettingsError(f"'{namespace}' is not a ROS namespace. Give one such as uav.")
    return ["--ros-args", "-r", f"__ns:=/{namespace.strip('/')}"] if namespace else []


def _start_camera_nodes(
    session: Session, config: Config, replay: ReplaySettings, ros: RosOptions, context: RunContext
) -> list[CameraNode[Any]]:
    nodes: list[CameraNode[Any]] = []
    for name, values in config.items():
        if name not in OUTPUTS:
            continue
        topic = replay.topic
        if replay.source:  # every node takes the first one's camera
            topic = _resolved(nodes[0], "image") if nodes else ""
        if replay.source or any(NODES[each].simulates for each in config):
            values["use_sim_time"] = True
        image = camera_topic((values.get("cameras") or [""])[0], "image")
        remap = ["--ros-args", "-r", f"{image}:={topic}"] if topic else []
        node = session.add(
            node_class(name)(run_context=context, cli_args=[*remap, *as_arguments(values), *ros.arguments])
        )
        if node.failure:
            raise ModelError(node.failure)
        nodes.append(node)
    return nodes


def _resolved(node: CameraNode[Any], name: str) -> str:
    return node.resolve_topic_name(camera_topic((node.settings.cameras or [""])[0], name))


def _replay_node(
    source: "Source", replay: ReplaySettings, nodes: list[CameraNode[Any]], context: RunContext
) -> JobNode:
    topics = {"image": _resolved(nodes[0], "image")} | {node.output: _resolved(node, node.output) for node in nodes}
    outputs = tuple(node.output for node in nodes)
    return node_class("replay")(
        source,
        context.replayed,
        every_frame=context.in_step,
        parameter_overrides=overrides(replay.given() | {"source": without_secrets(replay.source), "outputs": outputs}),
        cli_args=["--ros-args", *(word for name, topic in topics.items() for word in ("-r", f"{name}:={topic}"))],
    )
