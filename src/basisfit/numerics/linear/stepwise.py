"""Stepwise selection from a Gram matrix, for many more rows than candidates."""

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.numerics.linear import cholesky

# A candidate is spent once the chosen ones leave less than this share of its sum of squares.
_SPENT = 1e-11
# The forward pass takes this multiple of the room, since later choices make early ones needless.
_SURPLUS = 1.6


def _forward(gram: Floats, forced: int, most: int, least_gain: float) -> tuple[Ints, Floats]:
    """Return up to `most` candidates in the order chosen, and their Gram matrix's lower factor.

    Each is the one that lowers the sum of squares most. This is a Cholesky factorisation with those
    pivots.
    """
    unspanned = np.diagonal(gram)[:-1].copy()
    floors = _SPENT * unspanned + 1e-300
    along_residuals = gram[-1, :-1].copy()
    factor = np.zeros((most, len(gram)))
    chosen: list[int] = []
    while len(chosen) < most and (is_new := unspanned > floors).any():
        gains = np.where(is_new, along_residuals**2 / np.maximum(unspanned, floors), -1)
        gains[:forced][is_new[:forced]] = np.inf
        pivot = int(np.argmax(gains))
        if gains[pivot] < least_gain and len(chosen) > forced:
            break
        earlier = factor[: len(chosen)]
        row = (gram[pivot] - earlier[:, pivot] @ earlier) / np.sqrt(unspanned[pivot])
        factor[len(chosen)] = row
        chosen.append(pivot)
        unspanned -= row[:-1] ** 2
        unspanned[pivot] = 0
        along_residuals -= row[-1] * row[:-1]
    return np.array(chosen, int), np.tril(factor[: len(chosen), chosen].T)


def _backward(covariance: Floats, coefficients: Floats, is_forced: Bools, most: int) -> Bools:
    """Flag the `most` terms that stay when the least useful is dropped, again and again."""
    coefficients = coefficients.copy()
    variances = np.diagonal(covariance).copy()
    is_kept = np.ones(len(coefficients), bool)
    downdates = np.zeros((max(len(coefficients) - most, 0), len(coefficients)))
    for step, downdate in enumerate(downdates):
        rises = coefficients**2 / np.maximum(variances, 1e-300)
        dropped = np.argmin(np.where(is_kept & ~is_forced, rises, np.inf))
        column = covariance[dropped] - downdates[:step, dropped] @ downdates[:step]
        coefficients -= coefficients[dropped] / column[dropped] * column
        downdate[:] = column / np.sqrt(column[dropped])
        variances -= downdate**2
        is_kept[dropped] = False
    return is_kept


def stepwise(gram: Floats, forced: int, most: int, least_gain: float) -> Floats:
    """Return least-squares coefficients of which at most `most` are not zero.

    `gram` is that of [candidates, target]. The first `forced` candidates are taken in any case. A
    further one must lower the sum of squares by `least_gain`.
    """
    chosen, lower = _forward(gram, forced, int(_SURPLUS * most), least_gain)
    if len(chosen) > most:
        values = cholesky.solve(lower, gram[-1, chosen])
        chosen = chosen[_backward(cholesky.inverse(lower), values, chosen < forced, most)]
        lower = cholesky.factor_with_jitter(gram[np.ix_(chosen, chosen)])
    coefficients = np.zeros(len(gram) - 1)
    coefficients[chosen] = cholesky.solve(lower, gram[-1, chosen])
    return coefficients
