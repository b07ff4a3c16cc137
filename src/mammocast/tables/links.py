"""The rows of a table, tied to the exams that they speak of."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mammocast.tables.ids import ExamIds
from mammocast.tables.table import Table

Indices = NDArray[np.intp]
Numbers = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Link:
    """Row `rows[i]` speaks of exam `exams[i]`. `strays` are the rows that found no exam, with the reason."""

    table: Table
    rows: Indices
    exams: Indices
    exam_count: int
    strays: tuple[tuple[ExamIds, str], ...] = ()

    @property
    def has_row(self) -> NDArray[np.bool_]:
        return np.bincount(self.exams, minlength=self.exam_count) > 0

    def pairs(self) -> Iterator[tuple[int, int]]:
        return zip(self.rows.tolist(), self.exams.tolist(), strict=True)

    def exams_by_id(self) -> dict[tuple[str, str], int]:
        """Map this table's own patient_id and exam_id, which the files beside it repeat, to the exams."""
        patients, exams = self.table.text("patient_id"), self.table.text("exam_id")
        return {(patients[row], exams[row]): exam for row, exam in self.pairs()}

    def only(self, kept: NDArray[np.bool_]) -> Link:
        return replace(self, rows=self.rows[kept], exams=self.exams[kept])

    def numbers(
        self, column: str, values: Numbers | Sequence[float | None], remedy: str = "Keep one of them."
    ) -> Numbers:
        """Each exam's value, from one for each row; NaN where it has none. An exam's rows must agree."""
        given = np.array(values, dtype=np.float64)[self.rows]
        known = ~np.isnan(given)
        rows, exams, given = self.rows[known], self.exams[known], given[known]
        result = np.full(self.exam_count, np.nan)
        described, first = np.unique(exams, return_index=True)
        result[described] = given[first]
        for at in np.flatnonzero(result[exams] != given)[:1]:
            earlier = self.table.row_numbers[rows[exams == exams[at]][0]]
            raise self.table.error(
                int(rows[at]), f"{column} differs from row {earlier}, which is of the same exam. {remedy}"
            )
        return result

    def largest(self, values: Numbers | Sequence[float | None]) -> Numbers:
        """Each exam's largest value, from one for each row; NaN where it has none."""
        result = np.full(self.exam_count, np.nan)
        np.fmax.at(result, self.exams, np.array(values, dtype=np.float64)[self.rows])
        return result

    def text(self, column: str, cells: Sequence[str | None], remedy: str = "Keep one of them.") -> list[str]:
        """Each exam's text in a column, or "" where it has none. Rows are reconciled as in `numbers`."""
        words = ["", *filter(None, dict.fromkeys(cells))]
        code = {word: number for number, word in enumerate(words) if word}
        codes = self.numbers(column, [code.get(cell or "", np.nan) for cell in cells], remedy)
        return [words[number] for number in np.nan_to_num(codes).astype(int).tolist()]
