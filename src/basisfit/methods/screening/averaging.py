"""How far the chosen model may be from the truth, averaged over all the likely subsets of terms."""

from typing import NamedTuple, Self

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.data.aliases import term_columns
from basisfit.data.prepared import Prepared
from basisfit.methods.screening.candidates import Candidates
from basisfit.numerics.linear.subsets import Regression, Subsets

# Errors are simulated at so many new settings,
_SETTINGS = 200
# and so many times in all, which gives the width of a 90% interval to about a percent.
_DRAWS = 20_000
# An alias is a rival if the odds on it, against all chosen names being right, are at least these.
_RIVAL_ALIAS_ODDS = 1 / 3


class SubsetFit(NamedTuple):
    """The least-squares fit of the terms at the positions `members`.

    The coefficients have the covariance `inverse` times the `noise` variance, which is estimated
    with `dof` degrees of freedom.
    """

    members: Ints
    coefficients: Floats
    inverse: Floats
    noise: float
    dof: int

    @classmethod
    def of(cls, problem: Regression, members: Ints) -> Self:
        columns = problem.columns[:, members]
        inverse = np.linalg.inv(columns.T @ columns)
        coefficients = inverse @ (problem.target @ columns)
        rss = np.sum((problem.target - columns @ coefficients) ** 2)
        dof = problem.dof - len(members)
        return cls(members, coefficients, inverse, max(rss / dof, problem.least_variance), dof)

    def at(self, columns: Floats, rows: int) -> tuple[Floats, Floats]:
        """Return the fit at centred `columns`, and the variance of a new run over the noise's."""
        own = columns[:, self.members]
        return own @ self.coefficients, 1 + 1 / rows + np.sum((own @ self.inverse) * own, axis=1)


def coefficient_errors(candidates: Candidates, subsets: Subsets, chosen: SubsetFit) -> Floats:
    """Return the expected products of the errors of the chosen coefficients, as a covariance.

    In each subset the true coefficient is near that subset's own estimate, or is 0 if the subset
    lacks the term. An alias counts as the term itself, since the estimate is of their sum.
    """
    problem = candidates.regression
    own = problem.columns[:, chosen.members]
    slopes = own.T @ problem.columns / np.sum(own**2, axis=0)[:, None]
    as_chosen = np.where(candidates.aliased[chosen.members], slopes, 0)
    total = np.zeros_like(chosen.inverse)
    for includes, probability in zip(*subsets, strict=True):
        fit = SubsetFit.of(problem, np.flatnonzero(includes))
        mapping = as_chosen[:, fit.members]
        gap = mapping @ fit.coefficients - chosen.coefficients
        total += probability * (np.outer(gap, gap) + fit.noise * mapping @ fit.inverse @ mapping.T)
    return total


def _new_settings(data: Prepared, rng: np.random.Generator) -> Floats:
    """Return features at which each factor has a level of the design, in any combination."""
    columns = [feature.column for feature in data.encoder.features]
    rows = rng.integers(len(data), size=(_SETTINGS, max(columns) + 1))
    return np.take_along_axis(data.z, rows[:, columns], axis=0)


def _with_aliases_as_named(candidates: Candidates, subsets: Subsets, chosen: SubsetFit) -> Subsets:
    """Return the subsets but those that swap a chosen term for a far less likely alias.

    That doubt is stated in words. It would widen every interval, even at the design's own runs.
    """
    is_alias = candidates.aliased[chosen.members].sum(axis=0) > 0
    is_alias[chosen.members] = False
    as_named = subsets.probabilities @ ~subsets.includes[:, is_alias].any(axis=1)
    own = subsets.probabilities @ subsets.includes
    outvoted = is_alias & (own < _RIVAL_ALIAS_ODDS * as_named)
    kept = ~subsets.includes[:, outvoted].any(axis=1)
    probabilities = subsets.probabilities[kept]
    return Subsets(subsets.includes[kept], probabilities / probabilities.sum())


def prediction_errors(
    data: Prepared,
    candidates: Candidates,
    subsets: Subsets,
    chosen: SubsetFit,
    rng: np.random.Generator,
) -> Floats:
    """Return draws of the chosen model's error on a new run, from the posterior.

    Each is divided by the root of 1 plus the run's leverage, which an interval adds again.
    """
    subsets = _with_aliases_as_named(candidates, subsets, chosen)
    columns = term_columns(_new_settings(data, rng), candidates.terms) - candidates.means
    predicted, variances = chosen.at(columns, len(data))
    counts = rng.multinomial(_DRAWS, subsets.probabilities)
    errors = []
    for includes, count in zip(subsets.includes[counts > 0], counts[counts > 0], strict=True):
        fit = SubsetFit.of(candidates.regression, np.flatnonzero(includes))
        means, own_variances = fit.at(columns, len(data))
        at = rng.integers(_SETTINGS, size=count)
        scatter = np.sqrt(fit.noise * own_variances[at]) * rng.standard_t(fit.dof, count)
        errors.append((means[at] + scatter - predicted[at]) / np.sqrt(variances[at]))
    return np.concatenate(errors)
