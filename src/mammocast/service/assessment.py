"""Deciding which exams a group of studies makes, and scoring them. This runs in the scoring process."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mammocast.errors import MammocastError
from mammocast.exams.exam import Archive, Exam, Image, Skipped
from mammocast.exams.grouping import group_exams
from mammocast.exams.reading import describe
from mammocast.exams.result_files import IMAGE_SCORES, SKIPPED
from mammocast.exams.results import ExamResult
from mammocast.exams.splitting import evidence_of
from mammocast.notes import Note
from mammocast.reports.tables import RESULT_TABLES, by_key, skipped_row
from mammocast.scoring.jobs import Item
from mammocast.scoring.scorer import Scorer
from mammocast.service.codes import ServiceCode
from mammocast.service.expired import EarlierBreast, ExpiredImages
from mammocast.service.risk_factors import factors_for
from mammocast.service.states import Event
from mammocast.service.verdicts import NewResult, Question, StoredImage, StoredResult, Verdict
from mammocast.workflows.studies import score_with_priors

_EXPIRED = Note(ServiceCode.EXPIRED, "its images have been deleted; send the whole study again")


def assess(scorer: Scorer, question: Question) -> list[Verdict]:
    """Give every study of the question a verdict. `group_exams` alone decides what an exam is."""
    files = {image.source.path: _described(image) for image in question.images}
    archive = group_exams(files.values())
    exams = [*archive.exams]
    exam_of = {path: number for number, exam in enumerate(exams) for path in _paths(exam)}
    verdicts: list[Verdict] = []
    for studies in _linked_studies(question, exam_of):
        images = [image for image in question.images if image.study in studies]
        groups: dict[object, list[StoredImage]] = defaultdict(list)
        for image in images:
            # Files that `group_exams` refused are in no exam, and are told apart by their headers.
            who = files[image.source.path].identity or image.identity
            groups[exam_of.get(image.source.path, (who.patient_id, evidence_of(who)))].append(image)
        if len(groups) > 1:
            sides = [*groups.values()]
            verdicts.append(Verdict(studies, Event.MIXED, _conflict(sides), groups=sides))
        elif isinstance(number := next(iter(groups), None), int):
            verdicts.append(_verdict(scorer, question, studies, images, exams[number]))
        else:
            verdicts.append(Verdict(studies, Event.EMPTIED, _why_no_exam(images, archive)))
    return verdicts


def _described(image: StoredImage) -> Image | Skipped:
    """An expired image still says whose study this is, and why it could not be scored if it could not."""
    file = describe(image.source) if image.is_held else None
    if file and file.identity:
        return file
    reason = file.reason if isinstance(file, Skipped) else image.reason or _EXPIRED
    return Skipped(image.source, reason, image.identity, image.laterality, image.view)


def _paths(exam: Exam) -> Iterator[Path]:
    yield from (source.path for image in exam.images for source in image.sources)
    yield from (file.source.path for file in exam.skipped)


def _linked_studies(question: Question, exam_of: Mapping[Path, int]) -> list[list[str]]:
    """Split the studies into sets that share no exam with each other."""
    linked = {study: {study} for study in question.studies}
    first_study: dict[int, str] = {}
    for image in question.images:
        if (exam := exam_of.get(image.source.path)) is not None:
            together = linked[image.study] | linked[first_study.setdefault(exam, image.study)]
            linked |= dict.fromkeys(together, together)
    return [[*studies] for studies in sorted({tuple(sorted(studies)) for studies in linked.values()})]


def _conflict(groups: Sequence[Sequence[StoredImage]]) -> str:
    patients = sorted({group[0].identity.patient_id or "(no id)" for group in groups})
    if len(patients) > 1:
        return f"its images have {len(patients)} different patient ids: {', '.join(patients)}"
    return f"its images have one patient id, but their headers describe {len(groups)} women or visits"


def _why_no_exam(images: Sequence[StoredImage], archive: Archive) -> str:
    paths = {image.source.path for image in images}
    reasons = (file.reason for file in archive.skipped if file.source.path in paths)
    return min(reasons, default="all of its images have been removed")


def _verdict(
    scorer: Scorer, question: Question, studies: Sequence[str], images: Sequence[StoredImage], exam: Exam
) -> Verdict:
    results = (result for result in question.results if result.study in studies)
    earlier = max(results, key=lambda result: result.number, default=None)
    exam = replace(exam, skipped=tuple(file for file in exam.skipped if file.reason.code != _EXPIRED.code))
    if exam.identity.patient_id in question.shared_ids:
        exam = replace(exam, identity=replace(exam.identity, has_shared_patient_id=True))
    expired, carried = ExpiredImages(images, exam, earlier), None
    if expired.leave_result_unchanged():
        assert earlier
        event = Event.SCORED if earlier.tables[IMAGE_SCORES] else Event.REFUSED
        remark = "only some of its images came again, so its result stays" if exam.images else ""
        return Verdict(studies, event, remark, earlier=earlier)
    if expired.needed and not (carried := expired.earlier_breast(scorer.cards)):
        return Verdict(studies, Event.OUTLIVED, expired.explanation())
    if not (exam.images or exam.skipped):
        return Verdict(studies, Event.EMPTIED, "none of its remaining files could be scored")
    return _scored(scorer, question, studies, exam, earlier, carried)


def _scored(
    scorer: Scorer,
    question: Question,
    studies: Sequence[str],
    exam: Exam,
    earlier: StoredResult | None,
    carried: EarlierBreast | None,
) -> Verdict:
    notes, factors = [*question.notes], None
    try:
        factors = factors_for(exam.identity, question.risk_factors.get(exam.identity.patient_id, ()))
    except MammocastError as error:
        notes.append(Note(ServiceCode.FACTORS_NOT_USED, f"the risk factors were not used: {error}"))

    def amend(result: ExamResult) -> ExamResult:
        result = replace(result, notes=(*result.notes, *notes))
        return carried.added_to(result, scorer.cards) if carried else result

    item = Item("", carried.other_breast(exam) if carried else exam, factors, earlier and earlier.edition)
    scored = score_with_priors(scorer, item, question.priors, amend)
    result = scored.result
    tables = {name: [*table.rows(result)] for name, table in RESULT_TABLES.items()}
    tables[SKIPPED] = [*map(skipped_row, result.skipped)]
    for name, rows in carried.rows.items() if carried else ():
        tables[name] += rows
    models = {key: f"{card.name} {card.fingerprint}" for key, card in by_key(scorer.cards).items()}
    new = NewResult(tables, models, scored.files, scored.edition)

    if not tables[IMAGE_SCORES]:
        remark = next((str(assessment.gap) for assessment in result.assessments if assessment.gap), "")
        return Verdict(studies, Event.REFUSED, remark, new, earlier)
    remark = "scored again, with the same result" if earlier and new.repeats(earlier) else ""
    return Verdict(studies, Event.SCORED, remark, new, earlier)
