"""A few float32 vectors as one Numba value, each as wide as this processor's registers.

Numba's own vectoriser cannot keep a block of a matrix product in registers, and its `tanh` is
scalar. Arithmetic works vector by vector, and a single vector pairs with each of several.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from basisfit.numerics.kernels.processor import LANES

_INDEX = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_BITS = ir.VectorType(_INDEX, LANES)


class _Vectors(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(name=f"float32x{LANES}x{count}")


@register_model(_Vectors)
class _VectorsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.ArrayType(_VECTOR, kind.count))


def _joined(builder: Any, vectors: list[Any]) -> Any:
    return cgutils.pack_array(builder, vectors)


def _parts(builder: Any, value: Any, count: int) -> list[Any]:
    return [builder.extract_value(value, k % value.type.count) for k in range(count)]


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(_INDEX, len(lanes)), lanes)
    return builder.shuffle_vector(first, second, mask)


def _at(builder: Any, arguments: Any, k: int, kind: Any = _VECTOR) -> Any:
    base, offset, step = arguments[:3]
    place = builder.gep(builder.gep(base, [offset]), [builder.mul(step, step.type(k))])
    return builder.bitcast(place, kind.as_pointer())


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(arguments))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, arguments)


def _each(emit: Callable[..., Any], *kinds: Any) -> Any:
    """The signature and code of an operation that `emit` writes for single vectors."""
    result = _Vectors(max(kind.count for kind in kinds))

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = zip(*(_parts(builder, value, result.count) for value in arguments), strict=True)
        return _joined(builder, [emit(builder, *vectors) for vectors in operands])

    return result(*kinds), build


@intrinsic(prefer_literal=True)
def zeros(typing: Any, count: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return ir.Constant(ir.ArrayType(_VECTOR, count.literal_value), None)

    return _Vectors(count.literal_value)(count), build


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        single = context.cast(builder, arguments[0], signature.args[0], types.float32)
        first = builder.insert_element(ir.Constant(_VECTOR, ir.Undefined), single, _INDEX(0))
        return _joined(builder, [_shuffle(builder, first, first, [0] * LANES)])

    return _Vectors(1)(number), build


@intrinsic
def repeated(typing: Any, one: Any, like: Any) -> Any:
    """One vector, as many times as `like` has vectors."""
    return _each(lambda _, vector, __: vector, one, like)


@intrinsic
def load(typing: Any, base: Any, offset: Any, step: Any, like: Any) -> Any:
    """As many vectors as `like` has, `step` numbers apart."""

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
    """a * b + c."""
    return _each(lambda builder, *operands: _call(builder, "fmuladd", *operands), a, b, c)


@intrinsic
def less_product(typing: Any, c: Any, a: Any, b: Any) -> Any:
    """c - a * b."""
    return _each(lambda builder, c, a, b: _call(builder, "fmuladd", builder.fneg(a), b, c), c, a, b)


@intrinsic
def sqrt(typing: Any, a: Any) -> Any:
    return _each(lambda builder, vector: _call(builder, "sqrt", vector), a)


@intrinsic
def clamp(typing: Any, a: Any, low: Any, high: Any) -> Any:
    def emit(builder: Any, value: Any, bottom: Any, top: Any) -> Any:
        value = builder.select(builder.fcmp_ordered(">", value, bottom), value, bottom)
        return builder.select(builder.fcmp_ordered("<", value, top), value, top)

    return _each(emit, a, low, high)


@intrinsic
def as_exponent(typing: Any, a: Any) -> Any:
    """The power of two whose exponent field is the last eight bits of `a`."""

    def emit(builder: Any, value: Any) -> Any:
        shifted = builder.shl(builder.bitcast(value, _BITS), _BITS([23] * LANES))
        return builder.bitcast(shifted, _VECTOR)

    return _each(emit, a)


def _halved(builder: Any, value: Any, width: int) -> Any:
    """A vector's halves added until `width` lanes are left."""
    while (half := value.type.count // 2) >= width:
        low, high = (list(range(start, start + half)) for start in (0, half))
        value = builder.fadd(*(_shuffle(builder, value, value, lanes) for lanes in (low, high)))
    return value


@intrinsic
def total(typing: Any, a: Any) -> Any:
    """The sum of every lane of every vector."""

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
            lanes = [block + lane for block in range(0, LANES, 4) for lane in low]
            shifted = [lane + 2 for lane in lanes]
            return builder.fadd(*(_shuffle(builder, left, right, m) for m in (lanes, shifted)))

        values = [_parts(builder, v, count) for v in cgutils.unpack_tuple(builder, arguments[3])]
        for k, (a, b, c, d) in enumerate(zip(*values, strict=True)):
            first, second = (fold(*pair, (0, LANES, 1, LANES + 1)) for pair in ((a, b), (c, d)))
            sums = _halved(builder, fold(first, second, (0, 1, LANES, LANES + 1)), 4)
            place = _at(builder, arguments, k, sums.type)
            builder.store(builder.fadd(builder.load(place, align=4), sums), place, align=4)

    return types.void(base, types.intp, types.intp, four), build


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return _each(lambda builder, *operands: getattr(builder, instruction)(*operands), a, b)

    @overload(symbol, strict=False)
    def _on_vectors(a: Any, b: Any) -> Any:
        both = isinstance(a, _Vectors) and isinstance(b, _Vectors)
        return (lambda a, b: apply(a, b)) if both else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
