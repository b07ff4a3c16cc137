import numpy as np
import pytest
from sksurv.metrics import concordance_index_ipcw
from sksurv.util import Surv

from mammocast.stats.concordance import cumulative_dynamic_auc, harrell_c, uno_c, uno_c_statistic
from mammocast.stats.estimate import InvalidInputError, UndefinedStatisticError
from mammocast.stats.follow_up import FollowUp


@pytest.fixture(scope="module")
def whas(reference):
    return reference("whas500_predictions.csv")


@pytest.fixture(scope="module")
def mgus(reference):
    table = reference("mgus2.csv")
    return FollowUp(table["ptime"], table["pstat"]), table["cox_linear_predictor"]


def follow_up_of(table):
    return FollowUp(table["time"], table["event"])


def test_harrells_counts_published_by_scikit_survival(whas):
    result = harrell_c(follow_up_of(whas), whas["risk"])
    assert result.value == pytest.approx(0.7697907, abs=5e-8)
    assert (result.concordant, result.discordant, result.tied_in_risk, result.tied_in_time) == (
        57849,
        17300,
        0,
        14,
    )


def test_unos_c_published_by_scikit_survival(whas):
    at, before = (uno_c(follow_up_of(whas), whas["risk"], tie_rule=rule).value for rule in ("at", "before"))
    assert at == pytest.approx(0.7929275009049014, abs=1e-13)
    assert before == pytest.approx(0.7930262, abs=5e-8)


def test_unos_c_published_by_r(mgus):
    result = uno_c(*mgus, tie_rule="before")
    assert result.value == pytest.approx(0.6132463, abs=5e-8)
    counts = result.concordant, result.discordant, result.tied_in_risk
    assert counts == pytest.approx((461425.07, 290956.09, 265.66), abs=0.005)
    assert uno_c(*mgus, tie_rule="at").value == pytest.approx(0.6162737, abs=5e-8)


def test_standard_error_published_by_r_follows_from_the_row_weights(mgus):
    # R's is the infinitesimal jackknife, with the censoring curve held fixed.
    statistic, step = uno_c_statistic(*mgus, censoring_from=mgus[0]), 1e-6
    nudged = np.array([statistic.weighted(1 + step * row) for row in np.eye(statistic.rows)])
    assert np.linalg.norm((nudged - statistic.value()) / step) == pytest.approx(0.1026, abs=5e-5)


def test_cumulative_dynamic_auc_published_by_scikit_survival(whas):
    train, test = whas[:300], whas[300:]
    result = cumulative_dynamic_auc(
        follow_up_of(test),
        test["risk"],
        range(200, 1401, 200),
        tie_rule="at",
        censoring_from=follow_up_of(train),
    )
    published = [0.7720669, 0.7765915, 0.7962623, 0.8759295, 0.8759295, 0.8759513, 0.9147647]
    # For the last, scikit-survival itself computes 0.91476484.
    assert result.aucs == pytest.approx(published, abs=2e-7)
    assert result.mean == pytest.approx(0.8045058, abs=5e-8)


def test_a_weighted_resample_equals_scikit_survival_on_the_repeated_rows(random):
    times, events = random.integers(1, 12, 300), random.random(300) < 0.4
    risks = np.round(random.normal(-times / 6, 1), 1)
    statistic = uno_c_statistic(FollowUp(times, events), risks, horizon=8, tie_rule="at")
    for _ in range(3):
        rows = random.integers(300, size=300)
        outcomes = Surv.from_arrays(events[rows], times[rows])
        expected = concordance_index_ipcw(outcomes, outcomes, risks[rows], tau=8)[0]
        assert statistic.weighted(np.bincount(rows, minlength=300).astype(float)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("times", "events"),
    [([], []), ([1, 2], [0, 0]), ([1, 2], [0, 1]), ([2, 2], [1, 1])],
    ids=["empty", "no cancer", "cancer last", "cancers together"],
)
def test_no_comparable_pair_is_undefined(times, events):
    with pytest.raises(UndefinedStatisticError, match="no cancer can be paired"):
        uno_c(FollowUp(times, events), range(len(times)))


def test_an_infinite_weight_is_undefined():
    follow_up = FollowUp([1, 2, 2], [1, 1, 0])
    assert uno_c(follow_up, [3, 2, 1], tie_rule="before").value == 1
    with pytest.raises(UndefinedStatisticError, match="censoring curve"):
        uno_c(follow_up, [3, 2, 1], tie_rule="at")


def test_invalid_input_is_named():
    with pytest.raises(InvalidInputError, match=r"found -1\.0 at index 1"):
        FollowUp([1, -1], [0, 1])
    with pytest.raises(InvalidInputError, match="found 'after'"):
        uno_c(FollowUp([1, 2], [1, 0]), [1, 2], tie_rule="after")
