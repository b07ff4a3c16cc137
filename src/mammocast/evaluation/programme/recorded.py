"""How each screen was read: the first and second readers' calls, the arbiter's, and the decision taken."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mammocast.cohort.outcome_columns import recalls
from mammocast.errors import MammocastError, option
from mammocast.evaluation.inputs.readings import ARBITER, role_of, row_recalls
from mammocast.evaluation.numbers import counted
from mammocast.evaluation.sample import Sample
from mammocast.evaluation.study import Study
from mammocast.stats.arrays import Flags, Floats, Integers, totals
from mammocast.tables.links import Link

_NO_ROLE = 3


@dataclass(frozen=True, eq=False)
class Recorded:
    """Each array holds 1 for a recall, 0 for none, and NaN where there is no such reading or decision.

    `stated` is the decision that the outcomes table records. `has_roles` is False if the readings did not say
    who read first, so that the order was drawn at random.
    """

    first: Floats
    second: Floats
    arbiter: Floats
    stated: Floats
    has_roles: bool = True

    def of(self, sample: Sample) -> Recorded:
        first, second, arbiter, stated = map(sample.of, (self.first, self.second, self.arbiter, self.stated))
        return replace(self, first=first, second=second, arbiter=arbiter, stated=stated)

    @property
    def implied(self) -> Floats:
        """The decision that the readings imply: the arbiter's, or else a recall if either reader asked."""
        return np.where(np.isnan(self.arbiter), np.fmax(self.first, self.second), self.arbiter)

    @property
    def decision(self) -> Floats:
        return np.where(np.isnan(self.stated), self.implied, self.stated)

    @property
    def is_double_read(self) -> Flags:
        return ~np.isnan(self.first + self.second)

    @property
    def disagreed(self) -> Flags:
        return np.asarray(self.first + self.second == 1)

    @property
    def arbitrated(self) -> Flags:
        return self.disagreed | ~np.isnan(self.arbiter)

    @property
    def is_unread(self) -> Flags:
        return np.isnan(self.first)

    @property
    def usual_reads(self) -> int:
        """The reads that most screens had, which is 1 if no reading is recorded."""
        return 2 if 2 * self.is_double_read.sum() > (~self.is_unread).sum() else 1

    @property
    def reads(self) -> Integers:
        return np.where(self.is_unread, self.usual_reads, 1 + self.is_double_read)

    def assumptions(self) -> Iterator[str]:
        """What had to be assumed about these screens' readings, with the number that each concerns."""
        if self.is_unread.all():
            yield (
                "Without the individual readings, each screen counts as one read, and single reading and AI "
                f"as second reader cannot be replayed. Give them with {option('readings')}."
            )
            return
        if not self.has_roles:
            yield "The readings have no role, so the first reader of each screen was drawn at random."
        unsettled = self.disagreed & np.isnan(self.arbiter)
        contradicted = ~np.isnan(self.stated + self.implied) & (self.stated != self.implied) & ~unsettled
        unread = (
            f"no recorded readings: counted as {counted(self.usual_reads, 'reads')}, and left as read where "
            "a pathway needs one reader's call"
        )
        situations = (
            (self.is_unread, unread),
            (
                ~self.is_unread & ~self.is_double_read,
                "one reader only: left as read where a pathway would drop or replace the second",
            ),
            (
                unsettled & ~np.isnan(self.stated),
                "readers who disagreed and no recorded arbiter: counted as arbitrated, with the recorded "
                "recall as the verdict",
            ),
            (
                unsettled & np.isnan(self.stated),
                "readers who disagreed and no recorded verdict: counted as arbitrated and recalled",
            ),
            (
                contradicted,
                "a recorded recall decision that differs from the readings: the recorded decision stands, "
                "unless a pathway changes a call that led to it",
            ),
        )
        for screens, treatment in situations:
            if screens.any():
                yield f"{counted(int(screens.sum()), 'screens')} had {treatment}."


def read_recorded(study: Study) -> Recorded:
    """The record of every exam of the outcomes table."""
    stated = recalls(study.outcomes)
    if study.readings is None:
        if np.isnan(stated).all():
            raise MammocastError(
                f"{study.outcomes.table.path} does not say which screens were recalled. Add a column "
                f"recalled (0 or 1) or birads, or give each reader's calls with {option('readings')}."
            )
        nothing = np.full(len(stated), np.nan)
        return Recorded(nothing, nothing, nothing, stated)
    link = study.readings.link
    calls = row_recalls(link.table, study.options.recalled)
    link = link.only(~np.isnan(calls[link.rows]))
    if not len(link.rows):
        raise MammocastError(
            f"{link.table.path} holds no recall decisions. Add a column recall (0 or 1) or birads."
        )
    has_roles = any(link.table.text("role"))
    readings, votes, roles = _one_row_each(link, calls, has_roles=has_roles)
    if not has_roles:
        roles = _drawn_roles(readings, votes, study.options.seed)
    first, second, arbiter = (
        _call_of(role, readings.only(roles == role), votes[roles == role]) for role in range(3)
    )
    # A screen that only a "second" reader read was single read.
    lone = np.isnan(first)
    return Recorded(np.where(lone, second, first), np.where(lone, np.nan, second), arbiter, stated, has_roles)


def _one_row_each(link: Link, calls: Floats, *, has_roles: bool) -> tuple[Link, Floats, Integers]:
    """One row for each exam, reader and role. A reader who recalls either breast recalls the exam."""
    table = link.table
    stated = table.parse("role", role_of)
    roles = np.array([_NO_ROLE if role is None else role for role in stated])[link.rows]
    for row in link.rows[(roles == _NO_ROLE) & has_roles][:1].tolist():
        cell = table.text("role")[row]
        raise table.error(
            row,
            f"role is {repr(cell) if cell else 'empty'}. Give every reading a role: first, second or "
            "arbiter.",
        )
    readers = np.unique(table.text("reader_id"), return_inverse=True)[1][link.rows]
    keys = (link.exams * (readers.max() + 1) + readers) * 4 + roles
    _, kept, reading_of_row = np.unique(keys, return_index=True, return_inverse=True)
    votes = (totals(reading_of_row, calls[link.rows]) > 0).astype(np.float64)
    return replace(link, rows=link.rows[kept], exams=link.exams[kept]), votes, roles[kept]


def _drawn_roles(readings: Link, votes: Floats, seed: int) -> Integers:
    """Roles in random order. Of three readers, the arbiter is one who is in the majority."""
    count = np.bincount(readings.exams)[readings.exams]
    for at in np.flatnonzero(count > 3)[:1]:
        raise readings.table.error(
            int(readings.rows[at]),
            f"this exam has {count[at]} readers, but a pathway has two and an arbiter. Add a column role "
            "(first, second or arbiter). For a reader study, use `mammocast evaluate readers`.",
        )
    chance = np.random.default_rng(seed).random(len(votes))
    in_majority = (count == 3) & (votes == (totals(readings.exams, votes)[readings.exams] >= 2))
    highest = np.zeros(readings.exam_count)
    np.maximum.at(highest, readings.exams, chance * in_majority)
    is_arbiter = in_majority & (chance == highest[readings.exams])
    order = np.lexsort((np.random.default_rng(seed + 1).random(len(votes)), is_arbiter, readings.exams))
    return np.argsort(order) - np.searchsorted(readings.exams, readings.exams)


def _call_of(role: int, readings: Link, votes: Floats) -> Floats:
    """Each exam's call in one role. Several arbiters decide by majority, and recall on a tie."""
    count = np.bincount(readings.exams, minlength=readings.exam_count)
    for at in np.flatnonzero((count[readings.exams] > 1) & (role != ARBITER))[:1]:
        raise readings.table.error(
            int(readings.rows[at]),
            f"this exam has more than one {('first', 'second')[role]} reader. Give each their own role.",
        )
    return np.where(count > 0, 2 * totals(readings.exams, votes, readings.exam_count) >= count, np.nan)
