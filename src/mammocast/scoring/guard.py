"""Keeping a model's exception on one image from stopping a cohort. The service retries the study instead."""

import logging
import secrets
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from mammocast.errors import MammocastError
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import Image
from mammocast.exams.pixels.mammogram import Mammogram
from mammocast.exams.results import Assessment, ExamResult
from mammocast.files import sha256_of
from mammocast.models.assessing import assess
from mammocast.models.codes import RefusalCode
from mammocast.models.interface import Model, PreparedExam
from mammocast.notes import Note

_log = logging.getLogger("mammocast")


class Guarded(Model[Any]):
    """A model whose exceptions leave one exam without its number. A `MammocastError` still ends the run."""

    def __init__(self, model: Model[Any]) -> None:
        self._model, self.card = model, model.card
        self.takes_one_image_a_view, self.uses_priors = model.takes_one_image_a_view, model.uses_priors

    def refusal(self, image: Image) -> Note | None:
        try:
            return self._model.refusal(image)
        except MammocastError:
            raise
        except Exception as error:
            return self._failure(error)

    def prepare(self, mammogram: Mammogram) -> Any:
        try:
            return self._model.prepare(mammogram)
        except MammocastError:
            raise
        except Exception as error:
            failure = self._failure(error)
        raise UnusableImageError(failure.code, failure)

    def finish(self, exam: PreparedExam[Any]) -> Assessment | Note:
        # The fault may pass, as a full GPU does, so a number from the other views alone would be another one.
        if failures := [note for note in exam.refused.values() if note.code == RefusalCode.MODEL_FAILED]:
            return min(failures)
        try:
            return assess(self._model, exam)
        except UnusableImageError as error:
            return error.reason
        except MammocastError:
            raise
        except Exception as error:
            return self._failure(error)

    def on(self, device: str) -> Self:
        return type(self)(self._model.on(device))

    def scoring_settings(self) -> object:
        return self._model.scoring_settings(), _outside_code(self._model)

    def _failure(self, error: Exception) -> Note:
        """Name the exception and its place. Its message is left out, since it may quote a header."""
        _log.info("%s failed", self.card.name, exc_info=error)
        frames = traceback.extract_tb(error.__traceback__)
        own = (frame for frame in reversed(frames) if frame.filename == _file_of(type(self._model)))
        place = next(own, frames[-1])
        where = f"{place.name}, {Path(place.filename).name} line {place.lineno}"
        return Note(RefusalCode.MODEL_FAILED, f"{self.card.name} failed: {type(error).__name__} in {where}")


def has_failure(exam: ExamResult) -> bool:
    return any(one.gap and one.gap.code == RefusalCode.MODEL_FAILED for one in exam.assessments)


def failure_warnings(exams: Iterable[ExamResult]) -> tuple[str, ...]:
    if not (count := sum(map(has_failure, exams))):
        return ()
    return (
        f"Exams on which a model raised an exception, and which lack its number: {count:,}. Their notes say "
        "where. Running again tries them again.",
    )


def _file_of(kind: type) -> str | None:
    return getattr(sys.modules.get(kind.__module__), "__file__", None)


def _outside_code(model: Model[Any]) -> list[str]:
    """Hash the files of another package's model, so that results from its earlier code are not resumed.

    A model that was never saved, or whose class was typed into a notebook, can change without a trace. It
    gets a new value each time, unless it states its own `scoring_settings`.
    """
    kinds = [kind for kind in type(model).__mro__ if issubclass(kind, Model)]
    files = [_file_of(kind) for kind in kinds if kind.__module__.partition(".")[0] != "mammocast"]
    hashes = [sha256_of(Path(file)) for file in files if file and Path(file).is_file()]
    is_traceable = not files or (model.card.weights_sha256 and len(hashes) == len(files))
    states_its_own = type(model).scoring_settings is not Model.scoring_settings
    return hashes if is_traceable or states_its_own else [secrets.token_hex()]
