"""A place in the notations that ground teams and aircraft use."""

from contextlib import suppress

import mgrs

_GRID = mgrs.MGRS()


def notations(latitude: float, longitude: float) -> dict[str, str]:
    """By name. Near the poles there is no UTM."""
    written = {
        "Degrees": f"{latitude:.6f}, {longitude:.6f}",
        "Degrees and minutes": f"{_minutes(latitude, 'NS')} {_minutes(longitude, 'EW')}",
    }
    reference = _GRID.toMGRS(latitude, longitude)
    with suppress(mgrs.core.MGRSError):
        zone, _, easting, northing = _GRID.MGRSToUTM(reference)
        written["UTM"] = f"{zone}{reference[2]} {easting:.0f} {northing:.0f}"
    written["MGRS"] = f"{reference[:-12]} {reference[-12:-10]} {reference[-10:-5]} {reference[-5:]}"
    return written


def _minutes(degrees: float, sides: str) -> str:
    whole, thousandths = divmod(round(abs(degrees) * 60_000), 60_000)
    return f"{sides[degrees < 0]} {whole}° {thousandths / 1000:06.3f}'"
