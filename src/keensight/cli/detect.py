"""`keensight detect`"""

import argparse
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tqdm import tqdm

from keensight.cli.flags import add_flags, read_flags
from keensight.detect.settings import StreamSettings
from keensight.detect.stream import DetectorStream, Stream, load_detector
from keensight.io.files import readable
from keensight.io.sources import Source, open_source
from keensight.report.results import OutputSettings, Results


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser, "A bag, a video, an image or a folder.")
    add_flags(parser, StreamSettings, "detector", skip=["warmup"])
    add_flags(parser, OutputSettings, "results")


def add_source_arguments(parser: argparse.ArgumentParser, kinds: str) -> None:
    parser.add_argument("source", metavar="SOURCE", help=kinds)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="Folder for the results.")
    parser.add_argument("--topic", default="", help="The bag's image topic, where it has several.")


def run(options: argparse.Namespace) -> None:
    settings = read_flags(options, StreamSettings).changed(warmup=())
    source = open_source(options.source, options.topic)
    with announced(Results(options.out, source, read_flags(options, OutputSettings), "image to boxes")) as results:
        detector = load_detector(settings)
        process(source, DetectorStream(detector, settings), "detections", detector.description, results)


def process(source: Source, stream: Stream, topic: str, description: str, results: Results) -> None:
    results.model, results.scorecards = description, {topic: stream.scorecard}
    for frame in tqdm(source, total=source.length, unit="frame", mininterval=0.5):
        start = time.perf_counter()
        found = stream(frame)
        results.add(frame, {topic: found}, time.perf_counter() - start)


@contextmanager
def announced(results: Results) -> Iterator[Results]:
    """Say where the results are, even if the run ends early."""
    try:
        with results:
            yield results
    finally:
        if results.summary.frames:
            print(f"{results.summary.boxes} detections in {results.summary.frames} frames.")
            for topic, score in results.scores().items():
                print(f"{topic} against ground truth: precision {score['precision']}, recall {score['recall']}.")
            print(f"Report: {readable(results.report.absolute())}")
