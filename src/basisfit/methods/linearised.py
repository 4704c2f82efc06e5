"""Inference for a function whose inner numbers were fitted: treat it as linear in all of them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from basisfit.arrays import Floats, chunks
from basisfit.data.prepared import Prepared
from basisfit.data.splits import folds
from basisfit.methods.base import Fit, mixed
from basisfit.methods.linear_fit import left_out, rows_to_hold, schwarz_evidence, spread_over
from basisfit.model.function import Function
from basisfit.model.uncertainty import Posterior
from basisfit.solve import cholesky

_ROWS = 40_000
_SEARCH_FOLDS = 8


def linearised(
    data: Prepared, function: Function, free: Floats, penalty: Floats | None = None
) -> Fit:
    """The Laplace posterior, and leave-one-out residuals to first order.

    `free` maps the tangent features to the parameters that were fitted. With a `penalty` on each
    the evidence is Laplace's; without, it is Schwarz's.
    """
    count, rows = free.shape[-1], data.sample(_ROWS, 0)
    curvature, squares = np.zeros((count, count)), 0.0
    for part in chunks(len(rows), function.tangent_size):
        z, weights = rows.z[part], rows.weights[part] * (len(data) / len(rows))
        tangent = mixed(function.tangent(z), free) * np.sqrt(weights)[:, None]
        curvature += tangent.T @ tangent
        squares += float(weights @ (function(z) - rows.y[part]) ** 2)
    ridge = 1e-13 * np.diagonal(curvature).mean() if penalty is None else penalty
    lower = cholesky.factor_with_jitter(curvature + np.diag(ridge * np.ones(count)))
    root = cholesky.inverse_root(lower)
    posterior = Posterior(mixed(root, free.T))
    chosen = rows_to_hold(data)
    judged = data if chosen is None else data[chosen]
    parts = chunks(len(judged), function.tangent_size)
    leverage = np.concatenate([posterior.leverage(function.tangent(judged.z[p])) for p in parts])
    slack = np.maximum(1 - leverage * data.weights[slice(None) if chosen is None else chosen], 1e-8)
    held, leverages = left_out(
        data, (judged.y - function(judged.z))[:, None], slack[:, None], chosen
    )
    evidence = schwarz_evidence(squares, len(data), count if penalty is None else 0)
    if penalty is not None:
        evidence -= (cholesky.log_determinant(lower) - np.log(penalty).sum()) / 2
    return Fit(
        data,
        function,
        count + data.bends,
        spread_over(data, chosen, held[0]),
        spread_over(data, chosen, leverages[0]),
        posterior,
        count - float(np.sum(root**2 * ridge)),
        free,
        evidence,
    )


def _judged_by_folds(
    data: Prepared, budget: int, select: Callable[[Prepared, int], Fit], fit: Fit
) -> Fit:
    """Leaving a row out of a long search's outcome flatters it, so the search is repeated."""
    if fit.parameters < max(len(data) / 22, 8):
        return fit
    held, leverage = np.empty((2, len(data)))
    for train, test in folds(data.source, _SEARCH_FOLDS, 0):
        part = select(data[train], budget)
        held[test] = part.function(data.z[test])
        leverage[test] = part.posterior.leverage(part.function.tangent(data.z[test]))
    return replace(fit, held=held, held_leverage=leverage)


def sized_by_folds(data: Prepared, budget: int, select: Callable[[Prepared, int], Fit]) -> Fit:
    """`select` with the budget; or, for grouped or ordered rows, the size that folds prefer.

    An information criterion takes rows to be independent, so there it would choose too much.
    """
    fit = select(data, budget)
    if not data.source.needs_folds:
        return _judged_by_folds(data, budget, select, fit)
    places = data.sample_positions(20_000, 0)
    rows = data[places]
    splits, tried, size = folds(rows.source, 3, 0), [], fit.parameters
    while size >= 1:
        held = np.full(len(data), np.nan)
        for train, test in splits:
            held[places[test]] = select(rows[train], size).function(rows.z[test])
        tried.append((float(data.error(held)), size, held))
        size = size * 2 // 5
    _, size, held = min(tried, key=lambda entry: entry[:2])
    fit = fit if size == fit.parameters else select(data, size)
    return replace(fit, held=held, held_leverage=np.zeros(len(data)))
