import numpy as np
import pytest
from scipy.stats import norm

from mammocast.stats.discrepancies import discrepancies
from mammocast.stats.estimate import InvalidInputError, UndefinedStatisticError
from mammocast.stats.panels import simulated_panels
from mammocast.stats.readers import (
    auc_against_readers,
    model_at_reader_specificity,
    reader_auc_statistic,
    reader_roc_curve,
    reader_sensitivity_statistic,
    reader_specificity_statistic,
    reading_matrix,
    sensitivity_against_readers,
    specificity_against_readers,
)
from mammocast.stats.roc import auc


@pytest.fixture(scope="module")
def viper(reference):
    """For each study and modality: the readers, labels, ratings and recalls."""
    table, studies = reference("viper_observations.csv"), {}
    for study, modality in set(table[["subStudyLabel", "modalityID"]].tolist()):
        rows = table[(table["subStudyLabel"] == study) & (table["modalityID"] == modality)]
        cases, first = np.unique(rows["caseID"], return_index=True)
        ratings, recalls = (
            reading_matrix(cases, rows["caseID"], rows["readerID"], values)
            for values in (rows["score"], rows["recall"] == 1)
        )
        studies[study, modality] = (
            ratings.readers,
            rows["cancerStatus455"][first],
            ratings.values,
            recalls.values,
        )
    return studies


def assert_viper_row(row, value_of):
    first = value_of(row["modalityA"])
    assert first == pytest.approx(row["AUCA"], abs=1e-9)
    if row["modalityB"] != "NO_MOD":
        second = value_of(row["modalityB"])
        assert (second, first - second) == pytest.approx((row["AUCB"], row["AUCAminusAUCB"]), abs=1e-9)


def test_vipers_reader_aucs(reference, viper):
    published = reference("viper_expected_per_reader.csv")
    assert len(published) == 300
    for row in published:

        def value_of(modality, row=row):
            readers, labels, ratings, _ = viper[row["subStudyLabel"], modality]
            return reader_auc_statistic(labels, ratings[:, readers == row["readerID"]]).value()

        assert_viper_row(row, value_of)


def test_vipers_weighted_means(reference, viper):
    published = reference("viper_expected_average.csv")
    assert len(published) == 45
    for row in published:

        def value_of(modality, row=row):
            _, labels, ratings, recalls = viper[row["subStudyLabel"], modality]
            return {
                "auc": reader_auc_statistic(labels, ratings),
                "sensitivity": reader_sensitivity_statistic(labels, recalls),
                "specificity": reader_specificity_statistic(labels, recalls),
            }[row["metric"]].value()

        assert_viper_row(row, value_of)


def test_nyus_readers_and_models(reference):
    table = reference("nyu_reader_study.csv")
    labels = table["label"]
    ratings = np.column_stack([table[f"Reader{number:02}_POM"] for number in range(1, 15)])
    aucs = np.array([reader_auc_statistic(labels, reader).value() for reader in ratings.T])
    found = aucs.min(), aucs.max(), aucs.mean(), aucs.std(), auc(labels, ratings.mean(axis=1))
    assert found == pytest.approx((0.7045, 0.8598, 0.7788, 0.0436, 0.8946), abs=5e-5)
    models = [auc(labels, table[name]) for name in table.dtype.names if name.startswith("AI_")]
    assert models == pytest.approx([0.8812, 0.8567, 0.8532, 0.7788, 0.7145, 0.5860, 0.4540], abs=5e-5)
    best = auc_against_readers(
        labels, table["AI_GMIC_top5_POM"], ratings, clusters=table["case_ID"], resamples=200
    )
    assert (best.model.value, best.reader.value) == pytest.approx((0.8812, 0.7788), abs=5e-5)


def binormal_study(random, cases, model_separation, read_share=1.0):
    """Five readers who separate the classes by one standard deviation, and recall from 0.5."""
    labels = np.arange(cases) % 2
    recalls = (random.normal(labels, 1, (5, cases)).T > 0.5).astype(float)
    recalls[random.random(recalls.shape) > read_share] = np.nan
    return labels, random.normal(model_separation * labels, 1), recalls


@pytest.mark.parametrize("compare", [sensitivity_against_readers, specificity_against_readers])
@pytest.mark.parametrize("read_share", [1.0, 0.4], ids=["all read", "some read"])
def test_known_gain_over_the_mean_reader(random, compare, read_share):
    result = compare(*binormal_study(random, 6000, 2, read_share), resamples=100)
    assert result.reader.value == pytest.approx(norm.cdf(0.5), abs=0.02)
    assert result.model.value == pytest.approx(norm.cdf(1.5), abs=0.02)
    assert result.difference.low < norm.cdf(1.5) - norm.cdf(0.5) < result.difference.high
    assert result.difference.p_greater == 1 / 101


def test_p_values_are_uniform_when_the_model_equals_the_readers(random):
    results = [
        sensitivity_against_readers(*binormal_study(random, 400, 1), resamples=99, seed=seed).difference
        for seed in range(80)
    ]
    p_values = np.array([result.p_greater for result in results])
    assert np.mean(p_values <= 0.05) <= 0.12
    assert (p_values.mean(), p_values.std()) == pytest.approx((0.5, 12**-0.5), abs=0.08)


def test_the_model_is_judged_only_on_the_cases_that_a_reader_read():
    labels, scores = [1, 1, 1, 0, 0, 0], [9, 4, 0, 5, 1, 20]
    recalls = [1, 0, np.nan, 1, 0, np.nan]
    point = model_at_reader_specificity(labels, scores, recalls)
    assert (point.threshold, point.sensitivity, point.specificity) == (4, 1, 0.5)
    assert reader_roc_curve(labels, [3, 1, np.nan, 2, 1, np.nan]).sensitivity.tolist() == [0, 0.5, 0.5, 1]


def test_readers_who_copy_the_model_tie_with_it_whatever_they_read(random):
    labels, scores, recalls = binormal_study(random, 300, 1)
    called = (scores > 0.5).astype(float)
    recalls = np.where(random.random(recalls.shape) < np.linspace(0.1, 0.9, 5), called[:, None], np.nan)
    for compare in (sensitivity_against_readers, specificity_against_readers):
        difference = compare(labels, called, recalls, resamples=30).difference
        assert (difference.low, difference.high, difference.p_greater) == pytest.approx((0, 0, 1), abs=1e-12)


def test_localisation_lowers_sensitivities_but_not_the_matched_specificity(random):
    labels, scores, recalls = binormal_study(random, 6000, 2)
    located = {"model_located": random.random(6000) < 0.5, "reader_located": random.random((6000, 5)) < 0.8}
    result = sensitivity_against_readers(labels, scores, recalls, **located, resamples=10)
    expected = 0.5 * norm.cdf(1.5), 0.8 * norm.cdf(0.5)
    assert (result.model.value, result.reader.value) == pytest.approx(expected, abs=0.025)
    with pytest.raises(InvalidInputError, match="together"):
        sensitivity_against_readers(labels, scores, recalls, model_located=labels)


def test_discrepancies_use_each_readers_own_operating_point():
    labels, scores = [1, 1, 1, 0, 0, 0, 0], [9, 6, 2, 7, 3, 1, 5]
    recalls = np.array([[1, 0, 0, 0, 0, 0, np.nan], [1, 1, 1, 1, 0, 0, np.nan]]).T
    result = discrepancies(labels, scores, recalls)
    assert result.readers_right.tolist() == [2, 1, 1, 1, 2, 2, 0]
    assert result.model_right.tolist() == [2, 1, 0, 1, 1, 2, 0]
    assert result.cancer_table.tolist() == [[0, 0, 0], [1, 1, 0], [0, 0, 1]]
    assert result.non_cancer_table.tolist() == [[0, 0, 0], [0, 1, 0], [0, 1, 1]]


def test_every_panel_averages_birads_on_its_common_cases():
    labels, birads = [1, 1, 0, 0], [[4, 2, 1], [5, 5, np.nan], [3, 3, 1], [1, 2, 2]]
    result = simulated_panels(labels, birads, scores=[9, 5, 7, 1])
    assert [tuple(vars(panel).values()) for panel in result.panels] == [
        ((0, 1), 1, 0.5, 4, 1),
        ((0, 2), 0, 1, 3, 1),
        ((1, 2), 0, 1, 3, 1),
        ((0, 1, 2), 0, 1, 3, 1),
    ]
    assert (result.tried, result.possible) == (4, 4)


def test_panels_are_sampled_above_the_cap_without_repeats(random):
    labels, birads = np.arange(20) % 2, random.integers(1, 6, (20, 12))
    first, again, other = (
        simulated_panels(labels, birads, most_per_size=15, seed=seed) for seed in (0, 0, 1)
    )
    assert first == again != other
    assert len({panel.readers for panel in first.panels}) == first.tried == 9 * 15 + 12 + 1
    assert first.possible == 4083


def test_panels_stay_within_the_blocks_of_a_split_plot_study(random):
    labels, birads = np.arange(40) % 2, random.integers(1, 6, (40, 5)).astype(float)
    birads[22:, :3] = birads[:20, 3:] = np.nan  # the blocks share one cancer and one other case
    result = simulated_panels(labels, birads)
    assert [panel.readers for panel in result.panels] == [(0, 1), (0, 2), (1, 2), (3, 4), (0, 1, 2)]
    assert result.possible == 5


def test_readers_with_nothing_in_common_form_no_panel():
    with pytest.raises(UndefinedStatisticError, match="in common"):
        simulated_panels([1, 0, 1, 0], [[4, np.nan], [1, np.nan], [np.nan, 4], [np.nan, 1]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: reading_matrix(["a"], ["a", "a"], ["r", "r"], [1, 0]), "twice; found 'a'"),
        (lambda: reading_matrix(["a"], ["b"], ["r"], [1]), "among those listed; found 'b'"),
        (lambda: reading_matrix(["a", "a"], ["a"], ["r"], [1]), "once each; found 'a'"),
        (lambda: reader_sensitivity_statistic([1, 0], [1, 2]), "found 2.0"),
        (lambda: simulated_panels([1, 0], [[0, 4], [1, 2]]), "BI-RADS must be from 1 to 5; found 0.0"),
    ],
)
def test_invalid_readings_are_named(call, message):
    with pytest.raises(InvalidInputError, match=message):
        call()
