"""Adam training of a tanh network: lays arrays out for the compiled kernel and calls it."""

from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.numerics.networks.network import Shape
from basisfit.numerics.rows import Rows

# In bytes: a cache line, and the widest vector.
_ALIGNMENT = 64
# Warm-up is one part in this many: a longer one is steadier, but leaves less time at full rate.
_WARM_UP_PARTS = 20


@dataclass(frozen=True, eq=False)
class Trained:
    """The parameters at the best epoch, and their mean squared error on the validation rows."""

    parameters: Floats
    epoch: int
    validation_error: float


def _aligned(*shape: int) -> Floats:
    size = int(np.prod(shape))
    spare = np.zeros(size + _ALIGNMENT // 4, np.float32)
    skip = -spare.ctypes.data % _ALIGNMENT // 4
    return spare[skip : skip + size].reshape(shape)


def _round_up(count: int, step: int) -> int:
    return -(-count // step) * step


def _pack(rows: Rows, lanes: int, block: int, order: Ints) -> Floats:
    """(packs, 2 + inputs, lanes), filled up with rows of no weight."""
    count = _round_up(len(rows), lanes * block)
    packs = _aligned(count // lanes, 2 + rows.x.shape[1], lanes)
    column = np.zeros(count, np.float32)
    for position, values in enumerate([rows.y, rows.weights / rows.weights.sum(), *rows.x.T]):
        column[: len(rows)] = values[order]
        packs[:, position] = column.reshape(-1, lanes)
    return packs


def _places(shape: Shape, padded: Shape) -> Ints:
    """Where each parameter lies in the padded network, whose extra units stay idle."""
    parts, at = [], 0
    for (ins, outs), (wide_ins, wide_outs) in zip(shape.fans, padded.fans, strict=True):
        matrix = at + np.arange((wide_ins + 1) * wide_outs).reshape(-1, wide_outs)
        parts += [matrix[:ins, :outs].T.ravel(), matrix[-1, :outs]]
        at += matrix.size
    return np.concatenate(parts)


def cosine_rates(peak: float, epochs: int) -> Floats:
    """A short ramp up to `peak`, then half a cosine down to nothing."""
    progress = (np.arange(epochs) + 0.5) / epochs
    return peak * np.minimum(1, _WARM_UP_PARTS * progress) * np.cos(np.pi / 2 * progress) ** 2


def train(
    shape: Shape,
    start: Floats,
    rows: Rows,
    rates: Floats,
    *,
    l2: Floats | float = 0.0,
    l1: Floats | float = 0.0,
    batch: int | None = None,
    validation: Rows | None = None,
    patience: int | None = None,
    seed: int = 0,
) -> Trained:
    """Minimise the mean squared error + l2 w^2 / 2 + l1 |w|, with an epoch for each rate.

    With `validation` rows, keep the epoch that fits them best, and stop after `patience` epochs
    without a better one.
    """
    from basisfit.numerics.kernels import machine_code
    from basisfit.numerics.kernels.processor import LANES, STRIDE, STRIP, UNITS

    padded = Shape(shape.inputs, tuple(_round_up(width, UNITS) for width in shape.hidden))
    places, size = _places(shape, padded), _round_up(padded.size, LANES)
    state = _aligned(10, size)
    state[0, places] = state[1, places] = start
    state[2, places], state[3, places] = l2, l1
    state[8, places], state[9, places] = shape.limits()
    widths = np.array([padded.inputs, *padded.hidden], np.intp)
    work = _aligned(2 + int((widths + 1).sum()), STRIDE)
    # The kernel never writes to the units that stand for biases.
    work[:] = 1
    # Rows share a pack for the whole run, so neighbours in the table must be parted first.
    order = np.random.default_rng(seed).permutation(len(rows))
    packs = _pack(rows, LANES, STRIP, order)
    validation_packs = (
        packs[:0]
        if validation is None
        else _pack(validation, LANES, STRIP, np.arange(len(validation)))
    )
    batches = 1 if batch is None else max(1, round(len(rows) / batch))
    error = np.array([np.inf])
    epoch = machine_code.call(
        "adam",
        *(state, state[6], work, widths, len(shape.hidden), size),
        *(packs, np.arange(len(packs)), len(packs)),
        *(validation_packs, np.arange(len(validation_packs)), len(validation_packs)),
        *(np.ascontiguousarray(rates, np.float64), len(rates)),
        _round_up(-(-len(packs) // batches), STRIP),
        patience or len(rates),
        seed % 2**62,
        error,
    )
    return Trained(state[1, places].astype(np.float64), epoch, float(error[0]))
