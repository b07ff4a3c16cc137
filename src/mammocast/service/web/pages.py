"""What a browser shows: the worklist, each study, and the API's description."""

from functools import partial
from itertools import groupby
from typing import Any
from urllib.parse import urlencode

from fastapi import APIRouter, Request
from fastapi.responses import Response

from mammocast.exams.dicom.tags import day_of, text
from mammocast.exams.reading import describe_with_header
from mammocast.exams.result_files import DICOM_FOLDER, INDEX_PAGE
from mammocast.exams.source import Source
from mammocast.service.core import Service
from mammocast.service.states import State
from mammocast.service.web.api import QueryFields, known_study
from mammocast.service.web.rendering import page


def routes(service: Service) -> APIRouter:
    router, worklist, results = APIRouter(include_in_schema=False), service.worklist, service.results

    @router.get("/")
    @router.get(f"/{INDEX_PAGE}")  # where a report's link "All exams" leads
    def worklist_page(request: Request, query: QueryFields) -> Response:
        studies, total = worklist.find(query)
        fields = query.model_dump(mode="json", exclude_defaults=True)
        return page(
            request,
            "worklist.html",
            cards=service.worker.cards,
            settings=service.settings,
            faults=service.faults(),
            counts=worklist.counts(),
            drift_alerts=service.drift.recent_alerts,
            free_bytes=service.inbox.free_bytes(),
            states=[*State],
            query=query,
            studies=studies,
            total=total,
            page_at=lambda offset: f"/?{urlencode(fields | {'offset': offset})}",
        )

    @router.get("/studies/{study}")
    def study_page(study: str, request: Request) -> Response:
        """A study's page. `study` is its id or its UID, so that a worklist elsewhere can link here."""
        found = known_study(service, study)
        current, images = results.current(found["id"]), worklist.images(found["id"])
        related = map(worklist.with_id, sorted(service.inbox.related(found["id"]) - {found["id"]}))
        return page(
            request,
            "study.html",
            settings=service.settings,
            study=found,
            patients=sorted({image["patient_id"] for image in images} or {found["patient_id"]}),
            groups=_by_group(images) if found["state"] == State.CONFLICT else [images],
            described=partial(_name_and_birth_date, service, found["id"]),
            related=[*filter(None, related)],
            history=worklist.history(found["id"]),
            objects=[path.name for path in results.files(current, DICOM_FOLDER)],
        )

    @router.get("/docs")
    def docs(request: Request) -> Response:
        """Our own page, since Swagger's would load from the internet."""
        return page(request, "docs.html", paths=request.app.openapi()["paths"])

    return router


def _name_and_birth_date(service: Service, study: str, image: dict[str, Any]) -> str:
    """Two women under one id may differ in nothing else. These are not stored, but read from the file."""
    _, header = describe_with_header(Source.of(service.settings.images_folder / study / f"{image['id']}.dcm"))
    if header is None:
        return ""
    name, born = text(header, "PatientName").replace("^", " ").strip(), day_of(header, "PatientBirthDate")
    return ", ".join(filter(None, (name, f"born {born}" if born else "")))


def _by_group(images: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    def group(image: dict[str, Any]) -> int:
        return image["exam_group"] or 0

    return [[*members] for _, members in groupby(sorted(images, key=group), group)]
