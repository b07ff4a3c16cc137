"""A detector on each kind of image alone, and on all together: Table 1 of Lotter et al. 2021."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import fmean

import numpy as np

from mammocast.evaluation.discrimination import auc_difference, roc_plot, roc_series, versus
from mammocast.evaluation.models import Model
from mammocast.evaluation.results import Block, Figure, Row, Section, Table
from mammocast.evaluation.study import Study
from mammocast.exams.exam import Kind
from mammocast.exams.result_files import IMAGE_SCORES
from mammocast.stats.arrays import Floats
from mammocast.stats.logistic_lines import undo_lines
from mammocast.stats.roc import auc_statistic
from mammocast.tables.cells import numbers
from mammocast.tables.table import read_table

_COLUMNS = ("patient_id", "exam_id", "kind", "laterality", "view")
_NAMES = {Kind.DIGITAL: "digital 2D", Kind.SYNTHETIC: "synthetic 2D", Kind.TOMOSYNTHESIS: "3D"}

# For each kind, side and view of one exam, the raw scores of its images.
ExamImages = dict[str, dict[str, dict[str, list[float]]]]


def image_kind_section(study: Study) -> Section | None:
    blocks: list[Block] = []
    for number, model in enumerate(() if study.options.per_breast else study.models, 1):
        if scores := _scores_by_kind(study, model):
            blocks += _blocks(study, model, scores, "image_kinds" if number == 1 else f"image_kinds_{number}")
    return Section("2D and 3D", blocks, tripod=("23a",)) if blocks else None


def _blocks(study: Study, model: Model, scores: dict[Kind, Floats], figure: str) -> Iterator[Block]:
    sample = study.everyone.where(study.everyone.of(~np.isnan(next(iter(scores.values())))))
    combined = f"{model.name}, combined"
    arms = {combined: model.at()} | {
        f"{model.name}, {_NAMES[kind]}": values for kind, values in scores.items()
    }
    rows: list[Row] = []
    for name, values in arms.items():
        area = sample.measure(name, "auc", auc_statistic(sample.cancer, sample.of(values)))
        compared = (
            ("", "")
            if name == combined
            else auc_difference(sample, versus(combined, name), "auc", model.at(), values)
        )
        rows.append((name, area, *compared))
    caption = (
        f"These are the exams with each of these kinds for every breast: {sample.describe()}. Each kind's "
        "score is made from its images as an exam's is. P is from DeLong's paired test, two-sided."
    )
    yield Table(
        f"{model.name} by kind of image", ("Images", "AUC", "Combined minus this", "P"), rows, caption
    )
    curves = roc_series(
        sample, {name.removeprefix(f"{model.name}, "): values for name, values in arms.items()}
    )
    yield Figure(
        figure, f"ROC curves of {model.name} by kind of image, with the AUC.", [roc_plot("", curves)]
    )


def _scores_by_kind(study: Study, model: Model) -> dict[Kind, Floats]:
    """Exam scores for the commonest set of two or more kinds. They are NaN for exams without that set."""
    images = _images(study, model)
    sets = {}
    for exam, by_kind in images.items():
        sides = {side for by_side in by_kind.values() for side in by_side}
        kinds = tuple(kind for kind in _NAMES if kind in by_kind and by_kind[kind].keys() == sides)
        if len(kinds) > 1:
            sets[exam] = kinds
    if not sets:
        return {}
    ((commonest, _),) = Counter(sets.values()).most_common(1)
    scores = {kind: np.full(len(study.outcomes), np.nan) for kind in commonest}
    for exam in (exam for exam, kinds in sets.items() if kinds == commonest):
        for kind in commonest:
            scores[kind][exam] = max(
                fmean(map(fmean, views.values())) for views in images[exam][kind].values()
            )
    return scores


def _images(study: Study, model: Model) -> dict[int, ExamImages]:
    """A detector averages raw scores, so any calibration is undone first."""
    analysed = set(study.everyone.rows.tolist())
    images: dict[int, ExamImages] = defaultdict(
        lambda: defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    )
    for source in model.sources:
        if source.card is None or (image_scores := source.run.table_beside(IMAGE_SCORES)) is None:
            continue
        table = read_table(
            image_scores, (), (*_COLUMNS, column := f"score{source.suffix}"), keep_others=False
        )
        if len(set(table.text("kind"))) < 2:
            continue
        scores, exam_of = np.array(numbers(table, column), float), source.link.exams_by_id()
        scored = np.flatnonzero(~np.isnan(scores))
        if line := source.card.calibration:
            scores[scored] = undo_lines(scores[scored, None], line.x, line.slopes, line.intercepts)[:, 0]
        rows = list(zip(*map(table.text, _COLUMNS), strict=True))
        for row in scored.tolist():
            patient, exam_id, kind, side, view = rows[row]
            if (exam := exam_of.get((patient, exam_id))) is not None and exam in analysed:
                images[exam][kind][side][view].append(float(scores[row]))
    return images
