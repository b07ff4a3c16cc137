"""What ids, dates and ages prove about whose exam it is, given that anonymisers overwrite them."""

import re
from collections.abc import Iterable
from datetime import date

from mammocast.exams.exam import Identity

# No woman has more exams, or more spellings of her name, than this.
MAX_EXAMS_OF_A_WOMAN = 100
_MAX_NAMES_OF_A_WOMAN = 4
_PLACEHOLDER_DAYS = {
    *(date(year, 1, 1) for year in (1, 1753, 1800, 1900, 1901, 9999)),
    *(date(1111, 11, 11), date(1858, 11, 17), date(1899, 12, 30), date(1899, 12, 31), date.max),
}
_PLACEHOLDER_ID = re.compile(
    r"[\W_]*|XXX+|ANON(YM(OUS|I[SZ]ED)?)?|UNKNOWN|NONE|NULL|N/?A|REMOVED|DEIDENTIFIED|EMPTY", re.IGNORECASE
)
_DAYS_A_YEAR = 365.25
# Ages are often rounded, so two that are a year apart on one day may be one woman's.
_AGE_SLACK_YEARS = 0.45
# Anonymisers write every higher age as about this one.
_CAPPED_AGE = 89


def real_day(day: date | None) -> date | None:
    """The day, or None if it is one that anonymisers write in place of the true one."""
    return None if day in _PLACEHOLDER_DAYS else day


def is_placeholder(identifier: str) -> bool:
    """Whether an id is empty, or is a word such as ANONYMOUS that many patients are given."""
    return bool(_PLACEHOLDER_ID.fullmatch(identifier))


class PatientFacts:
    """Collects what headers say of one supposed woman, in constant memory, and notices contradictions."""

    def __init__(self, identities: Iterable[Identity] = ()) -> None:
        self._birth_dates: set[date] = set()
        self._sexes: set[str] = set()
        self._names: set[str] = set()
        self._born_between = self._undated_born_between = -float("inf"), float("inf")
        self._count = 0
        for identity in identities:
            self.add(identity)

    def add(self, identity: Identity) -> None:
        self._count += 1
        if identity.birth_date and len(self._birth_dates) < 2:
            self._birth_dates.add(identity.birth_date)
        if identity.sex:
            self._sexes.add(identity.sex)
        # A table's patient id stands for a woman whose files may each have a pseudonym of their own.
        if identity.name_digest and not identity.is_from_table and len(self._names) <= _MAX_NAMES_OF_A_WOMAN:
            self._names.add(identity.name_digest)
        if identity.age_years and identity.exam_date:
            latest = _in_years(identity.exam_date) - identity.age_years
            earliest = latest - 1 if identity.age_years < _CAPPED_AGE else -float("inf")
            span = earliest - _AGE_SLACK_YEARS, latest + _AGE_SLACK_YEARS
            self._born_between = _overlap(self._born_between, span)
            # A header's age is not held against its own birth date: anonymisers shift only some dates.
            if not identity.birth_date:
                self._undated_born_between = _overlap(self._undated_born_between, span)

    @property
    def agree(self) -> bool:
        """Whether the birth dates, ages and sexes can all be one woman's."""
        earliest, latest = self._undated_born_between
        return (
            len(self._birth_dates) < 2
            and len(self._sexes) < 2
            and self._born_between[0] <= self._born_between[1]
            # A birth date may have been cut to its year.
            and all(earliest - 1 <= _in_years(day) <= latest + 1 for day in self._birth_dates)
        )

    @property
    def are_too_many(self) -> bool:
        """Whether there are more exams or names than one woman has."""
        return self._count > MAX_EXAMS_OF_A_WOMAN or len(self._names) > _MAX_NAMES_OF_A_WOMAN


def may_be_one_woman(identities: Iterable[Identity]) -> bool:
    return PatientFacts(identities).agree


def differ_in(identities: Iterable[Identity], *fields: str) -> bool:
    """Whether any of these fields has two values. An unknown value differs from nothing."""
    known = list(identities)
    return any(len(set(filter(None, (getattr(who, name) for who in known)))) > 1 for name in fields)


def _in_years(day: date) -> float:
    return day.toordinal() / _DAYS_A_YEAR


def _overlap(first: tuple[float, float], second: tuple[float, float]) -> tuple[float, float]:
    return max(first[0], second[0]), min(first[1], second[1])
