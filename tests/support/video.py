"""Videos and video packets, from a real encoder."""

from fractions import Fraction

import av
import numpy as np

from keensight.io.ros import cdr, msg_types


def write_video(path, images, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream("libx264", 10, options={"g": "5", "preset": "ultrafast"})
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        container.mux(stream.encode(None))
    return path


def video_messages(images, kind, encoder_name, stamps, tune="zerolatency"):
    """Each as its stamp and its bytes, in the order in which the encoder gives them."""
    encoder = av.CodecContext.create(encoder_name, "w")
    encoder.height, encoder.width = images[0].shape[:2]
    encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, 10)
    encoder.options = {"g": "6", "tune": tune, "x265-params": "log-level=none:repeat-headers=1:open-gop=0:scenecut=0"}
    packets = []
    for number, image in enumerate(images):
        frame = av.VideoFrame.from_ndarray(image, "bgr24")
        frame.pts = number
        packets += encoder.encode(frame)
    name = encoder_name.replace("libx", "h")
    for packet in packets + encoder.encode(None):
        header, data = cdr.header(stamps[packet.pts], "optical"), np.frombuffer(bytes(packet), np.uint8)
        fields = {
            msg_types.COMPRESSED_IMAGE: (header, name, data),
            msg_types.COMPRESSED_VIDEO: (header.stamp, "optical", data, name),
            msg_types.FFMPEG_PACKET: (header, encoder.width, encoder.height, encoder_name, packet.pts, 0, False, data),
        }
        yield stamps[packet.pts], cdr.serialize(kind, *fields[kind])
