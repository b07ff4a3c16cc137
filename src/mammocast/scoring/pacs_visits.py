"""From a user's list to visits: the studies of one patient on one day, which are fetched together."""

from collections.abc import Container, Iterable, Sequence
from datetime import date
from itertools import groupby
from pathlib import Path

from mammocast.errors import MammocastError
from mammocast.exams.evidence import MAX_EXAMS_OF_A_WOMAN, is_placeholder
from mammocast.exams.exam import Skipped
from mammocast.exams.source import Source
from mammocast.exams.volumes import grouped
from mammocast.notes import Note
from mammocast.pacs.codes import FetchCode
from mammocast.pacs.connection import RequestError
from mammocast.pacs.fetcher import Fetcher
from mammocast.pacs.studies import MOST_STUDIES_A_DAY, Study
from mammocast.progress import Progress
from mammocast.scoring.ledger import Ledger

Visit = tuple[Study, ...]

_FOUND = "studies found"


def find_studies(
    rows: Sequence[Study], fetcher: Fetcher, ledger: Ledger, progress: Progress
) -> tuple[list[Study], list[Skipped]]:
    """The studies that the rows name, in order, and the rows that name none.

    What an earlier run found is not asked for again.
    """
    studies, unfound, unsaved = set[Study](), [], []
    lost = {study for known in ledger.remembered(_FOUND) for study in _recalled(known)}
    lost -= {study for row in rows for study in _recalled(ledger.recall(_FOUND, repr(row)) or [])}
    for row in progress(rows, "finding studies", len(rows)):
        if known := ledger.recall(_FOUND, repr(row)):
            studies.update(_recalled(known))
            continue
        try:
            found = fetcher.look_up(row)
        except RequestError as error:
            found = Note(FetchCode.NOT_FETCHED, f"not fetched: {error}")
        if isinstance(found, Note):
            unfound.append(skipped_study(row, found))
            continue
        studies.update(found)
        lost.difference_update(found)
        unsaved.append((repr(row), found))
        # Another cohort's list, given by mistake, must leave no trace, or the right one would be refused too.
        while unsaved and not lost:
            ledger.remember(_FOUND, *unsaved.pop())
    if lost:
        raise MammocastError(
            f"The output folder was used for {len(lost):,} studies that this list lacks. Choose a new one."
        )
    return sorted(studies, key=lambda study: (study.patient_id, study.day or date.min, study.uid)), unfound


def has_found_studies(ledger: Ledger) -> bool:
    return any(ledger.remembered(_FOUND))


def skipped_study(study: Study, reason: Note) -> Skipped:
    return Skipped(Source(str(study), Path()), reason)


def shared_patient_ids(studies: Iterable[Study]) -> set[str]:
    """The ids that several women have. No visit can show that, since each is read apart from the others."""
    shared = set()
    for patient_id, same_id in groupby(studies, lambda study: study.patient_id):
        hers = [*same_id]
        visits = len({(study.day, study.accession_number) for study in hers})
        most_visits = 1 if is_placeholder(patient_id) else MAX_EXAMS_OF_A_WOMAN
        if patient_id and (visits > most_visits or len({study.birth_check for study in hers} - {""}) > 1):
            shared.add(patient_id)
    return shared


def plan_visits(
    studies: Iterable[Study], with_priors: bool, shared: Container[str]
) -> list[tuple[Visit, ...]]:
    """Each job is one visit or, for a model that uses priors, all of a patient's visits in order of time."""
    jobs: list[tuple[Visit, ...]] = []
    for patient_id, her_studies in groupby(studies, lambda study: study.patient_id):
        visits: list[Visit] = []
        for _, same_day in groupby(her_studies, lambda study: study.day):
            visit = tuple(same_day)
            is_one_visit = patient_id and len(visit) <= MOST_STUDIES_A_DAY
            visits += [visit] if is_one_visit else _by_accession_number(visit)
        is_one_job = with_priors and patient_id and patient_id not in shared
        jobs += [tuple(visits)] if is_one_job else [(visit,) for visit in visits]
    return jobs


def _by_accession_number(studies: Visit) -> list[Visit]:
    """Where the patient id joins nothing, a few studies with one accession number may still be one exam."""
    visits: list[Visit] = []
    for same in grouped(studies, lambda study: study.accession_number or study.uid):
        visits += [tuple(same)] if len(same) <= MOST_STUDIES_A_DAY else [(study,) for study in same]
    return visits


def _recalled(known: list[list[str]]) -> list[Study]:
    return [Study(patient, date.fromisoformat(day) if day else None, *rest) for patient, day, *rest in known]
