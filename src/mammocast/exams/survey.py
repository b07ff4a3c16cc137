"""What only a whole archive shows: which ids are reused, and whose the unreadable files may be."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

from mammocast.exams.exam import Identity, Skipped
from mammocast.exams.parts import File
from mammocast.spool import sorted_on_disk

_MAX_FILES_NAMED = 3


class IdSurvey:
    """The ids that do not name one thing. Only those are kept in memory.

    Attributes:
        contested_studies: The number of patient ids in each study that has several. A table's exam ids
            are not counted, since they need only be unique within a patient.
        ambiguous_uids: The study UIDs that several patients or several of a table's exams carry.
        reused_accessions: The accession numbers that several patient ids or several days have.
    """

    def __init__(self, identities: Sequence[Identity]) -> None:
        self._patient_ids = _missing_patient_ids(identities)
        self.contested_studies = _with_several(
            (who.exam_id, self.patient_id_of(who)) for who in identities if not who.is_from_table
        )
        self.ambiguous_uids = _with_several(
            (uid, f"{self.patient_id_of(who)}\n{who.exam_id}") for who in identities for uid in who.study_uids
        ).keys()
        self.reused_accessions = reused_accessions(identities)

    def patient_id_of(self, who: Identity) -> str:
        """A file without a patient id takes that of its study's other files, if the visit is the same."""
        return who.patient_id or self._patient_ids.get(_visit(who), "")


def reused_accessions(identities: Sequence[Identity]) -> set[str]:
    numbered = (who for who in identities if who.accession_number and who.patient_id)
    by_patients = _with_several((who.accession_number, who.patient_id) for who in numbered)
    dated = (who for who in identities if who.accession_number and who.exam_date)
    return {*by_patients, *_with_several((who.accession_number, str(who.exam_date)) for who in dated)}


def _with_several(pairs: Iterable[tuple[str, str]]) -> dict[str, int]:
    """The keys that are paired with more than one value, and with how many."""
    distinct = (pair for pair, _ in groupby(sorted_on_disk(pairs, tuple)))
    counts = ((key, sum(1 for _ in values)) for key, values in groupby(distinct, itemgetter(0)))
    return {key: count for key, count in counts if count > 1}


def _visit(who: Identity) -> tuple[str, str, str]:
    return who.exam_id, who.accession_number, str(who.exam_date)


def _missing_patient_ids(identities: Sequence[Identity]) -> dict[Hashable, str]:
    if all(who.patient_id for who in identities):
        return {}
    pairs = ((_visit(who), who.patient_id) for who in identities if not who.is_from_table)
    distinct = (pair for pair, _ in groupby(sorted_on_disk(pairs, tuple)))
    found = (
        (visit, [name for _, name in islice(same, 3)]) for visit, same in groupby(distinct, itemgetter(0))
    )
    return {visit: names[1] for visit, names in found if len(names) == 2 and not names[0]}


class UnreadableFiles:
    """Damaged files without a readable identity, each of which may belong to an exam that lies beside it."""

    def __init__(self, skipped: Iterable[Skipped], identified: Iterable[File]) -> None:
        self._in_folder: dict[Path, list[Skipped]] = defaultdict(list)
        self._in_subfolder: dict[Path, list[Skipped]] = defaultdict(list)
        for file in sorted_on_disk((file for file in skipped if file.is_damaged), Skipped.sort_key):
            for files in (self._in_folder[file.source.folder], self._in_subfolder[file.source.folder.parent]):
                if len(files) < _MAX_FILES_NAMED:
                    files.append(file)
        # Up to two of the visits whose files lie in each of those folders, or one level below.
        self._visits: dict[Path, set[object]] = {
            path: set() for path in (*self._in_folder, *self._in_subfolder)
        }
        for other in identified if self._visits else ():
            for folder in (other.source.folder, other.source.folder.parent):
                if (who := other.identity) and folder in self._visits and len(self._visits[folder]) < 2:
                    self._visits[folder].add((who.patient_id, who.accession_number or who.exam_id))

    def beside(self, files: Iterable[File], *, is_whole: bool) -> tuple[Skipped, ...]:
        """The unreadable files that may be this exam's.

        In a folder of many exams, they are suspected only of an exam that lacks a view. Where each series
        has a folder of its own, the neighbouring folders count too.
        """
        if not self._visits:
            return ()
        found: list[Skipped] = []
        for folder in sorted({file.source.folder for file in files}):
            if not is_whole or self._holds_one_visit(folder):
                found += self._in_folder.get(folder, ())
            if not is_whole and self._holds_one_visit(folder.parent):
                found += self._in_subfolder.get(folder.parent, ())
        return tuple(dict.fromkeys(found))[:_MAX_FILES_NAMED]

    def _holds_one_visit(self, folder: Path) -> bool:
        return len(self._visits.get(folder, ())) == 1
