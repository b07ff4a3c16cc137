import numpy as np

from mammocast import inspect
from mammocast.cohort.labelled import read_labelled_images
from mammocast.exams.mammogram import load_mammogram
from mammocast.phantom.cohort import write_cohort
from tests.support.running import mammocast, rows


def test_four_marked_views_with_the_lesions_where_the_table_says(tmp_path):
    assert mammocast("phantom", "-o", tmp_path, "--patients", 4, "--rows", 400).status == 0
    assert [row["cancer"] for row in rows(tmp_path / "outcomes.csv")] == ["1", "0", "1", "0"]
    exams = inspect(tmp_path).exams
    assert [[image.label for image in exam.images] for exam in exams] == [
        ["L CC", "L MLO", "R CC", "R MLO"]
    ] * 4
    labelled, skipped = read_labelled_images([tmp_path])
    assert (sum(image.is_malignant for image in labelled), skipped) == (4, [])
    for image in labelled:
        mammogram = load_mammogram(image.image)
        assert image.image.is_phantom
        assert mammogram.orientation.mirror == (image.image.laterality == "R")
        for lesion in image.lesions:
            x, y = map(round, lesion.box.centre)
            stored = mammogram.frame.stored
            assert stored[y - 4 : y + 4, x - 4 : x + 4].mean() > 1.15 * np.median(stored[stored > 0])


def test_a_seed_gives_the_same_bytes_and_another_seed_does_not(tmp_path):
    def files(name, seed):
        write_cohort(tmp_path / name, 1, seed=seed, rows=256)
        return {path.read_bytes() for path in (tmp_path / name).rglob("*.dcm")}

    first = files("first", 1)
    assert len(first) == 4
    assert first == files("again", 1)
    assert not first & files("other", 2)
