"""Finding the known risk factors of each exam that is to be scored."""

from collections import Counter
from collections.abc import Callable, Iterable

from mammocast.cohort.risk_factors import RiskFactors, RiskFactorTable, lacking_rows
from mammocast.exams.exam import Identity
from mammocast.tables.dialect import Dialect
from mammocast.tables.source import TableSource

FactorLookup = Callable[[Identity], RiskFactors | None]


def known_risk_factors(
    exams: Iterable[Identity], table: TableSource | None, dialect: Dialect
) -> tuple[FactorLookup, tuple[str, ...]]:
    """Return a function that looks up an exam's risk factors, and warnings about exams that have no row."""
    if table is None:
        return lambda _: None, ()
    rows = RiskFactorTable(table, dialect)
    lacks_row = Counter(rows.for_exam(exam) is None for exam in exams)
    counts = lacks_row[True], lacks_row.total()
    return rows.for_exam, rows.check_matches(*counts) + lacking_rows(table, *counts)
