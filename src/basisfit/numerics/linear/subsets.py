"""The posterior probability of subsets of a polynomial's terms, of which few are active.

A screening design has more candidate terms than runs, so no fit of them all can judge the noise.
Each subset is instead weighed by its marginal likelihood and by a prior with heredity: a product
or a square is likelier where its parents, the main effects of its inputs, are in the subset too.
A beam search finds the subsets that hold nearly all of the probability.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betaln, gammaln, softmax

from basisfit.arrays import Bools, Floats, Ints
from basisfit.numerics.linear.terms import Powers, degree


class _Odds(NamedTuple):
    """A beta prior on the share of active terms in a class, as so many terms seen of each sort."""

    active: float
    inert: float


# The classes of terms. The figures were chosen with `benchmarks/screening.py`.
_MAIN, _STRONG, _WEAK, _ORPHAN, _TRIPLE = range(5)
_PRIOR = {
    _MAIN: _Odds(3, 6),
    # A product whose two parents are active, or a square whose one is.
    _STRONG: _Odds(1, 5),
    # A product with one active parent, or a square with none.
    _WEAK: _Odds(1, 100),
    # A product with no active parent, or one of three inputs that lacks any of them.
    _ORPHAN: _Odds(1, 2_000),
    # A product of three inputs that are all active.
    _TRIPLE: _Odds(1, 30),
}
_ACTIVE, _INERT = np.array(list(_PRIOR.values()), float).T
# An active term's coefficient is of the order of so many deviations of the noise,
_SIZE_IN_NOISE = 2.0
# or else it is of the order of the target's own deviation, which may be far larger.
_SHARE_OF_LARGE_TERMS = 0.5
# Noise with less than this share of the target's variance is unlikely in proportion to its
# deviation. Among so many subsets, some would otherwise win by fitting nearly exactly by chance.
_LOW_NOISE_SHARE = 0.05
# So many subsets of each size are kept. The time of a search grows in proportion.
_BEAM_WIDTH = 80
# A subset can be reached from several smaller ones, so this many times more are looked at.
_ROUTES_PER_SUBSET = 4
# A column with a smaller share of its sum of squares beyond a subset adds only rounding to it.
_DEPENDENT = 1e-8
# Subsets with less than this share of the probability change no result.
_NEGLIGIBLE = 1e-5


@dataclass(frozen=True, eq=False)
class _Heredity:
    """The prior on subsets. `parents` is 1 where the term of its row is a parent of its column."""

    parents: Floats
    degrees: Ints

    @classmethod
    def of(cls, terms: Sequence[Powers]) -> Self:
        position_of = {term: position for position, term in enumerate(terms)}
        parents = np.zeros((len(terms), len(terms)))
        for position, term in enumerate(terms):
            for feature, _ in term:
                parents[position_of[((feature, 1),)], position] = 1
        return cls(parents, np.array([degree(term) for term in terms]))

    def classes(self, members: Ints) -> Ints:
        """Return the class of every term, for each subset with these `members`."""
        absent = self.parents.sum(axis=0) - self.parents[members].sum(axis=1)
        of_pairs = _STRONG + absent.astype(int)
        of_triples = np.where(absent == 0, _TRIPLE, _ORPHAN)
        return np.where(self.degrees == 1, _MAIN, np.where(self.degrees == 2, of_pairs, of_triples))

    def weigh(self, members: Ints) -> tuple[Floats, Floats]:
        """Return each subset's log prior, and the log odds on adding each term to it."""
        classes = self.classes(members)
        own = np.take_along_axis(classes, members, axis=1)
        chosen = np.column_stack([(own == each).sum(axis=1) for each in _PRIOR])
        eligible = np.column_stack([(classes == each).sum(axis=1) for each in _PRIOR])
        active = _ACTIVE + chosen
        inert = _INERT + eligible - chosen
        log_odds = np.log(active / (inert - 1))
        return betaln(active, inert).sum(axis=1), np.take_along_axis(log_odds, classes, axis=1)


@dataclass(frozen=True, eq=False)
class Regression:
    """The centred `columns` of all candidate terms, and the centred `target`.

    The rows have `dof` degrees of freedom about their mean. Their noise is taken to have at least
    the variance `least_variance`, so that an exact fit has a finite likelihood.
    """

    columns: Floats
    target: Floats
    dof: int
    least_variance: float

    def compressed(self) -> "Regression":
        """Return the same problem in no more rows than it has columns, by a rotation."""
        rotated = np.linalg.qr(np.column_stack([self.columns, self.target])).R
        return Regression(rotated[:, :-1], rotated[:, -1], self.dof, self.least_variance)

    def noise_variances(self, rss: Floats, size: int) -> Floats:
        """Return the variance of the noise that subsets of one size leave, from their residuals."""
        return rss / (self.dof - size) + self.least_variance


@dataclass(frozen=True, eq=False)
class _Fits:
    """The least-squares fits of subsets of one size. `bases` are orthonormal for their columns."""

    members: Ints
    bases: Floats
    residuals: Floats
    log_likelihoods: Floats

    @classmethod
    def of(cls, problem: Regression, members: Ints) -> Self:
        size = members.shape[1]
        bases, triangles = np.linalg.qr(problem.columns.T[members].mT)
        inverses = np.linalg.inv(triangles)
        along = (problem.target @ bases)[..., None]
        residuals = problem.target - (bases @ along)[..., 0]
        noise = problem.noise_variances(np.sum(residuals**2, axis=1), size)

        # The likelihood is integrated over the coefficients and the logarithm of the noise. Their
        # priors are broad, and so are taken at the estimates.
        free = problem.dof - size
        log_volumes = np.log(np.abs(np.diagonal(triangles, axis1=1, axis2=2))).sum(axis=1)
        integrals = gammaln(free / 2) - free / 2 * np.log(np.pi * free * noise) - log_volumes
        coefficients = (inverses @ along)[..., 0]
        small = noise[:, None] * (_SIZE_IN_NOISE**2 + np.sum(inverses**2, axis=2))
        target_variance = problem.target @ problem.target / problem.dof
        large = small + target_variance
        densities = np.logaddexp(
            np.log(1 - _SHARE_OF_LARGE_TERMS) + _log_normal(coefficients, small),
            np.log(_SHARE_OF_LARGE_TERMS) + _log_normal(coefficients, large),
        )
        noise_priors = -np.log1p(_LOW_NOISE_SHARE * target_variance / noise) / 2
        return cls(members, bases, residuals, integrals + densities.sum(axis=1) + noise_priors)


def _log_normal(values: Floats, variances: Floats) -> Floats:
    return -(values**2 / variances + np.log(2 * np.pi * variances)) / 2


def _extended(problem: Regression, fits: _Fits, log_priors: Floats) -> Ints:
    """Return the most promising subsets that have one more term.

    `log_priors` are theirs, as (subsets, terms to add).
    """
    size = fits.members.shape[1] + 1
    squares = np.sum(problem.columns**2, axis=0)
    beyond = squares - np.sum((fits.bases.mT @ problem.columns) ** 2, axis=1)
    parents, added = np.nonzero(beyond > _DEPENDENT * squares)
    gains = (fits.residuals @ problem.columns)[parents, added] ** 2 / beyond[parents, added]
    rss = np.maximum(np.sum(fits.residuals**2, axis=1)[parents] - gains, 0)
    log_likelihoods = (size - problem.dof) / 2 * np.log(problem.noise_variances(rss, size))
    promise = log_priors[parents, added] + log_likelihoods
    best = np.argsort(-promise, kind="stable")[: _ROUTES_PER_SUBSET * _BEAM_WIDTH]
    members = np.sort(np.column_stack([fits.members[parents[best]], added[best]]), axis=1)
    distinct = list(dict.fromkeys(map(tuple, members.tolist())))
    return np.array(distinct[:_BEAM_WIDTH], np.intp).reshape(-1, size)


class Subsets(NamedTuple):
    """Which terms each subset `includes`, and its probability. The likeliest comes first."""

    includes: Bools
    probabilities: Floats


def likely_subsets(problem: Regression, terms: Sequence[Powers], most_terms: int) -> Subsets:
    """Return the subsets of at most so many terms that have any probability to speak of.

    The `terms` name the problem's columns, in inputs that run from -1 to 1. They include the main
    effect of every input.
    """
    problem = problem.compressed()
    heredity = _Heredity.of(terms)
    members: Ints = np.empty((1, 0), np.intp)
    includes = []
    log_posteriors = []
    while len(members):
        fits = _Fits.of(problem, members)
        log_priors, log_odds = heredity.weigh(members)
        log_posteriors.append(log_priors + fits.log_likelihoods)
        own = np.zeros((len(members), len(terms)), bool)
        np.put_along_axis(own, members, True, axis=1)
        includes.append(own)
        # One degree of freedom is always left for the noise.
        if members.shape[1] >= min(most_terms, problem.dof - 1):
            break
        members = _extended(problem, fits, log_priors[:, None] + log_odds)

    probabilities = softmax(np.concatenate(log_posteriors))
    order = np.argsort(-probabilities, kind="stable")
    order = order[probabilities[order] > _NEGLIGIBLE]
    return Subsets(np.vstack(includes)[order], probabilities[order] / probabilities[order].sum())
