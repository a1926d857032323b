"""An image with its stamp and origin."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from keensight.core.arrays import Array
from keensight.core.camera import Intrinsics
from keensight.core.errors import FrameError
from keensight.core.pose import Pose
from keensight.core.samples import Sample

Image = NDArray[Any]
Order = Literal["bgr", "rgb"]

MAX_PIXELS = 128_000_000
COLOUR_LOST = (
    "The transport dropped the colour of these YUV frames, so people cannot be found by their clothes. "
    "Have the camera publish rgb8 or bgr8."
)

_CONVERSIONS: dict[tuple[int, bool], int] = {
    # (channels, whether red and blue change places)
    (1, False): cv2.COLOR_GRAY2BGR,
    (1, True): cv2.COLOR_GRAY2BGR,
    (3, True): cv2.COLOR_RGB2BGR,
    (4, False): cv2.COLOR_BGRA2BGR,
    (4, True): cv2.COLOR_RGBA2BGR,
}


class ThermalData(NamedTuple):
    """What a thermal camera's file says beside its picture."""

    raw: Image | None = None
    """The sensor's 16-bit values, in which warmer is higher."""
    palette: str = ""


@dataclass(frozen=True, eq=False)
class Frame:
    """Pixels stay as they came (grey, colour or colour with alpha; 8 or 16 bits), so that nothing is copied early."""

    image: Image
    stamp: int = 0
    """Nanoseconds, copied from the source. A photo has none."""
    frame_id: str = ""
    source: str = ""
    order: Order = "bgr"
    play_time: int = 0
    """When a replay shows it, in nanoseconds: a bag's record time, or the position in a video or folder."""
    intrinsics: Intrinsics | None = None
    pose: Pose | None = None
    """The optical frame in a frame whose z axis points up."""
    ground_z: float = 0
    """The height of the ground in view, in that frame."""
    sequential: bool = True
    """Whether it continues the frame before it. A photo does not."""
    samples: tuple[Sample, ...] = ()
    """The calibration, poses and ground truth that its source has read since the frame before."""
    recording: int = 0
    """Which of a folder's recordings it belongs to. Nothing carries over from one to the next."""
    stamp_offset: int = 0
    """Each video's stamps start at 0. In a folder, this sets it after the recordings before it."""
    colour_lost: bool = False
    """It is grey only because its transport dropped the colour."""
    thermal: ThermalData | None = None
    taken_at: int = 0
    """A photo's time by its camera's clock, in nanoseconds, if it says."""
    clock_error: float = 0
    """Where its stamp and its samples come from different clocks: the usual gap between those, in seconds."""
    motion: Callable[[], Array | None] | None = None
    """Gives the homography from the frame before. A pipeline sets it, so that its stages measure that only once."""
    token: object = None
    """The same for frames that a pipeline knows to have the same pixels."""

    def __post_init__(self) -> None:
        image: object = self.image
        if not isinstance(image, np.ndarray):
            raise FrameError(f"An image must be a NumPy array, not {type(image).__name__}. Read it with cv2.imread.")
        if image.dtype not in (np.uint8, np.uint16):
            raise FrameError(f"An image must be uint8 or uint16, not {image.dtype}. Scale it to 0..255 and convert it.")
        if image.ndim not in (2, 3) or channels(image) not in (1, 3, 4):
            raise FrameError(f"An image must be height × width with 1, 3 or 4 channels, not {image.shape}.")
        check_size(*self.size)

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.image.shape[1], self.image.shape[0]

    @property
    def exposed_at(self) -> int:
        """The stamp under which its samples describe it."""
        stamp = self.stamp + self.stamp_offset
        return stamp if stamp or self.sequential else self.play_time

    def eight_bit(self) -> Image:
        """The pixels in 8 bits. Thermal cameras fill a sliver of 16 bits, so those are windowed to their own range."""
        if self.image.dtype == np.uint8:
            return self.image
        step = max(1, min(self.size) // 256)
        sample = self.image[::step, ::step]
        low, high = np.percentile(sample[..., :3] if sample.ndim == 3 else sample, (0.1, 99.9))
        if high == low:  # an even scene: the few pixels that differ are all there is to see
            low, high = float(self.image.min()), float(self.image.max())
        gain = 255 / max(high - low, 1)
        return cv2.addWeighted(self.image, gain, self.image, 0, -low * gain, dtype=cv2.CV_8U)

    def bgr(self) -> Image:
        """8-bit BGR. It may share memory with `image`."""
        return three_channels(self.eight_bit(), swap=self.order == "rgb")


def channels(image: Image) -> int:
    return image.shape[2] if image.ndim == 3 else 1


def three_channels(image: Image, *, swap: bool, out: Image | None = None) -> Image:
    """Written into `out`, if that is given, which saves a copy."""
    conversion = _CONVERSIONS.get((channels(image), swap))
    if conversion is not None:
        return cv2.cvtColor(image, conversion, dst=out)
    if out is not None:
        out[:] = image
    return image


def check_size(width: int, height: int) -> None:
    if width <= 0 or height <= 0:
        raise FrameError(f"The image is empty ({width}×{height}).")
    if width * height > MAX_PIXELS:
        raise FrameError(f"The image is {width}×{height}; the limit is {MAX_PIXELS // 10**6} megapixels. Split it.")
