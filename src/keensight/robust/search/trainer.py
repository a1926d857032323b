"""One step of training, and the mining of the network's mistakes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from keensight.core.errors import ModelError
from keensight.robust.compute import fast_dtype
from keensight.robust.loop import Line
from keensight.robust.search.batches import MINED_SIDE, Batch, load_batches
from keensight.robust.search.crops import CropMaker, Place
from keensight.robust.search.loss import search_loss
from keensight.robust.search.network import SearchNetwork
from keensight.robust.search.settings import SearchTrainSettings
from keensight.robust.training.optimizers import Optimizer, scheduled
from keensight.sar.network import PERSON_LOGIT, STRIDE

_WEIGHT_DECAY = 0.02
_MISTAKE = -1.2  # the logit from which empty ground is worth seeing again


class SearchTrainer:
    def __init__(
        self, network: SearchNetwork, crops: CropMaker, settings: SearchTrainSettings, device: torch.device
    ) -> None:
        self._network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._crops = crops
        self._settings = settings
        self._device = device
        self._optimizer = Optimizer(network, "muon", settings.lr, _WEIGHT_DECAY)
        self._batches: Iterator[Batch] | None = None

    def step(self, number: int, progress: float) -> Line:
        self._batches = self._batches or load_batches(self._crops, self._settings, number, self._device)
        batch = next(self._batches)
        self._network.train()
        with self._autocast():
            scanned, _, _, close = self._network(batch.pixels.to(self._device))
        losses = search_loss(scanned.float(), batch.targets)
        losses |= {f"close_{name}": loss for name, loss in search_loss(close.float(), batch.targets).items()}
        torch.stack(list(losses.values())).sum().backward()
        if not nn.utils.clip_grad_norm_(self._optimizer.weights, 5.0, foreach=True).isfinite():
            raise ModelError(f"Training diverged at step {number}. Start again with a lower --lr and --overwrite.")
        self._optimizer.step(scheduled(self._settings.lr, progress))
        return {name: float(loss.detach()) for name, loss in losses.items()} | {"mistakes": self._mine(batch)}

    def state(self) -> dict[str, Any]:
        mistakes = torch.tensor(list(self._crops.mistakes), dtype=torch.float64)
        return {"model": self._network.state_dict(), "mistakes": mistakes} | self._optimizer.state()

    def restore(self, state: dict[str, Any]) -> None:
        self._network.load_state_dict(state["model"])
        self._optimizer.restore(state)
        self._crops.mistakes.extend(Place(int(photo), *rest) for photo, *rest in state["mistakes"].tolist())

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self._device.type, torch.bfloat16, enabled=fast_dtype(self._device) == torch.bfloat16)

    @torch.no_grad()
    def _mine(self, batch: Batch) -> float:
        """Looks at more ground than a step could learn from, and keeps each view's worst mistake."""
        self._network.eval()
        with self._autocast():
            answers = self._network.scanner(self._network.normalised(batch.ground.to(self._device)))[0]
        maps = answers[:, PERSON_LOGIT].float().cpu().where(batch.ground_is_empty, -torch.inf).numpy()
        count = 0
        for place, logits in zip(batch.ground_places, maps, strict=True):
            if logits.max() > _MISTAKE:
                row, column = np.unravel_index(logits.argmax(), logits.shape)
                x, y = ((np.array([column, row]) + 0.5) * STRIDE - MINED_SIDE / 2) / place.zoom
                self._crops.mistakes.append(place._replace(x=place.x + x, y=place.y + y))
                count += 1
        return count / len(maps)
