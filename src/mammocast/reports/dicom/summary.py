"""A picture of the result as a secondary capture, which every viewer can show."""

import io
import textwrap

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from pydicom import Dataset

from mammocast.reports.dicom import sentences
from mammocast.reports.dicom.document import Document, dcm, plain, reference, replaced_object
from mammocast.reports.hanging import Hanging, HungImage

_CELL_WIDTH, _CELL_HEIGHT, _MARGIN = 400, 680, 16
_TEXT, _QUIET, _ALERT = "#e6e9ee", "#9aa5b4", "#ffb02e"


def summary_image(document: Document, hanging: Hanging) -> Dataset:
    capture = document.new_object("summary")
    capture.ConversionType, capture.ImageType = "WSD", ["DERIVED", "SECONDARY"]
    capture.BurnedInAnnotation, capture.PatientOrientation, capture.Laterality = "YES", None, None
    capture.SourceImageSequence = [
        reference(header) for one in document.result.images for header in document.headers[one.image]
    ]
    if earlier := document.edition.replaces:
        purpose = {"PurposeOfReferenceCodeSequence": [dcm("121360", "Replaced report")]}
        capture.ReferencedInstanceSequence = [reference(replaced_object(earlier, "summary"), **purpose)]
    capture.set_pixel_data(np.asarray(_picture(document, hanging)), "RGB", 8, generate_instance_uid=False)
    return capture


def _picture(document: Document, hanging: Hanging) -> Image.Image:
    who, cautions = document.result.identity, list(sentences.cautions(document))
    name = " ".join(map(str, filter(None, (who.patient_id, who.exam_date, who.accession_number))))
    numbers = [
        *sentences.on_detection(document),
        *sentences.on_lesions(document),
        *sentences.on_risk(document),
    ]
    paragraphs = [(cautions[0], 26, _ALERT), *((one, 24, _TEXT) for one in (name, *numbers))]
    paragraphs += [(one, 18, _QUIET) for one in cautions[1:]]
    lines = [
        (line, size, colour)
        for text, size, colour in paragraphs
        for line in textwrap.wrap(plain(text), 3000 // size)
    ]
    rows = [[hung for pair in pairs for _, hung in pair] for pairs in hanging.rows]
    # A repeat is shown if it has a finding.
    repeats: list[HungImage | None] = [
        one for one in hanging.others if any(box.marked for _, box in one.boxes)
    ]
    rows += [repeats[start : start + 4] for start in range(0, len(repeats), 4)]

    text_height = sum(size + 8 for _, size, _ in lines) + 2 * _MARGIN
    picture = Image.new("RGB", (4 * _CELL_WIDTH, text_height + len(rows) * _CELL_HEIGHT))
    pen, top = ImageDraw.Draw(picture), _MARGIN
    for line, size, colour in lines:
        pen.text((_MARGIN, top), line, colour, ImageFont.load_default(size))
        top += size + 8
    for down, row in enumerate(rows):
        for across, hung in enumerate(row):
            if hung:
                picture.paste(_cell(hung, hanging), (across * _CELL_WIDTH, text_height + down * _CELL_HEIGHT))
    return picture


def _cell(hung: HungImage, hanging: Hanging) -> Image.Image:
    image, window = hung.result.image, hanging.window(hung)
    scale = min(_CELL_WIDTH / (window.x1 - window.x0), _CELL_HEIGHT / (window.y1 - window.y0))
    is_right = hung.is_right
    size = round(hung.columns * scale), round(hung.rows * scale)
    left, top = (
        _CELL_WIDTH - size[0] if is_right else 0,
        round((_CELL_HEIGHT - (window.y0 + window.y1) * scale) / 2),
    )
    cell = Image.new("RGB", (_CELL_WIDTH, _CELL_HEIGHT))
    cell.paste(Image.open(io.BytesIO(hung.jpegs[hung.frame])).resize(size), (left, top))

    pen, font = ImageDraw.Draw(cell), ImageFont.load_default(20)
    for box, finding in hung.boxes:
        if finding.marked and finding.frame == hung.frame:
            x0, y0, x1, y1 = np.array(box) * scale + (left, top, left, top)
            pen.rectangle((x0, y0, x1, y1), outline=_ALERT, width=2)
            pen.text(
                (x1 if is_right else x0, y0 - 4),
                f"{finding.lesion}: {finding.score:.2f}",
                _ALERT,
                font,
                "rs" if is_right else "ls",
                stroke_width=2,
                stroke_fill="black",
            )
    label = image.label + (f", frame {hung.frame}" if image.frames > 1 else "")
    pen.text(
        (_MARGIN if is_right else _CELL_WIDTH - _MARGIN, 8),
        label,
        _TEXT,
        font,
        "la" if is_right else "ra",
        stroke_width=3,
        stroke_fill="black",
    )
    return cell
