"""What stays readable when coefficients are not: each input's effect, and their interactions.

For independent inputs these are the terms of the functional analysis of variance, and their shares
are Sobol's indices of first and second order. An input that depends on others gets its accumulated
local effect (Apley and Zhu, 2020), which asks the model only near real rows.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats
from basisfit.inference.explanation.population import Population
from basisfit.model.explanation import Effect, Interaction
from basisfit.model.model import ModelRecord

# More bins draw a finer curve, but leave fewer rows in each.
_BINS = 40
_BINS_OF_A_SOLE_INPUT = 200
# Only the strongest inputs are paired, since pairs grow as their square.
_MOST_PAIRED = 6
# An interaction with a smaller share of the variance is not worth a reader's attention.
_FAINTEST = 0.001
# Rows over which the prediction is averaged at each place: more are steadier, and slower.
_ROWS_A_PLACE = 128
# A pair needs this many points inside the support, or its share would be mostly chance.
_FEWEST_POINTS = 10
# A short list, which fits on a screen.
_MOST_INTERACTIONS = 5


class _Curve(NamedTuple):
    """An input's effect at some `places` and at each row, with a mean of zero over the rows."""

    places: Floats
    heights: Floats
    at_rows: Floats


def _with(x: Floats, column: int, values: Floats | float) -> Floats:
    """Return a copy of the rows with other values in one column."""
    changed = x.copy()
    changed[:, column] = values
    return changed


def _mean(values: Floats) -> float:
    """Return the mean of the finite values: a formula may be undefined between the rows."""
    defined = values[np.isfinite(values)]
    return float(defined.mean()) if len(defined) else 0.0


def _averaged(model: ModelRecord, x: Floats, column: int, places: Floats) -> Floats:
    """Return the mean prediction at each place, up to a constant, over the same other inputs."""
    others = x[:_ROWS_A_PLACE]
    rows = _with(np.tile(others, (len(places), 1)), column, np.repeat(places, len(others)))
    rises = np.diff(model.predict(rows).reshape(len(places), len(others)), axis=0)
    return np.cumsum([0.0, *map(_mean, rises)])


def _accumulated(model: ModelRecord, x: Floats, column: int, places: Floats) -> Floats:
    """Return the running sum of the mean rise across each bin, over the rows that lie in it."""
    x = x[~np.isnan(x[:, column])]
    upper = np.clip(np.searchsorted(places, x[:, column]), 1, len(places) - 1)
    ends = [model.predict(_with(x, column, places[end])) for end in (upper - 1, upper)]
    rises = ends[1] - ends[0]
    return np.cumsum([0.0, *(_mean(rises[upper == k]) for k in range(1, len(places)))])


def _curve(model: ModelRecord, population: Population, values: Floats, column: int) -> _Curve:
    """Return the effect of the column whose training rows hold these `values`."""
    x = population.samples[0]
    values = values[~np.isnan(values)]
    is_sole = len(model.encoder.features) == 1
    if model.schema.columns[column].kind == "category" or np.ptp(values) == 0:
        places = np.unique(values)
        heights = _averaged(model, x, column, places)
    else:
        steps = np.linspace(0, 1, 1 + (_BINS_OF_A_SOLE_INPUT if is_sole else _BINS))
        places = np.unique(np.quantile(values, steps, method="nearest"))
        if population.is_independent(column):
            heights = _averaged(model, x[:1] if is_sole else x, column, places)
        else:
            heights = _accumulated(model, x, column, places)
    at_rows = np.interp(x[:, column], places, heights)
    middle = _mean(at_rows)
    return _Curve(places, heights - middle, np.nan_to_num(at_rows - middle))


def _first_order(curves: dict[int, _Curve], families: list[list[int]]) -> dict[int, float]:
    """Return the variance that each input explains alone.

    The effects of a family may reinforce or cancel each other. The variance of their sum is
    therefore divided among them, in proportion to their own variances.
    """
    variances: dict[int, float] = {}
    for family in families:
        own = {j: float(curves[j].at_rows.var()) for j in family}
        joint = float(np.var(sum(curves[j].at_rows for j in family)))
        variances |= {j: joint * own[j] / (sum(own.values()) or 1.0) for j in family}
    return variances


def _second_order(
    model: ModelRecord, population: Population, columns: list[int]
) -> dict[tuple[int, int], float]:
    """Return the variance that each pair of the strongest inputs explains only together.

    A mixed difference between two settings of the pair is taken twice, with the other inputs from
    two different rows. The mean product is four times the variance, without that of higher orders.
    """
    first, second, third = population.samples

    def predicted(rows: Floats, changed: list[int]) -> Floats:
        if all(map(population.is_independent, changed)):
            return model.predict(rows)
        is_inside = ~model.outside(rows)
        values = np.full(len(rows), np.nan)
        values[is_inside] = model.predict(rows[is_inside])
        return values

    def corner(others: Floats, j: int, one: Floats, k: int, other: Floats) -> Floats:
        return predicted(_with(_with(others, j, one[:, j]), k, other[:, k]), [j, k])

    def mixed_difference_at_third(j: int, k: int) -> Floats:
        like = corner(third, j, first, k, first) + corner(third, j, second, k, second)
        unlike = corner(third, j, first, k, second) + corner(third, j, second, k, first)
        return like - unlike

    base = model.predict(first)
    moved = {j: predicted(_with(first, j, second[:, j]), [j]) for j in columns}
    strengths = {j: _mean((moved[j] - base) ** 2) for j in columns}
    strongest = sorted(columns, key=strengths.__getitem__, reverse=True)[:_MOST_PAIRED]
    variances = {}
    for j, k in combinations(sorted(strongest), 2):
        mixed = base - moved[j] - moved[k] + corner(first, j, second, k, second)
        # The mean square includes the higher orders, so it bounds the pair's own variance.
        if _mean(mixed**2) / 4 <= _FAINTEST * _mean((base - _mean(base)) ** 2):
            continue
        # Dependent inputs cannot be given the other inputs of another row.
        is_free = population.is_independent(j) and population.is_independent(k)
        products = mixed * (mixed_difference_at_third(j, k) if is_free else mixed)
        if np.isfinite(products).sum() >= _FEWEST_POINTS:
            variances[j, k] = max(_mean(products) / 4, 0.0)
    return variances


def _effect(model: ModelRecord, j: int, curve: _Curve, share: float, middle: float) -> Effect:
    """Return the record of column j's curve, raised to the mean prediction, `middle`."""
    column = model.schema.columns[j]
    labels: tuple[str, ...] = ()
    if column.labels:
        labels = tuple(column.labels[column.codes.index(code)] for code in curve.places)
    return Effect(
        input=column.name,
        share=share,
        x=tuple(curve.places.tolist()),
        y=tuple((curve.heights + middle).tolist()),
        labels=labels,
        is_date=column.kind == "date",
    )


def effects_of(model: ModelRecord, x: Floats) -> tuple[tuple[Effect, ...], tuple[Interaction, ...]]:
    """Return effects and interactions, the largest first, from a random sample of training rows."""
    read = sorted({feature.column for feature in model.encoder.features})
    columns = [j for j in read if not np.isnan(x[:, j]).all()]
    if not columns:
        return (), ()
    population = Population.of(model, x, columns)
    curves = {j: _curve(model, population, x[:, j], j) for j in columns}
    alone = _first_order(curves, population.families)
    paired = _second_order(model, population, columns) if len(columns) > 1 else {}
    predictions = model.predict(population.samples[0])
    middle = _mean(predictions)
    variance = _mean((predictions - middle) ** 2) + (1e-12 * model.output.scale) ** 2
    # The parts are estimates, whose sum may exceed the whole.
    whole = max(variance, sum(alone.values()) + sum(paired.values()))
    effects = [
        _effect(model, j, curve, share=alone[j] / whole, middle=middle)
        for j, curve in curves.items()
    ]
    names = model.schema.names
    pairs = [
        Interaction((names[j], names[k]), part / whole)
        for (j, k), part in paired.items()
        if part > _FAINTEST * whole
    ]
    effects.sort(key=lambda effect: -effect.share)
    pairs.sort(key=lambda pair: -pair.share)
    return tuple(effects), tuple(pairs[:_MOST_INTERACTIONS])
