"""Residuals that resemble their neighbours, and the covariance of a fit that allows for it.

Least squares counts each row as new evidence. Where residuals drift, as in a time series or
beside a law that is only nearly true, the rows are worth fewer and the usual errors are too small.
The noise is then taken for a first-order autoregression plus independent noise, whose two numbers
are estimated by restricted maximum likelihood. The fit itself stays that of least squares.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky_banded, solve_banded
from scipy.special import ndtri

from basisfit.arrays import Floats, Ints
from basisfit.data.dataset import Dataset
from basisfit.data.orders import MIN_PLACES, Order, orders_of

# The chance that independent noise is taken for correlated, over all the orders that are tried.
FALSE_ALARM_RATE = 0.01
# Longer series are cut into windows of this many rows, which are taken to be independent.
WINDOW_ROWS = 5_000
# The candidates for the autoregression's memory run from one row to twice the window's length.
# A second set of as many is spread over the part of that range that the first found likely.
MEMORY_CANDIDATES = 10
# The candidates for the variance of the independent noise, over that of the autoregression's steps.
NOISE_RATIOS = (0.0, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
# Candidates whose likelihood is below this share of the best one's are not worth averaging over.
MIN_LIKELIHOOD_SHARE = 0.01

# From positions of rows to their weighted derivatives by the fitted numbers. Over all rows, the
# columns are orthonormal.
Scores = Callable[[Ints], Floats]


class Correlated(NamedTuple):
    """An order in which neighbouring residuals are alike, and their correlation."""

    order: Order
    correlation: float


def correlated_order(data: Dataset, residuals: Floats) -> Correlated | None:
    """Return the order in which the weighted `residuals` are most alike, if that is beyond chance.

    The measure is von Neumann's ratio, as in the Durbin-Watson test. It is taken of the residuals'
    normal scores, so that neither one outlier nor uneven scatter can raise the alarm.
    """
    if len(residuals) < MIN_PLACES:
        return None
    ranks = np.argsort(np.argsort(residuals, kind="stable"), kind="stable")
    scores = ndtri((ranks + 0.5) / len(residuals))
    strongest = None
    strongest_z = 0.0
    tried = 0
    for order in orders_of(data):
        tried += 1
        correlation, steps = order.correlation(scores)
        # By chance alone, the correlation has a standard error of about 1 / sqrt(steps + 3).
        z = correlation * np.sqrt(steps + 3)
        if correlation > order.min_correlation and z > strongest_z:
            strongest = Correlated(order, correlation)
            strongest_z = z
    if strongest is None or strongest_z < -ndtri(FALSE_ALARM_RATE / tried):
        return None
    return strongest


@dataclass(frozen=True)
class Drift:
    """A first-order autoregression plus independent noise.

    The noise is u + e, where u[k] is `persistence` times u[k - 1] plus a step of variance 1, and e
    is independent with the variance `noise_ratio`.
    """

    persistence: float
    noise_ratio: float

    def whitened(self, columns: Floats) -> tuple[Floats, float]:
        """Return columns whose noise would be independent, and the covariance's log determinant."""
        persistence, ratio = self.persistence, self.noise_ratio
        differences = columns.copy()
        differences[1:] -= persistence * columns[:-1]
        # The differences have a tridiagonal covariance.
        bands = np.empty((2, len(columns)))
        bands[0] = 1 + ratio * (1 + persistence**2)
        bands[0, 0] = 1 / (1 - persistence**2) + ratio
        bands[1] = -ratio * persistence
        factor = cholesky_banded(bands, lower=True)
        return solve_banded((1, 0), factor, differences), 2 * float(np.log(factor[0]).sum())

    def covariance_of_sums(self, scores: Floats) -> Floats:
        """Return the covariance of `scores.T @ noise`."""
        bands = np.ones((2, len(scores)))
        bands[0] = -self.persistence
        # How much each step of the autoregression adds to each sum.
        responses = solve_banded((0, 1), bands, scores)
        responses[0] /= np.sqrt(1 - self.persistence**2)
        return responses.T @ responses + self.noise_ratio * scores.T @ scores


def _restricted_likelihood(drift: Drift, basis: Floats, residuals: Floats) -> tuple[float, float]:
    """Return the log likelihood of what the `basis` cannot fit, and the variance of a step."""
    columns, log_determinant = drift.whitened(np.column_stack([basis, residuals]))
    diagonal = np.abs(np.diagonal(np.linalg.qr(columns, "r")))
    dof = len(residuals) - basis.shape[1]
    variance = max(float(diagonal[-1]) ** 2 / dof, np.finfo(float).tiny)
    cost = dof * np.log(variance) + log_determinant + 2 * np.log(diagonal[:-1]).sum()
    return -float(cost) / 2, variance


class Candidate(NamedTuple):
    """A drift, its posterior probability, and the variance of its steps."""

    drift: Drift
    probability: float
    variance: float


def _likely_among(memories: Floats, basis: Floats, residuals: Floats) -> list[Candidate]:
    """Return the likely drifts among those with these memories, which are counted in rows."""
    drifts = [
        Drift(float(np.exp(-1 / memory)), ratio) for memory in memories for ratio in NOISE_RATIOS
    ]
    log_likelihoods, variances = np.array(
        [_restricted_likelihood(drift, basis, residuals) for drift in drifts]
    ).T
    likelihoods = np.exp(log_likelihoods - log_likelihoods.max())
    likely = np.flatnonzero(likelihoods >= MIN_LIKELIHOOD_SHARE)
    probabilities = likelihoods / likelihoods[likely].sum()
    return [Candidate(drifts[k], probabilities[k], variances[k]) for k in likely]


def _likely_drifts(scores: Floats, residuals: Floats) -> list[Candidate]:
    """Return the drifts that could have left these residuals."""
    directions, sizes, _ = np.linalg.svd(scores, full_matrices=False)
    basis = directions[:, sizes > 1e-8 * sizes[0]]
    coarse = np.geomspace(1, 2 * len(residuals), MEMORY_CANDIDATES)
    likely = [-1 / np.log(c.drift.persistence) for c in _likely_among(coarse, basis, residuals)]
    step = coarse[1] / coarse[0]
    shortest, longest = np.clip([min(likely) / step, max(likely) * step], coarse[0], coarse[-1])
    return _likely_among(np.geomspace(shortest, longest, MEMORY_CANDIDATES), basis, residuals)


def covariance_under_drift(order: Order, scores: Scores, residuals: Floats) -> Floats:
    """Return the covariance of the fitted numbers, along the columns of the `scores`.

    It is averaged over the likely drifts, because few rows leave the memory very uncertain.
    """
    windows = np.array_split(order.rows, math.ceil(len(order.rows) / WINDOW_ROWS))
    middle = windows[len(windows) // 2]
    drifts = _likely_drifts(scores(middle), residuals[middle])
    covariances = (
        probability * variance * drift.covariance_of_sums(own)
        for own in map(scores, windows)
        for drift, probability, variance in drifts
    )
    return np.asarray(sum(covariances))
