"""The quick reader of headers must describe every file exactly as pydicom's reading does."""

import random

import pytest
from pydicom import uid

from mammocast.exams import reading
from mammocast.exams.source import Source
from tests.support.dicom import breast, code, encoded, item, mammogram, save


def written(path, syntax, is_open=False, **tags):
    dataset = mammogram(
        breast()[:16, :16],
        ViewCodeSequence=[code("399368009", modifier="442581004")],
        SharedFunctionalGroupsSequence=[item(PixelMeasuresSequence=[item(PixelSpacing=[0.07, 0.07])])],
        ImageType=["DERIVED ", "PRIMARY", ""],
        PatientBirthDate="19510203",
        **tags,
    )
    dataset.private_block(0x0009, "MAMMOCAST PHANTOM", create=True).add_new(1, "OB", bytes(20_000 * is_open))
    for element in (element for element in dataset.iterall() if is_open and element.VR == "SQ"):
        element.is_undefined_length = True
        for part in element.value:
            part.is_undefined_length_sequence_item = True
    return Source.of(save(encoded(dataset, syntax), path))


def facts(file):
    who = file.identity
    return file, file.source.version, who and (who.birth_date, who.name_digest, who.visit_marks)


@pytest.mark.parametrize("is_open", [False, True], ids=["stated lengths", "long, with open lengths"])
@pytest.mark.parametrize(
    "syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.JPEGLSLossless]
)
def test_an_ordinary_header_is_read_without_pydicom(tmp_path, monkeypatch, syntax, is_open):
    source = written(tmp_path / "a.dcm", syntax, is_open)
    expected = reading.describe_with_header(source)[0]
    assert (expected.is_phantom, expected.pixel_spacing_mm) == (True, 0.07)
    monkeypatch.delattr(reading, "read_header")
    assert facts(reading.describe(source)) == facts(expected)


def test_other_character_sets_are_left_to_pydicom(tmp_path):
    tags = {"SpecificCharacterSet": "ISO_IR 192", "PatientID": "Zoë"}
    source = written(tmp_path / "a.dcm", uid.ExplicitVRLittleEndian, **tags)
    assert reading.describe(source).identity.patient_id == "Zoë"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
def test_a_damaged_header_never_names_another_exam_than_it_does_to_pydicom(tmp_path, syntax):
    source, rng = written(tmp_path / "a.dcm", syntax), random.Random(0)
    content = source.path.read_bytes()
    for _ in range(150):
        at = rng.randrange(128, len(content) - 512)
        source.path.write_bytes(content[:at] + rng.choice([b"", rng.randbytes(1) + content[at + 1 :]]))
        ours, theirs = reading.describe(source), reading.describe_with_header(source)[0]
        assert not theirs.identity or (ours.identity, ours.label) == (theirs.identity, theirs.label)
