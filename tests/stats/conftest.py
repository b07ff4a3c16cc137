import numpy as np
import pytest

from tests.support.outside import shared


@pytest.fixture(scope="session")
def reference():
    """Reads a table of reference data into named columns."""

    def read(name):
        return np.genfromtxt(shared(f"stats/{name}"), delimiter=",", names=True, dtype=None, encoding="utf-8")

    return read


@pytest.fixture
def random():
    return np.random.default_rng(2021)
