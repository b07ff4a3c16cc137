"""`mammocast monitor`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from mammocast.cli.common import ColumnOption, DateOrderOption, console, counted, dialect_from, printable


def monitor(
    results: Annotated[
        Path, typer.Argument(help="A folder from predict, the service's data folder, or an exam_scores.csv.")
    ],
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder for the report and alerts.csv.")],
    baseline: Annotated[
        str | None,
        typer.Option(metavar="FROM:TO", help="The months to compare with. The default is the first three."),
    ] = None,
    column: ColumnOption = None,
    date_order: DateOrderOption = None,
) -> None:
    """Find months in which scores drifted, by device, station and software version. It needs no outcomes."""
    from mammocast.exams.result_files import INDEX_PAGE
    from mammocast.workflows.monitor import monitor as run

    found = run(results, out, baseline=baseline, dialect=dialect_from(column, date_order))
    assert found.baseline
    console.print(f"{counted(found.exam_count, 'exam')}; the baseline is {' to '.join(found.baseline)}.")
    if found.undated:
        console.print(f"Left out for want of a date: {counted(found.undated, 'exam')}.")
    if all(point.baseline is None for point in found.points):
        console.print("Nothing can be compared yet: that needs a baseline and a later month.")
    else:
        console.print(f"{counted(len(found.alerts), 'alert')}.")
    for group, count in Counter(alert.group for alert in found.alerts).items():
        first = next(alert for alert in found.alerts if alert.group == group)
        cause = first.coincides_with and f"; {first.coincides_with}"
        console.print(printable(f"  {group}: {count} from {first.month}{cause}"))
    console.print(f"Report: {(out / INDEX_PAGE).resolve()}")
