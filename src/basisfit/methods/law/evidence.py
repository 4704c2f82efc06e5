"""The evidence that rows give for a fitted curve: its marginal likelihood, valid for few rows.

The curve is linearised in its constants, which are then integrated out together with the size of
the noise. Each constant so costs the logarithm of how finely the rows pin it down.

Real laws are only nearly true, and real tables have slips. So the evidence also sums over a smooth
misfit of any size (Kennedy and O'Hagan, 2001), and over one row being wrong. A longer law then
gains little by absorbing a misfit, however precisely the rows show it.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats, squared_distances
from basisfit.data.dataset import Dataset
from basisfit.data.likelihood import AnyLikelihood
from basisfit.data.noise_choice import log_odds_against
from basisfit.methods.law.curve import RowLoss

# A misfit of up to this share of the target's deviation is usual for a law that a field accepts.
USUAL_MISFIT = 0.015
# The prior odds against a larger one grow as this power of its size.
_MISFIT_TAIL = 4.0
# The variances of the misfit that are tried, over that of the noise. The first is an exact law.
_MISFIT_RATIOS = np.r_[0, np.geomspace(0.3, 3e6, 15)]
# Half of all laws are taken to be exact, and any one size of misfit has about this prior chance.
_LOG_CHANCES = np.log(np.where(_MISFIT_RATIOS == 0, 0.5, 0.1))
# The misfit is a Matérn process whose length is this share of the rows, in each input's ranks.
_MISFIT_LENGTH = 0.4
# The rows show a misfit if they favour it by this many nats.
_NATS_FOR_A_MISFIT = 3.0
# Residuals under this share of the target's deviation are the solver's own, and count as equal.
_ROUNDING = 1e-6
# With fewer rows, none can be told to be wrong.
_FEWEST_ROWS_FOR_A_SLIP = 10
# The nats against a table having a wrong row, beside those of saying which it is and by how much.
_NATS_AGAINST_A_SLIP = 2.0
# A row is examined as a slip if it lies this many deviations from the fit to the others,
_SLIP_DEVIATIONS = 4.0
# and has less leverage than this, so that the others can say what it should be.
_MOST_LEVERAGE = 0.5
# The prior of each constant after the second is narrower by this factor. Such a constant refines a
# curve, as an offset or a Hill coefficient does, and seldom moves it by its whole height.
_NARROWER_PRIOR = 3.0
_MAIN_CONSTANTS = 2
# Yet each such constant costs at least this many nats.
_LEAST_NATS_PER_CONSTANT = 2.0
# Whole numbers are taken for counts only if they scatter at most about this much more than counts.
_USUAL_DISPERSION = 2.0


class Evidence(NamedTuple):
    """What the rows say of one curve under one kind of noise.

    Attributes
    ----------
    log
        The log marginal likelihood, less a constant that depends on the rows alone.
    misfit_share
        The share of the squared residuals that is a smooth misfit, and not noise.
    nats_for_misfit
        The log of the Bayes factor for there being a misfit at all.
    """

    log: float
    misfit_share: float
    nats_for_misfit: float

    @property
    def shows_misfit(self) -> bool:
        """Whether the rows depart from the curve by more than their noise."""
        return self.nats_for_misfit >= _NATS_FOR_A_MISFIT


def _misfit_covariance(inputs: list[Floats]) -> Floats:
    """Return the covariance of a smooth misfit at the rows. Replicates share it."""
    ranks = np.column_stack([np.unique(values, return_inverse=True)[1] for values in inputs])
    places = ranks / np.maximum(ranks.max(axis=0), 1) / _MISFIT_LENGTH
    distances = np.sqrt(3 * np.maximum(squared_distances(places, places), 0) / len(inputs))
    covariance = (1 + distances) * np.exp(-distances)
    return covariance / max(1 - covariance.mean(), 0.1)


def last_digit(y: Floats) -> float:
    """Return the unit of the last digit to which the target was written, or 0 if it is too fine."""
    largest = np.floor(np.log10(np.abs(y).max()))
    for unit in 10.0 ** np.arange(largest, largest - 7, -1):
        if np.allclose(y / unit, np.rint(y / unit), rtol=0, atol=1e-6):
            return float(unit)
    return 0.0


def _nats_for_small_values(basis: Floats, deviations: Floats) -> float:
    """Return the further cost of constants that, like an offset, act most where the noise is least.

    A prior may be as wide as the target in its own units, or in units of the noise. For these
    constants the two differ, and this is half of the difference.
    """
    if basis.shape[1] <= _MAIN_CONSTANTS or not np.ptp(deviations):
        return 0.0
    sizes = np.linalg.svd(basis * deviations[:, None], compute_uv=False)
    return float(np.log(sizes[_MAIN_CONSTANTS - 1] / sizes[_MAIN_CONSTANTS:]).sum() / 2)


class _Scale(NamedTuple):
    """The target's variance and the least noise in units of the residuals, and their Jacobian."""

    loss: RowLoss
    variance: float
    least_noise: float
    log_jacobian: float


class Scorer:
    """Works out the evidence for curves through some rows, whose numeric `inputs` are given."""

    def __init__(self, rows: Dataset, inputs: list[Floats]) -> None:
        self.rows = rows
        variances, self._modes = np.linalg.eigh(_misfit_covariance(inputs))
        # In these modes the covariance of noise and misfit is diagonal, for every size of misfit.
        self._precisions = 1 / (1 + _MISFIT_RATIOS[:, None] * np.maximum(variances, 0))
        self._log_roots = np.log(self._precisions).sum(axis=1) / 2
        self._rounding = last_digit(rows.y) ** 2 / 12
        self._scale = cache(self._scale_under)

    def _scale_under(self, likelihood: AnyLikelihood) -> _Scale:
        """Return the scale of the residuals, by Nelder and Pregibon's extended quasi-likelihood."""
        rows = self.rows
        loss = RowLoss(rows, likelihood)
        levels = np.array([np.median(rows.y), np.average(rows.y, weights=rows.weights)])
        residuals, _ = loss(levels[:, None] * np.ones(len(rows)))
        is_measured = slice(None) if rows.censoring is None else rows.censoring == 0
        log_jacobian = float(np.log(loss.weights[is_measured]).sum())
        variance = float(np.mean(residuals**2, axis=1).min())
        least_noise = max(_ROUNDING**2 * variance, self._rounding * np.median(loss.weights) ** 2)
        if rows.has_sigma or likelihood.is_for_counts:
            least_noise = 1.0
        return _Scale(loss, variance, least_noise, log_jacobian - log_odds_against(likelihood))

    def _by_misfit(
        self, residuals: Floats, basis: Floats, variance: float, least_noise: float
    ) -> tuple[Floats, Floats]:
        """Return the log likelihood for each size of misfit, and the noise variance with it.

        `basis` has an orthonormal column for each constant. The prior of each is as wide as the
        target's `variance`.
        """
        rows, constants = basis.shape
        in_modes = np.column_stack([basis, residuals]).T @ self._modes
        grams = (in_modes * self._precisions[:, None]) @ in_modes.T
        grams[:, -1, -1] *= 1 + 1e-10
        grams[:, -1, -1] += _ROUNDING**4 * variance
        pivots = np.diagonal(np.linalg.cholesky(grams), axis1=1, axis2=2)
        squares = pivots[:, -1] ** 2
        spare = rows - constants
        if self.rows.censoring is not None:
            spare = max(spare - np.count_nonzero(self.rows.censoring), 1)
        noises = np.maximum(squares / spare, least_noise)
        fits = -squares / noises / 2 - spare * np.log(noises) / 2 - math.log(spare) / 2
        occam = np.log(pivots[:, :-1]).sum(axis=1) + constants * math.log(rows * variance) / 2
        # Noisy rows pin nothing down, but they let a longer law fit them in many more ways.
        cost = np.log(rows * variance / noises) / 2
        saved = np.minimum(cost - _LEAST_NATS_PER_CONSTANT, math.log(_NARROWER_PRIOR))
        occam -= max(constants - _MAIN_CONSTANTS, 0) * saved
        return fits - occam + self._log_roots, noises

    def _slip(self, residuals: Floats, leverages: Floats, constants: int) -> int | None:
        """Return the row that lies furthest from the fit to the others, if it may be wrong."""
        spare = len(residuals) - constants - 1
        if len(residuals) < _FEWEST_ROWS_FOR_A_SLIP or spare < _FEWEST_ROWS_FOR_A_SLIP / 2:
            return None
        gains = np.where(leverages < _MOST_LEVERAGE, residuals**2 / (1 - leverages), 0)
        row = int(np.argmax(gains))
        others = (residuals @ residuals - gains[row]) / spare
        return row if gains[row] > _SLIP_DEVIATIONS**2 * others else None

    def weigh(self, likelihood: AnyLikelihood, curve: Floats, jacobian: Floats) -> Evidence:
        """Return the evidence for a fitted curve, given its derivatives as (constants, rows)."""
        rows = self.rows
        loss, variance, least_noise, log_jacobian = self._scale(likelihood)
        residuals, _ = loss(curve)
        # These are the expected slopes. The actual ones depend on the noise, and would fit it.
        deviations = likelihood.deviations(likelihood.admitted(rows.y, curve))
        slopes = np.sqrt(rows.weights) / deviations
        basis = np.linalg.qr(np.nan_to_num(jacobian * slopes, posinf=0, neginf=0).T)[0]
        leverages = np.einsum("ij,ij->i", basis, basis)
        logs, noises = self._by_misfit(residuals, basis, variance, least_noise)

        slip = self._slip(residuals, leverages, len(jacobian))
        if slip is not None:
            # A wrong row is one more constant, which fits that row alone.
            wider = np.linalg.qr(np.column_stack([basis, np.arange(len(rows)) == slip]))[0]
            other_logs, other_noises = self._by_misfit(residuals, wider, variance, least_noise)
            other_logs -= _NATS_AGAINST_A_SLIP + math.log(len(rows)) / 2
            noises = np.where(other_logs > logs, other_noises, noises)
            logs = np.logaddexp(logs, other_logs)

        misfits = np.sqrt(_MISFIT_RATIOS * noises / variance)
        log_priors = _LOG_CHANCES - _MISFIT_TAIL * np.log(np.maximum(misfits / USUAL_MISFIT, 1))
        if likelihood.is_for_counts and not rows.likelihood.is_for_counts:
            log_priors -= np.maximum(noises - _USUAL_DISPERSION, 0)
        log_priors -= _nats_for_small_values(basis, deviations)
        likeliest = int(np.argmax(logs))
        return Evidence(
            log=float(np.logaddexp.reduce(logs + log_priors)) + log_jacobian,
            misfit_share=max(float(1 - noises[likeliest] / noises[0]), 0.0),
            nats_for_misfit=float(logs[likeliest] - logs[0]),
        )
