import csv
from collections import Counter

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from mammocast.cli.evaluate import app
from mammocast.errors import MammocastError
from mammocast.evaluation.options import Options
from mammocast.workflows.evaluate_workflow import evaluate_workflow
from tests.support.programme import case_cohort, outcomes_of, readings_of, scores_of, simulated_programme

SHARES = {"rule_out": 0.6, "single_read": 0.9, "second_reader": 0.1, "safety_net": 0.02}


def replay(screens, *extra, readings=None, **options):
    """`extra` are further columns of the outcomes."""
    readings = readings_of(screens) if readings is None else readings
    chosen = Options(**SHARES | options)
    return evaluate_workflow(
        scores_of(screens), outcomes_of(screens, *extra), readings=readings, options=chosen
    )


def by_hand(pathway, screen, threshold):
    """One screen's reads, arbitrations and recall, straight from the pathway's description."""
    first, second, is_high = screen["first"], screen["second"], screen["detection_score"] >= threshold
    if pathway == "rule_out" and not is_high:
        return 0, 0, False
    if pathway == "single_read" and not is_high:
        return 1, 0, first
    if pathway == "second_reader":
        return (1, 0, first) if is_high == first else (1, 1, screen["third"] if first != second else second)
    return 2, int(first != second), screen["recalled"] == 1 or (pathway == "safety_net" and is_high)


def totals_by_hand(pathway, screens, threshold):
    totals = Counter()
    for screen in screens.iter_rows(named=True):
        reads, arbitrations, recalled = by_hand(pathway, screen, threshold)
        counts = {"reads": reads, "arbitrations": arbitrations, "recalls": recalled}
        counts["cancers_recalled"] = screen["cancer"] and recalled
        if pathway != "as_read":
            counts["screen_detected_lost"] = screen["cancer"] and screen["recalled"] and not recalled
            counts["interval_cancers_flagged"] = screen["cancer"] and recalled and not screen["recalled"]
        totals.update({name: count * screen.get("weight", 1) for name, count in counts.items()})
    return totals


def value(result, name):
    return result.metric(name).value


def assumptions(result):
    return " ".join(next(section for section in result.sections if "assumes" in section.title).blocks)


@pytest.fixture(scope="module")
def replayed(screens):
    return replay(screens)


@pytest.mark.parametrize("is_weighted", [False, True], ids=["all screens", "case-cohort"])
def test_every_pathway_agrees_with_a_replay_by_hand(screens, replayed, is_weighted):
    result = replayed
    if is_weighted:
        screens = case_cohort(screens, 0.3)
        result = replay(screens, "weight", weight="weight")
    for name, count in totals_by_hand("as_read", screens, 0).items():
        assert value(result, f"as_read_{name}") == pytest.approx(count)
    for pathway, share in SHARES.items():
        prefix = f"{pathway}_{share}_"
        assert share - 0.002 < value(result, prefix + "share_selected") <= share
        expected = totals_by_hand(pathway, screens, value(result, prefix + "threshold"))
        assert {name: value(result, prefix + name) for name in expected} == pytest.approx(expected)
        change = expected["cancers_recalled"] / value(result, "as_read_cancers_recalled") - 1
        assert value(result, prefix + "cancers_recalled_change") == pytest.approx(change)


def test_all_screens_has_the_radiologists_audit_and_ai_at_their_recall_rate(screens, replayed):
    recalled, cancer = screens["recalled"].to_numpy() == 1, screens["cancer"].to_numpy() == 1
    flagged = screens["detection_score"].rank(descending=True).to_numpy() <= recalled.sum()
    for prefix, calls in (("", recalled), ("radiologists_recall_rate_", flagged)):
        names = ("recall_rate", "cancers_per_1000", "ppv", "interval_cancers_per_1000")
        expected = (
            calls.mean(),
            1000 * (calls & cancer).mean(),
            cancer[calls].mean(),
            1000 * (~calls & cancer).mean(),
        )
        assert [value(replayed, prefix + name) for name in names] == pytest.approx(expected)
    gain = 1000 * ((flagged & cancer).mean() - (recalled & cancer).mean())
    assert value(replayed, "radiologists_recall_rate_cancers_per_1000_difference") == pytest.approx(gain)


def test_an_arbiter_who_sides_with_ai_bounds_the_second_reader(screens, replayed):
    flagged = pl.col("detection_score") >= value(replayed, "second_reader_0.1_threshold")
    overruled = screens.filter(flagged & ~pl.col("first") & ~pl.col("second"))["cancer"].sum()
    assert overruled > 0
    name = "second_reader_0.1_{}interval_cancers_flagged"
    assert value(replayed, name.format("arbiter_sides_with_ai_")) == pytest.approx(
        value(replayed, name.format("")) + overruled
    )


def test_losing_no_cancer_among_few_does_not_show_non_inferiority(screens):
    few = screens.head(600)
    strict, lenient = (replay(few, rule_out=0.05, margin=margin) for margin in (0.05, 0.5))
    change = strict.metric("rule_out_0.05_cancers_recalled_change")
    assert (change.value, change.high) == (0, 0)
    assert change.low < -0.05
    assert "not shown to be non-inferior" in strict.findings[1]
    assert "It is non-inferior" in lenient.findings[1]


def test_thresholds_come_from_the_dev_split(screens):
    is_dev = pl.col("woman") % 3 == 0
    split = screens.with_columns(split_group=pl.when(is_dev).then(pl.lit("dev")).otherwise(pl.lit("test")))
    result, dev_scores = replay(split, "split_group"), np.sort(screens.filter(is_dev)["detection_score"])
    assert value(result, "rule_out_0.6_threshold") == dev_scores[int(0.6 * len(dev_scores))]
    assert value(result, "as_read_reads") == 2 * len(screens.filter(~is_dev))


def test_without_readings_only_the_pathways_that_need_none_are_replayed(screens, replayed):
    result = evaluate_workflow(scores_of(screens), outcomes_of(screens), options=Options(**SHARES))
    for name in ("rule_out_0.6_recalls", "safety_net_0.02_cancers_recalled"):
        assert value(result, name) == value(replayed, name)
    assert not [metric for metric in result.metrics if metric.metric.startswith(("single", "second"))]
    assert "each screen counts as one read" in assumptions(result)


def test_the_readings_alone_give_the_decisions_in_any_order_and_without_roles(screens, replayed):
    readings = readings_of(screens).drop("role")
    results = [
        evaluate_workflow(
            scores_of(screens),
            outcomes_of(screens).drop("recalled"),
            readings=rows,
            options=Options(**SHARES),
        )
        for rows in (readings, readings.reverse())
    ]
    assert results[0].metrics == results[1].metrics
    for name in ("as_read_recalls", "as_read_arbitrations", "rule_out_0.6_reads"):
        assert value(results[0], name) == value(replayed, name)
    assert "drawn at random" in assumptions(results[0])


# The first and second readers' calls, the arbiter's, the recorded recall, and the score.
# The threshold is 0.5. Then the reads, arbitrations and recalls under single reading, and with AI second.
AWKWARD = {
    "no score": ((1, 0, 0, 0, None), (2, 1, 0), (2, 1, 0)),
    "single read": ((1, None, None, 1, 0.1), (1, 0, 1), (1, 0, 1)),
    "no readings": ((None, None, None, 1, 0.1), (2, 0, 1), (2, 0, 1)),
    "no arbiter, so the recorded recall is the verdict": ((0, 1, None, 1, 0.9), (2, 1, 1), (1, 1, 1)),
    "no arbiter and no recorded recall": ((1, 0, None, None, 0.1), (1, 0, 1), (1, 1, 1)),
    "recalled although both readers said no": ((0, 0, None, 1, 0.1), (1, 0, 1), (1, 0, 1)),
    "cleared in consensus although both said yes": ((1, 1, 0, 0, 0.9), (2, 1, 0), (1, 1, 0)),
    "a score equal to the threshold": ((1, 0, 0, 0, 0.5), (2, 1, 0), (1, 0, 1)),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_records(case):
    (*calls, recalled, score), single, second = AWKWARD[case]
    ids = {"patient_id": ["awkward", "plain"], "exam_id": ["awkward", "plain"]}
    roles = [
        ("awkward", role, call) for role, call in zip(("1st", "Second", "consensus"), calls, strict=True)
    ]
    rows = [*roles, ("plain", "first", 0), ("plain", "second", 0)]
    readings = pl.DataFrame(
        [row for row in rows if row[2] is not None], ["exam_id", "role", "recall"], orient="row"
    )
    result = evaluate_workflow(
        pl.DataFrame(ids | {"detection_score": [score, 0.2]}),
        pl.DataFrame(ids | {"cancer": [1, 0], "recalled": [recalled, 0]}),
        readings=readings.with_columns(reader_id="role"),
        options=Options(threshold={"": 0.5}),
    )
    for pathway, (reads, arbitrations, recalls) in (("single_read", single), ("second_reader", second)):
        found = [
            value(result, f"{pathway}_at_threshold_{name}") for name in ("reads", "arbitrations", "recalls")
        ]
        assert found == pytest.approx([reads + 1, arbitrations, recalls])


def test_a_screen_with_no_decision_is_left_out_with_its_reason(screens):
    outcomes = outcomes_of(screens.head(300)).with_columns(
        recalled=pl.when(pl.int_range(300) >= 7).then("recalled")
    )
    result = evaluate_workflow(scores_of(screens.head(300)), outcomes)
    assert [row.reason.code for row in result.left_out] == ["no_recall_decision"] * 7


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.with_columns(role=pl.lit("first")), "more than one first reader"),
        (lambda rows: rows.with_columns(role=pl.lit("trainee")), "role is 'trainee'"),
        (
            lambda rows: rows.with_columns(role=pl.when(pl.col("role") == "first").then("role")),
            "role is empty",
        ),
        (lambda rows: rows.rename({"recall": "score"}), "no recall decisions"),
        (
            lambda rows: pl.concat([rows, rows.with_columns(pl.col("reader_id") + "b")]).drop("role"),
            "a pathway has two and an arbiter",
        ),
    ],
)
def test_readings_that_cannot_be_replayed_are_refused(screens, change, message):
    with pytest.raises(MammocastError, match=message):
        replay(screens.head(60), readings=change(readings_of(screens.head(60))))


def test_outcomes_that_cannot_be_replayed_are_refused(screens):
    scores, outcomes = scores_of(screens.head(60)), outcomes_of(screens.head(60))
    with pytest.raises(MammocastError, match="consecutive"):
        evaluate_workflow(scores, outcomes.with_columns(design=pl.lit("matched")))
    with pytest.raises(MammocastError, match="which screens were recalled"):
        evaluate_workflow(scores, outcomes.drop("recalled"))
    read_as_negative = screens.head(600).filter((pl.col("cancer") == 1) | (pl.col("recalled") == 0))
    with pytest.raises(MammocastError, match="chosen by their reading"):
        evaluate_workflow(scores_of(read_as_negative), outcomes_of(read_as_negative))


def test_a_cohort_with_added_cancers_says_so_unless_it_is_weighted():
    sample = case_cohort(simulated_programme(1500, yearly_hazard=0.01), 0.1)
    assert "far more than in screening" in replay(sample).findings[0]
    assert "far more" not in replay(sample, "weight", weight="weight").findings[0]


def test_the_command_writes_what_the_function_returns(screens, replayed, tmp_path):
    for name, table in (("scores", scores_of), ("outcomes", outcomes_of), ("readings", readings_of)):
        table(screens).write_csv(tmp_path / f"{name}.csv")
    arguments = "workflow {0}/scores.csv --outcomes {0}/outcomes.csv --readings {0}/readings.csv -o {0}/out"
    result = CliRunner().invoke(
        app, [*(word.format(tmp_path) for word in arguments.split()), "--rule-out", "0.6"]
    )
    assert result.exit_code == 0, result.output
    assert "Rule-out (lowest 60%) would save" in result.output
    rows = {
        row["metric"]: row
        for row in csv.DictReader((tmp_path / "out/metrics.csv").read_text("utf-8-sig").splitlines())
    }
    for name in ("as_read_recalls", "rule_out_0.6_cancers_recalled"):
        assert float(rows[name]["value"]) == pytest.approx(value(replayed, name))
    assert (tmp_path / "out/figures/workload.svg").is_file()
