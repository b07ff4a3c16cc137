"""Taking due studies from the queue, having them scored, and recording what comes of it."""

import logging
import sqlite3
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from prometheus_client import Histogram

from mammocast.errors import MammocastError
from mammocast.exams.exam import Laterality, View
from mammocast.exams.result_files import EXAM_SCORES, IMAGE_SCORES
from mammocast.exams.source import Source
from mammocast.notes import Note
from mammocast.service.assessment import assess
from mammocast.service.audit import Audit
from mammocast.service.codes import ServiceCode
from mammocast.service.database import marks
from mammocast.service.images import identity_of
from mammocast.service.inbox import Inbox
from mammocast.service.patients import is_shared
from mammocast.service.priors import PriorsUnavailableError, prior_files
from mammocast.service.results import Results
from mammocast.service.risk_factors import RiskFactorStore
from mammocast.service.states import Delivery, Event, move, show_result
from mammocast.service.verdicts import Question, StoredImage, Verdict
from mammocast.service.worker import NoModelsError, StoppedError, Worker, WorkerError

ATTEMPTS = 3
RETRY_SECONDS = 5
_OUTDATED_IN_PACS = "the PACS still holds an earlier result, which no longer applies"
_log = logging.getLogger(__name__)

Studies = Sequence[sqlite3.Row]


@dataclass(frozen=True)
class Scoring:
    """Several threads call `score_next` at once, and each gets other studies."""

    inbox: Inbox
    results: Results
    worker: Worker
    audit: Audit
    seconds: Histogram
    _claimed: set[str] = field(default_factory=set)

    def score_next(self) -> bool:
        """Returns False if no study is due."""
        with self._claim() as (studies, question):
            if question:
                with self.seconds.time():
                    self._score(studies, question)
        return bool(question)

    @contextmanager
    def _claim(self) -> Iterator[tuple[Studies, Question | None]]:
        database, ids, studies, question = self.inbox.database, set[str](), [], None
        query = (
            "SELECT id FROM studies INDEXED BY studies_due WHERE state = 'waiting' AND due <= ? ORDER BY due"
        )
        with database.exclusive():
            for study in database.column(f"{query} LIMIT ?", time.time(), len(self._claimed) + 1):
                if not self._claimed & (related := self.inbox.related(study)):
                    ids, studies = related, self._rows(related)
                    question = self._question(sorted(ids))
                    break
            self._claimed.update(ids)
        try:
            yield studies, question
        finally:
            self._claimed.difference_update(ids)

    def _rows(self, ids: set[str]) -> list[sqlite3.Row]:
        query = (
            f"SELECT id, uid, revision, attempts, arrived FROM studies WHERE id IN {marks(ids)} ORDER BY id"
        )
        return self.inbox.database.rows(query, *ids)

    def _question(self, studies: Sequence[str]) -> Question:
        images = [
            StoredImage(
                study,
                Source(row["instance_uid"], self.inbox.path_of(row)),
                bool(row["is_held"]),
                bool(row["is_repeat"]),
                identity_of(row),
                row["laterality"] and Laterality(row["laterality"]),
                row["view"] and View(row["view"]),
                row["reason"] and Note(row["reason_code"], row["reason"]),
                row["pixels"],
                row["birth_check"],
            )
            for study in studies
            for row in self.inbox.images_of(study)
        ]
        patients, store = {image.identity.patient_id for image in images}, RiskFactorStore(self.inbox)
        results = [*filter(None, map(self.results.latest, studies))]
        factors = {patient: store.rows_of(patient) for patient in patients}
        shared = [patient for patient in patients if is_shared(self.inbox.database, patient)]
        return Question(studies, images, results, factors, shared)

    def _score(self, studies: Studies, question: Question) -> None:
        attempt = 1 + max(study["attempts"] for study in studies)
        try:
            with tempfile.TemporaryDirectory(dir=self.inbox.settings.incoming_folder) as folder:
                question = self._with_priors(question, Path(folder), is_last_attempt=attempt >= ATTEMPTS)
                # A crash takes along all that is being scored, so a second attempt is made alone.
                verdicts = self.worker.run(assess, question, alone=attempt > 1)
        except StoppedError:
            return
        except NoModelsError:  # no fault of this study: it stays in the queue, and /health reports it
            raise
        except (WorkerError, MammocastError, PriorsUnavailableError) as error:
            event = Event.POSTPONED if attempt < ATTEMPTS else Event.GAVE_UP
            verdicts = [Verdict(question.studies, event, str(error))]
            _log.warning("A study could not be scored: %s", error)
        self._record(studies, verdicts, RETRY_SECONDS * attempt)

    def _with_priors(self, question: Question, folder: Path, is_last_attempt: bool) -> Question:
        if not self.worker.uses_priors or question.shared_ids:
            return question
        try:
            return replace(question, priors=prior_files(self.inbox, question, folder))
        except PriorsUnavailableError as error:
            if error.may_pass and not is_last_attempt:
                raise
            note = Note(ServiceCode.PRIORS_NOT_FETCHED, str(error))
            return replace(question, priors=error.held_files, notes=[note])

    def _record(self, studies: Studies, verdicts: Sequence[Verdict], wait: float) -> None:
        """Nothing is recorded if a study changed meanwhile: it is then waiting to be scored anew."""
        database, uids = self.inbox.database, {study["id"]: study["uid"] for study in studies}
        with ExitStack() as stack:
            folders = [
                stack.enter_context(self.results.written(verdict.result)) if verdict.result else None
                for verdict in verdicts
            ]
            with database.exclusive():
                if self._rows(set(uids)) != studies:
                    return
                with database.change():
                    unused = [self._apply(*pair, wait) for pair in zip(verdicts, folders, strict=True)]
                self.results.delete_folders(unused)
                for verdict in verdicts:
                    for study in verdict.studies:
                        self._audit(uids[study], verdict)

    def _apply(self, verdict: Verdict, folder: str | None, wait: float) -> str | None:
        database, studies, unused = self.inbox.database, verdict.studies, None
        if verdict.result:
            unused = self.results.add(studies, verdict.result, folder, verdict.earlier)
        elif verdict.earlier:
            show_result(database, studies, verdict.earlier.number, verdict.earlier.tables[EXAM_SCORES][0])
        for number, group in enumerate(verdict.groups, 1):
            for image in group:
                statement = "UPDATE images SET exam_group = ? WHERE study = ? AND name = ?"
                database.run(statement, number, image.study, image.source.path.name)
        is_outdated = self._leaves_pacs_outdated(verdict)
        statement = f"UPDATE studies SET is_outdated_in_pacs = ? WHERE id IN {marks(studies)}"
        database.run(statement, is_outdated, *studies)
        remarks = [verdict.remark, _OUTDATED_IN_PACS * is_outdated]
        move(database, studies, verdict.event, "; ".join(filter(None, remarks)), wait)
        return unused

    def _leaves_pacs_outdated(self, verdict: Verdict) -> bool:
        """Whether a result has been sent, and no result that corrects it will follow."""
        current = None if verdict.event.value.withdraws_result else self.results.current(verdict.studies[0])
        if current and current["delivery"] != Delivery.KEPT:
            return False
        query = f"SELECT 1 FROM results WHERE study IN {marks(verdict.studies)} AND delivery = ?"
        return bool(self.inbox.database.value(query, *verdict.studies, Delivery.SENT))

    def _audit(self, uid: str, verdict: Verdict) -> None:
        if verdict.event in (Event.SCORED, Event.REFUSED):
            images = verdict.result and len(verdict.result.tables[IMAGE_SCORES])
            self.audit.record("scored", study=uid, images=images, remark=verdict.remark)
        else:  # a conflict's remark names patients
            remark = verdict.event.value.meaning if verdict.groups else verdict.remark
            self.audit.record("scoring failed", study=uid, remark=remark)
