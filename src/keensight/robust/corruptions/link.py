"""A video link with too little bandwidth."""

from fractions import Fraction

import av
import cv2
from numpy.random import Generator

from keensight.core.frame import Image
from keensight.robust.corruptions.parts import at_strength

_FRAME_RATE = 30
_FRAMES = 3
_BUFFER_SECONDS = 0.5
_PIXELS_720P = 1280 * 720
_LONGEST_DRIFT = 4  # pixels a frame


def downlink(image: Image, strength: float, random: Generator) -> Image:
    """The last frame of a short pan that ends on the image, sent through H.264 at a fixed bit rate."""
    height, width = image.shape[:2]
    margin = _FRAMES * _LONGEST_DRIFT
    scene: Image = cv2.copyMakeBorder(image, margin, margin + 1, margin, margin + 1, cv2.BORDER_REFLECT)
    megabits_at_720p = at_strength(strength, (8, 2, 1, 0.5))
    encoder = _encoder(width + width % 2, height + height % 2, 1e6 * megabits_at_720p * height * width / _PIXELS_720P)
    drift = random.integers(-_LONGEST_DRIFT, _LONGEST_DRIFT + 1, 2)
    packets = []
    for number in range(_FRAMES):
        left, top = margin + drift * (_FRAMES - 1 - number)
        view = scene[top : top + encoder.height, left : left + encoder.width]
        # FFmpeg's own conversion keeps threads, for which a forked training worker would wait for ever.
        planes: Image = cv2.cvtColor(view, cv2.COLOR_RGB2YUV_I420)
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
        frame.pts = number
        packets += encoder.encode(frame)
    packets += encoder.encode(None)
    decoder = av.CodecContext.create("h264", "r")
    decoder.thread_count = 1
    frames = [frame for packet in [*packets, None] for frame in decoder.decode(packet)]
    return cv2.cvtColor(frames[-1].to_ndarray(), cv2.COLOR_YUV2RGB_I420)[:height, :width]


def _encoder(width: int, height: int, bit_rate: float) -> av.VideoCodecContext:
    encoder = av.CodecContext.create("libx264", "w")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.width = width
    encoder.height = height
    encoder.pix_fmt = "yuv420p"
    encoder.time_base = Fraction(1, _FRAME_RATE)
    encoder.framerate = Fraction(_FRAME_RATE)
    encoder.thread_count = 1  # with more, its rate control does not repeat
    encoder.bit_rate = max(round(bit_rate), 8000)
    encoder.options = {
        "preset": "veryfast",
        "tune": "zerolatency",
        "maxrate": str(encoder.bit_rate),
        "bufsize": str(round(encoder.bit_rate * _BUFFER_SECONDS)),
    }
    return encoder
