"""The executables of `ros2 run` and `ros2 launch`. Whether they use the network is up to ROS's variables."""

import os
import sys
from typing import TYPE_CHECKING

from keensight.errors import require_extra
from keensight.process import run_program

if TYPE_CHECKING:
    from keensight.nodes.session import Session


def detector() -> int:
    def body() -> None:
        with _session() as session:
            from keensight.nodes.detector import DetectorNode

            session.add(DetectorNode())
            session.spin()

    return run_program(body, stopped_status=0)


def replay() -> int:
    def body() -> None:
        with _session() as session:
            from keensight.nodes.replay import ReplayNode

            session.spin(until=session.add(ReplayNode()).finished)

    return run_program(body, stopped_status=0)


def _session() -> "Session":
    require_extra("ros", "A node")
    from keensight.nodes import dds
    from keensight.nodes.session import Session

    named_peers = bool(os.environ.get("ROS_STATIC_PEERS"))
    return Session(sys.argv, network=named_peers or not dds.wants_localhost(os.environ))
