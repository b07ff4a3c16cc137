import subprocess

import highdicom
import numpy as np
import PIL.Image
import pydicom
import pytest

from mammocast import inspect, predict
from tests.support.brightness import BRIGHTNESS
from tests.support.dicom import breast, item, mammogram, save, write_exam
from tests.support.outside import program, shared


def objects_in(out):
    return {path.stem: pydicom.dcmread(path) for path in sorted(out.glob("dicom_results/*/*.dcm"))}


@pytest.fixture(scope="module")
def scored(risk_model, tmp_path_factory):
    """Four views, a volume and a blank image."""
    folder = tmp_path_factory.mktemp("dicom")
    names = {"SpecificCharacterSet": "ISO_IR 100", "PatientName": "Müller^Änne", "StudyID": "1"}
    write_exam(folder / "in", **names)
    volume = np.stack([breast(seed) for seed in range(3)])
    tomosynthesis = {"SOPClassUID": pydicom.uid.BreastTomosynthesisImageStorage}
    save(mammogram(volume, **names | tomosynthesis), folder / "in" / "volume.dcm")
    save(mammogram(0 * breast(), ViewPosition="CC", **names), folder / "in" / "blank.dcm")
    options = {"detector": BRIGHTNESS, "risk_model": risk_model, "dicom": True, "report": False}
    return predict(folder / "in", folder / "out", **options).exams[0], folder / "out"


def marks_of(exam):
    return [(one.image, finding) for one in exam.images for finding in one.findings if finding.marked]


def rows_of(parent):
    return [
        (
            one.RelationshipType,
            one.get("ValueType"),
            one.ConceptNameCodeSequence[0].CodeValue if "ConceptNameCodeSequence" in one else None,
        )
        for one in parent.get("ContentSequence", [])
    ]


def require_valid(out):
    for path in out.glob("dicom_results/*/*.dcm"):
        said = subprocess.run(
            [program("dciodvfy"), path], capture_output=True, text=True, errors="replace"
        ).stderr
        assert ("Error" in said, bool(said)) == (False, True), said
        if path.stem in ("cad", "measurements"):
            assert (
                b"E: "
                not in subprocess.run([program("dsrdump"), path], capture_output=True, check=True).stderr
            )


def test_the_objects_are_valid_join_the_study_say_research_and_are_no_input(scored):
    _, out = scored
    require_valid(out)
    objects = objects_in(out)
    assert set(objects) == {"cad", "measurements", "summary", *(f"boxes-{number}" for number in range(1, 6))}
    for one in objects.values():
        assert (one.StudyInstanceUID, one.PatientID, one.PatientName) == ("1.2.3", "007", "Müller^Änne")
        assert (one.ContentQualification, one.SeriesDescription.split()[0]) == ("RESEARCH", "RESEARCH")
    assert len({one.SOPInstanceUID for one in objects.values()}) == len(objects)
    again = inspect(out / "dicom_results")
    assert (len(again.exams), {file.reason for file in again.skipped}) == (
        0,
        {"a result of mammocast, not a mammogram"},
    )


def test_the_cad_report_has_every_row_of_its_template(scored):
    exam, out = scored
    report = objects_in(out)["cad"]
    assert (
        report.ConceptNameCodeSequence[0].CodeValue,
        report.ContentTemplateSequence[0].TemplateIdentifier,
    ) == ("111036", "4000")
    assert rows_of(report) == [
        ("HAS CONCEPT MOD", "CODE", "121049"),
        ("CONTAINS", "CONTAINER", "111028"),
        *(("CONTAINS", "CODE", code) for code in ("111017", "111064", "111065")),
    ]
    _, library, summary, detections, analyses = report.ContentSequence
    # The blank image failed.
    assert [one.ConceptCodeSequence[0].CodeValue for one in (summary, detections, analyses)] == [
        "111244",
        "111223",
        "111225",
    ]
    algorithm = [("HAS PROPERTIES", "TEXT", "111001"), ("HAS PROPERTIES", "TEXT", "111003")]
    assert rows_of(detections) == [("INFERRED FROM", "CONTAINER", code) for code in ("111063", "111025")]
    for outcome, images in zip(detections.ContentSequence, (5, 1), strict=True):
        assert rows_of(outcome) == [("CONTAINS", "CODE", "111022")]
        assert rows_of(outcome.ContentSequence[0]) == [*algorithm, *[("HAS PROPERTIES", None, None)] * images]

    intent = ("HAS CONCEPT MOD", "CODE", "111056")
    impressions = [one for one in summary.ContentSequence if one.RelationshipType == "INFERRED FROM"]
    for impression, (image, finding) in zip(impressions, marks_of(exam), strict=True):
        body = [("CONTAINS", "TEXT", code) for code in ("111033", "111001", "111003")]
        assert rows_of(impression) == [intent, *body, ("CONTAINS", "CODE", "111059")]
        single = impression.ContentSequence[-1]
        tracking = [("HAS OBS CONTEXT", "TEXT", "112039"), ("HAS OBS CONTEXT", "UIDREF", "112040")]
        geometry = [("HAS PROPERTIES", "SCOORD", code) for code in ("111010", "111041")]
        assert rows_of(single) == [
            intent,
            *tracking,
            *algorithm,
            ("HAS PROPERTIES", "NUM", "111012"),
            *geometry,
        ]
        centre, outline = single.ContentSequence[-2:]
        assert centre.GraphicData == pytest.approx(finding.box.centre, abs=0.1)
        assert outline.GraphicData[:2] + outline.GraphicData[4:6] == pytest.approx(finding.box, abs=0.1)
        *position, entry = centre.ContentSequence[0].ReferencedContentItemIdentifier
        (source,) = library.ContentSequence[entry - 1].ReferencedSOPSequence
        frame = finding.frame if image.frames > 1 else None
        assert (position, source.ReferencedSOPInstanceUID, source.get("ReferencedFrameNumber")) == (
            [1, 2],
            image.instance_uid,
            frame,
        )
        side = library.ContentSequence[entry - 1].ContentSequence[0].ConceptCodeSequence[0].CodeMeaning
        assert side.lower() == f"{image.laterality.word} breast"
    assert "111047" not in {element.value for element in report.iterall() if element.keyword == "CodeValue"}
    (evidence,) = report.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence
    assert len(evidence.ReferencedSOPSequence) == 6


def test_the_measurement_report_holds_findings_and_risk_as_ohif_needs_them(scored):
    exam, out = scored
    (path,) = out.glob("dicom_results/*/measurements.dcm")
    content = highdicom.sr.srread(path).content
    for group, (image, finding) in zip(
        content.get_planar_roi_measurement_groups(), marks_of(exam), strict=True
    ):
        assert group.roi.value[[0, 2]].ravel() == pytest.approx(finding.box, abs=0.1)
        assert group.roi.ContentSequence[0].referenced_sop_instance_uid == image.instance_uid
        assert group.get_measurements()[0].value == pytest.approx(finding.score, abs=1e-4)
    detection, risk = (
        [one.value for one in group.get_measurements()] for group in content.get_image_measurement_groups()
    )
    assert detection == pytest.approx([exam.detection_score, exam.right_score, exam.left_score], abs=1e-4)
    assert risk == pytest.approx([100 * one for one in exam.risk.by_year], abs=1e-4)

    library, measurements, _ = (
        one for one in pydicom.dcmread(path).ContentSequence if one.RelationshipType == "CONTAINS"
    )
    assert rows_of(library) == [("CONTAINS", "CONTAINER", "126200")]
    for group in measurements.ContentSequence[-2:]:
        assert ("HAS OBS CONTEXT", "UIDREF", "112040") in rows_of(group)
        for number in (one for one in group.ContentSequence if one.ValueType == "NUM"):
            assert [row[:2] for row in rows_of(number)] == [("INFERRED FROM", "SCOORD")]


def test_each_box_is_on_its_image_and_frame(scored):
    exam, out = scored
    drawn = {
        (
            source.ReferencedSOPInstanceUID,
            source.get("ReferencedFrameNumber", 1),
            *np.round(corners[:2] + corners[4:6]),
        )
        for name, state in objects_in(out).items()
        for annotation in state.get("GraphicAnnotationSequence", [])
        for source, corners in [
            (annotation.ReferencedImageSequence[0], annotation.GraphicObjectSequence[0].GraphicData)
        ]
    }
    assert drawn == {
        (image.instance_uid, one.frame, *np.round(np.round(one.box, 1))) for image, one in marks_of(exam)
    }


@pytest.mark.parametrize(
    "tags",
    [
        {},
        {"PhotometricInterpretation": "MONOCHROME1", "WindowCenter": 2048, "WindowWidth": 4096},
        {"PhotometricInterpretation": "MONOCHROME1", "PresentationLUTShape": "IDENTITY"},
        {"RescaleSlope": 2, "RescaleIntercept": -100, "WindowCenter": 4000, "WindowWidth": 8190},
        {
            "VOILUTSequence": [
                item(LUTDescriptor=[4096, 0, 12], LUTData=np.arange(4096, dtype="<u2").tobytes())
            ]
        },
    ],
    ids=["no window", "inverted", "tags in conflict", "rescaled", "table"],
)
def test_dcmtk_shows_the_breast_bright_through_the_presentation_state(tags, tmp_path):
    stored = 4095 - breast() if tags.get("PhotometricInterpretation") else breast()
    source = save(mammogram(stored, **tags), tmp_path / "a.dcm")
    predict(source, tmp_path / "out", tasks="detection", detector=BRIGHTNESS, dicom=True, report=False)
    (state,) = tmp_path.glob("out/dicom_results/*/boxes-1.dcm")
    subprocess.run([program("dcmp2pgm"), "-p", state, source, tmp_path / "shown.pgm"], check=True)
    expected = breast() / (
        4095 if (len(tags) > 1 and "WindowWidth" in tags) or "VOILUTSequence" in tags else breast().max()
    )
    assert np.abs(np.asarray(PIL.Image.open(tmp_path / "shown.pgm")) / 255 - expected).max() < 0.02


def test_the_same_result_keeps_its_uids_and_a_new_one_cites_it(risk_model, tmp_path):
    def run(out="out"):
        predict(tmp_path / "in", tmp_path / out, tasks="risk", risk_model=risk_model, dicom=True)
        return objects_in(tmp_path / out)

    write_exam(tmp_path / "in")
    first = run()
    (tmp_path / "in" / "L_CC.dcm").touch()
    assert run() == first
    assert [one.SOPInstanceUID for one in run("elsewhere").values()] == [
        one.SOPInstanceUID for one in first.values()
    ]

    save(mammogram(breast(8), AcquisitionTime="2300"), tmp_path / "in" / "repeat.dcm")
    second = run()
    (series,) = second["measurements"].PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    cited = [*series.ReferencedSOPSequence, *second["summary"].ReferencedInstanceSequence]
    assert [one.ReferencedSOPInstanceUID for one in cited] == [one.SOPInstanceUID for one in first.values()]
    assert not {one.SeriesInstanceUID for one in first.values()} & {
        one.SeriesInstanceUID for one in second.values()
    }
    require_valid(tmp_path / "out")


def test_objects_that_could_not_name_their_images_are_not_written(risk_model, tmp_path):
    write_exam(tmp_path / "in", SOPInstanceUID="1.1")
    (exam,) = predict(
        tmp_path / "in", tmp_path / "out", tasks="risk", risk_model=risk_model, dicom=True
    ).exams
    assert (exam.notes[-1], objects_in(tmp_path / "out")) == (
        "no DICOM results: several of its images have one SOPInstanceUID",
        {},
    )
    assert exam.risk


def test_a_real_image_with_a_table_and_a_false_birth_date_gives_valid_objects(tmp_path):
    predict(
        shared("dicom/ge-essential-rmlo.dcm"), tmp_path, tasks="detection", detector=BRIGHTNESS, dicom=True
    )
    assert len(objects_in(tmp_path)) == 4
    require_valid(tmp_path)
