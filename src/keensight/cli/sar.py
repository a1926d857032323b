"""`keensight sar`"""

import argparse
from contextlib import closing

from keensight.cli.detect import add_source_arguments, announced, process
from keensight.cli.flags import add_flags, read_flags
from keensight.errors import require_extra
from keensight.geo.sightings import Sightings
from keensight.io.files import readable
from keensight.report.results import OutputSettings, Results
from keensight.sar import autoencoder
from keensight.sar.captures import open_search_source
from keensight.sar.search import Search
from keensight.sar.settings import SearchSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser, "A bag, a video, an image, a folder, or capture folders.")
    add_flags(parser, SearchSettings, "localiser")
    add_flags(parser, OutputSettings, "results")


def run(options: argparse.Namespace) -> None:
    settings, outputs = read_flags(options, SearchSettings), read_flags(options, OutputSettings)
    source = open_search_source(options.source, options.topic, fov=settings.fov, distance=settings.focus)
    job = settings.given() | {"topic": options.topic}
    with announced(Results(options.out, source, outputs, "image to boxes", job, search=True)) as results:
        if settings.method == "autoencoder" and not settings.autoencoder:
            require_extra("train", "Training an autoencoder (a trained one, given with --autoencoder, runs as it is)")
            from keensight.sar.autoencoder_training import train_autoencoder

            path = results.folder.work / autoencoder.FILE
            footage = open_search_source(options.source, options.topic, fov=settings.fov, distance=settings.focus)
            train_autoencoder(footage, path, settings)
            print(f"Wrote {readable(options.out / autoencoder.FILE)}")
            settings = settings.changed(autoencoder=str(path))
        with closing(Sightings(results.journal)) as sightings:
            search = Search(settings, sightings)
            process(source, search, "sar/detections", search.localiser.description, results)
