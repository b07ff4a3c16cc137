"""Scoring one study at a time with models that stay loaded, as the service does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mammocast.errors import MammocastError
from mammocast.exams.exam import Exam, Image, Skipped, Stated, commonest_reasons
from mammocast.exams.grouping import group_exams
from mammocast.exams.reading import describe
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
    tasks: str | None = None
    device: str = "auto"

    def load(self) -> Scorer:
        asked = chosen_tasks(self.tasks, [task for task, given in self.models.items() if given])
        chosen = {task: self.models.get(task, ()) for task in asked}
        return Scorer(*load_models(chosen, asked if self.tasks else (), self.device), report=True, dicom=True)


def score_study(scorer: Scorer, sources: Sequence[Source], edition: str | None) -> Scored:
    """With its report and DICOM results. `edition` is that of the study's last result."""
    return scorer.score(Job((Item("", _one_exam([*map(describe, sources)]), edition=edition),)))[0]


def score_risk(scorer: Scorer, sources: Sequence[Source]) -> Scored:
    """Of files that a caller says are one exam. Anonymisers may have given each its own study UID."""
    if not (models := tuple(model for model in scorer.models if model.card.task == "risk")):
        remedy = not_installed(TASKS["risk"].default_model)
        raise MammocastError(f"The service has no risk model: {remedy}, or give --risk-model.")
    files = [*map(describe, sources)]
    identities = [file.identity for file in files if file.identity]
    if len({one.exam_id for one in identities}) > 1:
        first, visits = identities[0], {(one.patient_id, one.exam_date) for one in identities}
        if len(visits) > 1 or not (first.patient_id and first.exam_date):
            raise MammocastError("The files are of several studies. Send one exam in each request.")
        files = [describe(source, Stated(exam_id=first.exam_id)) for source in sources]
    (scored,) = Scorer(models).score(Job((Item("", _one_exam(files)),)))
    if why := scored.result.assessments[0].gap:
        raise MammocastError(f"There is {why}.{commonest_reasons(scored.result.skipped)}")
    return scored


def _one_exam(files: Sequence[Image | Skipped]) -> Exam:
    archive = group_exams(files)
    if len(archive.exams) != 1:
        raise MammocastError(f"The files make no exam.{commonest_reasons(archive.skipped)}")
    return archive.exams[0]
