"""The compiled loops that keep each channel to itself. Their arguments are as in `loops`."""

import numpy as np

from mammocast.nn.inference.fast.activations import LINEAR, activated
from mammocast.nn.inference.fast.lanes import LANES, compiled_loop, larger, load, repeated, store
from mammocast.nn.inference.fast.loops import Floats, Indices, Offsets, number_at

# A fixed count lets the compiler unroll the taps. Larger windows are filled up with zeros to a multiple.
TAPS_AT_ONCE = 9


@compiled_loop
def convolve_depthwise(
    source: Floats,
    numbers: Indices,
    places: Indices,
    geometry: tuple[int, int, int],
    taps: Floats,
    after: tuple[Floats, int],
    offsets: Offsets,
    out: Floats,
) -> None:
    """Convolve each channel with its own kernel.

    `taps` is (tap, channel), `after` the bias and the activation, and `offsets` room for one window.
    """
    (side, stride, padding), (bias, activation), width = geometry, after, out.shape[1]
    for row in range(len(places)):
        picture, top, left = places[row, 0], places[row, 1] * stride, places[row, 2] * stride
        for dy in range(side):
            for dx in range(side):
                number = number_at(numbers, picture, top - padding + dy, left - padding + dx)
                offsets[dy * side + dx] = number * width
        for lane in range(0, width, LANES):
            store(out, (1 + row) * width + lane, load(bias, lane))
        for first in range(0, len(taps), TAPS_AT_ONCE):
            last = activation if first + TAPS_AT_ONCE == len(taps) else LINEAR
            for lane in range(0, width, LANES):
                total = load(out, (1 + row) * width + lane)
                for step in range(TAPS_AT_ONCE):
                    tap = np.uint64(first + step)
                    total = total + load(source, offsets[tap] + lane) * load(
                        taps, (first + step) * width + lane
                    )
                store(out, (1 + row) * width + lane, activated(total, last))


@compiled_loop
def sum_rows(source: Floats, numbers: Indices, out: Floats) -> None:
    """Add each row of pixels to its own vector of `out`. One long sum in float32 would lose digits."""
    width = source.shape[1]
    for picture in range(len(numbers)):
        for y in range(numbers.shape[1]):
            at = (picture * numbers.shape[1] + y) * width
            for x in range(numbers.shape[2]):
                start = numbers[picture, y, x] * width
                for lane in range(0, width, LANES):
                    store(out, at + lane, load(out, at + lane) + load(source, start + lane))


@compiled_loop
def window_maxima(
    source: Floats, numbers: Indices, places: Indices, geometry: tuple[int, int, int], out: Floats
) -> None:
    (side, stride, padding), width = geometry, out.shape[1]
    for row in range(len(places)):
        picture, top, left = (
            places[row, 0],
            places[row, 1] * stride - padding,
            places[row, 2] * stride - padding,
        )
        for lane in range(0, width, LANES):
            best = repeated(-np.inf)
            for y in range(max(top, 0), min(top + side, numbers.shape[1])):
                for x in range(max(left, 0), min(left + side, numbers.shape[2])):
                    best = larger(load(source, numbers[picture, y, x] * width + lane), best)
            store(out, (1 + row) * width + lane, best)


@compiled_loop
def rescale(source: Floats, scale: Floats, bias: Floats, activation: int, out: Floats) -> None:
    width = len(scale)
    for at in range(width, source.size, width):
        for lane in range(0, width, LANES):
            value = load(source, at + lane) * load(scale, lane) + load(bias, lane)
            store(out, at + lane, activated(value, activation))
