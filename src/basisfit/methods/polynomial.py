"""Legendre polynomials: the terms of greatest prior variance, under a prior tuned by evidence.

The log prior variance of a term is a level, less several rates. There is a rate for each input
that it involves, a rate for each further power of that input, a rate for the order of its
interaction, and a rate for its squared degree. A vector of rates is in that order.
"""

from dataclasses import replace
from itertools import islice
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta
from msgspec.structs import replace as changed

from basisfit.arrays import Floats, Ints
from basisfit.limits import MAX_BUDGET
from basisfit.methods.shared.linear_fit import fit_basis, with_settings
from basisfit.methods.shared.method import Method, Task
from basisfit.methods.shared.pilot import Pilot
from basisfit.methods.shared.pinning import Penalty
from basisfit.methods.shared.polynomials import highest_powers, legendre_branches, product
from basisfit.model.fit import Fit, Settings
from basisfit.model.function import Branch
from basisfit.model.layers import Product
from basisfit.numerics.linear import ridge
from basisfit.numerics.linear.evidence import tune_variances
from basisfit.numerics.linear.terms import Powers, count_up_to, degree, graded, power_table


class _Effort(NamedTuple):
    """Rounds of picking terms, and steps of tuning in each. More give a slightly better set."""

    rounds: int
    steps: int


_FULL_EFFORT = _Effort(rounds=3, steps=40)
_QUICK_EFFORT = _Effort(rounds=2, steps=15)
# The rates are few, so more rows would hardly move them.
_TUNING_ROWS = 10_000
# An input may be clipped at these places. They are finest near the end of its range, where high
# powers grow fastest.
_CLIPPING_POINTS = np.r_[1, 1 + np.geomspace(1e-3, 1, 40)]
# It is clipped before its terms have grown by this factor.
_MAX_GROWTH_BEYOND_RANGE = 2
# The squared degree counts in these units, so that its rate is of the size of the others.
_SQUARED_DEGREE_UNIT = 20

# Each rate is a parameter and displaces a term. This budget per input pays for two rates in each.
_BUDGET_PER_INPUT_FOR_TWO_RATES = 12
# This budget per input pays for one rate in each.
_BUDGET_PER_INPUT_FOR_ONE_RATE = 3
# This budget pays for the rates of the order and of the squared degree.
_BUDGET_FOR_SHARED_RATES = 30

# Starts are kept moderate, so that the first round shuts out no input and no interaction.
_START_LEVEL_RANGE = (-3, 12)
_START_DECAY_RANGE = (0.05, 4)
_START_ORDER_RATE = 0.3
_START_SQUARED_DEGREE_RATE = 0.02
# The bounds of the level are wide: from noise alone to all but exact rows.
_MIN_LEVEL = -15
_MAX_LEVEL = 40
# A positive rate keeps the terms in order.
_MIN_RATE = 1e-3
# So high a rate switches its terms off.
_MAX_RATE = 25
# A term whose log variance is this far below the largest is already switched off.
_MAX_LOG_VARIANCE_DROP = 80


class PolynomialSettings(Settings, frozen=True):
    """What the user may pin: the total degree, and the penalty."""

    degree: Annotated[int, Meta(ge=0, le=MAX_BUDGET)] | None = None
    penalty: Penalty | None = None


def _of_degree(task: Task, total: int, penalty: float | None) -> Fit:
    """Return the fit of all terms up to a total degree that the inputs' levels can determine."""
    highest = task.data.levels - 1
    count = count_up_to(highest, total)
    task.allow_pinned(count, f"A polynomial of degree {total} in these inputs", MAX_BUDGET)
    terms = list(islice(graded(highest), count - 1))
    fit = fit_basis(task.data, legendre_branches(terms), penalty=penalty)
    return with_settings(fit, degree=total)


def _covariates(terms: list[Powers], inputs: int) -> Floats:
    """Return what each rate multiplies, as (terms, rates)."""
    powers = power_table(terms, inputs)
    is_involved = powers > 0
    further_powers = np.maximum(powers - 1, 0)
    order = np.count_nonzero(is_involved, axis=1)
    squared_degree = powers.sum(axis=1) ** 2 / _SQUARED_DEGREE_UNIT
    return np.column_stack([is_involved, further_powers, order - 1, squared_degree])


def _likeliest_terms(highest: Ints, rates: Floats, count: int) -> list[Powers]:
    """Return the `count` terms that have the greatest prior variance under these rates."""
    entry_rates, power_rates = rates[:-2].reshape(2, -1).tolist()
    order_rate = float(rates[-2])
    squared_degree_rate = float(rates[-1]) / _SQUARED_DEGREE_UNIT

    def cost(term: Powers) -> float:
        by_inputs = sum(entry_rates[j] + power_rates[j] * (power - 1) for j, power in term)
        return by_inputs + order_rate * (len(term) - 1) + squared_degree_rate * degree(term) ** 2

    return list(islice(graded(highest, cost), count))


def _tying_matrix(inputs: int, budget: int) -> Floats:
    """Return the matrix that gives all the rates from as many free ones as the budget pays for."""
    all_free = np.eye(2 * inputs + 2)
    if 1 < inputs <= budget / _BUDGET_PER_INPUT_FOR_TWO_RATES:
        return all_free
    has_rate_per_input = 1 < inputs <= budget / _BUDGET_PER_INPUT_FOR_ONE_RATE
    by_input = np.eye(inputs) if has_rate_per_input else np.ones((inputs, 1))
    tied = np.vstack([by_input, by_input, np.zeros((2, by_input.shape[1]))])
    if budget < _BUDGET_FOR_SHARED_RATES:
        return tied
    # A single input has no interactions, and so needs no rate for their order.
    shared_rates = 2 if inputs > 1 else 1
    return np.hstack([tied, all_free[:, -shared_rates:]])


def _start(pilot: Pilot, tying: Floats) -> Floats:
    """Return the level and the free rates that correspond to the pilot's kernel."""
    # A Gaussian kernel's spectrum falls at about this rate with each power of an input.
    decay = 2 * np.arcsinh(1 / pilot.inverse_scales("gaussian")).clip(*_START_DECAY_RANGE)
    rates = np.r_[decay, decay, _START_ORDER_RATE, _START_SQUARED_DEGREE_RATE]
    free_rates = np.linalg.lstsq(tying, rates)[0]
    level = np.clip(-np.log(pilot.kernels[0].noise), *_START_LEVEL_RANGE)
    return np.r_[level, free_rates]


def _terms_and_prior(
    task: Task, pilot: Pilot, tying: Floats, count: int
) -> tuple[list[Powers], Floats]:
    """Return `count` terms and their prior deviations, by picking terms and tuning in turn."""
    effort = _FULL_EFFORT if task.thorough else _QUICK_EFFORT
    highest = highest_powers(pilot.data)
    rows = pilot.data.sample(_TUNING_ROWS, task.seed)
    point = _start(pilot, tying)
    low = np.r_[_MIN_LEVEL, np.full(tying.shape[1], _MIN_RATE)]
    high = np.r_[_MAX_LEVEL, np.full(tying.shape[1], _MAX_RATE)]
    for _ in range(effort.rounds):
        terms = _likeliest_terms(highest, tying @ point[1:], count)
        design = ridge.Design(product(terms), len(terms), rows.z, rows.y, rows.weights)
        gram = ridge.moments(design)[0]
        by_rates = _covariates(terms, rows.inputs) @ tying
        covariates = np.column_stack([np.ones(len(terms)), -by_rates])
        point = tune_variances(gram, len(rows), covariates, point, low, high, effort.steps)
    drops = by_rates @ point[1:]
    relative_drops = np.minimum(drops - drops.min(), _MAX_LOG_VARIANCE_DROP)
    return terms, np.exp(-relative_drops / 2)


def _with_clipped_inputs(layer: Product, powers: Floats, coefficients: Floats) -> Product:
    """Return the layer with each input clipped beyond its range, before its terms grow large."""
    factors = []
    for factor in layer.factors:
        own_powers = powers[:, factor.input].astype(int)
        squares_by_power = np.bincount(own_powers, coefficients**2)[1:]
        squared_sizes = squares_by_power @ factor(_CLIPPING_POINTS) ** 2
        is_tame = squared_sizes <= _MAX_GROWTH_BEYOND_RANGE**2 * squared_sizes[0]
        factors.append(changed(factor, reach=float(_CLIPPING_POINTS[is_tame][-1])))
    return Product(tuple(factors), layer.terms)


def fit_polynomial(task: Task, settings: PolynomialSettings) -> Fit:
    """Return a penalised polynomial that fills the budget, or that has the user's degree."""
    if settings.degree is not None:
        return _of_degree(task, settings.degree, settings.penalty)
    pilot = task.pilot
    data = pilot.data
    tying = _tying_matrix(data.inputs, task.budget)
    free_rates = tying.shape[1]
    # A single rate is not counted as a parameter, just as a single length scale is not.
    tuned = free_rates if free_rates > 1 else 0
    overhead = 1 + tuned + data.warps
    task.require(overhead + 1, "A polynomial")

    terms, prior = _terms_and_prior(task, pilot, tying, task.budget - overhead)
    layer = product(terms)
    fit = fit_basis(data, [Branch((layer,))], prior, settings.penalty, tuned=tuned)
    layer = _with_clipped_inputs(layer, power_table(terms, data.inputs), fit.function.coefficients)
    fit = replace(fit, function=changed(fit.function, branches=(Branch((layer,)),)))
    return with_settings(fit, highest_degree=max(map(degree, terms)))


POLYNOMIAL = Method(
    "polynomial", "dense", fit_polynomial, PolynomialSettings, basis="polynomials", monotone=True
)
