"""The whole Adam loop for a tanh network, as one compiled, vectorised function.

Rows lie along the lanes of a vector. Data is `packs[pack, column, lane]`, whose columns are the
target, the row's weight and the inputs. A tile of packs is copied to `work[unit, row]`, small
enough to stay in the first cache through a forward and a backward pass. Every product is done in
blocks of 4 by 4 vectors, so hidden widths and the packs in a tile are multiples of 4.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from basisfit.solve.simd import LANES, add_totals, clamp, fma, load, pointer, splat, sqrt, store
from basisfit.solve.simd import total as lane_total

BLOCK = 4
TILE_PACKS = 256 // LANES
# One spare vector keeps the rows of `work` out of each other's cache sets.
STRIDE = (TILE_PACKS + 1) * LANES
SMOOTHING = 1e-2

_inner = njit(error_model="numpy", no_cpython_wrapper=True, forceinline=True)


def _entry(function: Callable[..., Any]) -> Any:
    try:
        return njit(nogil=True, error_model="numpy", cache=True)(function)
    except RuntimeError:
        # No folder can hold the cache, so each process compiles for itself.
        return njit(nogil=True, error_model="numpy")(function)


@_inner
def _tanh(x: Any) -> Any:
    """A minimax rational on [-8, 8], within 5e-7 of the tanh that prediction uses."""
    x = clamp(x, splat(-8.0), splat(8.0))
    s, one = x * x, splat(1.0)
    top = fma(fma(s, splat(-6.13432466e-09), splat(7.15767021e-06)), s, splat(0.00269573863))
    top = fma(fma(top, s, splat(0.127116631)), s, one)
    bottom = fma(fma(s, splat(0.000196660217), splat(0.0228474477)), s, splat(0.46044845))
    return x * top / fma(bottom, s, one)


@_inner
def _load4(base: Any, at: int, step: int) -> Any:
    second = at + 2 * step
    return load(base, at), load(base, at + step), load(base, second), load(base, second + step)


@_inner
def _fma4(scale: Any, four: Any, sums: Any) -> Any:
    return (
        fma(scale, four[0], sums[0]),
        fma(scale, four[1], sums[1]),
        fma(scale, four[2], sums[2]),
        fma(scale, four[3], sums[3]),
    )


@_inner
def _same4(number: float) -> Any:
    value = splat(number)
    return value, value, value, value


@_inner
def _store_tanh4(work: Any, at: int, four: Any) -> None:
    store(work, at, _tanh(four[0]))
    store(work, at + LANES, _tanh(four[1]))
    store(work, at + 2 * LANES, _tanh(four[2]))
    store(work, at + 3 * LANES, _tanh(four[3]))


@_inner
def _through_tanh(work: Any, at: int, delta: Any) -> None:
    """Replace an activation by the loss's derivative with respect to its argument."""
    activation = load(work, at)
    store(work, at, delta - delta * activation * activation)


@_inner
def _through_tanh4(work: Any, at: int, four: Any) -> None:
    _through_tanh(work, at, four[0])
    _through_tanh(work, at + LANES, four[1])
    _through_tanh(work, at + 2 * LANES, four[2])
    _through_tanh(work, at + 3 * LANES, four[3])


@_inner
def _product(
    p: Any, first: int, across: int, along: int, work: Any, at: int, count: int, sums: Any
) -> Any:
    """Add four rows of a weight matrix times `count` units of `work` to a block of sums."""
    s0, s1, s2, s3 = sums
    for k in range(count):
        four, here = _load4(work, at + k * STRIDE, LANES), first + k * along
        s0 = _fma4(splat(p[here]), four, s0)
        s1 = _fma4(splat(p[here + across]), four, s1)
        s2 = _fma4(splat(p[here + 2 * across]), four, s2)
        s3 = _fma4(splat(p[here + 3 * across]), four, s3)
    return s0, s1, s2, s3


@_inner
def _forward(p: Any, first: int, work: Any, source: int, ins: int, outs: int, rows: int) -> None:
    target, bias = source + ins * STRIDE, first + outs * ins
    for row in range(0, rows, BLOCK * LANES):
        for unit in range(0, outs, BLOCK):
            b = bias + unit
            sums = _same4(p[b]), _same4(p[b + 1]), _same4(p[b + 2]), _same4(p[b + 3])
            sums = _product(p, first + unit * ins, ins, 1, work, source + row, ins, sums)
            at = target + unit * STRIDE + row
            _store_tanh4(work, at, sums[0])
            _store_tanh4(work, at + STRIDE, sums[1])
            _store_tanh4(work, at + 2 * STRIDE, sums[2])
            _store_tanh4(work, at + 3 * STRIDE, sums[3])


@_inner
def _backward(p: Any, first: int, work: Any, source: int, ins: int, outs: int, rows: int) -> None:
    deltas, zeros = source + ins * STRIDE, _same4(0.0)
    for row in range(0, rows, BLOCK * LANES):
        for unit in range(0, ins, BLOCK):
            sums = zeros, zeros, zeros, zeros
            sums = _product(p, first + unit, 1, ins, work, deltas + row, outs, sums)
            at = source + unit * STRIDE + row
            _through_tanh4(work, at, sums[0])
            _through_tanh4(work, at + STRIDE, sums[1])
            _through_tanh4(work, at + 2 * STRIDE, sums[2])
            _through_tanh4(work, at + 3 * STRIDE, sums[3])


@_inner
def _gradient(g: Any, first: int, work: Any, source: int, ins: int, outs: int, rows: int) -> None:
    whole = ins - ins % BLOCK
    for unit in range(0, outs, BLOCK):
        deltas, into = source + (ins + unit) * STRIDE, first + unit * ins
        for k in range(0, whole, BLOCK):
            s0 = s1 = s2 = s3 = _same4(0.0)
            for row in range(0, rows, LANES):
                four = _load4(work, source + k * STRIDE + row, STRIDE)
                d = _load4(work, deltas + row, STRIDE)
                s0, s1 = _fma4(d[0], four, s0), _fma4(d[1], four, s1)
                s2, s3 = _fma4(d[2], four, s2), _fma4(d[3], four, s3)
            add_totals(g, into + k, s0[0], s0[1], s0[2], s0[3])
            add_totals(g, into + ins + k, s1[0], s1[1], s1[2], s1[3])
            add_totals(g, into + 2 * ins + k, s2[0], s2[1], s2[2], s2[3])
            add_totals(g, into + 3 * ins + k, s3[0], s3[1], s3[2], s3[3])
        for k in range(whole, ins):
            s = _same4(0.0)
            for row in range(0, rows, LANES):
                below = load(work, source + k * STRIDE + row)
                s = _fma4(below, _load4(work, deltas + row, STRIDE), s)
            g[into + k] += lane_total(s[0])
            g[into + ins + k] += lane_total(s[1])
            g[into + 2 * ins + k] += lane_total(s[2])
            g[into + 3 * ins + k] += lane_total(s[3])
        s = _same4(0.0)
        for row in range(0, rows, LANES):
            d = _load4(work, deltas + row, STRIDE)
            s = s[0] + d[0], s[1] + d[1], s[2] + d[2], s[3] + d[3]
        add_totals(g, first + outs * ins + unit, s[0], s[1], s[2], s[3])


@_inner
def _read_out(p: Any, first: int, work: Any, source: int, ins: int, rows: int) -> float:
    """Turn the targets in `work` into weighted residuals; return the weighted squared error."""
    error = splat(0.0)
    for row in range(0, rows, BLOCK * LANES):
        sums = _same4(p[first + ins])
        for k in range(ins):
            sums = _fma4(splat(p[first + k]), _load4(work, source + k * STRIDE + row, LANES), sums)
        for j in range(BLOCK):
            at = row + j * LANES
            residual = sums[j] - load(work, at)
            weighted = residual * load(work, STRIDE + at)
            store(work, at, weighted)
            error = fma(weighted, residual, error)
    return lane_total(error)


@_inner
def _read_out_backward(
    p: Any, g: Any, first: int, work: Any, source: int, ins: int, rows: int
) -> None:
    for unit in range(0, ins, BLOCK):
        s, at, k = _same4(0.0), source + unit * STRIDE, first + unit
        w = splat(p[k]), splat(p[k + 1]), splat(p[k + 2]), splat(p[k + 3])
        for row in range(0, rows, LANES):
            residual = load(work, row)
            s = _fma4(residual, _load4(work, at + row, STRIDE), s)
            _through_tanh(work, at + row, residual * w[0])
            _through_tanh(work, at + STRIDE + row, residual * w[1])
            _through_tanh(work, at + 2 * STRIDE + row, residual * w[2])
            _through_tanh(work, at + 3 * STRIDE + row, residual * w[3])
        add_totals(g, k, s[0], s[1], s[2], s[3])
    residuals = splat(0.0)
    for row in range(0, rows, LANES):
        residuals = residuals + load(work, row)
    g[first + ins] += lane_total(residuals)


@njit(error_model="numpy", no_cpython_wrapper=True)
def _sweep(
    p: Any, g: Any, work: Any, widths: Any, depth: int,
    packs: Any, order: Any, start: int, stop: int, learn: bool,
) -> float:  # fmt: skip
    """The weighted squared error of packs `order[start:stop]`; add half its gradient to `g`."""
    error, columns = 0.0, widths[0] + 2
    for tile in range(start, stop, TILE_PACKS):
        count = min(TILE_PACKS, stop - tile)
        for slot in range(count):
            pack = order[tile + slot] * columns * LANES
            for column in range(columns):
                store(work, column * STRIDE + slot * LANES, load(packs, pack + column * LANES))
        rows, first, source = count * LANES, 0, 2 * STRIDE
        for layer in range(depth):
            ins, outs = widths[layer], widths[layer + 1]
            _forward(p, first, work, source, ins, outs, rows)
            first, source = first + outs * (ins + 1), source + ins * STRIDE
        error += _read_out(p, first, work, source, widths[depth], rows)
        if not learn:
            continue
        _read_out_backward(p, g, first, work, source, widths[depth], rows)
        for layer in range(depth - 1, -1, -1):
            ins, outs = widths[layer], widths[layer + 1]
            first, source = first - outs * (ins + 1), source - ins * STRIDE
            _gradient(g, first, work, source, ins, outs, rows)
            if layer > 0:
                _backward(p, first, work, source, ins, outs, rows)
    return error


@_entry
def train(
    state: Any, work: Any, widths: Any, packs: Any, order: Any, held: Any, held_order: Any,
    rates: Any, batch: int, patience: int, seed: int,
) -> tuple[int, float]:  # fmt: skip
    """Run an epoch for each of `rates`; return the best epoch and its held-out squared error.

    The rows of `state` are the parameters, the best parameters, the L2 and L1 penalties, Adam's
    two moments and the gradient. `batch` counts packs. With no `held` packs the last epoch is
    the best. Weights in `packs` sum to one. The caller owns every array, because Numba frees one
    of its own after its last use by name, while its address may still be in use.
    """
    p, l2, l1 = pointer(state[0]), pointer(state[2]), pointer(state[3])
    mean, square, g = pointer(state[4]), pointer(state[5]), pointer(state[6])
    area, sizes, depth = pointer(work), pointer(widths), len(widths) - 1
    count, size = len(packs), state.shape[1]
    best_epoch, best_error, decay1, decay2 = 0, np.inf, 1.0, 1.0
    random = np.uint64(seed)
    for epoch in range(len(rates)):
        if batch < count:
            for i in range(count - 1, 0, -1):
                random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                j = np.int64(((random >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32))
                order[i], order[j] = order[j], order[i]
        for start in range(0, count, batch):
            stop = min(start + batch, count)
            for k in range(0, size, LANES):
                store(g, k, splat(0.0))
            _sweep(p, g, area, sizes, depth, pointer(packs), pointer(order), start, stop, True)
            decay1, decay2 = decay1 * 0.9 + 1e-30, decay2 * 0.999 + 1e-30
            step, unbias = splat(rates[epoch] / (1 - decay1)), splat(1 / (1 - decay2))
            to_mean_loss = splat(2 * count / min(batch, count))
            for k in range(0, size, LANES):
                weight = load(p, k)
                size_of = sqrt(fma(weight, weight, splat(SMOOTHING**2)))
                slope = fma(load(l2, k) + load(l1, k) / size_of, weight, load(g, k) * to_mean_loss)
                # The tiny terms, and the rounding of the weight below, keep idle weights from
                # decaying into denormal numbers, which are a hundred times slower.
                m = fma(load(mean, k), splat(0.9), fma(slope, splat(0.1), splat(1e-19)))
                v = fma(slope * slope, splat(0.001), splat(1e-30))
                v = fma(load(square, k), splat(0.999), v)
                store(mean, k, m)
                store(square, k, v)
                weight = weight - step * m / (sqrt(v * unbias) + splat(1e-8))
                store(p, k, weight + splat(1e-2) - splat(1e-2))
        error = 0.0
        if len(held):
            error = _sweep(
                p, g, area, sizes, depth, pointer(held), pointer(held_order), 0, len(held), False
            )
        if error < best_error or not len(held):
            best_epoch, best_error = epoch + 1, error
            for k in range(0, size, LANES):
                store(pointer(state[1]), k, load(p, k))
        elif epoch + 1 - best_epoch >= patience:
            break
    return best_epoch, best_error
