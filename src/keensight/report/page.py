"""Self-contained HTML pages. Every value is escaped, and a page may load nothing from elsewhere."""

import hashlib
from base64 import b64encode
from pathlib import Path
from typing import Any

import jinja2

from keensight.io.files import write_atomically
from keensight.report.drawing import colour_of


def write_page(path: Path, template: str, **values: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("keensight.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["embed"] = lambda data, kind: f"data:{kind};base64,{b64encode(data).decode()}"
    environment.filters["colour"] = lambda label: "#" + bytes(colour_of(label)).hex()
    # The page's policy lets this one script run, and no other.
    script = (Path(__file__).parent / "templates/marks.js").read_text(encoding="utf-8")
    values |= {
        "marks_script": script,
        "marks_hash": f"sha256-{b64encode(hashlib.sha256(script.encode()).digest()).decode()}",
    }
    write_atomically(path, environment.get_template(template).render(values).encode(errors="replace"))
