"""From exams and a registry to an outcomes table."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path

from mammocast.cohort.assessments import join_assessments
from mammocast.cohort.cohort import Cohort
from mammocast.cohort.cohort_files import (
    CohortPaths,
    earlier_splits,
    write_excluded,
    write_outcomes,
    write_training_images,
)
from mammocast.cohort.coverage import Coverage
from mammocast.cohort.exam_list import ExamList, ListedExam, list_of_exams, read_exam_list
from mammocast.cohort.flow_chart import flow_chart
from mammocast.cohort.labelling import label_cohort
from mammocast.cohort.registry import read_registry
from mammocast.cohort.rules import CohortRules, FollowUpMeaning
from mammocast.errors import MammocastError, option
from mammocast.exams.archive import inspect
from mammocast.exams.exam import Archive
from mammocast.exams.result_files import EXAM_SCORES
from mammocast.files import write_text
from mammocast.progress import Progress, silent
from mammocast.tables.dialect import PLAIN, Dialect
from mammocast.tables.source import TableSource, as_sources, is_frame, path_of
from mammocast.tables.suffixes import is_table_file
from mammocast.tables.table import column_key

MAIN_ANALYSES = CohortRules()


def build_cohort(
    exams: TableSource | Iterable[TableSource],
    registry: TableSource,
    out: str | Path | None = None,
    *,
    birads: TableSource | None = None,
    rules: CohortRules = MAIN_ANALYSES,
    registry_complete_until: date | str | None = None,
    followup_means: FollowUpMeaning | None = None,
    loose_ids: bool = False,
    images_out: str | Path | None = None,
    dialect: Dialect = PLAIN,
    progress: Progress = silent,
) -> Cohort:
    """Label exams for detection and for risk from a cancer registry.

    Every table may be a file or a data frame.

    Args:
        exams: A table of exams or images, the results of `predict`, or DICOM files, folders and zips.
        registry: A table of `patient_id`, `diagnosis_date` and `last_followup_date`.
        out: Where to write the outcomes as CSV. The excluded exams and the flow chart are written beside it.
        birads: A table of each exam's `birads` or `recalled`, if `exams` has neither.
        rules: The design, the windows, the exclusions and the split.
        registry_complete_until: The registry lists every cancer up to this day, so absent patients had none.
        followup_means: Whether `last_followup_date` is a woman's "last-visit" or her "end-of-follow-up". It
            is asked for where the data leave this in doubt.
        loose_ids: Match ids that differ in leading zeros, letter case or spacing.
        images_out: Where to write a labelled image table to train on.
        dialect: Your tables' column names and date order.
        progress: Wraps each long loop, to show its progress.

    Returns:
        The labelled exams. The result can be given as `outcomes`, and has `to_pandas()` and `to_polars()`.

    Example:
        ```python
        rules = mammocast.CohortRules(design="consecutive")
        cohort = mammocast.build_cohort("results", "registry.xlsx", birads="birads.csv", rules=rules)
        outcomes = cohort.to_pandas()
        ```
    """
    inputs = list(map(_scores_in, as_sources(exams)))
    coverage = Coverage(_day(registry_complete_until), followup_means)
    paths = CohortPaths.beside(_table_path(out)) if out else None
    image_tables = [_table_path(images_out)] if images_out else []
    _require_distinct(
        list(filter(None, map(path_of, (*inputs, registry, birads)))), [*(paths or ()), *image_tables]
    )

    listed, archive = _read_exams(inputs, dialect, progress)
    unlisted: list[ListedExam] = []
    if birads is not None:
        listed, unlisted = join_assessments(listed, birads, dialect, loose_ids=loose_ids)
    patients = {exam.identity.patient_id for exam in listed.exams} - {""}
    records = read_registry(registry, patients, dialect, coverage, loose_ids=loose_ids)
    found = set(map(column_key, listed.columns | records.columns))
    for ours, theirs in dialect.columns.items():
        if column_key(ours) not in found:
            raise MammocastError(
                f"{option('columns', '--column')} {ours}={theirs} applies to no table. Check both spellings."
            )

    earlier = earlier_splits([*(paths or ())[:1], *image_tables], rules)
    cohort = label_cohort(listed, unlisted, records, rules, earlier)
    if all(one.detection.exclusion and one.risk.exclusion for one in cohort.exams):
        raise MammocastError(f"Every exam is excluded, so nothing was written.\n\n{flow_chart(cohort)}")
    if images_out:
        archive = archive or inspect(inputs, dialect=dialect, progress=progress)
        images = [image for exam in archive.exams for image in exam.images]
        if not images or any(image.source.member for image in images):
            raise MammocastError(
                f"{option('images_out')} needs image files that can be read. Unpack any zip first."
            )
        write_training_images(Path(images_out), cohort, archive.exams)
    if paths:
        write_excluded(paths.excluded, cohort)
        write_text(paths.flow_chart, flow_chart(cohort))
        write_outcomes(paths.outcomes, cohort)
    return cohort


def _scores_in(source: TableSource) -> TableSource:
    """A folder of results stands for its table of exams."""
    path = path_of(source)
    return path / EXAM_SCORES if path and (path / EXAM_SCORES).is_file() else source


def _day(given: date | str | None) -> date | None:
    if given is None:
        return None
    try:
        return datetime.fromisoformat(str(given)).date()
    except ValueError:
        raise MammocastError(
            f"{option('registry_complete_until')} is {given!r}. Write it as 2024-01-31."
        ) from None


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


def _read_exams(
    inputs: list[TableSource], dialect: Dialect, progress: Progress
) -> tuple[ExamList, Archive | None]:
    if any(map(is_frame, inputs)) or any(map(is_table_file, filter(None, map(path_of, inputs)))):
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
