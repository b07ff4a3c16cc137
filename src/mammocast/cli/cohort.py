"""`mammocast cohort`."""

from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from mammocast.cli.common import ColumnOption, DateOrderOption, console, dialect_from, progress_bar
from mammocast.cohort.rules import CohortRules, Design, FollowUpMeaning, Negatives, Positives
from mammocast.errors import MammocastError

app = typer.Typer(help="Label your own exams from a registry, or import a public set.", no_args_is_help=True)

_CONSECUTIVE, _DETECTION = "Detection, consecutive design", "Detection, matched design (Lotter 2021)"
_RISK, _TRAINING = "Risk (Mirai)", "Splits and training"


def _option(text: str, panel: str | None = None, metavar: str | None = None) -> object:
    return typer.Option(help=text, rich_help_panel=panel, metavar=metavar)


@app.command()
def build(
    exams: Annotated[
        list[Path], typer.Argument(help="A table of exams or images with dates, or DICOM folders and zips.")
    ],
    registry: Annotated[Path, _option("A table of patient_id, diagnosis_date and last_followup_date.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The outcomes table, a CSV file.")],
    design: Annotated[
        Design,
        _option(
            "matched takes one exam for each patient, as Lotter et al. did. consecutive takes every screen, "
            "which calibration and comparisons with your radiologists need."
        ),
    ] = CohortRules.design,
    birads: Annotated[
        Path | None, _option("A table of each exam's birads or recalled, if EXAMS has neither.")
    ] = None,
    registry_complete_until: Annotated[
        datetime | None,
        typer.Option(
            formats=["%Y-%m-%d"],
            metavar="YYYY-MM-DD",
            help="The registry lists every cancer up to this day, so patients absent from it had none.",
        ),
    ] = None,
    followup_means: Annotated[
        FollowUpMeaning | None,
        _option(
            "What last_followup_date is: last-visit if the registry would have recorded a later cancer, or "
            "end-of-follow-up if it would have missed one."
        ),
    ] = None,
    loose_ids: Annotated[
        bool, typer.Option("--loose-ids", help="Match ids that differ in leading zeros, case or spacing.")
    ] = False,
    column: ColumnOption = None,
    date_order: DateOrderOption = None,
    cancer_months: Annotated[
        int, _option("A screen is a cancer if a diagnosis follows within this many months.", _CONSECUTIVE)
    ] = CohortRules.cancer_months,
    index_months: Annotated[
        int, _option("An index exam is followed by a diagnosis within this many months.", _DETECTION)
    ] = CohortRules.index_months,
    positives: Annotated[
        Positives, _option("Which exams of a patient with cancer get cancer = 1.", _DETECTION)
    ] = CohortRules.positives,
    negatives: Annotated[
        Negatives,
        _option(
            "Which exams get cancer = 0: negatives that the next screen confirmed, all negatives, or any "
            "screen of a cancer-free patient, which needs no BI-RADS.",
            _DETECTION,
        ),
    ] = CohortRules.negatives,
    benigns: Annotated[
        bool,
        typer.Option(
            "--benigns",
            help="Include one exam with a benign biopsy for every ten negatives.",
            rich_help_panel=_DETECTION,
        ),
    ] = False,
    seed: Annotated[
        int, _option("The same seed chooses the same exam of each patient.", _DETECTION)
    ] = CohortRules.seed,
    exclude_cancers_within: Annotated[
        int | None,
        _option("Leave out exams with a cancer within this many months, such as 6.", _RISK, "MONTHS"),
    ] = None,
    exclude_screen_positive: Annotated[
        bool,
        typer.Option(
            "--exclude-screen-positive",
            help="Leave out recalled exams with a cancer within a year.",
            rich_help_panel=_RISK,
        ),
    ] = False,
    keep_incomplete: Annotated[
        bool, typer.Option("--keep-incomplete", help="Keep exams that lack a view.", rich_help_panel=_RISK)
    ] = False,
    split: Annotated[
        str | None, _option("Train, dev and test percentages, such as 80/10/10.", _TRAINING, "SHARES")
    ] = None,
    training: Annotated[
        bool,
        typer.Option(
            "--training",
            help="Label patients who have no split as training exams are labelled.",
            rich_help_panel=_TRAINING,
        ),
    ] = False,
    training_months: Annotated[
        int, _option("A training exam is a cancer if a diagnosis follows within this many months.", _TRAINING)
    ] = CohortRules.training_months,
    images_out: Annotated[
        Path | None, _option("Also write a labelled image table to train on.", _TRAINING)
    ] = None,
) -> None:
    """Label exams for detection and for risk, and show who was excluded and why."""
    from mammocast.cohort.cohort_files import CohortPaths
    from mammocast.cohort.flow_chart import flow_chart
    from mammocast.workflows.build_cohort import build_cohort

    rules = CohortRules(
        index_months=index_months,
        positives=positives,
        negatives=negatives,
        benigns=benigns,
        exclude_cancers_within=exclude_cancers_within,
        exclude_screen_positive=exclude_screen_positive,
        keep_incomplete=keep_incomplete,
        training=training,
        training_months=training_months,
        split=_shares(split) if split else None,
        seed=seed,
        design=design,
        cancer_months=cancer_months,
    )
    cohort = build_cohort(
        exams,
        registry,
        out,
        birads=birads,
        rules=rules,
        registry_complete_until=registry_complete_until,
        followup_means=followup_means,
        loose_ids=loose_ids,
        images_out=images_out,
        dialect=dialect_from(column, date_order),
        progress=progress_bar,
    )
    paths = CohortPaths.beside(out)
    console.print(flow_chart(cohort))
    console.print(f"Outcomes: {out}\nExcluded exams: {paths.excluded}\nFlow chart: {paths.flow_chart}")
    if images_out:
        console.print(f"Labelled images: {images_out}")


def _shares(split: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, split.split("/")))
    except ValueError:
        raise MammocastError(f"--split is {split!r}. Write three percentages, such as 80/10/10.") from None


@app.command("import")
def import_(
    dataset: Annotated[
        str, typer.Argument(help="cbis-ddsm, bcs-dbt, cmmd, vindr-mammo, rsna-2023 or embed.")
    ],
    folder: Annotated[Path, typer.Argument(help="The download, with its tables, at any depth.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="A new folder for the tables.")],
    birads_as_truth: Annotated[
        bool, typer.Option("--birads-as-truth", help="In vindr-mammo, take BI-RADS 4 and 5 for cancer.")
    ] = False,
) -> None:
    """Turn a public data set's download into image, box and outcome tables."""
    from mammocast.workflows.import_cohort import import_cohort

    imported = import_cohort(dataset, folder, out, birads_as_truth=birads_as_truth, progress=progress_bar)
    usable = [image for image in imported.images if not image.problem]
    exams = {(image.patient_id, image.exam_id) for image in imported.images}
    console.print(f"Exams: {len(exams):,}, of {len({patient for patient, _ in exams}):,} patients")
    console.print(f"Images: {len(usable):,}, with {sum(len(image.lesions) for image in usable):,} boxes")
    for pathology, count in Counter(image.pathology for image in usable).most_common():
        console.print(f"  {count:>7,}  {pathology or 'no label'}")
    for title, reasons in (
        ("Left out", [image.problem for image in imported.images]),
        ("Kept without their boxes", [image.why_no_boxes for image in usable]),
    ):
        if counts := Counter(filter(None, reasons)):
            console.print(f"{title}: {counts.total():,}")
            for reason, count in counts.most_common(5):
                console.print(f"  {count:>7,}  {reason}")
    for note in imported.notes:
        console.print(f"Note: {note}")
    console.print(f"In {out}: {', '.join(sorted(path.name for path in out.iterdir()))}")
