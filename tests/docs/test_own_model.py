import json
import tomllib

import pytest

from tests.support.manual import blocks, run_shell_blocks
from tests.support.running import mammocast, rows
from tests.support.service import Served

PAGE = "docs/own-model.md"
(CODE, _), (PROJECT,) = blocks(PAGE, "python"), blocks(PAGE, "toml")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The example's package as pip would install it, and what the page's commands make with it."""
    folder = tmp_path_factory.mktemp("own-model")
    (metadata := folder / "site" / "bright_spot-1.0.dist-info").mkdir(parents=True)
    (folder / "site" / "bright_spot.py").write_text(CODE)
    (metadata / "METADATA").write_text("Name: bright-spot\nVersion: 1.0\n")
    ((group, loaders),) = tomllib.loads(PROJECT)["project"]["entry-points"].items()
    lines = [f"[{group}]", *(f"{name} = {target}" for name, target in loaders.items())]
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    run_shell_blocks(PAGE, folder, PYTHONPATH=str(folder / "site"))
    return folder


def test_it_takes_under_sixty_lines():
    assert len((CODE + PROJECT).splitlines()) < 60


def test_it_is_scored_evaluated_and_calibrated(folder):
    assert {row["marked"] for row in rows(folder / "results" / "findings.csv")} == {"0"}
    metrics = rows(folder / "accuracy" / "metrics.csv")
    auc = next(row for row in metrics if (row["metric"], row["subgroup"]) == ("auc", "all"))
    assert (auc["model"], float(auc["value"]) > 0.5) == ("bright-spot", True)
    assert {row["flagged"] for row in rows(folder / "calibrated" / "exam_scores.csv")} == {"0", "1"}


def test_its_findings_reach_the_report_and_the_dicom_results(folder):
    pages = [page.read_text() for page in folder.glob("calibrated/report_pages/*/index.html")]
    assert all("A toy, not a cancer detector" in page for page in pages)
    assert any("finding marked" in page for page in pages)
    boxes = next(folder.glob("calibrated/dicom_results/*/boxes-1.dcm"))
    assert b"bright-local" in boxes.with_name("cad.dcm").read_bytes()


def test_the_service_gives_the_same_score(folder):
    expected = rows(folder / "calibrated" / "exam_scores.csv")[0]
    options = "--tasks", "detection", "--detector", folder / "bright-local", "--quiet-seconds", 1
    with Served(folder / "service", *options, environment={"PYTHONPATH": str(folder / "site")}) as served:
        served.stow(sorted(folder.glob("export/*0001/*.dcm")))
        (row,) = served.settled(expected["exam_id"])["result"]["exam_scores"]
    assert row["detection_score"] == pytest.approx(float(expected["detection_score"]))


@pytest.mark.parametrize("loader", ["bright-spot", "bright_spot:load", "bright_spot"])
def test_a_folder_alone_imports_no_code(folder, tmp_path, monkeypatch, loader):
    (tmp_path / "bright_spot.py").write_text("raise SystemError('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    card = json.loads((folder / "bright-spot" / "model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(card | {"loader": loader}))
    run = mammocast("predict", folder / "export", "-o", tmp_path / "out", "--detector", tmp_path)
    assert (run.status, "no installed package provides" in run.output) == (1, True)
