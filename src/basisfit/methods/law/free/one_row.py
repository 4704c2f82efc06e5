"""Finding the single row, if there is one, that decides which form the search prefers.

A search would otherwise explain one wrong value by a notch, a spike or a pole.
"""

from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats
from basisfit.methods.law.free.forms import flat, released
from basisfit.methods.law.free.length import description_length
from basisfit.methods.law.free.pool import Candidate, Pool
from basisfit.numerics.nonlinear.products import UNSNAPPED

# With fewer rows, any of them may fairly decide the form.
FEWEST_ROWS = 10
# An outlier lies this many deviations from a form's fit to the other rows.
OUTLIER_DEVIATIONS = 5.0
# A row with more leverage lies apart from the others, and they cannot say what it should be.
MOST_LEVERAGE = 0.5
# So many of the best forms are examined, beside the closest one of each size.
LEADING_FORMS = 30


class _Deletions(NamedTuple):
    """For each row: its leverage, and the share of the squared error that stays without it."""

    leverages: Floats
    shares: Floats


def _deletions(pool: Pool, candidate: Candidate) -> _Deletions | None:
    """Work out the effect of deleting each row, for the form linearised at its fit."""
    linearised = pool.fitter.linearised(flat(released(candidate.form)), UNSNAPPED)
    squares = linearised.residuals**2
    if not (np.isfinite(linearised.jacobian).all() and 0 < squares.sum() < np.inf):
        return None
    leverages = np.sum(np.linalg.qr(linearised.jacobian.T)[0] ** 2, axis=1)
    gains = squares / np.maximum(1 - leverages, 1e-6)
    return _Deletions(leverages, np.clip(1 - gains / squares.sum(), 1e-12, 1))


def deciding_row(pool: Pool) -> int | None:
    """Return a row that is an outlier from a form which is the best one on all the other rows."""
    rows = len(pool.rows)
    if rows < FEWEST_ROWS:
        return None
    best = pool.best
    of_best = _deletions(pool, best)
    if of_best is None:
        return None

    def length_without(candidate: Candidate, share: float) -> float:
        return description_length(candidate.size, candidate.unexplained * share, rows - 1)

    found = []
    for candidate in [*pool.ranked()[:LEADING_FORMS], *pool.front()]:
        if candidate.size.total > best.size.total:
            continue
        own = _deletions(pool, candidate)
        if own is None:
            continue
        row = int(np.argmin(own.shares))
        spare = rows - 1 - candidate.size.constants
        deviations = np.sqrt(spare * (1 / own.shares[row] - 1))
        length = length_without(candidate, own.shares[row])
        is_outlier = deviations > OUTLIER_DEVIATIONS and own.leverages[row] < MOST_LEVERAGE
        if is_outlier and length <= length_without(best, of_best.shares[row]):
            found.append((length, row))
    return min(found)[1] if found else None
