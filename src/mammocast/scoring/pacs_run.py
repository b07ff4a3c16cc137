"""Scoring studies that lie in a PACS. Each is fetched, scored and deleted, so only a few are ever on disk."""

import shutil
import tempfile
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mammocast.errors import MammocastError
from mammocast.exams.exam import Archive, Identity, Skipped
from mammocast.exams.grouping import group_exams
from mammocast.exams.reading import describe
from mammocast.exams.source import Source
from mammocast.files import short_hash
from mammocast.notes import Note
from mammocast.pacs.access import PacsAccess
from mammocast.pacs.codes import FetchCode
from mammocast.pacs.connection import OutageError, PacsError, RequestError
from mammocast.pacs.fetcher import Fetcher
from mammocast.pacs.studies import Study, read_study_list
from mammocast.progress import Progress
from mammocast.scoring.cohort_run import all_skipped, on_this_machine
from mammocast.scoring.jobs import Item
from mammocast.scoring.pacs_visits import (
    Visit,
    find_studies,
    has_found_studies,
    plan_visits,
    shared_patient_ids,
    skipped_study,
)
from mammocast.scoring.predictions import Predictions
from mammocast.scoring.risk_factors import FactorLookup, known_risk_factors
from mammocast.scoring.scorer import Scored
from mammocast.scoring.store import ResultStore
from mammocast.spool import Spool, sorted_on_disk
from mammocast.tables.dialect import Dialect
from mammocast.tables.source import TableSource

if TYPE_CHECKING:
    from mammocast.scoring.exam import Histories

_DONE = "visits scored"


class _Job(NamedTuple):
    """The studies that are fetched and scored together.

    `editions` holds the record of each study's latest DICOM results, by its UID.
    """

    key: str
    visits: tuple[Visit, ...]
    editions: Mapping[str, str | None]


class _Outcome(NamedTuple):
    """What came of one job.

    `strays` are the files and studies that belong to none of the exams.
    """

    key: str
    exams: list[Scored]
    strays: list[Skipped]


class PacsCohort:
    """The studies that a user's list names. Making one checks the list, and that the PACS answers."""

    archive = None

    def __init__(
        self, studies: TableSource, access: PacsAccess, risk_factors: TableSource | None, dialect: Dialect
    ) -> None:
        self._rows, self._risk_factors, self._dialect = (
            read_study_list(studies, dialect),
            risk_factors,
            dialect,
        )
        self._fetcher = Fetcher(
            access.address(), access.move_port, access.studies_per_hour, access.patience_seconds
        )
        self._fetcher.require_answer()

    def score(
        self, store: ResultStore, _cluster_device: str | None, progress: Progress
    ) -> tuple[Predictions, Sequence[str]]:
        """Returns the results, and each exam's key in the ledger and in the output folder."""
        ledger, scorer, folder = store.ledger, store.scorer, store.folder
        if folder and not has_found_studies(ledger) and folder.has_exams():
            raise MammocastError(f"{folder.path} holds another cohort's results. Choose another folder.")
        try:
            studies, unfound = find_studies(self._rows, self._fetcher, ledger, progress)
            shared = shared_patient_ids(studies)
            identities = (_identity(study, shared) for study in studies)
            factors_for, warnings = known_risk_factors(identities, self._risk_factors, self._dialect)
            run = _Run(self._fetcher, store, factors_for, shared)
            jobs = {run.key(visits): visits for visits in plan_visits(studies, scorer.uses_priors, shared)}
            scored_now = run.score_what_is_due(jobs, progress)
        except OutageError as error:
            raise PacsError(
                f"The run stopped, since {error}. Finished exams are kept; run it again."
            ) from None

        keys, strays = Spool[str](), Spool(unfound)
        for exam_keys, skipped in (ledger.recall(_DONE, key) for key in jobs):
            keys.extend(exam_keys)
            strays.extend(Skipped(Source(name, Path()), Note(code, text)) for name, code, text in skipped)
        keys = Spool(sorted_on_disk(keys, lambda key: _order(ledger.result(key).identity)))
        exams = Spool(map(ledger.result, keys))
        return Predictions(
            exams, all_skipped(strays, exams), scorer.cards, warnings, len(exams) - scored_now
        ), keys

    def close(self) -> None:
        self._fetcher.close()


@dataclass(frozen=True)
class _Run:
    fetcher: Fetcher
    store: ResultStore
    factors_for: FactorLookup
    shared_ids: Container[str]

    def key(self, visits: tuple[Visit, ...]) -> str:
        identities = [_identity(study, self.shared_ids) for visit in visits for study in visit]
        return short_hash(self.store.scorer.settings_hash, identities, [*map(self.factors_for, identities)])

    def _is_finished(self, key: str) -> bool:
        if not (done := self.store.ledger.recall(_DONE, key)):
            return False
        exam_keys, skipped = done
        has_all_images = all(code != FetchCode.NOT_FETCHED for _, code, _ in skipped)
        return has_all_images and all(map(self.store.is_finished, exam_keys))

    def score_what_is_due(self, jobs: Mapping[str, tuple[Visit, ...]], progress: Progress) -> int:
        store, count = self.store, 0
        due = {key: visits for key, visits in jobs.items() if not self._is_finished(key)}

        def with_editions() -> Iterator[_Job]:
            for key, visits in due.items():
                studies = (study for visit in visits for study in visit)
                yield _Job(
                    key,
                    visits,
                    {one.uid: store.ledger.edition(_identity(one)) for one in studies},
                )

        if store.folder:  # a killed run leaves its last images behind
            shutil.rmtree(self._downloads(), ignore_errors=True)
            self._downloads().mkdir()
        with store.partial_scores() as show:
            for key in (key for job in jobs if job not in due for key in store.ledger.recall(_DONE, job)[0]):
                show(store.ledger.result(key))
            for outcome in progress(
                on_this_machine(self._score, with_editions()), "fetching and scoring", len(due)
            ):
                for scored in outcome.exams:
                    store.save(scored)
                    show(scored.result)
                strays = [(file.source.name, file.reason.code, file.reason) for file in outcome.strays]
                store.ledger.remember(_DONE, outcome.key, ([scored.key for scored in outcome.exams], strays))
                count += len(outcome.exams)
        return count

    def _downloads(self) -> Path:
        folder = self.store.folder
        return folder.ledger_path.with_name("fetched") if folder else Path(tempfile.gettempdir())

    def _score(self, job: _Job) -> _Outcome:
        scorer, outcome = self.store.scorer, _Outcome(job.key, [], [])
        histories: Histories = [[] for _ in scorer.models]
        for visit in job.visits:
            with tempfile.TemporaryDirectory(dir=self._downloads()) as folder:
                archive = self._fetched(visit, Path(folder))
                for exam in archive.exams:
                    key, who = short_hash(job.key, len(outcome.exams)), exam.identity
                    if visit[0].patient_id in self.shared_ids:
                        who = replace(who, has_shared_patient_id=True)
                    item = Item(
                        key, replace(exam, identity=who), self.factors_for(who), job.editions.get(who.exam_id)
                    )
                    outcome.exams.append(scorer.score_item(item, histories))
            of_exams = {file for exam in archive.exams for file in exam.skipped}
            outcome.strays.extend(file for file in archive.skipped if file not in of_exams)
        return outcome

    def _fetched(self, visit: Visit, folder: Path) -> Archive:
        """A visit's studies may be parts of one exam, so none is scored unless all have arrived."""
        try:
            sources = {study: self.fetcher.fetch(study, folder) for study in visit}
        except RequestError as error:
            reason = Note(FetchCode.NOT_FETCHED, f"not fetched: {error}")
            return Archive((), [skipped_study(study, reason) for study in visit])
        reason = Note(FetchCode.NO_MAMMOGRAMS, "the study holds no mammogram for presentation")
        empty = [skipped_study(study, reason) for study, files in sources.items() if not files]
        return group_exams([*empty, *(describe(source) for files in sources.values() for source in files)])


def _order(exam: Identity) -> tuple[str, str]:
    return exam.patient_id, exam.exam_id


def _identity(study: Study, shared_ids: Container[str] = ()) -> Identity:
    ids = study.patient_id, study.uid, study.accession_number, study.day
    return Identity(*ids, study_uids=(study.uid,), has_shared_patient_id=study.patient_id in shared_ids)
