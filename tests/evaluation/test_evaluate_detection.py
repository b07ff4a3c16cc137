import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from mammocast import MammocastError, Options, evaluate_detection
from mammocast.models.card import SUSPICIOUS, OperatingPoint
from tests.support.running import mammocast, rows
from tests.support.simulated import IDS, card, detection_cohort, identities, save, save_run, take

QUICK = Options(resamples=40, by="none")
SCORES = (*IDS, "detection_score", "left_score", "right_score")
OUTCOMES = (*IDS, "cancer")
CASES = detection_cohort(300)


@pytest.fixture
def scores(tmp_path):
    return save(tmp_path / "ours.csv", CASES, SCORES)


@pytest.fixture
def outcomes(tmp_path):
    return save(tmp_path / "outcomes.csv", CASES, OUTCOMES)


def test_one_command_writes_seeded_metrics_figures_and_a_report(tmp_path, browser):
    point = {SUSPICIOUS: OperatingPoint(threshold=0.3, basis="a test")}
    hostile = CASES | {"density": np.where(CASES["density"] == "a", "<b>=1+1</b>", CASES["density"])}
    run = save_run(
        tmp_path / "run", CASES, (*SCORES, "other_score"), card("detection", operating_points=point)
    )
    known = save(tmp_path / "o.csv", hostile, (*OUTCOMES, "laterality", "size_mm", "density", "dataset"))
    call = "evaluate", "detection", run, "--outcomes", known, "--resamples", 40, "-o"
    assert mammocast(*call, tmp_path / "out").status == mammocast(*call, tmp_path / "again").status == 0
    metrics = rows(tmp_path / "out" / "metrics.csv")
    assert metrics == rows(tmp_path / "again" / "metrics.csv")
    assert list(metrics[0])[:7] == ["model", "subgroup", "metric", "value", "low", "high", "n"]
    value = {(row["model"], row["subgroup"], row["metric"]): row["value"] for row in metrics}
    assert len(value) == len(metrics)

    cancer, score = CASES["cancer"] == 1, CASES["detection_score"]
    north, on_its_side = CASES["dataset"] == "north", CASES["left_score"] > CASES["right_score"]
    on_its_side = on_its_side == (CASES["laterality"] == "L")
    cut = np.sort(score[~cancer])[int(np.ceil(0.9 * (~cancer).sum())) - 1]
    area, other = roc_auc_score(cancer, score), roc_auc_score(cancer, CASES["other_score"])
    expected = {
        ("ours", "all", "auc"): area,
        ("ours vs other", "all", "auc_difference"): area - other,
        ("ours", "dataset=north", "auc"): roc_auc_score(cancer[north], score[north]),
        ("ours", "all", "sensitivity"): (score[cancer] >= 0.3).mean(),
        ("ours", "all", "sensitivity_at_specificity_0.9"): (score[cancer] > cut).mean(),
        ("ours", "all", "sensitivity_at_specificity_0.9_by_side"): ((score > cut) & on_its_side)[
            cancer
        ].mean(),
    }
    assert {key: float(value[key]) for key in expected} == pytest.approx(expected, abs=1e-6)
    assert value["ours", "all", "observed_over_expected"] == ""  # suspicion is no probability
    assert ("ours", "all", "auc_size_adjusted") in value

    with browser.new_context() as context:
        page, requests = context.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "out" / "report.html").as_uri())
        assert f"{area:.3f}" in page.locator("#section-2").inner_text()
        assert "<b>=1+1</b>" in page.locator("body").inner_text()
        widths = page.eval_on_selector_all("img", "all => all.map(one => one.naturalWidth)")
    assert len(widths) >= len(list(tmp_path.glob("out/figures/*.svg"))) > 2
    assert all(widths)
    assert len(requests) == 1


def test_exams_that_fail_to_join_are_counted_and_listed(tmp_path):
    scored = take(CASES, slice(10, None))
    scored["detection_score"] = np.where(np.arange(290) < 3, np.nan, scored["detection_score"])
    scores = save(tmp_path / "ours.csv", scored, SCORES)
    outcomes = save(tmp_path / "outcomes.csv", take(CASES, slice(295)), OUTCOMES)
    result = evaluate_detection(scores, outcomes, tmp_path / "out", options=QUICK)
    listed = [(row["exam_id"], row["reason"]) for row in rows(tmp_path / "out" / "left_out.csv")]
    assert listed == [
        *((exam, "no row in the scores of ours") for exam in CASES["exam_id"][:10]),
        *((exam, "no score from ours") for exam in CASES["exam_id"][10:13]),
        *((exam, "not in the outcomes table") for exam in CASES["exam_id"][295:]),
    ]
    assert result.metric("auc").n == 282
    assert [warning.split()[0] for warning in result.warnings] == ["13", "5"]


@pytest.mark.parametrize("ids", [["exam_id"], ["accession_number"], ["patient_id", "exam_date"]], ids=str)
def test_any_identifier_joins_and_row_order_does_not_matter(scores, outcomes, tmp_path, ids):
    shuffled = take(CASES, np.random.default_rng(0).permutation(300))
    other = save(tmp_path / "other.csv", shuffled, (*ids, "cancer"))
    first, second = (evaluate_detection(scores, table, options=QUICK) for table in (outcomes, other))
    assert first.metric("auc") == second.metric("auc")


def test_a_subgroup_without_cancers_is_undefined_and_a_subtype_shares_the_controls(scores, tmp_path):
    cancer = CASES["cancer"] == 1
    site = np.where(~cancer & (np.arange(300) < 40), "van", "hospital")
    outcomes = save(tmp_path / "outcomes.csv", CASES | {"site": site}, (*OUTCOMES, "site", "subtype"))
    result = evaluate_detection(scores, outcomes, options=Options(resamples=40))
    undefined = result.metric("auc", subgroup="site=van")
    assert (undefined.value, "cancer" in undefined.note) == (None, True)
    kept = ~cancer | (CASES["subtype"] == "DCIS")
    dcis = result.metric("auc", subgroup="subtype=DCIS")
    assert (dcis.n, dcis.value) == (
        kept.sum(),
        pytest.approx(roc_auc_score(cancer[kept], CASES["detection_score"][kept])),
    )


def test_only_the_test_split_is_judged_and_a_patient_has_one_split(tmp_path):
    cases = detection_cohort(200, exams_each=2)
    scores = save(tmp_path / "ours.csv", cases, SCORES)

    def judged(split):
        table = save(tmp_path / "outcomes.csv", cases | {"split_group": split}, (*OUTCOMES, "split_group"))
        return evaluate_detection(scores, table, options=QUICK)

    assert judged(np.repeat(["train", "test"], [60, 140])).metric("auc").n == 140
    with pytest.raises(MammocastError, match="P000030"):
        judged(np.repeat(["train", "test"], [61, 139]))


def test_birads_0_is_a_recall_and_not_the_lowest_score(scores, tmp_path):
    birads = np.where(CASES["cancer"] == 1, 0, 2)
    outcomes = save(tmp_path / "outcomes.csv", CASES | {"birads": birads}, (*OUTCOMES, "birads"))
    result = evaluate_detection(scores, outcomes, options=Options(resamples=40, score="birads"))
    assert result.metric("auc", "birads").value == 1


def test_two_scores_for_one_exam_are_refused(outcomes, tmp_path):
    twice = take(CASES, [*range(300), 0])
    twice["detection_score"][-1] = 0.5
    with pytest.raises(MammocastError, match="row 302: detection_score differs from row 2"):
        evaluate_detection(save(tmp_path / "ours.csv", twice, SCORES), outcomes, options=QUICK)


def test_phantom_results_say_so_and_other_files_are_never_replaced(outcomes, tmp_path):
    scores = save(tmp_path / "ours.csv", CASES | {"notes": ["phantom exam"] * 300}, (*SCORES, "notes"))
    evaluate_detection(scores, outcomes, tmp_path / "out", options=QUICK)
    assert all("phantom result" in row["note"] for row in rows(tmp_path / "out" / "metrics.csv"))
    assert "Phantom results" in (tmp_path / "out" / "figures" / "roc.svg").read_text()
    (tmp_path / "out" / "my notes.txt").touch()
    with pytest.raises(MammocastError, match="Choose a new folder"):
        evaluate_detection(scores, outcomes, tmp_path / "out", options=QUICK)


def test_froc_and_the_duke_rule_from_findings_and_boxes(tmp_path):
    """Four volumes with a lesion each. The second finding is in a far slice, the fourth elsewhere."""
    files = [f"images/{number}.dcm" for number in range(4)]
    exams = identities(4) | {"cancer": [1] * 4, "file_path": files, "score": [0.9, 0.8, 0.7, 0.6]}
    run = save_run(tmp_path / "run", exams, (*IDS, "score"), card("detection"))
    save(run / "image_scores.csv", exams, (*IDS[:2], "file_path", "score"))

    def squares(corners):
        return dict(zip(("x0", "y0", "x1", "y1"), np.add.outer([0, 0, 50, 50], corners), strict=True))

    save(run / "findings.csv", exams | squares([100, 100, 110, 900]) | {"frame": [10, 39, 12, 10]})
    truth = {"file_path": files, "frame": [10] * 4, "frame_count": [40] * 4} | squares([100] * 4)
    boxes = save(
        tmp_path / "boxes.csv", truth | {"lesion_type": ["mass"] * 4, "pathology": ["malignant"] * 4}
    )
    result = evaluate_detection(run, save(tmp_path / "o.csv", exams, OUTCOMES), boxes=boxes, options=QUICK)
    assert result.metric("froc_sensitivity_at_0.25").value == 0.75
    assert result.metric("duke_score").value == 0.5
