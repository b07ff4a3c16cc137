"""Risk-factor tables: plainly named columns, with units in the names."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from enum import StrEnum
from typing import Any, Literal

from mammocast.exams.exam import Identity
from mammocast.tables.cells import choices, dates, flags, numbers
from mammocast.tables.dialect import PLAIN, Dialect
from mammocast.tables.matching import IDENTITY_COLUMNS, ExamIndex
from mammocast.tables.source import TableSource, path_of
from mammocast.tables.table import Table, TableError, column_key, read_table

POUNDS_PER_KG = 2.20462262
CM_PER_INCH = 2.54

RELATIVES = (
    "mother",
    "maternal_aunt",
    "paternal_aunt",
    "maternal_grandmother",
    "paternal_grandmother",
    "sister",
)
EVENTS = ("biopsy_hyperplasia", "biopsy_lcis", "biopsy_atypical_hyperplasia", "ovarian_cancer")


class Race(StrEnum):
    """Mirai's categories, in its order."""

    WHITE = "white"
    AFRICAN_AMERICAN = "african american"
    AMERICAN_INDIAN = "american indian"
    ASIAN_OR_PACIFIC_ISLANDER = "asian or pacific islander"
    OTHER = "other"
    CARIBBEAN = "caribbean"
    UNKNOWN = "declined"
    HISPANIC = "hispanic"
    CHINESE = "chinese"
    JAPANESE = "japanese"
    FILIPINO = "filipino"
    HAWAIIAN = "hawaiian"
    OTHER_ASIAN = "other asian"


@dataclass(frozen=True, slots=True)
class RiskFactors:
    """What is known of a patient. None, or absence from a mapping, means unknown and not "no".

    `history` holds the yes-or-no columns by name, and `event_ages` the age at each of `EVENTS`.
    """

    age_years: float | None = None
    density: int | None = None
    race: Race | None = None
    weight_lb: float | None = None
    height_in: float | None = None
    menarche_age: float | None = None
    menopause_age: float | None = None
    menopausal_status: Literal["pre", "peri", "post"] | None = None
    first_pregnancy_age: float | None = None
    births: float | None = None
    brca: Literal["untested", "negative", "brca1", "brca2"] | None = None
    hrt_type: Literal["none", "combined", "estrogen", "unspecified"] | None = None
    hrt_first_age: float | None = None
    hrt_last_age: float | None = None
    hrt_duration_years: float | None = None
    history: Mapping[str, bool] = field(default_factory=dict)
    event_ages: Mapping[str, float] = field(default_factory=dict)


def _same(*words: str) -> dict[str, str]:
    return {word: word for word in words}


_RANGES = {
    "age_years": (15, 120),
    "weight_lb": (50, 900),
    "weight_kg": (23, 400),
    "height_in": (36, 96),
    "height_cm": (90, 245),
    "menarche_age": (5, 30),
    "menopause_age": (15, 80),
    "first_pregnancy_age": (10, 65),
    "births": (0, 30),
    "hrt_first_age": (10, 120),
    "hrt_last_age": (10, 120),
    "hrt_duration_years": (0, 80),
    **{f"{event}_age": (1, 120) for event in EVENTS},
}
DENSITIES = {spelling: grade for grade, letter in enumerate("abcd", 1) for spelling in (letter, str(grade))}
_CHOICES: dict[str, Mapping[str, Any]] = {
    "density": DENSITIES,
    "race": {race.value: race for race in Race}
    | {"black": Race.AFRICAN_AMERICAN, "asian": Race.ASIAN_OR_PACIFIC_ISLANDER, "caucasian": Race.WHITE},
    "menopausal_status": {
        f"{stage}{end}": stage for stage in ("pre", "peri", "post") for end in ("", "menopausal")
    },
    "brca": _same("untested", "negative", "brca1", "brca2"),
    "hrt_type": _same("none", "combined", "estrogen", "unspecified") | {"oestrogen": "estrogen"},
}
_FLAGS = (
    *("prior_breast_cancer", "ashkenazi", "family_history", *EVENTS),
    *(f"{relative}_{organ}_cancer" for organ in ("breast", "ovarian") for relative in RELATIVES),
)
_UNITS = {"weight_lb": "lb", "weight_kg": "kg", "height_in": "in", "height_cm": "cm", "births": ""}
_ALIASES = {"age": "age_years"}
COLUMNS = (*_RANGES, *_CHOICES, *_FLAGS, "birth_date")


class RiskFactorTable:
    """An exam's own row is laid over its patient's row."""

    def __init__(
        self, source: TableSource, dialect: Dialect = PLAIN, also_expected: tuple[str, ...] = ()
    ) -> None:
        """`also_expected` names further columns that the caller will read from `table`."""
        renames = {ours: alias for alias, ours in _ALIASES.items()} | dict(dialect.columns)
        known = (*IDENTITY_COLUMNS, "study_uids", "split_group", *COLUMNS, *also_expected)
        self.table = read_table(source, (), known, renames, name="risk factors")
        self.unused_columns = [name for name in self.table.columns if name not in known]
        self._index = ExamIndex(self.table, dialect.date_order)
        self._impossible_ages: set[tuple[str, str]] = set()
        _refuse_near_misses(self.table, self.unused_columns)
        if not any(name in self.table for name in (*COLUMNS, *also_expected)):
            raise TableError(
                f"{self.table.path} has no risk-factor column. The columns are: {', '.join(COLUMNS)}."
            )
        self._columns: dict[str, list[Any]] = {
            **{
                name: numbers(self.table, name, low=low, high=high, unit=_UNITS.get(name, "years"))
                for name, (low, high) in _RANGES.items()
            },
            **{name: choices(self.table, name, options) for name, options in _CHOICES.items()},
            **{name: flags(self.table, name) for name in _FLAGS},
            "birth_date": dates(self.table, "birth_date", dialect.date_order, allow_placeholders=True),
        }

    def for_exam(self, exam: Identity) -> RiskFactors | None:
        """Look up an exam's risk factors, or return None if the table has no row for it."""
        patient_rows, exam_rows = self._index.patient_rows(exam), self._index.exam_rows(exam)
        if not patient_rows and not exam_rows:
            return None
        hers, its = self._values(patient_rows), self._values(exam_rows)
        values = hers | its
        # A patient's row has one age for all her exams, so a dated source is better.
        by_birth_date = _age(values.get("birth_date"), exam)
        if by_birth_date is None and "birth_date" in values and exam.exam_date:
            self._impossible_ages.add((exam.patient_id, exam.exam_id))
        ages = its.get("age_years"), by_birth_date, exam.age_years, hers.get("age_years")
        factors = RiskFactors(
            **{name: values[name] for name in RiskFactors.__slots__ if name in values},
            history={name: values[name] for name in _FLAGS if name in values},
            event_ages={event: values[f"{event}_age"] for event in EVENTS if f"{event}_age" in values},
        )
        return replace(factors, age_years=next(filter(None, ages), None))

    def check_matches(self, unmatched: int, exams: int) -> tuple[str, ...]:
        """Refuse a table that fits no exam, and return warnings. Call it after looking up every exam."""
        path, unused = self.table.path, ", ".join(self.unused_columns)
        if 0 < exams == unmatched:
            raise TableError(
                f"No row of {path} names any of these exams. Compare its identifiers with those that "
                "`mammocast inspect` shows; spreadsheets often drop leading zeros."
            )
        warnings = [f"Not risk factors, so not used: the columns {unused} of {path}."] if unused else []
        if self._impossible_ages:
            warnings.append(
                f"The birth_date in {path} and the exam's date give an impossible age for "
                f"{len(self._impossible_ages):,} exams, such as one of patient "
                f"{min(self._impossible_ages)[0]}, so it was not used for them. Correct the dates."
            )
        return tuple(warnings)

    def _values(self, rows: list[int]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for row in rows:
            for name, column in self._columns.items():
                if column[row] is not None and values.setdefault(name, column[row]) != column[row]:
                    raise self.table.error(
                        row,
                        f"{name} differs from an earlier row for the same patient or exam. "
                        "Keep one row, or say which exam each is for.",
                    )
        # Rounded, or 152.4 cm would fall just short of 60 inches and into the bin below.
        if "weight_kg" in values:
            values.setdefault("weight_lb", round(values["weight_kg"] * POUNDS_PER_KG, 6))
        if "height_cm" in values:
            values.setdefault("height_in", round(values["height_cm"] / CM_PER_INCH, 6))
        return values


def lacking_rows(source: TableSource | None, unmatched: int, exams: int) -> tuple[str, ...]:
    """A warning if a risk-factor table was given and some exams have no row in it."""
    if source is None or not unmatched:
        return ()
    return (f"{path_of(source) or 'The risk-factor table'} has no row for {unmatched} of {exams} exams.",)


def stated_densities(images: Table) -> dict[tuple[str, str], int]:
    """Read each exam's density from an image table. Where the breasts differ, the denser one counts."""
    densities: dict[tuple[str, str], int] = {}
    exams = zip(images.text("patient_id"), images.text("exam_id"), strict=True)
    for exam, density in zip(exams, choices(images, "density", DENSITIES), strict=True):
        if density:
            densities[exam] = max(density, densities.get(exam, 0))
    return densities


def _age(birth_date: date | None, exam: Identity) -> int | None:
    """The age at the exam, or None if it is impossible, since one wrong date must not stop a cohort."""
    if not birth_date or not (day := exam.exam_date):
        return None
    age = day.year - birth_date.year - ((day.month, day.day) < (birth_date.month, birth_date.day))
    youngest, oldest = _RANGES["age_years"]
    return age if youngest <= age <= oldest else None


def _refuse_near_misses(table: Table, unused: list[str]) -> None:
    """A misspelt factor, or one without its unit, must not be silently left out."""
    absent = {column_key(name): name for name in COLUMNS if name not in table}
    for name in unused:
        if near := difflib.get_close_matches(column_key(name), absent, 2, 0.82):
            raise TableError(
                f"{table.path}: column {name} is no risk factor. Did you mean "
                f"{' or '.join(absent[key] for key in near)}? Rename it or remove it."
            )
