"""CSV, with every sighting: also those that have no position."""

import csv
import io
import re

from keensight.geo.maps.content import COLUMNS, MapContent


def encode(content: MapContent) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS)
    writer.writeheader()
    writer.writerows(row | {"source": _as_text(row["source"])} for row in content.rows)
    return text.getvalue().encode(errors="replace")


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return re.sub(r"^(?=[\s=+\-@])", "'", cell)
