"""Greyscale presentation states (GSPS), which draw the marked boxes on the source images."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from highdicom import pr
from pydicom import Dataset

from mammocast.exams.dicom.tags import new_item
from mammocast.exams.pixels.greyscale import Greyscale, LookupTable
from mammocast.exams.results import Finding
from mammocast.reports.dicom.document import Document, by_series, lesion_name, outline, reference
from mammocast.reports.hanging import HungImage

_LAYER = "FINDINGS"


def presentation_state(document: Document, hung: HungImage, number: int) -> Dataset:
    """One for each image, since a state has one polarity. It replaces the image's own display rules."""
    image = hung.result.image
    state = document.new_object("boxes", number, shown=document.headers[image][0])

    def annotation(finding: Finding) -> Dataset:
        corners = outline(finding.box)
        words = f"{lesion_name(finding)}: {finding.score:.2f} RESEARCH"
        label = pr.TextObject(words, "PIXEL", anchor_point=corners[2], anchor_point_visible=False)
        header, frame_number = document.instance(image, finding.frame)
        frame = {"ReferencedFrameNumber": frame_number} if frame_number else {}
        return new_item(
            ReferencedImageSequence=[reference(header, **frame)],
            GraphicLayer=_LAYER,
            GraphicObjectSequence=[pr.GraphicObject("POLYLINE", np.array(corners), "PIXEL")],
            TextObjectSequence=[label],
        )

    whole = new_item(
        DisplayedAreaTopLeftHandCorner=[1, 1],
        DisplayedAreaBottomRightHandCorner=[image.columns, image.rows],
        PresentationSizeMode="SCALE TO FIT",
        PresentationPixelAspectRatio=[1, 1],
    )
    state.ContentLabel, state.ContentDescription = "MAMMOCAST", f"Research only: findings in {image.label}"
    state.ContentCreatorName, state.Laterality = None, None
    state.ReferencedSeriesSequence = by_series(document.headers[image], "ReferencedImageSequence")
    state.DisplayedAreaSelectionSequence = [whole]
    state.GraphicLayerSequence = [new_item(GraphicLayer=_LAYER, GraphicLayerOrder=1)]
    state.GraphicAnnotationSequence = [annotation(one) for one in hung.result.findings if one.marked]
    state.update(new_item(**dict(_display_rules(hung.greyscale, hung.value_range))))
    return state


def _display_rules(greyscale: Greyscale, value_range: tuple[float, float]) -> Iterator[tuple[str, Any]]:
    yield "PresentationLUTShape", "INVERSE" if greyscale.inverted else "IDENTITY"
    if greyscale.modality_table:
        yield "ModalityLUTSequence", [_table(greyscale.modality_table, ModalityLUTType="US")]
    else:
        rescale = f"{greyscale.slope:.8g}", f"{greyscale.intercept:.8g}", "US"
        yield from zip(("RescaleSlope", "RescaleIntercept", "RescaleType"), rescale, strict=True)
    if table := greyscale.voi_table:  # a state's tables hold 8 or 16 bits
        stretched = np.rint(table.entries * (65535 / table.white)).astype(np.uint16)
        voi = new_item(VOILUTSequence=[_table(replace(table, entries=stretched))])
    else:
        (low, high), window = value_range, greyscale.window
        centre, width = (window.centre, window.width) if window else ((low + high + 1) / 2, high - low + 1)
        voi = new_item(WindowCenter=f"{centre:.8g}", WindowWidth=f"{width:.8g}")
        if window and greyscale.window_function:
            voi.VOILUTFunction = greyscale.window_function
    yield "SoftcopyVOILUTSequence", [voi]


def _table(table: LookupTable, **more: str) -> Dataset:
    item = new_item(**more)
    descriptor = [len(table.entries) % 65536, table.first_input, 16]
    item.add_new("LUTDescriptor", "SS" if table.first_input < 0 else "US", descriptor)
    item.add_new("LUTData", "OW", table.entries.astype("<u2").tobytes())
    return item
