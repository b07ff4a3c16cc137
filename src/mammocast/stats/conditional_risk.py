"""The risk that a model implies for a woman who is known to have stayed free of cancer for a while."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from mammocast.stats.arrays import Floats, as_fractions, common_length, require
from mammocast.stats.estimate import UndefinedStatisticError


def conditional_risk(risks_by_year: Mapping[int, ArrayLike], year: int, months: float) -> Floats:
    """The risk of cancer by `year`, given no cancer in the first `months`.

    `risks_by_year` holds cumulative risks from the exam. The result is what to expect in a cohort from
    which the early cancers were removed: (R(year) - R(months)) / (1 - R(months)). R(months) is read between
    the two nearest years given, with a constant hazard between them.
    """
    require(year in risks_by_year, year, f"year must be one of {sorted(risks_by_year)}")
    require(min(risks_by_year) > 0, min(risks_by_year), "years must be above 0")
    require(months >= 0, months, "months must not be negative")
    start = months / 12
    if start >= year:
        raise UndefinedStatisticError(f"every cancer of the first {months:g} months was left out")
    before = max(known for known in (0, *risks_by_year) if known <= start)
    after = min(known for known in risks_by_year if known > start)
    free = {known: 1 - as_fractions("risks", risks_by_year[known]) for known in {before, after, year} - {0}}
    common_length(**{f"year {known}": chances for known, chances in free.items()})
    passed = (start - before) / (after - before)
    free_at_start = free.get(before, 1.0) ** (1 - passed) * free[after] ** passed
    stays_free = np.divide(free[year], free_at_start, out=np.zeros(len(free[year])), where=free_at_start > 0)
    return np.asarray(1 - np.minimum(stays_free, 1))
