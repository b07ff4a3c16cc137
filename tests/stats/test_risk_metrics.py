import json

import numpy as np
import pytest
from sksurv.metrics import concordance_index_ipcw
from sksurv.util import Surv

from mammocast.stats.estimate import InvalidInputError, UndefinedStatisticError
from mammocast.stats.risk_labels import risk_labels
from mammocast.stats.risk_metrics import decile_recall_statistic, mirai_c_index_statistic, risk_statistics
from tests.support.outside import shared


@pytest.fixture(scope="module")
def published():
    return json.loads(shared("mirai/metrics_cases.json").read_text())


@pytest.fixture(scope="module")
def published_cohort(published):
    index, event, risks = (
        np.array(published["cohort"][key]) for key in ("time_index", "event", "probabilities")
    )
    return risk_labels(np.where(event, index, 100), index + 1), risks


@pytest.fixture
def cohort(random):
    risks = np.round(random.random((400, 5)).cumsum(axis=1) / 5, 1)
    to_cancer, followed = np.floor(random.exponential(4 / (0.1 + risks[:, 4]))), random.integers(0, 9, 400)
    return np.where(to_cancer <= followed, to_cancer, np.nan), followed, risks


def test_mirais_labels_except_that_negative_years_are_rejected(published):
    assert len(published["labels"]) == 30
    for case in published["labels"]:
        years = [case["years_to_cancer"]], [case["years_to_last_followup"]]
        if case["years_to_cancer"] < 0:
            with pytest.raises(InvalidInputError, match="years_to_cancer must not be negative; found -1"):
                risk_labels(*years)
            continue
        labels = risk_labels(*years)
        assert labels.kept[0] == labels.mask.any() == case["kept"]
        for field in ("event", "time_index", "targets", "mask") if case["kept"] else ():
            assert getattr(labels, field)[0].tolist() == case[field], case


def test_mirais_metrics(published, published_cohort):
    statistics = risk_statistics(*published_cohort)
    aucs = [statistics[f"auc_{year}y"] for year in range(1, 6)]
    assert [auc.value() for auc in aucs] == pytest.approx(published["auc"], abs=1e-13)
    assert [auc.n for auc in aucs] == published["auc_n"]
    assert statistics["c_index_mirai"].value() == pytest.approx(published["c_index"], abs=1e-13)
    assert statistics["decile_recall"].value() == pytest.approx(published["decile_recall"], abs=1e-13)


def test_mirais_weight_curve(published, published_cohort):
    curve = published_cohort[0].follow_up.cancer_free([1, 2, 3, 4, 5], "at")
    assert curve == pytest.approx(published["weight_curve"], abs=1e-13)


def test_targets_and_mask_give_mirais_loss(published, published_cohort):
    labels, risks = published_cohort
    clipped = np.clip(risks, 0.01, 0.99)
    loss = -np.log(np.where(labels.targets, clipped, 1 - clipped))[labels.mask].mean()
    assert loss == pytest.approx(published["survival_loss_with_probabilities_clipped_to_01_99"], abs=1e-6)


def test_fractional_years_are_truncated_for_mirai_and_kept_for_survival():
    labels = risk_labels([0.2, 4.99, 5.0, None, None], [None, 5, 6.5, 2.9, 0.9])
    assert labels.time_index.tolist() == [0, 4, 4, 1, -1]
    assert labels.years.tolist() == [0.2, 4.99, 5, 2.9, 0.9]
    assert labels.outcome_known(3).tolist() == [True, True, True, False, False]
    assert labels.cancer_within(3).tolist() == [True, False, False, False, False]


def test_unos_c_places_a_cancer_inside_its_whole_year(cohort):
    to_cancer, followed, risks = cohort
    outcomes = Surv.from_arrays(
        ~np.isnan(to_cancer), np.where(np.isnan(to_cancer), followed, to_cancer + 0.5)
    )
    expected = concordance_index_ipcw(outcomes, outcomes, risks[:, 4], tau=5)[0]
    assert risk_statistics(risk_labels(to_cancer, followed), risks)["c_index_uno"].value() == pytest.approx(
        expected
    )


def test_mirais_c_index_with_weights_from_training_equals_a_count_of_all_pairs(cohort):
    to_cancer, followed, risks = cohort
    training, test = (
        risk_labels(to_cancer[:300], followed[:300]),
        risk_labels(to_cancer[300:], followed[300:]),
    )
    hazards = [
        (training.event & (training.time_index == k)).sum() / (training.time_index >= k).sum()
        for k in range(5)
    ]
    weights, won, compared = np.cumprod(1 - np.array(hazards)) ** -2.0, 0, 0
    for first in np.flatnonzero(test.event):
        for second, year in enumerate(test.time_index):
            if year > test.time_index[first] or (year == test.time_index[first] and not test.event[second]):
                won += weights[year] * (np.sign(risks[300 + first, year] - risks[300 + second, year]) + 1) / 2
                compared += weights[year]
    assert mirai_c_index_statistic(test, risks[300:], training=training).value() == pytest.approx(
        won / compared
    )


def test_every_statistic_treats_a_weight_as_that_many_copies(cohort, random):
    labels, risks, rows = risk_labels(*cohort[:2]), cohort[2], random.integers(400, size=400)
    copied, weights = risk_statistics(labels.subset(rows), risks[rows]), np.bincount(rows, minlength=400)
    for name, statistic in risk_statistics(labels, risks).items():
        assert statistic.weighted(weights.astype(float)) == pytest.approx(copied[name].value()), name


def test_exams_with_no_follow_up_change_nothing(cohort):
    labels, risks = risk_labels(*cohort[:2]), cohort[2]
    assert not labels.kept.all()
    kept = risk_statistics(labels.subset(labels.kept), risks[labels.kept])
    for name, statistic in risk_statistics(labels, risks).items():
        assert (statistic.value(), statistic.n) == (pytest.approx(kept[name].value()), kept[name].n), name


def test_a_single_score_stands_for_every_year(cohort):
    labels, score = risk_labels(*cohort[:2]), cohort[2][:, 2]
    single, repeated = risk_statistics(labels, score), risk_statistics(labels, np.tile(score, (5, 1)).T)
    assert [each.value() for each in single.values()] == [each.value() for each in repeated.values()]


def test_decile_recall_rounds_up_and_favours_cancers_in_ties():
    assert decile_recall_statistic(risk_labels([100] * 8 + [1] * 3, [5] * 11), np.ones(11)).value() == 2 / 3


def test_short_follow_up_leaves_only_the_later_years_undefined():
    statistics = risk_statistics(risk_labels([0, 100, 100], [1, 2, 2]), [3, 1, 2])
    assert statistics["auc_2y"].value() == 1
    with pytest.raises(UndefinedStatisticError, match="no cases without cancer"):
        statistics["auc_3y"].value()


def test_invalid_input_is_named():
    with pytest.raises(InvalidInputError, match="needs years_to_last_followup; found nan at index 1"):
        risk_labels([1, None], [2, None])
    with pytest.raises(InvalidInputError, match=r"found shape \(2, 4\)"):
        risk_statistics(risk_labels([1, 100], [2, 5]), np.ones((2, 4)))
