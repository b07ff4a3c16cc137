from collections import Counter

import numpy as np
import pytest

from mammocast.datasets.labelled import read_labelled_images
from mammocast.errors import MammocastError
from mammocast.exams.reading import read_frames
from mammocast.workflows.import_cohort import import_cohort
from tests.support.downloads import COLUMNS, ROWS, breast, write_dicom
from tests.support.outside import shared
from tests.support.running import mammocast, rows

LESION = 1000


def write_table(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")


def with_lesion(pixels, x0, y0, x1, y1):
    """Striped, since a flat block would be refused as painted on."""
    pixels[..., y0:y1:2, x0:x1] = LESION
    return pixels


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "download").mkdir()
    return tmp_path / "download"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "cohort"


def link_real_tables(name, folder):
    (folder / "tables").symlink_to(shared(f"data/label-tables/{name}"))


def images_of(out):
    images, skipped = read_labelled_images([out])
    assert not skipped
    return {(one.image.identity.patient_id, one.image.label): one for one in images}


def assert_boxes_are_the_bright_pixels(labelled):
    assert labelled.lesions
    for frame in read_frames(labelled.image):
        boxed = np.zeros((ROWS, COLUMNS), np.uint16)
        for lesion in labelled.lesions:
            if lesion.frame in (None, frame.number):
                with_lesion(boxed, *map(int, lesion.box))
        assert np.array_equal(boxed == LESION, frame.stored == LESION)


def test_cbis_ddsm_real_tables(folder, out):
    link_real_tables("cbis-ddsm", folder)
    scan = "CBIS-DDSM/Mass-Training_P_00001_LEFT_{}/07-20-2016-DDSM-NA-1/1.000000-images-2/1-{}.dcm".format
    for view in ("CC", "MLO"):
        write_dicom(folder / scan(view, 1), with_lesion(breast(), 20, 100, 60, 130))
    write_dicom(folder / scan("CC_1", 1), breast()[90:140, 10:50])  # a crop with the image's proportions
    write_dicom(folder / scan("CC_1", 2), with_lesion(np.zeros((ROWS // 2, COLUMNS // 2)), 10, 50, 30, 65))
    imported = import_cohort("cbis-ddsm", folder, out)

    outcomes = {row["patient_id"]: row for row in rows(out / "outcomes.csv")}
    assert len(outcomes) == 1566
    assert imported.notes[0].startswith("31 patients are in both")
    for path in (folder / "tables").iterdir():
        for row in rows(path):
            outcome = outcomes[row["patient_id"]]
            assert "test" not in path.name or outcome["split_group"] == "test"
            assert row["pathology"] != "MALIGNANT" or outcome["laterality"] in (
                "B",
                row["left or right breast"][0],
            )
    images = images_of(out)
    assert_boxes_are_the_bright_pixels(images["P_00001", "L CC"])
    assert (images["P_00001", "L CC"].pathology, images["P_00001", "L CC"].split) == ("malignant", None)
    assert not images["P_00001", "L MLO"].is_fully_boxed
    assert "no mask" in rows(out / "left_out.csv")[0]["reason"]


@pytest.mark.parametrize(("calcified_copy", "boxes"), [("L", 2), ("R", 0)])
def test_cbis_ddsm_merges_copies_of_a_scan_only_if_they_are_alike(folder, out, calcified_copy, boxes):
    header = "patient_id,left or right breast,image view,abnormality type,pathology,image file path"
    for name, kind, wall in (("mass", "mass", "L"), ("calc", "calcification", calcified_copy)):
        write_table(
            folder / f"{name}_case_description_train_set.csv",
            f"{header},cropped image file path,ROI mask file path",
            f"P_1,LEFT,CC,{kind},BENIGN_WITHOUT_CALLBACK,{name}/1/2/0.dcm,,{name}_1/3/4/0.dcm",
        )
        write_dicom(folder / name / "a" / "b" / "1-1.dcm", breast(wall))
        write_dicom(folder / f"{name}_1" / "a" / "b" / "1-1.dcm", with_lesion(breast() * 0, 5, 5, 9, 9))
    import_cohort("cbis-ddsm", folder, out)
    assert [len(image.lesions) for image in images_of(out).values()] == [boxes]


def test_duke_real_tables(out):
    import_cohort("bcs-dbt", shared("data/label-tables/bcs-dbt"), out)
    outcomes = rows(out / "outcomes.csv")
    assert (len(outcomes), len({row["patient_id"] for row in outcomes})) == (4838, 4362)
    boxes = rows(shared("data/label-tables/bcs-dbt/BCS-DBT boxes-train-v2.csv"))
    cancers = {row["StudyUID"] for row in boxes if row["Class"] == "cancer"}
    assert {row["exam_id"] for row in outcomes if row["cancer"] == "1"} == cancers
    views = Counter(row["pathology"] for row in rows(out / "left_out.csv"))
    assert views == {"normal": 18232, "benign": 716 + 124, "malignant": 76}


@pytest.mark.parametrize(("slices", "is_stored_turned"), [(4, False), (4, True), (5, False)])
def test_duke_boxes_land_on_the_lesion_in_the_stored_frame(folder, out, slices, is_stored_turned):
    key = "DBT-P1,DBT-S1,rmlo1"
    labels = "PatientID,StudyUID,View,Normal,Actionable,Benign,Cancer"
    write_table(folder / "BCS-DBT labels-validation.csv", labels, f"{key},0,0,0,1")
    boxes = "PatientID,StudyUID,View,Subject,Slice,X,Y,Width,Height,Class,AD,VolumeSlices"
    write_table(folder / "BCS-DBT boxes-validation.csv", boxes, f"{key},0,2,170,90,40,25,cancer,1,4")
    write_table(
        folder / "BCS-DBT file-paths-validation.csv",
        "PatientID,StudyUID,View,descriptive_path,classic_path",
        f"{key},DBT/DBT-P1/01-01-2000-DBT-S1-5/20.000000-32/1-1.dcm,DBT/DBT-P1/1.2.3/1.2.4/1-1.dcm",
    )
    volume = np.stack([breast("R")] * slices)
    with_lesion(volume[2], 170, 90, 210, 115)
    path = folder / "manifest/DBT/DBT-P1/01-01-2000-DBT-S1-5/20.000000-NA-32/1-1.dcm"
    write_dicom(path, volume[:, ::-1, ::-1] if is_stored_turned else volume, side="L")
    import_cohort("duke", folder, out)

    labelled = images_of(out)["DBT-P1", "R MLO"]
    if slices == 4:
        assert_boxes_are_the_bright_pixels(labelled)
        assert (labelled.lesions[0].lesion_type, labelled.split) == ("distortion", "dev")
    else:
        assert not labelled.lesions
        assert "5 slices" in rows(out / "left_out.csv")[0]["reason"]


def test_cmmd_real_tables(folder, out):
    link_real_tables("cmmd", folder)
    for number, side in enumerate("LR"):
        write_dicom(
            folder / f"CMMD/D1-0001/study/series/1-{number}.dcm", patient="D1-0001", side=side, view="MLO"
        )
    write_dicom(folder / "CMMD/D1-0002/study/series/1-1.dcm", patient="D1-0003")
    imported = import_cohort("cmmd", folder, out)

    outcomes = rows(out / "outcomes.csv")
    assert len(outcomes) == 1775
    assert sum({"": 0, "B": 2}.get(row["laterality"], 1) for row in outcomes) == 1316
    assert {key: one.pathology for key, one in images_of(out).items()} == {
        ("D1-0001", "L MLO"): None,
        ("D1-0001", "R MLO"): "benign",
    }
    assert any("names patient D1-0003" in image.problem for image in imported.images)


@pytest.mark.parametrize(("as_truth", "pathology", "cancer"), [(False, None, ""), (True, "malignant", "1")])
def test_vindr_calls_birads_cancer_only_when_asked(folder, out, as_truth, pathology, cancer):
    shared_columns = (
        "study_id,series_id,image_id,laterality,view_position,height,width,breast_birads,breast_density"
    )
    left, right = "s,x,a,L,CC,300,240,BI-RADS 4,DENSITY C", "s,x,b,R,CC,300,240,BI-RADS 1,DENSITY C"
    write_table(
        folder / "breast-level_annotations.csv", f"{shared_columns},split", f"{left},test", f"{right},test"
    )
    write_table(
        folder / "finding_annotations.csv",
        f"{shared_columns},finding_categories,finding_birads,xmin,ymin,xmax,ymax,split",
        f"""{left},"['Suspicious Calcification', 'Mass']",BI-RADS 4,-3.5,100,40,130,test""",
        f"{right},['No Finding'],,,,,,test",
    )
    write_dicom(folder / "images/s/a.dicom", with_lesion(breast(), 0, 100, 40, 130))
    write_dicom(folder / "images/s/b.dicom", side="R")
    import_cohort("vindr-mammo", folder, out, birads_as_truth=as_truth)

    images = images_of(out)
    assert_boxes_are_the_bright_pixels(images["s", "L CC"])
    assert images["s", "L CC"].lesions[0].lesion_type == "mass"
    assert [one.pathology for one in images.values()] == [pathology, "normal"]
    assert [(row["cancer"], row["birads"], row["density"]) for row in rows(out / "outcomes.csv")] == [
        (cancer, "4", "c")
    ]


def test_rsna_command(folder, out):
    write_table(
        folder / "train.csv",
        "site_id,patient_id,image_id,laterality,view,age,cancer,biopsy,invasive,BIRADS,implant,density,"
        "machine_id,difficult_negative_case",
        "1,10,1,L,CC,61.0,1,1,1,0.0,0,B,49,False",
        "1,10,2,R,CC,61.0,0,0,0,,0,B,49,False",
        "2,11,3,L,CC,,0,0,0,0.0,0,,29,True",
        "2,11,4,L,ML,,0,0,0,0.0,0,,29,True",
        "2,12,5,L,CC,50,0,0,0,1.0,1,,29,False",
    )
    for name in ("10/1", "10/2", "11/3", "11/4", "12/5"):
        write_dicom(folder / f"train_images/{name}.dcm")
    result = mammocast("cohort", "import", "rsna-2023", folder, "-o", out)
    assert "Left out: 2" in result.output
    assert [one.pathology for one in images_of(out).values()] == ["malignant", "normal", "benign"]
    outcomes = [(row["cancer"], row["laterality"], row["subtype"]) for row in rows(out / "outcomes.csv")]
    assert outcomes == [("1", "L", "invasive"), ("0", "", ""), ("0", "", "")]


def test_embed_is_labelled_by_dates_and_its_regions_are_mirrored_back(folder, out):
    write_table(
        folder / "tables/EMBED_OpenData_clinical.csv",
        "empi_anon,acc_anon,study_date_anon,desc,asses,side,tissueden,path_severity,bside,procdate_anon",
        "1,11,2014-01-12,MG Screening Bilateral,N,,2.0,,,",
        "1,12,2015-02-12,MG Screening Bilateral,N,L,2.0,,,",
        "1,12,2015-02-12,MG Screening Bilateral,A,R,2.0,,,",
        "1,13,2015-02-20,MG Diagnostic Right,S,R,2.0,0.0,R,2015-03-01",
        "2,21,2014-01-12,MG Screening Bilateral,N,,3.0,,,",
        "2,22,2016-01-12,MG Screening Bilateral,B,,3.0,,,",
    )
    metadata = [
        "empi_anon,acc_anon,anon_dicom_path,FinalImageType,ImageLateralityFinal,ViewPosition,ROI_coords"
    ]
    for exam in ("11", "12", "21"):
        for side, view in ("LC", "LM", "RC", "RM"):
            regions = '"((100, 20, 130, 60),)"' if exam + side + view == "12RC" else "()"
            name = f"cohort_1/{exam[0]}/{exam}/{side}{view}.dcm"
            metadata.append(
                f"{exam[0]},{exam},/archive/{name},2D,{side},{'CC' if view == 'C' else 'MLO'},{regions}"
            )
    write_table(folder / "tables/EMBED_OpenData_metadata_reduced.csv", *metadata)
    write_dicom(
        folder / "images/cohort_1/1/12/RC.dcm", with_lesion(breast("R"), 180, 100, 220, 130), side="R"
    )
    write_dicom(folder / "images/cohort_1/1/12/LC.dcm")
    write_dicom(folder / "images/cohort_1/2/21/LC.dcm")
    import_cohort("embed", folder, out)

    images = images_of(out)
    assert [one.pathology for one in images.values()] == [None, "malignant", "normal"]
    assert_boxes_are_the_bright_pixels(images["1", "R CC"])
    columns = ("exam_label", "cancer", "years_to_cancer", "years_to_last_followup", "laterality")
    assert [tuple(row[name] for name in columns) for row in rows(out / "outcomes.csv")] == [
        ("pre-index", "", "1", "1", "R"),
        ("index", "1", "0", "0", "R"),
        ("", "", "", "", ""),
        ("confirmed negative", "0", "", "2", ""),
        ("", "", "", "", ""),
    ]


def test_mistakes(folder, out):
    with pytest.raises(MammocastError, match="Choose one of cbis-ddsm"):
        import_cohort("inbreast", folder, out)
    with pytest.raises(MammocastError, match=r"holds no train\.csv"):
        import_cohort("rsna", folder, out)
    assert not out.exists()
    with pytest.raises(MammocastError, match="already exists"):
        import_cohort("rsna", folder, folder.parent)
