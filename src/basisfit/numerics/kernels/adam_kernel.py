"""The whole Adam loop for a tanh network, as one compiled, vectorised function.

Rows of the data lie along the lanes of a vector, in `packs[pack, column, lane]`. A tile of packs is
copied to `work`, which is small enough to stay in the cache through a forward and a backward pass.
Counts of packs are multiples of `STRIP`.

Constants passed as arguments are cast, or Numba would compile the callee once for each value.
"""

from typing import Any

import numpy as np
from numba import types

from basisfit.arrays import Floats, Ints
from basisfit.numerics.kernels import adam_layers as layers
from basisfit.numerics.kernels import adam_layout as layout
from basisfit.numerics.kernels.adam_layers import load_vector
from basisfit.numerics.kernels.decorators import compiled_exactly, inlined_exactly
from basisfit.numerics.kernels.processor import LANES, STRIDE, TILE
from basisfit.numerics.kernels.simd import clamp, fma, pointer, splat, sqrt, store, zeros

# These are the usual constants of Adam, from Kingma and Ba.
_BETA1 = 0.9
_BETA2 = 0.999
_EPSILON = 1e-8
# The L1 term is rounded within this of zero: less is truer to |w|, more keeps steps steady.
_L1_SMOOTHING = 1e-2
# These keep what decays from reaching subnormal numbers, which are a hundred times slower.
_TINY_GRADIENT = 1e-19
_TINY = 1e-30
# Adding and subtracting this rounds an idle weight to zero before it becomes subnormal.
_WEIGHT_ROUNDER = 1e-2
# exp(2x) is two to the power of this times x.
_TO_BASE_TWO = 2 / np.log(2)
# These define Knuth's linear congruential generator of 64 bits.
_RANDOM_MULTIPLIER = np.uint64(6364136223846793005)
_RANDOM_INCREMENT = np.uint64(1442695040888963407)


@compiled_exactly
def _sweep(
    state: Any,
    gradient: Any,
    work: Any,
    widths: Any,
    depth: int,
    size: int,
    packs: Any,
    order: Any,
    start: int,
    stop: int,
    with_gradient: bool,
) -> float:
    """Return the weighted squared error of the packs `order[start:stop]`.

    `with_gradient`, half of its gradient is added to `gradient`.
    """
    error = 0.0
    columns = layout.LEADING_COLUMNS + widths[0]
    scaled = layout.SCALED_PARAMETERS * size
    for k in range(0, size, LANES):
        store(state, scaled + k, load_vector(state, k) * splat(_TO_BASE_TWO))
    for tile in range(start, stop, TILE):
        count = min(TILE, stop - tile)
        for column in range(columns):
            for slot in range(count):
                vector = load_vector(packs, (order[tile + slot] * columns + column) * LANES)
                store(work, column * STRIDE + slot * LANES, vector)
        rows = count * LANES
        first = np.intp(0)
        source = np.intp(layout.LEADING_COLUMNS * STRIDE)
        for layer in range(depth):
            ins, outs = widths[layer], widths[layer + 1]
            layers.forward(state, scaled + first, work, source, ins, outs, rows)
            first += outs * (ins + 1)
            source += (ins + 1) * STRIDE
        error += layers.read_out(state, first, work, source, widths[depth], rows)
        if not with_gradient:
            continue
        layers.read_out_backward(state, gradient, first, work, source, widths[depth], rows)
        for layer in range(depth - 1, -1, -1):
            ins, outs = widths[layer], widths[layer + 1]
            first -= outs * (ins + 1)
            source -= (ins + 1) * STRIDE
            layers.add_gradient(gradient, first, work, source, ins, outs, rows)
            if layer > 0:
                layers.backward(state, first, work, source, ins, outs, rows)
    return error


@inlined_exactly
def _step(
    state: Any, size: int, has_l1: bool, rate: float, unbias: float, to_mean_loss: float
) -> None:
    """Take one step of Adam, and leave the gradient at zero.

    `unbias` corrects the mean squared gradient for its start at zero, and `to_mean_loss` scales
    the gradient of a batch to that of the mean loss.
    """
    for k in range(0, size, LANES):
        weight = load_vector(state, k)
        penalty = load_vector(state, layout.L2_PENALTY * size + k)
        if has_l1:
            smooth_size = sqrt(fma(weight, weight, splat(_L1_SMOOTHING**2)))
            penalty = penalty + load_vector(state, layout.L1_PENALTY * size + k) / smooth_size
        gradient = load_vector(state, layout.GRADIENT * size + k)
        gradient = fma(penalty, weight, gradient * splat(to_mean_loss))

        mean = load_vector(state, layout.MEAN_GRADIENT * size + k)
        mean = fma(mean, splat(_BETA1), fma(gradient, splat(1 - _BETA1), splat(_TINY_GRADIENT)))
        square = load_vector(state, layout.MEAN_SQUARED_GRADIENT * size + k)
        added_square = fma(gradient * gradient, splat(1 - _BETA2), splat(_TINY))
        square = fma(square, splat(_BETA2), added_square)

        weight = weight - splat(rate) * mean / (sqrt(square * splat(unbias)) + splat(_EPSILON))
        low = load_vector(state, layout.LOWER_LIMIT * size + k)
        high = load_vector(state, layout.UPPER_LIMIT * size + k)
        weight = clamp(weight, low, high)
        store(state, k, weight + splat(_WEIGHT_ROUNDER) - splat(_WEIGHT_ROUNDER))
        store(state, layout.MEAN_GRADIENT * size + k, mean)
        store(state, layout.MEAN_SQUARED_GRADIENT * size + k, square)
        store(state, layout.GRADIENT * size + k, zeros(1))


@inlined_exactly
def _shuffle(order: Ints, random: Any) -> Any:
    """Shuffle in place by Fisher and Yates, and return the generator's new state."""
    for i in range(len(order) - 1, 0, -1):
        random = random * _RANDOM_MULTIPLIER + _RANDOM_INCREMENT
        # The upper half of the bits, as a fraction of 1, picks a place from 0 to i.
        fraction = random >> np.uint64(32)
        j = np.int64((fraction * np.uint64(i + 1)) >> np.uint64(32))
        order[i], order[j] = order[j], order[i]
    return random


SIGNATURE = (
    types.float32[:, ::1],  # state
    types.float32[:, ::1],  # work
    types.intp[::1],  # widths
    types.float32[:, :, ::1],  # packs
    types.intp[::1],  # order
    types.float32[:, :, ::1],  # validation_packs
    types.intp[::1],  # validation_order
    types.float64[::1],  # rates
    types.intp,  # packs_per_batch
    types.intp,  # patience
    types.int64,  # seed
)


def entry(
    state: Floats,
    work: Floats,
    widths: Ints,
    packs: Floats,
    order: Ints,
    validation_packs: Floats,
    validation_order: Ints,
    rates: Floats,
    packs_per_batch: int,
    patience: int,
    seed: int,
) -> tuple[int, float]:
    """Run an epoch for each of `rates`, and return the best epoch and its validation error.

    `adam_layout` describes the `state`, and `widths` are those of the inputs and hidden layers. The
    rows' weights in `packs` sum to one. With no validation packs, the last epoch is the best.
    """
    size = state.shape[1]
    count = len(packs)
    numbers = pointer(state)
    gradient = pointer(state[layout.GRADIENT])
    network = (numbers, gradient, pointer(work), pointer(widths), len(widths) - 1, size)
    training = (*network, pointer(packs), pointer(order))
    validation = (*network, pointer(validation_packs), pointer(validation_order))
    has_l1 = False
    for k in range(size):
        has_l1 |= state[layout.L1_PENALTY, k] != 0
    to_mean_loss = 2 * count / min(packs_per_batch, count)
    random = np.uint64(seed)
    beta1_power = 1.0
    beta2_power = 1.0
    best_epoch = 0
    best_error = np.inf
    for epoch in range(len(rates)):
        if packs_per_batch < count:
            random = _shuffle(order, random)
        for start in range(0, count, packs_per_batch):
            _sweep(*training, start, min(start + packs_per_batch, count), np.bool_(True))
            beta1_power = beta1_power * _BETA1 + _TINY
            beta2_power = beta2_power * _BETA2 + _TINY
            rate = rates[epoch] / (1 - beta1_power)
            _step(numbers, size, has_l1, rate, 1 / (1 - beta2_power), to_mean_loss)
        error = _sweep(*validation, np.intp(0), len(validation_packs), np.bool_(False))
        if error < best_error or len(validation_packs) == 0:
            best_epoch = epoch + 1
            best_error = error
            for k in range(0, size, LANES):
                store(numbers, layout.BEST_PARAMETERS * size + k, load_vector(numbers, k))
        elif epoch + 1 - best_epoch >= patience:
            break
    return best_epoch, best_error
