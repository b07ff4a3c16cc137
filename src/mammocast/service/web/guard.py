"""The token, checked before any of a request's body is read, and the audit of every request that needs it."""

import hmac
import time
from collections import Counter
from dataclasses import dataclass, field

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mammocast.service.state import Service

COOKIE = "mammocast"
MAX_REFUSALS_A_MINUTE = 300
# All other paths need the token, whether they exist or not.
OPEN_PATHS = ("/health", "/metrics", "/docs", "/openapi.json", "/sign-in")
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": (
        "default-src 'none'; img-src 'self' data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'; "
        "connect-src 'self'; form-action 'self'; frame-ancestors 'none'"
    ),
}


def cookie_for(token: str) -> str:
    """Not the token itself, since a browser shows its cookies to every port of a host."""
    return hmac.new(token.encode(), b"browser", "sha256").hexdigest()


def is_same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def caller(request: Request) -> str:
    return request.client.host if request.client else ""


@dataclass
class Guard:
    app: ASGIApp
    service: Service
    _refusals: Counter[str] = field(default_factory=Counter)
    _minute: float = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request, is_open = Request(scope), scope["path"] in OPEN_PATHS

        if (minute := time.monotonic() // 60) != self._minute:
            self._minute, self._refusals = minute, Counter()
        if self._refusals[caller(request)] >= MAX_REFUSALS_A_MINUTE:  # a guesser, who would also fill the log
            too_many = JSONResponse({"detail": "Too many wrong tokens."}, 429, {"Retry-After": "60"})
            return await too_many(scope, receive, send)

        async def answer(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
                self._refusals[caller(request)] += not is_trusted and message["status"] in (401, 307)
                if not is_open and not (message["status"] == 200 and scope["path"].endswith(".jpg")):
                    facts = {"by": caller(request), "method": request.method, "status": message["status"]}
                    self.service.audit.record("request", path=scope["path"], **facts)
            await send(message)

        is_trusted = self._is_trusted(request)
        handler = self.app if is_open or is_trusted else _refusal(request)
        return await handler(scope, receive, answer)

    def _is_trusted(self, request: Request) -> bool:
        token = self.service.settings.token
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return is_same(given.strip(), token)
        # Another site can make a browser send its cookie, but not a header of our choosing.
        is_ours = request.method == "GET" or "X-Requested-With" in request.headers
        return is_ours and is_same(request.cookies.get(COOKIE, ""), cookie_for(token))


def _refusal(request: Request) -> Response:
    if request.method == "GET" and "text/html" in request.headers.get("Accept", ""):
        return RedirectResponse("/sign-in", 307)
    message = "Send the service's token as the header Authorization: Bearer TOKEN."
    return JSONResponse({"detail": message}, 401, {"WWW-Authenticate": "Bearer"})
