"""Fitting the coefficients of a fixed basis, with the penalty that does best on held-out rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.data.prepared import Prepared
from basisfit.data.splits import FOLDS, folds
from basisfit.model.fit import Fit, mixed
from basisfit.model.function import Branch, Function, basis
from basisfit.model.uncertainty import Posterior
from basisfit.numerics.linear import ridge
from basisfit.numerics.linear.evidence import schwarz_evidence
from basisfit.seeds import generator

# In deviations of the target. Larger coefficients cancel so far that rounding shows in the ninth
# digit, and an exported model would no longer match.
LARGEST_NORM = 2e5
# More rows would hardly move the best penalty, and each is scored at every penalty.
_VALIDATION_ROWS = 20_000
# Shares of the largest eigenvalue, three and two to a decade: the error is flat near its least.
_QUICK_GRID = np.geomspace(ridge.SAFE, 100, 37)
_CAREFUL_GRID = np.geomspace(1e-26, 100, 57)
Factorise = Callable[[ridge.Design, Ints | None], ridge.Spectrum]
# Each fold is a factorisation, so a large table gets fewer.
_FOLDS_OF_MANY_ROWS = 3
# Least squares is easier to check and to report, which is worth this much more squared error.
_LEAST_SQUARES_MARGIN = 1.02
# The slow factorisation is tried if the error still falls to this share over the last decade.
_STILL_FALLING = 0.98
# A step that leaves more than this share of the error is not worth another fit.
_WORTH_A_STEP = 0.995


@dataclass(frozen=True, eq=False)
class Ridge:
    """A fit, and the leave-one-out figures that chose its penalty. They serve tuning only.

    `left_out` predicts the `rows`, each of which had that `leverage` while it was left out.
    """

    fit: Fit
    rows: Ints
    left_out: Floats
    leverage: Floats

    @property
    def error(self) -> float:
        return float(self.fit.data[self.rows].error(self.left_out))


def _validation_rows(data: Prepared) -> Ints | None:
    """Enough rows to choose a penalty by, or None for all."""
    if len(data) <= _VALIDATION_ROWS:
        return None
    blocks = data.source.blocks
    return np.flatnonzero(
        generator("held").random(int(blocks.max()) + 1)[blocks] < _VALIDATION_ROWS / len(data)
    )


def _left_out(
    data: Prepared, residuals: Floats, one_minus_leverage: Floats, rows: Ints | None
) -> tuple[Floats, Floats]:
    """Predictions and leverages, (candidates, rows), of each row with its replicates left out."""
    chosen = slice(None) if rows is None else rows
    weights, blocks = data.weights[chosen], data.source.blocks[chosen]
    residuals, one_minus_leverage = ridge.leave_out(residuals, one_minus_leverage, weights, blocks)
    return data.y[chosen] - residuals.T, np.maximum(1 / one_minus_leverage - 1, 0).T


def _by_folds(
    data: Prepared, design: ridge.Design, factorise: Factorise, penalties: Floats, rows: Ints | None
) -> tuple[Floats, Floats]:
    """Like `_left_out`, where whole groups or the future must be held out."""
    scored = np.arange(len(data)) if rows is None else rows
    out_of_fold = np.full((len(penalties), len(scored)), np.nan)
    leverage = np.zeros_like(out_of_fold)
    for train, test in folds(data.source, FOLDS if rows is None else _FOLDS_OF_MANY_ROWS, 0):
        places = np.flatnonzero(np.isin(scored, test))
        if len(places):
            residuals, one_minus_leverage = factorise(design, train).residuals(
                design, penalties, scored[places]
            )
            out_of_fold[:, places] = data.y[scored[places]] - residuals.T
            leverage[:, places] = (1 - one_minus_leverage.T) / data.weights[scored[places]]
    return out_of_fold, leverage


def _least_squares_if_as_good(errors: Floats, penalties: Floats, spectrum: ridge.Spectrum) -> int:
    best = int(np.argmin(errors))
    determined = spectrum.rows > 2 * len(spectrum.right)
    as_good = errors[0] <= _LEAST_SQUARES_MARGIN * errors[best]
    return 0 if penalties[0] == 0 and determined and as_good else best


def _too_large(spectrum: ridge.Spectrum, mixing: Floats, penalties: Floats) -> Bools:
    solutions = np.array([spectrum.solution(penalty)[0] for penalty in penalties])
    return np.linalg.norm(mixed(solutions, mixing.T), axis=1) > LARGEST_NORM


def ridge_of(
    data: Prepared,
    branches: Sequence[Branch],
    prior: Floats | None = None,
    penalty: float | None = None,
    *,
    tuned: int = 0,
    favour_least_squares: bool = False,
) -> Ridge:
    """Ridge regression in the basis, whose coefficients are `prior` @ (penalised ones).

    `tuned` other numbers, such as length scales, were fitted to the target. They count as
    parameters, as the warps do.
    """
    count = sum(branch.outputs for branch in branches)
    mixing = np.ones(count) if prior is None else prior
    design = ridge.Design(
        lambda z: mixed(basis(branches, z), mixing), mixing.shape[-1], data.z, data.y, data.weights
    )
    rows = _validation_rows(data)
    validation = data if rows is None else data[rows]
    stages: list[tuple[Factorise, Floats]] = [(ridge.factorise_carefully, _CAREFUL_GRID)]
    if favour_least_squares:
        stages = [(ridge.factorise_carefully, np.r_[0, _QUICK_GRID])]
    elif penalty is None:
        stages.insert(0, (ridge.factorise_quickly, _QUICK_GRID))
    for factorise, grid in stages:
        spectrum = factorise(design, None)
        penalties = grid * spectrum.largest if penalty is None else np.array([float(penalty)])
        if count and len(spectrum.singular) >= len(np.unique(data.source.blocks)) - 1:
            # Without any penalty, a fit through every row would seem to know each one held out.
            penalties = np.maximum(penalties, 1e-26 * spectrum.largest)
        if data.source.needs_folds:
            out_of_fold, leverage = _by_folds(data, design, factorise, penalties, rows)
        else:
            residuals, one_minus_leverage = spectrum.residuals(design, penalties, rows)
            out_of_fold, leverage = _left_out(data, residuals, one_minus_leverage, rows)
        errors = validation.error(out_of_fold)
        if penalty is None:
            errors[:-1][_too_large(spectrum, mixing, penalties[:-1])] = np.inf
        best = _least_squares_if_as_good(errors, penalties, spectrum)
        if (
            best > 1
            or np.isinf(errors[0])
            or errors[best] > _STILL_FALLING * errors[min(3, len(errors) - 1)]
        ):
            break
    chosen = float(penalties[best])
    solution, intercept = spectrum.solution(chosen)
    root = spectrum.posterior_root(chosen)
    proper = chosen > 0 or count == 0
    fit = Fit(
        data,
        Function(tuple(branches), mixed(solution, mixing.T), float(intercept)),
        count + 1 + tuned + data.warps,
        Posterior(np.column_stack([mixed(root[:, :-1], mixing.T), root[:, -1]])),
        spectrum.degrees_of_freedom(chosen),
        mixing,
        spectrum.log_evidence(chosen or 1.0) if proper else _schwarz(spectrum),
        evidence_is_exact=proper,
        settings={"penalty": chosen},
        least_squares=chosen == 0 or penalty == 0,
    )
    return Ridge(
        fit, np.arange(len(data)) if rows is None else rows, out_of_fold[best], leverage[best]
    )


def fit_basis(
    data: Prepared,
    branches: Sequence[Branch],
    prior: Floats | None = None,
    penalty: float | None = None,
    *,
    tuned: int = 0,
) -> Fit:
    """The fit of `ridge_of`."""
    return ridge_of(data, branches, prior, penalty, tuned=tuned).fit


def _schwarz(spectrum: ridge.Spectrum) -> float:
    return schwarz_evidence(spectrum.unexplained, spectrum.rows, len(spectrum.singular) + 1)


def with_settings(fit: Fit, **chosen: Any) -> Fit:
    return replace(fit, settings=chosen | fit.settings)


def best_multiple(fit_at: Callable[[float], Ridge], step: float, tries: int) -> tuple[float, Fit]:
    """Walk from 1 by factors of `step`, down or else up, while the leave-one-out error falls."""
    best, found = 1.0, fit_at(1.0)
    for factor in (1 / step, step):
        while tries > 0:
            tries -= 1
            other = fit_at(best * factor)
            if other.error > _WORTH_A_STEP * found.error:
                break
            best, found = best * factor, other
        if best != 1:
            break
    return best, found.fit
