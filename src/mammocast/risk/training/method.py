"""One training of a risk model, from a cohort and its settings to the model's folder."""

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from mammocast.cohort.splits import SPLIT_COLUMN, Split
from mammocast.datasets.followed import FollowedExam, with_patient_splits
from mammocast.datasets.risk_cohort import RiskCohort
from mammocast.errors import MammocastError, option
from mammocast.exams.exam import Image, Kind, Skipped
from mammocast.files import locked, short_hash, write_csv
from mammocast.models.card import ModelCard
from mammocast.models.codes import RefusalCode
from mammocast.models.folder import folder_for, projector_in, read_card, save_model
from mammocast.models.provenance import CardText
from mammocast.models.tasks import TASKS
from mammocast.nn.inference.devices import choose_device
from mammocast.nn.training.workers import Workers
from mammocast.nn.weights import load_weights, serialised
from mammocast.notes import Note
from mammocast.progress import Progress
from mammocast.risk.model import empty_network
from mammocast.risk.training.card import new_card, with_projector
from mammocast.risk.training.presets import Preset
from mammocast.risk.training.recipe import Choices, read_recipe, with_learnable_factors
from mammocast.risk.training.requirements import require_trainable, usable_exams
from mammocast.risk.training.stages import Start, Training
from mammocast.risk.views import ViewReader, load_projector


@dataclass(frozen=True)
class Plan:
    """What is to be trained. It is settled before any exam is read, so that a wrong call fails at once.

    `parent` is the model to fine-tune, and `projector` the folder of the detector that projects volumes.
    """

    recipe: Preset
    card_text: CardText
    parent: ModelCard | None
    parent_folder: Path | None
    end_to_end: bool
    projector: Path | None


@dataclass(frozen=True)
class Trained:
    """The card as it was saved, and the files left out. `is_first` is true in one of torchrun's processes."""

    card: ModelCard
    skipped: tuple[Skipped, ...]
    is_first: bool


def plan_training(
    choices: Choices, init: str | Path | None, detector: str | Path | None, *, end_to_end: bool
) -> Plan:
    if end_to_end and not init:
        raise MammocastError(f"{option('end_to_end')} is a way of fine-tuning. Give {option('init')} too.")
    parent_folder = None if init is None else folder_for("risk", init)
    parent = read_card(parent_folder) if parent_folder else None
    recipe, card_text = read_recipe(choices, parent)
    projector = parent_folder and projector_in(parent_folder)
    if Kind.TOMOSYNTHESIS in recipe.image_kinds:
        projector = folder_for("detection", detector or projector or TASKS["detection"].default_model)
    elif detector:
        raise MammocastError(
            f"{option('detector')} projects volumes. Add tomosynthesis to {option('kinds')}, or leave it out."
        )
    return Plan(recipe, card_text, parent, parent_folder, end_to_end, projector)


def train(
    plan: Plan, cohort: RiskCohort, out: Path, work: Path, *, seed: int, device: str, progress: Progress
) -> Trained:
    """Run the stages that `work` lacks, calibrate on the development patients, and write `out`."""
    exams = [
        one for one in with_patient_splits(cohort.exams, plan.recipe.dev_fraction) if one.split != Split.TEST
    ]
    recipe = plan.recipe if plan.parent else with_learnable_factors(plan.recipe, exams)
    exams, unused = usable_exams(exams, recipe.architecture)
    skipped = [*cohort.skipped, *unused]
    require_trainable(exams, skipped)

    start = _starting_point(plan)
    workers = Workers(choose_device(device), progress, recipe.precision, has_idle_weights=True)
    # Under torchrun, only the workers know which GPU is this process's own.
    projector = load_projector(plan.projector, str(workers.device)) if plan.projector else None
    reader = ViewReader(recipe.preprocessing, lambda image: _refusal(image, recipe), projector)
    reader_key = short_hash(
        recipe.preprocessing, projector and (projector.card.weights_sha256, projector.card.architecture)
    )
    with locked(work) if workers.is_first else nullcontext():
        workers.fabric.barrier()
        outcome = Training(recipe, reader, reader_key, work, workers, seed).run(exams, start)
        card = new_card(out.resolve().name, recipe, plan.card_text, seed, outcome, plan.parent)
        carried = None
        if projector and Kind.TOMOSYNTHESIS in card.image_kinds:
            card, carried = with_projector(card, projector.card), plan.projector
        if workers.is_first:
            _write_splits(work, exams)
            card = save_model(out, card, serialised(outcome.network.state_dict()), carried)
        return Trained(workers.fabric.broadcast(card), (*skipped, *outcome.skipped), workers.is_first)


def _starting_point(plan: Plan) -> Start | None:
    if not (plan.parent and plan.parent_folder):
        return None
    schedule = plan.recipe.end_to_end if plan.end_to_end else plan.recipe.aggregator_tuning
    network = empty_network(plan.recipe.architecture, schedule.dropout)
    load_weights(network, plan.parent_folder, plan.parent)
    return Start(network, plan.parent.weights_sha256, plan.end_to_end)


def _refusal(image: Image, recipe: Preset) -> Note | None:
    if image.kind in recipe.image_kinds:
        return None
    reason = f"it is a {image.kind} image, and {option('kinds')} is {','.join(recipe.image_kinds)}"
    return Note(RefusalCode.KIND_REFUSED, reason)


def _write_splits(work: Path, exams: list[FollowedExam]) -> None:
    splits = {one.patient: one.split for one in exams}
    write_csv(work / "splits.csv", ("patient_id", SPLIT_COLUMN), splits.items())
