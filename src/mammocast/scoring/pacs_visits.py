"""From a user's list to visits: the studies of one patient on one day, which are fetched together."""

from collections.abc import Iterable, Sequence
from datetime import date
from itertools import groupby
from pathlib import Path

from mammocast.errors import MammocastError
from mammocast.exams.exam import Skipped
from mammocast.exams.source import Source
from mammocast.notes import Note
from mammocast.pacs.codes import FetchCode
from mammocast.pacs.connection import RequestError
from mammocast.pacs.fetcher import Fetcher
from mammocast.pacs.studies import Study
from mammocast.progress import Progress
from mammocast.scoring.ledger import Ledger

Visit = tuple[Study, ...]

_FOUND = "studies found"
# With more visits or studies than these, a patient id is a placeholder that many women share.
_MOST_VISITS, _MOST_STUDIES_A_DAY = 60, 8


def find_studies(
    rows: Sequence[Study], fetcher: Fetcher, ledger: Ledger, progress: Progress
) -> tuple[list[Study], list[Skipped]]:
    """The studies that the rows name, in order, and the rows that name none.

    What an earlier run found is not asked for again.
    """
    studies, unfound = set[Study](), []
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
        else:
            ledger.remember(_FOUND, repr(row), found)
            studies.update(found)
    if lost := {study for known in ledger.remembered(_FOUND) for study in _recalled(known)} - studies:
        raise MammocastError(
            f"The output folder was used for {len(lost):,} studies that this list lacks. Choose a new one."
        )
    return sorted(studies, key=lambda study: (study.patient_id, study.day or date.min, study.uid)), unfound


def has_found_studies(ledger: Ledger) -> bool:
    return any(ledger.remembered(_FOUND))


def skipped_study(study: Study, reason: Note) -> Skipped:
    return Skipped(Source(str(study), Path()), reason)


def plan_visits(studies: Iterable[Study], with_priors: bool) -> list[tuple[Visit, ...]]:
    """Each job is one visit or, for a model that uses priors, all of a patient's visits in order of time."""
    jobs: list[tuple[Visit, ...]] = []
    for patient_id, her_studies in groupby(studies, lambda study: study.patient_id):
        visits: list[Visit] = []
        for day, same_day in groupby(her_studies, lambda study: study.day):
            visit = tuple(same_day)
            is_one_visit = patient_id and day and len(visit) <= _MOST_STUDIES_A_DAY
            visits += [visit] if is_one_visit else [(study,) for study in visit]
        is_one_job = with_priors and patient_id and len(visits) <= _MOST_VISITS
        jobs += [tuple(visits)] if is_one_job else [(visit,) for visit in visits]
    return jobs


def _recalled(known: list[list[str]]) -> list[Study]:
    return [Study(patient, date.fromisoformat(day) if day else None, *rest) for patient, day, *rest in known]
