"""`keensight detect`"""

import argparse
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from keensight.cli.flags import add_flags, read_flags
from keensight.detect.settings import StreamSettings
from keensight.detect.stream import DetectorStream, Stream, load_detector
from keensight.io.files import readable, user_path
from keensight.io.sources import Source, open_source
from keensight.report.results import OutputSettings, Results

_NOTES_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser, "A bag, a video, an image or a folder.")
    add_flags(parser, StreamSettings, "detector", skip=["warmup"])
    add_flags(parser, OutputSettings, "results")


def add_source_arguments(parser: argparse.ArgumentParser, kinds: str) -> None:
    parser.add_argument("source", metavar="SOURCE", help=kinds)
    parser.add_argument("--out", type=user_path, required=True, metavar="DIR", help="Folder for the results.")
    parser.add_argument("--topic", default="", help="The bag's image topic, where it has several.")


def run(options: argparse.Namespace) -> None:
    settings = read_flags(options, StreamSettings).changed(warmup=())
    source = open_source(options.source, options.topic)
    outputs = read_flags(options, OutputSettings)
    job = settings.given() | {"topic": options.topic}
    with announced(Results(options.out, source, outputs, "image to boxes", job, search=False)) as results:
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
    """Say what was left out and where the results are, even if the run ends early."""
    try:
        with results:
            yield results
    finally:
        if results.summary.frames and not results.is_whole:
            print(
                f"The run did not finish. What it has written so far is in {readable(results.folder.work.absolute())}, "
                "and the same command runs it again."
            )
        elif results.summary.frames:
            print(f"{results.summary.boxes} detections in {results.summary.frames} frames.")
            for topic, score in results.scores().items():
                print(f"{topic} against ground truth: precision {score['precision']}, recall {score['recall']}.")
            for note in results.left_out[:_NOTES_SHOWN]:
                print(f"Note: {readable(note)}")
            if len(results.left_out) > _NOTES_SHOWN:
                print(f"Note: the report names {len(results.left_out) - _NOTES_SHOWN} more things that were left out.")
            print(f"Report: {readable(results.report.absolute())}")
