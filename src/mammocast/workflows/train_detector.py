"""From users' image and box tables to a detector's model folder."""

from collections.abc import Collection, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from mammocast.detection.training.cohort import read_training_cohort
from mammocast.detection.training.conclusion import conclude, write_stage_figures
from mammocast.detection.training.method import Training
from mammocast.detection.training.presets import STAGES
from mammocast.detection.training.setup import Parent, read_settings
from mammocast.errors import option
from mammocast.exams.exam import Skipped
from mammocast.files import locked, require_new_folder
from mammocast.models.card import ModelCard
from mammocast.models.folder import save_model, work_folder
from mammocast.name_lists import chosen_names
from mammocast.nn.inference.devices import choose_device
from mammocast.nn.training.workers import Workers
from mammocast.progress import Progress, silent
from mammocast.reports.tables import write_skipped
from mammocast.tables.dialect import PLAIN, Dialect
from mammocast.tables.source import TableSource


@dataclass(frozen=True)
class TrainingResult:
    """What a call of `train_detector` came to.

    Attributes:
        card: The new model's card. It is None, and no model is written, while stages remain.
        remaining_stages: The stages that have yet to run.
        skipped: The images that were left out, each with its reason.
    """

    card: ModelCard | None
    remaining_stages: tuple[str, ...]
    skipped: tuple[Skipped, ...]


def train_detector(
    cohorts: TableSource | Iterable[TableSource],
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
    """Train a detector, validate it on held-out patients, and write it. The same call again resumes.

    Args:
        cohorts: Image tables as files or data frames, or folders that hold an `images.csv`. A file may have
            a `boxes.csv` beside it.
        out: The new model folder. Checkpoints go into a folder beside it, whose name ends in `.training`.
        preset: "starter", which suits a CPU, or "paper", which needs a GPU.
        settings: A TOML file of changes to the preset.
        init: The name or folder of a detector to fine-tune. Boxes are then optional.
        stages: Train only these stages now. The earlier ones must have run before.
        seed: The seed of the first network's weights and batches.
        device: "auto", "cpu", "cuda" or "cuda:N".
        dialect: Your tables' column names and order of dates.
        progress: A function that wraps each long loop, to show its progress.

    Returns:
        The model's card, or the stages that remain, and the images that were left out.

    Example:
        ```python
        result = mammocast.train_detector("cohort/images.csv", "my-detector", init="starter")
        for figure in result.card.accuracy:
            print(figure.metric, figure.summary)
        ```
    """
    out, only = Path(out), chosen_names(stages, STAGES, option("stages"))
    require_new_folder(out)
    parent = None if init is None else Parent.load(init)
    recipe, card_text = read_settings(preset, settings, parent)
    cohort = read_training_cohort(cohorts, recipe, dialect)

    workers, work = Workers(choose_device(device), progress, recipe.precision), work_folder(out)
    with locked(work) if workers.is_first else nullcontext():
        workers.fabric.barrier()
        outcome = Training(recipe, work, workers, seed, only, parent).run(cohort)
        model = conclude(out.resolve().name, recipe, card_text, seed, outcome, cohort, parent, workers)
        skipped, card = tuple(dict.fromkeys([*cohort.skipped, *outcome.skipped])), None
        if workers.is_first:
            write_skipped(work, skipped)
            write_stage_figures(work, outcome)
            card = save_model(out, *model) if model else None
        return TrainingResult(workers.fabric.broadcast(card), outcome.remaining, skipped)
