"""Tuning a linear basis by the gradient of its marginal likelihood.

Each cost is minus the log evidence, up to a constant, with the noise variance at its best value.
"""

from collections.abc import Callable

import numpy as np

from basisfit.arrays import Floats
from basisfit.numerics.linear import cholesky

Cost = Callable[[Floats], tuple[float, Floats]]
# The cost of a point where the evidence cannot be computed. L-BFGS needs a finite one.
REFUSED = 1e30
# The part of the target's variance that a Gram matrix can still tell from rounding.
_ROUNDING_SHARE = 1e-12
# A cost is capped this far above the best, so that one wild point does not stall a line search.
_MAX_EXCESS_COST = 1e4
# Short line searches save evaluations, and a long memory costs little beside one of them.
_LINE_SEARCH_STEPS = 6
_LBFGS_MEMORY = 30
# A search ends once this many iterations gain so little log evidence: more would change no choice.
_PLATEAU_ITERATIONS = 3
_PLATEAU_GAIN = 0.1
# On more than a few rows steps are dear, and must gain this much for each row. That is about the
# share by which the RMSE falls.
_PLATEAU_GAIN_PER_ROW = 0.003
_FEW_ROWS = 100
# The prior deviation of a rate about its start: it holds only those that the rows leave open.
_RATE_DEVIATION = 5


def minimise(cost: Cost, start: Floats, low: Floats, high: Floats, steps: int, rows: int) -> Floats:
    """Return the best point within the bounds that L-BFGS finds in about `steps` evaluations.

    The cost is that of so many `rows`.
    """
    from scipy.optimize import minimize

    best_value = REFUSED
    best = np.clip(start, low, high)
    scale = None

    def scaled(point: Floats) -> tuple[float, Floats]:
        nonlocal best_value, best, scale
        value, gradient = cost(point)
        if value < best_value:
            best_value = value
            best = point.copy()
        # With bounds, the first step is the gradient itself: keep it to a unit or so.
        if scale is None:
            scale = max(float(np.abs(gradient).max(initial=0)), 1.0)
        return min(value, best_value + _MAX_EXCESS_COST) / scale, gradient / scale

    options = {"maxfun": steps, "maxiter": steps, "ftol": 0, "gtol": 0}
    options |= {"maxls": _LINE_SEARCH_STEPS, "maxcor": _LBFGS_MEMORY}
    history: list[float] = []
    least_gain = _PLATEAU_GAIN if rows <= _FEW_ROWS else _PLATEAU_GAIN_PER_ROW * rows

    def stop_on_plateau(_: Floats) -> None:
        history.append(best_value)
        if len(history) <= _PLATEAU_ITERATIONS:
            return
        if history[-1 - _PLATEAU_ITERATIONS] - best_value < least_gain:
            raise StopIteration

    bounds = np.column_stack([low, high])
    minimize(scaled, best, jac=True, bounds=bounds, options=options, callback=stop_on_plateau)
    return best


def variance_cost(gram: Floats, rows: int, log_variances: Floats) -> tuple[float, Floats]:
    """Return the cost of a prior variance for each coefficient, and its gradient.

    Variances are in units of the noise's. `gram` is the centred Gram matrix of [features, target].
    """
    deviations = np.exp(np.clip(log_variances, -60, 40) / 2)
    system = gram[:-1, :-1] * np.outer(deviations, deviations)
    system[np.diag_indices_from(system)] += 1
    lower = cholesky.factor(system)
    if lower is None:
        return REFUSED, np.zeros(len(deviations))
    against = gram[-1, :-1] * deviations
    solution = cholesky.solve(lower, against)
    squares = max(gram[-1, -1] - against @ solution, 0) + _ROUNDING_SHARE * gram[-1, -1] + 1e-300
    root = cholesky.inverse_root(lower)
    determined = 1 - np.einsum("ij,ij->j", root, root)
    value = (rows - 1) * np.log(squares) + cholesky.log_determinant(lower)
    return value / 2, (determined - (rows - 1) * solution**2 / squares) / 2


def tune_variances(
    gram: Floats,
    rows: int,
    covariates: Floats,
    start: Floats,
    low: Floats,
    high: Floats,
    steps: int,
) -> Floats:
    """Return the best rates near `start`, where log prior variances are `covariates @ rates`."""
    # The search runs in units of the root mean square of each covariate, where that is not zero.
    nonzero_counts = np.maximum(np.count_nonzero(covariates, axis=0), 1)
    units = np.sqrt(np.maximum((covariates**2).sum(axis=0) / nonzero_counts, 1))

    def cost(point: Floats) -> tuple[float, Floats]:
        rates = point / units
        value, gradient = variance_cost(gram, rows, covariates @ rates)
        away = (rates - start) / _RATE_DEVIATION
        return value + away @ away / 2, (covariates.T @ gradient + away / _RATE_DEVIATION) / units

    return minimise(cost, start * units, low * units, high * units, steps, rows) / units


def feature_cost(features: Floats, y: Floats, weights: Floats) -> tuple[float, Floats]:
    """Return the cost and its gradient by the features, under a prior as wide as the noise."""
    root_weights = np.sqrt(weights)
    x = (features - weights @ features / weights.sum()) * root_weights[:, None]
    y = (y - weights @ y / weights.sum()) * root_weights
    system = x.T @ x
    system[np.diag_indices_from(system)] += 1
    lower = cholesky.factor(system)
    if lower is None:
        return REFUSED, np.zeros_like(features)
    solution = cholesky.solve(lower, y @ x)
    residuals = y - x @ solution
    squares = residuals @ residuals + solution @ solution + 1e-300
    gradient = x @ cholesky.inverse(lower)
    gradient -= np.outer(residuals, solution * ((len(y) - 1) / squares))
    gradient *= root_weights[:, None]
    return ((len(y) - 1) * np.log(squares) + cholesky.log_determinant(lower)) / 2, gradient


def schwarz_evidence(squares: float, rows: int, parameters: int) -> float:
    """Return minus half the BIC, which stands in for the log evidence without a proper prior."""
    variance = max(squares / rows, 1e-300)
    return float(-((rows - 1) * (np.log(2 * np.pi * variance) + 1) + parameters * np.log(rows)) / 2)
