"""The exchange algorithm for D-optimal designs, run on many starting designs at once.

Designs are arrays of (starts, runs, factors).
"""

from collections.abc import Callable

import numpy as np

from basisfit.arrays import Floats
from basisfit.use.planning.terms import Polynomial

# From the position of a run and its point in each design, to the points that may replace it and
# their rows of the model matrix. Both are (starts, candidates, ...), or (1, candidates, ...).
Candidates = Callable[[int, Floats], tuple[Floats, Floats]]

# This is added to the information's diagonal, so that a singular start can be improved too.
_RIDGE = 1e-6
# An exchange must raise the determinant by this factor, or equal designs would swap for ever.
_LEAST_GAIN = 1 + 1e-5
# Later passes over the runs gain next to nothing.
_MAX_PASSES = 12


def _information(rows: Floats) -> Floats:
    return rows.swapaxes(-1, -2) @ rows + _RIDGE * np.eye(rows.shape[-1])


def log_efficiency(model: Polynomial, designs: Floats) -> Floats:
    """Return the logarithm of each design's D-efficiency, |X'X|^(1/p) / runs."""
    log_determinant = np.linalg.slogdet(_information(model.columns(designs)))[1]
    return log_determinant / len(model) - np.log(designs.shape[-2])


def _with_row(inverse: Floats, row: Floats, sign: int) -> Floats:
    """Return the inverse information after a row is added or taken away, by Sherman-Morrison."""
    product = inverse @ row[:, :, None]
    variance = row[:, None] @ product
    return inverse - sign * product @ product.swapaxes(1, 2) / (1 + sign * variance)


def exchanged(model: Polynomial, designs: Floats, candidates: Candidates) -> Floats:
    """Replace each run in turn by the candidate that most raises |X'X|, until none does."""
    designs = designs.copy()
    improving = np.arange(len(designs))
    for _ in range(_MAX_PASSES):
        own = designs[improving]
        rows = model.columns(own)
        inverse = np.linalg.inv(_information(rows))
        has_changed = np.zeros(len(own), bool)
        for run in range(own.shape[1]):
            points, new_rows = candidates(run, own[:, run])
            old_row = rows[:, run, :, None]
            products = new_rows @ inverse
            old_variance = (old_row.swapaxes(1, 2) @ inverse @ old_row)[:, 0]
            new_variances = np.einsum("...p,...p->...", products, new_rows)
            # Fedorov's factor, by which an exchange multiplies the determinant.
            gains = (1 + new_variances) * (1 - old_variance) + (products @ old_row)[:, :, 0] ** 2
            better = np.flatnonzero(gains.max(axis=1) > _LEAST_GAIN)
            chosen = (better % len(points), gains[better].argmax(axis=1))
            with_new = _with_row(inverse[better], new_rows[chosen], sign=1)
            inverse[better] = _with_row(with_new, rows[better, run], sign=-1)
            own[better, run] = points[chosen]
            rows[better, run] = new_rows[chosen]
            has_changed[better] = True
        designs[improving] = own
        improving = improving[has_changed]
        if not len(improving):
            break
    return designs
