"""Each model's scores for the exams of the outcomes table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mammocast.cohort.outcome_columns import QUADRANT_SPELLINGS
from mammocast.cohort.outcomes import Outcomes
from mammocast.errors import MammocastError
from mammocast.evaluation.inputs.scores import (
    BREAST_COLUMNS,
    NO_YEAR,
    OWN_MODEL,
    ScoreColumns,
    is_birads,
    is_in_percent,
    matching_columns,
    other_columns,
    recognised_scores,
    score_values,
)
from mammocast.evaluation.options import Options
from mammocast.exams.codes import ExamCode
from mammocast.exams.image_table import LATERALITIES
from mammocast.exams.old_results import old_note_codes
from mammocast.models.card import HIGH_RISK, HIGH_RISK_WITH_FACTORS, SUSPICIOUS, ModelCard
from mammocast.models.codes import ModelCode
from mammocast.stats.arrays import Flags, Floats
from mammocast.stats.risk_labels import HORIZON_YEARS
from mammocast.tables.cells import choices
from mammocast.tables.links import Link

_SAME_NAME = "Keep one row or, for two models, give each its own file or column."


@dataclass(frozen=True)
class ScoreSource:
    """A table of scores. Sources with one `name` are parts of one model's. `card` is from its run.json."""

    name: str
    link: Link
    card: ModelCard | None = None

    def has_note(self, code: str) -> Flags:
        """The exams that have a note with this code."""
        table = self.link.table
        if "note_codes" in table:
            codes = table.parse("note_codes", lambda cell: code in cell.split(" | "))
        else:
            codes = table.parse("notes", lambda cell: code in old_note_codes(cell).split(" | "))
        found = np.array([*map(bool, codes)])
        return self.link.only(found[self.link.rows]).has_row


@dataclass(frozen=True, eq=False)
class Threshold:
    """`values` has one for each exam, since a risk model has another for exams with risk factors."""

    values: Floats
    basis: str


@dataclass(frozen=True, eq=False)
class Model:
    """`scores` maps the year that a column predicts, or NO_YEAR, to a value for each exam; NaN is none."""

    name: str
    scores: dict[int, Floats]
    columns: tuple[str, ...] = ()
    sources: tuple[ScoreSource, ...] = ()
    card: ModelCard | None = None
    threshold: Threshold | None = None
    gaps: Sequence[str] = ()

    @property
    def has_score(self) -> Flags:
        return np.asarray(~np.isnan(list(self.scores.values())).any(axis=0))

    def at(self, year: int = HORIZON_YEARS) -> Floats:
        """The score for that year, or else the one that looks furthest."""
        return self.scores.get(year, self.scores[max(self.scores)])

    def yearly(self) -> Floats:
        return np.column_stack([self.at(year) for year in range(1, HORIZON_YEARS + 1)])

    def why_no_probability(self) -> str:
        values = np.concatenate([column[~np.isnan(column)] for column in self.scores.values()])
        if self.card and not self.card.calibration:
            return "its scores are suspicion, not probability, until `mammocast calibrate` has run"
        if any(map(is_birads, self.columns)) or np.isin(values, (0, 1)).all():
            return "its scores are categories, not probabilities"
        if any(map(is_in_percent, self.columns)) or values.min() < 0 or values.max() > 1:
            return (
                f"its scores ({values.min():.3g} to {values.max():.3g}) are not taken for probabilities; "
                "if they are percentages, divide them by 100"
            )
        return ""

    def has_note(self, code: str) -> Flags:
        nothing = np.zeros(len(self.at()), bool)
        return np.asarray(np.any([nothing, *(source.has_note(code) for source in self.sources)], axis=0))

    @property
    def is_phantom(self) -> Flags:
        return self.has_note(ExamCode.PHANTOM)

    @property
    def has_risk_factors(self) -> Flags:
        return self.has_note(ModelCode.FACTORS_GIVEN)

    def marks(self) -> tuple[list[str | None], list[str | None]]:
        """The side and quadrant of each exam's best finding. Breasts with equal scores give no side."""
        sides: list[str | None] = [None] * len(self.at())
        quadrants = sides.copy()
        for link in (source.link for source in self.sources):
            left, right = (
                np.nan_to_num(score_values(link.table, column), nan=-np.inf)
                for column in BREAST_COLUMNS.values()
            )
            higher = np.select([left > right, right > left], ["L", "R"], "").tolist()
            stated = choices(link.table, "marked_side", LATERALITIES)
            marked = choices(link.table, "marked_quadrant", QUADRANT_SPELLINGS)
            for row, exam in link.pairs():
                sides[exam], quadrants[exam] = str(stated[row] or higher[row]) or None, marked[row]
        return sides, quadrants


def find_models(
    sources: Sequence[ScoreSource],
    outcomes: Outcomes,
    options: Options,
    *,
    yearly: bool,
    also: Sequence[Link] = (),
) -> tuple[list[Model], list[str]]:
    """The models in the order given, and notes on columns that were passed over.

    A column that `options.score` names, and no source has, is looked for in `also` and then in the outcomes.
    """
    tables = [*sources, *(ScoreSource("", link) for link in (*also, outcomes.own))]
    asked: list[list[str]] = [[] for _ in tables]
    for pattern in options.score:
        found = [matching_columns(source.link.table, pattern) for source in tables]
        if not any(found):
            every = dict.fromkeys(name for source in tables for name in other_columns(source.link.table))
            raise MammocastError(f"--score {pattern} names no column. Choose from: {', '.join(every)[:400]}.")
        first = next(at for at, columns in enumerate(found) if columns)
        for at in range(first, max(len(sources), first + 1)):
            asked[at] += found[at]

    models: dict[str, Model] = {}
    notes = []
    for source, columns in zip(tables, asked, strict=True):
        named = _own_scores(source, yearly=yearly, has_others=bool(columns)) if source.name else {}
        used = {column for by_year in named.values() for column in by_year.values()}
        named |= {column: {NO_YEAR: column} for column in columns if column not in used}
        for name, by_year in named.items():
            model = _read_model(name, by_year, source, outcomes)
            models[model.name] = _merged(models[model.name], model) if model.name in models else model
        unused = [name for name in other_columns(source.link.table) if name not in {*used, *columns}]
        if unused and source.name and not source.card and source.link.table.path != outcomes.table.path:
            notes.append(
                f"Not evaluated: the columns {', '.join(unused)[:200]} of {source.link.table.path.name}. "
                "Add one with --score."
            )
    for model in models.values():
        if not model.has_score.any():
            raise MammocastError(
                f"{model.name} has no {' and '.join(model.columns)} for any exam of the outcomes table. "
                "Check that these scores are for this task; the column notes may say why they are empty."
            )
    return list(models.values()), notes


def _own_scores(source: ScoreSource, *, yearly: bool, has_others: bool) -> dict[str, ScoreColumns]:
    table = source.link.table
    named, candidates = recognised_scores(table, yearly=yearly), other_columns(table)
    if named or has_others:
        return named
    if len(candidates) == 1 and not recognised_scores(table, yearly=True):
        return {OWN_MODEL: {NO_YEAR: candidates[0]}}
    raise MammocastError(
        f"{table.path} has no column {'risk_1y ... risk_5y' if yearly else 'detection_score or score'}. "
        f"Name yours with --score. Its columns are: {', '.join(table.columns)[:300]}."
    )


def _read_model(name: str, by_year: ScoreColumns, source: ScoreSource, outcomes: Outcomes) -> Model:
    link, is_own = source.link, name == OWN_MODEL

    def read(column: str) -> Floats:
        return link.numbers(column, score_values(link.table, column), _SAME_NAME)

    if outcomes.rules.per_breast and "laterality" not in link.table:
        if not is_own:
            raise MammocastError(
                f"{name} in {link.table.path} is not for one breast. Leave out --per-breast."
            )
        left, right = map(read, BREAST_COLUMNS.values())
        scores = {NO_YEAR: np.where(np.array(outcomes.sides) == "L", left, right)}
    else:
        scores = {year: read(column) for year, column in sorted(by_year.items())}
    model = Model(name, scores, tuple(by_year.values()))
    return replace(model, name=source.name, sources=(source,), card=source.card) if is_own else model


def _merged(first: Model, second: Model) -> Model:
    """Two parts of one model's scores, such as two hospitals'."""
    remedy = "If they are two models, name each, as in first=a.csv second=b.csv, or rename the columns."
    if first.scores.keys() != second.scores.keys():
        raise MammocastError(f"Two tables give {first.name} for different years. {remedy}")
    for year, scores in first.scores.items():
        if count := int((np.abs(scores - second.scores[year]) > 0).sum()):
            raise MammocastError(
                f"Two tables give {first.name} different scores for {count:,} exams. {remedy}"
            )
    return replace(
        first,
        scores={year: np.fmax(scores, second.scores[year]) for year, scores in first.scores.items()},
        sources=first.sources + second.sources,
        card=first.card if first.card == second.card else None,
    )


def named_model(models: Sequence[Model], name: str, option: str) -> Model:
    for model in models:
        if name.casefold() in ("", model.name.casefold()):
            return model
    names = ", ".join(model.name for model in models) or "none"
    raise MammocastError(f"{option} names the model {name!r}. The models are: {names}. Add one with --score.")


def with_thresholds(models: Sequence[Model], options: Options) -> Iterator[Model]:
    """A threshold that the user gives wins over the card's."""
    given = {named_model(models, name, "--threshold"): value for name, value in options.threshold.items()}
    for model in models:
        if model in given:
            if any(map(is_birads, model.columns)):
                raise MammocastError(
                    f"--threshold does not apply to {model.name}, whose categories are not in numeric order. "
                    "Add a column of 0 and 1 for the recall, and give that a threshold of 1."
                )
            yield replace(model, threshold=Threshold(np.full(len(model.at()), given[model]), "as given"))
        else:
            yield replace(model, threshold=model.threshold or _card_threshold(model))


def _card_threshold(model: Model) -> Threshold | None:
    points = model.card.operating_points if model.card else {}
    plain = points.get(SUSPICIOUS) or points.get(HIGH_RISK)
    given = model.has_risk_factors
    values, bases = np.full(len(given), np.nan), []
    for point, exams in ((plain, ~given), (points.get(HIGH_RISK_WITH_FACTORS, plain), given)):
        if (exams & model.has_score).any():
            if point is None:
                return None
            values[exams] = point.threshold
            bases.append(point.basis)
    return Threshold(values, f"the model's own: {' / '.join(dict.fromkeys(bases))}")
