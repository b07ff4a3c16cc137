import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression

from mammocast.stats.added_value import added_value, patient_folds
from mammocast.stats.capacity import ScoreShares, benefits
from mammocast.stats.estimate import UndefinedStatisticError
from mammocast.stats.rates import Rates


@pytest.mark.parametrize("hits", [0, 1, 17, 40])
def test_a_share_of_independent_rows_has_scipys_wilson_interval(hits):
    found = Rates(50).share(np.arange(50) < hits, np.arange(50) < 40)
    assert (found.low, found.high) == pytest.approx(tuple(binomtest(hits, 40).proportion_ci(method="wilson")))


@pytest.mark.parametrize("hits", [0, 6])
def test_neither_repeated_exams_nor_large_weights_add_precision(hits):
    rows = np.arange(30).repeat(3)
    found = Rates(90, clusters=rows, weights=np.full(90, 25)).share(rows < hits)
    once = Rates(30).share(np.arange(30) < hits)
    assert (found.value, found.low, found.high) == pytest.approx((once.value, once.low, once.high))


def test_a_difference_of_separate_groups_is_newcombes():
    rows = np.arange(150)
    rates, in_first = Rates(150), rows < 70
    found = rates.share(rows < 56, in_first).minus(rates.share(rows < 70 + 48, ~in_first))
    first, second = (binomtest(*counts).proportion_ci(method="wilson") for counts in ((56, 70), (48, 80)))
    assert found.low == pytest.approx(0.2 - np.hypot(0.8 - first.low, second.high - 0.6))
    assert found.high == pytest.approx(0.2 + np.hypot(first.high - 0.8, 0.6 - second.low))


def test_a_paired_change_has_mcnemars_standard_error():
    rows = np.arange(200)
    found = Rates(200).change(rows < 130, (rows >= 25) & (rows < 140))
    assert (found.value, found.standard_error) == pytest.approx((15 / 200, np.sqrt(35 - 15**2 / 200) / 200))


def test_no_loss_still_leaves_room_for_some_unless_none_was_possible():
    rates, nothing = Rates(1000), np.zeros(1000, bool)
    assert 3 < 1000 * rates.share(nothing, possible=np.arange(1000) < 50).high < 4
    assert rates.share(nothing, possible=nothing).high == 0
    with pytest.raises(UndefinedStatisticError, match="no cancers"):
        rates.share(nothing, nothing, reason="no cancers")


def test_a_threshold_selects_as_much_as_it_may_and_never_splits_a_tie(random):
    scores, weights = random.integers(0, 12, 200).astype(float), random.uniform(1, 5, 200)
    shares = ScoreShares(scores, weights)
    below = np.array([np.average(scores < level, weights=weights) for level in range(13)])
    for share in (0, 0.01, 0.3, 0.5, 0.97, 1):
        low, high = scores < shares.for_lowest(share), scores >= shares.for_highest(share)
        assert np.average(low, weights=weights) == pytest.approx(below[below <= share + 1e-9].max())
        assert np.average(high, weights=weights) == pytest.approx(1 - below[below >= 1 - share - 1e-9].min())


def test_net_benefit_weighs_a_false_positive_by_the_odds_of_the_threshold():
    cancer, selected = np.array([1, 1, 0, 0, 0], bool), np.array([1, 0, 1, 1, 0], bool)
    assert benefits(cancer, selected, 0.2).mean() == pytest.approx((1 - 2 * 0.25) / 5)


def test_folds_keep_a_patient_together_and_share_out_the_cancers():
    patients = np.arange(100).repeat(3)
    cancer = (patients < 20) & (np.arange(300) % 3 == 0)
    folds = patient_folds(cancer, patients, 5, 0)
    assert (np.ptp(folds.reshape(100, 3), axis=1) == 0).all()
    assert np.bincount(folds[cancer]).tolist() == [4] * 5


def test_added_value_is_scikit_learns_and_finds_a_known_gain(random):
    cancer, weights = random.random(6000) < 0.3, random.uniform(1, 3, 6000)
    clinical, score = random.normal(0.6 * cancer), random.normal(0.8 * cancer)
    found = added_value(cancer, clinical, score, weights=weights)
    fit = LogisticRegression(C=1e12, tol=1e-12).fit(np.column_stack([score, clinical]), cancer, weights)
    spread = np.sqrt(np.cov(score, aweights=weights, ddof=0))
    assert found.odds_ratio.value == pytest.approx(np.exp(fit.coef_[0, 0] * spread), rel=1e-5)
    # Separations of 0.6 and 0.8 combine to 1, and an AUC is the normal probability of separation / sqrt(2).
    assert (found.clinical_auc.value, found.combined_auc.value) == pytest.approx((0.664, 0.760), abs=0.02)


def test_noise_adds_nothing_on_held_out_patients(random):
    cancer = np.arange(120) < 25
    gains = [
        added_value(cancer, random.normal(cancer), random.normal(size=120)).gain.value for _ in range(20)
    ]
    assert np.mean(gains) < 0
