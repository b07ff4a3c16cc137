import shutil

import pytest

from mammocast.models.folder import BUNDLED_MODELS, WEIGHTS_FILE
from mammocast.nn.inference.fast.maps import CompactMaps
from mammocast.version import __version__
from tests.support.running import mammocast


@pytest.fixture(autouse=True)
def _no_installed_models(monkeypatch, tmp_path):
    monkeypatch.setattr("mammocast.models.folder.installed_models_folder", lambda: tmp_path)


def test_a_sound_machine_is_described():
    status, output = mammocast("doctor", "--device", "cpu")
    assert status == 0, output
    for fact in (f"mammocast {__version__}", "Vector instructions", "starter (detection)", "five-year risk"):
        assert fact in output


def test_wrong_arithmetic_and_a_damaged_model_are_both_reported(monkeypatch, tmp_path):
    shutil.copytree(BUNDLED_MODELS / "phantom-risk", tmp_path / "mine")
    (tmp_path / "mine" / WEIGHTS_FILE).write_bytes(b"cut short")
    dense = CompactMaps.dense
    monkeypatch.setattr(CompactMaps, "dense", lambda maps: 1.01 * dense(maps))
    status, output = mammocast("doctor", "--device", "cpu")
    assert status == 1
    assert "The model mine cannot be used" in output
    assert "Do not score patients" in output
