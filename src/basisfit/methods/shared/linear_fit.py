"""Fitting the coefficients of a fixed basis, with the penalty that does best on held-out rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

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

Factorise = Callable[[ridge.Design, Ints | None], ridge.Spectrum]

# In deviations of the target. Larger coefficients cancel so far that rounding shows in the ninth
# digit, and an exported model would no longer match.
LARGEST_NORM = 2e5
# More rows would hardly move the best penalty, and each is scored at every penalty.
_VALIDATION_ROWS = 20_000
# Penalties are shares of the largest eigenvalue. This is the least positive one that is tried.
_MIN_RELATIVE_PENALTY = 1e-26
# Three penalties to a decade are enough, since the error is flat near its minimum.
_QUICK_GRID = np.geomspace(ridge.SAFE, 100, 37)
_QUICK_STEPS_PER_DECADE = 3
# The slow factorisation reaches much smaller penalties, and takes two to a decade.
_CAREFUL_GRID = np.geomspace(_MIN_RELATIVE_PENALTY, 100, 57)
# Each fold is a factorisation, so a large table gets fewer.
_FOLDS_OF_MANY_ROWS = 3
# Least squares is easier to check and to report, which is worth this much more squared error.
_LEAST_SQUARES_MARGIN = 1.02
# The slow factorisation is tried if the error still falls to this share over the last decade.
_FALLING_ERROR_RATIO = 0.98
# A step that leaves more than this share of the error is not worth another fit.
_MAX_ERROR_RATIO_PER_STEP = 0.995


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
        """Return the mean squared error of the held-out predictions."""
        return float(self.fit.data[self.rows].error(self.left_out))


class _Stage(NamedTuple):
    """A way to factorise the design, and the relative penalties at which it is accurate."""

    factorise: Factorise
    grid: Floats


@dataclass(frozen=True, eq=False)
class _Path:
    """The held-out results along a rising sequence of penalties.

    `left_out` and `leverage` are (penalties, validation rows).
    """

    spectrum: ridge.Spectrum
    penalties: Floats
    left_out: Floats
    leverage: Floats
    errors: Floats

    @property
    def best(self) -> int:
        """Return the position of the least error, or of least squares if that is about as good."""
        least = int(np.argmin(self.errors))
        is_well_determined = self.spectrum.rows > 2 * len(self.spectrum.right)
        is_as_good = self.errors[0] <= _LEAST_SQUARES_MARGIN * self.errors[least]
        if self.penalties[0] == 0 and is_well_determined and is_as_good:
            return 0
        return least

    @property
    def has_reached_minimum(self) -> bool:
        """Tell whether still smaller penalties would be inadmissible, or of no help."""
        if self.best > 1 or np.isinf(self.errors[0]):
            return True
        decade_above = min(_QUICK_STEPS_PER_DECADE, len(self.errors) - 1)
        return bool(self.errors[self.best] > _FALLING_ERROR_RATIO * self.errors[decade_above])


def _stages(penalty: float | None, favour_least_squares: bool) -> list[_Stage]:
    """Return the stages to try in turn, until one reaches the best penalty."""
    if favour_least_squares:
        return [_Stage(ridge.factorise_carefully, np.r_[0, _QUICK_GRID])]
    careful = _Stage(ridge.factorise_carefully, _CAREFUL_GRID)
    if penalty is not None:
        return [careful]
    return [_Stage(ridge.factorise_quickly, _QUICK_GRID), careful]


def _validation_rows(data: Prepared) -> Ints | None:
    """Return enough rows to choose a penalty by, with their replicates, or None for all rows."""
    if len(data) <= _VALIDATION_ROWS:
        return None
    blocks = data.source.blocks
    draws = generator("held").random(int(blocks.max()) + 1)
    return np.flatnonzero(draws[blocks] < _VALIDATION_ROWS / len(data))


def _without_replicates(
    data: Prepared, residuals: Floats, one_minus_leverage: Floats, rows: Ints | None
) -> tuple[Floats, Floats]:
    """Return each row's prediction and leverage when it is left out with its replicates.

    Both are (penalties, rows).
    """
    chosen = slice(None) if rows is None else rows
    residuals, one_minus_leverage = ridge.leave_out(
        residuals, one_minus_leverage, data.weights[chosen], data.source.blocks[chosen]
    )
    leverage = np.maximum(1 / one_minus_leverage - 1, 0)
    return data.y[chosen] - residuals.T, leverage.T


def _out_of_fold(
    data: Prepared, design: ridge.Design, factorise: Factorise, penalties: Floats, rows: Ints | None
) -> tuple[Floats, Floats]:
    """Return each row's prediction and leverage when its group or its future is held out.

    Both are (penalties, rows). A row that no fold holds out is predicted as NaN.
    """
    scored = np.arange(len(data)) if rows is None else rows
    fold_count = FOLDS if rows is None else _FOLDS_OF_MANY_ROWS
    predicted = np.full((len(penalties), len(scored)), np.nan)
    leverage = np.zeros_like(predicted)
    for train, test in folds(data.source, fold_count, 0):
        places = np.flatnonzero(np.isin(scored, test))
        if len(places) == 0:
            continue
        held_out = scored[places]
        spectrum = factorise(design, train)
        residuals, one_minus_leverage = spectrum.residuals(design, penalties, held_out)
        predicted[:, places] = data.y[held_out] - residuals.T
        leverage[:, places] = (1 - one_minus_leverage.T) / data.weights[held_out]
    return predicted, leverage


def _has_huge_coefficients(spectrum: ridge.Spectrum, mixing: Floats, penalties: Floats) -> Bools:
    solutions = np.array([spectrum.solution(penalty)[0] for penalty in penalties])
    return np.linalg.norm(mixed(solutions, mixing.T), axis=1) > LARGEST_NORM


def _penalty_path(
    data: Prepared,
    design: ridge.Design,
    stage: _Stage,
    *,
    mixing: Floats,
    penalty: float | None,
    rows: Ints | None,
) -> _Path:
    """Score the stage's penalties, or only a given `penalty`, on the validation `rows`."""
    spectrum = stage.factorise(design, None)
    penalties = stage.grid * spectrum.largest if penalty is None else np.array([float(penalty)])
    can_interpolate = len(spectrum.singular) >= len(np.unique(data.source.blocks)) - 1
    if len(mixing) > 0 and can_interpolate:
        # Without any penalty, a fit through every row would seem to know each one held out.
        penalties = np.maximum(penalties, _MIN_RELATIVE_PENALTY * spectrum.largest)

    if data.source.needs_folds:
        left_out, leverage = _out_of_fold(data, design, stage.factorise, penalties, rows)
    else:
        residuals, one_minus_leverage = spectrum.residuals(design, penalties, rows)
        left_out, leverage = _without_replicates(data, residuals, one_minus_leverage, rows)
    validation = data if rows is None else data[rows]
    errors = validation.error(left_out)
    if penalty is None:
        # The largest penalty is always allowed, so that there is one to choose.
        errors[:-1][_has_huge_coefficients(spectrum, mixing, penalties[:-1])] = np.inf
    return _Path(spectrum, penalties, left_out, leverage, errors)


def _fit_at(
    data: Prepared,
    branches: Sequence[Branch],
    spectrum: ridge.Spectrum,
    *,
    mixing: Floats,
    penalty: float,
    tuned: int,
) -> Fit:
    """Return the fit at one penalty, with its posterior and its evidence."""
    count = sum(branch.outputs for branch in branches)
    solution, intercept = spectrum.solution(penalty)
    root = spectrum.posterior_root(penalty)
    has_proper_prior = penalty > 0 or count == 0
    if has_proper_prior:
        # Without a basis, every penalty gives the same evidence.
        evidence = spectrum.log_evidence(penalty or 1.0)
    else:
        evidence = schwarz_evidence(spectrum.unexplained, spectrum.rows, len(spectrum.singular) + 1)
    return Fit(
        data=data,
        function=Function(tuple(branches), mixed(solution, mixing.T), float(intercept)),
        parameters=count + 1 + tuned + data.warps,
        posterior=Posterior(np.column_stack([mixed(root[:, :-1], mixing.T), root[:, -1]])),
        degrees_of_freedom=spectrum.degrees_of_freedom(penalty),
        prior=mixing,
        log_evidence=evidence,
        evidence_is_exact=has_proper_prior,
        settings={"penalty": penalty},
    )


def ridge_of(
    data: Prepared,
    branches: Sequence[Branch],
    prior: Floats | None = None,
    penalty: float | None = None,
    *,
    tuned: int = 0,
    favour_least_squares: bool = False,
) -> Ridge:
    """Return the ridge regression in a basis, with its held-out predictions.

    The coefficients are `prior` times the ones that are penalised, where a vector stands for a
    diagonal matrix. Unless a `penalty` is given, it is chosen on held-out rows. `tuned` other
    numbers, such as length scales, were fitted to the target. They count as parameters, as the
    warps do.
    """
    mixing = np.ones(sum(branch.outputs for branch in branches)) if prior is None else prior
    design = ridge.Design(
        lambda z: mixed(basis(branches, z), mixing), mixing.shape[-1], data.z, data.y, data.weights
    )
    rows = _validation_rows(data)
    for stage in _stages(penalty, favour_least_squares):
        path = _penalty_path(data, design, stage, mixing=mixing, penalty=penalty, rows=rows)
        if path.has_reached_minimum:
            break
    chosen = float(path.penalties[path.best])
    fit = _fit_at(data, branches, path.spectrum, mixing=mixing, penalty=chosen, tuned=tuned)
    return Ridge(
        fit=replace(fit, least_squares=chosen == 0 or penalty == 0),
        rows=np.arange(len(data)) if rows is None else rows,
        left_out=path.left_out[path.best],
        leverage=path.leverage[path.best],
    )


def fit_basis(
    data: Prepared,
    branches: Sequence[Branch],
    prior: Floats | None = None,
    penalty: float | None = None,
    *,
    tuned: int = 0,
) -> Fit:
    """Return the ridge regression in a basis. The arguments are those of `ridge_of`."""
    return ridge_of(data, branches, prior, penalty, tuned=tuned).fit


def with_settings(fit: Fit, **chosen: Any) -> Fit:
    """Return the fit with a record of what the method has chosen, before its other settings."""
    return replace(fit, settings=chosen | fit.settings)


def best_multiple(fit_at: Callable[[float], Ridge], step: float, tries: int) -> tuple[float, Fit]:
    """Return the multiple with the least leave-one-out error, and the fit at it.

    The search walks from 1 by factors of `step`, down or else up, for at most `tries` more fits.
    """
    multiple = 1.0
    best = fit_at(multiple)
    for factor in (1 / step, step):
        while tries > 0:
            tries -= 1
            candidate = fit_at(multiple * factor)
            if candidate.error > _MAX_ERROR_RATIO_PER_STEP * best.error:
                break
            multiple *= factor
            best = candidate
        if multiple != 1:
            break
    return multiple, best.fit
