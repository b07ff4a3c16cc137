"""STOW-RS (PS3.18 10.5), and uploads from the page."""

from typing import Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from mammocast.service.audit import Caller
from mammocast.service.core import Service
from mammocast.service.inbox import study_id
from mammocast.service.intake import Receipt, Status, Uids, take_in
from mammocast.service.web.guard import caller
from mammocast.service.web.parts import Upload, received

SOP_CLASS, SOP_INSTANCE, FAILURE_REASON = "00081150", "00081155", "00081197"
RETRIEVE_URL, FAILED, STORED = "00081190", "00081198", "00081199"


def element(representation: str, *values: object) -> dict[str, Any]:
    """An attribute as DICOM's JSON writes it."""
    return {"vr": representation, "Value": list(values)}


def body_of(media_type: str, field: str = "") -> dict[str, Any]:
    """Describe a request's body for OpenAPI, which cannot see a body that is streamed."""
    file = {"type": "string", "format": "binary"}
    schema = {"type": "object", "properties": {field: {"type": "array", "items": file}}} if field else file
    return {"requestBody": {"required": True, "content": {media_type: {"schema": schema}}}}


def routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["Sending studies"])

    @router.post("/dicom-web/studies/{study_uid}", openapi_extra=body_of("multipart/related"))
    @router.post("/dicom-web/studies", openapi_extra=body_of("multipart/related"))
    async def store(request: Request, study_uid: str | None = None) -> JSONResponse:
        """STOW-RS. The status is 200 if all were stored, 202 if some, 409 if none, and 503 without room."""
        async with received(request, "multipart/related", service.inbox) as upload:
            arguments = service.inbox, service.audit, caller(request), study_uid
            receipts = await run_in_threadpool(
                lambda: [take_in(one.path, *arguments) for one in upload.parts]
            )
        if not receipts:
            raise HTTPException(400, "The body holds no DICOM object.")
        stored, failed = (
            [_item(one) for one in receipts if bool(one.status) == bad] for bad in (False, True)
        )
        answer = {tag: element("SQ", *items) for tag, items in ((FAILED, failed), (STORED, stored)) if items}
        status, headers = 202 if stored and failed else 200 if stored else 409, None
        if any(one.status == Status.OUT_OF_RESOURCES for one in receipts):
            status, headers = 503, {"Retry-After": "60"}
        return JSONResponse({RETRIEVE_URL: {"vr": "UR"}} | answer, status, headers, "application/dicom+json")

    @router.post("/api/uploads", openapi_extra=body_of("multipart/form-data", "files"))
    async def upload(request: Request) -> list[dict[str, Any]]:
        """DICOM files and zips of whole studies. They are scored at once, even if they have been before."""
        async with received(request, "multipart/form-data", service.inbox) as files:
            return await run_in_threadpool(take_in_all, files, caller(request))

    def take_in_all(files: Upload, sender: Caller) -> list[dict[str, Any]]:
        parts = [*files.unpacked()]
        if parts and all(part.fault for part in parts):
            raise HTTPException(400, f"{parts[0].file_name}: {parts[0].fault}.")
        receipts = [
            Receipt(Status.CANNOT_UNDERSTAND, Uids(), part.fault)
            if part.fault
            else take_in(part.path, service.inbox, service.audit, sender)
            for part in parts
        ]
        for study in {receipt.uids.study for receipt in receipts if receipt.is_stored}:
            service.inbox.score_again(study_id(study))
        return [
            {
                "file": part.file_name,
                "queued": receipt.is_stored and not receipt.remark,
                "study_uid": receipt.uids.study,
                "remark": receipt.remark,
            }
            for part, receipt in zip(parts, receipts, strict=True)
        ]

    return router


def _item(receipt: Receipt) -> dict[str, Any]:
    item = {
        SOP_CLASS: element("UI", receipt.uids.sop_class),
        SOP_INSTANCE: element("UI", receipt.uids.instance),
    }
    return item | (
        {FAILURE_REASON: element("US", int(receipt.status))}
        if receipt.status
        else {RETRIEVE_URL: {"vr": "UR"}}
    )
