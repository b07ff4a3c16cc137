"""Notes that say which of an exam's views were not scored, which file held them, and why."""

from collections.abc import Container, Iterator, Sequence

from mammocast.exams.codes import ExamCode, FileCode
from mammocast.exams.exam import Exam, Skipped, missing_views
from mammocast.exams.results import Assessment
from mammocast.exams.source import Source
from mammocast.notes import Note

_MAX_FILES_NAMED = 4
# Files that a complete exam commonly has besides its four views.
_EXTRAS = {FileCode.NOT_SCREENING, FileCode.OTHER_VIEW}
# The models' own notes give these reasons, which concern every file alike.
_NOT_THE_FILES_FAULT = {FileCode.COPY, FileCode.SAME_PICTURE, FileCode.MIXED_SIDES, FileCode.MIXED_EXAMS}


def omission_notes(
    exam: Exam, assessments: Sequence[Assessment], unused: Sequence[Skipped], undecodable: Container[Source]
) -> Iterator[Note]:
    """Name the missing views and the files that should have been scored.

    `unused` holds the files of the images that no model used. Those in `undecodable` had no usable picture.
    """
    used = [{result.image.label for result in one.images} for one in assessments if one.images]
    missing = missing_views(set.intersection(*used) if used else ())
    sides = {result.image.laterality for one in assessments for result in one.images}
    # The detector's own note covers a breast that has no view at all.
    if lacking := [label for label in missing if label.startswith(tuple(sides))]:
        yield Note(ExamCode.MISSING_VIEW, f"scored without {', '.join(lacking)}")

    def matters(file: Skipped) -> bool:
        if file.reason.code in _EXTRAS:
            return file.label in missing
        return file.reason.code not in _NOT_THE_FILES_FAULT

    # The slices of a volume share one note.
    first_files: dict[tuple[str, Note], Skipped] = {}
    lost = [file for file in unused if file.source in undecodable or file.label in lacking]
    for file in filter(matters, (*lost, *exam.skipped)):
        first_files.setdefault((file.label, file.reason), file)
    files = sorted(first_files.values(), key=lambda file: (file.label not in missing, file.label))
    for file in files[:_MAX_FILES_NAMED]:
        subject = f"{file.label} in {file.source.base_name}" if file.label else file.source.base_name
        yield Note(ExamCode.FILE_NOT_SCORED, f"{subject} was not scored ({file.reason})")
    if len(files) > _MAX_FILES_NAMED:
        yield Note(ExamCode.FILE_NOT_SCORED, "more of its files were not scored; see the skipped files")
    for file in exam.unreadable_beside:
        yield Note(
            ExamCode.UNREADABLE_NEIGHBOUR,
            f"{file.source.base_name} lies beside its files and may be one of them ({file.reason})",
        )
