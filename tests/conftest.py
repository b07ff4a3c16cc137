import lzma
import os
import tarfile

import pytest
from hypothesis import settings

from tests.support.outside import program, shared

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test sees, or installs into, the models of whoever runs it."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("XDG_DATA_HOME", str(folder / "data"))
    return folder


@pytest.fixture(scope="session")
def mirai_files(tmp_path_factory):
    from tests.support import mirai_files as made

    folder = tmp_path_factory.mktemp("checkpoints")
    return (
        made.save(made.encoder(), folder / "encoder.p"),
        made.save(made.transformer(), folder / "transformer.p"),
        made.save_calibrator(folder / "calibrator.p"),
    )


@pytest.fixture(scope="session")
def risk_folder(mirai_files, tmp_path_factory):
    """A model with random weights that looks at small pictures, and so is quick."""
    from mammocast.models.card import HIGH_RISK, HIGH_RISK_WITH_FACTORS, OperatingPoint
    from mammocast.models.folder import WEIGHTS_FILE, save_model
    from mammocast.workflows.install import import_mirai

    folder = tmp_path_factory.mktemp("risk")
    card = import_mirai(*mirai_files, folder / "full")
    changes = {
        "name": "small",
        "preprocessing": card.preprocessing | {"rows": 128, "columns": 96},
        "training_devices": ("Selenia",),
        "operating_points": {
            HIGH_RISK: OperatingPoint(threshold=0.026, basis="a test"),
            HIGH_RISK_WITH_FACTORS: OperatingPoint(threshold=0.03, basis="a test"),
        },
    }
    save_model(folder / "small", card.model_copy(update=changes), folder / "full" / WEIGHTS_FILE)
    return folder / "small"


@pytest.fixture(scope="session")
def risk_model(risk_folder):
    from mammocast import load_risk_model

    return load_risk_model(risk_folder, "cpu")


@pytest.fixture(scope="session")
def detector():
    from mammocast import load_detector

    return load_detector(device="cpu")


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    """Unpacks an exam or a checkpoint of ../shared/mirai, once."""
    folder = tmp_path_factory.mktemp("unpacked")

    def unpack(name):
        target = folder / name.removesuffix(".xz").removesuffix(".tar")
        if not target.exists() and ".tar" in name:
            with tarfile.open(shared(f"mirai/{name}")) as archive:
                archive.extractall(folder, filter="data")
        elif not target.exists():
            target.write_bytes(lzma.decompress(shared(f"mirai/{name}").read_bytes()))
        return target

    return unpack


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = program(os.environ.get("CHROMIUM", "chromium"))
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)
