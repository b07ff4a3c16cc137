"""The compiled loops round the matrix products. Maps come as `vectors[index[y, x]]`; vector 0 is zeros."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Indices = NDArray[np.int32]

TILE, PATCH = 4, 6
# Winograd's points are 0, ±A, ±B and infinity. These round several times less than the usual ±1 and ±2.
A, B = np.float32(0.625), np.float32(1.5)
_AA, _BB = A * A, B * B

_compiled = njit(nogil=True, cache=True, fastmath={"contract"})
_inlined = njit(inline="always")


@_inlined
def _copy_window(vectors: Floats, index: Indices, top: int, left: int, window: Floats) -> None:
    for dy in range(len(window)):
        for dx in range(len(window)):
            y, x = top + dy, left + dx
            source = index[y, x] if 0 <= y < index.shape[0] and 0 <= x < index.shape[1] else 0
            for channel in range(window.shape[2]):
                window[dy, dx, channel] = vectors[source, channel]


@_compiled
def gather_windows(vectors: Floats, index: Indices, tops: Indices, lefts: Indices, out: Floats) -> None:
    """`out` is (window, row, column, channel)."""
    side, channels = out.shape[2:]
    for at in range(len(tops)):
        top, left = tops[at], lefts[at]
        if channels == 1 and 0 <= top <= index.shape[0] - side and 0 <= left <= index.shape[1] - side:
            # A grey picture has no channels to spread the cost of checking the edges over.
            for dy in range(side):
                for dx in range(side):
                    out[at, dy, dx, 0] = vectors[
                        np.uint32(index[np.uint32(top + dy), np.uint32(left + dx)]), 0
                    ]
        else:
            _copy_window(vectors, index, top, left, out[at])


@_compiled
def window_maxima(
    vectors: Floats, index: Indices, tops: Indices, lefts: Indices, side: int, out: Floats
) -> None:
    for at in range(len(tops)):
        best = out[at]
        best[:] = -np.inf
        for y in range(max(tops[at], 0), min(tops[at] + side, index.shape[0])):
            for x in range(max(lefts[at], 0), min(lefts[at] + side, index.shape[1])):
                source = vectors[index[y, x]]
                for channel in range(len(best)):
                    value = source[channel]
                    best[channel] = value if (value > best[channel]) | (value != value) else best[channel]


@_compiled
def finish(out: Floats, bias: Floats, added: Floats, added_rows: Indices, floor: np.float32) -> None:
    """Bias, a shortcut's vectors and ReLU in one pass. NaN stays NaN."""
    for at in range(len(out)):
        row, other = out[at], added[added_rows[at]]
        for channel in range(len(row)):
            value = row[channel] + bias[channel] + other[channel]
            row[channel] = floor if value < floor else value


@_compiled
def rescale(vectors: Floats, scale: Floats, bias: Floats, floor: np.float32, out: Floats) -> None:
    for at in range(len(out)):
        for channel in range(len(scale)):
            value = vectors[at, channel] * scale[channel] + bias[channel]
            out[at, channel] = floor if value < floor else value


@_inlined
def _spread(lines: Floats) -> None:
    """Six vectors, in place, from space to Winograd's points."""
    d0, d1, d2, d3, d4, d5 = lines[0], lines[1], lines[2], lines[3], lines[4], lines[5]
    for at in range(len(d0)):
        v0, v1, v2, v3, v4, v5 = d0[at], d1[at], d2[at], d3[at], d4[at], d5[at]
        even_a, odd_a = v4 - _BB * v2, A * (v3 - _BB * v1)
        even_b, odd_b = v4 - _AA * v2, B * (v3 - _AA * v1)
        d0[at] = _AA * _BB * v0 - (_AA + _BB) * v2 + v4
        d1[at], d2[at], d3[at], d4[at] = even_a + odd_a, even_a - odd_a, even_b + odd_b, even_b - odd_b
        d5[at] = _AA * _BB * v1 - (_AA + _BB) * v3 + v5


@_compiled
def to_winograd(vectors: Floats, index: Indices, tops: Indices, lefts: Indices, out: Floats) -> None:
    """`out` is (point, patch, channel), with 6 x 6 points."""
    channels = vectors.shape[1]
    patch = np.empty((PATCH, PATCH, channels), np.float32)
    for at in range(len(tops)):
        _copy_window(vectors, index, tops[at], lefts[at], patch)
        _spread(patch.reshape(PATCH, PATCH * channels))
        for dy in range(PATCH):
            _spread(patch[dy])
            for dx in range(PATCH):
                for channel in range(channels):
                    out[PATCH * dy + dx, at, channel] = patch[dy, dx, channel]


@_inlined
def _collect(points: Floats, first: int, step: int, out: Floats, out_first: int, out_step: int) -> None:
    """Six of the rows of `points`, to four of `out` in space."""
    m0, m1, m2 = points[first], points[first + step], points[first + 2 * step]
    m3, m4, m5 = points[first + 3 * step], points[first + 4 * step], points[first + 5 * step]
    y0, y1 = out[out_first], out[out_first + out_step]
    y2, y3 = out[out_first + 2 * out_step], out[out_first + 3 * out_step]
    for at in range(len(m0)):
        sum_a, gap_a, sum_b, gap_b = m1[at] + m2[at], m1[at] - m2[at], m3[at] + m4[at], m3[at] - m4[at]
        first_point, last_point = m0[at], m5[at]
        y0[at] = first_point + sum_a + sum_b
        y1[at] = A * gap_a + B * gap_b
        y2[at] = _AA * sum_a + _BB * sum_b
        y3[at] = A * _AA * gap_a + B * _BB * gap_b + last_point


@_compiled
def from_winograd(points: Floats, out: Floats) -> None:
    """From (point, patch, channel) to 16 rows of `out` for each patch."""
    patches, channels = points.shape[1:]
    rows, half = points.reshape(-1, channels), np.empty((PATCH * TILE, channels), np.float32)
    for at in range(len(out) // TILE**2):
        for dy in range(PATCH):
            _collect(rows, PATCH * dy * patches + at, patches, half, TILE * dy, 1)
        for dx in range(TILE):
            _collect(half, dx, TILE, out, TILE**2 * at + dx, TILE)
