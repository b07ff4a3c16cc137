"""Dividing the exams into subgroups by a column of the outcomes or of the scores."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from mammocast.cohort.exam_list import can_name_subgroup
from mammocast.cohort.outcomes import OUTCOME_COLUMNS
from mammocast.errors import MammocastError, option
from mammocast.evaluation.inputs.readings import READING_COLUMNS
from mammocast.evaluation.inputs.scores import matching_columns
from mammocast.evaluation.sample import Sample
from mammocast.evaluation.study import Study
from mammocast.stats.arrays import Floats
from mammocast.stats.tumour_size import US_SCREENING
from mammocast.tables.cells import dates, is_missing, numbers, with_decimal_points
from mammocast.tables.links import Link
from mammocast.tables.matching import IDENTITY_COLUMNS
from mammocast.tables.table import TableError, column_key

NOT_RECORDED = "not recorded"
_MOST_LEVELS, _MOST_LEVELS_UNASKED, _MOST_COLUMNS_UNASKED = 50, 12, 10
# Some controls have a tumour of their own recorded, since their cancer came later.
_MOST_DESCRIBED_CONTROLS = 0.05
_AGE_EDGES = (50.0, 60.0, 70.0)
_NOT_UNASKED = (
    *IDENTITY_COLUMNS,
    *OUTCOME_COLUMNS,
    *READING_COLUMNS,
    "view",
    "marked_side",
    "marked_quadrant",
)
# These patterns are matched against `column_key`.
_AGE = re.compile(r"age(years|atexam|atstudy)?")
_DEMOGRAPHIC = re.compile(rf"{_AGE.pattern}|.*(race|ethnic|density).*")
_SOURCE = re.compile(
    r"(dataset|source|cohort|site|hospital|cent(er|re)|clinic|device|manufacturer|vendor|station|kind)(id|name)?"
)
# What controls have in a column that describes cancers.
_NO_TUMOUR = re.compile(
    r"none|no|0|normal|negative|benign|healthy|controls?|no(n|t)?(cancer|tumou?r|applicable|lesion|finding)s?"
)


@dataclass(frozen=True, eq=False)
class Grouping:
    """A column's subgroups. `table_labels` has a level for each exam of the outcomes table.

    `labels` has those of the exams analysed. A column that only describes cancers, such as their subtype,
    `shares_controls`: each of its subgroups is compared with all the exams without cancer.
    """

    column: str
    levels: Sequence[str]
    labels: NDArray[np.str_]
    table_labels: NDArray[np.str_]
    shares_controls: bool

    @property
    def names_source(self) -> bool:
        """Whether the column says where the images came from, rather than something about the patient."""
        return bool(_SOURCE.fullmatch(column_key(self.column)))

    def samples(self, everyone: Sample) -> Iterator[tuple[str, Sample]]:
        labels = everyone.of(self.table_labels)
        for level in self.levels:
            members = labels == level
            if self.shares_controls:
                members |= ~everyone.cancer
            yield level, everyone.where(members, f"{self.column}={level}")


def groupings(study: Study) -> tuple[list[Grouping], list[str]]:
    """The groupings asked for or, if none is, those that make a short table. Then the columns passed over."""
    table, options = study.outcomes.table, study.options
    if options.by:
        return [_asked(study, text) for text in options.by if text != "none"], []
    taken = {
        name for pattern in (*options.score, *options.reader) for name in matching_columns(table, pattern)
    }
    taken |= {
        *_NOT_UNASKED,
        options.weight or "",
        *(column for model in study.models for column in model.columns),
    }
    columns = [
        name
        for name in table.columns
        if column_key(name) not in map(column_key, taken) and can_name_subgroup(name)
    ]
    found, passed_over = list[Grouping](), []
    for column in sorted(columns, key=lambda column: not _is_demographic(column)):
        try:
            grouping = grouping_by(study, column)
        except TableError:  # The column may describe images, and so vary within an exam.
            passed_over.append(column)
            continue
        most_levels = _MOST_LEVELS if _is_demographic(column) else _MOST_LEVELS_UNASKED
        if len(grouping.levels) > most_levels or len(found) == _MOST_COLUMNS_UNASKED:
            passed_over.append(column)
        elif len(grouping.levels) > 1:
            found.append(grouping)
    return found, passed_over


def source_groupings(study: Study) -> Iterator[Grouping]:
    """The groupings by data set, site or device, whether or not they were asked for."""
    columns = (name for link in (study.outcomes.own, *study.links) for name in link.table.columns)
    for column in dict.fromkeys(name for name in columns if _SOURCE.fullmatch(column_key(name))):
        with suppress(TableError):
            if len((grouping := grouping_by(study, column)).levels) <= _MOST_LEVELS:
                yield grouping


def _is_demographic(column: str) -> bool:
    return bool(_DEMOGRAPHIC.fullmatch(column_key(column)))


def _asked(study: Study, text: str) -> Grouping:
    name, _, cuts = (text, "", "") if study.column(text) else text.partition(":")
    if not (found := study.column(name)):
        table = study.outcomes.table
        raise MammocastError(
            f"{option('by')} {name}: no table has this column. {table.path} has: "
            f"{', '.join(table.columns)[:400]}."
        )
    try:
        edges = sorted({float(cut) for cut in cuts.split(",")}) if cuts else None
    except ValueError:
        raise MammocastError(
            f"{option('by')} {text}: write the cuts as numbers, such as age:50,60,70."
        ) from None
    grouping = grouping_by(study, name, edges)
    if len(grouping.levels) > _MOST_LEVELS and not edges and _is_numeric(*found):
        quartiles = np.nanquantile(study.everyone.of(_numbers(*found)), [0.25, 0.5, 0.75])
        grouping = grouping_by(study, name, sorted({float(f"{edge:.3g}") for edge in quartiles}))
    if len(grouping.levels) > _MOST_LEVELS:
        raise MammocastError(
            f"{option('by')} {name} makes {len(grouping.levels):,} subgroups. Choose a column with at most "
            f"{_MOST_LEVELS} values."
        )
    return grouping


def grouping_by(study: Study, name: str, edges: Sequence[float] | None = None) -> Grouping:
    """Group by a column that exists. Ages and tumour sizes fall into bands, and dates into years."""
    found, everyone = study.column(name), study.everyone
    assert found
    link, column = found
    years, is_size = _years(study, link, column), column == "size_mm" and not edges
    if not edges and _AGE.fullmatch(column_key(column)) and _is_numeric(link, column):
        edges = _AGE_EDGES
    if edges := (US_SCREENING.edges_mm if is_size else edges):
        values = (
            sizes_mm(study)
            if is_size
            else _numbers(link, column)
            if years is None
            else link.numbers(column, years)
        )
        order = _band_names(edges, closed_above=is_size)
        bands = np.searchsorted(edges, values, "left" if is_size else "right")
        table_labels = np.where(np.isnan(values), NOT_RECORDED, np.array(order)[bands])
    else:
        cells = (
            with_decimal_points(link.table, column) if years is None else [str(year or "") for year in years]
        )
        of_exams = link.text(column, _one_spelling(cells), "A subgroup needs one value for each exam.")
        table_labels = np.array([label[:60] or NOT_RECORDED for label in of_exams])
        order = sorted(set(everyone.of(table_labels).tolist()) - {NOT_RECORDED}, key=_natural_order)

    labels = everyone.of(table_labels)
    shares_controls = not _SOURCE.fullmatch(column_key(column)) and _describes_cancers(study, labels)
    present = set(labels[everyone.cancer if shares_controls else slice(None)].tolist())
    levels = [level for level in (*order, NOT_RECORDED) if level in present]
    return Grouping(column, levels, labels, table_labels, shares_controls)


def _describes_cancers(study: Study, labels: NDArray[np.str_]) -> bool:
    """Whether cancers fill the column, while nearly all who never had one leave it empty or write "none"."""
    of_cancers, of_controls = (
        labels[study.everyone.cancer],
        labels[~study.everyone.of(study.truth.ever_cancer)],
    )
    words = set(of_controls.tolist()).difference(of_cancers.tolist())
    absent = [NOT_RECORDED, *(word for word in words if _NO_TUMOUR.fullmatch(column_key(word)))]
    if not (of_cancers != NOT_RECORDED).any():
        return False
    described_controls = np.count_nonzero(~np.isin(of_controls, absent)) / max(len(of_controls), 1)
    return bool(described_controls < _MOST_DESCRIBED_CONTROLS * np.mean(of_cancers != NOT_RECORDED))


def sizes_mm(study: Study) -> Floats:
    """The largest tumour size in each exam's rows. It is NaN where there is none, or it is 0."""
    link = study.outcomes.own
    return link.largest([size or None for size in numbers(link.table, "size_mm", low=0, high=400, unit="mm")])


def _numbers(link: Link, column: str) -> Floats:
    return link.numbers(column, numbers(link.table, column))


def _is_numeric(link: Link, column: str) -> bool:
    return all(is_missing(cell) or re.fullmatch(r"-?[\d.,]*", cell) for cell in set(link.table.text(column)))


def _years(study: Study, link: Link, column: str) -> list[int | None] | None:
    """Each row's year, if the column is named as a date and holds dates."""
    if "date" in column.casefold():
        with suppress(TableError):
            return [
                day.year if day else None
                for day in dates(link.table, column, study.outcomes.rules.dialect.date_order)
            ]
    return None


def _band_names(edges: Sequence[float], *, closed_above: bool) -> list[str]:
    if closed_above:
        middle = [f"over {low:g} to {high:g}" for low, high in pairwise(edges)]
        return [f"up to {edges[0]:g}", *middle, f"over {edges[-1]:g}"]
    middle = [f"{low:g} to under {high:g}" for low, high in pairwise(edges)]
    return [f"under {edges[0]:g}", *middle, f"{edges[-1]:g} and over"]


def _one_spelling(cells: Sequence[str]) -> list[str]:
    """Cells that differ in case, spacing or a trailing ".0" take the commonest spelling."""
    counts = Counter(cells)
    plain = {cell: re.sub(r"^(\d+)\.0+$", r"\1", " ".join(cell.split())) for cell in counts}
    spelling: dict[str, str] = {}
    for cell in sorted(counts, key=lambda cell: (-counts[cell], cell)):
        spelling.setdefault(plain[cell].casefold(), "" if is_missing(cell) else plain[cell])
    return [spelling[plain[cell].casefold()] for cell in cells]


def _natural_order(level: str) -> list[tuple[int, str]]:
    return [(int(digits or -1), rest.casefold()) for digits, rest in re.findall(r"(\d{0,9})(\D*)", level)]
