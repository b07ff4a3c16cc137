"""The queue and the results as data, and the routes that monitoring reads."""

import json
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import FileResponse, JSONResponse, Response, StreamingResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from mammocast.exams.result_files import DICOM_FOLDER
from mammocast.files import csv_lines
from mammocast.reports.tables import RESULT_TABLES
from mammocast.service.state import Service

State = Literal["waiting", "scored", "not scorable", "failed"]


def result_file(service: Service, study: str, part: str, name: str) -> FileResponse:
    """Found among those that are there, so that no name can choose a path."""
    folder = service.results.folder(study)
    for path in (folder / part).iterdir() if folder else ():
        if path.name == name:
            return FileResponse(path, media_type="application/dicom" if path.suffix == ".dcm" else None)
    raise HTTPException(404, "There is no such result.")


def routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["Queue and results"])

    def known(study_uid: str) -> dict[str, Any]:
        if not (study := service.study(study_uid)):
            raise HTTPException(404, "No image of that study has arrived.")
        return study

    @router.get("/api/studies")
    def studies(
        limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
        offset: Annotated[int, Query(ge=0, le=2**31)] = 0,
        state: State | None = None,
    ) -> list[dict[str, Any]]:
        """The queue, the latest study first."""
        return service.studies(limit, offset, state)

    @router.get("/api/studies/{study_uid}")
    def study(study_uid: str) -> dict[str, Any]:
        """A study's state, and its current result as the rows of `predict`'s tables."""
        if not (folder := service.results.folder((found := known(study_uid))["id"])):
            return found | {"result": None}
        models, tables = (
            json.loads(service.results.current(found["id"], one)) for one in ("models", "tables")
        )
        result = {name.removesuffix(".csv"): rows for name, rows in tables.items()}
        files = sorted(path.name for path in (folder / DICOM_FOLDER).iterdir())
        return found | {"result": result | {"models": models, "dicom": files}}

    @router.get("/api/studies/{study_uid}/dicom/{name}")
    def dicom_object(study_uid: str, name: str) -> FileResponse:
        """One of the DICOM objects that the study's result lists."""
        return result_file(service, known(study_uid)["id"], DICOM_FOLDER, name)

    @router.post("/api/studies/{study_uid}/score", status_code=202)
    def score_again(study_uid: str) -> None:
        """After a failure, or with new models."""
        if not service.inbox.score_again(known(study_uid)["id"]):
            raise HTTPException(409, "Its images have been deleted. Send them again.")

    @router.post("/api/studies/{study_uid}/send", status_code=202)
    def send_again(study_uid: str) -> None:
        """Send the current result to the PACS, with the same UIDs."""
        if not service.results.send_again(known(study_uid)["id"]):
            raise HTTPException(409, "It has no DICOM results, or the service has no --pacs.")

    @router.get("/api/tables/{name}")
    def table(name: str) -> Response:
        """`exam_scores.csv`, `image_scores.csv` or `findings.csv` of all studies, with a column `models`."""
        if name not in RESULT_TABLES:
            raise HTTPException(404, f"The tables are {', '.join(RESULT_TABLES)}.")
        columns = dict.fromkeys([*RESULT_TABLES[name].columns(service.worker.cards), "models"])
        lines = csv_lines([*columns], service.results.table_rows(name))
        return StreamingResponse(lines, media_type="text/csv")

    @router.get("/health", tags=["Monitoring"])
    def health() -> Response:
        """200, or 503 while images are refused or the work is held up. It needs no token."""
        limits, counts = service.settings.limits, service.counts()
        faults = [f"{name} is held up" for name in sorted(service.faults)]
        faults += ["the disk is full"] * (counts["disk_free_bytes"] < limits.free_bytes)
        faults += ["the queue is full"] * (counts["studies_waiting"] >= limits.waiting_studies)
        return JSONResponse({"status": "; ".join(faults) or "ok"}, 503 if faults else 200)

    @router.get("/metrics", tags=["Monitoring"])
    def metrics() -> Response:
        """Counts for Prometheus. It needs no token."""
        return Response(generate_latest(service.metrics), media_type=CONTENT_TYPE_LATEST)

    return router
