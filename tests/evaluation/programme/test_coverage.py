"""Small versions of benchmarks/bench_coverage.py, whose figures are in docs/statistics.md."""

import numpy as np
import pytest

from tests.support.coverage import programme_coverage, programme_truth, reader_coverage


@pytest.fixture(scope="module")
def truth():
    return programme_truth(women=60_000)


@pytest.mark.parametrize("kept_share", [1, 0.2], ids=["whole cohort", "case-cohort"])
def test_the_programmes_intervals_cover_about_95_percent(truth, kept_share):
    coverage = programme_coverage(truth, cohorts=40, women=2000, kept_share=kept_share)
    assert len(coverage) > 30
    assert 0.93 < np.mean([*coverage.values()]) < 0.985
    assert min(coverage.values()) >= 0.8, coverage


def test_intervals_for_other_readers_cover_about_95_percent():
    assert 0.89 < np.mean([*reader_coverage(studies=40, readers=5, cases=100).values()]) < 0.99
