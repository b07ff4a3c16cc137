"""Convolutions with float32's precision on tensor cores, which take only 16 bits.

Each number is split into a float16 and a float16 remainder. Three products of those parts keep 22 bits
(Ootomo and Yokota, 2022). A value beyond float16's range gives NaN, which the models refuse to report.
"""

from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakTensorKeyDictionary

# Remainders are stored this much larger, or small ones would underflow.
_REMAINDER_SCALE = tl.constexpr(2048.0)
_FEWEST_INPUTS_AT_ONCE = 16
# By a tile's output channels: its pixels, its warps, and how many steps are loaded ahead.
_TILES = {32: (128, 4, 3), 64: (128, 4, 3), 128: (128, 8, 3)}


class OnTensorCores(TorchFunctionMode):
    """Within it, this thread's ordinary convolutions run here. All else is left to torch."""

    def __torch_function__(
        self, function: Callable[..., Any], _types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is functional.conv2d and len(args) == 7 and _is_ordinary(*args):
            maps, weight, bias, (stride, _), (padding, _), *_ = args
            return convolve(maps, weight, bias, stride, padding)
        return function(*args, **kwargs or {})


def _is_ordinary(maps: Tensor, weight: Tensor, _bias: Tensor | None, *geometry: Any) -> bool:
    stride, padding, dilation, groups = geometry
    outputs, inputs, side, other_side = weight.shape
    return (
        (groups, dilation, stride[0], padding[0], side) == (1, (1, 1), stride[1], padding[1], other_side)
        and (inputs == 1 or inputs % _FEWEST_INPUTS_AT_ONCE == 0)
        and maps.shape[2] * maps.shape[3] > 1
        and maps.numel() // inputs * max(inputs, outputs) < 2**31 * stride[0] ** 2  # places are int32
        and maps.numel() < 2**31
        and maps.dtype == torch.float32
        and not weight.requires_grad
    )


def convolve(maps: Tensor, weight: Tensor, bias: Tensor | None, stride: int, padding: int) -> Tensor:
    (pictures, inputs, *size), (outputs, _, side, _) = maps.shape, weight.shape
    rows, columns = ((length + 2 * padding - side) // stride + 1 for length in size)
    out = maps.new_empty(pictures, rows, columns, outputs)
    width = 32 if outputs <= 32 else 128 if outputs % 128 == 0 else 64
    depth = _FEWEST_INPUTS_AT_ONCE if inputs % 32 else 32
    (tile_pixels, warps, stages), pixels = _TILES[width], pictures * rows * columns
    high, low, offsets = _split(weight, bias, depth, width)
    _convolve[(triton.cdiv(pixels, tile_pixels) * (high.shape[1] // width),)](
        *(maps.permute(0, 2, 3, 1).contiguous(), high, low, offsets, out),
        *(inputs, outputs, high.shape[1], len(high) // depth),
        *(pixels, *size, rows, columns, side, stride, padding),
        *(tile_pixels, width, depth, inputs == 1),
        num_warps=warps,
        num_stages=stages,
        enable_fp_fusion=True,
    )
    return out.permute(0, 3, 1, 2)


_parts = WeakTensorKeyDictionary()


def _split(weight: Tensor, bias: Tensor | None, depth: int, width: int) -> tuple[Tensor, Tensor, Tensor]:
    """Both parts of the weights as (tap and input, output), and the bias, filled up to whole tiles."""
    if weight not in _parts:
        matrix = weight.permute(2, 3, 1, 0).flatten(0, 2)
        spare = -len(weight) % width
        matrix = functional.pad(matrix, (0, spare, 0, -len(matrix) % depth)).contiguous()
        high = matrix.half()
        low = ((matrix - high) * _REMAINDER_SCALE.value).half()
        offsets = weight.new_zeros(len(weight)) if bias is None else bias
        _parts[weight] = high, low, functional.pad(offsets, (0, spare))
    return _parts[weight]


# Otherwise Triton would compile again for sizes that happen to be 1 or a multiple of 16.
_SIZES = ["steps", "pixels", "rows", "columns", "out_rows", "out_columns", "side", "stride", "padding"]


@triton.jit(do_not_specialize=_SIZES)  # type: ignore[untyped-decorator]
def _convolve(  # type: ignore[no-untyped-def]  # Triton reads annotations as its own types
    source, high_weights, low_weights, bias, out,
    inputs, outputs, padded_outputs, steps,
    pixels, rows, columns, out_rows, out_columns, side, stride, padding,
    PIXELS: tl.constexpr, WIDTH: tl.constexpr, DEPTH: tl.constexpr, IS_GREY: tl.constexpr,
):  # fmt: skip
    """One tile of PIXELS by WIDTH outputs, as a matrix product that reads its windows where they lie."""
    panels = padded_outputs // WIDTH
    pixel = tl.program_id(0) // panels * PIXELS + tl.arange(0, PIXELS)[:, None]
    output = tl.program_id(0) % panels * WIDTH + tl.arange(0, WIDTH)[None, :]
    top = pixel // out_columns % out_rows * stride - padding
    left = pixel % out_columns * stride - padding
    corner = (pixel // (out_rows * out_columns) * rows + top) * columns + left
    within = tl.arange(0, DEPTH)
    total = tl.zeros((PIXELS, WIDTH), tl.float32)
    for step in range(steps):
        if IS_GREY:
            tap, channel = step * DEPTH + within[None, :], 0
        else:
            first = tl.multiple_of(step * DEPTH % inputs, 16)
            tap, channel = step * DEPTH // inputs, first + within[None, :]
        dy, dx = tap // side, tap % side
        is_inside = (top + dy >= 0) & (top + dy < rows) & (left + dx >= 0) & (left + dx < columns)
        place = source + (corner + dy * columns + dx) * inputs + channel
        values = tl.load(place, is_inside & (pixel < pixels), 0.0)
        high = values.to(tl.float16)
        low = ((values - high.to(tl.float32)) * _REMAINDER_SCALE).to(tl.float16)
        at = (step * DEPTH + within[:, None]) * padded_outputs + output
        high_weight = tl.load(high_weights + at)
        small = tl.dot(high, tl.load(low_weights + at), tl.dot(low, high_weight))
        # Tensor cores truncate their sums, so the long sum is kept outside them.
        total += tl.dot(high, high_weight, small * (1 / _REMAINDER_SCALE))
    is_kept = (pixel < pixels) & (output < outputs)
    tl.store(out + pixel * outputs + output, total + tl.load(bias + output), is_kept)
