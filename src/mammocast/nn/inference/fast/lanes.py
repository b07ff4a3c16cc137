"""Vectors as wide as the processor's registers, for compiled loops.

Numba's own vectoriser keeps neither a matrix product's sums nor a Winograd transform in registers. These
few operations are written in LLVM's portable vector instructions instead, so they run on any processor.
Arrays must be contiguous float32, and are addressed as if they were flat. Nothing checks the bounds.
"""

# Numba's decorators and classes have no types.
# mypy: disable-error-code="untyped-decorator, misc, import-untyped"

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

from mammocast.compiling import compiled

_, _PROCESSOR, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
# AVX-512 holds sixteen floats. Eight suit AVX2, and NEON in pairs.
LANES = 16 if "+avx512f" in _FEATURES else 8
# A product keeps this many vectors of sums: enough to hide the latency, and few enough for AVX2's registers.
SUMS = 12

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FUSED = ("contract",)


# Without Numba's runtime a loop cannot allocate, but it counts no references either, which is slow.
compiled_loop = partial(compiled, nogil=True, _nrt=False)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile into each loop that calls it."""
    return njit(forceinline=True, _nrt=False)(function)


def instruction_set() -> str:
    """The widest vector instructions that the loops are compiled to."""
    names = {"+avx512f": "AVX-512", "+avx2": "AVX2", "+avx": "AVX", "+sse2": "SSE2", "+neon": "NEON"}
    return next((name for feature, name in names.items() if feature in _FEATURES), f"those of {_PROCESSOR}")


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(f"Lanes{LANES}")


_lanes = _LanesType()
# A vector. It exists only within compiled loops.
Lanes = Any


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _data(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return context.make_array(kind)(context, builder, array).data


def _vector_at(builder: Any, data: Any, at: Any) -> Any:
    return builder.bitcast(builder.gep(data, [at]), _VECTOR.as_pointer())


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.Constant(_VECTOR, None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))


@intrinsic
def load(_typing: Any, array: Any, at: Any) -> Any:
    def build(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.load(
            _vector_at(builder, _data(context, builder, array, values[0]), values[1]), align=4
        )

    return _lanes(array, types.intp), build


@intrinsic
def store(_typing: Any, array: Any, at: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        place = _vector_at(builder, _data(context, builder, array, values[0]), values[1])
        builder.store(values[2], place, align=4)

    return types.void(array, types.intp, _lanes), build


@intrinsic
def repeated(_typing: Any, value: Any) -> Any:
    return _lanes(types.float32), lambda _context, builder, _signature, values: _repeated(builder, values[0])


@intrinsic
def larger(_typing: Any, first: Any, second: Any) -> Any:
    """Lane by lane. NaN in the first stays NaN."""

    def build(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        a, b = values
        is_first = builder.or_(builder.fcmp_ordered(">", a, b), builder.fcmp_unordered("uno", a, a))
        return builder.select(is_first, a, b)

    return _lanes(_lanes, _lanes), build


def _define(function: Callable[[Any, Any], Any], instruction: str) -> None:
    @intrinsic
    def apply(_typing: Any, first: Any, second: Any) -> Any:
        def build(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            return getattr(builder, instruction)(*values, flags=_FUSED)

        return _lanes(_lanes, _lanes), build

    overload(function)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _lanes else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@intrinsic
def shifted_to_exponent(_typing: Any, vector: Any) -> Any:
    """Move each lane's lowest bits to where a float keeps its exponent."""

    def build(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        whole = ir.VectorType(ir.IntType(32), LANES)
        shifted = builder.shl(builder.bitcast(values[0], whole), ir.Constant(whole, [23] * LANES))
        return builder.bitcast(shifted, _VECTOR)

    return _lanes(_lanes), build


@intrinsic
def clamped(_typing: Any, vector: Any, low: Any, high: Any) -> Any:
    """Lane by lane. NaN becomes `low`."""

    def build(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        value, low, high = values
        raised = builder.select(builder.fcmp_ordered(">", value, low), value, low)
        return builder.select(builder.fcmp_ordered("<", raised, high), raised, high)

    return _lanes(_lanes, _lanes, _lanes), build


def _product(vectors: int) -> Any:
    """Make the innermost piece of a matrix product: SUMS / `vectors` rows by `vectors` vectors of columns.

    A row is in pieces of `length` floats, and its piece number p begins at `source_at + starts[p, row]` in
    `source`, so a convolution needs no copy of its windows. The rows are those from `first_row` on. The
    weights lie from `weights_at` in the order in which they are used. The result's rows are written from
    `out_at`, each `out_step` after the one before.
    """
    rows = SUMS // vectors

    @intrinsic
    def product(
        _typing: Any,
        source: Any,
        source_at: Any,
        starts: Any,
        first_row: Any,
        length: Any,
        weights: Any,
        weights_at: Any,
        out: Any,
        out_at: Any,
        out_step: Any,
    ) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
            def number(value: int) -> Any:
                return context.get_constant(types.intp, value)

            def pointer(array: int) -> Any:  # each array is followed by the place in it
                data = _data(context, builder, signature.args[array], values[array])
                return builder.gep(data, [values[array + 1]])

            source, starts_from, weights, out = map(pointer, (0, 2, 5, 7))
            length, out_step = values[4], values[9]
            pieces, starts_step = cgutils.unpack_tuple(
                builder, context.make_array(starts)(context, builder, values[2]).shape
            )
            places = [(row, vector) for row in range(rows) for vector in range(vectors)]
            sums = {place: cgutils.alloca_once_value(builder, ir.Constant(_VECTOR, None)) for place in places}
            with cgutils.for_range(builder, pieces) as piece:
                its_starts = builder.gep(starts_from, [builder.mul(piece.index, starts_step)])
                offsets = (builder.load(builder.gep(its_starts, [number(row)])) for row in range(rows))
                lines = [builder.gep(source, [offset]) for offset in offsets]
                with cgutils.for_range(builder, length) as step:
                    done = builder.add(builder.mul(piece.index, length), step.index)
                    factors = builder.gep(weights, [builder.mul(done, number(vectors * LANES))])
                    for row, vector in places:
                        value = _repeated(builder, builder.load(builder.gep(lines[row], [step.index])))
                        factor = builder.load(_vector_at(builder, factors, number(vector * LANES)), align=4)
                        term = builder.fmul(value, factor, flags=_FUSED)
                        total = sums[row, vector]
                        builder.store(builder.fadd(builder.load(total), term, flags=_FUSED), total)
            for row, vector in places:
                at = builder.add(builder.mul(out_step, number(row)), number(vector * LANES))
                builder.store(builder.load(sums[row, vector]), _vector_at(builder, out, at), align=4)

        whole = types.intp
        return types.void(source, whole, starts, whole, whole, weights, whole, out, whole, whole), build

    return product


narrow_product, wide_product = _product(1), _product(2)
