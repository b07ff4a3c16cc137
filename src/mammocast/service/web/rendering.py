"""The service's templates, which build on those of the reports."""

from datetime import datetime
from functools import cache
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import ChoiceLoader, Environment, PackageLoader

from mammocast.exams.result_files import PAGES_FOLDER
from mammocast.reports.html import EXAM_PAGE
from mammocast.reports.pages import environment


@cache
def _templates() -> Environment:
    loaders = [PackageLoader("mammocast.service.web"), PackageLoader("mammocast.reports")]
    return environment().overlay(loader=ChoiceLoader(loaders))


def rendered(request: Request, template: str, **values: Any) -> str:
    shared = {
        "cards": (),
        "user": request.state.user,
        "can_sign_out": not hasattr(request.state, "is_by_proxy"),
        "clock": lambda seconds: f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M}",
        "report_of": lambda study: f"/{PAGES_FOLDER}/{study['id']}/{EXAM_PAGE}",
    }
    return _templates().get_template(template).render(shared | values)


def page(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(rendered(request, template, **values), status)
