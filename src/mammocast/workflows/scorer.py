"""One job's whole work, the same on this machine, on a cluster and in the service."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from mammocast.errors import UnusableImageError
from mammocast.exams.results import ExamResult
from mammocast.files import short_hash
from mammocast.nn.card import ModelCard
from mammocast.reports.hanging import Hanger
from mammocast.reports.html import PAGES_FOLDER, exam_page
from mammocast.reports.tables import DICOM_FOLDER
from mammocast.scoring.jobs import Item, Job, code_hash, library_versions
from mammocast.workflows.models import MIRAI_IS_MISSING

if TYPE_CHECKING:
    from torch import Tensor

    from mammocast.detection.model import Detector
    from mammocast.risk.model import RiskModel
    from mammocast.risk.priors import History


class Scored(NamedTuple):
    """`files` holds, for each of the scorer's `folders`, the exam's files by name.

    Pixels that could not be read may have met a passing fault, so such a result is not final.
    """

    key: str
    result: ExamResult
    is_final: bool
    files: dict[str, dict[str, bytes]]
    edition: str | None


@dataclass(frozen=True)
class Scorer:
    detector: "Detector | None"
    risk_model: "RiskModel | None"
    report: bool = False
    dicom: bool = False
    lacks_mirai: bool = False
    expects_factors: bool = False

    @property
    def cards(self) -> tuple[ModelCard, ...]:
        return tuple(model.card for model in (self.detector, self.risk_model) if model)

    @property
    def folders(self) -> tuple[str, ...]:
        return (PAGES_FOLDER,) * self.report + (DICOM_FOLDER,) * self.dicom

    @property
    def uses_priors(self) -> bool:
        return bool(self.risk_model and self.risk_model.architecture.max_priors)

    @cached_property
    def settings_hash(self) -> str:
        """Of all that shapes a result, but for the exam itself."""
        projector = self.risk_model and self.risk_model.reader.projector
        engines = [model.engine for model in (self.detector, self.risk_model) if model]
        models = self.cards, projector and projector.card, engines
        options = self.dicom, self.lacks_mirai, self.expects_factors
        return short_hash(code_hash(), library_versions(), models, options)

    def on(self, device: str) -> Callable[[Job], list[Scored]]:
        from mammocast.nn.devices import choose_device
        from mammocast.nn.engine import Engine

        engine = Engine(choose_device(device))
        detector, risk_model = self.detector, self.risk_model
        return replace(
            self, detector=detector and detector.on(engine), risk_model=risk_model and risk_model.on(engine)
        ).score

    def score(self, job: Job) -> list[Scored]:
        history = self.risk_model.new_history() if self.risk_model else None
        return [self._score(item, history) for item in job.items]

    def _score(self, item: Item, history: "History[Tensor] | None") -> Scored:
        from mammocast.scoring.exam import score_exam

        hanger = Hanger(all_slices=self.report)
        observer = hanger.add if self.folders else None
        result = score_exam(item.exam, self.detector, self.risk_model, item.factors, observer, history)
        if self.lacks_mirai:
            result = replace(result, notes=(*result.notes, f"no risk: {MIRAI_IS_MISSING}"))
        elif self.expects_factors and result.risk and not item.factors:
            result = replace(result, notes=(*result.notes, "the risk-factor table has no row for it"))

        files: dict[str, dict[str, bytes]] = {folder: {} for folder in self.folders}
        edition, hanging = None, hanger.hanging(result) if self.folders else None
        if hanging and self.dicom and result.images:
            from mammocast.reports.dicom.objects import dicom_results

            try:
                made = dicom_results(item.exam, result, hanging, self.cards, item.edition)
                files[DICOM_FOLDER], edition = made
            except (UnusableImageError, ValueError, TypeError) as error:  # a value that cannot be written
                reason = (
                    error if isinstance(error, UnusableImageError) else "its headers hold an invalid value"
                )
                result = replace(result, notes=(*result.notes, f"no DICOM results: {reason}"))
        if hanging and self.report:
            files[PAGES_FOLDER] = exam_page(result, hanging, self.cards)
        is_final = not any(file.is_damaged for file in set(result.skipped) - set(item.exam.skipped))
        return Scored(item.key, result, is_final, files, edition)
