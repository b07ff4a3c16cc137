"""The web application."""

from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exception_handlers import http_exception_handler
from fastapi.responses import JSONResponse, Response
from starlette.exceptions import HTTPException

from mammocast.errors import MammocastError
from mammocast.service.core import Service
from mammocast.service.web import actions, api, ark, dicomweb, pages, people, reports
from mammocast.service.web.guard import OPEN_PATHS, Guard, is_for_a_person
from mammocast.service.web.rendering import page
from mammocast.version import __version__


def new_app(service: Service) -> FastAPI:
    app = FastAPI(
        title="mammocast",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        # Addresses and queries hold patient ids, so FastAPI must not hand them to a host's OpenTelemetry.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for part in (dicomweb, api, actions, people, ark, pages, reports):
        app.include_router(part.routes(service))
    app.add_middleware(Guard, service=service)

    @app.exception_handler(HTTPException)
    async def refusal(request: Request, error: HTTPException) -> Response:
        if not is_for_a_person(request):
            return await http_exception_handler(request, error)
        title = HTTPStatus(error.status_code).phrase.capitalize()
        return page(request, "message.html", error.status_code, title=title, message=error.detail)

    @app.exception_handler(MammocastError)
    def wrong_call(_request: Request, error: MammocastError) -> Response:
        return JSONResponse({"detail": str(error)}, 400)

    @app.exception_handler(OSError)
    def disk_fault(_request: Request, error: OSError) -> Response:
        return JSONResponse({"detail": f"It could not be done: {error}."}, 503, {"Retry-After": "60"})

    schema = app.openapi()
    schema.setdefault("components", {})["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for path, operations in schema["paths"].items():
        for operation in operations.values():
            operation["security"] = [] if path in OPEN_PATHS else [{"token": []}]
    return app
