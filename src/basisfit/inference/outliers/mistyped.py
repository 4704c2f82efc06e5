"""Single values of the target that were probably mistyped, above all by a slipped decimal point.

A slip is the one kind of outlier that can be told from a real extreme value: moving the decimal
point puts the row back among the others.
"""

from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.numerics.points.neighbours import adjacent_rows, is_beside_a_jump
from basisfit.numerics.processes.left_out import LeftOut

# With fewer rows, an outlier cannot be told from the shape of the curve.
_MIN_ROWS = 10
# Only this many rows, those furthest out, are tried with each correction.
_CANDIDATES = 6
# What a mistyped value must be multiplied by, and the share of slips that need each factor.
CORRECTIONS = {10.0: 0.4, 0.1: 0.4, 100.0: 0.05, 0.01: 0.05, 1000.0: 0.05, 0.001: 0.05}
# The odds of one slip in the table that are needed against normal noise to name a row, and against
# heavy-tailed noise to leave it out. `benchmarks/outliers.py` measures false alarms and misses.
_MIN_ODDS = 20.0
# A corrected value is back among the others within this many deviations.
BACK_IN_LINE = 4.0
# An adjacent row within this factor of a value bears it out, as beside a tenfold step.
_AGREEING_FACTOR = 1.4
# That excuses this many times the root of the rows, in deviations. A step cannot put a row further
# out, since the rows on its two sides make each other's noise seem large.
_MAX_DISTANCE_BESIDE_A_STEP = 3.0
# Deviations beyond which a value is named even if no decimal point explains it.
_GROSS_DEVIATIONS = 10.0
# Such a value is also this share of the target's range from any that would be unremarkable.
_MIN_SHARE_OF_RANGE = 0.05
# A row stands alone if it is this many times as far out as any row is once it is gone. Rows on a
# peak, beside a step or in heavy tails have company.
_ALONE_RATIO = 2.5
# Each slip takes another fit. A table with more has a fault that needs its owner's eye.
_MAX_SLIPS = 3


class Mistyped(NamedTuple):
    """A row, with the factor that would correct it if one does. A `certain` row may be left out."""

    row: int
    factor: float | None
    certain: bool


class _Suspect(NamedTuple):
    """The likeliest mistyped row of a table, and the largest distance of any of its rows.

    Distances are in predictive deviations. That of the row is 0 if it seems to be a real value.
    """

    row: int
    distance: float
    largest_distance: float
    factor: float | None = None
    odds_against_heavy_tails: float = 0.0


def _is_borne_out(x: Floats, y: Floats, row: int) -> bool:
    """Return whether an adjacent row has about the same value."""
    ratios = y[adjacent_rows(x, row)] / y[row]
    return bool(np.any((ratios > 1 / _AGREEING_FACTOR) & (ratios < _AGREEING_FACTOR)))


def _odds_against_heavy_tails(factor: float, distance: float, remaining: float) -> float:
    """Return how much likelier a value is as a slip than in Student's t with 2 degrees of freedom.

    It lies `distance` deviations out, and `remaining` ones once it is multiplied by `factor`.
    """
    normal = np.exp(-(remaining**2) / 2) / np.sqrt(2 * np.pi)
    heavy = (2 + distance**2) ** -1.5
    return float(CORRECTIONS[factor] * factor * normal / heavy)


def _likeliest_slip(x: Floats, y: Floats, others: LeftOut, distances: Floats) -> _Suspect | None:
    """Return the row that a slipped decimal point explains best, if that is likely at all."""
    furthest = np.argsort(-distances, kind="stable")[:_CANDIDATES]
    mixtures = others[furthest]
    values = y[furthest]
    corrected = [
        mixtures.log_density(factor * values) + np.log(factor * share / len(y))
        for factor, share in CORRECTIONS.items()
    ]
    log_odds = np.where(values == 0, -np.inf, corrected - mixtures.log_density(values))
    correction, place = map(int, np.unravel_index(np.argmax(log_odds), log_odds.shape))
    row = int(furthest[place])
    factor = list(CORRECTIONS)[correction]
    remaining = mixtures.distances(factor * values)[place]
    is_explained = remaining < BACK_IN_LINE
    is_likely = log_odds[correction, place] > np.log(_MIN_ODDS)
    if not (is_explained and is_likely):
        return None
    may_be_a_step = distances[row] < _MAX_DISTANCE_BESIDE_A_STEP * np.sqrt(len(y))
    if may_be_a_step and _is_borne_out(x, y, row):
        return None
    return _Suspect(
        row,
        distance=distances[row],
        largest_distance=float(distances.max()),
        factor=factor,
        odds_against_heavy_tails=_odds_against_heavy_tails(factor, distances[row], remaining)
        / len(y),
    )


def _furthest_out(x: Floats, y: Floats, others: LeftOut, distances: Floats) -> _Suspect:
    """Return the row that lies furthest from what the others predict."""
    row = int(np.argmax(distances))
    largest = float(distances.max())
    shift = _MIN_SHARE_OF_RANGE * np.ptp(y)
    own = others[np.array([row])]
    [nearer] = np.fmin(own.distances(y[[row]] - shift), own.distances(y[[row]] + shift))
    # Nearly exact rows make a harmless wrinkle seem many deviations large.
    is_wrinkle = nearer > largest or nearer < BACK_IN_LINE
    is_real = is_wrinkle or is_beside_a_jump(x, y, row)
    return _Suspect(row, distance=0.0 if is_real else largest, largest_distance=largest)


def _suspect(x: Floats, y: Floats, weights: Floats, rows: Ints) -> _Suspect:
    """Return the row among `rows` that a slip explains best, or else the one furthest out."""
    x, y = x[rows], y[rows]
    if not np.ptp(y):
        return _Suspect(int(rows[0]), distance=0.0, largest_distance=0.0)
    others = LeftOut.of(x, y, weights[rows])
    distances = others.distances(y)
    found = _likeliest_slip(x, y, others, distances) or _furthest_out(x, y, others, distances)
    return found._replace(row=int(rows[found.row]))


def mistyped_rows(x: Floats, y: Floats, weights: Floats) -> list[Mistyped]:
    """Return the rows that seem mistyped. `weights` are inverse variances."""
    if len(y) < _MIN_ROWS:
        return []
    rows = np.arange(len(y))
    slips: list[_Suspect] = []
    with np.errstate(all="ignore"):
        last = _suspect(x, y, weights, rows)
        while last.factor and len(slips) < _MAX_SLIPS and len(rows) >= _MIN_ROWS:
            slips.append(last)
            rows = rows[rows != last.row]
            last = _suspect(x, y, weights, rows)
        if not slips and last.distance > _GROSS_DEVIATIONS:
            rest = _suspect(x, y, weights, rows[rows != last.row])
            if last.distance > _ALONE_RATIO * rest.largest_distance:
                return [Mistyped(last.row, factor=None, certain=False)]
        # Each slip but the last was examined with later ones among the other rows.
        for k, slip in enumerate(slips[:-1]):
            again = _suspect(x, y, weights, np.append(rows, slip.row))
            if again.row == slip.row and again.factor:
                slips[k] = again
    found = []
    for slip in slips:
        is_alone = slip.distance > _ALONE_RATIO * last.largest_distance
        is_certain = is_alone and slip.odds_against_heavy_tails > _MIN_ODDS
        found.append(Mistyped(slip.row, slip.factor, bool(is_certain)))
    return found
