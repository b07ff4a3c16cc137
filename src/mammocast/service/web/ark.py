"""The routes of Ark, Mirai's server, for its existing clients. They answer at once, and keep no image."""

import json
import threading
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response, StreamingResponse

from mammocast.errors import MammocastError
from mammocast.exams.dicom.tags import text
from mammocast.exams.reading import describe_with_header, read_dicom_header
from mammocast.exams.results import ExamResult
from mammocast.exams.source import Source
from mammocast.files import csv_lines
from mammocast.service.audit import Caller
from mammocast.service.core import Service
from mammocast.service.intake import Uids
from mammocast.service.web import dicomweb
from mammocast.service.web.dicomweb import body_of, element
from mammocast.service.web.guard import caller
from mammocast.service.web.parts import Part, busy, received
from mammocast.service.worker import WorkerError
from mammocast.version import __version__
from mammocast.workflows.studies import score_risk

_MAX_WAITING_REQUESTS = 16
_MAX_OPTION_BYTES = 2**20
# Each option's values that we honour. The last two change nothing here.
_OPTIONS = {
    "dcmtk": (True,),
    "window_method": ("minmax",),
    "dcmread_force": (False, True),
    "return_attentions": (False, True),
}
_SAVED_TAGS = ("PatientID", "AccessionNumber", "StudyID", "StudyInstanceUID", "SeriesInstanceUID")


def routes(service: Service) -> APIRouter:
    router, waiting = APIRouter(prefix="/ark", tags=["Ark"]), set[Request]()
    service.checks.append(lambda: "Ark's routes are busy" * (len(waiting) >= _MAX_WAITING_REQUESTS))
    scoring = threading.Semaphore(service.studies_at_once)

    def about() -> dict[str, str]:
        card = next((card for card in service.worker.cards if card.task == "risk"), None)
        name, version = (card.name, card.weights_sha256[:12] or "unchecked") if card else ("", "")
        return {"apiVersion": __version__, "modelName": name, "modelVersion": version}

    @asynccontextmanager
    async def parts_of(request: Request, media_type: str) -> AsyncIterator[list[Part]]:
        if len(waiting) >= _MAX_WAITING_REQUESTS:
            raise busy(f"{_MAX_WAITING_REQUESTS} requests are waiting")
        waiting.add(request)
        try:
            async with received(request, media_type, service.inbox) as upload:
                yield upload.parts
        finally:
            waiting.discard(request)

    def scored(parts: Sequence[Part], metadata: object, sender: Caller) -> ExamResult:
        if not parts:
            raise MammocastError("The request holds no DICOM file.")
        with scoring:
            result = service.worker.run(
                score_risk, [Source(part.file_name, part.path) for part in parts]
            ).result
        header = read_dicom_header(result.images[0].image.source)
        line = _predictions(result) | {tag: text(header, tag) for tag in _SAVED_TAGS} | about()
        # A caller's own entries are saved too, but cannot pose as ours.
        line = (metadata if isinstance(metadata, dict) else {}) | line | {"notes": " | ".join(result.notes)}
        service.database.insert("ark_scores", line=json.dumps(line))
        service.audit.record("scored for Ark", sender, study=result.identity.exam_id)
        return result

    @router.get("/info")
    def info() -> Response:
        """The risk model's name and version."""
        return _envelope(about())

    @router.post("/dicom/files", openapi_extra=body_of("multipart/form-data", "dicom"))
    async def score_files(request: Request) -> Response:
        """One exam's files as `dicom`, and optionally JSON options as `data`."""
        started, metadata = time.monotonic(), None
        try:
            async with parts_of(request, "multipart/form-data") as parts:
                metadata = _checked_options(parts).get("metadata")
                result = await run_in_threadpool(
                    scored, [one for one in parts if one.field == "dicom"], metadata, caller(request)
                )
        except (MammocastError, WorkerError, HTTPException) as error:
            return _failure(error, metadata=metadata)
        runtime = f"{time.monotonic() - started:.2f}s"
        return _envelope(_predictions(result), runtime=runtime, metadata=metadata, notes=result.notes)

    @router.post("/dicom/uri")
    def score_uri() -> Response:
        """Refuse Ark's route that fetches an address, since a caller could aim it anywhere."""
        why = "The service never fetches an address that a caller supplies. Send the files to /dicom/files."
        return _failure(MammocastError(why))

    @router.post("/dicom-web/studies/{study_uid}", openapi_extra=body_of("multipart/related"))
    @router.post("/dicom-web/studies", openapi_extra=body_of("multipart/related"))
    async def score_study(request: Request, study_uid: str | None = None) -> Response:
        """One exam's files. As in Ark, the UID in the address is not used."""
        try:
            async with parts_of(request, "multipart/related") as parts:
                result = await run_in_threadpool(scored, parts, None, caller(request))
                uids = await run_in_threadpool(_uids_of, parts)
        except (MammocastError, WorkerError, HTTPException) as error:
            is_wrong_type = isinstance(error, HTTPException) and error.status_code == 415
            return PlainTextResponse(str(error), 400) if is_wrong_type else _failure(error)
        read = {file.source.path for file in result.skipped if not file.is_damaged}
        read |= {source.path for used in result.images for source in used.image.sources}
        answer = {
            dicomweb.RETRIEVE_URL: element("UR"),
            dicomweb.STORED: element("SQ"),
            dicomweb.FAILED: element("SQ"),
        }
        for path, (sop_class, _, study) in uids.items():
            item = {dicomweb.SOP_CLASS: element("UI", sop_class), dicomweb.SOP_INSTANCE: element("UI", study)}
            answer[dicomweb.STORED if path in read else dicomweb.FAILED]["Value"].append(item)
        return JSONResponse({"data": _predictions(result), "notes": result.notes} | answer)

    @router.get("/scores")
    def scores(form: Annotated[str, Query(alias="format")] = "jsonl") -> Response:
        """All that these routes have scored, as `jsonl` or `csv`."""
        if form not in ("jsonl", "csv"):
            return _failure(MammocastError(f"The format is {form!r}. Choose jsonl or csv."))
        if not service.database.value("SELECT 1 FROM ark_scores LIMIT 1"):
            return JSONResponse({"message": "No scores have been saved.", "statusCode": 404}, 404)
        query = "SELECT line FROM ark_scores"
        lines = (f"{row[0]}\n" for row in service.database.streamed(query))
        if form == "jsonl":
            return StreamingResponse(lines, media_type="application/jsonl")
        columns = list({key: None for (line,) in service.database.streamed(query) for key in _flat(line)})
        return StreamingResponse(csv_lines(columns, map(_flat, lines)), media_type="text/csv")

    for path in ("", "/", "/home", "/index"):
        router.add_api_route(path, lambda: RedirectResponse("/"), include_in_schema=False)
    return router


def _uids_of(parts: Sequence[Part]) -> dict[Path, Uids]:
    return {part.path: Uids.of(describe_with_header(Source.of(part.path))[1]) for part in parts}


def _checked_options(parts: Sequence[Part]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for part in (part for part in parts if part.field == "data"):
        if (size := part.path.stat().st_size) > _MAX_OPTION_BYTES:
            raise MammocastError(f"The field data is over {_MAX_OPTION_BYTES:,} bytes.")
        try:
            options |= json.loads(part.path.read_bytes()).items() if size else ()
            JSONResponse(options)  # what cannot be echoed is refused before the work
        except ValueError, AttributeError, RecursionError:
            raise MammocastError("The field data is not a JSON object.") from None
    for name, value in options.items():
        if name != "metadata" and value not in _OPTIONS.get(name, ()):
            raise MammocastError(
                f"The option {name} cannot be {json.dumps(value)[:60]} here, where pixels are always "
                "prepared as for Mirai's training. Leave it out."
            )
    return options


def _predictions(result: ExamResult) -> dict[str, Any]:
    assert result.risk
    return {
        "predictions": {f"Year {year}": round(risk, 4) for year, risk in enumerate(result.risk.by_year, 1)}
    }


def _flat(line: str) -> dict[str, Any]:
    saved = json.loads(line)
    predictions = saved.pop("predictions")
    return {
        key: json.dumps(one) if isinstance(one, dict | list) else one for key, one in saved.items()
    } | predictions


def _envelope(data: object, status: int = 200, message: str | None = None, **more: object) -> Response:
    return JSONResponse({"data": data, "message": message, "statusCode": status} | more, status)


def _failure(error: Exception, **more: object) -> Response:
    """The status is 400, as in Ark, unless another attempt may succeed."""
    is_passing = isinstance(error, WorkerError) or (
        isinstance(error, HTTPException) and error.status_code in (408, 503)
    )
    message = f"{type(error).__name__}: {getattr(error, 'detail', error)}"
    return _envelope(None, 503 if is_passing else 400, message, **more)
