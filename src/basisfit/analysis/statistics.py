"""The usual statistics of a least-squares fit, on the rows as the user gave them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import fdtrc, stdtr, stdtrit

from basisfit.arrays import Floats, chunks
from basisfit.model.explanation import LackOfFit, Statistics
from basisfit.toolkit.expressions import unit_of
from basisfit.toolkit.method import Fit

LEVEL = 0.95
# A row whose leverage is this near 1 cannot be predicted from the others.
_SATURATED = 1e-9
# Scatter under this share of the target's is rounding.
_ROUNDING = 1e-13
# Where the residuals are that, a value of this many errors is still clearly not 0.
_CLEAR = 1e3


def _residuals(fit: Fit) -> Floats:
    data, link = fit.data, fit.data.output.link
    if not (expression := fit.function.expression):
        return data.y - fit.function(data.z)
    # Scaled after the subtraction, so that a nearly exact fit keeps what digits it has.
    left = link.sign * link.encode(data.source.y) if link else data.source.y
    return (left - expression(data.z)[:, 0]) / unit_of(data)


@dataclass(frozen=True, eq=False)
class Inference:
    """`noise` turns a standard error for unit noise into the real one; None if no row is spare.

    With groups, `by_groups` is a root of the covariance that lets their rows share an error, on
    the posterior's own directions. Its errors have `free` degrees of freedom, like all others.
    """

    residuals: Floats
    rows: int
    residual_dof: int
    noise: float | None
    free: int
    by_groups: Floats | None
    is_exact: bool

    @classmethod
    def of(cls, fit: Fit) -> Self:
        data = fit.data
        residuals, rows = _residuals(fit), round(data.source.counts.sum())
        dof = max(rows - round(fit.degrees_of_freedom), 0)
        noise = float(np.sqrt(data.weights @ residuals**2 / dof)) if dof else None
        exact = bool(np.abs(residuals).max() <= _ROUNDING * np.abs(data.y).max())
        groups = np.unique(data.source.blocks, return_inverse=True)[1]
        if not (data.source.grouped and noise and groups.max() > 0):
            return cls(residuals, rows, dof, noise, dof, None, exact)
        # The cluster-robust sandwich, with the usual correction for few groups.
        pulls = np.zeros((groups.max() + 1, len(fit.posterior.root)))
        for part in chunks(len(data), fit.function.tangent_size):
            scores = fit.function.tangent(data.z[part]) @ fit.posterior.root.T
            np.add.at(pulls, groups[part], scores * (data.weights * residuals)[part, None])
        pulls *= np.sqrt(len(pulls) / (len(pulls) - 1) * (rows - 1) / dof) / noise
        sandwich = np.asarray(np.linalg.qr(pulls, "r"))
        return cls(residuals, rows, dof, noise, min(dof, len(pulls) - 1), sandwich, exact)

    def std_error(self, direction: Floats) -> float | None:
        """Of the quantity with this column of the posterior's root. Groups never narrow it."""
        if self.noise is None:
            return None
        grouped = 0 if self.by_groups is None else np.linalg.norm(self.by_groups @ direction)
        error = self.noise * max(float(np.linalg.norm(direction)), float(grouped))
        return error if np.isfinite(error) else None

    @property
    def quantile(self) -> float:
        return float(stdtrit(max(self.free, 1), (1 + LEVEL) / 2))

    def p_value(self, value: float, error: float) -> float | None:
        """Of Student's t test that the value is 0. There is none for what is only rounding."""
        if self.is_exact or not error:
            return 0.0 if abs(value) > _CLEAR * error else None
        return float(2 * stdtr(self.free, -abs(value / error)))


def _lack_of_fit(fit: Fit, found: Inference) -> LackOfFit | None:
    """Replicates are rows that the model cannot tell apart."""
    data, point = fit.data, np.zeros(len(fit.data), int)
    for column in data.z.T:
        point = point * len(data) + np.unique(column, return_inverse=True)[1]
        point = np.unique(point, return_inverse=True)[1]
    means = np.bincount(point, data.weights * found.residuals) / np.bincount(point, data.weights)
    pure, lack = (
        data.weights @ (found.residuals - means[point]) ** 2,
        data.weights @ means[point] ** 2,
    )
    pure_dof = found.rows - len(means)
    lack_dof = found.residual_dof - pure_dof
    if min(pure_dof, lack_dof) < 1 or pure <= len(data) * _ROUNDING**2:
        return None
    f = float(lack / lack_dof / (pure / pure_dof))
    return LackOfFit(f, float(fdtrc(lack_dof, pure_dof, f)))


def statistics_of(fit: Fit, found: Inference, searched: bool) -> Statistics:
    data, source, dof = fit.data, fit.data.source, found.residual_dof
    squares = data.weights * found.residuals**2
    total = float(data.weights @ (data.y - np.average(data.y, weights=data.weights)) ** 2)
    rss = float(squares.sum() * source.weight_unit * (data.sd * data.output.scale) ** 2)
    spare = 1 - data.weights * fit.leverage(source.x) / source.counts
    r2 = 1 - float(squares.sum()) / total if total > len(data) * _ROUNDING**2 else None
    can_predict = r2 is not None and spare.min() > _SATURATED
    return Statistics(
        found.rows,
        dof,
        rss,
        float(np.sqrt(rss / dof)) if dof else None,
        float(np.abs(fit.predict(source.x) - source.y).max()),
        r2,
        1 - (1 - r2) * (found.rows - 1) / dof if dof and r2 is not None else None,
        1 - float(np.sum(squares / spare**2)) / total if can_predict else None,
        _lack_of_fit(fit, found),
        searched,
        found.by_groups is not None,
    )
