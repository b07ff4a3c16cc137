"""Fitting a model's calibration and operating points again on local outcomes. It needs no torch."""

from dataclasses import dataclass, replace
from pathlib import Path

from mammocast.cohort.dialect import PLAIN, Dialect
from mammocast.cohort.images import Split
from mammocast.errors import MammocastError
from mammocast.evaluation.options import DEFAULTS, Options
from mammocast.evaluation.refit import refitted_card
from mammocast.evaluation.results import LeftOut
from mammocast.files import require_new_folder, sha256_of
from mammocast.nn.card import USUAL_SPECIFICITY, ModelCard
from mammocast.nn.folder import WEIGHTS_FILE, find_model, projector_in, read_card, save_model
from mammocast.reports.evaluation_tables import write_left_out
from mammocast.workflows.evaluate import load_study
from mammocast.workflows.evaluate_inputs import scores_files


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
    card, weights = read_card(folder), folder / WEIGHTS_FILE
    require_new_folder(out)
    if left_out_path(out).exists():
        raise MammocastError(f"{left_out_path(out)} already exists. Remove it, or choose another folder.")
    if not weights.is_file() or sha256_of(weights) != card.weights_sha256:
        raise MammocastError(
            f"{weights} is missing, or is not the file that its card describes. Copy it again."
        )
    if options.match and specificity is not None:
        raise MammocastError("--match and --specificity both set the threshold. Give one.")
    specificity = USUAL_SPECIFICITY[card.task] if specificity is None else specificity
    options = replace(options, specificity=[specificity], score=[options.match] if options.match else [])

    files = scores_files(scores)
    study = load_study(card.task, files, outcomes, options, dialect, to_calibrate=True)
    scored_by = study.models[0].card
    if scored_by and _scoring(scored_by) != _scoring(card):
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


def _scoring(card: ModelCard) -> object:
    """All of a card that changes a score."""
    calibration = card.calibration and card.calibration.model_dump(exclude={"fitted_on"})
    return card.weights_sha256, card.architecture, card.preprocessing, calibration
