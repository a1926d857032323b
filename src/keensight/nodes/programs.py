"""The executables of `ros2 run` and `ros2 launch`."""

import sys
from importlib import import_module
from typing import Any

from keensight.errors import ModelError, require_extra
from keensight.nodes import dds
from keensight.process import run_program


def node_class(name: str) -> Any:
    """Imported only now, so that no node pays for another's libraries."""
    return getattr(import_module(f"keensight.nodes.{name}"), f"{name.title()}Node")


def run_node(name: str) -> int:
    def body() -> None:
        require_extra("ros", "A node")
        from keensight.nodes.session import Session

        with Session(sys.argv, network=dds.opens_network("--network" in sys.argv)) as session:
            node = session.add(node_class(name)())
            if "--required" in sys.argv and node.failure:  # a replay has no lifecycle manager to try again
                raise ModelError(node.failure)
            session.spin(until=getattr(node, "finished", lambda: False))

    return run_program(body, stopped_status=0)
