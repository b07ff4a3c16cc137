import pytest
from pydicom import uid

from mammocast.exams.exam import Kind, Skipped
from tests.support.dicom import breast, code, described, item, mammogram, save

SECONDARY_CAPTURE = {"SOPClassUID": uid.SecondaryCaptureImageStorage}
DX = {"SOPClassUID": uid.DigitalXRayImageStorageForPresentation, "Modality": "DX"}
NO_VIEW = {"ViewPosition": None}
NO_SIDE = {"ImageLaterality": None}

SKIPPED = {
    "for processing by class": (
        {"SOPClassUID": uid.DigitalMammographyXRayImageStorageForProcessing},
        "For Processing",
    ),
    "for processing by intent": ({"PresentationIntentType": "FOR PROCESSING"}, "For Processing"),
    "ultrasound": ({"Modality": "US", "SOPClassUID": uid.UltrasoundImageStorage}, "modality US"),
    "chest capture": ({**SECONDARY_CAPTURE, "Modality": "RG", "ViewPosition": "PA"}, "modality RG"),
    "ML as text": ({"ViewPosition": "ML"}, "view ML"),
    "LM as text": ({"ViewPosition": "LM"}, "view LM "),
    "LMO as text": ({"ViewPosition": "LMO"}, "view LMO"),
    "XCCL as text": ({"ViewPosition": "XCCL"}, "view XCCL"),
    "ML code under MLO text": ({"ViewCodeSequence": [code("R-10224", "SNM3")]}, "view ML"),
    "XCCL code under CC text": ({"ViewPosition": "CC", "ViewCodeSequence": [code("399192008")]}, "view XCCL"),
    "XCCL in the description": ({**NO_VIEW, "SeriesDescription": "L XCCL"}, "view XCCL"),
    "code and text disagree": ({"ViewCodeSequence": [code("399162004")]}, "CC and MLO"),
    "no view": (NO_VIEW, "does not give the view"),
    "no side": (NO_SIDE, "does not give the side"),
    "both sides": ({"ImageLaterality": "B"}, "both breasts"),
    "spot modifier": ({"ViewCodeSequence": [code("399368009", modifier="399055006")]}, "spot"),
    "spot modifier at the top": ({"ViewModifierCodeSequence": [code("R-102D7")]}, "spot"),
    "spot paddle": ({"PaddleDescription": "10CM_SPOT"}, "spot"),
    "magnification modifier": ({"ViewCodeSequence": [code("399368009", modifier="R-102D6")]}, "magnified"),
    "magnification factor": ({"EstimatedRadiographicMagnificationFactor": 1.4}, "magnified"),
    "stereo image type": ({"ImageType": ["ORIGINAL", "PRIMARY", "STEREO_SCOUT"]}, "biopsy"),
    "synthetic biopsy image": ({"ImageType": ["DERIVED", "PRIMARY", "PREFIRE", "GENERATED_2D"]}, "biopsy"),
    "quality control": ({"QualityControlImage": "YES"}, "quality-control"),
    "implant": ({"BreastImplantPresent": "YES"}, "implant"),
    "implant displaced": ({"SeriesDescription": "L MLOID"}, "implant"),
    "contrast": ({"ImageType": ["DERIVED", "PRIMARY", "POST_CONTRAST", "SUBTRACTION"]}, "contrast"),
    "projections": ({"ImageType": ["ORIGINAL", "PRIMARY", "TOMO_PROJ"]}, "projections"),
    "low energy": ({"ImageType": ["DERIVED", "PRIMARY", "", "", "LOW_ENERGY"]}, "contrast"),
    "contrast agent": ({"ContrastBolusAgent": "Iohexol"}, "contrast"),
    "raw radiograph": ({**DX, "SOPClassUID": uid.DigitalXRayImageStorageForProcessing}, "For Processing"),
    "chest radiograph": ({**DX, **NO_VIEW, "BodyPartExamined": "CHEST"}, "modality DX"),
    "knee radiograph": ({**DX, "ViewPosition": "AP"}, "modality DX"),
    "lateral breast radiograph": ({**DX, "ViewPosition": "ML", "BodyPartExamined": "BREAST"}, "view ML"),
    "chest CT": ({"SOPClassUID": uid.CTImageStorage, "Modality": "CT", **NO_VIEW}, "modality CT"),
    "bare header without a view": ({"Modality": None, **NO_VIEW}, "state it in an image table"),
    "no study": ({"StudyInstanceUID": None}, "StudyInstanceUID"),
    "no pixels": ({"PixelData": None}, "damaged"),
    "absurd size": ({"Rows": 60_000, "Columns": 60_000}, "limits"),
}


@pytest.mark.parametrize(("tags", "reason"), SKIPPED.values(), ids=SKIPPED)
def test_skipped_with_its_reason(tmp_path, tags, reason):
    assert reason in described(save(mammogram(**tags), tmp_path / "a.dcm")).reason


READ = {
    "code alone, as in CMMD": ({**NO_VIEW, "ViewCodeSequence": [code("399162004")]}, "L CC"),
    "legacy code": ({**NO_VIEW, "ViewCodeSequence": [code("R-10226", "SNM3")]}, "L MLO"),
    "side inside the view": ({**NO_SIDE, "ViewPosition": "RMLO"}, "R MLO"),
    "side as a word": ({**NO_SIDE, "ViewPosition": "RIGHT CC"}, "R CC"),
    "series laterality": ({**NO_SIDE, "Laterality": "R"}, "R MLO"),
    "image over series": ({"Laterality": "R"}, "L MLO"),
    "description": ({**NO_SIDE, **NO_VIEW, "SeriesDescription": "Screening R_CC"}, "R CC"),
    "anonymised contrast agent": ({"ContrastBolusAgent": "ANONYMIZED"}, "L MLO"),
    "contact magnification": ({"EstimatedRadiographicMagnificationFactor": 1.12}, "L MLO"),
    "nipple in profile": ({"ViewCodeSequence": [code("399368009", modifier="442581004")]}, "L MLO"),
    "ordinary view of a biopsy study": ({"StudyDescription": "STEREO BIOPSY"}, "L MLO"),
}


@pytest.mark.parametrize(("tags", "label"), READ.values(), ids=READ)
def test_side_and_view(tmp_path, tags, label):
    assert described(save(mammogram(**tags), tmp_path / "a.dcm")).label == label


KINDS = {
    "derived is not synthetic": ({"ImageType": ["DERIVED", "PRIMARY"]}, Kind.DIGITAL),
    "computed radiography": (
        {"SOPClassUID": uid.ComputedRadiographyImageStorage, "Modality": "CR"},
        Kind.DIGITAL,
    ),
    "digital radiography": ({**DX, "BodyPartExamined": "BREAST"}, Kind.DIGITAL),
    "mammography class with modality CR": ({"Modality": "CR"}, Kind.DIGITAL),
    "no modality": ({**DX, "Modality": None}, Kind.DIGITAL),
    "no contrast agent": ({"ContrastBolusAgent": "NONE"}, Kind.DIGITAL),
    "generated": ({"ImageType": ["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "GENERATED_2D"]}, Kind.SYNTHETIC),
    "C-View": ({"SeriesDescription": "L MLO C-View"}, Kind.SYNTHETIC),
    "one-frame volume": (
        {"SOPClassUID": uid.BreastTomosynthesisImageStorage, "SeriesDescription": "V-Preview"},
        Kind.SYNTHETIC,
    ),
    "capture with modality MG": (SECONDARY_CAPTURE, Kind.FILM),
    "capture with modality RG": ({**SECONDARY_CAPTURE, "Modality": "RG"}, Kind.FILM),
    "capture with modality OT": (
        {**SECONDARY_CAPTURE, "Modality": "OT", **NO_VIEW, "PatientOrientation": "CC"},
        Kind.FILM,
    ),
}


@pytest.mark.parametrize(("tags", "kind"), KINDS.values(), ids=KINDS)
def test_kind(tmp_path, tags, kind):
    assert described(save(mammogram(**tags), tmp_path / "a.dcm")).kind == kind


def test_hologic_container_is_skipped_even_when_not_quality_control(tmp_path):
    dataset = mammogram(**SECONDARY_CAPTURE)
    dataset.private_block(0x7E01, "HOLOGIC, Inc.", create=True).add_new(0x01, "LO", "x")
    assert "SCO" in described(save(dataset, tmp_path / "a.dcm")).reason


def test_a_volume_has_its_side_in_the_functional_groups(tmp_path):
    groups = [item(FrameAnatomySequence=[item(FrameLaterality="R")])]
    dataset = mammogram([breast()] * 3, ImageLaterality=None, SharedFunctionalGroupsSequence=groups)
    image = described(save(dataset, tmp_path / "a.dcm"))
    assert (image.label, image.kind, image.frames) == ("R MLO", Kind.TOMOSYNTHESIS, 3)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_file_cut_anywhere_is_damaged(tmp_path):
    whole = save(mammogram(), tmp_path / "whole.dcm").read_bytes()
    for length in (*range(0, 800, 7), len(whole) // 2, len(whole) - 100):
        (tmp_path / "cut.dcm").write_bytes(whole[:length])
        result = described(tmp_path / "cut.dcm")
        assert isinstance(result, Skipped)
        assert result.is_damaged, (length, result.reason)
        assert "Error" not in result.reason


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"PixelSpacing": [0.28, 0.22]}, None),
        ({"ImagerPixelSpacing": [0.07, 0.07]}, 0.07 / 1.073),
        ({"ImagerPixelSpacing": [0.07, 0.07], "PixelSpacing": [0.065, 0.065]}, 0.065),
    ],
)
def test_a_pixels_size_is_that_in_the_breast(tmp_path, tags, expected):
    dataset = mammogram(EstimatedRadiographicMagnificationFactor=1.073, **tags)
    assert described(save(dataset, tmp_path / "a.dcm")).pixel_spacing_mm == expected
