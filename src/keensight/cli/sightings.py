"""`keensight sightings`"""

import argparse
from pathlib import Path

from keensight.geo import maps
from keensight.geo.journal import JOURNAL, read_journal
from keensight.io.files import readable, refuse_existing
from keensight.report.page import write_page
from keensight.report.search import write_search


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("journal", type=Path, metavar="JOURNAL", help=f"A {JOURNAL}, whole or cut short.")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="Folder for the maps and the report.")
    parser.add_argument("--overwrite", action="store_true", help="Replace those that are already in DIR.")


def run(options: argparse.Namespace) -> None:
    journal = options.journal / JOURNAL if options.journal.is_dir() else options.journal
    record, report = read_journal(journal), options.out / "report.html"
    refuse_existing([report, *(options.out / name for name in maps.FILES)], overwrite=options.overwrite)
    write_page(report, "sightings.html", source=readable(journal.name), search=write_search(record, options.out))
    print(f"{len(record.sightings)} sightings.\nReport: {readable(report.absolute())}")
