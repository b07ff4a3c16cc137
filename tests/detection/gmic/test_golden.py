"""Against what GMIC's own software made of NYU's exam 0 with stand-in checkpoints."""

import hashlib
import json
import runpy
from statistics import fmean

import numpy as np
import pydicom
import pytest

from mammocast import inspect, load_detector, predict
from mammocast.detection.gmic.model import GmicDetector, framed
from mammocast.detection.gmic.window import place_window
from mammocast.exams.pixels.breast import resized
from mammocast.exams.pixels.mammogram import load_mammogram
from mammocast.workflows.install import import_gmic
from tests.support.dicom import loaded, mammogram
from tests.support.outside import shared


@pytest.fixture(scope="module")
def golden():
    return json.loads(shared("gmic/golden.json").read_text())


def checksum(pixels):
    return hashlib.sha256(pixels.astype("<u2").tobytes()).hexdigest()


def test_the_windows_of_the_dicom_files_and_of_nyus_pictures_are_gmics(golden, unpacked):
    for image in inspect(unpacked("exam0.tar.xz")).exams[0].images:
        view = image.label.replace(" ", "-")
        picture, window = framed(load_mammogram(image))
        assert (picture.changes, checksum(window.pixels)) == ((), golden["exam0"][view]["window_sha256"])

        rows, columns = golden["sample_png"][view]["shape"]
        cut = picture.pixels[(image.rows - rows) // 2 :][:rows, :columns]
        window = place_window(cut, image.view, image.laterality == "R")
        assert checksum(window.pixels) == golden["sample_png"][view]["window_sha256"]


def with_noisy_air(pixels):
    return pixels + 100 + np.random.default_rng(0).normal(0, 3, pixels.shape) * (pixels == 0)


@pytest.mark.parametrize(
    ("spacing", "change", "most"), [(0.07, with_noisy_air, 0.02), (0.05, None, 0.04), (0.1, None, 0.07)]
)
def test_noise_and_resampling_hardly_change_the_networks_input(spacing, change, most, unpacked, tmp_path):
    """`most` is in the input's standard deviations. Moving the window by one pixel would change it by 0.1."""
    dataset = pydicom.dcmread(unpacked("exam0.tar.xz") / "L_CC.dcm")
    original, pixels = framed(loaded(dataset, tmp_path / "a.dcm"))[1].standardised(), dataset.pixel_array
    size = (round(side * 0.07 / spacing) for side in pixels.shape)
    changed = np.rint(change(pixels) if change else resized(pixels.astype(np.float32), *size))
    dataset = mammogram(changed.astype(np.uint16), 16, ViewPosition="CC", ImagerPixelSpacing=[spacing] * 2)
    found = framed(loaded(dataset, tmp_path / "b.dcm"))[1].standardised()
    assert min((np.roll(found, rows, axis=0) - original).std() for rows in (-1, 0, 1)) < most


def test_two_networks_give_gmics_outputs_and_their_mean_is_the_score(golden, unpacked, tmp_path, monkeypatch):
    maker = runpy.run_path(str(shared("gmic/make_standin.py")))
    layout, files = (
        json.loads(maker["LAYOUT"].read_text()),
        [tmp_path / f"sample_model_{n}.p" for n in (1, 2)],
    )
    for seed, path in enumerate(files, 1):
        maker["write_checkpoint"](maker["make_arrays"](seed, layout), path)
    assert import_gmic(files, tmp_path / "two").architecture["pooling_shares"] == (0.02, 0.03)

    outputs, run = {}, GmicDetector.outputs
    monkeypatch.setattr(
        GmicDetector,
        "outputs",
        lambda self, window: outputs.setdefault(checksum(window.pixels), run(self, window)),
    )
    detector = load_detector(tmp_path / "two", "cpu")
    (exam,) = predict(unpacked("exam0.tar.xz"), tasks="detection", detector=detector).exams
    assert [note.code for note in exam.notes] == ["unverified_weights"]
    assert len(exam.images) == 4
    saliency = np.load(shared("gmic/golden_saliency.npz"))
    for result in exam.images:
        view = result.image.label.replace(" ", "-")
        expected = golden["exam0"][view]
        assert result.score == pytest.approx(
            fmean(expected[f"seed{n}"]["fusion"][1] for n in (1, 2)), abs=1e-5
        )
        for seed, output in enumerate(outputs[expected["window_sha256"]], 1):
            theirs = expected[f"seed{seed}"]
            assert [*map(list, output.patches)] == theirs["patches"]
            assert output.scores.tolist() == pytest.approx(theirs["fusion"], abs=1e-4)
            assert output.attention.tolist() == pytest.approx(theirs["attention"], abs=1e-4)
            assert np.abs(output.saliency.numpy() - saliency[f"exam0_seed{seed}_{view}"]).max() < 1e-4
