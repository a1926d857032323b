"""HTML pages that need no other file. Every value is escaped, and a page runs only its own script."""

import hashlib
import re
from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup
from xstatic.pkg import leaflet

from keensight.io.atomic import atomic
from keensight.report.drawing import colour_of

REPORT = "report.html"
METRICS = "metrics.json"
_TEMPLATES = Path(__file__).parent / "templates"
_REVIEW = ("dom.js", "search_map.js", "queue.js", "sheets.js", "review.js")


def write_page(path: Path, template: str, **values: Any) -> None:
    """With `search`, the data of one, the page lets its reader review it."""
    if values.get("search"):
        values |= review_assets(_TEMPLATES / "offline.js")
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", errors="replace") as page:
        page.writelines(environment().get_template(template).generate(values))


def environment(*other_folders: Path) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([_TEMPLATES, *other_folders]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["embed"] = lambda data, kind: f"data:{kind};base64,{b64encode(data).decode()}"
    templates.filters["in_base64"] = _in_base64
    templates.filters["colour"] = lambda label: "#" + bytes(colour_of(label)).hex()
    templates.globals |= {"script": "", "script_source": "'none'", "style": "", "may_load": ""}
    return templates


def review_assets(*own_scripts: Path) -> dict[str, str]:
    """Leaflet, and the map and the queue that the report and the station share."""
    library = Path(leaflet.BASE_DIR)
    files = [library / "leaflet.js", *(_TEMPLATES / name for name in _REVIEW), *own_scripts]
    script = re.sub(r"//# sourceMappingURL.*", "", "\n".join(file.read_text(encoding="utf-8") for file in files))
    style = "".join(file.read_text(encoding="utf-8") for file in (library / "leaflet.css", _TEMPLATES / "review.css"))
    digest = b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return {"script": Markup(script), "script_source": f"'sha256-{digest}'", "style": Markup(style)}


def _in_base64(path: Path) -> Iterator[str]:
    """Piece by piece, so that a long video takes no memory."""
    with path.open("rb") as file:
        while piece := file.read(3 << 16):
            yield b64encode(piece).decode()
