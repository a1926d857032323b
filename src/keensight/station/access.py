"""Who may use the station: this machine's own page, or over the network, whoever has the token."""

import ipaddress
import os
import secrets
from contextlib import suppress

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from platformdirs import user_data_path

_COOKIE = "keensight-station"
_HEADERS = {
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "strict-origin",
}


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def own_token() -> str:
    """It is kept, so that browsers carry on when the station is started again."""
    path = user_data_path("keensight", ensure_exists=True) / "station-token"
    if not path.exists() or not path.read_text().strip():
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
            file.write(secrets.token_urlsafe(18))
    return path.read_text().strip()


def guard(token: str) -> Middleware:
    """With no token, only this machine's own names are answered, so that another site cannot pose as it."""

    def is_token(text: str) -> bool:
        return secrets.compare_digest(text.encode(errors="replace"), token.encode())

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not token and not is_loopback(request.url.host or ""):
            raise web.HTTPForbidden(
                text="This station serves only its own machine. Start it with --listen 0.0.0.0:8765."
            )
        is_page = request.path == "/" and request.method == "GET"
        origin = request.headers.get("Origin", f"http://{request.host}")
        site = request.headers.get("Sec-Fetch-Site", "none")
        if not is_page and (origin != f"http://{request.host}" or site not in ("none", "same-origin")):
            raise web.HTTPForbidden(text="Other pages cannot use the station.")
        if request.method == "POST" and request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType(text="Send JSON.")
        brings_token = bool(token) and is_page and is_token(request.query.get("token", ""))
        if token and not brings_token and not is_token(request.cookies.get(_COOKIE, "")):
            raise web.HTTPUnauthorized(text="Open the address that the station has printed, with its token.")
        response = await handler(request)
        response.headers.update(_HEADERS)
        if brings_token:
            response.set_cookie(_COOKIE, token, httponly=True, samesite="Strict")
        return response

    return check
