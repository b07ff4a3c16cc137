import os
import pickle

import numpy as np
import pytest
import torch
from torch import nn

from mammocast import MammocastError, load_risk_model
from mammocast.models.checkpoint import read_checkpoint
from mammocast.risk.mirai.calibrator import read_calibrator
from mammocast.risk.settings import Architecture
from mammocast.workflows.install import import_mirai
from tests.support import mirai_files as made


@pytest.fixture
def import_transformer(mirai_files, tmp_path):
    def run(module, zipped=False):
        path = made.save(module, tmp_path / "transformer.p", zipped)
        return import_mirai(mirai_files[0], path, mirai_files[2], tmp_path / "model")

    return run


@pytest.mark.parametrize("zipped", [False, True])
def test_offsets_and_strides_are_honoured(tmp_path, zipped):
    view = torch.arange(60.0).reshape(6, 10)[1::2, 3:7].t()
    checkpoint = read_checkpoint(
        made.save(made.Part(w=nn.Parameter(view)), tmp_path / "a.p", zipped).read_bytes()
    )
    assert checkpoint.tensors(checkpoint.root)["w"].tolist() == view.tolist()


def test_settings_are_read_from_the_file(import_transformer, tmp_path):
    card = import_transformer(
        {"model": made.transformer(64, heads=8, layers=2, pool=made.GlobalAvgPool())}, zipped=True
    )
    factors = ("density", "prior_breast_cancer", "age")
    assert (
        card.architecture
        == Architecture(width=64, heads=8, layers=2, pooling="mean", risk_factors=factors).model_dump()
    )
    assert load_risk_model(tmp_path / "model").architecture.risk_factors == factors


def test_a_fine_tuned_whole_is_given_as_both_files(mirai_files, tmp_path):
    whole = made.save(
        made.Part(image_encoder=made.encoder(), transformer=made.transformer()), tmp_path / "full.p", True
    )
    separate = import_mirai(*mirai_files, tmp_path / "separate")
    assert (
        import_mirai(whole, whole, mirai_files[2], tmp_path / "whole").weights_sha256
        == separate.weights_sha256
    )


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_no_code_runs_and_no_leftovers_are_exported(import_transformer, tmp_path):
    leftovers = {f"HOSPITAL-{index}": np.full(5, index) for index in range(2000)}
    import_transformer(
        made.transformer(hook=MakesAFolder(tmp_path / "ran"), leftovers=leftovers, odd={range(3)})
    )
    assert not (tmp_path / "ran").exists()
    assert [b"HOSPITAL" in path.read_bytes() for path in (tmp_path / "model").iterdir()] == [False, False]


def altered(change):
    module = made.transformer()
    with torch.no_grad():
        change(module)
    return module


MISFITS = {
    "heads disagree": (lambda: made.transformer(num_heads=8), "states 8 heads"),
    "heads unstated": (lambda: made.transformer(num_heads=None), "num_heads"),
    "more layers than stated": (lambda: made.transformer(layers=2, num_layers=1), "no place for"),
    "both sides": (lambda: made.transformer(pred_both_sides=True), "pred_both_sides"),
    "unknown factor": (lambda: made.transformer(risk_factor_keys=["shoe_size"]), "not one of Mirai's"),
    "unknown pooling": (lambda: made.transformer(pool=made.Part()), "pooling"),
    "missing tensor": (lambda: altered(lambda module: delattr(module.pool, "age_fc")), "lacks"),
    "wrong shape": (
        lambda: altered(lambda module: setattr(module.pool, "age_fc", nn.Linear(32, 7))),
        "shape",
    ),
    "not finite": (lambda: altered(lambda module: module.projection_layer.bias.fill_(np.nan)), "not finite"),
    "other hazards": (
        lambda: altered(lambda module: module.prob_of_failure_layer.upper_triagular_mask.fill_(1)),
        "mask",
    ),
    "weights alone": (lambda: made.transformer().state_dict(), "no transformer"),
}


@pytest.mark.parametrize(("make", "message"), MISFITS.values(), ids=MISFITS)
def test_what_does_not_fit_is_refused(import_transformer, tmp_path, make, message):
    with pytest.raises(MammocastError, match=message):
        import_transformer(make())
    assert not (tmp_path / "model").exists()


def test_swapped_and_truncated_files_are_refused(mirai_files, tmp_path):
    encoder, transformer, calibrator = mirai_files
    with pytest.raises(MammocastError, match="the order is encoder, transformer, calibrator"):
        import_mirai(transformer, encoder, calibrator, tmp_path / "model")
    (tmp_path / "cut.p").write_bytes(transformer.read_bytes()[:-50])
    with pytest.raises(MammocastError, match=r"cut\.p cannot be Mirai's transformer: it is damaged"):
        import_mirai(encoder, tmp_path / "cut.p", calibrator, tmp_path / "model")


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
def test_a_calibrator_in_any_pickle_protocol(tmp_path, protocol):
    calibration = read_calibrator(made.save_calibrator(tmp_path / "c.p", protocol).read_bytes())
    assert (calibration.slopes, calibration.intercepts) == ((4,) * 5, (-6, -5.5, -5, -4.5, -4))
