import numpy as np
import pytest

from mammocast.stats.estimate import UndefinedStatisticError
from mammocast.stats.mrmc import mrmc_difference, mrmc_interval
from mammocast.stats.readers import (
    auc_against_readers,
    reader_sensitivity_statistic,
    reader_specificity_statistic,
    reading_matrix,
)


def test_vipers_published_variances_and_intervals(reference):
    table, published = reference("viper_observations.csv"), reference("viper_expected_average.csv")
    assert len(published) == 45
    for row in published:
        study = table[table["subStudyLabel"] == row["subStudyLabel"]]
        cases, first = np.unique(study["caseID"], return_index=True)
        values, arms = study["score"] if row["metric"] == "auc" else study["recall"] == 1, []
        for modality in row[["modalityA", "modalityB"]].tolist():
            if (rows := study["modalityID"] == modality).any():
                arms.append(
                    reading_matrix(cases, study["caseID"][rows], study["readerID"][rows], values[rows]).values
                )
        compute, name = (mrmc_interval, "AUCA") if len(arms) == 1 else (mrmc_difference, "AUCAminusAUCB")
        found = compute(study["cancerStatus455"][first], *arms, str(row["metric"]))
        assert found.value == pytest.approx(row[name], abs=1e-9)
        assert found.standard_error**2 == pytest.approx(row[f"var{name}"], rel=1e-7)
        assert (found.low, found.high) == pytest.approx((row["botCIBDG"], row["topCIBDG"]), abs=0.0015)


@pytest.fixture
def study(random):
    labels = np.arange(120) % 3 == 0
    look = labels + random.normal(size=120)
    return labels, look, look[:, None] + random.normal(size=(120, 5)) * [0.3, 0.5, 1, 2, 3]


def test_other_readers_widen_the_comparison_with_a_model(study):
    labels, model, ratings = study
    fixed = auc_against_readers(labels, model, ratings, resamples=200).difference
    general = mrmc_difference(labels, model, ratings, "auc")
    assert general.value == pytest.approx(fixed.value)
    assert general.high - general.low > 1.2 * (fixed.high - fixed.low)


def test_repeating_each_patients_case_adds_no_precision(study):
    labels, _, ratings = study
    once, rows = mrmc_interval(labels, ratings, "auc"), np.arange(120).repeat(4)
    repeated = mrmc_interval(labels[rows], ratings[rows], "auc", clusters=rows)
    assert repeated.standard_error == pytest.approx(once.standard_error, rel=0.03)


def test_weights_give_the_weighted_mean_reader(study, random):
    labels, _, ratings = study
    recalls, weights = (
        np.where(random.random((120, 5)) < 0.7, ratings > 0.5, np.nan),
        random.uniform(1, 9, 120),
    )
    expected = reader_sensitivity_statistic(labels, recalls).value(weights)
    assert mrmc_interval(labels, recalls, "sensitivity", weights=weights).value == pytest.approx(expected)


def test_specificity_is_given_in_a_subgroup_without_cancers():
    labels, recalls = [0] * 4, [[0, 1], [0, 0], [1, np.nan], [0, 0]]
    assert reader_specificity_statistic(labels, recalls).value() == pytest.approx(5 / 7)
    assert mrmc_interval(labels, recalls, "specificity").value == pytest.approx(5 / 7)
    with pytest.raises(UndefinedStatisticError, match="no cancers"):
        reader_sensitivity_statistic(labels, recalls).value()


def test_one_reader_says_nothing_of_others(study):
    labels, model, _ = study
    with pytest.raises(UndefinedStatisticError, match="two readers"):
        mrmc_interval(labels, model, "auc")
