"""The reports, as the service shows them: each exam's page with its files, and the drift report."""

import sqlite3
from typing import Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from mammocast.exams.result_files import INDEX_PAGE, PAGES_FOLDER
from mammocast.reports.history import HISTORY_SCRIPT, history_script
from mammocast.reports.html import EXAM_PAGE
from mammocast.service.core import Service
from mammocast.service.patients import visits_beside
from mammocast.service.web.api import known_study, result_file
from mammocast.service.web.guard import caller
from mammocast.service.web.rendering import page, rendered


def routes(service: Service) -> APIRouter:
    router, worklist, results = APIRouter(include_in_schema=False), service.worklist, service.results

    def exam_page(request: Request, study: str, result: sqlite3.Row | None, **facts: object) -> Response:
        found = known_study(service, study)
        stored = [path for path in results.files(result, PAGES_FOLDER) if path.name == EXAM_PAGE]
        if not stored:  # the study's page says why
            return RedirectResponse(f"/studies/{found['id']}", 303)
        service.audit.record("report opened", caller(request), study=found["study_uid"])
        return _watched(request, stored[0].read_text(encoding="utf-8"), found, **facts)

    @router.get(f"/{PAGES_FOLDER}/{{study}}/{{name}}")
    def current_report(study: str, name: str, request: Request) -> Response:
        if name == HISTORY_SCRIPT:  # it changes with the patient's other studies, so it is never stored
            script = history_script(visits_beside(service.database, study), study)
            return Response(script, media_type="text/javascript")
        if name != EXAM_PAGE:
            return result_file(service, results.current(study), PAGES_FOLDER, name)
        # The version is read first, so that a result which changes in between makes the page reload.
        version = worklist.version_of(study)
        return exam_page(request, study, results.current(study), version=version)

    @router.get("/result-{number:int}/{study}/{name}")
    def superseded_report(number: int, study: str, name: str, request: Request) -> Response:
        """An earlier result's report, which may alone show the findings of a breast whose images expired."""
        if all(result["number"] != number for result in worklist.history(study)):
            raise HTTPException(404, "The study has no such result, or it has been erased.")
        if name != EXAM_PAGE:
            return result_file(service, results.numbered(number), PAGES_FOLDER, name)
        facts = {"version": worklist.version_of(study), "is_superseded": True}
        return exam_page(request, study, results.numbered(number), **facts)

    @router.get("/monitor")
    def monitor_page(request: Request) -> Response:
        from mammocast.reports.monitoring.page import drift_page

        if not (drift := service.drift.latest()):
            message = f"Nothing can be compared yet. {service.drift.fault}"
            return page(request, "message.html", title="Drift", message=message)
        return _watched(request, drift_page(drift, home=f"/{INDEX_PAGE}"))

    return router


def _watched(request: Request, report: str, study: dict[str, Any] | None = None, **facts: object) -> Response:
    """Add the script that clears a report when the session ends, and reloads it when its study changes."""
    content, end, rest = report.rpartition("</body>")
    facts = {"study": study, "version": None, "is_superseded": False} | facts
    return HTMLResponse(content + rendered(request, "report_addition.html", **facts) + end + rest)
