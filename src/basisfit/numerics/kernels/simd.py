"""A few float32 vectors as one Numba value, each as wide as this processor's registers.

Numba's own vectoriser cannot keep a block of a matrix product in registers, and its `tanh` is
scalar. Arithmetic works vector by vector, and a single vector pairs with each of several.

Each operation is a Numba intrinsic: it is called with the types of its arguments, and returns a
signature and a function that emits LLVM code. Callers leave out the first argument, `typing`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from basisfit.numerics.kernels.processor import LANES

_INDEX = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_BITS = ir.VectorType(_INDEX, LANES)
# The exponent of a float32 lies above this many bits.
_MANTISSA_BITS = 23


class _Vectors(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(name=f"float32x{LANES}x{count}")


@register_model(_Vectors)
class _VectorsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.ArrayType(_VECTOR, kind.count))


def _joined(builder: Any, vectors: list[Any]) -> Any:
    """Emit code that joins single vectors into one value."""
    value = ir.Constant(ir.ArrayType(_VECTOR, len(vectors)), ir.Undefined)
    for k, vector in enumerate(vectors):
        value = builder.insert_value(value, vector, k)
    return value


def _parts(builder: Any, value: Any, count: int) -> list[Any]:
    """Emit code that takes `count` vectors from a value, repeating them if it has fewer."""
    return [builder.extract_value(value, k % value.type.count) for k in range(count)]


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    """Emit code that picks lanes of two vectors, numbered through the first and the second."""
    mask = ir.Constant(ir.VectorType(_INDEX, len(lanes)), lanes)
    return builder.shuffle_vector(first, second, mask)


def _at(builder: Any, arguments: Any, k: int, kind: Any = _VECTOR) -> Any:
    """Emit a pointer to `base[offset + k * step]`, which are the first three `arguments`."""
    base, offset, step = arguments[:3]
    place = builder.gep(builder.gep(base, [offset]), [builder.mul(step, step.type(k))])
    return builder.bitcast(place, kind.as_pointer())


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    """Emit a call of LLVM's own function of this name on single vectors."""
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(arguments))
    function = builder.module.declare_intrinsic(f"llvm.{name}.v{LANES}f32", fnty=kind)
    return builder.call(function, arguments)


def _each(emit: Callable[..., Any], *kinds: Any) -> Any:
    """Return the signature and code of an operation that `emit` writes for single vectors."""
    result = _Vectors(max(kind.count for kind in kinds))

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = zip(*(_parts(builder, value, result.count) for value in arguments), strict=True)
        return _joined(builder, [emit(builder, *vectors) for vectors in operands])

    return result(*kinds), build


@intrinsic
def pointer(typing: Any, array: Any) -> Any:
    """Return a pointer to the first number of a contiguous array, for `load` and `store`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), build


@intrinsic(prefer_literal=True)
def zeros(typing: Any, count: Any) -> Any:
    """Return `count` vectors of zeros. The count must be a constant."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return ir.Constant(ir.ArrayType(_VECTOR, count.literal_value), None)

    return _Vectors(count.literal_value)(count), build


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """Return one vector that has the number in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        single = context.cast(builder, arguments[0], signature.args[0], types.float32)
        first = builder.insert_element(ir.Constant(_VECTOR, ir.Undefined), single, _INDEX(0))
        return _joined(builder, [_shuffle(builder, first, first, [0] * LANES)])

    return _Vectors(1)(number), build


@intrinsic
def repeated(typing: Any, one: Any, like: Any) -> Any:
    """Return one vector as many times as `like` has vectors."""
    return _each(lambda _, vector, __: vector, one, like)


@intrinsic
def load(typing: Any, base: Any, offset: Any, step: Any, like: Any) -> Any:
    """Return as many vectors as `like` has, from `base[offset]` on and `step` numbers apart."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        places = (_at(builder, arguments, k) for k in range(like.count))
        return _joined(builder, [builder.load(place, align=4) for place in places])

    return like(base, types.intp, types.intp, like), build


@intrinsic
def store(typing: Any, base: Any, offset: Any, value: Any) -> Any:
    """Store vectors side by side."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        where = *arguments[:2], arguments[1].type(LANES)
        for k, vector in enumerate(_parts(builder, arguments[2], value.count)):
            builder.store(vector, _at(builder, where, k), align=4)

    return types.void(base, types.intp, value), build


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a * b + c."""
    return _each(lambda builder, *operands: _call(builder, "fmuladd", *operands), a, b, c)


@intrinsic
def less_product(typing: Any, c: Any, a: Any, b: Any) -> Any:
    """Return c - a * b."""
    return _each(lambda builder, c, a, b: _call(builder, "fmuladd", builder.fneg(a), b, c), c, a, b)


@intrinsic
def sqrt(typing: Any, a: Any) -> Any:
    return _each(lambda builder, vector: _call(builder, "sqrt", vector), a)


@intrinsic
def clamp(typing: Any, a: Any, low: Any, high: Any) -> Any:
    """Return `a` limited to the range from `low` to `high`. NaN becomes `low`."""

    def emit(builder: Any, value: Any, bottom: Any, top: Any) -> Any:
        value = builder.select(builder.fcmp_ordered(">", value, bottom), value, bottom)
        return builder.select(builder.fcmp_ordered("<", value, top), value, top)

    return _each(emit, a, low, high)


@intrinsic
def as_exponent(typing: Any, a: Any) -> Any:
    """Return the power of two whose exponent field is the last eight bits of `a`."""

    def emit(builder: Any, value: Any) -> Any:
        shifted = builder.shl(builder.bitcast(value, _BITS), _BITS([_MANTISSA_BITS] * LANES))
        return builder.bitcast(shifted, _VECTOR)

    return _each(emit, a)


def _halved(builder: Any, value: Any, width: int) -> Any:
    """Emit code that adds a vector's halves until `width` lanes are left."""
    while value.type.count > width:
        half = value.type.count // 2
        low = _shuffle(builder, value, value, list(range(half)))
        high = _shuffle(builder, value, value, list(range(half, 2 * half)))
        value = builder.fadd(low, high)
    return value


@intrinsic
def total(typing: Any, a: Any) -> Any:
    """Return the sum of every lane of every vector."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, *others = _parts(builder, arguments[0], a.count)
        for other in others:
            value = builder.fadd(value, other)
        return builder.extract_element(_halved(builder, value, 1), _INDEX(0))

    return types.float32(a), build


@intrinsic
def add_totals(typing: Any, base: Any, offset: Any, step: Any, four: Any) -> Any:
    """Add the lane sums of four values' k-th vectors to four neighbours at `offset + k * step`."""
    count = four.dtype.count

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def fold(left: Any, right: Any, low: tuple[int, ...]) -> Any:
            """Add the lanes `low` of each block of four to the lanes two further on."""
            lanes = [block + lane for block in range(0, LANES, 4) for lane in low]
            shifted = [lane + 2 for lane in lanes]
            return builder.fadd(*(_shuffle(builder, left, right, m) for m in (lanes, shifted)))

        values = [_parts(builder, builder.extract_value(arguments[3], k), count) for k in range(4)]
        for k, (a, b, c, d) in enumerate(zip(*values, strict=True)):
            first = fold(a, b, (0, LANES, 1, LANES + 1))
            second = fold(c, d, (0, LANES, 1, LANES + 1))
            sums = _halved(builder, fold(first, second, (0, 1, LANES, LANES + 1)), 4)
            place = _at(builder, arguments, k, sums.type)
            builder.store(builder.fadd(builder.load(place, align=4), sums), place, align=4)

    return types.void(base, types.intp, types.intp, four), build


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    """Make an operator of Python stand for an instruction of LLVM on vectors."""

    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return _each(lambda builder, *operands: getattr(builder, instruction)(*operands), a, b)

    @overload(symbol, strict=False)
    def _on_vectors(a: Any, b: Any) -> Any:
        if isinstance(a, _Vectors) and isinstance(b, _Vectors):
            return lambda a, b: apply(a, b)
        return None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
