"""One step of training, and the mining of the network's mistakes."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from keensight.core.errors import ModelError
from keensight.robust.compute import fast_dtype
from keensight.robust.loop import Line
from keensight.robust.search.crops import Crop, CropMaker, Place
from keensight.robust.search.loss import cells_near, search_loss
from keensight.robust.search.network import SearchNetwork
from keensight.robust.search.settings import SearchTrainSettings
from keensight.robust.training.optimizers import Optimizer, scheduled
from keensight.sar.network import PERSON_LOGIT, STRIDE

_WEIGHT_DECAY = 0.02
_MINED_SIDE = 256
_CROPS_FOR_EACH_MINED = 16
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

    def step(self, number: int, progress: float) -> Line:
        random = np.random.default_rng([self._settings.seed, number])
        crops = [self._crops.crop(random) for _ in range(self._settings.batch)]
        self._network.train()
        losses = search_loss(self._answers(crops), crops)
        torch.stack(list(losses.values())).sum().backward()
        if not nn.utils.clip_grad_norm_(self._optimizer.weights, 5.0, foreach=True).isfinite():
            raise ModelError(f"Training diverged at step {number}. Start again with a lower --lr and --overwrite.")
        self._optimizer.step(scheduled(self._settings.lr, progress))
        return {name: float(loss.detach()) for name, loss in losses.items()} | {"mistakes": self._mine(random)}

    def state(self) -> dict[str, Any]:
        mistakes = torch.tensor(list(self._crops.mistakes), dtype=torch.float64)
        return {"model": self._network.state_dict(), "mistakes": mistakes} | self._optimizer.state()

    def restore(self, state: dict[str, Any]) -> None:
        self._network.load_state_dict(state["model"])
        self._optimizer.restore(state)
        self._crops.mistakes.extend(Place(int(photo), *rest) for photo, *rest in state["mistakes"].tolist())

    def _answers(self, crops: list[Crop]) -> Tensor:
        pixels = torch.from_numpy(np.stack([crop.image for crop in crops])).to(self._device)
        with torch.autocast(self._device.type, torch.bfloat16, enabled=fast_dtype(self._device) == torch.bfloat16):
            return self._network(pixels)[0].float()

    @torch.no_grad()
    def _mine(self, random: np.random.Generator) -> float:
        """Looks at more ground than a step could learn from, and keeps each view's worst mistake."""
        views = [
            self._crops.ground_to_mine(_MINED_SIDE, random)
            for _ in range(-(-self._settings.batch // _CROPS_FOR_EACH_MINED))
        ]
        self._network.eval()
        maps = self._answers([crop for _, crop in views])[:, PERSON_LOGIT].cpu().numpy()
        count = 0
        for (place, crop), logits in zip(views, maps, strict=True):
            logits[cells_near(np.vstack([crop.people, crop.ignored]), len(logits), STRIDE).any(axis=0)] = -np.inf
            if logits.max() > _MISTAKE:
                row, column = np.unravel_index(logits.argmax(), logits.shape)
                x, y = ((np.array([column, row]) + 0.5) * STRIDE - _MINED_SIDE / 2) / place.zoom
                self._crops.mistakes.append(place._replace(x=place.x + x, y=place.y + y))
                count += 1
        return count / len(views)
