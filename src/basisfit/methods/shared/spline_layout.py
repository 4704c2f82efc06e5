"""How a spline spends its budget: on the inputs and the pairs that the residuals call for."""

import math
from itertools import combinations
from typing import TypeAlias

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.methods.shared.spline_basis import (
    CUBIC_ORDER,
    Axis,
    polynomial_axis,
    quantile_knots,
    spline_axis,
)

# The input of a curve, or the two inputs of a surface.
Block: TypeAlias = tuple[int, ...]
# The number of functions along each input of each block.
Layout: TypeAlias = dict[Block, int]

# The sizes that a curve may grow to. Finer steps fit the budget better, but take longer.
_CURVE_SIZES = (16, 32, 64, 128, 200, 300, 360, 420)
# The sizes that a surface may grow to along each side, with the same trade-off.
_SURFACE_SIZES = (1, 2, 4, 5, 6, 8, 10, 12, 15, 18, 24)
# A new surface is tried at this many of those sizes. Each costs an eigendecomposition.
_SIZES_TRIED_FOR_NEW_SURFACE = 3
# A surface that is in the layout is tried at this many larger sizes.
_SIZES_TRIED_FOR_OLD_SURFACE = 2
# These are all the pairs of twelve inputs. Beyond that they are screened, which can miss one.
_MAX_UNSCREENED_PAIRS = 66
# Screening keeps all the pairs among this many inputs with the strongest effects.
_STRONGEST_INPUTS = 8
# It also keeps this many pairs whose product follows the residuals best.
_MOST_CORRELATED_PAIRS = 30
# With fewer rows for each of its functions, a curve would follow the noise.
_MIN_ROWS_PER_FUNCTION = 8
# A gain must pass the mean of chi-squared by this many deviations. The bar is low, since smoothing
# makes a false block nearly harmless.
_THRESHOLD_DEVIATIONS = 1.5
# A new pair must gain this much more, besides the logarithm of the number of pairs.
_NEW_PAIR_PRICE = 2
# This is added to a refinement's parameters, so that tiny refinements do not lead by luck.
_OVERHEAD_PARAMETERS = 4
# A direction with under this share of the largest eigenvalue is lost in single precision.
_MIN_RELATIVE_EIGENVALUE = 1e-7
# These keep a constant input and an exact fit from dividing by zero.
_TINY_DEVIATION = 1e-9
_TINY_VARIANCE = 1e-30


class Axes:
    """Each input's basis at any size. Below four functions it is a polynomial."""

    def __init__(self, rows: Prepared) -> None:
        self.rows = rows
        self._cache: dict[tuple[int, int], Axis] = {}
        self._levels: list[int] = rows.levels.tolist()
        self._values: dict[Axis, Floats] = {}

    def size(self, position: int, wanted: int) -> int:
        """Return as many of the `wanted` functions as the input's levels can support."""
        levels = self._levels[position]
        supported = levels if levels > CUBIC_ORDER else levels - 1
        return min(wanted, supported)

    def count(self, block: Block, wanted: int) -> int:
        """Return the number of coefficients of a block with `wanted` functions along each input."""
        return math.prod(self.size(j, wanted) for j in block)

    def total(self, layout: Layout) -> int:
        """Return the number of parameters: the coefficients, and each pair's smoothing level."""
        coefficients = sum(self.count(block, size) for block, size in layout.items())
        pairs = [block for block in layout if len(block) == 2]
        return coefficients + len(pairs)

    def get(self, position: int, wanted: int) -> Axis:
        """Return the basis of one input, with as many of the `wanted` functions as it supports."""
        size = self.size(position, wanted)
        if (position, size) not in self._cache:
            if size < CUBIC_ORDER:
                axis = polynomial_axis(position, size)
            else:
                axis = spline_axis(position, quantile_knots(self.rows.z[:, position], size))
            self._cache[position, size] = axis
        return self._cache[position, size]

    def _values_of(self, axis: Axis) -> Floats:
        """Return a basis at the rows. It is kept, since each pair of inputs asks for it."""
        if axis not in self._values:
            self._values[axis] = axis(self.rows.z)
        return self._values[axis]

    def features(self, block: Block, wanted: int) -> Floats:
        """Return the values of a block's functions, as (rows, functions)."""
        values = [self._values_of(self.get(j, wanted)) for j in block]
        if len(values) == 1:
            return values[0]
        first, second = values
        return (first[:, :, None] * second[:, None, :]).reshape(len(self.rows), -1)


def _orthonormal(features: Floats) -> Floats:
    """Return an orthonormal basis of the centred features, in single precision."""
    centred = features - features.mean(axis=0)
    values, vectors = np.linalg.eigh(centred.T @ centred)
    kept = values > _MIN_RELATIVE_EIGENVALUE * values.max()
    return (centred @ (vectors[:, kept] / np.sqrt(values[kept]))).astype(np.float32)


def _pairs_to_try(rows: Prepared, residuals: Floats) -> list[Block]:
    """Return all pairs of inputs, or the most promising if there are too many."""
    pairs = list(combinations(range(rows.inputs), 2))
    if len(pairs) <= _MAX_UNSCREENED_PAIRS:
        return list(pairs)
    z = (rows.z - rows.z.mean(axis=0)) / (rows.z.std(axis=0) + _TINY_DEVIATION)
    correlations = np.abs(z.T @ (z * residuals[:, None]))
    correlated = sorted(pairs, key=lambda pair: -correlations[pair])[:_MOST_CORRELATED_PAIRS]
    effects = np.hypot(rows.y @ z, rows.y @ z**2)
    strongest = np.argsort(-effects)[:_STRONGEST_INPUTS].tolist()
    return sorted({*correlated, *combinations(sorted(strongest), 2)})


def _larger_sizes(block: Block, current: int, rows: int) -> list[int]:
    """Return the sizes to try for a block that has `current` functions, or 0 if it is new."""
    if len(block) == 1:
        return [size for size in _CURVE_SIZES if current < size < rows / _MIN_ROWS_PER_FUNCTION]
    tried = _SIZES_TRIED_FOR_OLD_SURFACE if current else _SIZES_TRIED_FOR_NEW_SURFACE
    return [size for size in _SURFACE_SIZES if size > current][:tried]


class _Refinements:
    """Scores larger blocks against residuals. It keeps the span of each block that it has tried."""

    def __init__(self, axes: Axes, curves: list[Block], pairs: list[Block]) -> None:
        self.axes = axes
        self.curves = curves
        self.pairs = pairs
        self._spans: dict[tuple[Block, int], Floats] = {}

    def span(self, block: Block, size: int) -> Floats:
        """Return an orthonormal basis of the block's functions on the rows."""
        if (block, size) not in self._spans:
            self._spans[block, size] = _orthonormal(self.axes.features(block, size))
        return self._spans[block, size]

    def best(self, layout: Layout, residuals: Floats, room: int) -> tuple[Block, int] | None:
        """Return the block and size that gain most per parameter, if any gain is significant."""
        rows = len(residuals)
        used = self.axes.total(layout)
        variance = float(residuals @ residuals) / max(rows - used, rows / 3) + _TINY_VARIANCE
        best = None
        best_rate = 0.0
        for block in [*self.curves, *self.pairs]:
            current = layout.get(block, 0)
            entry_price = 0 if current else _NEW_PAIR_PRICE + np.log(len(self.pairs))
            for size in _larger_sizes(block, current, rows):
                count = self.axes.count(block, size)
                added = count - self.axes.count(block, current)
                if not 0 < added < room - used:
                    continue
                span = self.span(block, size)
                # On pure noise, the gain is chi-squared with about these degrees of freedom.
                freedom = added * span.shape[1] / count
                excess = np.sum((residuals @ span) ** 2) / variance - freedom
                threshold = _THRESHOLD_DEVIATIONS * np.sqrt(2 * freedom) + entry_price
                rate = excess / (added + _OVERHEAD_PARAMETERS)
                if excess > threshold and rate > best_rate:
                    best = block, size
                    best_rate = rate
        return best


def grow(axes: Axes, start: Layout, residuals: Floats, room: int) -> Layout:
    """Return the layout refined step by step, for as long as the residuals call for it."""
    refinements = _Refinements(axes, list(start), _pairs_to_try(axes.rows, residuals))
    layout = dict(start)
    residuals = residuals.astype(np.float32)
    while best := refinements.best(layout, residuals, room):
        block, size = best
        layout[block] = size
        span = refinements.span(block, size)
        residuals = residuals - span @ (residuals @ span)
    return layout


def fill(axes: Axes, start: Layout, room: int) -> Layout:
    """Return the layout with all blocks enlarged in proportion, until the room is used up.

    Smoothing makes the extra functions harmless.
    """
    layout = dict(start)
    used = axes.total(start)
    growing = set(start)
    while growing:
        block = min(growing, key=lambda each: ((layout[each] + 1) / start[each], each))
        added = axes.count(block, layout[block] + 1) - axes.count(block, layout[block])
        if 0 < added <= room - used:
            layout[block] += 1
            used += added
        else:
            growing.remove(block)
    return layout
