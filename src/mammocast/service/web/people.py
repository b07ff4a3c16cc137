"""Signing in and out, and managing users."""

import re
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Body, Depends, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse, Response

from mammocast.service.core import Service
from mammocast.service.web.guard import REFUSALS, caller, cookie_name, require_admin, too_many_wrong_tokens
from mammocast.service.web.rendering import page

_MAX_FORM_BYTES = 4096
_OWN_ADDRESS = re.compile(r"/(?![/\\])[!-~]*")

Target = Annotated[str, Query(alias="next")]


def _within_service(target: str) -> str:
    """A link to the sign-in page must not be able to lead a user on to another site."""
    return target if _OWN_ADDRESS.fullmatch(target) else "/"


def routes(service: Service) -> APIRouter:
    router, people, audit = APIRouter(tags=["People"]), service.people, service.audit
    for_admins = [Depends(require_admin)]

    @router.get("/sign-in", include_in_schema=False)
    def sign_in_form(request: Request, target: Target = "/", reason: str = "") -> Response:
        if request.state.user:
            return RedirectResponse(_within_service(target), 303)
        return page(request, "sign_in.html", reason=REFUSALS.get(reason, ""))

    @router.post("/sign-in", include_in_schema=False)
    async def sign_in(request: Request, target: Target = "/") -> Response:
        form = b""
        async for chunk in request.stream():
            if len(form := form + chunk) > _MAX_FORM_BYTES:
                raise HTTPException(413, "That is no token.")
        token = dict(parse_qsl(form.decode(errors="replace"))).get("token", "").strip()
        if not (user := people.with_token(token)):
            if request.state.is_flooding:
                return too_many_wrong_tokens()
            audit.record("sign-in refused", caller(request))
            return page(request, "sign_in.html", 401, reason=REFUSALS["wrong"])
        cookie = await run_in_threadpool(people.start_session, user, service.settings.session_seconds)
        audit.record("signed in", caller(request)._replace(user=user.name))
        response = RedirectResponse(_within_service(target), 303)
        is_secure = (
            bool(service.settings.tls.certificate) or request.headers.get("X-Forwarded-Proto") == "https"
        )
        # With "strict", a report's link in a worklist on another site would ask to sign in every time.
        response.set_cookie(cookie_name(request), cookie, secure=is_secure, httponly=True, samesite="lax")
        return response

    @router.post("/sign-out", status_code=204)
    def sign_out(request: Request, response: Response) -> None:
        """End the browser's session."""
        people.end_session(request.cookies.get(cookie_name(request), ""))
        response.delete_cookie(cookie_name(request))
        audit.record("signed out", caller(request))

    @router.get("/api/session")
    def session(request: Request, study: str = "") -> dict[str, Any]:
        """Who is calling. With a study's `id`, also a `version` that changes when its report goes stale."""
        version = service.worklist.version_of(study) if study else None
        return {"user": request.state.user.name, "is_admin": request.state.user.is_admin, "version": version}

    @router.get("/people", include_in_schema=False, dependencies=for_admins)
    def people_page(request: Request) -> Response:
        return page(request, "people.html", users=people.listed(), proxy=service.settings.proxy)

    @router.get("/api/users", dependencies=for_admins)
    def users() -> list[dict[str, Any]]:
        """The named users. For administrators."""
        return people.listed()

    @router.post("/api/users", status_code=201, dependencies=for_admins)
    def add_user(
        request: Request,
        name: Annotated[str, Body()],
        is_admin: Annotated[bool, Body()] = False,
        days: Annotated[float | None, Body()] = None,
    ) -> dict[str, str]:
        """Make a user's token, in place of any that she had. It expires after `days`. For administrators."""
        token = people.add(name, is_admin, days)
        audit.record("user added", caller(request), name=name, is_admin=is_admin)
        return {"name": name, "token": token}

    @router.delete("/api/users/{name}", status_code=204, dependencies=for_admins)
    def revoke_user(name: str, request: Request) -> None:
        """End a user's token and sessions at once. For administrators."""
        if not people.revoke(name):
            raise HTTPException(404, "There is no such user.")
        audit.record("user revoked", caller(request), name=name)

    return router
