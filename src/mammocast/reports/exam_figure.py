"""An exam's hanging as a Matplotlib figure, for notebooks and papers."""

import io
from collections.abc import Sequence

import numpy as np
import PIL.Image
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from mammocast.errors import MammocastError
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.pixels.mammogram import load_mammogram
from mammocast.exams.results import Assessment, Box, ExamResult, ImageResult
from mammocast.reports.hanging import Hanger, Hanging, HungImage

_TEXT, _MARKED, _UNMARKED = "#e6e9ee", "#ffb02e", "#62b6ff"
_VIEWS_A_ROW = 4
_VIEW_INCHES, _TITLE_INCHES = 2.5, 0.5


class NotebookFigure(Figure):
    """A figure that Jupyter shows as a picture, whether or not pyplot has been imported."""

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png")
        return png.getvalue()


def exam_figure(exam: ExamResult, detector: str | None = None) -> NotebookFigure:
    """Decode the exam's images again, and draw them with one detector's boxes and saliency map."""
    assessment = _chosen(exam.assessments_for("detection"), detector)
    hanging = _hung_again(exam, assessment)
    rows = [[hung for pair in pairs for _, hung in pair] for pairs in hanging.rows]
    rows += [[*hanging.others[at : at + _VIEWS_A_ROW]] for at in range(0, len(hanging.others), _VIEWS_A_ROW)]
    shape = (hanging.outline.y1 - hanging.outline.y0) / hanging.outline.x1
    height = len(rows) * _VIEW_INCHES * min(shape, 2.5) + _TITLE_INCHES
    figure = NotebookFigure((_VIEWS_A_ROW * _VIEW_INCHES, height), facecolor="black")
    # Identifiers and models' names are users' text, in which a dollar sign starts no formula.
    figure.text(0.01, 1 - 0.15 / height, _title(exam, assessment), color=_TEXT, va="top", parse_math=False)
    for down, row in enumerate(rows):
        grid = figure.add_gridspec(
            len(rows), len(row), left=0, right=1, bottom=0, top=1 - _TITLE_INCHES / height, wspace=0.01
        )
        for across, hung in enumerate(row):
            if hung:
                _draw_view(figure.add_subplot(grid[down, across]), hung, hanging)
    return figure


def exam_png(exam: ExamResult) -> bytes | None:
    """The figure for Jupyter. If the images can no longer be read, Jupyter shows the exam as text."""
    try:
        return exam_figure(exam)._repr_png_()
    except MammocastError:
        return None


def _chosen(assessments: Sequence[Assessment], name: str | None) -> Assessment | None:
    if name is None:
        return next((found for found in assessments if found.images), next(iter(assessments), None))
    by_name = {assessment.model.name: assessment for assessment in assessments}
    if name not in by_name:
        raise MammocastError(f"{name} is not among this exam's detectors ({', '.join(by_name) or 'none'}).")
    return by_name[name]


def _hung_again(exam: ExamResult, assessment: Assessment | None) -> Hanging:
    """The hanging of an exam that has only this detector's results."""
    scored = {result.image: result for result in assessment.images} if assessment else {}
    results = tuple(scored.get(used.image, ImageResult(used.image)) for used in exam.images)
    hanger = Hanger(for_report=False)
    for result in results:
        try:
            hanger.add(load_mammogram(result.image), [result])
        except UnusableImageError as error:
            raise MammocastError(f"{result.image.source.name} can no longer be drawn: {error}.") from None
    return hanger.hanging(ExamResult(exam.identity, (assessment,) if assessment else (), results))


def _title(exam: ExamResult, assessment: Assessment | None) -> str:
    parts = [exam.identity.patient_id, str(exam.identity.exam_date or "")]
    if assessment:
        score = assessment.values.get("detection_score")
        parts.append(f"{assessment.model.name}: " + ("no score" if score is None else f"{score:.3f}"))
    if exam.risk:
        parts.append(f"five-year risk: {exam.risk.by_year[-1]:.1%}")
    return " · ".join(filter(None, (*parts, "for research, not for diagnosis")))


def _draw_view(axes: Axes, hung: HungImage, hanging: Hanging) -> None:
    def extent(box: Box) -> tuple[float, float, float, float]:
        return box.x0, box.x1, box.y1, box.y0

    image, window, whole = hung.result.image, hanging.window(hung), Box(0, 0, hung.columns, hung.rows)
    is_right = hung.is_right
    pixels = np.asarray(PIL.Image.open(io.BytesIO(hung.jpegs[hung.frame])))
    axes.imshow(pixels, cmap="gray", vmin=0, vmax=255, extent=extent(whole))
    for layer in hung.layers:
        if layer.saliency:
            axes.imshow(layer.saliency.rgba, extent=extent(layer.saliency.box), interpolation="bilinear")
    for box, finding in hung.boxes:
        if finding.frame == hung.frame:
            colour, dashes = (_MARKED, "solid") if finding.marked else (_UNMARKED, "dashed")
            size = box.x1 - box.x0, box.y1 - box.y0
            axes.add_patch(Rectangle((box.x0, box.y0), *size, fill=False, color=colour, linestyle=dashes))
            x, align = (box.x1, "right") if is_right else (box.x0, "left")
            axes.text(x, box.y0, f"{finding.score:.2f}", color=colour, ha=align, va="bottom")
    label = image.label + (f", frame {hung.frame}" if image.frames > 1 else "")
    label += "\nnot scored" * (bool(hung.layers) and hung.result.score is None)
    x, align = (0.02, "left") if is_right else (0.98, "right")
    axes.text(x, 0.99, label, color=_TEXT, ha=align, va="top", transform=axes.transAxes)
    axes.set(xlim=(window.x0, window.x1), ylim=(window.y1, window.y0), anchor="E" if is_right else "W")
    axes.set_axis_off()
