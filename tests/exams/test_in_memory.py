import copy
import gc
import pickle
import zlib

import numpy as np
import PIL.Image
import polars as pl
import pytest
from pydicom import uid

from mammocast import MammocastError, inspect
from mammocast.exams.in_memory import ArrayImage
from mammocast.exams.pixels.mammogram import load_mammogram
from mammocast.exams.results_json import packed
from mammocast.scoring.exam import score_exam
from tests.support.brightness import BRIGHTNESS
from tests.support.dicom import breast, encoded, exam_datasets, mammogram, save, save_all


def scores(inputs):
    exams = inspect(inputs).exams
    gc.collect()
    return [[one.score for one in score_exam(exam, [BRIGHTNESS]).images] for exam in exams]


def test_data_sets_score_as_their_files_do_even_mixed_with_paths_and_are_left_unchanged(tmp_path):
    datasets = exam_datasets()
    from_files = scores(save_all(datasets, tmp_path))
    encoded(datasets[0], uid.JPEGLSLossless)
    del datasets[1].file_meta
    before = copy.deepcopy(datasets)
    assert scores(iter([*datasets[:3], tmp_path / "3.dcm"])) == from_files
    assert datasets == before
    assert not hasattr(datasets[1], "file_meta")
    assert scores(datasets[0]) == [from_files[0][:1]]


def test_an_array_scores_as_a_picture_in_a_data_frame_and_a_volume_as_its_dicom_file(tmp_path):
    PIL.Image.fromarray(breast()).save(tmp_path / "a.png")
    row = {"patient_id": "007", "exam_id": "1", "laterality": "L", "view": "MLO"}
    frame = pl.DataFrame([row | {"file_path": str(tmp_path / "a.png")}])
    assert scores(ArrayImage(breast().astype(int), **row)) == scores(frame) != [[]]
    volume = np.stack([breast(seed) for seed in range(3)])
    assert scores(ArrayImage(volume, **row)) == scores(save(mammogram(volume), tmp_path / "a.dcm")) != [[]]


def test_neither_pixels_nor_birth_dates_are_written_with_records_and_results():
    datasets = [
        mammogram(PatientID=f"{n}", StudyInstanceUID=f"1.{n}", PatientBirthDate="19510203") for n in range(60)
    ]
    exams = inspect(datasets).exams
    assert len(pickle.dumps(exams[0])) < 5000
    stored = zlib.decompress(packed(score_exam(exams[0], [BRIGHTNESS])))
    assert (b"dataset 0" in stored, b"1951-02" in stored, len(stored) < 10_000) == (True, False, True)


MISTAKES = {
    "floats": ({"pixels": breast() / 4095}, "whole numbers"),
    "negative values": ({"pixels": breast().astype(int) - 1}, "from -1"),
    "colour": ({"pixels": np.dstack([breast()] * 3)}, "grey picture"),
    "a number as an id": ({"patient_id": 7}, "as text"),
    "another view": ({"view": "ML"}, "CC, MLO"),
}


@pytest.mark.parametrize(("changes", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_wrong_array_is_refused_with_the_remedy(changes, message):
    usual = {"pixels": breast(), "patient_id": "007", "exam_id": "1", "laterality": "left", "view": "mlo"}
    with pytest.raises(MammocastError, match=message):
        ArrayImage(**usual | changes)


def test_a_bare_array_is_told_to_become_a_record():
    with pytest.raises(MammocastError, match="ArrayImage"):
        inspect(breast())


def test_a_column_of_paths_is_a_list_of_inputs(tmp_path):
    paths = [str(path) for path in save_all(exam_datasets(), tmp_path).iterdir()]
    assert scores(pl.Series(paths)) == scores(np.array(paths)) == scores(tmp_path)


def test_a_stated_orientation_turns_a_picture_upright(tmp_path):
    PIL.Image.fromarray(breast().T.copy()).save(tmp_path / "a.png")
    row = {
        "patient_id": "007",
        "exam_id": "1",
        "laterality": "L",
        "view": "MLO",
        "patient_orientation": "FR\\A",
    }
    for given in (
        ArrayImage(breast().T, **row),
        pl.DataFrame([row | {"file_path": str(tmp_path / "a.png")}]),
    ):
        upright = load_mammogram(inspect(given).exams[0].images[0]).picture
        np.testing.assert_allclose(upright, breast() / 4095, atol=1e-6)
