"""Grouping files into exams, the same way in whatever order they come."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import groupby
from operator import itemgetter

from mammocast.exams.codes import FileCode
from mammocast.exams.exam import Archive, Exam, Identity, Image, Skipped
from mammocast.notes import Note
from mammocast.spool import Spool, sorted_on_disk


def group_exams(files: Iterable[Image | Skipped]) -> Archive:
    skipped: Spool[Skipped] = Spool()
    studies: Spool[tuple[str, str]] = Spool()

    def identified() -> Iterator[tuple[tuple[str, str], Image | Skipped]]:
        for file in files:
            if who := file.identity:
                # A study UID is unique in the world. A table's exam id may be unique only in its patient.
                if not who.is_from_table:
                    studies.append((who.exam_id, who.patient_id))
                yield (who.patient_id, who.exam_id), file
            elif isinstance(file, Skipped):
                skipped.append(file)

    by_exam = groupby(sorted_on_disk(identified(), itemgetter(0)), itemgetter(0))
    doubtful_folders = {file.source.folder for file in skipped if file.is_damaged}
    shared_studies = {
        study: patients
        for study, pairs in groupby(sorted_on_disk(studies, itemgetter(0)), itemgetter(0))
        if (patients := len(set(pairs))) > 1
    }

    exams: Spool[Exam] = Spool()
    for (_, exam_id), keyed in by_exam:
        members = [file for _, file in keyed]
        if count := shared_studies.get(exam_id):
            reason = f"its study holds {count} different patient ids; correct them and score again"
            skipped.extend(
                Skipped(file.source, Note(FileCode.CONFLICTING_PATIENTS, reason)) for file in members
            )
            continue
        images, copies = _without_copies([file for file in members if isinstance(file, Image)])
        left_out = sorted(
            [*copies, *(file for file in members if isinstance(file, Skipped))], key=Skipped.sort_key
        )
        beside_unreadable = bool(doubtful_folders) and any(
            file.source.folder in doubtful_folders for file in members
        )
        exams.append(Exam(_merged_identity([*images, *left_out]), images, tuple(left_out), beside_unreadable))
        skipped.extend(left_out)
    return Archive(exams, Spool(sorted_on_disk(skipped, Skipped.sort_key)))


def in_time_order(exams: Sequence[Identity]) -> list[int]:
    """Positions, patient by patient and each one's earliest exam first."""
    return sorted(range(len(exams)), key=lambda at: (exams[at].patient_id, exams[at].exam_date or date.min))


def _without_copies(images: list[Image]) -> tuple[tuple[Image, ...], list[Skipped]]:
    """Side, view and time must agree too, since some anonymisers give every file one UID."""
    instances = defaultdict(list)
    for image in images:
        instance = image.instance_uid or str(image.source.path / image.source.member)
        instances[image.label, image.exposed_at, instance, image.kind].append(image)
    kept, copies = [], []
    for _, same in sorted(instances.items()):
        if len(same) > 1:
            # A lossless copy is best, and a copy that was cut short is smaller than its twin.
            same.sort(key=lambda image: (image.is_lossy, -image.source.size_bytes(), image.source))
        kept.append(same[0])
        reason = Note(FileCode.COPY, f"a copy of {same[0].source.name}")
        copies += [Skipped.from_image(image, reason) for image in same[1:]]
    return tuple(kept), copies


def _merged_identity(files: list[Image | Skipped]) -> Identity:
    identities = [file.identity for file in files if file.identity]
    return replace(
        identities[0],
        accession_number=next((one.accession_number for one in identities if one.accession_number), ""),
        exam_date=min((one.exam_date for one in identities if one.exam_date), default=None),
        age_years=min((one.age_years for one in identities if one.age_years), default=None),
        study_uids=tuple(sorted({uid for one in identities for uid in one.study_uids})),
    )
