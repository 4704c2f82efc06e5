"""The whole Adam loop for a tanh network, as one compiled, vectorised function.

Rows lie along the lanes of a vector. Data is `packs[pack, column, lane]`, whose columns are the
target, the row's weight and the inputs. A tile of packs is copied to `work[unit, row]`, small
enough to stay in the cache through a forward and a backward pass. There a unit that is
always 1 follows each layer, so a layer's parameters are one matrix (ins + 1, outs), biases last.
Products are done for four units and a strip of packs at once, so hidden widths are multiples of
four, and counts of packs are multiples of `STRIP`.

Constants passed as arguments are cast, or Numba would compile the callee once for each value.
"""

from typing import Any

import numpy as np
from numba import cfunc, njit, types

from basisfit.numerics.kernels.processor import LANES, STRIDE, STRIP, TILE, UNITS
from basisfit.numerics.kernels.simd import (
    add_totals,
    as_exponent,
    clamp,
    fma,
    less_product,
    load,
    repeated,
    splat,
    sqrt,
    store,
    total,
    zeros,
)

# The rows of `state` after the parameters. `_SCALED` ones give each unit the power for its tanh.
_BEST, _L2, _L1, _MEAN, _SQUARE, _GRADIENT, _SCALED, _LOW, _HIGH = range(1, 10)
# The L1 term is rounded within this of zero: less is truer to |w|, more keeps steps steady.
_SMOOTHING = 1e-2
# Adding this to a float32 rounds it to a whole n, and leaves the exponent of 2^n in the last bits.
_ROUNDER = 1.5 * 2**23 + 127
_TO_BASE_TWO = 2 / np.log(2)

_OPTIONS = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_apart, _inner = njit(**_OPTIONS), njit(**_OPTIONS, forceinline=True)


@_inner
def _one(base: Any, at: int) -> Any:
    return load(base, at, 0, zeros(1))


@_inner
def _strip(work: Any, at: int) -> Any:
    return load(work, at, LANES, zeros(STRIP))


@_inner
def _clamped(power: Any) -> Any:
    """Beyond this range tanh no longer changes, and an exponent would overflow."""
    return clamp(power, splat(-30.0), splat(30.0))


@_inner
def _tanh(power: Any) -> Any:
    """tanh(x) within 5e-7, as (e - 1) / (e + 1) for e = exp(2x) = 2^power."""
    rounded = power + splat(_ROUNDER)
    whole, rest = as_exponent(rounded), power - (rounded - splat(_ROUNDER))
    # above / below is a minimax rational for 2^rest on [-1/2, 1/2].
    even, slope = fma(rest, rest, splat(25.03910668)), splat(8.677838838)
    above, below = fma(rest, slope, even), less_product(even, rest, slope)
    return fma(whole, above, splat(-0.0) - below) / fma(whole, above, below)


@_apart
def _activate(work: Any, first: int, units: int, rows: int) -> None:
    """In a pass of its own, tanh has registers for its constants."""
    for start in range(first, first + units * STRIDE, 2 * STRIDE):
        for at in range(start, start + rows, STRIP * LANES):
            a, b = _tanh(_strip(work, at)), _tanh(_strip(work, at + STRIDE))
            store(work, at, a)
            store(work, at + STRIDE, b)


@_inner
def _through_tanh(work: Any, at: int, delta: Any) -> None:
    """Replace activations by the loss's derivatives with respect to their arguments."""
    activation = _strip(work, at)
    store(work, at, less_product(delta, delta * activation, activation))


@_inner
def _product(
    p: Any, first: int, across: int, along: int, work: Any, at: int, count: int, sums: Any
) -> Any:
    """Add four units' weights times `count` units of `work` to their strips of sums."""
    s0, s1, s2, s3 = sums
    for k in range(count):
        strip, here = _strip(work, at + k * STRIDE), first + k * along
        s0 = fma(splat(p[here]), strip, s0)
        s1 = fma(splat(p[here + across]), strip, s1)
        s2 = fma(splat(p[here + 2 * across]), strip, s2)
        s3 = fma(splat(p[here + 3 * across]), strip, s3)
    return s0, s1, s2, s3


@_inner
def _same(number: float) -> Any:
    return repeated(splat(number), zeros(STRIP))


@_inner
def _forward(p: Any, first: int, work: Any, source: int, ins: int, outs: int, rows: int) -> None:
    target = source + (ins + 1) * STRIDE
    for row in range(0, rows, STRIP * LANES):
        for unit in range(0, outs, UNITS):
            b = first + ins * outs + unit
            sums = _same(p[b]), _same(p[b + 1]), _same(p[b + 2]), _same(p[b + 3])
            sums = _product(p, first + unit, 1, outs, work, source + row, ins, sums)
            at = target + unit * STRIDE + row
            store(work, at, _clamped(sums[0]))
            store(work, at + STRIDE, _clamped(sums[1]))
            store(work, at + 2 * STRIDE, _clamped(sums[2]))
            store(work, at + 3 * STRIDE, _clamped(sums[3]))
    _activate(work, target, outs, rows)


@_inner
def _backward(p: Any, first: int, work: Any, source: int, ins: int, outs: int, rows: int) -> None:
    deltas, none = source + (ins + 1) * STRIDE, zeros(STRIP)
    for row in range(0, rows, STRIP * LANES):
        for unit in range(0, ins, UNITS):
            sums = none, none, none, none
            sums = _product(p, first + unit * outs, outs, 1, work, deltas + row, outs, sums)
            at = source + unit * STRIDE + row
            _through_tanh(work, at, sums[0])
            _through_tanh(work, at + STRIDE, sums[1])
            _through_tanh(work, at + 2 * STRIDE, sums[2])
            _through_tanh(work, at + 3 * STRIDE, sums[3])


@_inner
def _gradient_block(
    g: Any, into: int, outs: int, work: Any, source: int, deltas: int, rows: int, none: Any
) -> None:
    """The gradient of the weights to four units from as many inputs as `none` has vectors."""
    s0 = s1 = s2 = s3 = none
    for row in range(0, rows, LANES):
        below, at = load(work, source + row, STRIDE, none), deltas + row
        s0 = fma(_one(work, at), below, s0)
        s1 = fma(_one(work, at + STRIDE), below, s1)
        s2 = fma(_one(work, at + 2 * STRIDE), below, s2)
        s3 = fma(_one(work, at + 3 * STRIDE), below, s3)
    add_totals(g, into, outs, (s0, s1, s2, s3))


@_inner
def _gradient(g: Any, first: int, work: Any, source: int, ins: int, outs: int, rows: int) -> None:
    for k in range(0, ins + 1, 3):
        for unit in range(0, outs, UNITS):
            into, deltas = first + k * outs + unit, source + (ins + 1 + unit) * STRIDE
            block = g, into, outs, work, source + k * STRIDE, deltas, rows
            if k + 2 <= ins:
                _gradient_block(*block, zeros(3))
            elif k < ins:
                _gradient_block(*block, zeros(2))
            else:
                _gradient_block(*block, zeros(1))


@_inner
def _read_out(p: Any, first: int, work: Any, source: int, ins: int, rows: int) -> float:
    """Turn the targets in `work` into weighted residuals; return the weighted squared error."""
    error = zeros(STRIP)
    for row in range(0, rows, STRIP * LANES):
        even, odd = splat(p[first + ins]) - _strip(work, row), zeros(STRIP)
        for k in range(0, ins, 2):
            at = source + k * STRIDE + row
            even = fma(splat(p[first + k]), _strip(work, at), even)
            odd = fma(splat(p[first + k + 1]), _strip(work, at + STRIDE), odd)
        weighted = (even + odd) * _strip(work, STRIDE + row)
        store(work, row, weighted)
        error = fma(weighted, even + odd, error)
    return total(error)


@_inner
def _read_out_backward(
    p: Any, g: Any, first: int, work: Any, source: int, ins: int, rows: int
) -> None:
    for unit in range(ins):
        sums, weight, at = zeros(STRIP), splat(p[first + unit]), source + unit * STRIDE
        for row in range(0, rows, STRIP * LANES):
            residual, activation = _strip(work, row), _strip(work, at + row)
            pull = residual * activation
            sums = sums + pull
            store(work, at + row, weight * less_product(residual, pull, activation))
        g[first + unit] += total(sums)
    sums = zeros(STRIP)
    for row in range(0, rows, STRIP * LANES):
        sums = sums + _strip(work, row)
    g[first + ins] += total(sums)


@_apart
def _sweep(
    p: Any, g: Any, work: Any, widths: Any, depth: int, size: int,
    packs: Any, order: Any, start: int, stop: int, learn: bool,
) -> float:  # fmt: skip
    """The weighted squared error of packs `order[start:stop]`; add half its gradient to `g`."""
    error, columns = 0.0, widths[0] + 2
    for k in range(0, size, LANES):
        store(p, _SCALED * size + k, _one(p, k) * splat(_TO_BASE_TWO))
    for tile in range(start, stop, TILE):
        count = min(TILE, stop - tile)
        for column in range(columns):
            for slot in range(count):
                vector = _one(packs, (order[tile + slot] * columns + column) * LANES)
                store(work, column * STRIDE + slot * LANES, vector)
        rows, first, source = count * LANES, np.intp(0), np.intp(2 * STRIDE)
        for layer in range(depth):
            ins, outs = widths[layer], widths[layer + 1]
            _forward(p, _SCALED * size + first, work, source, ins, outs, rows)
            first, source = first + outs * (ins + 1), source + (ins + 1) * STRIDE
        error += _read_out(p, first, work, source, widths[depth], rows)
        if not learn:
            continue
        _read_out_backward(p, g, first, work, source, widths[depth], rows)
        for layer in range(depth - 1, -1, -1):
            ins, outs = widths[layer], widths[layer + 1]
            first, source = first - outs * (ins + 1), source - (ins + 1) * STRIDE
            _gradient(g, first, work, source, ins, outs, rows)
            if layer > 0:
                _backward(p, first, work, source, ins, outs, rows)
    return error


@_inner
def _step(
    state: Any, size: int, lasso: bool, rate: float, unbias: float, to_mean_loss: float
) -> None:
    """One step of Adam, with its usual betas and epsilon. It leaves the gradient at zero."""
    for k in range(0, size, LANES):
        weight, gradient = _one(state, k), _one(state, _GRADIENT * size + k)
        l2, l1 = _one(state, _L2 * size + k), _one(state, _L1 * size + k)
        if lasso:
            l2 = l2 + l1 / sqrt(fma(weight, weight, splat(_SMOOTHING**2)))
        slope = fma(l2, weight, gradient * splat(to_mean_loss))
        # The tiny terms, and the rounding of the weight below, keep idle weights from decaying
        # into denormal numbers, which are a hundred times slower.
        mean = fma(_one(state, _MEAN * size + k), splat(0.9), fma(slope, splat(0.1), splat(1e-19)))
        square = fma(slope * slope, splat(0.001), splat(1e-30))
        square = fma(_one(state, _SQUARE * size + k), splat(0.999), square)
        weight = weight - splat(rate) * mean / (sqrt(square * splat(unbias)) + splat(1e-8))
        weight = clamp(weight, _one(state, _LOW * size + k), _one(state, _HIGH * size + k))
        store(state, k, weight + splat(1e-2) - splat(1e-2))
        store(state, _MEAN * size + k, mean)
        store(state, _SQUARE * size + k, square)
        store(state, _GRADIENT * size + k, zeros(1))


@_inner
def _shuffle(order: Any, count: int, random: Any) -> Any:
    for i in range(count - 1, 0, -1):
        random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        j = np.int64(((random >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32))
        order[i], order[j] = order[j], order[i]
    return random


_INT = types.intp
_INTS, _SINGLES, _DOUBLES = map(types.CPointer, (_INT, types.float32, types.float64))
_NETWORK, _PACKS = (_SINGLES, _SINGLES, _SINGLES, _INTS, _INT), (_SINGLES, _INTS, _INT)


@cfunc(
    _INT(*_NETWORK, _INT, *_PACKS, *_PACKS, _DOUBLES, *[_INT] * 4, _DOUBLES), error_model="numpy"
)
def entry(
    state: Any, gradient: Any, work: Any, widths: Any, depth: int, size: int,
    packs: Any, order: Any, count: int,
    validation: Any, validation_order: Any, validation_count: int,
    rates: Any, epochs: int, batch: int, patience: int, seed: int, best_error: Any,
) -> int:  # fmt: skip
    """Run an epoch for each of `rates`; return the best, and leave its error in `best_error`.

    `state` has rows of `size` numbers, one of which is the `gradient`. `batch` counts packs. With
    no `validation` packs the last epoch is the best. Weights in `packs` sum to one. Nothing here
    may raise, not even a `range` of unknown step, or the code would need Python and not be kept.
    """
    network = state, gradient, work, widths, depth, size
    best_epoch, decay1, decay2, random = 0, 1.0, 1.0, np.uint64(seed)
    zero, learn, judge = np.intp(0), np.bool_(True), np.bool_(False)
    lasso = False
    for k in range(size):
        lasso |= state[_L1 * size + k] != 0
    for epoch in range(epochs):
        if batch < count:
            random = _shuffle(order, count, random)
        start = zero
        while start < count:
            _sweep(*network, packs, order, start, min(start + batch, count), learn)
            decay1, decay2 = decay1 * 0.9 + 1e-30, decay2 * 0.999 + 1e-30
            to_mean_loss = 2 * count / min(batch, count)
            _step(state, size, lasso, rates[epoch] / (1 - decay1), 1 / (1 - decay2), to_mean_loss)
            start += batch
        error = _sweep(*network, validation, validation_order, zero, validation_count, judge)
        if error < best_error[0] or not validation_count:
            best_epoch, best_error[0] = epoch + 1, error
            for k in range(0, size, LANES):
                store(state, _BEST * size + k, _one(state, k))
        elif epoch + 1 - best_epoch >= patience:
            break
    return best_epoch
