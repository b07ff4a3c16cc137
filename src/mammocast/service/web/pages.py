"""What a browser shows: signing in, the queue, the reports and the API's description."""

from datetime import datetime
from typing import Any
from urllib.parse import parse_qs

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse, Response, StreamingResponse
from jinja2 import ChoiceLoader, PackageLoader

from mammocast.exams.result_files import INDEX_PAGE, PAGES_FOLDER
from mammocast.files import in_pieces
from mammocast.reports.html import EXAM_PAGE, index_page
from mammocast.reports.pages import environment
from mammocast.service.state import Service
from mammocast.service.web.api import result_file
from mammocast.service.web.guard import COOKIE, caller, cookie_for, is_same

_STUDIES_SHOWN = 100
_MAX_FORM_BYTES = 4096


def routes(service: Service) -> APIRouter:
    router, settings = APIRouter(include_in_schema=False), service.settings
    loaders = [PackageLoader("mammocast.service.web"), PackageLoader("mammocast.reports")]
    templates = environment().overlay(loader=ChoiceLoader(loaders))

    def page(name: str, status: int = 200, **values: Any) -> HTMLResponse:
        return HTMLResponse(templates.get_template(name).render({"cards": ()} | values), status)

    @router.get("/")
    def queue() -> Response:
        latest = service.studies(_STUDIES_SHOWN)
        failed = [study for study in service.studies(_STUDIES_SHOWN, state="failed") if study not in latest]
        return page(
            "queue.html",
            cards=service.worker.cards,
            studies=[*latest, *failed],
            counts=service.counts(),
            settings=settings,
            report_of=lambda study: f"{PAGES_FOLDER}/{study['id']}/{EXAM_PAGE}",
            clock=lambda seconds: f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M}",
        )

    @router.get(f"/{INDEX_PAGE}")
    def exams() -> Response:
        text = index_page(service.results.list_rows(), service.worker.cards, home="/")
        return StreamingResponse(in_pieces(text), media_type="text/html")

    @router.get(f"/{PAGES_FOLDER}/{{study}}/{{name}}")
    def report_file(study: str, name: str, request: Request) -> FileResponse:
        if name == EXAM_PAGE and (
            uid := service.database.value("SELECT uid FROM studies WHERE id = ?", study)
        ):
            service.audit.record("report opened", by=caller(request), study=uid)
        return result_file(service, study, PAGES_FOLDER, name)

    @router.get("/docs")
    def docs(request: Request) -> Response:
        """Our own, since Swagger's page would load from the internet."""
        return page("docs.html", paths=request.app.openapi()["paths"])

    @router.get("/sign-in")
    def sign_in_form() -> Response:
        return page("sign_in.html", is_wrong=False)

    @router.post("/sign-in")
    async def sign_in(request: Request) -> Response:
        form = b""
        async for chunk in request.stream():
            if len(form := form + chunk) > _MAX_FORM_BYTES:
                raise HTTPException(413, "That is no token.")
        (given, *_) = parse_qs(form.decode(errors="replace")).get("token", [""])
        is_right = is_same(given.strip(), settings.token)
        service.audit.record("signed in" if is_right else "sign-in refused", by=caller(request))
        if not is_right:
            return page("sign_in.html", 401, is_wrong=True)
        response, is_secure = RedirectResponse("/", 303), bool(settings.tls.certificate)
        response.set_cookie(
            COOKIE, cookie_for(settings.token), secure=is_secure, httponly=True, samesite="strict"
        )
        return response

    return router
