"""CARLA's traffic manager, in a process of its own.

It calls the server from a thread that catches nothing, so a dying server aborts the process that holds it. It also
steps only when its own process ticks the world, so that process does the ticking.
"""

import json
import os
import subprocess
import sys
from contextlib import suppress
from typing import Any

import carla

from keensight.sim.settings import BridgeSettings
from keensight.sim.world import ServerAwayError


class Traffic:
    def __init__(self, settings: BridgeSettings, *, ticks: bool) -> None:
        arguments = json.dumps([settings.host, settings.port, settings.timeout, ticks])
        command = [sys.executable, "-m", __name__, arguments]
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen(command, **pipes, text=True, start_new_session=True)

    def set_autopilot(self, actor: int, enabled: bool) -> None:
        self._ask("autopilot", actor, enabled)

    def tick(self) -> int:
        return self._ask("tick")

    def close(self) -> None:
        self._process.kill()
        with suppress(OSError):
            self._process.communicate()

    def _ask(self, *request: object) -> Any:
        assert self._process.stdin and self._process.stdout
        with suppress(OSError):
            print(json.dumps(request), file=self._process.stdin, flush=True)
        if not (line := self._process.stdout.readline()):
            raise ServerAwayError("CARLA's traffic manager has stopped, as it does when the server fails.")
        answer, error = json.loads(line)
        if error:
            raise RuntimeError(error)
        return answer


def _serve(host: str, port: int, timeout: float, ticks: bool) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # the client prints warnings
    client = carla.Client(host, port, 2)
    client.set_timeout(timeout)
    world = client.get_world()
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        answer: list[object] = [None, ""]
        try:
            if name == "tick":
                answer[0] = world.tick(timeout)
            else:
                client.get_trafficmanager().set_synchronous_mode(ticks)
                vehicle: Any = world.get_actor(arguments[0])
                vehicle.set_autopilot(arguments[1])
        except RuntimeError as error:
            answer[1] = str(error)
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    _serve(*json.loads(sys.argv[1]))
    os._exit(0)  # the traffic manager's threads would not end
