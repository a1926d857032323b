"""Self-contained HTML pages. Every value is escaped, and a page may load nothing from elsewhere."""

import hashlib
from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2

from keensight.io.atomic import atomic
from keensight.report.drawing import colour_of

REPORT = "report.html"
METRICS = "metrics.json"


def write_page(path: Path, template: str, **values: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("keensight.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["embed"] = lambda data, kind: f"data:{kind};base64,{b64encode(data).decode()}"
    environment.filters["in_base64"] = _in_base64
    environment.filters["colour"] = lambda label: "#" + bytes(colour_of(label)).hex()
    # The page's policy lets this one script run, and no other.
    script = (Path(__file__).parent / "templates/marks.js").read_text(encoding="utf-8")
    values |= {
        "marks_script": script,
        "marks_hash": f"sha256-{b64encode(hashlib.sha256(script.encode()).digest()).decode()}",
    }
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", errors="replace") as page:
        page.writelines(environment.get_template(template).generate(values))


def _in_base64(path: Path) -> Iterator[str]:
    """Piece by piece, so that a long video takes no memory."""
    with path.open("rb") as file:
        while piece := file.read(3 << 16):
            yield b64encode(piece).decode()
