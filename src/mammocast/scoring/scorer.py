"""Scoring one job and making its report and DICOM results, alike locally, on Ray and in the service."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from mammocast.exams.errors import DamagedImageError, UnusableImageError
from mammocast.exams.result_files import DICOM_FOLDER, PAGES_FOLDER
from mammocast.exams.results import ExamResult
from mammocast.files import short_hash
from mammocast.models.card import ModelCard
from mammocast.models.codes import ModelCode
from mammocast.models.interface import Model
from mammocast.notes import Note
from mammocast.reports.codes import ReportCode
from mammocast.reports.hanging import Hanger
from mammocast.reports.html import exam_page
from mammocast.scoring.jobs import Item, Job, code_hash, library_versions

if TYPE_CHECKING:
    from mammocast.scoring.exam import Histories


class Scored(NamedTuple):
    """One exam's result with its files, which the caller writes to disk.

    `files` holds the exam's files by name, for each of the scorer's `folders`. A result is not final if a
    file could not be read, since a network drive may only have been away for a moment.
    """

    key: str
    result: ExamResult
    is_final: bool
    files: dict[str, dict[str, bytes]]
    edition: str | None


@dataclass(frozen=True)
class Scorer:
    """The models and options of a run.

    `notes` go on every exam, and say why a task has no model. With `full_resolution`, an exam's page holds
    all of its stored pixels, and not only those around findings.
    """

    models: tuple[Model[Any], ...]
    notes: tuple[Note, ...] = ()
    report: bool = False
    dicom: bool = False
    has_factor_table: bool = False
    full_resolution: bool = False

    @property
    def cards(self) -> tuple[ModelCard, ...]:
        return tuple(model.card for model in self.models)

    @property
    def folders(self) -> tuple[str, ...]:
        """The folders of the output that get files for each exam."""
        return (PAGES_FOLDER,) * self.report + (DICOM_FOLDER,) * self.dicom

    @property
    def uses_priors(self) -> bool:
        return any(model.uses_priors for model in self.models)

    @cached_property
    def settings_hash(self) -> str:
        """Hash of the code, models and options, so that a change to any of them scores the exam again."""
        models = [model.scoring_settings() for model in self.models]
        options = self.notes, self.dicom, self.has_factor_table, self.full_resolution
        return short_hash(code_hash(), library_versions(), models, options)

    def on(self, device: str) -> Callable[[Job], list[Scored]]:
        """The function that scores a job on a cluster worker's device."""
        return replace(self, models=tuple(model.on(device) for model in self.models)).score

    def score(self, job: Job) -> list[Scored]:
        histories: Histories = [[] for _ in self.models]
        return [self.score_item(item, histories) for item in job.items]

    def score_item(
        self,
        item: Item,
        histories: Histories,
        amend: Callable[[ExamResult], ExamResult] = lambda result: result,
    ) -> Scored:
        """Score one exam. `amend` may change the result before its page and DICOM objects are made."""
        from mammocast.scoring.exam import (
            score_exam,  # it imports torch, which the service's front never needs
        )

        hanger = Hanger(for_report=self.report, full_resolution=self.full_resolution)
        result = score_exam(
            item.exam, self.models, item.factors, hanger.add if self.folders else None, histories
        )
        result = _with_notes(result, *self.notes)
        if self.has_factor_table and result.risk and not item.factors:
            result = _with_notes(
                result, Note(ModelCode.NO_FACTOR_ROW, "the risk-factor table has no row for it")
            )
        result = amend(result)
        is_final = not any(file.is_damaged for file in set(result.skipped) - set(item.exam.skipped))

        files: dict[str, dict[str, bytes]] = {folder: {} for folder in self.folders}
        edition, hanging = None, hanger.hanging(result) if self.folders else None
        if hanging and self.dicom and result.images:
            from mammocast.reports.dicom.objects import dicom_results

            try:
                files[DICOM_FOLDER], edition = dicom_results(
                    item.exam, result, hanging, self.cards, item.edition
                )
            except UnusableImageError as error:
                result = _with_notes(result, Note(ReportCode.NO_DICOM_RESULTS, f"no DICOM results: {error}"))
                is_final &= not isinstance(error, DamagedImageError)
            except ValueError, TypeError:  # pydicom's message may quote the value, which may be a name
                reason = "no DICOM results: its headers hold an invalid value"
                result = _with_notes(result, Note(ReportCode.NO_DICOM_RESULTS, reason))
        if hanging and self.report:
            files[PAGES_FOLDER] = exam_page(result, hanging, self.cards)
        return Scored(item.key, result, is_final, files, edition)


def _with_notes(result: ExamResult, *notes: Note) -> ExamResult:
    return replace(result, notes=(*result.notes, *notes))
