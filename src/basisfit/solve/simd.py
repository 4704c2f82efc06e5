"""A float32 vector type for Numba, as wide as this processor's registers.

Numba's own vectoriser cannot keep a tile of a matrix product in registers, and its `tanh` is
scalar. Numba's cache watches only the file of the cached function: after a change here, touch
`adam_kernel.py`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model


def _register_lanes() -> int:
    try:
        features = binding.get_host_cpu_features()
    except RuntimeError:
        return 4
    return 16 if features.get("avx512f") else 8 if features.get("avx") else 4


LANES = _register_lanes()
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"float32x{LANES}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


vector = _VectorType()


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(_INDEX, len(lanes)), lanes)
    return builder.shuffle_vector(first, second, mask)


def _at(builder: Any, base: Any, offset: Any, kind: Any = _VECTOR) -> Any:
    return builder.bitcast(builder.gep(base, [offset]), kind.as_pointer())


def _call(builder: Any, name: str, arguments: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(arguments))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, arguments)


@intrinsic
def pointer(typing: Any, array: Any) -> Any:
    """The address of a contiguous array. Unlike the array, it is passed without counting."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(signature.args[0])(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), build


@intrinsic
def load(typing: Any, base: Any, offset: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_at(builder, *arguments), align=4)

    return vector(base, types.intp), build


@intrinsic
def store(typing: Any, base: Any, offset: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _at(builder, *arguments[:2]), align=4)

    return types.void(base, types.intp, vector), build


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        single = context.cast(builder, arguments[0], signature.args[0], types.float32)
        first = builder.insert_element(ir.Constant(_VECTOR, ir.Undefined), single, _INDEX(0))
        return _shuffle(builder, first, first, [0] * LANES)

    return vector(number), build


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "fmuladd", arguments)

    return vector(vector, vector, vector), build


@intrinsic
def sqrt(typing: Any, a: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "sqrt", arguments)

    return vector(vector), build


@intrinsic
def clamp(typing: Any, a: Any, low: Any, high: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, bottom, top = arguments
        value = builder.select(builder.fcmp_ordered(">", value, bottom), value, bottom)
        return builder.select(builder.fcmp_ordered("<", value, top), value, top)

    return vector(vector, vector, vector), build


@intrinsic
def total(typing: Any, a: Any) -> Any:
    """The sum of the lanes."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, width = arguments[0], LANES
        while width > 1:
            width //= 2
            low = _shuffle(builder, value, value, list(range(width)))
            high = _shuffle(builder, value, value, list(range(width, 2 * width)))
            value = builder.fadd(low, high)
        return builder.extract_element(value, _INDEX(0))

    return types.float32(vector), build


@intrinsic
def add_totals(typing: Any, base: Any, offset: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Add the lane sums of four vectors to four neighbours in memory, sharing the shuffles."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def fold(left: Any, right: Any, low: tuple[int, ...], step: int) -> Any:
            lanes = [block + lane for block in range(0, LANES, 4) for lane in low]
            shifted = [lane + step for lane in lanes]
            return builder.fadd(*(_shuffle(builder, left, right, m) for m in (lanes, shifted)))

        pairs = [fold(arguments[i], arguments[i + 1], (0, LANES, 1, LANES + 1), 2) for i in (2, 4)]
        sums, width = fold(pairs[0], pairs[1], (0, 1, LANES, LANES + 1), 2), LANES
        while width > 4:
            width //= 2
            low = _shuffle(builder, sums, sums, list(range(width)))
            sums = builder.fadd(low, _shuffle(builder, sums, sums, list(range(width, 2 * width))))
        place = _at(builder, arguments[0], arguments[1], ir.VectorType(ir.FloatType(), 4))
        builder.store(builder.fadd(builder.load(place, align=4), sums), place, align=4)

    return types.void(base, types.intp, vector, vector, vector, vector), build


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments)

        return vector(vector, vector), build

    @overload(symbol, strict=False)
    def _on_vectors(a: Any, b: Any) -> Any:
        return (lambda a, b: apply(a, b)) if a == vector and b == vector else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
