"""Who is calling. It is checked before any of a request's body is read, and written to the audit log."""

import time
from collections import Counter
from dataclasses import dataclass, field
from urllib.parse import quote, urlencode

from fastapi import HTTPException
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mammocast.reports.html import VIEWS_SCRIPT
from mammocast.service.audit import Caller
from mammocast.service.core import Service
from mammocast.service.people import User
from mammocast.service.web.stalls import body_with_timeout

MAX_REFUSALS_A_MINUTE = 300
# All other paths need a user, whether they exist or not.
OPEN_PATHS = ("/health", "/metrics", "/docs", "/openapi.json", "/sign-in")
PATIENT_ROUTES = "/api/patients/"
# Why a caller is not let in, with the sentence that the sign-in page shows.
REFUSALS = {
    "absent": "",
    "wrong": "That token is wrong, has expired or has been revoked.",
    "ended": "You have been signed out.",
    "expired": "Your session has expired.",
    "revoked": "Your token has been changed or revoked, or has expired.",
    "barred": "Your access has been revoked or has expired. Ask an administrator.",
}
_MAX_REMEMBERED_VIEWS = 10_000
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": (
        "default-src 'none'; img-src 'self' data:; style-src 'unsafe-inline'; "
        "script-src 'self' 'unsafe-inline'; connect-src 'self'; form-action 'self'; frame-ancestors 'none'"
    ),
}


def cookie_name(request: Request) -> str:
    """A browser shares its cookies between all ports of a host, and two services must not share a session."""
    return f"mammocast-{request.scope['server'][1]}"


def caller(request: Request) -> Caller:
    return request.state.caller


def is_for_a_person(request: Request) -> bool:
    return request.method == "GET" and "text/html" in request.headers.get("Accept", "")


def require_admin(request: Request) -> None:
    if not request.state.user.is_admin:
        raise HTTPException(403, "Only an administrator may do this.")


@dataclass
class Guard:
    """Sets `request.state.user`, which is None for a stranger, and `request.state.caller`."""

    app: ASGIApp
    service: Service
    _refusals: Counter[str] = field(default_factory=Counter)
    _minute: float = 0
    _views: set[tuple[Caller, str, bytes]] = field(default_factory=set)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request, is_open = Request(scope), scope["path"] in OPEN_PATHS
        identified, address = self._identify(request), self._address(request)
        user = request.state.user = identified if isinstance(identified, User) else None
        request.state.caller = Caller(address, user.name if user else "")
        is_flooding = request.state.is_flooding = self._refusals_of(address) >= MAX_REFUSALS_A_MINUTE

        async def answer(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
                is_refused = message["status"] == 401 or not (user or is_open)
                self._refusals[address] += is_refused
                if not (is_open or (is_refused and is_flooding)):  # or a stranger could fill the log
                    self._audit(request, message["status"])
            await send(message)

        handler = self.app if user or is_open else _refusal(request, str(identified))
        return await handler(
            scope, body_with_timeout(receive, self.service.settings.limits.stall_seconds), answer
        )

    def _identify(self, request: Request) -> User | str:
        """The user, or one of `REFUSALS`."""
        people, header = self.service.people, self.service.settings.proxy.user_header
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        has_token = scheme.lower() == "bearer"
        if has_token and (user := people.with_token(token.strip())):
            return user
        # Another site can make a browser send its cookies, the proxy's too, but not a header of our choosing.
        if request.method == "GET" or "X-Requested-With" in request.headers:
            names = request.headers.getlist(header) if header and self._is_from_proxy(request) else []
            if len(names) == 1 and names[0]:
                request.state.is_by_proxy = True
                return people.named_by_proxy(names[0]) or "barred"
            if not has_token and (cookie := request.cookies.get(cookie_name(request))):
                return people.with_session(cookie)
        return "wrong" if has_token else "absent"

    def _is_from_proxy(self, request: Request) -> bool:
        return bool(request.client and self.service.settings.proxy.is_at(request.client.host))

    def _address(self, request: Request) -> str:
        """A proxy adds its caller's address at the end. The caller itself may have written what is before."""
        if self._is_from_proxy(request) and (forwarded := request.headers.getlist("X-Forwarded-For")):
            return forwarded[-1].rpartition(",")[2].strip()
        return request.client.host if request.client else ""

    def _refusals_of(self, address: str) -> int:
        if (minute := time.monotonic() // 60) != self._minute:
            self._minute, self._refusals = minute, Counter()
        return self._refusals[address]

    def _audit(self, request: Request, status: int) -> None:
        """A report's pictures are not logged, nor is the refresh of a page whose opening has been."""
        path = request.scope["path"]
        if request.method == "GET" and status == 200:
            view = caller(request), path, request.scope["query_string"]
            is_repeat = "X-Refresh" in request.headers and view in self._views
            # The script of a study's views is logged, since another study's report may load it to compare.
            is_picture = path.endswith((".jpg", ".js")) and not path.endswith(f"/{VIEWS_SCRIPT}")
            if is_repeat or is_picture or path == "/api/session":
                return
            if len(self._views) >= _MAX_REMEMBERED_VIEWS:
                self._views.clear()
            self._views.add(view)
        if PATIENT_ROUTES in path:  # the rest of it is a patient's id
            path = PATIENT_ROUTES
        elif status == 404 or hasattr(request.state, "is_path_private"):  # it may name an erased study
            path = getattr(request.scope.get("route"), "path", path)
        self.service.audit.record("request", caller(request), path=path, method=request.method, status=status)


def too_many_wrong_tokens() -> Response:
    return JSONResponse({"detail": "Too many wrong tokens."}, 429, {"Retry-After": "60"})


def _refusal(request: Request, reason: str) -> Response:
    if reason == "wrong" and request.state.is_flooding:
        return too_many_wrong_tokens()
    if is_for_a_person(request):
        query = request.scope["query_string"].decode("latin-1")
        fields = {"next": quote(request.scope["path"]) + "?" * bool(query) + query, "reason": reason}
        return RedirectResponse(f"/sign-in?{urlencode(fields)}", 307)
    detail = REFUSALS[reason] or "Send your token as the header Authorization: Bearer TOKEN."
    return JSONResponse({"detail": detail, "reason": reason}, 401, {"WWW-Authenticate": "Bearer"})
