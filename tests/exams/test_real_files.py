import re

import numpy as np
import pydicom
import pytest
from pydicom import Dataset

from mammocast.exams.dicom.view import read_laterality, read_view
from mammocast.exams.exam import GivenFacts, Kind, Laterality, View
from mammocast.exams.pixels.greyscale import Window
from mammocast.exams.pixels.mammogram import load_mammogram
from mammocast.exams.reading import describe, read_frames
from mammocast.exams.source import Source
from tests.support.dicom import described, save
from tests.support.outside import shared


def test_ge_essential_is_a_right_mlo_whose_table_agrees_with_its_sigmoid_window():
    mammogram = load_mammogram(described(shared("dicom/ge-essential-rmlo.dcm")))
    assert (mammogram.image.label, mammogram.image.kind) == ("R MLO", Kind.DIGITAL)
    assert mammogram.orientation.mirror
    stored, greyscale = mammogram.frame.stored, mammogram.frame.greyscale
    assert greyscale.padding == (0, 30)
    tissue = stored > 30
    by_window = greyscale.window.apply(stored[tissue].astype(float), "SIGMOID")
    assert np.abs(greyscale.display(stored)[tissue] - by_window).max() < 1 / 4095


def test_duke_header_is_a_four_frame_cc_with_a_doubtful_side():
    image = described(shared("dicom/duke-dbt-header.dcm"))
    assert (image.view, image.kind, image.frames) == (View.CC, Kind.TOMOSYNTHESIS, 4)
    assert "check its side" in image.notes[0]
    frames = list(read_frames(image))
    assert [frame.number for frame in frames] == [1, 2, 3, 4]
    assert {frame.greyscale.window for frame in frames} == {Window(512, 512)}
    stated = describe(Source("duke", image.source.path), GivenFacts(laterality=Laterality.RIGHT))
    assert (stated.label, stated.notes) == ("R CC", ())


def test_cbis_crop_decodes_with_its_view_but_is_not_scored_as_a_whole_view(tmp_path):

    path = shared("dicom/cbis-ddsm-crop.dcm")
    assert "lesion crop" in described(path).reason
    dataset = pydicom.dcmread(path)
    dataset.SeriesDescription = "full mammogram images"
    image = described(save(dataset, tmp_path / "a.dcm"))
    assert (image.label, image.kind) == ("R CC", Kind.FILM)
    np.testing.assert_array_equal(next(read_frames(image)).stored, dataset.pixel_array, strict=True)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("ge-for-processing", "For Processing"),
        ("ge-stereo", "biopsy"),
        ("hologic-sco-qc", "quality-control.*SCO"),
    ],
)
def test_skipped(name, reason):
    assert re.search(reason, described(shared(f"dicom/{name}.dcm")).reason)


def test_cmmd_header_has_its_view_only_in_the_code_sequence():
    header = scope = Dataset()
    for line in shared("dicom/cmmd-header.txt").read_text().splitlines():
        if "View Code Sequence" in line:
            header.ViewCodeSequence = [scope := Dataset()]
        elif found := re.match(r"\((\w{4}), (\w{4})\).* (CS|SH): '(.*)'", line):
            group, element, representation, value = found.groups()
            scope.add_new((int(group, 16), int(element, 16)), representation, value)
    assert "ViewPosition" not in header
    assert (read_laterality(header), read_view(header)) == (Laterality.LEFT, View.MLO)
