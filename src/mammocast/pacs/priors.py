"""Fetching a patient's earlier mammograms, for a risk model that uses them."""

from contextlib import closing
from itertools import groupby
from pathlib import Path

from mammocast.exams.evidence import is_placeholder
from mammocast.exams.exam import Identity
from mammocast.exams.source import Source
from mammocast.pacs.address import Pacs
from mammocast.pacs.fetcher import Fetcher
from mammocast.pacs.studies import is_searchable

# No model takes a prior that is younger or older than this.
_LEAST_DAYS, _MOST_DAYS = 183, 3469
# More days than a model has priors, since a day may hold only extra views, or share its year with another.
_MOST_VISITS = 12


def fetch_priors(pacs: Pacs, exam: Identity, folder: Path, move_port: int | None = None) -> list[Source]:
    """Write the earlier mammograms into `folder`. Raises `PacsError` or `RequestError` unless all arrive."""
    if is_placeholder(exam.patient_id) or not (is_searchable(exam.patient_id) and (today := exam.exam_date)):
        return []
    with closing(Fetcher(pacs, move_port)) as fetcher:
        dated = [
            ((today - study.day).days, study) for study in fetcher.studies_of(exam.patient_id) if study.day
        ]
        visits: list[list[Source]] = []
        for days, studies in groupby(sorted(dated), key=lambda pair: pair[0]):
            if _LEAST_DAYS <= days <= _MOST_DAYS and sum(map(bool, visits)) < _MOST_VISITS:
                visits.append([source for _, study in studies for source in fetcher.fetch(study, folder)])
    return [source for visit in visits for source in visit]
