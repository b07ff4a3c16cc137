"""From what a user points `train risk` at to exams with their outcomes and risk factors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mammocast.cohort.outcome_columns import times
from mammocast.cohort.outcomes import JoinRules, Outcomes
from mammocast.cohort.risk_factors import RiskFactors, lacking_rows, match_risk_factors, stated_densities
from mammocast.datasets.followed import FollowedExam, with_outcomes
from mammocast.errors import MammocastError
from mammocast.exams.archive import Inputs, as_paths, inspect
from mammocast.exams.exam import Exam, Skipped
from mammocast.exams.image_table import read_image_table
from mammocast.progress import Progress, silent
from mammocast.tables.dialect import PLAIN, Dialect
from mammocast.tables.suffixes import is_table_file


@dataclass(frozen=True)
class RiskCohort:
    exams: tuple[FollowedExam, ...]
    skipped: tuple[Skipped, ...]
    warnings: tuple[str, ...]


def read_risk_cohort(
    inputs: Inputs,
    outcomes: str | Path | None = None,
    risk_factors: str | Path | None = None,
    dialect: Dialect = PLAIN,
    progress: Progress = silent,
) -> RiskCohort:
    """A folder stands for its `images.csv`, if it has one.

    Without `outcomes`, each image table has `outcomes.csv` beside it or the outcome columns in it.
    Without `risk_factors`, a `risk_factors.csv` beside it is used.
    """
    paths = [path / "images.csv" if (path / "images.csv").is_file() else path for path in as_paths(inputs)]
    exams, skipped, warnings = list[FollowedExam](), list[Skipped](), list[str]()
    tables = [path for path in paths if is_table_file(path)]
    loose = [path for path in paths if path not in tables]
    if loose and not outcomes:
        raise MammocastError(
            f"Give --outcomes, a table with the follow-up of the exams in {loose[0]}. "
            "`mammocast cohort build` makes one from a registry."
        )
    unmatched: dict[str | Path, np.integer] = {}
    for table in (*tables, None):
        archive = inspect(table or loose, dialect=dialect, progress=progress if table or loose else silent)
        skipped += archive.skipped
        if not archive.exams:
            continue
        factor_table = risk_factors or _beside(table, "risk_factors.csv")
        factors, remarks = match_risk_factors(
            [exam.identity for exam in archive.exams], factor_table, dialect
        )
        if table:
            factors = _with_densities(archive.exams, factors, table, dialect)
        outcome_table = outcomes or _beside(table, "outcomes.csv") or table
        assert outcome_table
        listed = Outcomes(Path(outcome_table), JoinRules(dialect))
        exams += (joined := with_outcomes(archive.exams, factors, listed))
        unmatched.setdefault(outcome_table, np.isfinite(times(listed).followed).sum())
        unmatched[outcome_table] -= np.isfinite([one.years_followed for one in joined]).sum()
        known = [one.factors for one in joined if one.has_outcome]
        warnings += [*remarks, *lacking_rows(factor_table, known.count(None), len(known))]
    warnings += [
        f"{count:,} exams of {path} have no images here." for path, count in unmatched.items() if count > 0
    ]
    if len({(one.patient, one.exam.identity.exam_id) for one in exams}) < len(exams):
        raise MammocastError("Two of the cohorts hold the same exam. Give each exam once.")
    if any(not one.patient for one in exams):
        raise MammocastError(
            "Some exams have no patient id, so one patient could be both trained and validated on. "
            "Give an image table with a patient_id for each."
        )
    return RiskCohort(tuple(exams), tuple(skipped), tuple(warnings))


def _beside(table: Path | None, name: str) -> Path | None:
    return table.with_name(name) if table and table.with_name(name).exists() else None


def _with_densities(
    exams: Sequence[Exam], factors: Sequence[RiskFactors | None], table: Path, dialect: Dialect
) -> list[RiskFactors | None]:
    """An image table's density stands where the risk-factor table has none."""
    densities = stated_densities(read_image_table(table, dialect).table)
    return [
        replace(known or RiskFactors(), density=density)
        if density and not (known and known.density)
        else known
        for exam, known in zip(exams, factors, strict=True)
        for density in [densities.get((exam.identity.patient_id, exam.identity.exam_id))]
    ]
