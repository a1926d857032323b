"""The executables of `ros2 run` and `ros2 launch`. They import NumPy only once `run_program` has prepared for it."""

import pkgutil
import sys
from typing import Any

from keensight.core.errors import ModelError, require_extra
from keensight.core.program import run_program


def node_class(name: str) -> Any:
    from keensight.nodes.settings import NODES

    home = NODES[name].node_class if name in NODES else "replay:ReplayNode"
    return pkgutil.resolve_name(f"keensight.nodes.{home}")


def run_node(name: str) -> int:
    def body() -> None:
        require_extra("ros", "A node")
        from keensight.nodes import dds
        from keensight.nodes.session import Session

        with Session(sys.argv, network=dds.opens_network("--network" in sys.argv)) as session:
            node = session.add(node_class(name)())
            if "--required" in sys.argv and node.failure:  # a replay has no lifecycle manager to try again
                raise ModelError(node.failure)
            session.spin(until=getattr(node, "finished", lambda: False))

    return run_program(body, stopped_status=0)
