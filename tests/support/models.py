"""Models with random weights that still react to their input."""

import numpy as np
import torch

from keensight.detect import checkpoints
from tests.support.assets import photo


def lively_model(architecture, names, imgsz=256, **options):
    torch.manual_seed(0)
    model = checkpoints.create(architecture, names, imgsz, **options).train()
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            torch.nn.init.constant_(module.weight, 0.5)
            torch.nn.init.normal_(module.bias, std=0.2)
    images = np.stack([photo(name, (256, 256))[..., ::-1] for name in ("bus", "zidane")])
    with torch.no_grad():
        model(torch.tensor(images).permute(0, 3, 1, 2) / 255)
    for name, buffer in model.named_buffers():
        if name.endswith("running_var"):
            buffer *= 1.3  # keeps the network from amplifying what it has not seen
    return model.eval()
