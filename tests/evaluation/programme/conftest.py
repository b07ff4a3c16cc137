import pytest

from tests.support.programme import simulated_programme


@pytest.fixture(scope="session")
def screens():
    return simulated_programme(1200, seed=3, yearly_hazard=0.04)
