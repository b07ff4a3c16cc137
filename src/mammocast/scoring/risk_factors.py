"""Finding the known risk factors of each exam that is to be scored."""

from collections.abc import Callable
from pathlib import Path

from mammocast.cohort.risk_factors import RiskFactors, RiskFactorTable, lacking_rows
from mammocast.exams.exam import Archive, Identity
from mammocast.tables.dialect import Dialect

FactorLookup = Callable[[Identity], RiskFactors | None]


def known_risk_factors(
    archive: Archive, table: str | Path | None, dialect: Dialect
) -> tuple[FactorLookup, tuple[str, ...]]:
    """How to look up an exam's factors, and warnings."""
    if table is None:
        return lambda _: None, ()
    rows = RiskFactorTable(Path(table), dialect)
    counts = sum(rows.for_exam(exam.identity) is None for exam in archive.exams), len(archive.exams)
    return rows.for_exam, rows.check_matches(*counts) + lacking_rows(table, *counts)
