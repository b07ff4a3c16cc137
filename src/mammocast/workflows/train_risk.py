"""From users' exams and follow-up to a risk model's folder."""

from collections.abc import Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from mammocast.cohort.splits import Split
from mammocast.datasets.codes import TrainingCode
from mammocast.datasets.followed import FollowedExam, with_patient_splits
from mammocast.datasets.risk_cohort import RiskCohort, read_risk_cohort
from mammocast.errors import MammocastError
from mammocast.exams.archive import Inputs
from mammocast.exams.exam import Image, Kind, Skipped
from mammocast.files import locked, require_new_folder, short_hash, write_csv
from mammocast.models.card import ModelCard
from mammocast.models.codes import RefusalCode
from mammocast.models.folder import folder_for, projector_in, read_card, save_model, work_folder
from mammocast.models.tasks import TASKS
from mammocast.nn.inference.devices import choose_device
from mammocast.nn.training.workers import Workers
from mammocast.nn.weights import load_weights, serialised
from mammocast.notes import Note
from mammocast.progress import Progress, silent
from mammocast.reports.tables import write_skipped
from mammocast.risk.factors import side_by_side
from mammocast.risk.model import empty_network
from mammocast.risk.priors import priors_among
from mammocast.risk.settings import Method
from mammocast.risk.training.card import new_card
from mammocast.risk.training.presets import Preset
from mammocast.risk.training.recipe import Choices, read_recipe, with_learnable_factors
from mammocast.risk.training.requirements import require_trainable
from mammocast.risk.training.stages import Start, Training
from mammocast.risk.views import ViewReader, load_projector
from mammocast.tables.dialect import PLAIN, Dialect


@dataclass(frozen=True)
class TrainedRisk:
    card: ModelCard
    skipped: tuple[Skipped, ...]
    warnings: tuple[str, ...]
    work: Path


def train_risk(
    cohorts: Inputs | RiskCohort,
    out: str | Path,
    *,
    outcomes: str | Path | None = None,
    risk_factors: str | Path | None = None,
    preset: str = "small",
    settings: str | Path | None = None,
    init: str | Path | None = None,
    end_to_end: bool = False,
    method: str | None = None,
    without: str | Collection[str] = (),
    priors: int | None = None,
    kinds: str | Collection[str] | None = None,
    detector: str | Path | None = None,
    work: str | Path | None = None,
    seed: int = 0,
    device: str = "auto",
    dialect: Dialect = PLAIN,
    progress: Progress = silent,
) -> TrainedRisk:
    """Train, calibrate on held-out patients, and write `out`. The same call again resumes.

    `init` is a model whose aggregator is fine-tuned, or with `end_to_end` all of it. `detector` projects
    volumes, if `kinds` has tomosynthesis. Runs with one `work` folder share its caches and finished stages.
    """
    out = Path(out)
    require_new_folder(out)
    if end_to_end and not init:
        raise MammocastError("--end-to-end is a way of fine-tuning. Give --init too.")
    parent_folder = None if init is None else folder_for("risk", init)
    parent = read_card(parent_folder) if parent_folder else None
    recipe, card_text = read_recipe(Choices(preset, settings, method, without, priors, kinds), parent)
    projector = _projector(recipe, detector, parent_folder)
    if not isinstance(cohort := cohorts, RiskCohort):
        cohort = read_risk_cohort(cohort, outcomes, risk_factors, dialect, progress)
    exams = [one for one in with_patient_splits(cohort.exams, recipe.dev_fraction) if one.split != Split.TEST]
    start = None
    if parent_folder and parent:
        schedule = recipe.end_to_end if end_to_end else recipe.aggregator_tuning
        start = Start(empty_network(recipe.architecture, schedule.dropout), parent.weights_sha256, end_to_end)
        load_weights(start.network, parent_folder, parent)
    else:
        recipe = with_learnable_factors(recipe, exams)
    exams, unused = _needed(exams, recipe)
    skipped = [*cohort.skipped, *unused]
    require_trainable(exams, skipped)

    def refusal(image: Image) -> Note | None:
        reason = f"it is a {image.kind} image, and --kinds is {','.join(recipe.image_kinds)}"
        return None if image.kind in recipe.image_kinds else Note(RefusalCode.KIND_REFUSED, reason)

    maker = load_projector(projector, device) if projector else None
    reader = ViewReader(recipe.preprocessing, refusal, maker)
    reader_key = short_hash(
        recipe.preprocessing, maker and (maker.card.weights_sha256, maker.card.architecture)
    )
    workers = Workers(choose_device(device), progress, recipe.precision, has_idle_weights=True)
    work = Path(work) if work else work_folder(out)
    with locked(work) if workers.is_first else nullcontext():
        workers.fabric.barrier()
        outcome = Training(recipe, reader, reader_key, work, workers, seed).run(exams, start)
        skipped += outcome.skipped
        card = new_card(out.resolve().name, recipe, card_text, seed, outcome, parent)
        if maker and Kind.TOMOSYNTHESIS in card.image_kinds:
            terms = (
                f"{card.licence} Those of its projector, {maker.card.name}, apply too: {maker.card.licence}"
            )
            card = card.model_copy(update={"licence": terms})
        else:
            projector = None
        if workers.is_first:
            write_skipped(work, skipped)
            write_csv(
                work / "splits.csv",
                ("patient_id", "split_group"),
                {one.patient: one.split for one in exams}.items(),
            )
            card = save_model(out, card, serialised(outcome.network.state_dict()), projector)
        return TrainedRisk(workers.fabric.broadcast(card), tuple(skipped), cohort.warnings, work)


def _projector(recipe: Preset, detector: str | Path | None, parent: Path | None) -> Path | None:
    inherited = parent and projector_in(parent)
    if Kind.TOMOSYNTHESIS in recipe.image_kinds:
        return folder_for("detection", detector or inherited or TASKS["detection"].default_model)
    if detector:
        raise MammocastError("--detector projects volumes. Add tomosynthesis to --kinds, or leave it out.")
    return inherited


def _needed(exams: Sequence[FollowedExam], recipe: Preset) -> tuple[list[FollowedExam], list[Skipped]]:
    """Exams that teach, and those that may be their priors."""
    architecture = recipe.architecture
    by_patient: dict[str, list[FollowedExam]] = {}
    for one in exams:
        by_patient.setdefault(one.patient, []).append(one)
    kept, skipped = [], []
    for one in exams:
        reason = ""
        if architecture.method == Method.HYBRID and not any(
            side_by_side(one.factors, architecture.risk_factors)[1]
        ):
            reason = "its exam has no risk factor, which Hybrid DL needs"
        elif not one.has_outcome and not any(
            later.has_outcome
            and priors_among(later.exam.identity, [(one.exam.identity, None)], architecture.max_priors)
            for later in by_patient[one.patient]
        ):
            reason = "its exam has neither a cancer nor a year of follow-up in the outcomes"
        kept += [] if reason else [one]
        skipped += [
            Skipped.from_image(image, Note(TrainingCode.NO_LABEL, reason))
            for image in one.exam.images
            if reason
        ]
    if architecture.max_priors and not any(
        priors_among(one.exam.identity, [(other.exam.identity, None) for other in by_patient[one.patient]], 1)
        for one in kept
    ):
        raise MammocastError(
            "No exam has a prior: an exam of the same patient, dated half a year or more before. "
            "Give the exams an exam_date, or train with --priors 0."
        )
    return kept, skipped
