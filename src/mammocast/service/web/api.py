"""The worklist and the results as data, and the routes that monitoring reads."""

import json
import sqlite3
from typing import Annotated, Any

import fastapi
from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse, JSONResponse, Response, StreamingResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from mammocast.exams.result_files import DICOM_FOLDER
from mammocast.files import csv_lines
from mammocast.reports.tables import RESULT_TABLES
from mammocast.service.core import Service
from mammocast.service.results import tables_of
from mammocast.service.worklist import Query

QueryFields = Annotated[Query, fastapi.Query()]
# Others are guessed from the system's tables, and those of Windows may take a script for plain text.
_MEDIA_TYPES = {".dcm": "application/dicom", ".js": "text/javascript"}


def known_study(service: Service, study_uid: str) -> dict[str, Any]:
    """The pages name a study by its id, since a faulty UID may not fit into an address."""
    if not (study := service.worklist.study(study_uid) or service.worklist.with_id(study_uid)):
        raise HTTPException(404, "No image of that study has arrived, or it has been erased.")
    return study


def result_file(service: Service, result: sqlite3.Row | None, part: str, name: str) -> FileResponse:
    """Serve a result's file. It is looked up among those that exist, so that no name can choose a path."""
    for path in service.results.files(result, part):
        if path.name == name:
            return FileResponse(path, media_type=_MEDIA_TYPES.get(path.suffix))
    raise HTTPException(404, "There is no such result, or its files have been deleted.")


def routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["Worklist and results"])

    @router.get("/api/studies")
    def studies(query: QueryFields, response: Response) -> list[dict[str, Any]]:
        """The worklist, the latest study first. The header `X-Total-Count` says how many studies match."""
        found, total = service.worklist.find(query)
        response.headers["X-Total-Count"] = str(total)
        return found

    @router.get("/api/studies/{study_uid}")
    def study(study_uid: str) -> dict[str, Any]:
        """A study's state, its images, and its current result as the rows of `predict`'s tables."""
        found = known_study(service, study_uid)
        found |= {"images": service.worklist.images(found["id"]), "result": None}
        if current := service.results.current(found["id"]):
            tables = {name.removesuffix(".csv"): rows for name, rows in tables_of(current).items()}
            files = [path.name for path in service.results.files(current, DICOM_FOLDER)]
            found["result"] = tables | {"models": json.loads(current["models"]), "dicom": files}
        return found

    @router.get("/api/studies/{study_uid}/dicom/{name}")
    def dicom_object(study_uid: str, name: str) -> FileResponse:
        """One of the DICOM objects that the study's result lists."""
        current = service.results.current(known_study(service, study_uid)["id"])
        return result_file(service, current, DICOM_FOLDER, name)

    @router.get("/api/tables/{name}")
    def table(name: str) -> Response:
        """`exam_scores.csv`, `image_scores.csv` or `findings.csv` of all studies, with a column `models`."""
        if name not in RESULT_TABLES:
            raise HTTPException(404, f"The tables are {', '.join(RESULT_TABLES)}.")
        lines = csv_lines(
            service.results.columns(name, service.worker.cards), service.results.table_rows(name)
        )
        return StreamingResponse(lines, media_type="text/csv")

    @router.get("/health", tags=["Monitoring"])
    def health() -> Response:
        """200, or 503 while images are refused or the work is held up. It needs no token."""
        faults = service.faults()
        return JSONResponse({"status": "; ".join(faults) or "ok"}, 503 if faults else 200)

    @router.get("/metrics", tags=["Monitoring"])
    def metrics() -> Response:
        """Counts and drift alerts for Prometheus. It needs no token."""
        return Response(generate_latest(service.metrics), media_type=CONTENT_TYPE_LATEST)

    return router
