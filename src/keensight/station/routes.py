"""What the station's page can ask for."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, Field, ValidationError

from keensight.core.errors import KeensightError, explained
from keensight.geo.maps import SUFFIXES
from keensight.geo.notations import notations
from keensight.io.files import readable
from keensight.io.sampling import spread
from keensight.report.page import environment, review_assets
from keensight.sar.marks import CHANGES, read_exported
from keensight.station import exports
from keensight.station.backgrounds import Background, flight_tile, open_background
from keensight.station.flight import Flight
from keensight.station.live import LiveView
from keensight.station.search import Search

_PAGE = Path(__file__).parent / "page"
_LONGEST_WAIT_S = 0.3
_MOST_VIEWS = 8
_MOST_WARNINGS = 200
_TILE = r"{zoom:\d\d?}/{x:\d{1,8}}/{y:\d{1,8}}"
_FRAME = r"{flight:\d{1,4}}/{number:\d{1,9}}"


class _Spot(BaseModel):
    """In shares of the frame's width and height."""

    x: float = Field(ge=0, le=1)
    y: float = Field(ge=0, le=1)


@web.middleware
async def explain_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except LookupError:
        raise web.HTTPNotFound(text="This search has no such thing.") from None
    except (ValidationError, json.JSONDecodeError, UnicodeError):
        raise web.HTTPBadRequest(text="The station does not understand that request.") from None
    except KeensightError as error:
        raise web.HTTPBadRequest(text=readable(str(error))) from None
    except OSError as error:
        raise web.HTTPInsufficientStorage(text=readable(explained(error))) from None


class Routes:
    def __init__(self, search: Search, live: LiveView | None, background: str, alert_score: float) -> None:
        self.changed = asyncio.Event()
        self.failure = ""
        """Why the search's files cannot be followed."""
        self._search = search
        self._live = live
        is_online = background.lower().startswith(("http://", "https://"))
        self._background: Background | None = open_background(background) if background and not is_online else None
        self._page = self._render(background if is_online else "", alert_score)

    def table(self) -> list[web.RouteDef]:
        return [
            web.get("/", self._show_page),
            web.get("/changes", self._changes),
            web.post("/marks", self._mark),
            web.post("/import", self._import),
            web.get("/sightings/{key}", self._details),
            web.get("/sightings/{key}/crop", self._crop),
            web.get(r"/sightings/{key}/views/{number:\d{1,9}}", self._view),
            web.get("/sightings/{key}/surroundings", self._surroundings),
            web.get(f"/frames/{_FRAME}", self._frame),
            web.get(f"/frames/{_FRAME}/picture", self._frame_picture),
            web.post(f"/frames/{_FRAME}/people", self._add_person),
            web.get(f"/tiles/flight/{_TILE}", self._flight_tile),
            web.get(f"/tiles/background/{_TILE}", self._background_tile),
            web.get("/live", self._live_picture),
            web.get(f"/export/{{choice}}.{{suffix:{'|'.join(SUFFIXES)}}}", self._export),
        ]

    def _render(self, online: str, alert_score: float) -> str:
        options: dict[str, Any] = {"alertScore": alert_score, "isLive": bool(self._live)}
        may_load = "'self'"
        if online:
            options["background"] = {"url": online, "zoom": 19}
            may_load += " {0.scheme}://{0.netloc}".format(urlsplit(online.replace("{s}", "*")))
        elif self._background:
            options["background"] = {"url": "tiles/background/{z}/{x}/{y}", "zoom": self._background.deepest_zoom}
        names = [readable(flight.folder.resolve().name) for flight in self._search.flights]
        assets = review_assets(*(_PAGE / name for name in ("outbox.js", "frame_viewer.js", "live.js", "station.js")))
        return (
            environment(_PAGE)
            .get_template("station.html")
            .render(assets, names=names, options=options, may_load=may_load)
        )

    async def _show_page(self, _: web.Request) -> web.Response:
        return web.Response(text=self._page, content_type="text/html")

    async def _changes(self, request: web.Request) -> web.Response:
        """It waits a little for news, and so is also the page's heartbeat."""
        search = self._search
        version = request.query.get("since", "")
        since = int(version) if version.isdecimal() and request.query.get("epoch") == search.epoch else 0
        if since == search.version:
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self.changed.wait(), _LONGEST_WAIT_S)
        warnings = search.warnings
        return web.json_response(
            search.changes(since if request.query.get("epoch") == search.epoch else 0)
            | {
                "live": self._live and self._live.status(),
                "failure": self.failure,
                "warnings": [readable(each) for each in warnings[:_MOST_WARNINGS]],
                "warningCount": len(warnings),
                "frames": [len(flight.frames) for flight in search.flights],
                "keyFrames": sum(len(flight.frames.key_frames) for flight in search.flights),
            }
        )

    async def _mark(self, request: web.Request) -> web.Response:
        unknown = self._search.mark(CHANGES.validate_json(await request.read()))
        return web.json_response({"unknown": unknown, "version": self._search.version})

    async def _import(self, request: web.Request) -> web.Response:
        flights = self._search.flights
        own = [each for flight in flights for each in (*flight.journal.sightings, *flight.marks.added.values())]
        changes, unmatched = read_exported(str(await request.json()), own)
        self._search.mark(changes)
        return web.json_response({"taken": len(changes), "unmatched": unmatched})

    async def _details(self, request: web.Request) -> web.Response:
        flight, sighting = self._search.source_of(request.match_info["key"])
        views = [{"frame": number, "box": box} for number, box in spread(flight.views_of(sighting), _MOST_VIEWS)]
        details = {"flight": self._search.flights.index(flight), "views": views}
        if position := sighting.get("position"):
            details["notations"] = notations(position["latitude"], position["longitude"])
            details["surroundings"] = f"sightings/{sighting['key']}/surroundings"
        return web.json_response(details)

    async def _crop(self, request: web.Request) -> web.Response:
        return _picture(self._search.sighting(request.match_info["key"])["crop"], lasts=True)

    async def _view(self, request: web.Request) -> web.Response:
        flight, sighting = self._search.source_of(request.match_info["key"])
        number = int(request.match_info["number"])
        return _picture(await _aside(flight.crop, number, dict(flight.views_of(sighting))[number]), lasts=True)

    async def _surroundings(self, request: web.Request) -> web.Response:
        sighting = self._search.sighting(request.match_info["key"])
        return _picture(await _aside(exports.surroundings, sighting, self._search.key_frames))

    async def _frame(self, request: web.Request) -> web.Response:
        flight, number = self._frame_in(request)
        line = flight.frames.line(number)
        keys = {each["id"]: each["key"] for each in flight.journal.sightings}
        hits = [{"box": hit["box"], "key": keys.get(hit.get("sighting"))} for hit in line["detections"]]
        hits += [
            {"box": each["box"], "key": key} for key, each in flight.marks.added.items() if each["frame"] == number
        ]
        return web.json_response({"source": line["source"], "hits": hits})

    async def _frame_picture(self, request: web.Request) -> web.Response:
        flight, number = self._frame_in(request)
        return _picture(await _aside(flight.frames.pictures.jpeg, number), lasts=True)

    async def _add_person(self, request: web.Request) -> web.Response:
        flight, number = self._frame_in(request)
        spot = _Spot.model_validate_json(await request.read())
        key = await _aside(flight.add_person, number, spot.x, spot.y)
        self._search.update(frames=False)
        return web.json_response({"key": key})

    async def _flight_tile(self, request: web.Request) -> web.Response:
        return _picture(await _aside(flight_tile, self._search.key_frames, *_tile_in(request)), "image/png", lasts=True)

    async def _background_tile(self, request: web.Request) -> web.Response:
        tile = await _aside(self._background.tile, *_tile_in(request)) if self._background else b""
        return _picture(tile, "image/png")

    async def _live_picture(self, _: web.Request) -> web.Response:
        return _picture(await _aside(self._live.picture) if self._live else b"")

    async def _export(self, request: web.Request) -> web.Response:
        choice, suffix = request.match_info["choice"], request.match_info["suffix"]
        data = await _aside(exports.export, self._search.sightings(), self._search.ground, choice, suffix)
        return web.Response(body=data, headers={"Content-Disposition": f'attachment; filename="{choice}.{suffix}"'})

    def _frame_in(self, request: web.Request) -> tuple[Flight, int]:
        flight = self._search.flights[int(request.match_info["flight"])]
        return flight, range(len(flight.frames))[int(request.match_info["number"])]


def _tile_in(request: web.Request) -> list[int]:
    zoom, x, y = (int(request.match_info[name]) for name in ("zoom", "x", "y"))
    return [range(25)[zoom], range(2**zoom)[x], range(2**zoom)[y]]


def _aside(work: Callable[..., Any], *arguments: Any) -> Awaitable[Any]:
    """On another thread, so that marks and alerts do not wait for it."""
    return asyncio.get_running_loop().run_in_executor(None, partial(work, *arguments))


def _picture(data: bytes | None, kind: str = "image/jpeg", *, lasts: bool = False) -> web.Response:
    """One that `lasts` has all that it depends on in its address."""
    if not data:
        return web.Response(status=204)
    return web.Response(
        body=data, content_type=kind, headers={"Cache-Control": "private, max-age=3600" if lasts else "no-store"}
    )
