"""Fitting a model's calibration and operating points again on local outcomes. It needs no torch."""

from dataclasses import dataclass, replace
from pathlib import Path

from mammocast.cohort.splits import Split
from mammocast.errors import MammocastError
from mammocast.evaluation.inputs.loading import load_study
from mammocast.evaluation.options import DEFAULTS, Options
from mammocast.evaluation.refit import refitted_card
from mammocast.evaluation.results import LeftOut
from mammocast.files import require_new_folder
from mammocast.models.card import ModelCard
from mammocast.models.folder import (
    find_model,
    projector_in,
    read_card,
    save_model,
    verified_weights,
)
from mammocast.models.tasks import TASKS
from mammocast.reports.evaluation.tables import write_left_out
from mammocast.tables.dialect import PLAIN, Dialect


@dataclass(frozen=True)
class Calibrated:
    """`left_out` names patients, so it is not kept in the model folder, which may be shared."""

    card: ModelCard
    left_out: tuple[LeftOut, ...]
    warnings: tuple[str, ...]


def calibrate(
    model: str | Path,
    scores: str | Path,
    outcomes: str | Path,
    out: str | Path,
    *,
    name: str | None = None,
    specificity: float | None = None,
    options: Options = DEFAULTS,
    dialect: Dialect = PLAIN,
) -> Calibrated:
    """Write a copy of `model` whose calibration and thresholds are fitted to its `scores` of local exams.

    The dev split is used where there is one. `options.match` names a column of scores whose threshold, in
    `options.threshold`, gives the specificity. Exams left out are listed in a file beside the new folder.
    """
    folder, out = find_model(model), Path(out)
    card = read_card(folder)
    weights = verified_weights(folder, card)
    require_new_folder(out)
    if left_out_path(out).exists():
        raise MammocastError(f"{left_out_path(out)} already exists. Remove it, or choose another folder.")
    if options.match and specificity is not None:
        raise MammocastError("--match and --specificity both set the threshold. Give one.")
    specificity = TASKS[card.task].usual_specificity if specificity is None else specificity
    options = replace(options, specificity=[specificity], score=[options.match] if options.match else [])

    study = load_study(card.task, scores, outcomes, options, dialect, to_calibrate=True)
    scored_by = study.models[0].card
    if scored_by and scored_by.fingerprint != card.fingerprint:
        other = "calibration" if scored_by.weights_sha256 == card.weights_sha256 else "model"
        raise MammocastError(
            f"{scores} came from another {other} ({scored_by.name}) than {folder}. "
            "Give the model that made these scores, or run `predict` again with this one."
        )
    new, cautions = refitted_card(study, card, name or out.resolve().name, specificity)
    warnings = [*study.warnings, *cautions]
    if not scored_by:
        warnings.append(
            f"There is no run.json beside the scores, so it is not checked that {card.name} made them."
        )
    if study.split in (Split.TEST, Split.TRAIN):
        why = (
            "they no longer test the new model"
            if study.split == Split.TEST
            else "the fit may be too confident"
        )
        warnings.append(f"The calibration used the {study.split} split, so {why}.")
    if not new.operating_points:
        warnings.append(
            "The new model has no threshold: it needs exams with and without cancer of known outcome."
        )
    new = save_model(out, new, weights, projector_in(folder))
    if study.left_out:
        write_left_out(left_out_path(out), study.left_out)
    return Calibrated(new, tuple(study.left_out), tuple(warnings))


def left_out_path(out: Path) -> Path:
    return out.resolve().with_name(f"{out.resolve().name}_left_out.csv")
