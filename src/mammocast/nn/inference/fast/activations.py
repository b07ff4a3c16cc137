"""The activations that a compiled loop applies to each vector as it stores it."""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from mammocast.nn.inference.fast.lanes import Lanes, clamped, inlined, larger, repeated, shifted_to_exponent

LINEAR, RELU, SILU = 0, 1, 2

# Adding this rounds a float to a whole number, which with the exponent's bias is then its lowest bits.
_ROUNDER = 1.5 * 2**23 + 127
# Beyond this power of two, the sigmoid is 0 or 1 to far more digits than a float has.
_LARGEST_POWER = 60.0
# 2 ** x from -0.5 to 0.5, interpolated at Chebyshev's points: within 2e-7.
_C0, _C1, _C2, _C3, _C4, _C5 = Chebyshev.interpolate(np.exp2, 5, (-0.5, 0.5)).convert(kind=Polynomial).coef


@inlined
def activated(values: Lanes, activation: int) -> Lanes:
    if activation == SILU:
        return values / (repeated(1.0) + _power_of_two(values * repeated(-1 / math.log(2))))
    return larger(values, repeated(0.0 if activation == RELU else -math.inf))


@inlined
def _power_of_two(powers: Lanes) -> Lanes:
    powers = clamped(powers, repeated(-_LARGEST_POWER), repeated(_LARGEST_POWER))
    rounded = powers + repeated(_ROUNDER)
    rest = powers - (rounded - repeated(_ROUNDER))
    high = repeated(_C3) + rest * (repeated(_C4) + rest * repeated(_C5))
    series = repeated(_C0) + rest * (repeated(_C1) + rest * (repeated(_C2) + rest * high))
    return series * shifted_to_exponent(rounded)
