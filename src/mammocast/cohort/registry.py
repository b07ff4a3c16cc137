"""A cancer registry: each patient's diagnoses, benign biopsies and follow-up."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum

from mammocast.cohort.coverage import Coverage
from mammocast.cohort.exam_list import can_name_subgroup
from mammocast.cohort.months import months_after
from mammocast.cohort.splits import Split, splits_in
from mammocast.errors import option
from mammocast.exams.image_table import LATERALITIES
from mammocast.tables.cells import choices, dates, flags, is_missing, numbers, with_decimal_points
from mammocast.tables.dialect import Dialect
from mammocast.tables.errors import column_mapping
from mammocast.tables.ids import identifiers, loose_spelling, with_ids_as_in
from mammocast.tables.matching import IDENTITY_COLUMNS
from mammocast.tables.source import TableSource
from mammocast.tables.table import Table, TableError, column_key, read_table

BOTH_BREASTS = "B"
TUMOUR_COLUMNS = ("laterality", "quadrant", "size_mm", "subtype")
_READ_COLUMNS = (
    *(*IDENTITY_COLUMNS, "diagnosis_date", "last_followup_date", *TUMOUR_COLUMNS),
    *("pathology", "cancer", "prior_breast_cancer", "birads", "exam_type", "split_group", "exam_label"),
)
SIDES = {**LATERALITIES, **dict.fromkeys((BOTH_BREASTS, "both", "bilateral"), BOTH_BREASTS)}
# Matched against `column_key`. A body weight has its unit at the end, and so is not matched.
_WEIGHT = re.compile(r".*weights?|ipw")
# Registries code an unknown size as 999.
_MAX_SIZE_MM = 400
# Rows this close to a diagnosis describe the same work-up: its other breast, or its surgery.
_WORK_UP_MONTHS = 3


class Result(StrEnum):
    MALIGNANT = "malignant"
    BENIGN = "benign"
    OTHER_CANCER = "other cancer"


_RESULTS = {result.value: result for result in Result} | dict.fromkeys(
    ("cancer", "invasive", "in situ", "DCIS", "IDC", "ILC"), Result.MALIGNANT
)


@dataclass(frozen=True, slots=True)
class Diagnosis:
    day: date
    tumour: Mapping[str, str]


@dataclass(slots=True)
class Record:
    """One patient. `diagnoses` are breast cancers, earliest first.

    `last_followup_date` is as the table gives it. `followed_until` is the last day on which a cancer of hers
    would have been recorded.
    """

    last_followup_date: date | None = None
    followed_until: date | None = None
    diagnoses: list[Diagnosis] = field(default_factory=list)
    benign_biopsies: list[date] = field(default_factory=list)
    has_undated_cancer: bool = False
    has_other_cancer: bool = False
    has_prior_cancer: bool = False

    def next_diagnosis(self, day: date) -> Diagnosis | None:
        return next((diagnosis for diagnosis in self.diagnoses if diagnosis.day >= day), None)


@dataclass(frozen=True)
class Registry:
    """Each patient's record. A patient without one is unknown, not free of cancer.

    `weights` holds, by column and patient, the sampling weights that the table gives every patient.
    """

    records: dict[str, Record]
    tumour_columns: tuple[str, ...]
    columns: frozenset[str]
    notes: tuple[str, ...]
    splits: tuple[tuple[str, Split], ...]
    weights: dict[str, dict[str, str]]
    coverage: Coverage


def read_registry(
    source: TableSource, patients: Collection[str], dialect: Dialect, coverage: Coverage, *, loose_ids: bool
) -> Registry:
    """Read the records of `patients`."""
    table = read_table(
        source, ("patient_id", "diagnosis_date"), _READ_COLUMNS, dialect.columns, name="registry"
    )
    path, complete_until = table.path, coverage.complete_until
    if "last_followup_date" not in table and not complete_until:
        raise TableError(
            f"{path} has no column last_followup_date. Map one with {column_mapping('last_followup_date')}, "
            "or, if it lists every cancer up to some day, give that day as "
            f"{option('registry_complete_until')}."
        )
    table = with_ids_as_in(table, "patient_id", patients, loose=loose_ids)
    ids = identifiers(table, "patient_id", required=True)
    if not any(patient in patients for patient in ids):
        raise TableError(
            f"No patient of the exams is in {path}. Its ids look like {ids[0]!r}, and theirs like "
            f"{min(patients, default='')!r}. Use the same ids in both."
        )
    diagnosed, followed = (
        dates(table, name, dialect.date_order) for name in ("diagnosis_date", "last_followup_date")
    )
    tumours = _tumour_cells(table)
    results = _results(table, diagnosed, tumours)
    # A column that is also filled in for patients without cancer does not describe the tumour.
    others = [name for name in table.columns if name not in _READ_COLUMNS and can_name_subgroup(name)]
    for name in others:
        if not any(_says_something(c) for c, r in zip(table.text(name), results, strict=True) if not r):
            tumours[name] = with_decimal_points(table, name)

    records: dict[str, Record] = defaultdict(Record)
    cancer_rows = defaultdict(list)
    for row, prior_cancer in enumerate(flags(table, "prior_breast_cancer")):
        record, day = records[ids[row]], diagnosed[row]
        record.last_followup_date = max(
            filter(None, (record.last_followup_date, followed[row])), default=None
        )
        record.has_prior_cancer |= bool(prior_cancer)
        record.has_other_cancer |= results[row] == Result.OTHER_CANCER
        record.has_undated_cancer |= results[row] == Result.MALIGNANT and not day
        if day and results[row] == Result.MALIGNANT:
            cancer_rows[ids[row]].append((day, row))
        elif day and results[row] == Result.BENIGN:
            record.benign_biopsies.append(day)
    for patient, rows in cancer_rows.items():
        records[patient].diagnoses = _diagnoses(rows, tumours)

    notes = _doubts(records, patients, complete_until)
    weights = {
        name: _value_of_each_patient(table, name, ids)
        for name in others
        if name not in tumours and _WEIGHT.fullmatch(column_key(name))
    }
    if unused := [name for name in others if name not in (*tumours, *weights)]:
        notes.append(f"Registry columns left out, since rows without cancer fill them: {', '.join(unused)}.")
    for patient in patients:
        if complete_until or patient in records:
            records[patient].followed_until = coverage.followed_until(records[patient].last_followup_date)
    splits = tuple(splits_in(table))
    return Registry(
        dict(records), tuple(tumours), frozenset(table.columns), tuple(notes), splits, weights, coverage
    )


def _value_of_each_patient(table: Table, column: str, ids: Sequence[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for row, cell in enumerate(with_decimal_points(table, column)):
        if cell and values.setdefault(ids[row], cell) != cell:
            raise table.error(row, f"{column} differs from an earlier row of the same patient. Correct one.")
    return values


def _says_something(cell: str) -> bool:
    return bool(cell) and not is_missing(cell) and cell.casefold() not in ("none", "0")


def _tumour_cells(table: Table) -> dict[str, list[str]]:
    cells = {
        "laterality": [str(side or "") for side in choices(table, "laterality", SIDES)],
        "size_mm": [
            f"{size:g}" if size else ""
            for size in numbers(table, "size_mm", low=0, high=_MAX_SIZE_MM, unit="mm")
        ],
        **{
            name: [cell if _says_something(cell) else "" for cell in table.text(name)]
            for name in ("quadrant", "subtype")
        },
    }
    return {name: cells[name] for name in TUMOUR_COLUMNS if name in table}


def _results(
    table: Table, diagnosed: Sequence[date | None], tumours: Mapping[str, list[str]]
) -> list[Result | None]:
    """What each row reports. A row can show a cancer and lack its date; that is no cancer-free patient."""
    _refuse_unmapped_benigns(table, diagnosed)
    results = choices(table, "pathology", {**_RESULTS, "normal": None, "none": None, "negative": None})
    written, stated = table.text("diagnosis_date"), table.text("pathology")
    for row, cancer in enumerate(flags(table, "cancer")):
        denied = cancer is False or (not results[row] and stated[row] and not is_missing(stated[row]))
        if diagnosed[row] and denied and results[row] in (None, Result.MALIGNANT):
            raise table.error(row, "it has a diagnosis_date but says that there is no cancer. Correct one.")
        described = any(cells[row] for cells in tumours.values())
        date_is_lost = written[row].casefold() in ("unknown", "unk", "?")
        if not results[row] and (diagnosed[row] or cancer or date_is_lost or (described and not denied)):
            results[row] = Result.MALIGNANT
    return results


def _refuse_unmapped_benigns(table: Table, diagnosed: Sequence[date | None]) -> None:
    """A pathology export lists benign biopsies too, and each would be taken for a cancer."""
    if "pathology" in table:
        return
    for name in filter(can_name_subgroup, table.columns):
        for row, cell in enumerate(table.columns[name]):
            if diagnosed[row] and re.match("benign|nonmalignant|notmalignant", column_key(cell)):
                raise table.error(
                    row,
                    f"{name} is {cell[:80]!r}, but a row with a diagnosis_date counts as a cancer. "
                    f"Map the column with {column_mapping('pathology', name)}, or remove the benign rows.",
                )


def _diagnoses(rows: list[tuple[date, int]], tumours: Mapping[str, list[str]]) -> list[Diagnosis]:
    diagnoses = []
    for day in sorted({day for day, _ in rows}):
        work_up = [row for other, row in rows if day <= other <= months_after(day, _WORK_UP_MONTHS)]
        tumour = {name: _merged(name, (cells[row] for row in work_up)) for name, cells in tumours.items()}
        diagnoses.append(Diagnosis(day, tumour))
    return diagnoses


def _merged(column: str, cells: Iterable[str]) -> str:
    """One value for several tumours."""
    values = sorted(set(cells) - {""})
    if len(values) < 2:
        return "".join(values)
    if column == "size_mm":
        return max(values, key=float)
    return {"laterality": BOTH_BREASTS, "quadrant": ""}.get(column, " + ".join(values))


def _doubts(
    records: Mapping[str, Record], patients: Collection[str], complete_until: date | None
) -> list[str]:
    cancers = {patient: record for patient, record in records.items() if record.diagnoses}
    listed = [record for patient, record in cancers.items() if patient in patients]
    absent = [patient for patient in patients if patient not in records]
    spellings = set(map(loose_spelling, records)) if absent else set()
    counts = {
        "with cancer in the registry and no exam in the list": len(cancers) - len(listed),
        "absent from the registry, though an id there differs only in leading zeros or case": sum(
            loose_spelling(patient) in spellings for patient in absent
        ),
        "absent from the registry, and taken as cancer-free until it is complete": len(absent)
        * bool(complete_until),
        "diagnosed after their last_followup_date (the diagnosis counts)": sum(
            record.diagnoses[0].day > (record.last_followup_date or date.max) for record in listed
        ),
        "diagnosed after the registry is complete (for risk, they are cancer-free until that day)": sum(
            record.diagnoses[0].day > (complete_until or date.max) for record in listed
        ),
        "followed until a day that is still to come": sum(
            min(record.last_followup_date or date.min, complete_until or date.max) > date.today()
            for record in records.values()
        ),
    }
    return [f"Patients {what}: {count:,}." for what, count in counts.items() if count]
