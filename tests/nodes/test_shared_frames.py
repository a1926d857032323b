from keensight.io.ros import msg_types
from keensight.io.ros.images import encode_jpeg
from keensight.nodes.shared_frames import SharedFrames, SharedVideo
from tests.support.bags import noise_frames
from tests.support.video import video_messages


def test_two_nodes_get_one_decoded_frame_but_one_node_never_gets_it_twice():
    shared, kind = SharedFrames(), msg_types.COMPRESSED_IMAGE
    first, second = map(encode_jpeg, noise_frames(2))
    frame = shared.decode(first, kind, "detector")
    assert shared.decode(second, kind, "detector").token is not frame.token
    assert shared.decode(bytes(bytearray(first)), kind, "sar") is frame
    assert shared.decode(first, kind, "sar").token is not frame.token


def test_a_video_is_decoded_once_whichever_node_hears_a_packet_and_also_when_it_loops():
    frames, kind = noise_frames(5), msg_types.FFMPEG_PACKET
    packets = list(video_messages([each.image for each in frames], kind, "libx264", [each.stamp for each in frames]))
    video, damage = SharedVideo(), []
    for number, (stamp, data) in enumerate(packets * 2):
        for reader in [("detector", "sar"), ("sar", "detector"), ("sar",)][number % 3]:
            video.add(data, kind, reader)
        assert len(video._waiting) == 1
        frame = video.newest("detector", damage.append)
        assert frame.stamp == stamp and video.newest("sar", damage.append) is frame
        assert video.newest("sar", damage.append) is None and not damage
