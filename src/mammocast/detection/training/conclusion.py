"""The end of a training: the stored weights are validated, and the card gets its threshold and accuracy."""

from pathlib import Path

from mammocast.detection.model import RetinaNetDetector
from mammocast.detection.training import validation
from mammocast.detection.training.card import unvalidated_card
from mammocast.detection.training.cohort import TrainingCohort, require_validation_patients
from mammocast.detection.training.method import Outcome
from mammocast.detection.training.presets import Preset
from mammocast.detection.training.setup import Parent
from mammocast.exams.exam import Skipped
from mammocast.files import write_csv
from mammocast.models.card import SUSPICIOUS, Figure, ModelCard, OperatingPoint
from mammocast.models.provenance import CardText
from mammocast.nn.inference.engine import Engine
from mammocast.nn.training.workers import Workers
from mammocast.nn.weights import serialised

_MARK_EVERYTHING = {SUSPICIOUS: OperatingPoint(threshold=0, basis="Every box, until the threshold is known")}


def conclude(
    name: str,
    recipe: Preset,
    text: CardText,
    seed: int,
    outcome: Outcome,
    cohort: TrainingCohort,
    parent: Parent | None,
    workers: Workers,
) -> tuple[ModelCard, bytes] | None:
    """Return the card and the weights to save, or None while stages remain.

    The final figures, and any validation image that cannot be scored, are added to `outcome`.
    """
    if (ensemble := outcome.ensemble) is None:
        return None
    if recipe.store_half_precision:
        ensemble.half()
    weights = serialised(ensemble.state_dict())
    card = unvalidated_card(name, recipe, text, seed, outcome, cohort.dev, parent.card if parent else None)
    marking = card.model_copy(update={"operating_points": _MARK_EVERYTHING})
    detector = RetinaNetDetector(marking, ensemble.float(), Engine(workers.device))
    results = workers.map(lambda image: validation.score_image(detector, image), cohort.dev, "validating")
    outcome.skipped += [result for result in results if isinstance(result, Skipped)]
    scored = [result for result in results if isinstance(result, validation.ScoredImage)]
    require_validation_patients(
        [image.source for image in scored], recipe, [*cohort.skipped, *outcome.skipped]
    )
    point = validation.operating_point(scored, recipe.threshold_datasets)
    accuracy = tuple(validation.accuracy(scored, point.threshold))
    outcome.by_stage += [("ensemble", seed, figure) for figure in accuracy]
    return card.model_copy(update={"operating_points": {SUSPICIOUS: point}, "accuracy": accuracy}), weights


def write_stage_figures(work: Path, outcome: Outcome) -> None:
    rows = ((stage, seed, *figure.model_dump().values()) for stage, seed, figure in outcome.by_stage)
    write_csv(work / "stages.csv", ("stage", "seed", *Figure.model_fields), rows)
