import pytest

from mammocast.cohort.splits import chosen_splits
from mammocast.datasets import followed, labelled
from mammocast.datasets.risk_cohort import read_risk_cohort
from mammocast.errors import MammocastError
from tests.support.cohorts import EXAMS, REGISTRY
from tests.support.downloads import write_dicom

SHARES = {"split": (60, 20, 20)}


def cohort(patients, cancers):
    exams = [f"P{number},e{number},2015-01-01,1" for number in range(patients)]
    return exams, [f"P{number},{'2017-01-01' * (number < cancers)},2021-01-01" for number in range(patients)]


def splits(rows):
    return {row["patient_id"]: row["split_group"] for row in rows.values()}


def test_more_patients_and_diagnoses_move_nobody(build, tmp_path):
    first = splits(build(*cohort(100, 10), rules=SHARES))
    (tmp_path / "outcomes.csv").unlink()
    assert first.items() <= splits(build(*cohort(600, 50), rules=SHARES)).items()


def test_an_earlier_outputs_splits_are_kept_until_other_shares_are_asked_for(build, table):
    table("outcomes.csv", "patient_id,exam_id,split_group", *(f"P{number},e,train" for number in range(30)))
    for _ in range(2):
        rebuilt = splits(build(*cohort(60, 10), rules=SHARES))
        assert {rebuilt[f"P{number}"] for number in range(30)} == {"train"}
        assert set(rebuilt.values()) == {"train", "dev", "test"}
    assert set(splits(build(*cohort(60, 10), rules={"split": (0, 30, 70)})).values()) == {"dev", "test"}


def test_the_registrys_split_counts_and_must_agree(build):
    exams, registry = (
        ["A,a,2015-01-01,1,,", "B,b,2015-01-01,1,,dev"],
        ["A,,2020-01-01,,test", "B,,2020-01-01"],
    )
    headers = f"{EXAMS},split_group", f"{REGISTRY},split_group"
    assert splits(build(exams, registry, headers=headers)) == {"A": "test", "B": "dev"}
    with pytest.raises(MammocastError, match="B is in both dev and test"):
        build(exams, [registry[0], "B,,2020-01-01,,test"], headers=headers)


@pytest.fixture
def training_folder(table, tmp_path):
    """Eight patients, with the splits that are asked for in each table."""

    def write(in_images, in_outcomes):
        images, outcomes = [], []
        for at, patient in enumerate("ABCDEFGH"):
            write_dicom(tmp_path / f"{patient}.dcm", patient=patient, side="L", view="CC")
            pathology = "malignant" if at % 2 else "normal"
            images.append(f"{patient},e{patient},L,CC,{patient}.dcm,{pathology},{in_images.get(patient, '')}")
            outcomes.append(f"{patient},e{patient},{'0' * (at % 2)},6,{in_outcomes.get(patient, '')}")
        table("images.csv", "patient_id,exam_id,laterality,view,file_path,pathology,split_group", *images)
        table(
            "outcomes.csv", "patient_id,exam_id,years_to_cancer,years_to_last_followup,split_group", *outcomes
        )
        return tmp_path

    return write


def detector_splits(folder):
    images = labelled.with_patient_splits(labelled.read_labelled_images(folder)[0], 0.2)
    return {one.image.identity.patient_id: one.split for one in images}


def risk_splits(folder, outcomes=None):
    return {
        one.patient: one.split
        for one in followed.with_patient_splits(read_risk_cohort(folder, outcomes).exams, 0.2)
    }


@pytest.mark.parametrize("read", [detector_splits, risk_splits])
def test_every_tables_split_counts_in_training(training_folder, read):
    found = read(training_folder({"A": "test"}, {"B": "test"}))
    assert {patient for patient, split in found.items() if split == "test"} == {"A", "B"}
    assert {found[patient] for patient in "CEG"} == {found[patient] for patient in "DFH"} == {"train", "dev"}
    with pytest.raises(MammocastError, match="A is in both test and train"):
        read(training_folder({"A": "train"}, {"A": "test"}))


def test_outcomes_that_are_given_and_those_beside_the_table_both_count(training_folder, table):
    folder = training_folder({}, {"A": "test"})
    header = "exam_id,years_to_cancer,years_to_last_followup,split_group"
    found = risk_splits(folder, table("given.csv", header, "eA,,6,", "eB,0,0,test"))
    assert (found["A"], found["B"]) == ("test", "test")


def test_a_public_sets_training_patients_still_give_development_patients(training_folder):
    found = detector_splits(training_folder({"A": "test"}, dict.fromkeys("BCDEFGH", "train") | {"A": "test"}))
    assert set(found.values()) == {"train", "dev", "test"}
    assert all(
        found[patient] == "dev" for patient, split in chosen_splits("BCDEFGH", 0.2).items() if split == "dev"
    )


@pytest.mark.parametrize("read", [detector_splits, risk_splits])
def test_a_split_counts_in_tables_of_boxes_and_risk_factors_and_under_other_headings(
    training_folder, table, read
):
    folder = training_folder({}, {})
    table(
        "risk_factors.csv", "patient_id,weight_kg,Split", "A,60,Test", *(f"{name},70," for name in "BCDEFGH")
    )
    table("boxes.csv", "file_path,x0,y0,x1,y1,lesion_type,pathology,split_group", "B.dcm,1,1,9,9,mass,,test")
    assert {patient for patient, split in read(folder).items() if split == "test"} == {"A", "B"}
