"""Each model's scores for the exams of the outcomes table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mammocast.cohort.outcome_columns import QUADRANT_SPELLINGS
from mammocast.errors import MammocastError, option
from mammocast.evaluation.inputs.scores import (
    BREAST_COLUMNS,
    is_birads,
    is_in_percent,
    score_values,
)
from mammocast.evaluation.inputs.sources import ScoreSource
from mammocast.evaluation.options import Options
from mammocast.exams.codes import ExamCode
from mammocast.exams.image_table import LATERALITIES
from mammocast.models.card import HIGH_RISK, HIGH_RISK_WITH_FACTORS, SUSPICIOUS, ModelCard
from mammocast.models.codes import ModelCode
from mammocast.stats.arrays import Flags, Floats
from mammocast.stats.risk_labels import HORIZON_YEARS
from mammocast.tables.cells import choices

_MOST_CATEGORIES = 10


@dataclass(frozen=True, eq=False)
class Threshold:
    """The score from which a model calls an exam positive.

    `values` has a threshold for each exam, since a risk model has another for exams with risk factors.
    """

    values: Floats
    basis: str


@dataclass(frozen=True, eq=False)
class Model:
    """A model's scores for the exams of the outcomes table.

    `scores` maps the year that a column predicts, or NO_YEAR, to a value for each exam, with NaN for none.
    `gaps` may say for each exam why it has no score.
    """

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
        if not (values % 1).any() and len(np.unique(values)) <= _MOST_CATEGORIES:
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
        for link, suffix in ((source.link, source.suffix) for source in self.sources):
            left, right = (
                np.nan_to_num(score_values(link.table, column + suffix), nan=-np.inf)
                for column in BREAST_COLUMNS.values()
            )
            higher = np.select([left > right, right > left], ["L", "R"], "").tolist()
            stated = choices(link.table, f"marked_side{suffix}", LATERALITIES)
            marked = choices(link.table, f"marked_quadrant{suffix}", QUADRANT_SPELLINGS)
            for row, exam in link.pairs():
                sides[exam], quadrants[exam] = str(stated[row] or higher[row]) or None, marked[row]
        return sides, quadrants


def named_model(models: Sequence[Model], name: str, keyword: str) -> Model:
    """Find the model that an option names, by its name or one of its columns. No name means the first."""
    by_name = [model for model in models if name.casefold() in ("", model.name.casefold())]
    by_column = [model for model in models if name.casefold() in map(str.casefold, model.columns)]
    if by_name or len(by_column) == 1:
        return (by_name or by_column)[0]
    raise MammocastError(
        f"{option(keyword)} names the model {name!r}. The models are: "
        f"{', '.join(model.name for model in models) or 'none'}. Add one with {option('score')}."
    )


def with_thresholds(models: Sequence[Model], options: Options) -> Iterator[Model]:
    """A threshold that the user gives wins over the card's."""
    given = {named_model(models, name, "threshold"): value for name, value in options.threshold.items()}
    for model in models:
        if model in given:
            if any(map(is_birads, model.columns)):
                raise MammocastError(
                    f"{option('threshold')} does not apply to {model.name}, whose categories are not in "
                    "numeric order. Add a column of 0 and 1 for the recall, and give that a threshold of 1."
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
