"""CSV, with every sighting: also those that have no position."""

import csv
import io
import re

from keensight.geo.maps.content import COLUMNS, REVIEW_COLUMNS, MapContent


def encode(content: MapContent) -> bytes:
    text = io.StringIO()
    is_reviewed = any(name in row for row in content.rows for name in REVIEW_COLUMNS)
    writer = csv.DictWriter(text, [*COLUMNS, *REVIEW_COLUMNS] if is_reviewed else COLUMNS)
    writer.writeheader()
    writer.writerows(
        row | {name: _as_text(row[name]) for name in row.keys() & {"source", "note"}} for row in content.rows
    )
    return text.getvalue().encode(errors="replace")


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return re.sub(r"^(?=[\s=+\-@])", "'", cell)
