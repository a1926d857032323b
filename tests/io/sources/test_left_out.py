"""Sources name all that they do not read."""

import os
from contextlib import closing

import cv2
import numpy as np
import pytest

from keensight import Frame, Localiser, open_source
from keensight.core.errors import SourceError
from keensight.io import pixels
from keensight.io.ros import cdr, msg_types
from keensight.io.ros.images import encode_image
from keensight.io.ros.msg_types import RosMessage
from keensight.io.writers import BagFile
from tests.support.bags import START, noise_frames, write_mcap, write_rosbag2
from tests.support.video import video_messages, write_video

IMAGES = [frame.image for frame in noise_frames(40)]


def write_bag(path, packets):
    with closing(BagFile(path)) as bag:
        for number, packet in enumerate(packets):
            bag.write(RosMessage(*packet), START + number)
    return path


def test_a_card_gives_its_photos_videos_and_bags_and_names_the_rest(tmp_path):
    card = tmp_path / "card"
    write_video(card / "DCIM/b.MOV", IMAGES[:3])
    write_video(tmp_path / "elsewhere/c.MP4", IMAGES[:2])
    (card / "linked").symlink_to(tmp_path / "elsewhere")
    (card / "DCIM/circle").symlink_to(card)
    (card / "gone.jpg").symlink_to(tmp_path / "nowhere")
    cv2.imwrite(str(card / "DCIM/a.JPG"), IMAGES[0])
    write_mcap(card / "flight.mcap", noise_frames(2))
    for name in ("a.DNG", "d.DNG", "e.HEIC", "broken.mp4", "notes.txt"):
        (card / "DCIM" / name).write_bytes(b"?")
    source = open_source(card)
    frames = list(source)
    assert [f.source for f in frames] == [
        "DCIM/a.JPG",
        *["DCIM/b.MOV"] * 3,
        *["linked/c.MP4"] * 2,
        *["/camera/image"] * 2,
    ]
    assert [frame.stamp for frame in frames[1:6]] == [0, 10**8, 2 * 10**8, 0, 10**8]
    assert frames[4].exposed_at - frames[3].exposed_at > 30 * 10**9  # no pose of one video serves the next
    missed = " ".join(warning for warning in source.warnings if warning.startswith("NOT"))
    assert all(name in missed for name in ("d.DNG", "e.HEIC", "broken.mp4", "gone.jpg"))
    assert "a.DNG" not in missed and "a.DNG" in " ".join(source.warnings) and "notes" not in " ".join(source.warnings)


def test_a_folder_that_may_not_be_read_is_named(tmp_path, monkeypatch):
    (tmp_path / "locked").mkdir()
    cv2.imwrite(str(tmp_path / "a.jpg"), IMAGES[0])
    scandir = os.scandir

    def refusing(path):  # root may read anything
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr("os.scandir", refusing)
    assert "locked (Permission denied)" in open_source(tmp_path).warnings[0]


@pytest.mark.parametrize(
    ("name", "options"), [("a.mkv", {}), ("a.ts", {}), ("a.mp4", {"movflags": "frag_keyframe+empty_moov"})]
)
def test_a_halved_video_is_named_and_a_whole_one_is_not(name, options, tmp_path):
    path = write_video(tmp_path / name, IMAGES, **options)
    whole = open_source(path)
    assert len(list(whole)) == 40 and whole.warnings == []
    data = path.read_bytes()
    for size in (len(data) // 2, len(data) // 376 * 188):  # the second cuts a transport stream between packets
        path.write_bytes(data[:size])
        half = open_source(path)
        assert 10 < len(list(half)) < 30 and any(name in warning for warning in half.warnings)


def test_a_colour_camera_is_not_passed_over_for_its_name(tmp_path):
    for number, colour in enumerate(["/depth_cam/color/image_raw", "/depth_cam/image_raw"]):
        bag = write_rosbag2(tmp_path / str(number), noise_frames(1), topics=["/thermal/image", colour])
        with pytest.raises(SourceError, match="several image topics"):
            open_source(bag)
    depth = encode_image(Frame(np.ones((8, 8), np.uint16)))
    packets = [("/cam/aligned_depth_to_color/image_raw", msg_types.IMAGE, depth)]
    source = open_source(write_bag(tmp_path / "b", [*packets, ("/cam/image", msg_types.IMAGE, depth)]))
    assert source.topic == "/cam/image" and "aligned_depth_to_color" in source.warnings[0]


@pytest.mark.parametrize("kind", [msg_types.COMPRESSED_IMAGE, msg_types.FFMPEG_PACKET, msg_types.COMPRESSED_VIDEO])
@pytest.mark.parametrize(("encoder", "tune"), [("libx264", "zerolatency"), ("libx264", "psnr"), ("libx265", "psnr")])
def test_video_topics_give_each_picture_under_its_own_stamp(kind, encoder, tune, tmp_path):
    images = [np.full((64, 96, 3), 15 * number + 10, np.uint8) for number in range(14)]
    messages = [("/cam/image/ffmpeg", kind, data) for _, data in video_messages(images, kind, encoder, range(14), tune)]
    source = open_source(write_bag(tmp_path / "whole", messages))
    assert [(f.stamp, round((f.image.mean() - 10) / 15)) for f in source] == [(n, n) for n in range(14)]
    assert source.warnings == []
    late = open_source(write_bag(tmp_path / "late", messages[1:]))  # recording began after a key frame
    assert 0 < len(list(late)) < 13 and late.warnings


def test_padding_after_a_message_is_no_damage(tmp_path):
    data = encode_image(Frame(IMAGES[0], 5))
    source = open_source(
        write_bag(tmp_path / "a", [("/image", msg_types.IMAGE, data + bytes(n)) for n in (4, 8, 4096)])
    )
    assert [np.array_equal(frame.image, IMAGES[0]) for frame in source] == [True] * 3


def test_colour_that_the_transport_dropped_is_named_and_not_taken_for_heat(tmp_path):
    grey = cv2.circle(np.full((200, 200), 80, np.uint8), (90, 90), 5, 250, cv2.FILLED)
    jpeg = np.frombuffer(pixels.to_jpeg(grey), np.uint8)
    data = cdr.serialize(msg_types.COMPRESSED_IMAGE, cdr.header(1, ""), "yuv422_yuy2; jpeg compressed mono8", jpeg)
    source = open_source(write_bag(tmp_path / "a", [("/image/compressed", msg_types.COMPRESSED_IMAGE, data)]))
    [frame] = source
    assert "dropped the colour" in source.warnings[0]
    localiser = Localiser(helper="none")
    [evidence] = localiser(frame).evidence
    assert "anomaly" in evidence and "thermal" not in evidence and not localiser.recognised
