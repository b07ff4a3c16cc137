"""From users' exams and follow-up to a risk model's folder."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from mammocast.datasets.risk_cohort import RiskCohort, read_risk_cohort
from mammocast.exams.exam import Skipped
from mammocast.files import require_new_folder
from mammocast.models.card import ModelCard
from mammocast.models.folder import work_folder
from mammocast.progress import Progress, silent
from mammocast.reports.tables import write_skipped
from mammocast.risk.training.method import plan_training, train
from mammocast.risk.training.recipe import Choices
from mammocast.tables.dialect import PLAIN, Dialect
from mammocast.tables.source import TableSource


@dataclass(frozen=True)
class TrainedRisk:
    """The result of `train_risk`.

    Attributes:
        card: The new model's card, with its accuracy on the development patients.
        skipped: The files that took no part, each with its reason.
        warnings: What the user should know of her tables.
        work: The folder with the caches, checkpoints, curves and each patient's split.
    """

    card: ModelCard
    skipped: tuple[Skipped, ...]
    warnings: tuple[str, ...]
    work: Path


def train_risk(
    cohorts: TableSource | Iterable[TableSource] | RiskCohort,
    out: str | Path,
    *,
    outcomes: TableSource | None = None,
    risk_factors: TableSource | None = None,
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
    """Train a risk model, calibrate it on held-out patients, and write its folder.

    The same call again resumes a run that was interrupted.

    Args:
        cohorts: Image tables as files or data frames, folders with `images.csv`, or DICOM folders and zips.
        out: The new model's folder.
        outcomes: Each exam's follow-up. By default, `outcomes.csv` beside each image table, or its columns.
        risk_factors: A table of risk factors. By default, `risk_factors.csv` beside each image table.
        preset: "small", or "paper" for Mirai's own sizes and schedules.
        settings: A TOML file with changes to the preset.
        init: A risk model to fine-tune. Only its aggregator learns, unless `end_to_end` is set.
        end_to_end: Fine-tune the encoder too.
        method: "mirai", or one of the paper's baselines: "image-only" or "hybrid".
        without: Parts to leave out: "adversary", "risk-factors", "transformer" or "additive-hazard".
        priors: How many earlier exams the model may use.
        kinds: The kinds of image to train on, such as "digital".
        detector: The detector that projects volumes, if `kinds` has "tomosynthesis".
        work: The folder for caches and checkpoints. Runs that share one share their finished stages.
        seed: Seeds the first weights and the batches. It has no effect on the patients' splits.
        device: "auto", "cpu", "cuda" or "cuda:N".
        dialect: Your tables' column names and date order.
        progress: Wraps each long loop, to show its progress.

    Returns:
        The new card, and what was left out.

    Example:
        ```python
        trained = mammocast.train_risk("export", "our-risk", outcomes="outcomes.csv", init="mirai")
        print(trained.card.accuracy)
        ```
    """
    require_new_folder(out := Path(out))
    choices = Choices(preset, settings, method, without, priors, kinds)
    plan = plan_training(choices, init, detector, end_to_end=end_to_end)
    if not isinstance(cohort := cohorts, RiskCohort):
        cohort = read_risk_cohort(cohort, outcomes, risk_factors, dialect, progress)
    work = Path(work) if work else work_folder(out)
    trained = train(plan, cohort, out, work, seed=seed, device=device, progress=progress)
    if trained.is_first:
        write_skipped(work, trained.skipped)
    return TrainedRisk(trained.card, trained.skipped, cohort.warnings, work)
