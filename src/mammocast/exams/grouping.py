"""The one place that decides which files are one exam, the same way in whatever order they come.

Files are first divided by patient id and exam id. `splitting` then separates the women and visits that
share those ids, `joining` joins the studies of one visit, and `parts` assembles volumes and drops copies.
Every step sorts on disk, so memory does not grow with the archive.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import groupby
from operator import itemgetter

from mammocast.exams.codes import FileCode
from mammocast.exams.evidence import MAX_EXAMS_OF_A_WOMAN, PatientFacts, is_placeholder, may_be_one_woman
from mammocast.exams.exam import Archive, Exam, Identity, Skipped
from mammocast.exams.joining import join_studies, visit_of
from mammocast.exams.parts import File, Part
from mammocast.exams.splitting import Evidence, evidence_of, split_study
from mammocast.exams.survey import IdSurvey, UnreadableFiles, reused_accessions
from mammocast.files import short_hash
from mammocast.notes import Note
from mammocast.spool import Spool, sorted_on_disk

_SUFFIX = re.compile(r"-[0-9a-f]{8}(-\d+)?$")

# A file's patient id, its exam id, the rest of its evidence, and the file.
_Row = tuple[str, str, Evidence, File]


def group_exams(files: Iterable[File]) -> Archive:
    """Group described files into exams, in order of patient id and exam id.

    Each file ends up in an exam's images or in the archive's `skipped`.
    """
    identified: Spool[File] = Spool()
    identities: Spool[Identity] = Spool()
    skipped: Spool[Skipped] = Spool()
    last = None
    for file in files:
        if who := file.identity:
            identified.append(file)
            if who != last:
                identities.append(last := who)
        elif isinstance(file, Skipped):
            skipped.append(file)
    survey, unreadable = IdSurvey(identities), UnreadableFiles(skipped, identified)

    exams: Spool[Exam] = Spool()
    rows = sorted_on_disk(_rows(identified, survey), lambda row: (*row[:3], row[3].source))
    for _, of_patient in groupby(rows, itemgetter(0)):
        for exam in _patients_exams(of_patient, survey, unreadable, skipped):
            exams.append(exam)
            skipped.extend(exam.skipped)
    return Archive(exams, Spool(sorted_on_disk(skipped, Skipped.sort_key)))


def same_exams(identities: Sequence[Identity]) -> list[list[int]]:
    """Group the rows of a table that lists exams without files, by patient, day and accession number.

    Returns the positions of each exam's rows, with the row that gives the exam its id first.
    """
    reused = reused_accessions(identities)
    visits = defaultdict(list)
    for at, who in sorted(enumerate(identities), key=lambda pair: pair[1].exam_id):
        day, accession = visit_of(who, reused)
        visits[(who.patient_id, day, accession) if accession else at].append(at)
    groups = []
    for rows in visits.values():
        groups += [rows] if may_be_one_woman(identities[at] for at in rows) else [[at] for at in rows]
    return sorted(groups, key=min)


def visit_key(who: Identity) -> str | None:
    """A key that is equal for the studies that `group_exams` might join, or None if it would join none."""
    day, accession = visit_of(who)
    if who.exam_date and not is_placeholder(who.patient_id):
        return short_hash(who.patient_id, day)
    return short_hash(who.patient_id, day, accession) if accession else None


def ids_of(who: Identity) -> set[str]:
    """Every id under which the exam's files may have been scored before other files were added."""
    return {who.exam_id, _SUFFIX.sub("", who.exam_id), *who.study_uids}


def in_time_order(exams: Sequence[Identity]) -> list[int]:
    """Positions, patient by patient and each one's earliest exam first."""
    return sorted(range(len(exams)), key=lambda at: (exams[at].patient_id, exams[at].exam_date or date.min))


def _rows(files: Iterable[File], survey: IdSurvey) -> Iterator[_Row]:
    for file in files:
        if who := file.identity:
            patient_id = survey.patient_id_of(who)
            named = file if who.patient_id else replace(file, identity=replace(who, patient_id=patient_id))
            yield patient_id, who.exam_id, evidence_of(who), named


def _patients_exams(
    rows: Iterable[_Row], survey: IdSurvey, unreadable: UnreadableFiles, refused: Spool[Skipped]
) -> Iterator[Exam]:
    """The exams under one patient id, in order of exam id. Files that make no exam go to `refused`."""
    facts = PatientFacts()

    def parts() -> Iterator[Part]:
        for exam_id, study in groupby(rows, itemgetter(1)):
            for part in split_study(row[2:] for row in study):
                is_contested = exam_id in survey.contested_studies and not part.identity.is_from_table
                yield replace(part, shared_ids=frozenset([exam_id])) if is_contested else part

    by_visit = Spool(sorted_on_disk(parts(), lambda part: visit_of(part.identity, survey.reused_accessions)))
    # Counted by visit, since an anonymiser may have made a study of every file.
    for _, visit in groupby(by_visit, lambda part: evidence_of(part.identity)[:-1]):
        facts.add(next(visit).identity)
    patient_id = by_visit[0].identity.patient_id
    is_one_woman = facts.agree and not facts.are_too_many and not is_placeholder(patient_id)

    exams: Spool[Exam] = Spool()
    last_shared = None
    for part in join_studies(by_visit, survey.reused_accessions, is_one_woman=is_one_woman):
        if part.shared_ids and not part.has_all_views:
            refused.extend(Skipped(file.source, _mixed_up(part, survey)) for file in part.files)
            continue
        if part.shared_ids:
            # One woman is not screened twice in a day under one study UID.
            is_one_woman &= last_shared != (part.shared_ids, part.identity.exam_date)
            last_shared = part.shared_ids, part.identity.exam_date
        images, left_out = part.contents
        beside = unreadable.beside(part.files, is_whole=part.has_all_views)
        exams.append(Exam(_exam_identity(part, survey), tuple(images), tuple(left_out), beside))

    is_one_woman &= len(exams) <= MAX_EXAMS_OF_A_WOMAN
    is_shared = bool(patient_id) and not is_one_woman and (len(exams) > 1 or not facts.agree)
    by_id = sorted_on_disk(exams, lambda exam: exam.identity.exam_id)
    for exam_id, namesakes in groupby(by_id, lambda exam: exam.identity.exam_id):
        for number, exam in enumerate(namesakes, 1):
            distinct_id = exam_id if number == 1 else f"{exam_id}-{number:06}"
            yield _named(exam, replace(exam.identity, exam_id=distinct_id, has_shared_patient_id=is_shared))


def _exam_identity(part: Part, survey: IdSurvey) -> Identity:
    """An exam takes the id of its largest study. An id that other exams carry too gets a suffix."""
    who, sizes = part.identity, Counter(identity.exam_id for identity in part.identities)
    own_ids = set(sizes) - part.shared_ids
    exam_id = min(own_ids or sizes, key=lambda name: (-sizes[name], name))
    if not own_ids:
        instance = min(getattr(file, "instance_uid", "") or "~" for file in part.files)
        exam_id += "-" + short_hash(who.patient_id, who.accession_number, who.exam_date, instance)[:8]
    uids = {uid for identity in part.identities for uid in identity.study_uids}
    uids = set() if part.shared_ids else uids - survey.ambiguous_uids
    if len(sizes) > 1 or not who.is_from_table:
        uids |= own_ids
    return replace(who, exam_id=exam_id, study_uids=tuple(sorted(uids)))


def _named(exam: Exam, identity: Identity) -> Exam:
    """Give the exam and all of its files one identity."""
    images = (replace(image, identity=identity) for image in exam.images)
    skipped = (replace(file, identity=identity) for file in exam.skipped)
    return replace(exam, identity=identity, images=tuple(images), skipped=tuple(skipped))


def _mixed_up(part: Part, survey: IdSurvey) -> Note:
    remedy = "this part of it lacks some views; correct the headers, or name each exam in an image table"
    if count := survey.contested_studies.get(part.identity.exam_id):
        reason = f"its study holds {count} different patient ids, and {remedy}"
        return Note(FileCode.CONFLICTING_PATIENTS, reason)
    facts = "birth date, age, sex, name, day or accession number"
    return part.refusal or Note(FileCode.MIXED_EXAMS, f"its study's files differ in {facts}, and {remedy}")
