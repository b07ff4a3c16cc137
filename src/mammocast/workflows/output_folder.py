"""The folder that `predict` writes to: locked, filled all at once, and never another cohort's."""

import json
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from mammocast.errors import MammocastError
from mammocast.exams.exam import Archive
from mammocast.files import locked, read_csv_columns
from mammocast.reports import html, tables

RUN_RECORD = "run.json"
# The record comes first: once it is there, a rerun knows the other files for its own.
_OUR_NAMES = (
    *(RUN_RECORD, tables.EXAM_SCORES, tables.IMAGE_SCORES, tables.FINDINGS, tables.SKIPPED, tables.VECTORS),
    *(tables.RISK_EXPLANATIONS, html.PAGES_FOLDER, html.INDEX_PAGE),
)


def require_replaceable(out: Path, inputs: Sequence[Path], archive: Archive) -> None:
    """Earlier results may be replaced only by those of the same inputs, with none of their exams lost."""
    if any(path.resolve() == out.resolve() for path in inputs):
        raise MammocastError(f"{out} is both an input and the output folder. Choose another output folder.")
    if out.is_file():
        raise MammocastError(f"{out} is a file. Give a folder for the results.")
    present = [name for name in _OUR_NAMES if (out / name).exists()]
    if not present:
        return
    try:
        earlier_inputs = [Path(path) for path in json.loads((out / RUN_RECORD).read_bytes())["inputs"]]
        scores = out / tables.EXAM_SCORES
        earlier_exams = set(read_csv_columns(scores, ("patient_id", "exam_id"))) if scores.exists() else set()
    except (OSError, ValueError, KeyError, TypeError):
        raise MammocastError(
            f"{out} holds a {present[-1]} that is not as mammocast wrote it. Choose another output folder."
        ) from None
    exams = {(exam.identity.patient_id, exam.identity.exam_id) for exam in archive.exams}
    if not (earlier_exams <= exams and _covers({path.resolve() for path in inputs}, earlier_inputs)):
        raise MammocastError(f"{out} holds another cohort's results. Choose another folder, or delete them.")


def _covers(inputs: Collection[Path], earlier_inputs: Sequence[Path]) -> bool:
    return all(any(place in inputs for place in (path, *path.parents)) for path in earlier_inputs)


@contextmanager
def staged_results(out: Path, inputs: Sequence[Path], archive: Archive) -> Iterator[Path]:
    """Yield a folder whose files replace the earlier results if the block succeeds."""
    with locked(out):
        require_replaceable(out, inputs, archive)  # another run may have finished since it was last checked
        stage = out / ".unfinished"
        shutil.rmtree(stage, ignore_errors=True)
        (stage / "earlier").mkdir(parents=True)
        try:
            yield stage
            # All old files go before any new one comes, so that a kill never leaves a mixture.
            for name in reversed(_OUR_NAMES):
                if (out / name).exists():
                    (out / name).rename(stage / "earlier" / name)
            for name in _OUR_NAMES:
                if (stage / name).exists():
                    (stage / name).rename(out / name)
        finally:
            shutil.rmtree(stage)
