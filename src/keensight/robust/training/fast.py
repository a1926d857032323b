"""The fast network of `detect/fast.yaml`, cut from a trained YOLO11."""

import torch

from keensight.core.errors import SettingsError
from keensight.detect import checkpoints
from keensight.detect.checkpoints import Yolo

_ORIGINS = {0: 0, 1: 1, 2: 2, 3: 3, 4: 4, 5: 5, 6: 6, 9: 13, 12: 16, 13: 17, 15: 19, 16: 20, 18: 23}
"""The layer of YOLO11 that each of its layers starts from."""
_AFTER_POOLING = "9.cv1.conv.weight"


@torch.no_grad()
def cut_fast_model(source: Yolo, name: str) -> Yolo:
    """It has the source's weights wherever they fit. A model that is fast already is given back as it is."""
    architecture = f"yolo11{source.yaml.get('scale')}"
    if checkpoints.has_layers_of(source, architecture + checkpoints.FAST):
        return source
    if not checkpoints.has_layers_of(source, architecture):
        raise SettingsError(f"The fast network is cut from YOLO11 with upright boxes, and {name} is not that.")
    class_width = source.model[-1].cv3[0][-1].in_channels
    model = checkpoints.create(architecture + checkpoints.FAST, [""] * class_width, source.imgsz)
    checkpoints.set_classes(model, list(source.names.values()), [[]] * len(source.names))
    trained = source.model.state_dict()
    for key, weight in model.model.state_dict().items():
        layer, _, rest = key.partition(".")
        origin = trained.get(f"{_ORIGINS.get(int(layer))}.{rest}")
        if origin is not None and origin.shape == weight.shape:
            weight.copy_(origin)
        elif origin is not None and key == _AFTER_POOLING:  # the second half of its input is what it was
            half = weight.shape[1] // 2
            weight[:, half:] = origin[:, -half:]
    if hasattr(source, "iou"):
        model.iou = source.iou
    return model
