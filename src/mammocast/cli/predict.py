"""`mammocast predict`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mammocast.cli.common import (
    ColumnOption,
    DateOrderOption,
    DetectorOption,
    DeviceOption,
    InputsArgument,
    RiskModelOption,
    TasksOption,
    console,
    counted,
    dialect_from,
    printable,
    progress_bar,
)
from mammocast.errors import MammocastError, NothingScoredError, option

if TYPE_CHECKING:
    from mammocast.scoring.predictions import Predictions

_EXAMS_LISTED = 5
_REASONS_LISTED = 5


def _pacs_option(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Fetching from a PACS")


def predict(
    inputs: InputsArgument,
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder for the results.")],
    tasks: TasksOption = None,
    detector: DetectorOption = None,
    risk_model: RiskModelOption = None,
    risk_factors: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="A table of the patients' known risk factors.")
    ] = None,
    report: Annotated[bool, typer.Option(help="Write the HTML report.")] = True,
    full_resolution: Annotated[
        bool,
        typer.Option(
            "--full-resolution", help="Put every stored pixel in the report, not only those around findings."
        ),
    ] = False,
    vectors: Annotated[bool, typer.Option("--vectors", help="Save the risk model's exam vectors.")] = False,
    dicom: Annotated[bool, typer.Option("--dicom", help="Also write the results as DICOM objects.")] = False,
    device: DeviceOption = "auto",
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Score on this Ray cluster.")] = None,
    pacs: Annotated[
        str | None,
        _pacs_option(
            "Fetch the studies that INPUT lists from this PACS: dicom://AE@HOST:PORT or a DICOMweb root.",
            "URL",
        ),
    ] = None,
    ae_title: Annotated[
        str | None, _pacs_option("The AE title that mammocast calls the PACS with. The default is MAMMOCAST.")
    ] = None,
    move_port: Annotated[
        int | None, _pacs_option("Fetch by C-MOVE, receiving on this port, in place of C-GET.")
    ] = None,
    studies_per_hour: Annotated[
        float | None, _pacs_option("Fetch at most this many studies in an hour.")
    ] = None,
    patience_seconds: Annotated[
        float | None, _pacs_option("Wait this long for a PACS that stops answering. The default is 120.")
    ] = None,
    tls_cert: Annotated[Path | None, _pacs_option("A PEM certificate to show to the PACS.")] = None,
    tls_key: Annotated[Path | None, _pacs_option("The certificate's key, if it is in another file.")] = None,
    tls_ca: Annotated[Path | None, _pacs_option("The authority that signs the PACS's certificate.")] = None,
    column: ColumnOption = None,
    date_order: DateOrderOption = None,
) -> None:
    """Find cancer and predict five-year risk."""
    from mammocast.exams.result_files import INDEX_PAGE, SKIPPED
    from mammocast.pacs.access import PacsAccess
    from mammocast.workflows.predict import predict as run

    settings = {
        "ae_title": ae_title,
        "move_port": move_port,
        "studies_per_hour": studies_per_hour,
        "patience_seconds": patience_seconds,
        "tls_cert": tls_cert,
        "tls_key": tls_key,
        "tls_ca": tls_ca,
    }
    given: dict[str, Any] = {name: value for name, value in settings.items() if value is not None}
    if given and not pacs:
        raise MammocastError(f"{option(min(given))} is for fetching studies. Give --pacs too.")
    predictions = run(
        inputs,
        out,
        tasks=tasks,
        detector=detector,
        risk_model=risk_model,
        risk_factors=risk_factors,
        report=report,
        full_resolution=full_resolution,
        vectors=vectors,
        dicom=dicom,
        device=device,
        ray=ray,
        pacs=PacsAccess(pacs, **given) if pacs else None,
        dialect=dialect_from(column, date_order),
        progress=progress_bar,
    )
    _print_summary(predictions)
    if not any(exam.images for exam in predictions.exams):
        raise NothingScoredError(
            f"Nothing could be scored. {out / SKIPPED} gives the reason for each file."
            if predictions.skipped
            else "Nothing could be scored: the input holds no files."
        )
    console.print(f"Tables: {out.resolve()}")
    if report:
        console.print(f"Report: {(out / INDEX_PAGE).resolve()}")


def _print_summary(predictions: Predictions) -> None:
    exams = predictions.exams
    console.print(
        f"{counted(len(exams), 'exam')}, {counted(sum(len(exam.images) for exam in exams), 'image')} used."
    )
    if predictions.reused:
        console.print(f"Unchanged since an earlier run, and not scored again: {predictions.reused:,}.")
    for position, card in enumerate(predictions.cards):
        outcomes = Counter(one.is_positive for exam in exams if not (one := exam.assessments[position]).gap)
        flagged = f", {outcomes[True]} at or above its threshold" if set(outcomes) - {None} else ""
        scored = counted(outcomes.total(), "exam")
        console.print(f"{card.task.capitalize()} ({card.name}): {scored} scored{flagged}.")
    for exam in exams if len(exams) <= _EXAMS_LISTED else ():
        suspicion = "none" if exam.detection_score is None else f"{exam.detection_score:.3f}"
        risk = f"{exam.risk.by_year[-1]:.1%}" if exam.risk else "none"
        patient = f"{exam.identity.patient_id} {exam.identity.exam_date or ''}".strip()
        console.print(f"  {printable(patient)}: detection score {suspicion}, five-year risk {risk}")

    for heading, noun, reasons in (
        ("Notes", "exam", Counter(note for exam in exams for note in exam.notes)),
        ("Skipped", "file", Counter(file.reason for file in predictions.skipped)),
    ):
        if reasons:
            console.print(f"{heading}:")
        for reason, count in reasons.most_common(_REASONS_LISTED):
            console.print(f"  {counted(count, noun)}: {printable(reason)}")
        if len(reasons) > _REASONS_LISTED:
            console.print(f"  and {len(reasons) - _REASONS_LISTED} more, in the tables")
    for warning in predictions.warnings:
        console.print(warning, style="yellow")
