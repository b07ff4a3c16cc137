"""`mammocast inspect`."""

import typer

from mammocast.cli.common import (
    ColumnOption,
    DateOrderOption,
    InputsArgument,
    counted,
    dialect_from,
    printable,
    progress_bar,
)


def inspect(inputs: InputsArgument, column: ColumnOption = None, date_order: DateOrderOption = None) -> None:
    """List the exams found, and the files that would be skipped and why, without scoring anything."""
    from mammocast.exams.archive import inspect as find_exams
    from mammocast.exams.exam import missing_views

    archive = find_exams(inputs, dialect=dialect_from(column, date_order), progress=progress_bar)
    exams = [exam for exam in archive.exams if exam.images]
    lines = []
    for exam in exams:
        who = exam.identity
        details = [who.exam_date, who.accession_number and f"accession {who.accession_number}"]
        lines.append(
            ", ".join([f"Patient {who.patient_id}", f"exam {who.exam_id}", *map(str, filter(None, details))])
        )
        if len(who.study_uids) > 1:
            lines.append(f"  Also known as {', '.join(uid for uid in who.study_uids if uid != who.exam_id)}")
        if who.has_shared_patient_id:
            lines.append("  Its patient id seems to be shared by several women")
        for image in exam.images:
            size = f"{image.rows} x {image.columns}" + (
                f", {image.frames} frames" if image.frames > 1 else ""
            )
            files = image.source.name + (f" and {len(image.slices) - 1} more files" if image.slices else "")
            lines.append(f"  {image.label:<5}  {image.kind:<9}  {size:<11}  {files}")
            lines += [f"         {note}" for note in image.notes]
        if missing := missing_views({image.label for image in exam.images}):
            lines.append(f"  No risk without {', '.join(missing)}")
    if archive.skipped:
        lines += ["Skipped:", *(f"  {file.source.name}: {file.reason}" for file in archive.skipped)]
    images = sum(len(exam.images) for exam in exams)
    lines.append(
        f"{counted(len(exams), 'exam')}, {counted(images, 'image')}, {counted(len(archive.skipped), 'file')} "
        "skipped. What is wrong with a picture shows only in predict."
    )
    typer.echo("\n".join(map(printable, lines)))
