"""What a report shows of a search: the ranked sightings, and a map in metres with north up."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from keensight.core.arrays import Array
from keensight.geo.enu import EnuOrigin
from keensight.geo.maps import write_maps
from keensight.geo.maps.content import MapContent, ellipse_outline
from keensight.sar.journal_reader import JournalContents

SHOWN = 300
_SIDE = 1000  # the map's width, in its own units


def write_search(record: JournalContents, folder: Path) -> dict[str, Any]:
    """Writes the map files, and gives the values for a page."""
    content = MapContent.of(record.sightings, record.views)
    write_maps(content, folder)
    rows = content.rows[:SHOWN]
    return {
        "total": len(record.sightings),
        "cards": [row | {"crop": sighting["crop"]} for row, sighting in zip(rows, record.sightings, strict=False)],
        # As text, since JavaScript would round a stamp.
        "rows": [row | {name: str(row[name]) for name in ("stamp", "first_stamp")} for row in rows],
        "key": hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:16],
        "map": _map([row for row in rows if "latitude" in row], content),
    }


def _map(rows: list[dict[str, Any]], content: MapContent) -> dict[str, Any] | None:
    track = np.array(content.track).reshape(-1, 2)
    rings = [ring for polygon in content.area for ring in polygon]
    ellipses = [ellipse_outline(row) for row in rows]
    everything = np.concatenate([track, *rings, *ellipses])
    if not len(everything):
        return None
    origin = EnuOrigin(everything[0, 0], everything[0, 1])
    metres = origin.to_enu(*everything.T)
    low, high = metres.min(axis=0), metres.max(axis=0)
    scale = 0.9 * _SIDE / max(high[0] - low[0], 1.4 * (high[1] - low[1]), 20)
    height = round(scale * (high[1] - low[1]) + 0.12 * _SIDE)

    def drawn(places: Array) -> Array:
        return (origin.to_enu(*places.T) - (low + high) / 2) * (scale, -scale) + (_SIDE / 2, height / 2)

    def path(places: Array) -> str:
        return "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in drawn(places)) if len(places) else ""

    bar = 10 ** np.floor(np.log10(_SIDE / 4 / scale))
    return {
        "width": _SIDE,
        "height": height,
        "track": path(track),
        "area": "".join(path(ring) + "Z" for ring in rings),
        "pins": [
            {
                "id": row["id"],
                "ellipse": path(ellipse),
                "at": drawn(np.array([row["latitude"], row["longitude"]])).round(1),
            }
            for row, ellipse in zip(rows, ellipses, strict=True)
        ][::-1],
        "bar": {"metres": f"{bar:g}", "length": round(bar * scale)},
    }
