"""The executables of `ros2 run` and `ros2 launch`. Whether they use the network is up to ROS's variables."""

import os
import sys
from importlib import import_module
from typing import Any

from keensight.errors import require_extra
from keensight.nodes import dds
from keensight.process import run_program


def node_class(name: str) -> Any:
    """Imported only now, so that no node pays for another's libraries."""
    return getattr(import_module(f"keensight.nodes.{name}"), f"{name.title()}Node")


def run_node(name: str) -> int:
    def body() -> None:
        require_extra("ros", "A node")
        from keensight.nodes.session import Session

        named_peers = bool(os.environ.get("ROS_STATIC_PEERS"))
        with Session(sys.argv, network=named_peers or not dds.wants_localhost(os.environ)) as session:
            node = session.add(node_class(name)())
            session.spin(until=getattr(node, "finished", lambda: False))

    return run_program(body, stopped_status=0)
