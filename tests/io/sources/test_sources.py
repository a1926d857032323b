import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keensight import open_source
from keensight.core.errors import SourceError
from keensight.io.bags.bag import Bag, storage_files
from keensight.io.sampling import EvenSample
from keensight.io.writers import VideoWriter
from tests.support.bags import noise_frames, write_mcap, write_ros1, write_rosbag2

FRAMES = noise_frames(30)
BAGS = {
    "rosbag2 mcap": lambda folder: write_rosbag2(folder / "bag", FRAMES),
    "rosbag2 sqlite": lambda folder: write_rosbag2(folder / "bag", FRAMES, "sqlite3"),
    "rosbag2 zstd messages": lambda folder: write_rosbag2(folder / "bag", FRAMES, "sqlite3", "message"),
    "rosbag2 zstd mcap file": lambda folder: write_rosbag2(folder / "bag", FRAMES, "mcap", "file"),
    "rosbag2 zstd sqlite file": lambda folder: write_rosbag2(folder / "bag", FRAMES, "sqlite3", "file"),
    "ros1": lambda folder: write_ros1(folder / "flight.bag", FRAMES),
    "ros1 bz2": lambda folder: write_ros1(folder / "flight.bag", FRAMES, "bz2"),
    "ros1 lz4": lambda folder: write_ros1(folder / "flight.bag", FRAMES, "lz4"),
    "mcap zstd": lambda folder: write_mcap(folder / "FLIGHT.MCAP", FRAMES),
    "mcap lz4": lambda folder: write_mcap(folder / "flight.mcap", FRAMES, compression="lz4"),
    "mcap unchunked": lambda folder: write_mcap(folder / "flight.mcap", FRAMES, chunked=False),
    "mcap of ros1": lambda folder: write_mcap(folder / "flight.mcap", FRAMES, ros1=True),
}


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "vol d'été #1?"
    path.mkdir()
    return path


def assert_is_start_of_the_flight(frames):
    for got, sent in zip(frames, FRAMES[: len(frames)], strict=True):
        assert (got.stamp, got.frame_id) == (sent.stamp, "camera")
        np.testing.assert_array_equal(got.image, sent.image)


@pytest.mark.parametrize("kind", BAGS)
def test_every_kind_of_bag_gives_every_frame(kind, tmp_path, folder):
    made = BAGS[kind](tmp_path)
    source = open_source(shutil.move(made, folder))
    frames = list(source)
    assert (len(frames), source.length, source.warnings) == (30, 30, [])
    assert_is_start_of_the_flight(frames)


@pytest.mark.parametrize("share", [0.55, 0.8123, 0.93])
@pytest.mark.parametrize("kind", BAGS)
def test_a_truncated_bag_gives_its_whole_frames_and_says_so(kind, share, tmp_path):
    path = BAGS[kind](tmp_path)
    (file,) = storage_files(path)
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * share)])
    source = open_source(path)
    frames = list(source)
    assert share * 30 - 9 <= len(frames) < 30  # a compressed block is lost whole
    assert "cut" in source.warnings[0]
    assert_is_start_of_the_flight(frames)


def test_split_files_play_in_number_order_and_a_missing_one_is_reported(tmp_path):
    bag = write_rosbag2(tmp_path / "bag", FRAMES)
    storage_files(bag)[0].unlink()
    for part in range(15):
        write_mcap(bag / f"bag_{part}.mcap", FRAMES[2 * part : 2 * part + 2])
    assert_is_start_of_the_flight(list(open_source(bag)))
    (bag / "bag_14.mcap").unlink()
    source = open_source(bag)
    assert len(list(source)) == 28
    assert "lists 30 messages" in source.warnings[0]


def test_several_image_topics_are_listed(tmp_path):
    bag = write_rosbag2(tmp_path / "bag", FRAMES[:2], topics=("/left/image", "/right/image"))
    for topic in ("", "/rear/image"):
        with pytest.raises(SourceError, match=r"--topic:\s+/left/image \(2 frames\)\s+/right/image"):
            open_source(bag, topic)
    assert [frame.source for frame in open_source(bag, "right/image")] == ["/right/image"] * 2


@pytest.mark.parametrize("name", ["a.mcap", "a.bag", "a.db3", "a.mp4", "a.jpg", "a.txt"])
@pytest.mark.parametrize("content", [b"", b"not what its name says" * 9])
def test_a_wrong_file_is_never_silently_empty(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SourceError, match=name):
        list(open_source(tmp_path / name))


def test_rosbag2s_own_bags_hold_what_their_files_say(shared_data):
    bags = sorted(path.parent for path in shared_data.glob("bags/rosbag2/*/*/metadata.yaml"))
    assert len(bags) > 10
    for path in bags:
        bag = Bag(path, lambda _: None)
        counts = {name: sum(1 for _ in bag.messages([name])) for name in bag.topics}
        assert counts == {name: topic.messages for name, topic in bag.topics.items()}
        assert any(counts.values()) or path.name == "empty_bag"
        with pytest.raises(SourceError, match="no image messages"):
            open_source(path)


def test_a_real_ros1_drone_bag(shared_data):
    source = open_source(shared_data / "bags/ros1/tiny_svo.bag")
    frames = list(source)
    assert len(frames) == source.length > 5
    assert frames[0].image.ndim == 2 and frames[0].stamp < frames[-1].stamp


def test_a_folder_is_read_in_number_order_past_bad_and_hidden_files(folder):
    (folder / "b").mkdir()
    for name in ("f10.PNG", "f2.png", "b/é 1.JPG"):
        (folder / name).write_bytes(cv2.imencode(".png", FRAMES[0].image)[1])
    for name in ("._f2.png", "f3.jpg", "notes.txt"):
        (folder / name).write_text("no image")
    source = open_source(folder)
    assert [frame.source for frame in source] == ["b/é 1.JPG", "f2.png", "f10.PNG"]
    assert len(source.warnings) == 1 and "f3.jpg" in source.warnings[0]


def test_a_video_keeps_its_timing_and_colour(folder):
    times = [0, 40, 80, 200, 240]
    writer = VideoWriter(folder / "clip.mp4")
    for time in times:
        writer.write(np.full((49, 65, 3), (40, 120, 220), np.uint8), time * 10**6)
    writer.close()
    frames = list(open_source(folder / "clip.mp4"))
    assert [frame.stamp for frame in frames] == [time * 10**6 for time in times]
    np.testing.assert_allclose(frames[-1].image[24, 32], (40, 120, 220), atol=8)


@given(st.integers(0, 500), st.integers(2, 20))
def test_a_sample_is_bounded_and_evenly_spread(length, half):
    sample = EvenSample(2 * half)
    for number in range(length):
        if sample.wants_next():
            sample.items.append(number)
    assert min(length, half) <= len(sample.items) <= 2 * half
    if length > 1:
        assert sample.items == list(range(0, length, sample.items[1]))
