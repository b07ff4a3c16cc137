"""From users' image and box tables to a detector's model folder."""

from collections.abc import Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from mammocast.cohort.splits import Split
from mammocast.datasets.codes import TrainingCode
from mammocast.datasets.labelled import LabelledImage, read_labelled_images, with_patient_splits
from mammocast.detection.ensemble import Ensemble
from mammocast.detection.model import RetinaNetDetector
from mammocast.detection.settings import Assembly, Role
from mammocast.detection.training import validation
from mammocast.detection.training.card import unvalidated_card
from mammocast.detection.training.method import Training
from mammocast.detection.training.presets import PRESETS, STAGES, Preset
from mammocast.errors import MammocastError
from mammocast.exams.exam import Skipped, commonest_reasons
from mammocast.files import locked, require_new_folder, write_csv
from mammocast.models.card import SUSPICIOUS, Figure, ModelCard
from mammocast.models.folder import folder_for, parse_settings, read_card, save_model, work_folder
from mammocast.models.provenance import CardText
from mammocast.name_lists import chosen_names
from mammocast.nn.inference.devices import choose_device
from mammocast.nn.inference.engine import Engine
from mammocast.nn.training.settings_file import changed, preset_named, read_changes
from mammocast.nn.training.workers import Workers
from mammocast.nn.weights import serialised
from mammocast.notes import Note
from mammocast.progress import Progress, silent
from mammocast.reports.tables import write_skipped
from mammocast.tables.dialect import PLAIN, Dialect


@dataclass(frozen=True)
class TrainingResult:
    """`card` is None, and no model is written, while stages remain."""

    card: ModelCard | None
    remaining_stages: tuple[str, ...]
    skipped: tuple[Skipped, ...]


def train_detector(
    cohorts: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    preset: str = "starter",
    settings: str | Path | None = None,
    init: str | Path | None = None,
    stages: str | Collection[str] | None = None,
    seed: int = 0,
    device: str = "auto",
    dialect: Dialect = PLAIN,
    progress: Progress = silent,
) -> TrainingResult:
    """Train, validate on held-out patients, and write `out`. The same call again resumes.

    `init` is a detector to fine-tune. `stages` trains only those; earlier ones must have run before.
    """
    out, only = Path(out), chosen_names(stages, STAGES, "--stages")
    require_new_folder(out)
    parent_folder = None if init is None else folder_for("detection", init)
    parent = read_card(parent_folder) if parent_folder else None
    recipe, card_text = _read_settings(preset, settings, parent)
    start = (
        (Ensemble.load(parent_folder, parent), parent.weights_sha256) if parent_folder and parent else None
    )
    paths = [Path(cohorts)] if isinstance(cohorts, str | Path) else [*map(Path, cohorts)]
    images, skipped = read_labelled_images(paths, dialect)
    images = [one for one in with_patient_splits(images, recipe.dev_fraction) if one.split != Split.TEST]
    unlabelled = Note(TrainingCode.NO_LABEL, "it has no pathology")
    skipped += [Skipped.from_image(one.image, unlabelled) for one in images if not one.pathology]
    images = [one for one in images if one.pathology]
    dev = [one for one in images if one.split == Split.DEV]
    _require_both_classes(dev, skipped)

    workers, work = Workers(choose_device(device), progress, recipe.precision), work_folder(out)
    with locked(work) if workers.is_first else nullcontext():
        workers.fabric.barrier()
        outcome = Training(recipe, work, workers, seed, only, start).run(images)
        skipped += outcome.skipped
        card = None
        if ensemble := outcome.ensemble:
            if recipe.store_half_precision:
                ensemble.half()
            weights = serialised(ensemble.state_dict())
            card = unvalidated_card(out.resolve().name, recipe, card_text, seed, outcome, parent)
            detector = RetinaNetDetector(card, ensemble.float(), Engine(workers.device))
            scored = workers.map(lambda image: validation.judge_image(detector, image), dev, "validating")
            skipped += [one for one in scored if isinstance(one, Skipped)]
            judged = [one for one in scored if isinstance(one, validation.Judged)]
            _require_both_classes([one.source for one in judged], skipped)
            measured = {
                "operating_points": {SUSPICIOUS: validation.operating_point(judged)},
                "accuracy": tuple(validation.accuracy(judged)),
            }
            card = card.model_copy(update=measured)
            outcome.by_stage += [("ensemble", seed, figure) for figure in card.accuracy]
        skipped = list(dict.fromkeys(skipped))
        if workers.is_first:
            write_skipped(work, skipped)
            rows = ((stage, member, *one.model_dump().values()) for stage, member, one in outcome.by_stage)
            write_csv(work / "stages.csv", ("stage", "seed", *Figure.model_fields), rows)
            card = card and save_model(out, card, weights)
        return TrainingResult(workers.fabric.broadcast(card), outcome.remaining, tuple(skipped))


def _read_settings(
    preset: str, settings: str | Path | None, parent: ModelCard | None
) -> tuple[Preset, CardText]:
    base, path = preset_named(preset, PRESETS), Path(settings or preset)
    changes, card_text = read_changes(settings)
    if parent:
        if "architecture" in changes:
            raise MammocastError(f"{path} changes the architecture, which --init fixes. Remove one of them.")
        assembly = parse_settings(Assembly, parent.architecture, Path(parent.name))
        inherited = {
            "architecture": assembly.network.model_dump(),
            "preprocessing": parent.preprocessing,
            "ensemble_size": len(assembly.roles[Role.TWO_D]),
        }
        changes = inherited | changes
    return changed(base, changes, path), card_text


def _require_both_classes(dev: Sequence[LabelledImage], skipped: Sequence[Skipped]) -> None:
    cancer_patients = {image.image.identity.patient_id for image in dev if image.is_malignant}
    if not cancer_patients or all(image.image.identity.patient_id in cancer_patients for image in dev):
        raise MammocastError(
            "Validation needs patients with and without cancer. Add patients, or give some of each "
            f"the split_group dev.{commonest_reasons(skipped)}"
        )
