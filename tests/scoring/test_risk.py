import numpy as np
import PIL.Image
import pytest
from pydicom import uid

from mammocast import MammocastError, load_risk_model, predict
from mammocast.models.folder import WEIGHTS_FILE, save_model
from mammocast.phantom.cohort import write_cohort
from tests.support.dicom import FOUR_VIEWS, breast, mammogram, save, write_exam
from tests.support.turning import turned


@pytest.fixture
def score(risk_model):
    return lambda inputs, **options: predict(inputs, tasks="risk", risk_model=risk_model, **options).exams[0]


@pytest.fixture
def exam(tmp_path):
    return write_exam(tmp_path / "exam", AcquisitionTime="100000", ManufacturerModelName="Selenia Dimensions")


def test_five_rising_risks_and_only_the_expected_notes(score, exam):
    result = score(exam)
    assert len(result.risk.by_year) == 5
    assert 0 < result.risk.by_year[0] < result.risk.by_year[4] < 1
    assert [note.split(":")[0] for note in result.notes] == [
        "risk factors predicted from the images",
        "unverified weights",
    ]


@pytest.mark.parametrize("name", ["A.dcm", "Z.dcm"])
def test_the_latest_exposure_is_used_whatever_the_file_order(score, exam, name):
    alone = score(exam).risk
    save(mammogram(breast(9), AcquisitionTime="095959"), exam / name)
    assert score(exam).risk == alone
    save(mammogram(breast(9), AcquisitionTime="100001"), exam / name)
    later = score(exam)
    assert later.risk != alone
    assert [file.source.path.name for file in later.skipped] == ["L_MLO.dcm"]


def test_tied_exposures_are_settled_by_uid(score, exam):
    risks = []
    for first, second in ("AZ", "ZA"):
        save(mammogram(breast(8), AcquisitionTime="11", SOPInstanceUID="1.1"), exam / first)
        save(mammogram(breast(9), AcquisitionTime="11", SOPInstanceUID="1.2"), exam / second)
        risks.append(score(exam).risk.by_year)
    assert risks[0] == risks[1]


def test_a_blank_latest_exposure_falls_back_to_the_one_before(score, exam):
    alone = score(exam).risk
    save(mammogram(breast() * 0, AcquisitionTime="12"), exam / "blank.dcm")
    assert score(exam).risk == alone


def test_synthetic_2d_is_used_only_where_the_digital_view_is_absent(score, exam):
    alone = score(exam).risk
    save(mammogram(breast(9), AcquisitionTime="12", SeriesDescription="L MLO C-View"), exam / "synthetic.dcm")
    assert score(exam).risk == alone
    (exam / "L_MLO.dcm").unlink()
    assert any("synthetic 2D for L MLO" in note for note in score(exam).notes)


def test_a_turned_negative_gives_the_same_risk(score, exam):
    alone = score(exam).risk
    pixels, tag = turned(4095 - breast(1), ("A", "FR"), (True, True, True))
    save(
        mammogram(pixels, PatientOrientation=tag, PhotometricInterpretation="MONOCHROME1"), exam / "L_MLO.dcm"
    )
    assert score(exam).risk.by_year == pytest.approx(alone.by_year, abs=1e-5)


def test_a_missing_view_is_named_and_detection_still_runs(detector, risk_model, exam):
    (exam / "R_CC.dcm").unlink()
    (result,) = predict(exam, detector=detector, risk_model=risk_model).exams
    assert result.risk is None
    assert result.notes[-1].endswith("missing R CC")
    assert result.detection_score > 0


def test_film_is_refused(score, tmp_path):
    result = score(write_exam(tmp_path, SOPClassUID=uid.SecondaryCaptureImageStorage))
    assert result.risk is None
    assert "does not take film" in result.notes[0]


@pytest.mark.parametrize(
    ("convert", "refusal"),
    [
        (lambda pixels: pixels << 4, None),
        (lambda pixels: pixels, "full range"),
        (lambda pixels: (pixels >> 4).astype(np.uint8), "8-bit"),
    ],
)
def test_only_full_range_16_bit_pictures_are_taken(score, tmp_path, convert, refusal):
    lines = ["patient_id,exam_id,laterality,view,file_path"]
    for seed, (side, view) in enumerate(FOUR_VIEWS):
        PIL.Image.fromarray(convert(breast(seed, view))).save(tmp_path / f"{side}{view}.png")
        lines.append(f"1,1,{side},{view},{side}{view}.png")
    (tmp_path / "images.csv").write_text("\n".join(lines))
    result = score(tmp_path / "images.csv")
    assert (result.risk is None) == bool(refusal)
    assert not refusal or refusal in result.notes[0]


def test_an_unfamiliar_device_gets_a_note(score, tmp_path):
    result = score(write_exam(tmp_path, ManufacturerModelName="Senographe"))
    assert any("device (Senographe) is unlike" in note for note in result.notes)


def test_given_risk_factors_change_the_risk_and_so_does_a_known_no(score, exam, tmp_path):
    table = tmp_path / "factors.csv"
    risks = {score(exam).risk.by_year}
    for answer in ("yes", "no"):
        table.write_text(f"patient_id,prior_breast_cancer\n007,{answer}")
        result = score(exam, risk_factors=table)
        risks.add(result.risk.by_year)
        assert result.notes[0] == "1 of 3 risk factors given, the rest predicted from the images"
    assert len(risks) == 3


def test_a_risk_factor_table_that_matches_nothing_is_an_error(score, exam, tmp_path):
    (tmp_path / "factors.csv").write_text("patient_id,age\n7,50")
    with pytest.raises(MammocastError, match="leading zeros"):
        score(exam, risk_factors=tmp_path / "factors.csv")


def test_a_model_trained_on_phantoms_scores_phantoms_alone(risk_folder, risk_model, exam, tmp_path):
    card = risk_model.card.model_copy(update={"trained_on_phantoms": True})
    save_model(tmp_path / "model", card, risk_folder / WEIGHTS_FILE)
    write_cohort(tmp_path / "phantoms", 1, rows=256)
    real, phantom = predict(
        [exam, tmp_path / "phantoms"], tasks="risk", risk_model=load_risk_model(tmp_path / "model")
    ).exams
    assert real.risk is None
    assert "refuses real exams" in real.notes[0]
    assert phantom.risk
    assert "phantom exam" in phantom.notes
