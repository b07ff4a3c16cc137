"""The Gail model as a comparator, from a risk-factor table."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from mammocast.cohort.outcomes import Outcomes
from mammocast.cohort.risk_factors import Race, RiskFactorTable
from mammocast.errors import MammocastError
from mammocast.evaluation.models import Model, Threshold
from mammocast.exams.exam import Identity
from mammocast.stats.arrays import Floats
from mammocast.stats.estimate import InvalidInputError
from mammocast.stats.gail import Woman, gail_risks
from mammocast.stats.gail_constants import OLDEST_AGE, YOUNGEST_AGE, Group
from mammocast.stats.risk_labels import HORIZON_YEARS
from mammocast.tables.cells import choices, numbers
from mammocast.tables.dialect import Dialect
from mammocast.tables.source import TableSource

GAIL = "gail"
USUAL_THRESHOLD = 0.0167
_COUNTS = ("biopsies", "affected_relatives")
_GROUPS = {
    Race.WHITE: Group.WHITE,
    Race.AFRICAN_AMERICAN: Group.BLACK,
    Race.HISPANIC: Group.HISPANIC_US_BORN,
    Race.CHINESE: Group.CHINESE,
    Race.JAPANESE: Group.JAPANESE,
    Race.FILIPINO: Group.FILIPINO,
    Race.HAWAIIAN: Group.HAWAIIAN,
    Race.OTHER_ASIAN: Group.OTHER_ASIAN,
    Race.ASIAN_OR_PACIFIC_ISLANDER: Group.OTHER_ASIAN,
}


class _NoGailRisk(Exception):
    """The message is the reason, in words that many women can share, so that they can be counted."""


class _GailTable(RiskFactorTable):
    """Adds the three inputs that Mirai's factors lack."""

    def __init__(self, source: TableSource, dialect: Dialect) -> None:
        super().__init__(source, dialect, (*_COUNTS, "gail_group"))
        self._columns |= {name: numbers(self.table, name, low=0, high=30) for name in _COUNTS}
        self._columns["gail_group"] = choices(self.table, "gail_group", {one.value: one for one in Group})
        self._columns = {name: cells for name, cells in self._columns.items() if name in self.table}

    def woman(self, exam: Identity) -> Woman:
        """The model's inputs for an exam. A woman whom it is not meant for raises `_NoGailRisk`."""
        factors = self.for_exam(exam)
        if factors is None or factors.age_years is None:
            raise _NoGailRisk("her age is not known" if factors else "she has no row of risk factors")
        if not YOUNGEST_AGE <= factors.age_years < OLDEST_AGE:
            raise _NoGailRisk(f"it is meant for ages from {YOUNGEST_AGE} to under {OLDEST_AGE}")
        history = factors.history
        for applies, what in (
            (history.get("prior_breast_cancer"), "an earlier breast cancer"),
            (history.get("biopsy_lcis"), "LCIS"),
            (factors.brca in ("brca1", "brca2"), "a BRCA mutation"),
        ):
            if applies:
                raise _NoGailRisk(f"it is not meant for women with {what}")
        own = self._values(self._index.patient_rows(exam)) | self._values(self._index.exam_rows(exam))
        atypical = history.get("biopsy_atypical_hyperplasia")
        biopsies = own.get("biopsies", 1 if atypical or history.get("biopsy_hyperplasia") else None)
        relatives = sum(history.get(f"{relative}_breast_cancer", False) for relative in ("mother", "sister"))
        return Woman(
            age=factors.age_years,
            group=own.get("gail_group") or _GROUPS.get(factors.race or Race.UNKNOWN, Group.OTHER_OR_UNKNOWN),
            biopsies=biopsies,
            atypical_hyperplasia=atypical if biopsies or atypical else None,
            menarche_age=factors.menarche_age,
            first_birth_age=None if factors.births == 0 else factors.first_pregnancy_age,
            no_births=factors.births == 0,
            affected_relatives=own.get("affected_relatives", relatives),
        )


def gail_model(source: TableSource, outcomes: Outcomes, exams: Sequence[Identity]) -> tuple[Model, list[str]]:
    """The Gail risks of each exam, and notes on what the table lacks."""
    table = _GailTable(source, outcomes.rules.dialect)
    path = table.table.path

    @cache
    def risks_of(woman: Woman) -> Floats:
        return gail_risks([woman])

    risks, gaps = np.full((len(outcomes), HORIZON_YEARS), np.nan), [""] * len(outcomes)
    for number, exam in enumerate(exams):
        try:
            risks[number] = risks_of(table.woman(exam))
        except _NoGailRisk as reason:
            gaps[number] = str(reason)
        except InvalidInputError:
            gaps[number] = "her ages at menarche and first birth, or her biopsies, contradict each other"
    if all(gaps):
        raise MammocastError(
            f"{path} gives no exam a Gail risk; for the first, {gaps[0]}. "
            "It needs the ids of the outcomes table, and age_years or birth_date."
        )
    inputs = {
        "race": ("race", "gail_group"),
        "menarche_age": ("menarche_age",),
        "first_pregnancy_age": ("first_pregnancy_age",),
        "biopsies": ("biopsies",),
        "affected_relatives": ("affected_relatives", "mother_breast_cancer", "sister_breast_cancer"),
    }
    absent = [name for name, columns in inputs.items() if not any(one in table.table for one in columns)]
    notes = [f"{path.name} has no {', '.join(absent)}, which weakens the Gail model."] if absent else []
    if table.unused_columns:
        notes.append(f"Not risk factors, so not used: {', '.join(table.unused_columns)} of {path.name}.")
    threshold = Threshold(np.full(len(outcomes), USUAL_THRESHOLD), "the usual one for preventive treatment")
    return Model(GAIL, dict(enumerate(risks.T, 1)), threshold=threshold, gaps=gaps), notes
