"""Adam training of a tanh network: lays arrays out for the compiled kernel and calls it."""

import math
from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.numerics.kernels import adam_layout as layout
from basisfit.numerics.kernels.alignment import aligned_zeros
from basisfit.numerics.kernels.loader import load
from basisfit.numerics.networks.network import Shape
from basisfit.numerics.rows import Rows

# The kernel takes a seed below this, which fits a signed integer of 64 bits.
_SEED_LIMIT = 2**62
# Warm-up is one part in this many: a longer one is steadier, but leaves less time at full rate.
_WARM_UP_PARTS = 20


@dataclass(frozen=True, eq=False)
class Trained:
    """The parameters at the best epoch, and their mean squared error on the validation rows."""

    parameters: Floats
    epoch: int
    validation_error: float


def _round_up(count: int, step: int) -> int:
    return math.ceil(count / step) * step


def _pack(rows: Rows, lanes: int, block: int, order: Ints) -> Floats:
    """Return the rows in this order as (packs, columns, lanes), in whole blocks of packs.

    Rows of no weight fill up the last block.
    """
    count = _round_up(len(rows), lanes * block)
    packs = aligned_zeros(
        (count // lanes, layout.LEADING_COLUMNS + rows.x.shape[1], lanes), np.float32
    )
    column = np.zeros(count, np.float32)
    for position, values in enumerate([rows.y, rows.weights / rows.weights.sum(), *rows.x.T]):
        column[: len(rows)] = values[order]
        packs[:, position] = column.reshape(-1, lanes)
    return packs


def _places(shape: Shape, padded: Shape) -> Ints:
    """Return where each parameter lies in the padded network, whose extra units stay idle."""
    parts = []
    at = 0
    for (ins, outs), (wide_ins, wide_outs) in zip(shape.fans, padded.fans, strict=True):
        matrix = at + np.arange((wide_ins + 1) * wide_outs).reshape(-1, wide_outs)
        parts += [matrix[:ins, :outs].T.ravel(), matrix[-1, :outs]]
        at += matrix.size
    return np.concatenate(parts)


def cosine_rates(peak: float, epochs: int) -> Floats:
    """Return learning rates that ramp up to `peak`, and then fall to zero along half a cosine."""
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
    from basisfit.numerics.kernels.processor import LANES, STRIDE, STRIP, UNITS

    padded = Shape(shape.inputs, tuple(_round_up(width, UNITS) for width in shape.hidden))
    places = _places(shape, padded)
    state = aligned_zeros((layout.STATE_ROWS, _round_up(padded.size, LANES)), np.float32)
    state[layout.PARAMETERS, places] = start
    state[layout.BEST_PARAMETERS, places] = start
    state[layout.L2_PENALTY, places] = l2
    state[layout.L1_PENALTY, places] = l1
    state[layout.LOWER_LIMIT, places], state[layout.UPPER_LIMIT, places] = shape.limits()

    widths = np.array([padded.inputs, *padded.hidden], np.intp)
    work = aligned_zeros((layout.LEADING_COLUMNS + int((widths + 1).sum()), STRIDE), np.float32)
    # The kernel never writes to the units that stand for biases.
    work[:] = 1

    # Rows share a pack for the whole run, so neighbours in the table must be parted first.
    order = np.random.default_rng(seed).permutation(len(rows))
    packs = _pack(rows, LANES, STRIP, order)
    if validation is None:
        validation_packs = packs[:0]
    else:
        validation_packs = _pack(validation, LANES, STRIP, np.arange(len(validation)))
    batches = 1 if batch is None else max(1, round(len(rows) / batch))

    kernel = load("adam")
    epoch, error = kernel(
        state=state,
        work=work,
        widths=widths,
        packs=packs,
        order=np.arange(len(packs), dtype=np.intp),
        validation_packs=validation_packs,
        validation_order=np.arange(len(validation_packs), dtype=np.intp),
        rates=np.array(rates, np.float64),
        packs_per_batch=_round_up(math.ceil(len(packs) / batches), STRIP),
        patience=patience or len(rates),
        seed=seed % _SEED_LIMIT,
    )
    return Trained(state[layout.BEST_PARAMETERS, places].astype(np.float64), epoch, error)
