"""Roles, densities and kinds of cancer, as programmes write them."""

import polars as pl
import pytest

from mammocast import evaluate_detection, evaluate_risk
from mammocast.evaluation.inputs.readings import ARBITER, FIRST, SECOND, role_of
from tests.support.programme import outcomes_of, scores_of, simulated_programme
from tests.support.simulated import quick

SCREENS = simulated_programme(300)


@pytest.mark.parametrize(
    ("role", "cells"),
    [
        (FIRST, ["First reader", "1.0", "R1", "Read 1", "single"]),
        (SECOND, ["2nd read", "SECOND", "reader_2"]),
        (ARBITER, ["Arbitration", "consensus meeting", "3rd reader", "adjudicator"]),
        (None, ["third-year resident", "PGY3", "radiologist", "13"]),
    ],
)
def test_a_role_is_a_part_in_a_double_reading_and_not_a_rank(role, cells):
    assert {role_of(cell) for cell in cells} == {role}


def test_density_in_words_is_read_and_one_that_cannot_be_read_is_named():
    def evaluated(outcomes):
        return evaluate_risk(scores_of(SCREENS), outcomes, options=quick(by="none"))

    words = {"a": "fatty", "b": "scattered", "c": "Heterogeneously dense", "d": "extremely dense"}
    outcomes = outcomes_of(SCREENS).with_columns(pl.col("density").replace(words))
    dense = SCREENS.filter(pl.col("recalled") == 0, pl.col("density") >= "c")
    result = evaluated(outcomes.rename({"density": "Breast density"}))
    assert result.metric("mri_screens_flagged", "dense breasts").value == len(dense)
    result = evaluated(outcomes.with_columns(pl.col("density").replace("fatty", "b/c")))
    assert any("b/c" in block for block in result.blocks() if isinstance(block, str))


@pytest.mark.parametrize(
    ("column", "kinds"), [("subtype", ["invasive", "DCIS"]), ("invasive", ["yes", "no"])]
)
def test_an_invasive_endpoint_counts_only_invasive_cancers_of_the_next_round(column, kinds):
    is_later, is_invasive = pl.col("onset").is_between(1, 2), pl.col("woman") % 3 > 0
    screens = SCREENS.with_columns(
        pl.when(pl.col("onset") < 2).then(is_invasive.replace_strict([True, False], kinds)).alias(column),
        detection_mode=pl.when(is_later).then(pl.lit("next round")),
    )
    outcomes = outcomes_of(screens, column, "detection_mode")
    result = evaluate_detection(scores_of(screens), outcomes, options=quick(endpoint="invasive", by="none"))
    assert 0 < result.metric("next_round_cancers").value == len(screens.filter(is_later, is_invasive))
    assert len(screens.filter(is_later, ~is_invasive))
