"""The forward and backward passes through the layers of a tanh network, for the Adam kernel.

All arrays are pointers, and all places are offsets from them. A tile of `rows` rows of the data
lies in `work[unit, row]`, with units `STRIDE` numbers apart: the targets, the rows' weights, the
inputs, and then each layer. A unit that is always 1 follows the inputs and each layer, so a layer's
parameters are one matrix (ins + 1, outs) with the biases last. That matrix starts at `first` among
the `weights`, and the layer's inputs start at `source` in `work`.

Products are done for four units and a strip of vectors at once, so hidden widths are multiples of
four, and `rows` is a whole number of strips. Going backward, each unit's activation is replaced by
its delta, which is the derivative of the loss by the unit's argument.
"""

from typing import Any

from basisfit.numerics.kernels.decorators import compiled_exactly, inlined_exactly
from basisfit.numerics.kernels.processor import LANES, STRIDE, STRIP, UNITS
from basisfit.numerics.kernels.simd import (
    add_totals,
    as_exponent,
    clamp,
    fma,
    less_product,
    load,
    repeated,
    splat,
    store,
    total,
    zeros,
)

# Adding this to a float32 rounds it to a whole n, and leaves the exponent of 2^n in the last bits.
_ROUNDER = 1.5 * 2**23 + 127
# Beyond this power of two tanh no longer changes, and far beyond it an exponent would overflow.
_MAX_POWER = 30.0
# (r^2 + slope r + constant) / (r^2 - slope r + constant) is the minimax 2^r on [-1/2, 1/2].
_RATIONAL_CONSTANT = 25.03910668
_RATIONAL_SLOPE = 8.677838838


@inlined_exactly
def load_vector(base: Any, at: int) -> Any:
    """Return the one vector that starts at `base[at]`."""
    return load(base, at, 0, zeros(1))


@inlined_exactly
def _load_strip(work: Any, at: int) -> Any:
    return load(work, at, LANES, zeros(STRIP))


@inlined_exactly
def _constant_strip(number: float) -> Any:
    return repeated(splat(number), zeros(STRIP))


@inlined_exactly
def _clamped(power: Any) -> Any:
    return clamp(power, splat(-_MAX_POWER), splat(_MAX_POWER))


@inlined_exactly
def _tanh(power: Any) -> Any:
    """Return tanh(x) within 5e-7, as (e - 1) / (e + 1) for e = exp(2x) = 2^power."""
    rounded = power + splat(_ROUNDER)
    scale = as_exponent(rounded)
    rest = power - (rounded - splat(_ROUNDER))
    even = fma(rest, rest, splat(_RATIONAL_CONSTANT))
    numerator = fma(rest, splat(_RATIONAL_SLOPE), even)
    denominator = less_product(even, rest, splat(_RATIONAL_SLOPE))
    return fma(scale, numerator, splat(-0.0) - denominator) / fma(scale, numerator, denominator)


@compiled_exactly
def _activate(work: Any, start: int, units: int, rows: int) -> None:
    """Apply tanh to units, two at a time. A pass of its own leaves registers for the constants."""
    for pair in range(start, start + units * STRIDE, 2 * STRIDE):
        for at in range(pair, pair + rows, STRIP * LANES):
            one = _tanh(_load_strip(work, at))
            other = _tanh(_load_strip(work, at + STRIDE))
            store(work, at, one)
            store(work, at + STRIDE, other)


@inlined_exactly
def _store_delta(work: Any, at: int, by_activation: Any) -> None:
    """Replace a strip of activations by their deltas, given the loss's derivatives by them."""
    activation = _load_strip(work, at)
    store(work, at, less_product(by_activation, by_activation * activation, activation))


@inlined_exactly
def _add_products(
    weights: Any, first: int, across: int, along: int, work: Any, at: int, count: int, sums: Any
) -> Any:
    """Return four strips of `sums`, plus four units' weights times `count` units of `work`.

    The weights of the four lie `across` numbers apart, and those of one lie `along` numbers apart.
    """
    s0, s1, s2, s3 = sums
    for k in range(count):
        strip = _load_strip(work, at + k * STRIDE)
        here = first + k * along
        s0 = fma(splat(weights[here]), strip, s0)
        s1 = fma(splat(weights[here + across]), strip, s1)
        s2 = fma(splat(weights[here + 2 * across]), strip, s2)
        s3 = fma(splat(weights[here + 3 * across]), strip, s3)
    return s0, s1, s2, s3


@inlined_exactly
def forward(
    weights: Any, first: int, work: Any, source: int, ins: int, outs: int, rows: int
) -> None:
    """Fill in a hidden layer's activations, from weights that are scaled for `_tanh`."""
    target = source + (ins + 1) * STRIDE
    for row in range(0, rows, STRIP * LANES):
        for unit in range(0, outs, UNITS):
            bias = first + ins * outs + unit
            sums = (
                _constant_strip(weights[bias]),
                _constant_strip(weights[bias + 1]),
                _constant_strip(weights[bias + 2]),
                _constant_strip(weights[bias + 3]),
            )
            sums = _add_products(weights, first + unit, 1, outs, work, source + row, ins, sums)
            at = target + unit * STRIDE + row
            store(work, at, _clamped(sums[0]))
            store(work, at + STRIDE, _clamped(sums[1]))
            store(work, at + 2 * STRIDE, _clamped(sums[2]))
            store(work, at + 3 * STRIDE, _clamped(sums[3]))
    _activate(work, target, outs, rows)


@inlined_exactly
def backward(
    weights: Any, first: int, work: Any, source: int, ins: int, outs: int, rows: int
) -> None:
    """Replace the activations that feed a hidden layer by their deltas, from the layer's own."""
    deltas = source + (ins + 1) * STRIDE
    zero = zeros(STRIP)
    for row in range(0, rows, STRIP * LANES):
        for unit in range(0, ins, UNITS):
            own = first + unit * outs
            sums = (zero, zero, zero, zero)
            sums = _add_products(weights, own, outs, 1, work, deltas + row, outs, sums)
            at = source + unit * STRIDE + row
            _store_delta(work, at, sums[0])
            _store_delta(work, at + STRIDE, sums[1])
            _store_delta(work, at + 2 * STRIDE, sums[2])
            _store_delta(work, at + 3 * STRIDE, sums[3])


@inlined_exactly
def _add_gradient_block(
    gradient: Any, into: int, outs: int, work: Any, source: int, deltas: int, rows: int, zero: Any
) -> None:
    """Add the gradient of the weights to four units from as many inputs as `zero` has vectors."""
    s0 = s1 = s2 = s3 = zero
    for row in range(0, rows, LANES):
        inputs = load(work, source + row, STRIDE, zero)
        at = deltas + row
        s0 = fma(load_vector(work, at), inputs, s0)
        s1 = fma(load_vector(work, at + STRIDE), inputs, s1)
        s2 = fma(load_vector(work, at + 2 * STRIDE), inputs, s2)
        s3 = fma(load_vector(work, at + 3 * STRIDE), inputs, s3)
    add_totals(gradient, into, outs, (s0, s1, s2, s3))


@inlined_exactly
def add_gradient(
    gradient: Any, first: int, work: Any, source: int, ins: int, outs: int, rows: int
) -> None:
    """Add the gradient of a hidden layer's weights and biases, for up to three inputs at a time."""
    for k in range(0, ins + 1, 3):
        for unit in range(0, outs, UNITS):
            into = first + k * outs + unit
            deltas = source + (ins + 1 + unit) * STRIDE
            block = (gradient, into, outs, work, source + k * STRIDE, deltas, rows)
            if k + 2 <= ins:
                _add_gradient_block(*block, zeros(3))
            elif k < ins:
                _add_gradient_block(*block, zeros(2))
            else:
                _add_gradient_block(*block, zeros(1))


@inlined_exactly
def read_out(weights: Any, first: int, work: Any, source: int, ins: int, rows: int) -> float:
    """Turn the targets in `work` into weighted residuals, and return the weighted squared error."""
    error = zeros(STRIP)
    for row in range(0, rows, STRIP * LANES):
        # Even and odd units have their own sums, so that neither waits for the other.
        even = splat(weights[first + ins]) - _load_strip(work, row)
        odd = zeros(STRIP)
        for k in range(0, ins, 2):
            at = source + k * STRIDE + row
            even = fma(splat(weights[first + k]), _load_strip(work, at), even)
            odd = fma(splat(weights[first + k + 1]), _load_strip(work, at + STRIDE), odd)
        residual = even + odd
        weighted = residual * _load_strip(work, STRIDE + row)
        store(work, row, weighted)
        error = fma(weighted, residual, error)
    return total(error)


@inlined_exactly
def read_out_backward(
    weights: Any, gradient: Any, first: int, work: Any, source: int, ins: int, rows: int
) -> None:
    """Add the output layer's gradient, and replace the last hidden activations by their deltas."""
    for unit in range(ins):
        sums = zeros(STRIP)
        weight = splat(weights[first + unit])
        at = source + unit * STRIDE
        for row in range(0, rows, STRIP * LANES):
            residual = _load_strip(work, row)
            activation = _load_strip(work, at + row)
            product = residual * activation
            sums = sums + product
            store(work, at + row, weight * less_product(residual, product, activation))
        gradient[first + unit] += total(sums)
    sums = zeros(STRIP)
    for row in range(0, rows, STRIP * LANES):
        sums = sums + _load_strip(work, row)
    gradient[first + ins] += total(sums)
