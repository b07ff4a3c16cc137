"""The compiled loops of the fast path.

Maps come as `vectors[numbers[picture, y, x]]`, where vector 0 is zeros and stands for padding. A vector's
width is a multiple of LANES. `places` has a row (picture, y, x) for each pixel or tile to compute.
"""

import numpy as np
from numpy.typing import NDArray

from mammocast.nn.inference.fast.activations import activated
from mammocast.nn.inference.fast.lanes import (
    LANES,
    SUMS,
    Lanes,
    compiled_loop,
    inlined,
    load,
    narrow_product,
    repeated,
    store,
    wide_product,
)

Floats = NDArray[np.float32]
Indices = NDArray[np.int32]
Offsets = NDArray[np.intp]
Mask = NDArray[np.bool_]

TILE, PATCH = 4, 6
# Winograd's points are 0, ±A, ±B and infinity. These round several times less than the usual ±1 and ±2.
A, B = 0.625, 1.5


@compiled_loop
def any_in_windows(mask: Mask, geometry: tuple[int, int, int], lines: Mask, out: Mask) -> None:
    """Whether each square window holds a set pixel. `lines` is room for two padded rows."""
    (side, stride, padding), columns = geometry, mask.shape[2]
    down, across = lines[0], lines[1]
    inside = down[padding:]
    for picture in range(len(out)):
        for y in range(out.shape[1]):
            for x in range(len(down)):
                down[x] = across[x] = False
            for line in range(max(y * stride - padding, 0), min(y * stride - padding + side, mask.shape[1])):
                row = mask[picture, line]
                for x in range(columns):
                    inside[x] |= row[x]
            for shift in range(side):
                shifted = down[shift:]
                for x in range(len(shifted)):
                    across[x] |= shifted[x]
            for x in range(out.shape[2]):
                out[picture, y, x] = across[np.uint64(x * stride)]


@compiled_loop
def number_pixels(
    varied: Mask, classes: tuple[Indices, Indices], of_class: Indices, kinds: Indices, places: Indices
) -> int:
    """Number the kinds of pixel from 1, note a place for each, and count them.

    Background pixels of one row class and column class are of one kind, which is kept in `of_class`.
    """
    (row_classes, column_classes), count = classes, 0
    for picture in range(len(varied)):
        for y in range(len(row_classes)):
            is_varied, row_kinds, known = varied[picture, y], kinds[picture, y], of_class[row_classes[y]]
            for x in range(len(column_classes)):
                kind = 0 if is_varied[x] else known[np.uint32(column_classes[x])]
                if not kind:
                    at = np.uint64(count)
                    places[at, 0], places[at, 1], places[at, 2] = picture, y, x
                    kind = count = count + 1
                    if not is_varied[x]:
                        known[column_classes[x]] = kind
                row_kinds[x] = kind
    return count


@inlined
def number_at(numbers: Indices, picture: int, y: int, x: int) -> int:
    is_inside = (np.uint64(y) < np.uint64(numbers.shape[1])) & (np.uint64(x) < np.uint64(numbers.shape[2]))
    return numbers[np.uint64(picture), np.uint64(y), np.uint64(x)] if is_inside else 0


@inlined
def _multiply(
    source: Floats, source_at: int, starts: Offsets, rows: int, panels: Floats, out: Floats, out_at: int
) -> None:
    """The first `rows` of `starts`, rounded up, times weights that are (panel, input, output in panel)."""
    count, inputs, width = panels.shape
    length, step = inputs // len(starts), count * width
    for panel in range(count):
        weights_at = panel * inputs * width
        for row in range(0, rows, SUMS * LANES // width):
            at = out_at + row * step + panel * width
            if width == LANES:
                narrow_product(source, source_at, starts, row, length, panels, weights_at, out, at, step)
            else:
                wide_product(source, source_at, starts, row, length, panels, weights_at, out, at, step)


@compiled_loop
def convolve_directly(
    source: Floats,
    numbers: Indices,
    places: Indices,
    geometry: tuple[int, int, int],
    panels: Floats,
    after: tuple[Floats, Floats, Indices, int],
    starts: Offsets,
    out: Floats,
) -> None:
    """Convolve by summing products, without Winograd's transform.

    `geometry` is the side, stride and padding. `after` is the bias, a shortcut's table and the activation.

    A source of three dimensions holds grey pictures that are already padded, and needs no `numbers`.
    """
    (side, stride, padding), (bias, added, added_numbers, activation) = geometry, after
    width, at_once = out.shape[1], starts.shape[1]
    for first in range(0, len(places), at_once):
        rows = min(at_once, len(places) - first)
        for row in range(rows):
            picture, y, x = places[first + row, 0], places[first + row, 1], places[first + row, 2]
            for dy in range(side):
                if source.ndim == 3:
                    line = picture * source.shape[1] + y * stride + dy
                    starts[dy, row] = line * source.shape[-1] + x * stride
                    continue
                for dx in range(side):
                    number = number_at(numbers, picture, y * stride - padding + dy, x * stride - padding + dx)
                    starts[dy * side + dx, row] = number * source.shape[1]
        _multiply(source, 0, starts, rows, panels[0], out, (1 + first) * width)
        for row in range(first, first + rows):
            added_at = number_at(added_numbers, places[row, 0], places[row, 1], places[row, 2]) * width
            for lane in range(0, width, LANES):
                at = (1 + row) * width + lane
                total = load(out, at) + load(bias, lane) + load(added, added_at + lane)
                store(out, at, activated(total, activation))


@inlined
def _spread(v0: Lanes, v1: Lanes, v2: Lanes, v3: Lanes, v4: Lanes, v5: Lanes) -> tuple[Lanes, ...]:
    """Six vectors, from space to Winograd's points."""
    aa, bb, product, total = (
        repeated(A * A),
        repeated(B * B),
        repeated(A * A * B * B),
        repeated(A * A + B * B),
    )
    even_a, odd_a = v4 - bb * v2, repeated(A) * (v3 - bb * v1)
    even_b, odd_b = v4 - aa * v2, repeated(B) * (v3 - aa * v1)
    first, last = product * v0 - total * v2 + v4, product * v1 - total * v3 + v5
    return first, even_a + odd_a, even_a - odd_a, even_b + odd_b, even_b - odd_b, last


@inlined
def _collect(m0: Lanes, m1: Lanes, m2: Lanes, m3: Lanes, m4: Lanes, m5: Lanes) -> tuple[Lanes, ...]:
    """Six vectors at Winograd's points, to four in space."""
    sum_a, gap_a, sum_b, gap_b = m1 + m2, m1 - m2, m3 + m4, m3 - m4
    return (
        m0 + sum_a + sum_b,
        repeated(A) * gap_a + repeated(B) * gap_b,
        repeated(A * A) * sum_a + repeated(B * B) * sum_b,
        repeated(A * A * A) * gap_a + repeated(B * B * B) * gap_b + m5,
    )


@inlined
def _six(array: Floats, at: int, step: int) -> tuple[Lanes, ...]:
    first = load(array, at), load(array, at + step), load(array, at + 2 * step)
    return first + (load(array, at + 3 * step), load(array, at + 4 * step), load(array, at + 5 * step))  # noqa: RUF005


@compiled_loop
def convolve_tiles(
    source: Floats,
    numbers: Indices,
    places: Indices,
    panels: Floats,
    after: tuple[Floats, Floats, Indices, int],
    starts: Offsets,
    buffers: tuple[Floats, Floats, Floats, Offsets],
    out: Floats,
) -> None:
    """F(4 x 4, 3 x 3) of Lavin and Gray (2016): 36 products in place of 144. A tile gives 16 rows of `out`.

    The buffers hold a few tiles at the 36 points, before and after the products, one half-done tile,
    and where its pixels lie.
    """
    (bias, added, added_numbers, activation), (spread, products, half, offsets) = after, buffers
    inputs, width, at_once = source.shape[1], out.shape[1], starts.shape[1]
    for first in range(0, len(places), at_once):
        tiles = min(at_once, len(places) - first)
        for tile in range(tiles):
            picture, y, x = places[first + tile, 0], places[first + tile, 1], places[first + tile, 2]
            for dy in range(PATCH):
                for dx in range(PATCH):
                    offsets[dy, dx] = (
                        number_at(numbers, picture, TILE * y - 1 + dy, TILE * x - 1 + dx) * inputs
                    )
            for lane in range(0, inputs, LANES):
                for dy in range(PATCH):
                    for dx in range(PATCH):
                        store(half, (dy * PATCH + dx) * LANES, load(source, offsets[dy, dx] + lane))
                    line = _spread(*_six(half, dy * PATCH * LANES, LANES))
                    for dx in range(PATCH):
                        store(half, (dy * PATCH + dx) * LANES, line[dx])
                for dx in range(PATCH):
                    line = _spread(*_six(half, dx * LANES, PATCH * LANES))
                    for dy in range(PATCH):
                        store(spread, (dy * PATCH + dx) * spread.shape[1] + tile * inputs + lane, line[dy])

        step = products.shape[1]
        for point in range(PATCH * PATCH):
            _multiply(spread, point * spread.shape[1], starts, tiles, panels[point], products, point * step)

        for tile in range(tiles):
            picture, y, x = places[first + tile, 0], places[first + tile, 1], places[first + tile, 2]
            for dy in range(TILE):
                for dx in range(TILE):
                    offsets[dy, dx] = number_at(added_numbers, picture, TILE * y + dy, TILE * x + dx) * width
            for lane in range(0, width, LANES):
                for dx in range(PATCH):
                    pixels = _collect(*_six(products, dx * step + tile * width + lane, PATCH * step))
                    for dy in range(TILE):
                        store(half, (dy * PATCH + dx) * LANES, pixels[dy])
                for dy in range(TILE):
                    pixels = _collect(*_six(half, dy * PATCH * LANES, LANES))
                    for dx in range(TILE):
                        total = pixels[dx] + load(bias, lane) + load(added, offsets[dy, dx] + lane)
                        row = 1 + ((first + tile) * TILE + dy) * TILE + dx
                        store(out, row * width + lane, activated(total, activation))


@compiled_loop
def number_tiled_pixels(kinds: Indices, numbers: Indices) -> None:
    """Fill `numbers` with each pixel's row in the result of `convolve_tiles`, from its tile's kind."""
    for picture in range(numbers.shape[0]):
        for y in range(numbers.shape[1]):
            for x in range(numbers.shape[2]):
                tile = kinds[picture, np.uint64(y // TILE), np.uint64(x // TILE)]
                numbers[picture, y, x] = 1 + ((tile - 1) * TILE + y % TILE) * TILE + x % TILE
