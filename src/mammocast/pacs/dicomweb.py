"""Querying by QIDO-RS, and retrieving by WADO-RS."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from email.message import Message
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import httpx
from pydicom import Dataset
from pydicom.tag import Tag
from python_multipart import MultipartParser

from mammocast.pacs.address import Pacs
from mammocast.pacs.connection import (
    MOST_ANSWERS,
    RETRIEVAL_TIMEOUT_SECONDS,
    TIMEOUT_SECONDS,
    Level,
    Line,
    OutageError,
    PacsError,
    RequestError,
    Series,
    instance_path,
)

_PAGE = 500
# The star asks for each image as it is stored, so that the PACS need not convert it.
_AS_STORED = 'multipart/related; type="application/dicom"; transfer-syntax=*'
# Orthanc 1.10 decodes no escape in a query, so whatever may stand unescaped does.
_UNESCAPED = ",/:?*"
_BUSY = (429, 502, 503, 504)


def web_client(pacs: Pacs) -> httpx.Client:
    """Patient data goes only to the given address, through no proxy of the environment or redirect."""
    return httpx.Client(
        base_url=pacs.url,
        headers={"Authorization": pacs.authorization} if pacs.authorization else {},
        verify=pacs.tls.for_calling(),
        timeout=TIMEOUT_SECONDS,
        trust_env=False,
    )


class WebConnection:
    def __init__(self, pacs: Pacs) -> None:
        self._client, self.line = web_client(pacs), Line()

    def find(self, level: Level, **keys: str) -> list[Dataset]:
        path = "/studies"
        if level != "STUDY":
            path += f"/{quote(keys.pop('StudyInstanceUID'), '')}/series"
        if level == "IMAGE":
            path += f"/{quote(keys.pop('SeriesInstanceUID'), '')}/instances"
        query = {key: value for key, value in keys.items() if value}
        options = {"includefield": ",".join(f"{Tag(key):08X}" for key in keys), "limit": str(_PAGE)}
        patterns = {key: _as_pattern(value) for key, value in query.items()}
        answers = self._all_pages(path, query | options)
        return answers if answers or patterns == query else self._all_pages(path, patterns | options)

    def _all_pages(self, path: str, query: Mapping[str, str]) -> list[Dataset]:
        answers: list[Dataset] = []
        while len(answers) <= MOST_ANSWERS:
            text = urlencode({**query, "offset": len(answers)}, safe=_UNESCAPED, quote_via=quote)
            with self._get(f"{path}?{text}", "application/dicom+json", TIMEOUT_SECONDS) as response:
                answers += (page := _datasets(response))
            # PS3.18 8.3.4.4: a server with a smaller page of its own says so in a warning.
            if not page or (len(page) < _PAGE and "Warning" not in response.headers):
                return answers
        raise RequestError(f"the PACS has over {MOST_ANSWERS:,} answers to one query")

    def retrieve(self, series: Series, folder: Path) -> None:
        base = f"/studies/{quote(series.study_uid, '')}/series/{quote(series.uid, '')}/instances"
        for instance in series.instances:
            with self._get(
                f"{base}/{quote(instance, '')}", _AS_STORED, RETRIEVAL_TIMEOUT_SECONDS
            ) as response:
                _save_part(response, instance_path(folder, series, instance))

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _get(self, path: str, accept: str, seconds: float) -> Iterator[httpx.Response]:
        def note_socket(event: str, facts: dict[str, Any]) -> None:
            if event in ("connection.connect_tcp.complete", "connection.start_tls.complete"):
                self.line.use(facts["return_value"].get_extra_info("socket"))

        timeout, tracing = httpx.Timeout(TIMEOUT_SECONDS, read=seconds), {"trace": note_socket}
        try:
            with self._client.stream(
                "GET", path, headers={"Accept": accept}, timeout=timeout, extensions=tracing
            ) as response:
                status = response.status_code
                if status in _BUSY:
                    raise OutageError(f"the PACS answered {status}")
                if status in (401, 403):
                    raise PacsError(f"The PACS answered {status}. Check MAMMOCAST_PACS_AUTHORIZATION.")
                if status not in (200, 204):
                    raise RequestError(f"the PACS answered {status}")
                yield response
        except httpx.HTTPError as error:
            raise OutageError(f"the PACS could not be reached ({error})") from None


def _as_pattern(value: str) -> str:
    """The value with wildcards for the characters that would be escaped, or be read as a list's commas.

    A server that does not decode escapes finds an id with a space only so. Callers check the answers' ids.
    """
    pattern = re.sub(r"[^\w./:*-]", "?", re.sub(r"[^ -~]+", "*", value))
    return pattern if pattern.strip("?*") else value


def _datasets(response: httpx.Response) -> list[Dataset]:
    try:
        return [*map(Dataset.from_json, response.json())] if response.read() else []
    except ValueError, TypeError, KeyError, AttributeError:  # a proxy's sign-in page has the status 200 too
        raise PacsError(
            "The PACS's answer is not DICOM JSON. Check that the address is its DICOMweb root."
        ) from None


def _save_part(response: httpx.Response, path: Path) -> None:
    """Write the one part of a multipart answer."""
    content_type, whole_parts = Message(), []
    content_type["Content-Type"] = response.headers.get("Content-Type", "")
    if not (boundary := content_type.get_boundary()):
        raise RequestError("the PACS did not answer with a DICOM file")
    with path.open("wb") as file:

        def write(data: bytes, start: int, end: int) -> None:
            file.write(data[start:end])

        parser = MultipartParser(
            boundary, {"on_part_data": write, "on_part_end": lambda: whole_parts.append(1)}
        )
        try:
            for chunk in response.iter_bytes():
                parser.write(chunk)
        except ValueError:
            whole_parts.clear()
    if len(whole_parts) != 1:
        raise RequestError("the PACS's answer was not one whole file")
