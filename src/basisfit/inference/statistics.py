"""The usual statistics of a fit without a penalty, on the rows as the user gave them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.special import fdtrc, stdtr, stdtrit

from basisfit.arrays import Floats, Ints, chunks
from basisfit.inference import goodness
from basisfit.inference.correlation import Correlated, correlated_order, covariance_under_drift
from basisfit.inference.goodness import ChiSquared, chi_squared
from basisfit.messages import Note
from basisfit.model.confidence import Confidence
from basisfit.model.explanation import LackOfFit, Statistics
from basisfit.model.fit import Fit
from basisfit.numerics.nonlinear.separable import cost_at
from basisfit.parametric.deviance import known_noise, linearised
from basisfit.parametric.expressions import problem_of, unit_of

# The conventional level of a confidence interval.
LEVEL = 0.95
# A row whose leverage is this near 1 cannot be predicted from the others.
_SATURATED = 1e-9
# Scatter under this share of the target's is rounding.
_ROUNDING = 1e-13
# Where the residuals are that, a value of this many errors is still clearly not 0.
_ERRORS_CLEAR_OF_ZERO = 1e3
# Residuals under this share of the target's deviation are the solver's own, and follow no noise.
_NOISELESS = 1e-9
# Under this share, R² is above 0.99. A pattern along an input that is no series is then the misfit
# of a law that is nearly true, for which certified tables and other programs give the usual errors.
_NEARLY_EXACT = 0.1
# Fewer rows beyond the fitted numbers cannot show how the noise drifts.
_MIN_SPARE_ROWS = 4
# Rows scatter more than their known noise allows if chi-squared has a lower p-value than this.
# A false alarm widens errors a little, and a miss leaves them too narrow, so the level is generous.
OVERDISPERSED_LEVEL = 0.05

# Clusters that the user did not name widen the errors only if their test has a lower p-value.
_SHARED_ERROR_LEVEL = 0.01


def _residuals(fit: Fit) -> Floats:
    """Return the residuals on the scale that was fitted, in units of the target's deviation."""
    data = fit.data
    link = data.output.link
    expression = fit.function.expression
    if not expression:
        return data.y - fit.function(data.z)
    # Scaled after the subtraction, so that a nearly exact fit keeps what digits it has.
    left = link.sign * link.encode(data.source.y) if link else data.source.y
    return (left - expression(data.z)[:, 0]) / unit_of(data)


def _scores(fit: Fit, weights: Floats, rows: Ints | slice) -> Floats:
    """Return the weighted derivatives of some rows' fit, along the posterior's own directions."""
    data = fit.data
    derivatives = fit.function.tangent(data.z[rows]) @ fit.posterior.root.T
    return derivatives * np.sqrt(weights[rows])[:, None]


class Scatter(NamedTuple):
    """The residual sum of squares, parted into that `between` some groups and that `within`."""

    between: float
    between_dof: int
    within: float
    within_dof: int

    @classmethod
    def of(
        cls, residuals: Floats, weights: Floats, groups: Ints, rows: int, residual_dof: int
    ) -> "Scatter":
        """Part the residuals by their `groups`. With their copies, they are so many `rows`."""
        groups = np.unique(groups, return_inverse=True)[1]
        means = np.bincount(groups, weights * residuals) / np.bincount(groups, weights)
        within = float(weights @ (residuals - means[groups]) ** 2)
        within_dof = rows - len(means)
        return cls(
            between=float(weights @ means[groups] ** 2),
            between_dof=residual_dof - within_dof,
            within=within if within > len(residuals) * _ROUNDING**2 else 0.0,
            within_dof=within_dof,
        )

    def test(self) -> LackOfFit | None:
        """Return the F test of the groups' means against the scatter within, if there is any."""
        if min(self.within_dof, self.between_dof) < 1 or not self.within:
            return None
        f = self.between / self.between_dof / (self.within / self.within_dof)
        return LackOfFit(f, float(fdtrc(self.between_dof, self.within_dof, f)))


@dataclass(frozen=True, eq=False)
class Inference:
    """What it takes to give any fitted quantity a standard error, an interval and a p-value.

    `noise` turns a standard error for unit noise into the real one; it is None if no row is spare.
    Where residuals are not independent, `sandwich` is the covariance that allows for that, along
    the posterior's own directions: either `by_groups`, or for a `correlated` order of the rows.
    All errors have `free` degrees of freedom, which are infinite where the noise is known.

    The `weights` of the `residuals` allow for noise that changes with the curve. Where its size is
    known, they have a `chi_squared`. With censored rows, `noise` is the likeliest and so too small:
    quantiles make up for that by a `widening`. The cost of the fit's problem then rises
    `cost_factor` times as fast as a sum of squares would.
    """

    residuals: Floats
    weights: Floats
    rows: int
    residual_dof: int
    noise: float | None
    free: float
    is_exact: bool
    sandwich: Floats | None = None
    by_groups: bool = False
    correlated: Correlated | None = None
    chi_squared: ChiSquared | None = None
    widening: float = 1.0
    cost_factor: float = 1.0

    @classmethod
    def of(cls, fit: Fit) -> "Inference":
        """Estimate the noise, and allow for groups or correlation where the residuals need it."""
        independent = cls.independent(fit)
        if fit.selection:
            return replace(independent, sandwich=fit.selection.sandwich)
        if not independent.noise or not len(fit.posterior.root):
            return independent
        return independent._with_groups(fit) or independent._with_correlation(fit) or independent

    @classmethod
    def independent(cls, fit: Fit) -> "Inference":
        """Estimate the noise, taking the residuals to be independent."""
        data = fit.data
        expression = fit.function.expression
        working = None
        if expression is None or data.source.is_least_squares:
            residuals = _residuals(fit)
            weights = data.weights
        else:
            working = linearised(expression, data)
            residuals = working.errors
            weights = working.weights

        rows = round(data.source.counts.sum())
        dof = max(rows - round(fit.degrees_of_freedom), 0)
        squares = float(weights @ residuals**2)
        found = cls(
            residuals=residuals,
            weights=weights,
            rows=rows,
            residual_dof=dof,
            noise=float(np.sqrt(squares / dof)) if dof else None,
            free=dof,
            is_exact=bool(np.abs(residuals).max() <= _ROUNDING * np.abs(data.y).max()),
            chi_squared=chi_squared(fit, squares, dof),
        )
        if found.is_overdispersed and data.source.likelihood.is_for_counts:
            return found
        if data.source.is_scale_known:
            return replace(found, noise=known_noise(data), free=np.inf, is_exact=False)
        if working is not None and working.deviation is not None:
            return found._with_censoring(fit, working.deviation, float(working.shares.sum()))
        return found

    def _with_censoring(self, fit: Fit, deviation: float, informative_rows: float) -> Self:
        """Take the likeliest noise, and the quantiles of a table of as many measured rows."""
        data = fit.data
        expression = fit.function.expression
        assert expression is not None
        measured = np.count_nonzero(data.source.censoring == 0)
        if measured <= fit.degrees_of_freedom:
            return replace(self, noise=None, residual_dof=0, free=0)
        free = informative_rows - fit.degrees_of_freedom
        cost = cost_at(problem_of(expression, data), expression.values)
        return replace(
            self,
            noise=deviation,
            free=free,
            widening=float(np.sqrt(informative_rows / free)),
            cost_factor=cost / (measured * deviation**2),
        )

    @property
    def is_noisy(self) -> bool:
        """Whether the residuals are more than the solver's own error."""
        return self.noise is not None and self.noise > _NOISELESS

    @property
    def is_overdispersed(self) -> bool:
        """Whether the residuals are larger than their known size allows."""
        test = self.chi_squared
        return test is not None and test.p_value is not None and test.p_value < OVERDISPERSED_LEVEL

    def scatter(self, groups: Ints) -> Scatter:
        """Return the residual sum of squares between these groups of the rows, and within them."""
        return Scatter.of(self.residuals, self.weights, groups, self.rows, self.residual_dof)

    def _with_groups(self, fit: Fit) -> Self | None:
        """Use the cluster-robust sandwich, with the usual correction for few groups."""
        data = fit.data
        source = data.source
        if source.groups is None:
            return None
        groups = np.unique(source.groups, return_inverse=True)[1]
        count = int(groups.max()) + 1
        if count < 2 or not self.residual_dof:
            return None
        if not source.groups_are_given:
            test = self.scatter(groups).test()
            if test is None or test.p_value > _SHARED_ERROR_LEVEL:
                return None
        sums = np.zeros((count, len(fit.posterior.root)))
        weighted = np.sqrt(self.weights) * self.residuals
        for part in chunks(len(data), fit.function.tangent_size):
            np.add.at(sums, groups[part], _scores(fit, self.weights, part) * weighted[part, None])
        correction = count / (count - 1) * (self.rows - 1) / self.residual_dof
        free = min(self.free, count - 1)
        return replace(self, sandwich=correction * sums.T @ sums, free=free, by_groups=True)

    def _with_correlation(self, fit: Fit) -> Self | None:
        """Allow for residuals that resemble their neighbours, or return None if they do not."""
        # The errors to expect in censored rows are smooth, and so would seem to drift.
        if fit.data.source.censoring is not None:
            return None
        spare_rows = len(fit.data) - len(fit.posterior.root)
        if self.noise is None or not self.is_noisy or spare_rows < _MIN_SPARE_ROWS:
            return None
        weighted = np.sqrt(self.weights) * self.residuals
        found = correlated_order(fit.data.source, weighted)
        if found is None:
            return None
        is_misfit = self.noise < _NEARLY_EXACT and not found.order.is_series
        if is_misfit or fit.data.source.has_sigma:
            return replace(self, correlated=found)
        sandwich = covariance_under_drift(
            found.order, partial(_scores, fit, self.weights), weighted
        )
        # Bartlett's count of the independent values that would give a variance as precisely.
        share = (1 - found.correlation**2) / (1 + found.correlation**2)
        free = max(round(share * self.residual_dof), _MIN_SPARE_ROWS)
        return replace(self, sandwich=sandwich, free=free, correlated=found)

    @property
    def notes(self) -> tuple[Note, ...]:
        """The note on correlated residuals, if there are any."""
        if self.correlated is None:
            return ()
        order, correlation = self.correlated
        finding = (
            f"Neighbouring residuals are alike along {order.name} (correlation {correlation:.2f})"
        )
        if self.sandwich is None:
            meaning = (
                "the curve is close, but misses a small part of the shape. The "
                "standard errors are the usual ones, which take the form to be exact."
            )
        else:
            meaning = (
                "the noise drifts, or the model misses part of the curve. Standard errors, "
                "their intervals and p-values are widened to allow for it."
            )
        return (Note("correlated-residuals", f"{finding}: {meaning}"),)

    def std_errors(self, directions: Floats) -> Floats:
        """Return the standard error of each quantity, or NaN where it has none.

        A row of `directions` is a quantity's column of the posterior's root. No error is below the
        one that independent residuals would give.
        """
        with np.errstate(over="ignore", invalid="ignore"):
            errors = Confidence(self.noise, dof=None, sandwich=self.sandwich).std_errors(directions)
        return np.where(np.isfinite(errors), errors, np.nan)

    def std_error(self, direction: Floats) -> float | None:
        """Return `std_errors` for one quantity, with None for NaN."""
        (error,) = self.std_errors(direction[None]).tolist()
        return None if np.isnan(error) else error

    def quantile_at(self, level: float) -> float:
        """Return how many standard errors an interval at this level spans to either side."""
        return self.widening * float(stdtrit(max(self.free, 1), (1 + level) / 2))

    @property
    def quantile(self) -> float:
        return self.quantile_at(LEVEL)

    def p_value(self, value: float, error: float) -> float | None:
        """Return the p-value of Student's t test that a value is 0, or None if it is rounding."""
        if self.is_exact or not error:
            return 0.0 if abs(value) > _ERRORS_CLEAR_OF_ZERO * error else None
        return float(2 * stdtr(self.free, -abs(value / error) / self.widening))


def _lack_of_fit(fit: Fit, found: Inference) -> LackOfFit | None:
    """Test the model against the scatter of replicates: rows that it cannot tell apart."""
    data = fit.data
    if data.source.censoring is not None:
        return None
    # The distinct rows are numbered one column at a time, so that the numbers stay small.
    point = np.zeros(len(data), int)
    for column in data.z.T:
        point = point * len(data) + np.unique(column, return_inverse=True)[1]
        point = np.unique(point, return_inverse=True)[1]
    return found.scatter(point).test()


def _explained_share(fit: Fit, squares: Floats) -> float | None:
    """Return R², which for other noise than constant is the share of the deviance explained."""
    data = fit.data
    source = data.source
    if source.censoring is not None:
        return None
    if source.likelihood.kind != "constant":
        total = goodness.null_deviance(source)
        has_spread = total > len(data) * _ROUNDING
        return 1 - goodness.deviance(source, fit.predict(source.x)) / total if has_spread else None
    if source.input_sigmas is not None:
        squares = data.weights * _residuals(fit) ** 2
    total = float(data.weights @ (data.y - np.average(data.y, weights=data.weights)) ** 2)
    return 1 - float(squares.sum()) / total if total > len(data) * _ROUNDING**2 else None


def _predicted_share(fit: Fit, squares: Floats, r2: float) -> float | None:
    """Return R² as it would be with each row predicted from the others."""
    source = fit.data.source
    if source.input_sigmas is not None:
        return None
    freedom = 1 - source.precisions * fit.leverage(source.x)
    if freedom.min() <= _SATURATED:
        return None
    if not squares.any():
        return r2
    return 1 - (1 - r2) * float(np.sum(squares / freedom**2) / squares.sum())


def statistics_of(fit: Fit, found: Inference, searched: bool) -> Statistics:
    """Return the summary of a fit. If its terms were `searched` for, p-values are optimistic."""
    data = fit.data
    source = data.source
    dof = found.residual_dof
    squares = found.weights * found.residuals**2
    unit = data.unit / data.deviation_unit
    rss = float(squares.sum() * source.reported_weight_unit * unit**2)
    residual_sd = float(np.sqrt(rss / dof)) if dof else None
    if source.censoring is not None and found.noise is not None and not source.has_sigma:
        residual_sd = found.noise / known_noise(data)

    r2 = _explained_share(fit, squares)
    predicted = fit.predict(source.x)
    log_likelihood = None
    if not found.is_exact:
        log_likelihood = goodness.log_likelihood(fit, found.residuals, found.weights)
    parameters = round(fit.degrees_of_freedom) + (0 if source.is_scale_known else 1)
    test = found.chi_squared
    return Statistics(
        rows=found.rows,
        residual_dof=dof,
        rss=rss,
        residual_sd=residual_sd,
        max_abs_residual=float(np.abs(source.errors_of(predicted)).max()),
        r2=r2,
        adjusted_r2=1 - (1 - r2) * (found.rows - 1) / dof if r2 is not None and dof else None,
        predicted_r2=None if r2 is None else _predicted_share(fit, squares, r2),
        lack_of_fit=_lack_of_fit(fit, found),
        searched=searched,
        by_groups=found.by_groups,
        log_likelihood=log_likelihood,
        aicc=goodness.aicc(log_likelihood, parameters, found.rows),
        chi2=test.value if test else None,
        chi2_p_value=test.p_value if test else None,
        deviance=goodness.deviance(source, predicted) if source.likelihood.is_for_counts else None,
    )
