"""From exams and a registry to an outcomes table."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

from mammocast.cohort.assessments import join_assessments
from mammocast.cohort.cohort_files import CohortPaths, write_excluded, write_outcomes, write_training_images
from mammocast.cohort.exam_list import ExamList, ListedExam, list_of_exams, read_exam_list
from mammocast.cohort.flow_chart import flow_chart
from mammocast.cohort.labelling import Cohort, label_cohort
from mammocast.cohort.registry import read_registry
from mammocast.cohort.rules import CohortRules
from mammocast.errors import MammocastError
from mammocast.exams.archive import Inputs, as_paths, inspect
from mammocast.exams.exam import Archive
from mammocast.exams.result_files import EXAM_SCORES
from mammocast.files import write_text
from mammocast.progress import Progress, silent
from mammocast.tables.dialect import PLAIN, Dialect
from mammocast.tables.suffixes import is_table_file
from mammocast.tables.table import column_key

MAIN_ANALYSES = CohortRules()


def build_cohort(
    exams: Inputs,
    registry: str | Path,
    out: str | Path | None = None,
    *,
    birads: str | Path | None = None,
    rules: CohortRules = MAIN_ANALYSES,
    registry_complete_until: date | None = None,
    loose_ids: bool = False,
    images_out: str | Path | None = None,
    dialect: Dialect = PLAIN,
    progress: Progress = silent,
) -> Cohort:
    """Label exams for both tasks. With `out`, write the outcomes, the excluded exams and the flow chart.

    `exams` is one table of exams or images, a folder of `predict` results, or DICOM files, folders and zips.
    """
    inputs = [path / EXAM_SCORES if (path / EXAM_SCORES).is_file() else path for path in as_paths(exams)]
    paths = CohortPaths.beside(_table_path(out)) if out else None
    _require_distinct(
        [*inputs, *map(Path, filter(None, (registry, birads)))],
        [*(paths or ()), *([_table_path(images_out)] if images_out else [])],
    )
    listed, archive = _read_exams(inputs, dialect, progress)
    unlisted: list[ListedExam] = []
    if birads:
        assessed = join_assessments(listed.exams, Path(birads), dialect, loose_ids=loose_ids)
        unlisted = assessed.unlisted
        listed = replace(
            listed,
            exams=assessed.exams,
            columns=listed.columns | assessed.columns,
            notes=listed.notes + assessed.notes,
        )
    patients = {exam.identity.patient_id for exam in listed.exams} - {""}
    records = read_registry(
        Path(registry), patients, dialect, complete_until=registry_complete_until, loose_ids=loose_ids
    )
    found = set(map(column_key, listed.columns | records.columns))
    for ours, theirs in dialect.columns.items():
        if column_key(ours) not in found:
            raise MammocastError(f"--column {ours}={theirs} applies to no table. Check both spellings.")

    cohort = label_cohort(listed, unlisted, records, rules)
    if all(one.detection.exclusion and one.risk.exclusion for one in cohort.exams):
        raise MammocastError(f"Every exam is excluded, so nothing was written.\n\n{flow_chart(cohort)}")
    if images_out:
        archive = archive or inspect(inputs, dialect=dialect, progress=progress)
        images = [image for exam in archive.exams for image in exam.images]
        if not images or any(image.source.member for image in images):
            raise MammocastError("--images-out needs image files that can be read. Unpack any zip first.")
        write_training_images(Path(images_out), cohort, images)
    if paths:
        write_excluded(paths.excluded, cohort)
        write_text(paths.flow_chart, flow_chart(cohort))
        write_outcomes(paths.outcomes, cohort)
    return cohort


def _table_path(out: str | Path) -> Path:
    path = Path(out)
    if path.is_dir() or path.suffix.lower() not in ("", ".csv"):
        raise MammocastError(f"{path} cannot be the output. Name a CSV file, such as outcomes.csv.")
    return path


def _require_distinct(inputs: Sequence[Path], outputs: Sequence[Path]) -> None:
    for position, output in enumerate(outputs):
        is_input = output.exists() and any(path.exists() and output.samefile(path) for path in inputs)
        if is_input or output.resolve() in [earlier.resolve() for earlier in outputs[:position]]:
            raise MammocastError(
                f"{output} is an input or another output, and would be lost. Choose a new name."
            )


def _read_exams(inputs: list[Path], dialect: Dialect, progress: Progress) -> tuple[ExamList, Archive | None]:
    if any(is_table_file(path) for path in inputs):
        if len(inputs) > 1:
            raise MammocastError("Give the exams as one table, or as DICOM folders and zips with no table.")
        return read_exam_list(inputs[0], dialect), None
    archive = inspect(inputs, dialect=dialect, progress=progress)
    if not archive.exams:
        raise MammocastError(
            f"No exam was found in {', '.join(map(str, inputs))}. `mammocast inspect` lists what was skipped."
        )
    listed = list_of_exams(archive.exams)
    if archive.skipped:
        note = f"Files skipped: {len(archive.skipped):,}. `mammocast inspect` gives the reasons."
        listed = replace(listed, notes=(note,))
    return listed, archive
