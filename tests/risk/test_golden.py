"""Against Mirai's own outputs, with stand-in weights in the released layout."""

import hashlib
import json

import numpy as np
import pytest
import torch

from mammocast import inspect, load_risk_model, predict
from mammocast.exams.pixels.mammogram import load_mammogram
from mammocast.risk.factors import FACTOR_WIDTHS
from mammocast.risk.mirai.calibrator import read_calibrator
from mammocast.risk.network import Context
from mammocast.workflows.install import import_mirai
from tests.support.outside import shared


def golden(name):
    return json.loads(shared(f"mirai/{name}.json").read_text())


@pytest.fixture(scope="module")
def standin(unpacked, tmp_path_factory):
    folder = tmp_path_factory.mktemp("standin") / "model"
    files = unpacked("standin_encoder.p.xz"), unpacked("standin_transformer.p.xz")
    import_mirai(*files, shared("mirai/standin_calibrator.p"), folder)
    return load_risk_model(folder, "cpu")


@pytest.mark.parametrize(("exam", "outputs"), [("exam0", "golden_exam0"), ("exam_phantom", "golden_phantom")])
def test_pixels_and_risks(standin, unpacked, exam, outputs):
    folder, expected = unpacked(f"{exam}.tar.xz"), golden(outputs)["dcmtk"]
    for image, view in zip(inspect(folder).exams[0].images, expected["views"], strict=True):
        pixels = standin.reader.prepare(load_mammogram(image)).pixels
        unflipped = np.fliplr(pixels) if view["flipped"] else pixels
        assert hashlib.sha256(unflipped.tobytes()).hexdigest() == view["resized"]["sha256"]
    (result,) = predict(folder, tasks="risk", risk_model=standin).exams
    np.testing.assert_allclose(result.risk.by_year, expected["calibrated"], rtol=0, atol=2e-6)
    np.testing.assert_allclose(result.risk.exam_vector, expected["exam_vector"], atol=1e-4)
    assert any("unverified weights" in note for note in result.notes)


def test_given_and_partly_given_risk_factors(standin):
    outputs = golden("golden_exam0")
    vector = torch.tensor([outputs["pydicom_given_risk_factors"]["vector"]], dtype=torch.float32)
    blocks = dict(zip(FACTOR_WIDTHS, vector.split(list(FACTOR_WIDTHS.values()), dim=1), strict=True))
    features = torch.tensor([[outputs["pydicom"]["features"]]])
    for known, expected in (
        ([True] * len(blocks), outputs["pydicom_given_risk_factors"]),
        (
            [bool(block.any()) for block in blocks.values()],
            outputs["pydicom_variants"]["given_where_block_nonzero_else_predicted"],
        ),
    ):
        context = Context(torch.tensor([[0]]), vector, torch.tensor([known]))
        logits = standin._network.aggregator(features, context).logits[0]
        np.testing.assert_allclose(logits, expected["logits"], atol=2e-5)


@pytest.mark.parametrize(
    ("file", "table"),
    [
        ("standin_calibrator.p", "released_2022_table"),
        ("standin_calibrator_sklearn.p", "standin_sklearn_table"),
    ],
)
def test_calibrators(file, table):
    calibration, expected = read_calibrator(shared(f"mirai/{file}").read_bytes()), golden("calibrator")[table]
    risks = calibration.apply(np.array(expected["raw"])[:, None])
    np.testing.assert_allclose(risks, np.maximum.accumulate(expected["risk"], axis=1), rtol=1e-12)
