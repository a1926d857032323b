"""A repeating pattern's image file. Ours say how large they are painted."""

import io
import json
from dataclasses import dataclass
from pathlib import Path

import PIL.Image
from PIL.PngImagePlugin import PngInfo

from keensight.core.errors import FrameError, SettingsError
from keensight.core.frame import Frame, Image
from keensight.io import pixels
from keensight.io.atomic import atomic
from keensight.sim.settings import DEFAULT_METRES, MAX_METRES

FORMAT_VERSION = 1
PLANES = ((1, 2), (0, 2), (0, 1))
"""For a surface that faces along x, y or z: the axis that the pattern's columns follow, and the one its rows oppose."""
_KEY = "keensight"
_MAX_SIDE = 2048


@dataclass(frozen=True, eq=False)
class Pattern:
    rgb: Image
    metres: float = DEFAULT_METRES
    """After which it repeats."""

    @staticmethod
    def read(path: Path, metres: float = 0) -> "Pattern":
        """`metres` overrides the file's own."""
        try:
            data = path.read_bytes()
            rgb = pixels.shrink(Frame(pixels.from_file(data)).bgr(), _MAX_SIDE)[..., ::-1].copy()
            stated = float(json.loads(PIL.Image.open(io.BytesIO(data)).info.get(_KEY, "{}")).get("metres", 0))
        except (OSError, FrameError, ValueError, TypeError, AttributeError):
            raise SettingsError(f"{path} is not a pattern's image file. Give a PNG or JPEG.") from None
        return Pattern(rgb, metres or (stated if 0 < stated <= MAX_METRES else DEFAULT_METRES))

    def write(self, path: Path) -> None:
        notes = PngInfo()
        notes.add_text(_KEY, json.dumps({"format_version": FORMAT_VERSION, "metres": self.metres}))
        with atomic(path) as scratch:
            PIL.Image.fromarray(self.rgb).save(scratch, pnginfo=notes)
