"""Each stated limit refuses, without doing the work first."""

import tracemalloc
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
import zstandard

from keensight import Detections, KeensightError, open_source
from keensight.io.ros import cdr, msg_types
from keensight.io.ros.detections import decode_detections, encode_detections
from keensight.io.yaml_files import read_yaml
from tests.support import bags
from tests.support.programs import KEENSIGHT, measured, read_results


@contextmanager
def refused_cheaply(message, most=50 << 20):
    tracemalloc.start()
    try:
        with pytest.raises(KeensightError, match=message):
            yield
        assert tracemalloc.get_traced_memory()[1] < most
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def bomb():
    """Over a gigabyte of zeros in a few kilobytes."""
    packer, block = zstandard.ZstdCompressor(1).compressobj(size=1100 << 20), bytes(100 << 20)
    return b"".join([*(packer.compress(block) for _ in range(11)), packer.flush()])


@pytest.mark.parametrize(
    "text",
    [
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
        "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n},' * 9}]}}\n" for n in range(12)),
        "&loop [*loop]",
        "- " * 3000,
        "#" * (2 << 20),
    ],
    ids=["aliases", "merges", "a cycle", "depth", "size"],
)
def test_a_config_cannot_explode(text, tmp_path):
    (tmp_path / "a.yaml").write_text(text)
    with refused_cheaply("expands to over|not valid YAML|larger than 1 MiB"):
        read_yaml(tmp_path / "a.yaml")


def test_a_message_of_too_many_boxes_or_bytes_is_refused():
    crowd = Detections(np.ones((10_001, 4)), np.ones(10_001), np.full(10_001, "car", object))
    with pytest.raises(KeensightError, match="over 10,000 boxes"):
        decode_detections(encode_detections(crowd, 0, ""))
    with refused_cheaply("over the limit of 8 MiB"):
        cdr.decode(bytes(9 << 20), msg_types.DETECTIONS)


def test_a_compressed_message_cannot_explode(bomb, tmp_path, monkeypatch):
    monkeypatch.setattr(bags, "encode_image", lambda _: bomb)
    path = bags.write_mcap(tmp_path / "a.mcap", bags.noise_frames(1), compression="none")
    with refused_cheaply("over the limit of 1 GiB"):
        list(open_source(path))


def test_a_chunk_cannot_explode(bomb, tmp_path, monkeypatch):
    monkeypatch.setattr(zstandard, "ZstdCompressor", lambda **_: SimpleNamespace(compress=lambda _: bomb))
    with refused_cheaply("damaged"):
        list(open_source(bags.write_mcap(tmp_path / "a.mcap", bags.noise_frames(1))))


def test_a_compressed_file_cannot_fill_the_disk(bomb, tmp_path, monkeypatch):
    monkeypatch.setattr("keensight.io.bags.bag.MAX_RECORD_BYTES", 1 << 20)
    (tmp_path / "a.db3.zstd").write_bytes(bomb)
    with refused_cheaply("over 200 times its size"):
        open_source(tmp_path / "a.db3.zstd")


def test_a_video_of_huge_frames_is_refused_unread(tmp_path):
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W12000 H12000 F25:1 Cmono\nFRAME\n")
    with refused_cheaply("the limit is 128 megapixels"):
        open_source(tmp_path / "a.y4m")


@pytest.mark.slow
def test_a_bag_ten_times_as_long_takes_no_more_memory(tmp_path):
    peaks = []
    for count in (2, 100, 1000):  # the first fills the cache
        bag = bags.write_rosbag2(tmp_path / f"bag{count}", bags.noise_frames(count, (320, 240)))
        peaks.append(measured(*KEENSIGHT, "detect", bag, "--imgsz", 64, "--out", tmp_path / str(count))[1])
        assert len(read_results(tmp_path / str(count))) == count
    assert peaks[2] < 1.05 * peaks[1]
