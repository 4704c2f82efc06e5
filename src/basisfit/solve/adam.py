"""Adam training of a tanh network: lays arrays out for the compiled kernel and calls it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.solve.network import Shape

_ALIGNMENT = 64


@dataclass(frozen=True, eq=False)
class Rows:
    """Inputs (rows, inputs), targets (rows,) and relative weights (rows,)."""

    x: Floats
    y: Floats
    weights: Floats

    def __getitem__(self, chosen: Any) -> "Rows":
        return Rows(self.x[chosen], self.y[chosen], self.weights[chosen])

    def __len__(self) -> int:
        return len(self.y)


@dataclass(frozen=True, eq=False)
class Trained:
    """The parameters at the best epoch, and their mean squared error on the held-out rows."""

    parameters: Floats
    epoch: int
    held_error: float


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
    layers = padded.split(np.arange(padded.size, dtype=float))
    parts = []
    for (ins, outs), (weights, bias) in zip(shape.fans, layers, strict=True):
        parts += [weights[:outs, :ins].ravel(), bias[:outs]]
    return np.concatenate(parts).astype(np.intp)


def cosine_rates(peak: float, epochs: int) -> Floats:
    """A short ramp up to `peak`, then half a cosine down to nothing."""
    progress = (np.arange(epochs) + 0.5) / epochs
    return peak * np.minimum(1, 20 * progress) * np.cos(np.pi / 2 * progress) ** 2


def train(
    shape: Shape,
    start: Floats,
    rows: Rows,
    rates: Floats,
    *,
    l2: Floats | float = 0.0,
    l1: Floats | float = 0.0,
    batch: int | None = None,
    held: Rows | None = None,
    patience: int | None = None,
    seed: int = 0,
) -> Trained:
    """Minimise the mean squared error + l2 w^2 / 2 + l1 |w|, with an epoch for each rate.

    With `held` rows, keep the epoch that fits them best, and stop after `patience` epochs
    without a better one.
    """
    from basisfit.solve import adam_kernel as kernel

    lanes, block = kernel.LANES, kernel.BLOCK
    padded = Shape(shape.inputs, tuple(_round_up(width, block) for width in shape.hidden))
    places = _places(shape, padded)
    state = _aligned(7, _round_up(padded.size, lanes))
    state[0, places] = state[1, places] = start
    state[2, places], state[3, places] = l2, l1
    widths = np.array([padded.inputs, *padded.hidden], np.intp)
    # Rows share a pack for the whole run, so neighbours in the table must be parted first.
    order = np.random.default_rng(seed).permutation(len(rows))
    packs = _pack(rows, lanes, block, order)
    held_packs = packs[:0] if held is None else _pack(held, lanes, block, np.arange(len(held)))
    batches = 1 if batch is None else max(1, round(len(rows) / batch))
    epoch, error = kernel.train(
        state,
        _aligned((2 + int(widths.sum())) * kernel.STRIDE),
        widths,
        packs,
        np.arange(len(packs)),
        held_packs,
        np.arange(len(held_packs)),
        np.ascontiguousarray(rates, np.float64),
        _round_up(-(-len(packs) // batches), block),
        patience or len(rates),
        seed % 2**62,
    )
    return Trained(state[1, places].astype(np.float64), epoch, error)


def compile_kernel(announce: Callable[[], None]) -> None:
    """Load the kernel, calling `announce` first if it has to be compiled."""
    from numba.core import event

    class Announcer(event.Listener):
        announced = False

        def on_start(self, _: Any) -> None:
            if not self.announced:
                self.announced = True
                announce()

        def on_end(self, _: Any) -> None:
            pass

    from basisfit.solve import adam_kernel

    if adam_kernel.train.signatures:
        return
    shape = Shape(1, (1,))
    with event.install_listener("numba:run_pass", Announcer()):
        train(
            shape, np.zeros(shape.size), Rows(np.ones((1, 1)), np.ones(1), np.ones(1)), np.ones(1)
        )
