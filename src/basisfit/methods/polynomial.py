"""Legendre polynomials: the terms of greatest prior variance, under a prior tuned by evidence.

The log prior variance of a term falls by a rate for each input that it involves, a rate for each
further power of that input, and rates for the order of its interaction and its squared degree.
"""

from dataclasses import replace
from itertools import islice
from typing import Annotated

import numpy as np
from msgspec import Meta
from msgspec.structs import replace as changed

from basisfit.arrays import Floats, Ints
from basisfit.limits import MAX_BUDGET
from basisfit.methods.shared.linear_fit import fit_basis, with_settings
from basisfit.methods.shared.method import Method, Task
from basisfit.methods.shared.pinning import Penalty
from basisfit.methods.shared.polynomials import highest_powers, product
from basisfit.model.fit import Fit, Settings
from basisfit.model.function import Branch
from basisfit.model.layers import Product
from basisfit.numerics.linear import ridge
from basisfit.numerics.linear.evidence import tune_variances
from basisfit.numerics.linear.terms import Powers, count_up_to, degree, graded, power_table

# Where an input may be clipped: finest near its range's end, where high powers grow fastest.
_REACHES = np.r_[1, 1 + np.geomspace(1e-3, 1, 40)]
# The rates are few, so more rows would hardly move them.
_ROWS = 10_000
# Rounds of picking terms, and steps of tuning in each: more take longer for a slightly better set.
_ROUNDS, _QUICK_ROUNDS, _STEPS, _QUICK_STEPS = 3, 2, 40, 15
# The squared degree counts in these units, so that its rate is of the size of the others.
_SQUARE_UNIT = 20
# The budget an input that pays for two rates or one, and the budget that pays for shared rates.
# Rates count as parameters, so each displaces a term.
_BUDGET_FOR_TWO_RATES, _BUDGET_FOR_ONE_RATE, _BUDGET_FOR_SHARED_RATES = 12, 3, 30
# Starts are kept moderate, so that the first round shuts out no input and no interaction.
_START_DECAYS, _START_LEVELS, _START_ORDER_RATE, _START_SQUARE_RATE = (0.05, 4), (-3, 12), 0.3, 0.02
# Wide bounds on the log variance and the rates. A positive rate keeps the terms in order.
_LEAST_LEVEL, _MOST_LEVEL, _LEAST_RATE, _MOST_RATE = -15, 40, 1e-3, 25


class PolynomialSettings(Settings, frozen=True):
    degree: Annotated[int, Meta(ge=0, le=MAX_BUDGET)] | None = None
    penalty: Penalty | None = None


def _of_degree(task: Task, total: int, penalty: float | None) -> Fit:
    highest = task.data.levels - 1
    count = count_up_to(highest, total)
    task.allow_pinned(count, f"A polynomial of degree {total} in these inputs", MAX_BUDGET)
    terms = list(islice(graded(highest), count - 1))
    fit = fit_basis(task.data, [Branch((product(terms),))] if terms else [], penalty=penalty)
    return with_settings(fit, degree=total)


def _covariates(terms: list[Powers], inputs: int) -> Floats:
    """What each rate multiplies, as (terms, 2 inputs + 2)."""
    powers = power_table(terms, inputs)
    order, total = (powers > 0).sum(axis=1), powers.sum(axis=1)
    return np.column_stack(
        [powers > 0, np.maximum(powers - 1, 0), order - 1, total**2 / _SQUARE_UNIT]
    )


def _likeliest(highest: Ints, rates: Floats, count: int) -> list[Powers]:
    entry, further = rates[:-2].reshape(2, -1).tolist()
    per_order, per_square = float(rates[-2]), float(rates[-1]) / _SQUARE_UNIT

    def cost(term: Powers) -> float:
        own = sum(entry[j] + further[j] * (power - 1) for j, power in term)
        return own + per_order * (len(term) - 1) + per_square * degree(term) ** 2

    return list(islice(graded(highest, cost), count))


def _tying(inputs: int, budget: int) -> Floats:
    """How the rates follow from fewer free ones, where the budget cannot pay for them all."""
    if 1 < inputs <= budget / _BUDGET_FOR_TWO_RATES:
        return np.eye(2 * inputs + 2)
    each = np.eye(inputs) if 1 < inputs <= budget / _BUDGET_FOR_ONE_RATE else np.ones((inputs, 1))
    tied = np.vstack([each, each, np.zeros((2, each.shape[1]))])
    shared = np.eye(2 * inputs + 2)[:, -2 if inputs > 1 else -1 :]
    return np.hstack([tied, shared]) if budget >= _BUDGET_FOR_SHARED_RATES else tied


def _with_clipped_inputs(layer: Product, powers: Floats, coefficients: Floats) -> Product:
    """Each input is followed beyond its range only until its terms have doubled in size."""
    factors = []
    for factor in layer.factors:
        own = powers[:, factor.input].astype(int)
        sizes = np.bincount(own, coefficients**2)[1:] @ factor(_REACHES) ** 2
        factors.append(changed(factor, reach=float(_REACHES[sizes <= 4 * sizes[0]][-1])))
    return Product(tuple(factors), layer.terms)


def fit_polynomial(task: Task, settings: PolynomialSettings) -> Fit:
    if settings.degree is not None:
        return _of_degree(task, settings.degree, settings.penalty)
    pilot = task.pilot
    data, highest = pilot.data, highest_powers(pilot.data)
    tying = _tying(data.inputs, task.budget)
    tuned = tying.shape[1] if tying.shape[1] > 1 else 0
    count = task.budget - 1 - tuned - data.warps
    task.require(task.budget - count + 1, "A polynomial")
    # A Gaussian kernel's spectrum falls at about this rate with each power of an input.
    decay = 2 * np.arcsinh(1 / pilot.inverse_scales("gaussian")).clip(*_START_DECAYS)
    free = np.linalg.lstsq(tying, np.r_[decay, decay, _START_ORDER_RATE, _START_SQUARE_RATE])[0]
    point = np.r_[np.clip(-np.log(pilot.kernels[0].noise), *_START_LEVELS), free]
    low = np.r_[_LEAST_LEVEL, np.full(len(free), _LEAST_RATE)]
    high = np.r_[_MOST_LEVEL, np.full(len(free), _MOST_RATE)]
    rows = data.sample(_ROWS, task.seed)
    for _ in range(_ROUNDS if task.thorough else _QUICK_ROUNDS):
        terms = _likeliest(highest, tying @ point[1:], count)
        layer, covariates = product(terms), _covariates(terms, data.inputs) @ tying
        gram = ridge.moments(ridge.Design(layer, len(terms), rows.z, rows.y, rows.weights))[0]
        signed = np.column_stack([np.ones(len(terms)), -covariates])
        steps = _STEPS if task.thorough else _QUICK_STEPS
        point = tune_variances(gram, len(rows), signed, point, low, high, steps)
    exponents = covariates @ point[1:]
    prior = np.exp(-np.minimum(exponents - exponents.min(), 80) / 2)
    fit = fit_basis(data, [Branch((layer,))], prior, settings.penalty, tuned=tuned)
    layer = _with_clipped_inputs(layer, power_table(terms, data.inputs), fit.function.coefficients)
    fit = replace(fit, function=changed(fit.function, branches=(Branch((layer,)),)))
    return with_settings(fit, highest_degree=max(map(degree, terms)))


POLYNOMIAL = Method(
    "polynomial", "dense", fit_polynomial, PolynomialSettings, "polynomials", monotone=True
)
