"""A node whose work runs on a thread of its own, where no signal can cut its clean-up short."""

import threading
from abc import ABC, abstractmethod
from typing import Any

from rclpy.node import Node


class JobNode(Node, ABC):
    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        self.stopping = threading.Event()
        self.error: Exception | None = None
        self._thread = threading.Thread(target=self._run, name=f"keensight-{name}", daemon=True)

    @abstractmethod
    def run(self) -> None:
        """It must return soon after `stopping` is set."""

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self.stopping.set()
        self._thread.join()

    def finished(self) -> bool:
        """Whether the work has come to its end. Raises what stopped it otherwise."""
        done = not self._thread.is_alive()
        if self.error:
            raise self.error
        return done

    def destroy_node(self) -> None:
        self.stop()
        super().destroy_node()

    def _run(self) -> None:
        try:
            self.run()
        except Exception as error:  # handed to the main thread
            self.error = error
