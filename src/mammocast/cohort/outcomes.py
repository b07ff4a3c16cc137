"""An outcomes table: its exams, and which of them the rows of another table speak of."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mammocast.cohort.design import DESIGN_COLUMNS, RecordedDesign, recorded_design
from mammocast.cohort.identities import NAMING_COLUMNS, row_identities
from mammocast.cohort.splits import SPLIT_SPELLINGS, Split, given_splits
from mammocast.cohort.where import cells_meant
from mammocast.errors import option
from mammocast.exams.exam import Identity
from mammocast.exams.image_table import LATERALITIES
from mammocast.tables.cells import choices
from mammocast.tables.dialect import PLAIN, Dialect
from mammocast.tables.errors import column_mapping
from mammocast.tables.ids import identifiers, with_ids_as_in
from mammocast.tables.links import Link
from mammocast.tables.matching import IDENTITY_COLUMNS, ExamIndex
from mammocast.tables.source import TableSource
from mammocast.tables.table import Table, TableError, column_key, read_table

TIME_COLUMNS = ("years_to_cancer", "years_to_last_followup", "days_to_cancer", "days_to_last_followup")
OUTCOME_COLUMNS = (
    *("cancer", *TIME_COLUMNS, "exam_label", "split_group", "laterality", "quadrant"),
    *DESIGN_COLUMNS,
)
_DESCRIPTIONS = ("birads", "size_mm", "dataset", "device", "age_years", "view", "file_path", "pathology")
_ID_COLUMNS = IDENTITY_COLUMNS[:3]


@dataclass(frozen=True)
class JoinRules:
    """How tables are read and joined to the outcomes.

    `where` keeps the rows with these values, in each table that has the column. "1,2" keeps either value.
    """

    dialect: Dialect = PLAIN
    where: Mapping[str, str] = field(default_factory=dict)
    loose_ids: bool = False
    per_breast: bool = False

    def read(self, source: TableSource, optional: Collection[str], name: str = "") -> Table:
        known = (*NAMING_COLUMNS, "laterality", "split_group", *optional)
        return read_table(source, (), known, self.dialect.columns, name=name)

    def kept_rows(self, table: Table) -> list[int]:
        rows = list(range(len(table)))
        for name, wanted in self.where.items():
            if column := find_column(table, name):
                cells = table.text(column)
                kept = cells_meant(table, column, str(wanted))
                if not (rows := [row for row in rows if cells[row] in kept]):
                    raise TableError(
                        f"{option('where')} {name}={wanted} leaves no row of {table.path}. "
                        f"The column holds: {', '.join(sorted(set(cells)))[:200]}."
                    )
        return rows


def find_column(table: Table, name: str) -> str | None:
    """The table's spelling of a column that the user named."""
    if name in table:
        return name
    return next((column for column in table.columns if column_key(column) == column_key(name)), None)


def _exam_ids(exam: Identity) -> set[str]:
    return {exam.exam_id, *exam.study_uids} - {""}


def _names_exam(exam: Identity) -> bool:
    return bool(exam.exam_id or exam.accession_number or exam.exam_date)


class Outcomes:
    """An outcomes table, read as one entry for each exam.

    `exams` are sorted, so that no result depends on the order of the rows.

    An exam may have several rows, as in Mirai's metadata. With `per_breast`, each breast counts as an exam.
    """

    def __init__(self, source: TableSource | Table, rules: JoinRules) -> None:
        """A `Table` must have been read with the names in `OUTCOME_COLUMNS`."""
        self.rules = rules
        known = (*OUTCOME_COLUMNS, *_DESCRIPTIONS)
        table = source if isinstance(source, Table) else rules.read(source, known, "outcomes")
        cleaned = {name: identifiers(table, name) for name in _ID_COLUMNS if name in table}
        self.table = table = replace(table, columns=table.columns | cleaned)
        self._indexes = {True: ExamIndex(table, rules.dialect.date_order)}
        named = self._identities(table)
        keys = [
            (one.patient_id, one.exam_id or one.accession_number or str(one.exam_date or ""), side)
            for one, side in zip(named, self._sides(table), strict=True)
        ]
        number_of = {key: number for number, key in enumerate(sorted(set(keys)))}
        self._exam_of_row = [number_of[key] for key in keys]
        self.sides = [side for _, _, side in number_of]

        every_row = Link(table, np.arange(len(table)), np.array(self._exam_of_row), len(number_of))
        every_row.text("accession_number", table.text("accession_number"), "Give each exam its own exam_id.")
        days = [str(one.exam_date or "") for one in named]
        every_row.text("exam_date", days, "Give each exam its own exam_id.")
        first_rows = np.unique(every_row.exams, return_index=True)[1]
        self.exams = [named[row] for row in first_rows.tolist()]
        self.own = every_row.only(np.isin(every_row.rows, rules.kept_rows(table)))
        self._every_row = every_row
        self._is_by_patient = not any(map(_names_exam, self.exams))

    def __len__(self) -> int:
        return len(self.exams)

    @cached_property
    def design(self) -> RecordedDesign:
        """How the table's exams were chosen, as far as it shows."""
        return recorded_design(self.table)

    def identities(self, links: Collection[Link] = ()) -> list[Identity]:
        """Each exam with all that the tables say of whose it is, for `models.patients`.

        A table of scores may add the patient, the study UIDs, the date and the age.
        """
        exams = [
            replace(exam, patient_id=patient)
            for exam, patient in zip(self.exams, self.patients(links), strict=True)
        ]
        for link in (self._every_row, *links):
            named = self._identities(link.table)
            ages = link.table.text(
                find_column(link.table, "age_years") or find_column(link.table, "age") or ""
            )
            for row, at in link.pairs():
                known, age = exams[at], re.fullmatch(r"(\d{2,3})([.,]\d+)?", ages[row])
                exams[at] = replace(
                    known,
                    exam_id=known.exam_id or named[row].exam_id,
                    study_uids=tuple({*known.study_uids, *_exam_ids(named[row])}),
                    exam_date=known.exam_date or named[row].exam_date,
                    age_years=known.age_years or (int(age[1]) if age else None),
                )
        return exams

    def patients(self, links: Collection[Link] = ()) -> list[str]:
        """Each exam's patient, from the linked tables where this one does not say; "" if none does."""
        patients = [exam.patient_id for exam in self.exams]
        for link in links if "" in patients else ():
            stated = link.text("patient_id", identifiers(link.table, "patient_id"))
            patients = [ours or theirs for ours, theirs in zip(patients, stated, strict=True)]
        return patients

    def splits(self, patients: list[str], links: Collection[Link] = ()) -> list[Split | None]:
        """Each exam's split, by any of the tables. `patients` must name a patient for every exam."""
        of_patient = given_splits(
            (patients[exam], stated[row])
            for link in (self._every_row, *links)
            if "split_group" in link.table
            for stated in [choices(link.table, "split_group", SPLIT_SPELLINGS)]
            for row, exam in link.pairs()
        )
        return [of_patient.get(patient) for patient in patients]

    def link(self, table: Table, *, covers_both_breasts: bool = False) -> Link:
        """Tie another table's rows to the exams. A table of patients alone speaks of all their exams."""
        respelled, shared_ids = table, []
        for name in _ID_COLUMNS:
            known = set(self.table.text(name)) - {""}
            respelled = with_ids_as_in(respelled, name, known, loose=self.rules.loose_ids)
            if not known.isdisjoint(respelled.text(name)):
                shared_ids.append(name)
        named = self._identities(respelled)
        sides = [""] * len(table) if covers_both_breasts else self._sides(table)
        exams_of_patient = defaultdict(list)
        if not any(map(_names_exam, named)):
            for number, exam in enumerate(self.exams):
                exams_of_patient[exam.patient_id].append(number)
            exams_of_patient.pop("", None)

        rows, exams, strays = [], [], {}
        for row in (kept := self.rules.kept_rows(table)):
            found, reason = exams_of_patient.get(named[row].patient_id, []), ""
            if not found:
                found, reason = self._find(named[row], shared_ids)
            found = [number for number in found if sides[row] in ("", self.sides[number])]
            if not found:
                strays[named[row]] = reason or "not in the outcomes table"
            rows += [row] * len(found)
            exams += found
        if not rows:
            raise TableError(
                f"No row of {table.path} names an exam of {self.table.path}. The first has "
                f"{_spelled(named[kept[0]])}, and the outcomes have {_spelled(self.exams[0])}. Both need "
                "exam_id, accession_number, or patient_id and exam_date; map yours with "
                f"{option('dialect', '--column')}."
            )
        return Link(table, np.array(rows), np.array(exams), len(self), tuple(strays.items()))

    def _find(self, named: Identity, shared_ids: Collection[str]) -> tuple[list[int], str]:
        """The exams that a row names, or else why there is none."""
        index = self._index(has_patient=bool(named.patient_id))
        rows = index.patient_rows(named) if self._is_by_patient else index.exam_rows(named)
        found = sorted({self._exam_of_row[row] for row in rows})
        # A second exam of one day must not take the outcome of the first.
        by_id = [at for at in found if _exam_ids(named) & _exam_ids(self.exams[at])]
        if "exam_id" in shared_ids and named.exam_id:
            found = [at for at in found if at in by_id or not self.exams[at].exam_id]
        if "accession_number" in shared_ids and named.accession_number:
            found = [at for at in found if self.exams[at].accession_number in ("", named.accession_number)]
        if len(by_id) > 1 and len(named.study_uids) > 1:
            found = self._one_of_its_studies(found, rows)
        if len({self.sides[number] for number in found}) < len(found):
            return [], "fits several exams of the outcomes table"
        if named.exam_date and any(self.exams[at].exam_date not in (None, named.exam_date) for at in found):
            return [], "has another exam_date in the outcomes table"
        return found, ""

    def _one_of_its_studies(self, found: list[int], rows: list[int]) -> list[int]:
        """An exam that this table lists as several studies counts once, if their outcomes do not conflict."""
        stated: dict[int, set[tuple[str, str]]] = {at: set() for at in found}
        for name in ("cancer", *TIME_COLUMNS):
            for row in rows if name in self.table else ():
                if (cell := self.table.columns[name][row]) and self._exam_of_row[row] in stated:
                    stated[self._exam_of_row[row]].add((name, cell))
        chosen = []
        for side in sorted({self.sides[at] for at in found}):
            studies = [at for at in found if self.sides[at] == side]
            fullest = max(studies, key=lambda at: len(stated[at]))
            chosen += [fullest] if all(stated[at] <= stated[fullest] for at in studies) else studies
        return chosen

    def _index(self, *, has_patient: bool) -> ExamIndex:
        if has_patient not in self._indexes:
            columns = self.table.columns | {"patient_id": [""] * len(self.table)}
            usable = all(one.exam_id or one.accession_number for one in self.exams)
            table = replace(self.table, columns=columns) if usable else self.table
            self._indexes[has_patient] = ExamIndex(table, self.rules.dialect.date_order)
        return self._indexes[has_patient]

    def _identities(self, table: Table) -> list[Identity]:
        return row_identities(table, self.rules.dialect.date_order)

    def _sides(self, table: Table) -> list[str]:
        if not self.rules.per_breast:
            return [""] * len(table)
        if "laterality" not in table:
            raise TableError(
                f"{option('per_breast')} needs a column laterality in {table.path}. "
                f"Map one with {column_mapping('laterality')}."
            )
        return [side.value for side in choices(table, "laterality", LATERALITIES, required=True)]


def _spelled(exam: Identity) -> str:
    stated = [f"{name} {str(value)!r}" for name in IDENTITY_COLUMNS if (value := getattr(exam, name))]
    return ", ".join(stated) or "no identifier"
