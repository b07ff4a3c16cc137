"""Random fields that look like tissue."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

Field = NDArray[np.floating[Any]]


def noise(
    rng: np.random.Generator,
    shape: tuple[int, ...],
    pixel_mm: float,
    coarsest_mm: float,
    finest_mm: float,
    slope: float = 3,
) -> Field:
    """Unit-variance noise between two wavelengths. A breast's power spectrum falls with a slope near 3."""
    rows, columns = (fft.next_fast_len(length, real=True) for length in shape)
    frequency = np.hypot(fft.fftfreq(rows, pixel_mm)[:, None], fft.rfftfreq(columns, pixel_mm)).astype(
        np.float32
    )
    amplitude = (frequency**2 + coarsest_mm**-2) ** (-slope / 4) * np.exp(-((frequency * finest_mm) ** 2))
    amplitude[0, 0] = 0
    spectrum = fft.rfft2(rng.standard_normal((rows, columns), np.float32)) * amplitude
    field: Field = fft.irfft2(spectrum, (rows, columns))[: shape[0], : shape[1]]
    return field / field.std()


def strands(field: Field, thinness: float) -> Field:
    """Winding lines, where a field crosses zero."""
    return np.exp(-((field * thinness) ** 2))


def ramp(values: Field, start: float, end: float) -> Field:
    """A smooth step from 0 at `start` to 1 at `end`."""
    t = np.clip((values - start) / (end - start), 0, 1)
    return t * t * (3 - 2 * t)
