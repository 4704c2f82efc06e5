"""Of the constants that differ only in signs, whole turns or the order of terms, the usual ones."""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.data.prepared import Prepared
from basisfit.expr.derivatives import derivatives
from basisfit.expr.evaluation import all_values
from basisfit.expr.node import Node, ordered
from basisfit.model.expression import Expression
from basisfit.numerics.nonlinear.separable import descend
from basisfit.parametric import expressions
from basisfit.parametric.anatomy import WAVES, Anatomy
from basisfit.parametric.name_order import suggested_sizes
from basisfit.parametric.starts import is_far

# Pairs of signs are tried among at most this many constants.
_MOST_PAIRED = 12
# Curves are compared on at most this many rows, and as many points between them.
_ROWS = 2_000
# Curves are the same within this share of their spread. A phase of 1e8 is rounded by 1e-8.
SAME_CURVE = 1e-7
# Values are the same within this share of their size.
_SAME_VALUE = 1e-4
# Of Levenberg-Marquardt, for the other constants to follow when two terms change places.
_STEPS = 25
# How odd it looks if a linear constant is negative, if another is, or if a phase is wound up.
_NEGATIVE_LINEAR = 1
_NEGATIVE_OTHER = 3
_WOUND = 9


class Curve:
    """The curve of a fitted formula, and the sets of constants that give it."""

    def __init__(self, expression: Expression, data: Prepared) -> None:
        self.anatomy, self.data = Anatomy(expression), data
        self.problem = expressions.curve_problem(expression, data, _ROWS)
        self.searched = ~self.problem.linear
        self._levels, self._magnitudes = suggested_sizes(self.anatomy)

    def matched(self, starts: Floats, steps: int = 0, free: Bools | None = None) -> Floats:
        """Return the constants to which the starts lead, of those that reach the same curve."""
        points, costs = descend(self.problem, starts, steps, 1e-3, free)
        return points[costs <= SAME_CURVE**2 * len(self.problem.y)]

    def votes(self, challenger: Floats, holder: Floats) -> float:
        """Return how many more names suit the first set of constants than suit the second."""
        rises = np.sign(challenger - holder) * self._levels
        grows = np.sign(np.abs(challenger) - np.abs(holder)) * self._magnitudes
        differs = ~np.isclose(np.abs(challenger), np.abs(holder), _SAME_VALUE, 0)
        return float(np.sum((rises + grows)[differs]))

    def oddness(self, point: Floats, turns: Floats) -> float:
        """Return a score of negative signs and wound phases. A value of 1 is a little less odd."""
        is_phase = np.isfinite(turns)
        signs = np.where(self.searched, _NEGATIVE_OTHER, _NEGATIVE_LINEAR)[~is_phase & (point < 0)]
        is_wound = is_phase & (self._unwound(point, turns) != point)
        return float(signs.sum() + _WOUND * is_wound.sum() - np.sum(point[self.searched] == 1) / 2)

    @cached_property
    def level_parts(self) -> list[Bools]:
        """For each level of a category, which values belong to it."""
        constants = self.anatomy.expression.constants
        features = np.array([j for each in constants for j in each.features or [-1]])
        return [features == j for j in np.unique(features[features >= 0])]

    def _at_rows(self, node: Node, point: Floats, k: int) -> Floats:
        """Return a node's values at the rows that the value `k` bears on."""
        expression, z = self.anatomy.expression, self._extreme_rows
        owner = expression.constants[expression.owners[k]]
        if owner.by:
            z = z[z[:, owner.features[k - expression.owners.index(expression.owners[k])]] == 1]
        return all_values(ordered([node]), expression.given(z, point[None]))[node].ravel()

    @cached_property
    def _extreme_rows(self) -> Floats:
        z = self.data.z
        return z[np.r_[z.argmin(axis=0), z.argmax(axis=0)]]

    def turns(self, point: Floats) -> Floats:
        """Return the change in each phase that makes a whole turn, and NaN for other constants."""
        anatomy, turns = self.anatomy, np.full(len(point), np.nan)
        for wave in (node for node in anatomy.nodes if node.op in WAVES):
            for constant in anatomy.constants_in(wave):
                slope = derivatives(wave.arguments[0], [constant])[0]
                if anatomy.varies(slope) or constant in ordered([slope]):
                    continue
                for k in np.flatnonzero(anatomy.mask(constant)).tolist():
                    if rate := abs(self._at_rows(slope, point, k)[0]):
                        turns[k] = np.fmax(turns[k], 2 * np.pi / rate)
        return turns

    @cached_property
    def _first_places(self) -> Floats:
        """Where the turn of a time such as t0 in sin(w*(t - t0)) starts; NaN for other values."""
        expression = self.anatomy.expression
        firsts = np.full(expression.stored, np.nan)
        for constant, (axis, sign) in self.anatomy.places.items():
            values = all_values(ordered([axis]), expression.known(self._extreme_rows))[axis]
            if is_far(0.0, values):
                firsts[self.anatomy.mask(constant)] = np.min(sign * values)
            elif sign > 0:
                firsts[self.anatomy.mask(constant)] = 0
        return firsts

    def _unwound(self, point: Floats, turns: Floats) -> Floats:
        """Return each phase within half a turn of 0, and each time within its first turn."""
        low = np.where(np.isnan(self._first_places), -turns / 2, self._first_places)
        return np.where(np.isnan(turns), point, point - turns * np.floor((point - low) / turns))

    def _moves(self, point: Floats, turns: Floats) -> Iterator[Floats]:
        place, searched = np.arange(len(point)), np.flatnonzero(self.searched)
        unwound, opposite = (self._unwound(p, turns) for p in (point, point + turns / 2))
        for k in searched:
            values = [-point[k], 1.0]
            if np.isfinite(turns[k]):
                values += [unwound[k], opposite[k]]
            for value in values:
                yield np.where(place == k, value, point)
        for pair in combinations(searched[:_MOST_PAIRED], 2):
            yield np.where(np.isin(place, pair), -point, point)
        for part in self.level_parts:
            for pair in combinations(np.flatnonzero(part & self.searched), 2):
                yield np.where(np.isin(place, pair), -point, point)

    def same_sizes(self, points: Floats, point: Floats, turns: Floats) -> Bools:
        """Return which points differ from one only in their signs and phases."""
        alike = np.isclose(
            np.abs(points), np.abs(point), _SAME_VALUE, self.negligible * _SAME_VALUE
        )
        return np.asarray((alike | np.isfinite(turns)).all(axis=1))

    @cached_property
    def negligible(self) -> Floats:
        """A change in each value that moves the curve by a thousandth of its spread."""
        jacobian = self.problem.model(self.anatomy.expression.values[None], False)[1][0]
        effects = np.abs(jacobian).max(axis=1)
        return 1e-3 / np.where(effects > 1e-290, effects, np.inf)

    def _with_usual_signs(self, point: Floats) -> Floats:
        turns = self.turns(point)
        for _ in range(3 * int(self.searched.sum())):
            equals = self.matched(np.array(list(self._moves(point, turns))))
            is_reset = ((equals == 1) & (point != 1)).any(axis=1)
            equals = equals[is_reset | self.same_sizes(equals, point, turns)]
            best = min([point, *equals], key=lambda values: self.oddness(values, turns))
            if best is point:
                break
            point = best
        return point

    def _rank(self, constants: list[Node], values: Floats) -> float:
        """Return what a term is ordered by: its place if it is a peak, and else its rate."""
        anatomy, pairs = self.anatomy, list(zip(constants, values.tolist(), strict=True))
        waving = anatomy.within(*WAVES)
        for constant, value in pairs:
            if constant in anatomy.places and constant not in waving:
                return value * anatomy.places[constant][1]
            if constant in anatomy.divisors and constant in anatomy.within("log", "log10"):
                return value
        inner = anatomy.within("exp", "power", *WAVES)
        rates = [
            p for p in pairs if p[0] in inner and p[0] not in (*anatomy.phases, *anatomy.places)
        ]
        constant, value = (rates or pairs)[0]
        rate = value if constant in anatomy.logarithms else abs(value)
        return -rate if constant in anatomy.divisors else rate

    def _like_terms(self) -> Iterator[tuple[Ints, Ints]]:
        """Yield the positions of the searched values of two terms that might change places."""
        for terms in self.anatomy.sums:
            owned = [
                np.array([k for c in term for k in np.flatnonzero(self.anatomy.mask(c))], int)
                for term in terms
            ]
            for one, other in combinations([own[self.searched[own]] for own in owned], 2):
                a, b = one[~np.isin(one, other)], other[~np.isin(other, one)]
                if not 0 < len(a) == len(b):
                    continue
                # Each level has its own order, if all of the terms' values are by level.
                levels = [(a[part[a]], b[part[b]]) for part in self.level_parts]
                are_paired = all(len(first) == len(second) > 0 for first, second in levels)
                if are_paired and sum(len(first) for first, _ in levels) == len(a):
                    yield from levels
                else:
                    yield a, b

    def _in_order(self, point: Floats) -> Floats:
        nodes = [self.anatomy.constants[k] for k in self.anatomy.expression.owners]
        for a, b in self._like_terms():
            swapped, free = point.copy(), np.ones((1, len(point)), bool)
            swapped[a], swapped[b] = point[b], point[a]
            free[0, np.r_[a, b]] = False
            first, second = (self._rank([nodes[k] for k in own], point[own]) for own in (a, b))
            if (self.votes(swapped, point) or first - second) > 0:
                point = next(iter(self.matched(swapped[None], _STEPS, free)), point)
        return point

    def canonical(self, point: Floats) -> Floats:
        """Return constants that are positive where the sign is free, with phases within ±pi.

        A constant is 1 where any value would do. Like terms come in the order that their names
        suggest; otherwise peaks run from left to right, and decays or waves from slow to fast.
        """
        if not self.searched.any():
            return point
        return self._in_order(self._with_usual_signs(point))
