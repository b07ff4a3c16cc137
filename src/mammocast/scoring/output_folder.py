"""The folder that `predict` writes to: locked, resumable, and never another cohort's."""

import json
import re
import shutil
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from mammocast.errors import MammocastError
from mammocast.exams.exam import Archive
from mammocast.exams.grouping import ids_of
from mammocast.exams.result_files import (
    DICOM_FOLDER,
    EXAM_SCORES,
    FINDINGS,
    FURTHER_FINDINGS,
    IMAGE_SCORES,
    INDEX_PAGE,
    PAGES_FOLDER,
    PARTIAL_SCORES,
    RISK_EXPLANATIONS,
    RUN_RECORD,
    SKIPPED,
    VECTORS,
)
from mammocast.files import atomic_path, locked, read_csv_columns, write_text
from mammocast.reports.html import MARKS_PAGE
from mammocast.spool import sorted_on_disk

_PROGRESS = ".progress"
_CLAIM = f"{_PROGRESS}/inputs.json"
# These files describe the whole run, and are replaced together when it finishes.
_SUMMARIES = (
    *(RUN_RECORD, EXAM_SCORES, IMAGE_SCORES, FINDINGS, SKIPPED, VECTORS),
    *(FURTHER_FINDINGS, RISK_EXPLANATIONS, MARKS_PAGE, INDEX_PAGE),
)
_EXAM_FOLDERS = (PAGES_FOLDER, DICOM_FOLDER)
# Matches an exam's folder or page, or a draft of one. Anything else there is the user's, and stays.
_OUR_ENTRY = re.compile(r"(\.[0-9a-f]{8}\.)?[0-9a-f]{20,24}([-\d]*\.(html|jpg))?")


def require_replaceable(out: Path, inputs: Sequence[Path], archive: Archive | None) -> None:
    """Earlier results may be replaced only by those of the same inputs, with none of their exams lost.

    There is no `archive` yet for studies that are still to be fetched. Their run makes that check itself.
    """
    if any(path.resolve() == out.resolve() for path in inputs):
        raise MammocastError(f"{out} is both an input and the output folder. Choose another output folder.")
    if out.is_file():
        raise MammocastError(f"{out} is a file. Give a folder for the results.")
    names = (_CLAIM, *_EXAM_FOLDERS, PARTIAL_SCORES, *_SUMMARIES)
    if not (present := [name for name in names if (out / name).exists()]):
        return
    try:
        record = out / (_CLAIM if _CLAIM in present else RUN_RECORD)
        earlier_inputs = [Path(path) for path in json.loads(record.read_bytes())["inputs"]]
        scores = out / EXAM_SCORES
        earlier_exams = (
            read_csv_columns(scores, ("patient_id", "exam_id")) if archive and scores.exists() else ()
        )
        identities = (exam.identity for exam in (archive.exams if archive else ()))
        known = ((who.patient_id, name) for who in identities for name in ids_of(who))
        exams: Iterator[tuple[str, ...]] = sorted_on_disk(known, tuple)
        loses_none = all(exam in exams for exam in sorted_on_disk(earlier_exams, tuple))  # both in order
    except OSError, ValueError, KeyError, TypeError:
        raise MammocastError(
            f"{out} holds a {present[-1]} that is not as mammocast wrote it. Choose another output folder."
        ) from None
    if not (loses_none and _covers({path.resolve() for path in inputs}, earlier_inputs)):
        raise MammocastError(f"{out} holds another cohort's results. Choose another folder, or delete them.")


def _covers(inputs: Collection[Path], earlier_inputs: Sequence[Path]) -> bool:
    return all(any(place in inputs for place in (path, *path.parents)) for path in earlier_inputs)


class OutputFolder:
    """An exam's own files lie under its key, so new ones never disturb those of the earlier results."""

    def __init__(self, path: Path) -> None:
        self.path, self.ledger_path = path, path / _PROGRESS / "results.sqlite"

    def has_exams(self) -> bool:
        scores = self.path / EXAM_SCORES
        return scores.exists() and any(read_csv_columns(scores, ["exam_id"]))

    def has_files(self, key: str, folders: Sequence[str]) -> bool:
        return all((self.path / folder / key).is_dir() for folder in folders)

    def put_files(self, key: str, by_folder: Mapping[str, Mapping[str, bytes]]) -> None:
        for folder, files in by_folder.items():
            with atomic_path(self.path / folder / key) as draft:
                draft.mkdir()
                for name, content in files.items():
                    (draft / name).write_bytes(content)
                shutil.rmtree(self.path / folder / key, ignore_errors=True)

    @contextmanager
    def staged_summaries(self) -> Iterator[Path]:
        """Yield a folder whose files replace the earlier tables and list if the block succeeds."""
        stage = self.path / _PROGRESS / "stage"
        shutil.rmtree(stage, ignore_errors=True)
        stage.mkdir()
        try:
            yield stage
            # All old files go before any new one comes, so that a kill never leaves a mixture.
            for name in reversed(_SUMMARIES):
                (self.path / name).unlink(missing_ok=True)
            for name in _SUMMARIES:
                if (stage / name).exists():
                    (stage / name).rename(self.path / name)
        finally:
            shutil.rmtree(stage)

    def remove_stale(self, keys: Container[str], keep_pages: bool) -> None:
        (self.path / PARTIAL_SCORES).unlink(missing_ok=True)
        for folder in (self.path / name for name in _EXAM_FOLDERS if (self.path / name).is_dir()):
            is_wanted = keep_pages or folder.name != PAGES_FOLDER
            for entry in folder.iterdir():
                if _OUR_ENTRY.fullmatch(entry.name) and not (is_wanted and entry.name in keys):
                    shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
            if not any(folder.iterdir()):
                folder.rmdir()


@contextmanager
def claimed(out: Path, inputs: Sequence[Path], archive: Archive | None) -> Iterator[OutputFolder]:
    with locked(out):
        require_replaceable(out, inputs, archive)  # another run may have finished since it was last checked
        write_text(out / _CLAIM, json.dumps({"inputs": resolved(inputs)}))
        yield OutputFolder(out)


def resolved(inputs: Sequence[Path]) -> list[str]:
    return sorted({str(path.resolve()) for path in inputs})
