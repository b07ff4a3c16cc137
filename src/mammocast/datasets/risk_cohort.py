"""From what a user points `train risk` at to exams with their outcomes and risk factors."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from mammocast.cohort.outcomes import OUTCOME_COLUMNS, JoinRules, Outcomes
from mammocast.cohort.risk_factors import RiskFactors, RiskFactorTable, lacking_rows, stated_densities
from mammocast.cohort.splits import Split, given_splits, splits_in
from mammocast.datasets.followed import FollowedExam, FollowUpTable
from mammocast.datasets.image_tables import OUTCOMES, RISK_FACTORS, splits_beside, table_in
from mammocast.errors import MammocastError, option
from mammocast.exams.archive import exams_of_rows, inspect
from mammocast.exams.exam import Archive, Exam, Skipped
from mammocast.exams.image_table import read_image_table
from mammocast.progress import Progress, silent
from mammocast.tables.dialect import PLAIN, Dialect
from mammocast.tables.source import TableSource, as_sources, path_of
from mammocast.tables.suffixes import is_table_file
from mammocast.tables.table import Table


@dataclass(frozen=True)
class RiskCohort:
    """Exams with their follow-up, the files that were skipped, and what the user should know."""

    exams: tuple[FollowedExam, ...]
    skipped: tuple[Skipped, ...]
    warnings: tuple[str, ...]


def read_risk_cohort(
    inputs: TableSource | Iterable[TableSource],
    outcomes: TableSource | None = None,
    risk_factors: TableSource | None = None,
    dialect: Dialect = PLAIN,
    progress: Progress = silent,
) -> RiskCohort:
    """Read image tables, DICOM folders and zips. A folder stands for its `images.csv`, if it has one.

    Without `outcomes`, each image table has `outcomes.csv` beside it or the outcome columns in it. Without
    `risk_factors`, a `risk_factors.csv` beside it is used. A patient has the split that any table gives her.
    """
    rules = JoinRules(dialect)
    given_outcomes = None if outcomes is None else FollowUpTable(Outcomes(outcomes, rules))
    given_factors = None if risk_factors is None else RiskFactorTable(risk_factors, dialect)
    exams, skipped, warnings = list[FollowedExam](), list[Skipped](), list[str]()
    stated: list[tuple[str, Split]] = []
    for archive, table in _archives(inputs, dialect, progress, has_outcomes=outcomes is not None):
        skipped += archive.skipped
        if not archive.exams:
            continue
        identities = [exam.identity for exam in archive.exams]
        follow_up, factor_table = given_outcomes, given_factors
        if table is not None:
            stated += splits_beside(table, identities, dialect)
            follow_up = follow_up or FollowUpTable(Outcomes(table.beside(OUTCOMES) or table, rules))
            if not factor_table and (path := table.beside(RISK_FACTORS)):
                factor_table = RiskFactorTable(path, dialect)
        assert follow_up
        for source in filter(
            None, (table, follow_up.outcomes.table, factor_table.table if factor_table else None)
        ):
            stated += splits_in(source, identities, dialect.date_order)

        factors = [factor_table.for_exam(exam) if factor_table else None for exam in identities]
        exams += (joined := follow_up.join(archive.exams, _with_densities(archive.exams, factors, table)))
        if factor_table:
            known = [one.factors for one in joined if one.has_outcome]
            warnings += factor_table.check_matches(factors.count(None), len(factors))
            warnings += lacking_rows(factor_table.table.path, known.count(None), len(known))
        if follow_up is not given_outcomes:
            warnings += follow_up.warnings()
    warnings += given_outcomes.warnings() if given_outcomes else []
    _require_distinct_patients_and_exams(exams)
    splits = given_splits(stated)
    placed = tuple(replace(one, split=splits.get(one.patient)) for one in exams)
    return RiskCohort(placed, tuple(skipped), tuple(dict.fromkeys(warnings)))


def _archives(
    inputs: TableSource | Iterable[TableSource], dialect: Dialect, progress: Progress, *, has_outcomes: bool
) -> Iterator[tuple[Archive, Table | None]]:
    """The exams of each image table with that table, and then those of all the other inputs together."""
    sources = list(map(table_in, as_sources(inputs)))
    loose = [path for path in map(path_of, sources) if path and not is_table_file(path)]
    if loose and not has_outcomes:
        raise MammocastError(
            f"Give {option('outcomes')}, a table with the follow-up of the exams in {loose[0]}. "
            "`mammocast cohort build` makes one from a registry."
        )
    for source in sources:
        if not (path := path_of(source)) or is_table_file(path):
            images = read_image_table(source, dialect, OUTCOME_COLUMNS)
            yield exams_of_rows(images.rows, progress), images.table
    if loose:
        yield inspect(loose, dialect=dialect, progress=progress), None


def _require_distinct_patients_and_exams(exams: Sequence[FollowedExam]) -> None:
    if len({(one.patient, one.exam.identity.exam_id) for one in exams}) < len(exams):
        raise MammocastError("Two of the cohorts hold the same exam. Give each exam once.")
    if any(not one.patient for one in exams):
        raise MammocastError(
            "Some exams have no patient id, so one patient could be both trained and validated on. "
            "Give an image table with a patient_id for each."
        )


def _with_densities(
    exams: Sequence[Exam], factors: Sequence[RiskFactors | None], table: Table | None
) -> list[RiskFactors | None]:
    """An image table's density stands where the risk-factor table has none."""
    densities = stated_densities(table) if table else {}
    completed = []
    for exam, known in zip(exams, factors, strict=True):
        who = exam.identity
        density = max(densities.get((who.patient_id, name), 0) for name in (who.exam_id, *who.study_uids))
        is_needed = density and not (known and known.density)
        completed.append(replace(known or RiskFactors(), density=density) if is_needed else known)
    return completed
