"""How a spline spends its budget: on the inputs and the pairs that the residuals call for."""

import math
from itertools import combinations
from typing import TypeAlias

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.methods.shared.spline_basis import Axis, polynomial_axis, quantile_knots, spline_axis

# For one input or a pair, the number of functions along each.
Layout: TypeAlias = dict[tuple[int, ...], int]

# Sizes that a curve and a surface may grow to. Finer steps fit the budget better, but take longer.
_MAIN_SIZES = (16, 32, 64, 128, 200, 300)
_PAIR_SIZES = (1, 2, 4, 5, 6, 8, 10, 12, 15, 18, 24)
# All the pairs of twelve inputs. Beyond that they are screened, which can miss one.
_MOST_PAIRS = 66
# Screening keeps the pairs of the strongest inputs, and those whose product follows the residuals.
_STRONG_INPUTS, _HINTED_PAIRS = 8, 30
# With fewer rows for each of its functions, a curve would follow the noise.
_ROWS_A_FUNCTION = 8
# A gain must pass chi-squared by so many deviations, and a new pair by more. The bar is low,
# since smoothing makes a false block nearly harmless.
_DEVIATIONS, _NEW_PAIR_PRICE = 1.5, 2
# Added to a refinement's parameters, so that tiny ones do not lead by luck.
_OVERHEAD = 4


class Axes:
    """Each input's basis at any size. Below four functions it is a polynomial."""

    def __init__(self, rows: Prepared) -> None:
        self.rows = rows
        self._made: dict[tuple[int, int], Axis] = {}

    def size(self, position: int, wanted: int) -> int:
        levels = int(self.rows.levels[position])
        return min(wanted, levels if levels > 4 else levels - 1)

    def count(self, inputs: tuple[int, ...], wanted: int) -> int:
        return math.prod(self.size(j, wanted) for j in inputs)

    def total(self, layout: Layout) -> int:
        """Coefficients, and the smoothing level of each pair."""
        return sum(self.count(*block) + len(block[0]) - 1 for block in layout.items())

    def get(self, position: int, wanted: int) -> Axis:
        size = self.size(position, wanted)
        if (position, size) not in self._made:
            self._made[position, size] = (
                polynomial_axis(position, size)
                if size < 4
                else spline_axis(position, quantile_knots(self.rows.z[:, position], size))
            )
        return self._made[position, size]

    def features(self, inputs: tuple[int, ...], wanted: int) -> Floats:
        values = [self.get(j, wanted)(self.rows.z) for j in inputs]
        if len(values) == 2:
            return (values[0][:, :, None] * values[1][:, None, :]).reshape(len(self.rows), -1)
        return values[0]


def _orthonormal(features: Floats) -> Floats:
    centred = features - features.mean(axis=0)
    values, vectors = np.linalg.eigh(centred.T @ centred)
    kept = values > 1e-7 * values.max()
    return (centred @ (vectors[:, kept] / np.sqrt(values[kept]))).astype(np.float32)


def _pairs_to_try(rows: Prepared, residuals: Floats) -> list[tuple[int, ...]]:
    pairs = list(combinations(range(rows.inputs), 2))
    if len(pairs) <= _MOST_PAIRS:
        return list(pairs)
    z = (rows.z - rows.z.mean(axis=0)) / (rows.z.std(axis=0) + 1e-9)
    crossed = np.abs(z.T @ (z * residuals[:, None]))
    strong = np.argsort(-np.hypot(rows.y @ z, rows.y @ z**2))[:_STRONG_INPUTS].tolist()
    hinted = sorted(pairs, key=lambda pair: -crossed[pair])[:_HINTED_PAIRS]
    return sorted({*hinted, *combinations(sorted(strong), 2)})


def grow(axes: Axes, start: Layout, residuals: Floats, room: int) -> Layout:
    """Make whichever refinement explains most for each parameter, while one stands out of noise."""
    layout, rows, pairs = dict(start), len(residuals), _pairs_to_try(axes.rows, residuals)
    spans: dict[tuple[tuple[int, ...], int], Floats] = {}
    residuals = residuals.astype(np.float32)
    while True:
        variance = float(residuals @ residuals) / max(rows - axes.total(layout), rows / 3) + 1e-30
        best, best_rate, left = None, 0.0, room - axes.total(layout)
        for inputs in [*start, *pairs]:
            now = layout.get(inputs, 0)
            sizes = [size for size in _PAIR_SIZES if size > now][: 2 if now else 3]
            for size in (
                sizes
                if len(inputs) == 2
                else [s for s in _MAIN_SIZES if now < s < rows / _ROWS_A_FUNCTION]
            ):
                added = axes.count(inputs, size) - axes.count(inputs, now)
                if not 0 < added < left:
                    continue
                if (inputs, size) not in spans:
                    spans[inputs, size] = _orthonormal(axes.features(inputs, size))
                span = spans[inputs, size]
                free = added * span.shape[1] / axes.count(inputs, size)
                excess = np.sum((residuals @ span) ** 2) / variance - free
                entry = 0 if now else _NEW_PAIR_PRICE + np.log(len(pairs))
                threshold = _DEVIATIONS * np.sqrt(2 * free) + entry
                if excess > threshold and excess / (added + _OVERHEAD) > best_rate:
                    best, best_rate = (inputs, size), excess / (added + _OVERHEAD)
        if best is None:
            return layout
        layout[best[0]] = best[1]
        residuals = residuals - spans[best] @ (residuals @ spans[best])


def fill(axes: Axes, start: Layout, room: int) -> Layout:
    """Spend what is left in proportion to what each block has; smoothing makes it harmless."""
    layout, total, growing = dict(start), axes.total(start), set(start)
    while growing:
        inputs = min(growing, key=lambda key: ((layout[key] + 1) / start[key], key))
        added = axes.count(inputs, layout[inputs] + 1) - axes.count(inputs, layout[inputs])
        if 0 < added <= room - total:
            layout[inputs], total = layout[inputs] + 1, total + added
        else:
            growing.remove(inputs)
    return layout
