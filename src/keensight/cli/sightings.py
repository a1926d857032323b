"""`keensight sightings`"""

import argparse
import logging
from pathlib import Path

from keensight.geo import maps
from keensight.io.files import readable, user_path
from keensight.io.outputs import OutputFolder
from keensight.report.page import REPORT, write_page
from keensight.report.search import write_search
from keensight.sar.journal import JOURNAL
from keensight.sar.journal_reader import find_journals, read_journal

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "journals", type=user_path, nargs="+", metavar="JOURNAL", help=f"A {JOURNAL}, whole or not, or its folder."
    )
    parser.add_argument("--out", type=user_path, required=True, metavar="DIR", help="Folder for the maps and report.")
    parser.add_argument("--overwrite", action="store_true", help="Replace those that are already in DIR.")


def run(options: argparse.Namespace) -> None:
    journals: list[Path] = [journal for path in options.journals for journal in find_journals(path)]
    record = read_journal(*journals)
    if len(journals) > len(options.journals):
        record.warnings.append("A search was cut off while it was replacing another. The sightings of both are here.")
    names = (*maps.FILES, REPORT)
    with OutputFolder(options.out, "sightings", names, overwrite=options.overwrite, inputs=journals) as folder:
        folder.check(identity=journals)
        folder.begin(journals)
        source = ", ".join(readable(journal.name) for journal in journals)
        flights = list(dict.fromkeys(journal.parent for journal in journals))
        search = write_search(record, folder.work, flights, flights)
        write_page(folder.work / REPORT, "sightings.html", source=source, warnings=record.warnings, search=search)
        folder.commit()
    for warning in record.warnings:
        log.warning("%s", warning)
    print(f"{len(record.sightings)} sightings.\nReport: {readable((options.out / REPORT).absolute())}")
