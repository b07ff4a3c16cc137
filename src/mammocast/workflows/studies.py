"""Scoring one study at a time with models that stay loaded, as the service does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mammocast.errors import MammocastError
from mammocast.exams.exam import Exam, Image, Skipped, Stated, commonest_reasons
from mammocast.exams.grouping import group_exams
from mammocast.exams.reading import describe
from mammocast.exams.source import Source
from mammocast.scoring.jobs import Item, Job
from mammocast.workflows.models import MIRAI_IS_MISSING, load_models, parse_tasks
from mammocast.workflows.scorer import Scored, Scorer


@dataclass(frozen=True)
class ModelChoice:
    tasks: str | None = None
    detector: str | None = None
    risk_model: str | None = None
    device: str = "auto"

    def load(self) -> Scorer:
        asked = parse_tasks(self.tasks, self.detector, self.risk_model)
        detector, risk_model = load_models(
            asked, self.detector, self.risk_model, bool(self.tasks), self.device
        )
        return Scorer(
            detector, risk_model, report=True, dicom=True, lacks_mirai="risk" in asked and not risk_model
        )


def score_study(scorer: Scorer, sources: Sequence[Source], edition: str | None) -> Scored:
    """With its report and DICOM results. `edition` is that of the study's last result."""
    return scorer.score(Job((Item("", _one_exam([*map(describe, sources)]), edition=edition),)))[0]


def score_risk(scorer: Scorer, sources: Sequence[Source]) -> Scored:
    """Of files that a caller says are one exam. Anonymisers may have given each its own study UID."""
    if not scorer.risk_model:
        raise MammocastError(f"The service has no risk model: {MIRAI_IS_MISSING}, or give --risk-model.")
    files = [*map(describe, sources)]
    identities = [file.identity for file in files if file.identity]
    if len({one.exam_id for one in identities}) > 1:
        first, visits = identities[0], {(one.patient_id, one.exam_date) for one in identities}
        if len(visits) > 1 or not (first.patient_id and first.exam_date):
            raise MammocastError("The files are of several studies. Send one exam in each request.")
        files = [describe(source, Stated(exam_id=first.exam_id)) for source in sources]
    only_risk = replace(scorer, detector=None, report=False, dicom=False)
    (scored,) = only_risk.score(Job((Item("", _one_exam(files)),)))
    if not scored.result.risk:
        why = next(note for note in scored.result.notes if note.startswith("no risk"))
        raise MammocastError(f"There is {why}.{commonest_reasons(scored.result.skipped)}")
    return scored


def _one_exam(files: Sequence[Image | Skipped]) -> Exam:
    archive = group_exams(files)
    if len(archive.exams) != 1:
        raise MammocastError(f"The files make no exam.{commonest_reasons(archive.skipped)}")
    return archive.exams[0]
