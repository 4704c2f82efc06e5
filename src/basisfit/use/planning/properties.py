"""What a design can estimate, what it confuses, and how small an effect it can detect."""

from itertools import combinations

import numpy as np
from scipy.optimize import brentq
from scipy.special import nctdtr, stdtrit

from basisfit.arrays import Floats
from basisfit.plain import Plain
from basisfit.use.planning.request import Layout, Request
from basisfit.use.planning.terms import (
    MODELS,
    Polynomial,
    independent_columns,
    term_name,
    terms_of,
)

# The usual level of a test, and the usual chance of detection that counts as likely.
SIGNIFICANCE = 0.05
POWER = 0.8
# Two terms are the same column if their correlation is 1 but for rounding.
_ALIASED = 1 - 1e-6
# With fewer spare runs than this, a screening judges the noise from the small effects too.
FEW_SPARE_RUNS = 3
# Lenth (1989) then counts one degree of freedom for every so many effects.
_EFFECTS_PER_DOF = 3
# No noncentrality beyond this is needed, even with one degree of freedom.
_LARGEST_NONCENTRALITY = 1e3


class Properties(Plain, frozen=True):
    """What is known of a design before it is run.

    `model` is the largest that it can estimate, if any. `detectable_effects` has, for each factor,
    the change of the response from its low end to its high end, or between two of its categories,
    that is likely to be detected, in deviations of the noise. `partial_aliasing` is the largest
    correlation of a main effect with a second-order term that is not in the model. The factors
    `without_curvature` are ranges that are run at only two levels.
    """

    model: str | None
    terms: tuple[str, ...]
    residual_dof: int
    pure_error_dof: int
    aliases: tuple[tuple[str, ...], ...]
    partial_aliasing: float
    without_curvature: tuple[str, ...]
    d_efficiency: float | None
    detectable_effects: dict[str, float]


def can_estimate(request: Request, model: str, points: Floats) -> bool:
    """Tell whether runs at these points determine every coefficient of a model."""
    polynomial = request.polynomial(model)
    if len(polynomial) > len(points):
        return False
    return len(independent_columns(polynomial.columns(points))) == len(polynomial)


def _correlations(polynomial: Polynomial, points: Floats) -> Floats:
    """Return the sizes of the correlations between the columns. A constant one has none."""
    columns = polynomial.columns(points)
    columns -= columns.mean(axis=0)
    columns /= np.linalg.norm(columns, axis=0) + 1e-9
    return np.abs(columns.T @ columns)


def _aliasing(
    request: Request, model: Polynomial, points: Floats
) -> tuple[tuple[tuple[str, ...], ...], float]:
    """Return the sets of terms that are the same column, and the largest partial aliasing."""
    factors = request.factors
    quadratic = Polynomial.of(factors, terms_of(factors, "quadratic"))
    if request.has_equation:
        # The equation ties terms together in any design, so that is no fault of this one.
        return (), 0.0
    correlations = _correlations(quadratic, points)
    owners = quadratic.owners
    alike = {tuple(np.flatnonzero(row > _ALIASED)) for row in correlations}
    sets = [dict.fromkeys(term_name(factors, owners[i]) for i in same) for same in sorted(alike)]
    is_main = [len(term) == 1 for term in owners]
    is_omitted = [len(term) == 2 and term not in model.terms for term in owners]
    between = correlations[np.ix_(is_main, is_omitted)]
    partial = between[between <= _ALIASED].max(initial=0)
    return tuple(tuple(names) for names in sets if len(names) > 1), round(float(partial), 3)


def _noncentrality(dof: float) -> float:
    """Return how many standard errors an effect must measure to be detected with `POWER`."""
    critical = stdtrit(dof, 1 - SIGNIFICANCE / 2)

    def excess_power(noncentrality: float) -> float:
        return 1 - np.nan_to_num(nctdtr(dof, noncentrality, critical)) - POWER

    return float(brentq(excess_power, 0, _LARGEST_NONCENTRALITY))


def _contrasts(request: Request, model: Polynomial, points: Floats, position: int) -> Floats:
    """Return the combinations of coefficients that are a factor's effects, one in each row."""
    factor = request.factors[position]
    if request.limits.conditions:
        # The factor may not be free to change alone, so the runs at its extremes are compared.
        values = points[:, position]
        levels = np.unique(values) if factor.is_category else [values.min(), values.max()]
        rows = [model.columns(points[values == level]).mean(axis=0) for level in levels]
    else:
        own = np.array([term == (position,) for term in model.owners])
        ends = np.array([factor.axis.low, factor.axis.high])
        coded = factor.coded(np.arange(factor.level_count) if factor.is_category else ends)
        rows = list(coded[:, : own.sum()] @ np.eye(len(model))[own])
    return np.array([second - first for first, second in combinations(rows, 2)])


def _detectable_effects(request: Request, model: Polynomial, points: Floats) -> dict[str, float]:
    rows = model.columns(points)
    covariance = np.linalg.inv(rows.T @ rows)
    dof: float = len(points) - len(model)
    is_screening = all(len(term) == 1 for term in model.terms)
    if is_screening or dof == 0:
        from_small_effects = min((len(points) - 1) / _EFFECTS_PER_DOF, FEW_SPARE_RUNS)
        dof = max(dof, from_small_effects, 1)
    errors_needed = _noncentrality(dof)
    effects = {}
    for position, factor in enumerate(request.factors):
        contrasts = _contrasts(request, model, points, position)
        variance = ((contrasts @ covariance) * contrasts).sum(axis=1).max(initial=0)
        if variance > 0:
            effects[factor.name] = float(errors_needed * np.sqrt(variance))
    return effects


def _model_of(request: Request, layout: Layout, points: Floats) -> str | None:
    """Return the largest model that the design can estimate."""
    names = [name for name in MODELS if can_estimate(request, name, points)]
    if layout.model in names:
        names = names[: names.index(layout.model) + 1]
    if request.has_equation:
        # A mixture's interactions imply its squares, so of two equal models the later one is meant.
        names.reverse()
    return max(names, key=lambda name: len(request.polynomial(name)), default=None)


def properties_of(request: Request, layout: Layout, points: Floats) -> Properties:
    """Return the properties of a layout whose runs were rounded to these points."""
    name = _model_of(request, layout, points)
    model = request.polynomial(name) if name else Polynomial.of(request.factors, [])
    aliases, partial_aliasing = _aliasing(request, model, points)
    efficiency = None
    if name and not request.has_equation:
        rows = model.columns(points)
        efficiency = float(np.exp(np.linalg.slogdet(rows.T @ rows / len(rows))[1] / len(model)))
    return Properties(
        model=name,
        terms=tuple(term_name(request.factors, term) for term in model.terms),
        residual_dof=len(points) - len(model),
        pure_error_dof=len(points) - len(np.unique(points, axis=0)),
        aliases=aliases,
        partial_aliasing=partial_aliasing,
        without_curvature=tuple(
            factor.name
            for factor, values in zip(request.factors, points.T, strict=True)
            if not factor.is_listed and factor.level_count > len(np.unique(values)) == 2
        ),
        d_efficiency=efficiency,
        detectable_effects=_detectable_effects(request, model, points) if name else {},
    )
