from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.stats import norm

from mammocast.stats.bootstrap import bootstrap, interval, unpaired_difference
from mammocast.stats.calibration import brier_statistic, observed_over_expected_statistic
from mammocast.stats.concordance import uno_c_statistic
from mammocast.stats.delong import delong_interval, paired_delong, unpaired_delong
from mammocast.stats.draws import resample_blocks
from mammocast.stats.estimate import InvalidInputError, UndefinedStatisticError
from mammocast.stats.follow_up import FollowUp
from mammocast.stats.operating_points import sensitivity_at_specificity_statistic
from mammocast.stats.readers import reader_sensitivity_statistic
from mammocast.stats.risk_labels import risk_labels
from mammocast.stats.risk_metrics import risk_statistics
from mammocast.stats.roc import auc_interval, auc_statistic

EXAMS_EACH = 5


def covers(estimate, truth):
    return estimate.low <= truth <= estimate.high


def test_only_clustered_auc_intervals_cover_95_percent_with_repeated_exams(random):
    truth, patients = norm.cdf(1 / np.sqrt(2)), np.repeat(np.arange(200), EXAMS_EACH)
    covered = []
    for seed in range(200):
        labels = (random.random(200) < 0.35)[patients]
        scores = labels + 0.9 * random.normal(size=200)[patients] + np.sqrt(0.19) * random.normal(size=1000)
        estimates = [
            auc_interval(labels, scores, clusters=patients, resamples=300, seed=seed),
            delong_interval(labels, scores, clusters=patients),
            auc_interval(labels, scores, resamples=100, seed=seed),
        ]
        covered.append([covers(estimate, truth) for estimate in estimates])
    clustered, clustered_delong, unclustered = np.mean(covered, axis=0)
    print(
        f"Coverage: clustered {clustered:.1%}, DeLong {clustered_delong:.1%}, unclustered {unclustered:.1%}"
    )
    # Three binomial standard errors either side of 95%.
    assert 0.904 < clustered < 0.996
    assert 0.904 < clustered_delong < 0.996
    assert unclustered < 0.8


def test_clustered_intervals_of_unos_c_cover_95_percent_under_censoring(random):
    def draw(count):
        risks = random.normal(size=count)
        return risks, random.exponential(8 * np.exp(-0.8 * risks))

    # The truth, from independent uncensored pairs. An exam's score is its patient's risk plus noise.
    (first, first_time), (second, second_time) = draw(10**6), draw(10**6)
    comparable = (first_time < second_time) & (first_time < 5)
    truth = (first - second + random.normal(0, 0.3 * np.sqrt(2), 10**6) > 0)[comparable].mean()
    patients, covered = np.repeat(np.arange(150), 3), []
    for seed in range(120):
        (risks, times), censored_at = draw(150), random.uniform(0, 12, 150)
        follow_up = FollowUp(np.minimum(times, censored_at)[patients], (times < censored_at)[patients])
        statistic = uno_c_statistic(follow_up, risks[patients] + random.normal(0, 0.3, 450), horizon=5)
        covered.append(covers(interval(statistic, clusters=patients, resamples=200, seed=seed), truth))
    print(f"Coverage: Uno's C {np.mean(covered):.1%}")
    assert 0.89 < np.mean(covered) < 1


def test_a_patient_is_drawn_with_all_her_exams():
    for weights in next(resample_blocks(["007", "7", "007", "x", "7"], np.ones(5), 20, seed=0)):
        assert (weights[0], weights[1]) == (weights[2], weights[4])
        assert weights[[0, 1, 3]].sum() == 3


@pytest.fixture
def two_models(random):
    labels, shared = random.random(600) < 0.4, random.normal(size=600)
    return (
        labels,
        shared + labels + random.normal(0, 0.5, 600),
        shared + 0.9 * labels + random.normal(0, 0.5, 600),
    )


def test_the_seed_decides_the_interval(two_models):
    first, again, other = (auc_interval(*two_models[:2], resamples=50, seed=seed) for seed in (1, 1, 2))
    assert first == again != other


def test_paired_difference_agrees_with_delong(two_models):
    labels, first, second = two_models
    drawn = bootstrap({"a": auc_statistic(labels, first), "b": auc_statistic(labels, second)})
    found, expected = drawn["a"].minus(drawn["b"]), paired_delong(labels, first, second)
    assert found.value == pytest.approx(expected.value)
    assert found.standard_error == pytest.approx(expected.standard_error, rel=0.06)
    assert (found.low, found.high) == pytest.approx((expected.low, expected.high), abs=0.004)
    assert (found.p_value, found.p_greater) == pytest.approx((expected.p_value, expected.p_greater), abs=0.05)


def test_data_sets_of_equal_size_are_resampled_independently(two_models):
    labels, first, second = two_models
    found = unpaired_difference(auc_statistic(labels, first), auc_statistic(labels, second))
    expected = unpaired_delong(labels, first, labels, second)
    assert (found.standard_error, found.n) == (pytest.approx(expected.standard_error, rel=0.06), 1200)


def test_separate_resamplings_are_not_taken_for_paired(two_models):
    first, second = (
        bootstrap({0: auc_statistic(*two_models[:2])}, resamples=5, seed=seed) for seed in (0, 1)
    )
    with pytest.raises(InvalidInputError, match="one call of bootstrap"):
        first[0].minus(second[0])


def test_p_is_1_for_identical_models_and_never_0(two_models):
    labels, scores, _ = two_models
    statistics = {"model": auc_statistic(labels, scores), "perfect": auc_statistic(labels, labels)}
    drawn = bootstrap(statistics, resamples=99)
    same, better = drawn["model"].minus(drawn["model"]), drawn["perfect"].minus(drawn["model"])
    assert (same.p_value, same.p_greater, better.p_value, better.p_greater) == (1, 1, 0.02, 0.01)


def test_an_undefined_statistic_keeps_its_reason_and_spares_the_others(two_models):
    labels, scores, _ = two_models
    statistics = {"all": auc_statistic(labels, scores), "none": auc_statistic(labels, scores, among=~labels)}
    drawn = bootstrap(statistics, resamples=50)
    assert drawn["all"].estimate() == auc_interval(labels, scores, resamples=50)
    for call in (drawn["none"].value, drawn["none"].estimate, lambda: drawn["all"].minus(drawn["none"])):
        with pytest.raises(UndefinedStatisticError, match="no cancers"):
            call()


@pytest.mark.parametrize("clusters", [[0, 0, *range(1, 29)], [0] * 30], ids=["one with cancer", "one in all"])
def test_a_single_patient_gives_a_value_but_no_interval(clusters):
    drawn = bootstrap({"auc": auc_statistic([1, 1] + [0] * 28, range(30, 0, -1))}, clusters=clusters)["auc"]
    assert drawn.value() == 1
    with pytest.raises(UndefinedStatisticError, match="too few cases for an interval"):
        drawn.estimate()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clusters": ["a", None, "b"]}, "found None at index 1"),
        ({"clusters": ["a", "b", np.nan]}, "found nan at index 2"),
        ({"clusters": ["a", "", "b"]}, "found '' at index 1"),
        ({"clusters": ["a", "b"]}, "2 in clusters"),
        ({"resamples": 0}, "found 0"),
    ],
)
def test_invalid_resampling_is_named(options, message):
    with pytest.raises(InvalidInputError, match=message):
        auc_interval([0, 1, 1], [1, 2, 3], **options)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_block_of_resamples_gives_what_each_gives_alone(random, monkeypatch, threads):
    # With three cancers and little follow-up, each statistic is undefined in some resamples.
    monkeypatch.setattr("os.cpu_count", lambda: threads)
    cancer, risks = np.arange(30) % 10 == 0, random.integers(1, 9, 30) / 10
    years = np.where(np.isin(np.arange(30), [1, 3, 5]), 6, random.integers(1, 9, 30) / 2)
    years[cancer] = 0.5, 2.25, 3.5
    labels = risk_labels(np.where(cancer, years, np.nan), years)
    recalls = np.where(random.random((30, 3)) < 0.3, np.nan, random.random((30, 3)) < 0.4)
    statistics = risk_statistics(labels, risks) | {
        "ratio": observed_over_expected_statistic(labels.follow_up, risks, 5),
        "brier": brier_statistic(labels.follow_up, risks, 5),
        "sensitivity": sensitivity_at_specificity_statistic(cancer, risks, 0.7, located=risks > 0.2),
        "reader": reader_sensitivity_statistic(cancer, recalls),
    }
    alone = {
        (name, "alone"): replace(one, weighted=partial(one.weighted)) for name, one in statistics.items()
    }
    drawn = bootstrap(statistics | alone, clusters=np.arange(30) // 2, weights=1 + risks, resamples=150)
    for name in statistics:
        np.testing.assert_allclose(drawn[name]._draws, drawn[name, "alone"]._draws, atol=1e-12, err_msg=name)
        assert 0 < np.isnan(drawn[name]._draws).sum() < 150, name
