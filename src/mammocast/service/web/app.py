"""The web application."""

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response

from mammocast.errors import MammocastError
from mammocast.service.core import Service
from mammocast.service.web import actions, api, ark, dicomweb, pages, people
from mammocast.service.web.guard import OPEN_PATHS, Guard
from mammocast.version import __version__


def new_app(service: Service) -> FastAPI:
    app = FastAPI(title="mammocast", version=__version__, docs_url=None, redoc_url=None)
    for part in (dicomweb, api, actions, people, ark, pages):
        app.include_router(part.routes(service))
    app.add_middleware(Guard, service=service)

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
