"""Fitting a model's calibration and thresholds to a hospital's own outcomes. It needs no torch."""

from dataclasses import dataclass, replace
from pathlib import Path

from mammocast.errors import MammocastError, option
from mammocast.evaluation.inputs.loading import load_study
from mammocast.evaluation.inputs.model_ids import ModelChoice
from mammocast.evaluation.inputs.runs import Scores
from mammocast.evaluation.options import DEFAULTS, Options
from mammocast.evaluation.refit import refitted_card
from mammocast.evaluation.results import LeftOut
from mammocast.files import require_new_folder
from mammocast.models.card import ModelCard
from mammocast.models.folder import find_model, projector_in, read_card, save_model, verified_weights
from mammocast.models.tasks import TASKS
from mammocast.reports.evaluation.tables import write_left_out
from mammocast.tables.dialect import PLAIN, Dialect
from mammocast.tables.source import TableSource


@dataclass(frozen=True)
class Calibrated:
    """What `calibrate` returns.

    Attributes:
        card: The new model's card.
        left_out: The exams that were not used. They name patients, so they are not kept in the model folder.
        warnings: What the user should know of the fit.
    """

    card: ModelCard
    left_out: tuple[LeftOut, ...]
    warnings: tuple[str, ...]


def calibrate(
    model: str | Path,
    scores: Scores,
    outcomes: TableSource,
    out: str | Path,
    *,
    name: str | None = None,
    specificity: float | None = None,
    options: Options = DEFAULTS,
    dialect: Dialect = PLAIN,
) -> Calibrated:
    """Write a copy of a model whose probabilities and thresholds are fitted to your patients.

    The dev split is used if there is one. The new model records these patients, and a later evaluation of it
    leaves them out.

    Args:
        model: The name or folder of the model that made the scores.
        scores: What `predict` returned or wrote, or its table. Other models' rows and columns are not used.
        outcomes: A table of outcomes for consecutive exams, or for a sample with `options.weight`.
        out: The new model folder. The exams that were left out are listed in a file beside it.
        name: The new model's name. By default, the folder's.
        specificity: The specificity of the new threshold. By default 0.9, or 0.85 for risk.
        options: Which exams to use. `match` names a column whose `threshold` gives the specificity instead.
        dialect: Your column names and order of dates.

    Returns:
        The new card, the exams that were left out, and warnings about the fit.

    Example:
        ```python
        mammocast.calibrate("mirai", "results", "outcomes.csv", "mirai-local")
        predictions = mammocast.predict("export", risk_model="mirai-local")
        ```
    """
    folder, out = find_model(model), Path(out)
    card = read_card(folder)
    weights = verified_weights(folder, card)
    require_new_folder(out)
    if left_out_path(out).exists():
        raise MammocastError(f"{left_out_path(out)} already exists. Remove it, or choose another folder.")
    options = _for_one_threshold(options, specificity, card)
    study = load_study(
        card.task, scores, outcomes, options, dialect, to_calibrate=ModelChoice(str(model), card)
    )
    new, warnings = refitted_card(study, card, name or out.resolve().name)
    new = save_model(out, new, weights, projector_in(folder))
    if study.left_out:
        write_left_out(left_out_path(out), study.left_out)
    return Calibrated(new, tuple(study.left_out), (*study.warnings, *warnings))


def left_out_path(out: Path) -> Path:
    return out.resolve().with_name(f"{out.resolve().name}_left_out.csv")


def _for_one_threshold(options: Options, specificity: float | None, card: ModelCard) -> Options:
    """Settle the one specificity, or the one comparator, that sets the new threshold."""
    asked = [specificity] if specificity is not None else []
    asked += options.specificity if options.specificity != DEFAULTS.specificity else ()
    if len(asked) + bool(options.match) > 1:
        raise MammocastError(
            f"A model has one threshold. Give one {option('specificity')}, or {option('match')}."
        )
    asked = asked or [TASKS[card.task].usual_specificity]
    return replace(options, specificity=asked, score=[options.match] if options.match else [])
