"""Mirai's calibrator files, in the layout of 2022 and in the older scikit-learn one."""

import io
from typing import Any

import numpy as np

from mammocast.models.card import Calibration
from mammocast.models.checkpoint import MisfitError
from mammocast.models.inert_pickle import attribute, class_name, load_inert
from mammocast.stats.risk_labels import HORIZON_YEARS


def read_calibrator(content: bytes) -> Calibration:
    by_year = load_inert(io.BytesIO(content))
    if not isinstance(by_year, dict) or set(by_year) != set(range(HORIZON_YEARS)):
        raise MisfitError(f"it does not hold one calibrator for each of {HORIZON_YEARS} years")
    slopes, intercepts = [], []
    for year in range(HORIZON_YEARS):
        # A linear model (m, n) feeds Platt's 1 / (1 + exp(a x + b)); the two fold into one line.
        m, n, a, b = map(_number, _coefficients(by_year[year]))
        slopes.append(-a * m)
        intercepts.append(-(a * n + b))
    if not all(0 < slope < np.inf for slope in slopes) or not np.isfinite(intercepts).all():
        raise MisfitError("its risk does not rise with the network's output")
    return Calibration(
        x="probability", slopes=tuple(slopes), intercepts=tuple(intercepts), fitted_on="unknown exams"
    )


def _coefficients(calibrator: Any) -> list[Any]:
    if class_name(calibrator) == "MiraiCalibrator":
        names = ("base_estimator_slope", "base_estimator_offset", "calibrator_slope", "calibrator_offset")
        return [attribute(calibrator, name) for name in names]
    if class_name(calibrator) != "CalibratedClassifierCV":
        raise MisfitError("it holds neither MiraiCalibrator nor CalibratedClassifierCV objects")
    (fitted,) = attribute(calibrator, "calibrated_classifiers_")
    (sigmoid,) = attribute(fitted, "calibrators_")
    linear = attribute(calibrator, "base_estimator")
    if attribute(sigmoid, "a_") is None:
        raise MisfitError("its calibration is not a sigmoid")
    return [
        *(attribute(linear, name) for name in ("coef_", "intercept_")),
        *(attribute(sigmoid, name) for name in ("a_", "b_")),
    ]


def _number(value: Any) -> float:
    """A Python float, a NumPy scalar or a NumPy array of one element."""
    if isinstance(value, float):
        return value
    if class_name(value) == "scalar":
        dtype, data = value.arguments
    elif class_name(value) == "_frombuffer":
        data, dtype = value.arguments[:2]
    else:
        dtype, _is_fortran, data = value.state[2:]
    if class_name(data) == "encode":  # protocol 2 has no bytes
        data = data.arguments[0].encode("latin1")
    return float(np.frombuffer(data, dtype.state[1] + dtype.arguments[0]).item())
