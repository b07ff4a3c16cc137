"""Against what GMIC's own software made of NYU's exam 0 with stand-in checkpoints."""

import hashlib
import json
import runpy
from statistics import fmean

import numpy as np
import pytest

from mammocast import inspect, load_detector, predict
from mammocast.detection.gmic.model import GmicDetector, framed
from mammocast.detection.gmic.window import place_window
from mammocast.exams.pixels.mammogram import load_mammogram
from mammocast.workflows.install import import_gmic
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
