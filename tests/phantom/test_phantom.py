import numpy as np

from mammocast import inspect
from mammocast.datasets.labelled import read_labelled_images
from mammocast.exams.pixels.mammogram import load_mammogram
from mammocast.exams.reading import read_frames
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


def test_a_lesion_stands_out_in_a_few_slices_and_hides_in_the_synthetic_image(tmp_path):
    run = mammocast("phantom", "-o", tmp_path, "--dbt", "--patients", 3, "--rows", 256, "--slices", 16)
    assert run.status == 0
    kinds = [image.kind for image in inspect(tmp_path).exams[0].images]
    assert sorted(kinds) == ["synthetic"] * 4 + ["tomosynthesis"] * 4

    def contrast(pixels, box):
        x, y = map(round, box.centre)
        return pixels[y - 3 : y + 3, x - 3 : x + 3].mean() - pixels[y - 20 : y + 20, x - 20 : x + 20].mean()

    found = {"own slice": [], "far slices": [], "synthetic": []}
    for image in read_labelled_images([tmp_path])[0]:
        for lesion in image.lesions:
            frames = [frame.stored for frame in read_frames(image.image)]
            if lesion.frame:
                found["own slice"].append(contrast(frames[lesion.frame - 1], lesion.box))
                far = [one for at, one in enumerate(frames, 1) if abs(at - lesion.frame) > 4]
                found["far slices"] += [contrast(one, lesion.box) for one in far]
            else:
                found["synthetic"].append(contrast(frames[0], lesion.box))
    own, far, synthetic = map(np.mean, found.values())
    assert own > 1.8 * synthetic
    assert own > 4 * abs(far)
