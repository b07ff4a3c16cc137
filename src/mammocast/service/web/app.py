"""The web application."""

from fastapi import FastAPI

from mammocast.service.state import Service
from mammocast.service.web import api, ark, dicomweb, pages
from mammocast.service.web.guard import OPEN_PATHS, Guard
from mammocast.version import __version__


def new_app(service: Service) -> FastAPI:
    app = FastAPI(title="mammocast", version=__version__, docs_url=None, redoc_url=None)
    for part in (dicomweb, api, ark, pages):
        app.include_router(part.routes(service))
    app.add_middleware(Guard, service=service)

    schema = app.openapi()
    schema.setdefault("components", {})["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for path, operations in schema["paths"].items():
        for operation in operations.values():
            operation["security"] = [] if path in OPEN_PATHS else [{"token": []}]
    return app
