"""`models get gmic`, against a release of our own making on a loopback server, and its detector."""

import hashlib
import os
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
import torch

from mammocast import MammocastError, load_detector, predict
from mammocast.detection.gmic import release as published
from mammocast.detection.gmic.model import framed
from mammocast.errors import ModelUnavailableError
from mammocast.files import sha256_of
from mammocast.models.downloads import ReleasedFile
from mammocast.models.folder import named_models
from mammocast.workflows.install import get_model, import_gmic
from tests.support.dicom import breast, loaded, mammogram, save
from tests.support.engines import PLAIN
from tests.support.gmic_files import fine_breast, random_tensors, save_checkpoint
from tests.support.mirror import mirror
from tests.support.running import mammocast, rows

CHECKPOINT, PICTURE = "models/sample_model_1.p", "sample_data/images/0_L-CC.png"
NYUS = published.RELEASE


@pytest.fixture(scope="module")
def tensors():
    return random_tensors(1)


@pytest.fixture(scope="module")
def site(tensors, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    save_checkpoint(tensors, folder / CHECKPOINT)
    (folder / PICTURE).parent.mkdir(parents=True)
    PIL.Image.fromarray(fine_breast()).save(folder / PICTURE, compress_level=1)
    return folder


@pytest.fixture(scope="module")
def imported(site, tmp_path_factory):
    import_gmic(site / CHECKPOINT, folder := tmp_path_factory.mktemp("imported") / "mine")
    return load_detector(folder, "cpu")


@pytest.fixture(scope="module")
def plain_scores(imported, tmp_path_factory):
    """By torch alone, so that installing also holds the fast path to it."""
    picture = loaded(mammogram(fine_breast(), ViewPosition="CC"), tmp_path_factory.mktemp("demo") / "a.dcm")
    return imported.with_engine(PLAIN).outputs(framed(picture)[1])[0].scores.tolist()


@pytest.fixture
def requested(site, plain_scores, monkeypatch):
    """Makes ours the release, and yields the paths that its server is asked for."""
    png = (site / PICTURE).read_bytes()
    picture = ReleasedFile(PICTURE, git_blob=hashlib.sha1(b"blob %d\0" % len(png) + png).hexdigest())
    checkpoint = ReleasedFile(CHECKPOINT, sha256_of(site / CHECKPOINT))
    with mirror(site, paths := []) as url:
        release = published.Release(url, (checkpoint,), {"L CC": picture}, {"L CC": plain_scores})
        monkeypatch.setattr(published, "RELEASE", release)
        yield paths


def test_it_states_the_licence_downloads_checks_and_installs(requested, plain_scores, tmp_path):
    for side, step in (("L", 1), ("R", -1)):
        pixels = np.pad(fine_breast(), ((0, 20 * (side == "R")), (0, 0)))  # or it would be a copy
        dataset = mammogram(pixels[:, ::step], ViewPosition="CC", ImageLaterality=side)
        save(dataset, tmp_path / "in" / f"{side}.dcm")
    command = "predict", tmp_path / "in", "-o", tmp_path / "out", "--detector", "gmic", "--dicom"
    status, output = mammocast(*command)
    assert (status, "run `mammocast models get gmic`" in output) == (1, True)

    status, output = mammocast("models", "get", "gmic")
    assert (status, requested) == (0, [f"/{PICTURE}", f"/{CHECKPOINT}"])
    assert output.index("Affero") < output.index("100%") < output.index("Installed in")

    assert mammocast(*command).status == 0
    (exam,), (left, right) = (rows(tmp_path / "out" / name) for name in ("exam_scores.csv", "findings.csv"))
    assert float(exam["detection_score"]) == pytest.approx(plain_scores[1], abs=1e-5)
    assert (exam["flagged"], left["marked"], right["marked"]) == ("", "0", "0")
    assert not {"unverified_weights", "unchecked_install"} & set(exam["note_codes"].split(" | "))
    # One breast, seen from either side, has one box in its tissue.
    x0, y0, x1, y1 = (int(float(left[edge])) for edge in ("x0", "y0", "x1", "y1"))
    assert (fine_breast().shape[1] - float(right["x1"]), float(right["y0"])) == (x0, y0)
    assert fine_breast()[y0:y1, x0:x1].any()


def test_a_local_copy_needs_no_network(requested, site):
    get_model("gmic", weights=site)
    assert (requested, "gmic" in named_models()) == ([], True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda ours: {"checkpoints": NYUS.checkpoints[:1]}, "SHA-256 of sample_model_1.p"),
        (lambda ours: {"demo_images": {"L CC": NYUS.demo_images["L CC"]}}, "hash of 0_L-CC.png"),
        (lambda ours: {"demo_scores": {"L CC": np.add(ours.demo_scores["L CC"], (6e-4, 0))}}, "differ from"),
    ],
    ids=["another checkpoint", "another picture", "other scores"],
)
def test_what_is_not_as_published_installs_nothing(requested, change, message, monkeypatch):
    monkeypatch.setattr(published, "RELEASE", replace(published.RELEASE, **change(published.RELEASE)))
    with pytest.raises(ModelUnavailableError, match=message):
        get_model("gmic")
    assert "gmic" not in named_models()


def test_only_the_published_hashes_get_nyus_card(requested, imported, site, tmp_path):
    assert [note.code for note in imported.card.exam_notes] == ["unverified_weights"]
    assert not imported.card.accuracy
    card = import_gmic([site / CHECKPOINT], tmp_path / "released")
    assert [note.code for note in card.exam_notes] == ["unchecked_install"]
    assert (card.accuracy[0].value, card.operating_points) == (0.93, {})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fusion_dnn.bias": torch.zeros(3)}, "shape"),
        ({"fusion_dnn.bias": torch.full([2], torch.nan)}, "not finite"),
        ({"other.weight": torch.zeros(1)}, "no place"),
        ({"epoch": 3}, "plain dictionary"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(tensors, change, message, tmp_path):
    with pytest.raises(MammocastError, match=message):
        import_gmic(save_checkpoint(tensors | change, tmp_path / "a.p"), tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_nothing_in_a_checkpoint_runs(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(MammocastError, match="cannot be a GMIC checkpoint"):
        import_gmic(save_checkpoint({"a": MakesAFolder()}, tmp_path / "a.p"), tmp_path / "model")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(("count", "message"), [(2, "repeats"), (6, "1 to 5")])
def test_checkpoints_are_few_and_distinct(site, count, message, tmp_path):
    status, output = mammocast(
        "models", "import-gmic", *[site / CHECKPOINT] * count, "-o", tmp_path / "model"
    )
    assert (status, message in output) == (2, True)


def test_film_volumes_and_coarse_pictures_are_refused(imported, tmp_path):
    save(mammogram(fine_breast()), tmp_path / "fine.dcm")
    save(mammogram(np.stack([breast()] * 3)), tmp_path / "volume.dcm")
    save(mammogram(breast(1)), tmp_path / "coarse.dcm")
    (table := tmp_path / "images.csv").write_text(
        "patient_id,exam_id,laterality,view,file_path,kind\n"
        "1,1,L,MLO,fine.dcm,film\n1,1,L,MLO,volume.dcm,digital\n1,1,L,MLO,coarse.dcm,digital\n"
    )
    skipped = predict(table, tasks="detection", detector=imported).skipped
    codes = {file.source.path.stem: file.reason.code for file in skipped}
    assert codes == {"fine": "kind_refused", "volume": "kind_refused", "coarse": "too_coarse"}
