"""Scoring one study at a time with models that stay loaded, as the service does."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mammocast.errors import MammocastError, option
from mammocast.exams.exam import Identity, commonest_reasons
from mammocast.exams.grouping import group_exams, in_time_order
from mammocast.exams.reading import describe
from mammocast.exams.results import ExamResult
from mammocast.exams.source import Source
from mammocast.models.folder import not_installed
from mammocast.models.tasks import TASKS, Task
from mammocast.scoring.jobs import Item, Job
from mammocast.scoring.scorer import Scored, Scorer
from mammocast.workflows.models import ModelLike, chosen_tasks, load_models


@dataclass(frozen=True)
class ModelChoice:
    """The names or folders of each task's models. It is sent to the process that loads them."""

    models: Mapping[Task, Sequence[ModelLike]] = field(default_factory=dict)
    tasks: str | Collection[str] | None = None
    device: str = "auto"

    def load(self) -> Scorer:
        asked = chosen_tasks(self.tasks, [task for task, given in self.models.items() if given])
        chosen = {task: self.models.get(task, ()) for task in asked}
        return Scorer(*load_models(chosen, asked if self.tasks else (), self.device), report=True, dicom=True)


def score_with_priors(
    scorer: Scorer, item: Item, prior_files: Sequence[Source], amend: Callable[[ExamResult], ExamResult]
) -> Scored:
    """Score one exam, after showing the patient's earlier exams to the models that use them."""
    histories: list[list[tuple[Identity, Any]]] = [[] for _ in scorer.models]
    if prior_files:
        users = [at for at, model in enumerate(scorer.models) if model.uses_priors]
        of_priors = Scorer(tuple(scorer.models[at] for at in users))
        priors = [*group_exams(map(describe, prior_files)).exams]
        for at in in_time_order([prior.identity for prior in priors]):
            of_priors.score_item(Item("", priors[at]), [histories[user] for user in users])
    return scorer.score_item(item, histories, amend)


def score_risk(scorer: Scorer, sources: Sequence[Source]) -> Scored:
    """Predict the risk from files that a caller says are one exam."""
    if not (models := tuple(model for model in scorer.models if model.card.task == "risk")):
        remedy = not_installed(TASKS["risk"].default_model)
        raise MammocastError(f"The service has no risk model: {remedy}, or give {option('risk_model')}.")
    archive = group_exams(map(describe, sources))
    if len(archive.exams) > 1:
        raise MammocastError("The files are of several studies or patients. Send one exam in each request.")
    if not archive.exams:
        raise MammocastError(f"The files make no exam.{commonest_reasons(archive.skipped)}")
    (scored,) = Scorer(models).score(Job((Item("", archive.exams[0]),)))
    if why := scored.result.assessments[0].gap:
        raise MammocastError(f"There is {why}.{commonest_reasons(scored.result.skipped)}")
    return scored
