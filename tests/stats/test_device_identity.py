import numpy as np
import pytest
from scipy.stats import norm

from mammocast.stats.device_identity import device_identity_statistic
from mammocast.stats.estimate import UndefinedStatisticError


def test_a_known_shift_between_devices_is_measured(random):
    second = random.random(1500) < 0.3
    features = random.normal(size=(1500, 3)) + np.outer(second, [1, 0, 0])
    statistic = device_identity_statistic(features, np.where(second, "Selenia", "Dimensions"), range(1500))
    assert statistic.value() == pytest.approx(norm.cdf(2**-0.5), abs=0.04)


def test_recognising_a_patient_is_not_taken_for_recognising_her_device(random):
    patients = np.repeat(np.arange(90), 4)
    features, devices = random.normal(size=(90, 100))[patients], patients % 3
    assert device_identity_statistic(features, devices, patients).value() == pytest.approx(0.5, abs=0.12)
    assert device_identity_statistic(features, devices, range(360)).value() > 0.95


@pytest.mark.parametrize(
    ("devices", "reason"), [("aaaaaaaa", "at least two"), ("aaaaaabb", "b has 2 patients")]
)
def test_too_few_devices_or_patients_are_undefined(devices, reason):
    with pytest.raises(UndefinedStatisticError, match=reason):
        device_identity_statistic(np.eye(8), list(devices), range(8))
