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
from basisfit.numerics.nonlinear.separable import SMALLEST_DERIVATIVE, SeparableProblem, descend
from basisfit.parametric import expressions
from basisfit.parametric.anatomy import WAVES, Anatomy, level_masks, value_nodes
from basisfit.parametric.name_order import suggested_sizes
from basisfit.parametric.starts import is_far

# Pairs of signs are tried among at most this many values, since their number grows as the square.
_MAX_PAIRED = 12
# Curves are compared on at most this many rows, and as many points between them.
_COMPARED_ROWS = 2_000
# Curves are the same within this share of their spread. A phase of 1e8 is rounded by 1e-8.
SAME_CURVE = 1e-7
# Values are the same within this share of their size.
_SAME_VALUE = 1e-4
# A change in a value is negligible if it moves the curve by this share of its spread.
_NEGLIGIBLE_EFFECT = 1e-3
# When two terms change places, the other constants get this many steps to follow.
_FOLLOW_STEPS = 25
# A value may need to be negated, unwound and set to 1, and each of those takes a round.
_ROUNDS_PER_VALUE = 3
# These penalties rank the sets of constants that give one curve. Each outweighs the one before.
_UNIT_VALUE_BONUS = 0.5  # A nonlinear constant is 1.
_NEGATIVE_LINEAR_PENALTY = 1  # A linear constant is negative.
_NEGATIVE_NONLINEAR_PENALTY = 3  # Another constant is negative.
_WOUND_PHASE_PENALTY = 9  # A phase lies outside its first turn.


def swapped(point: Floats, first: Ints | Bools, second: Ints | Bools) -> Floats:
    """Return a copy of a point in which two sets of values have changed places."""
    result = point.copy()
    result[first] = point[second]
    result[second] = point[first]
    return result


class Curve:
    """The curve of a fitted formula, and the sets of constants that give it.

    A point is an array of values for the constants. `searched` flags those that are not linear.
    """

    def __init__(self, expression: Expression, data: Prepared) -> None:
        self.expression = expression
        self.data = data
        self.anatomy = Anatomy(expression)
        self.level_masks = level_masks(expression)
        self._suggested_levels, self._suggested_magnitudes = suggested_sizes(self.anatomy)

    @cached_property
    def problem(self) -> SeparableProblem:
        """Return the problem of matching the curve, on the rows and between them."""
        return expressions.curve_problem(self.expression, self.data, _COMPARED_ROWS)

    @cached_property
    def searched(self) -> Bools:
        return ~self.problem.linear

    def canonical(self, point: Floats) -> Floats:
        """Return constants that are positive where the sign is free, with phases within ±pi.

        A constant is 1 where any value would do. Like terms come in the order that their names
        suggest; otherwise peaks run from left to right, and decays or waves from slow to fast.
        """
        if not self.searched.any():
            return point
        return self._with_terms_in_order(self._with_usual_signs(point))

    def matched(self, starts: Floats, *, steps: int = 0, free: Bools | None = None) -> Floats:
        """Return the constants to which the starts lead, of those that reach the same curve."""
        solution = descend(self.problem, starts, steps=steps, tolerance=1e-3, free=free)
        return solution.points[solution.costs <= SAME_CURVE**2 * len(self.problem.y)]

    def name_votes(self, point: Floats, other: Floats) -> float:
        """Return how many more names suit the first set of constants than suit the second."""
        level_votes = np.sign(point - other) * self._suggested_levels
        magnitude_votes = np.sign(np.abs(point) - np.abs(other)) * self._suggested_magnitudes
        differs = ~np.isclose(np.abs(point), np.abs(other), rtol=_SAME_VALUE, atol=0)
        return float(np.sum((level_votes + magnitude_votes)[differs]))

    def penalty(self, point: Floats, turns: Floats) -> float:
        """Return a score for negative signs and wound phases. The usual constants score lowest."""
        is_phase = np.isfinite(turns)
        is_negative = ~is_phase & (point < 0)
        is_wound = is_phase & (self._unwound(point, turns) != point)
        return float(
            _NEGATIVE_LINEAR_PENALTY * np.count_nonzero(is_negative & ~self.searched)
            + _NEGATIVE_NONLINEAR_PENALTY * np.count_nonzero(is_negative & self.searched)
            + _WOUND_PHASE_PENALTY * np.count_nonzero(is_wound)
            - _UNIT_VALUE_BONUS * np.count_nonzero(point[self.searched] == 1)
        )

    def same_sizes(self, points: Floats, point: Floats, turns: Floats) -> Bools:
        """Return which points differ from one only in their signs and phases."""
        is_alike = np.isclose(
            np.abs(points), np.abs(point), rtol=_SAME_VALUE, atol=self.negligible * _SAME_VALUE
        )
        return np.asarray((is_alike | np.isfinite(turns)).all(axis=1))

    @cached_property
    def negligible(self) -> Floats:
        """Return for each value a change that hardly moves the curve."""
        effects = np.abs(self.problem.jacobian(self.expression.values)).max(axis=1)
        return _NEGLIGIBLE_EFFECT / np.where(effects > SMALLEST_DERIVATIVE, effects, np.inf)

    def turns(self, point: Floats) -> Floats:
        """Return the change in each phase that makes a whole turn, and NaN for other constants."""
        anatomy = self.anatomy
        turns = np.full(len(point), np.nan)
        for wave in (node for node in anatomy.nodes if node.op in WAVES):
            for constant in anatomy.constants_in(wave):
                slope = derivatives(wave.arguments[0], [constant])[0]
                if anatomy.varies(slope) or constant in ordered([slope]):
                    continue
                for k in np.flatnonzero(anatomy.mask(constant)).tolist():
                    rate = abs(self._value_at_level(slope, point, k))
                    if rate != 0:
                        turns[k] = np.fmax(turns[k], 2 * np.pi / rate)
        return turns

    def _value_at_level(self, node: Node, point: Floats, position: int) -> float:
        """Return the value of a node without inputs, at the level of the value at `position`."""
        expression = self.expression
        z = self._extreme_rows
        owner = expression.owners[position]
        constant = expression.constants[owner]
        if constant.by:
            level = position - expression.owners.index(owner)
            z = z[z[:, constant.features[level]] == 1]
        values = all_values(ordered([node]), expression.given(z, point[None]))[node]
        return float(values.ravel()[0])

    @cached_property
    def _extreme_rows(self) -> Floats:
        return expressions.extreme_rows(self.data)

    @cached_property
    def _first_turn_starts(self) -> Floats:
        """Return where the first turn begins for a time such as t0 in sin(w*(t - t0)), else NaN."""
        starts = np.full(self.expression.stored, np.nan)
        for constant, (axis, sign) in self.anatomy.places.items():
            values = all_values(ordered([axis]), self.expression.known(self._extreme_rows))[axis]
            if is_far(0.0, values):
                starts[self.anatomy.mask(constant)] = np.min(sign * values)
            elif sign > 0:
                starts[self.anatomy.mask(constant)] = 0
        return starts

    def _unwound(self, point: Floats, turns: Floats) -> Floats:
        """Return each phase within half a turn of 0, and each time within its first turn."""
        low = np.where(np.isnan(self._first_turn_starts), -turns / 2, self._first_turn_starts)
        return np.where(np.isnan(turns), point, point - turns * np.floor((point - low) / turns))

    def _variants(self, point: Floats, turns: Floats) -> Iterator[Floats]:
        """Yield the point with one value negated, set to 1 or turned, or with two negated."""
        positions = np.arange(len(point))
        searched = np.flatnonzero(self.searched)
        unwound = self._unwound(point, turns)
        half_turned = self._unwound(point + turns / 2, turns)
        for k in searched:
            values = [-point[k], 1.0]
            if np.isfinite(turns[k]):
                values += [unwound[k], half_turned[k]]
            for value in values:
                yield np.where(positions == k, value, point)
        by_level = [np.flatnonzero(level & self.searched) for level in self.level_masks]
        for group in (searched[:_MAX_PAIRED], *by_level):
            for pair in combinations(group, 2):
                yield np.where(np.isin(positions, pair), -point, point)

    def _with_usual_signs(self, point: Floats) -> Floats:
        """Move to the variant with the same curve and the least penalty, until none has less."""
        turns = self.turns(point)
        for _ in range(_ROUNDS_PER_VALUE * int(self.searched.sum())):
            equals = self.matched(np.array(list(self._variants(point, turns))))
            is_set_to_one = ((equals == 1) & (point != 1)).any(axis=1)
            equals = equals[is_set_to_one | self.same_sizes(equals, point, turns)]
            best = min([point, *equals], key=lambda values: self.penalty(values, turns))
            if best is point:
                break
            point = best
        return point

    def _sort_key(self, point: Floats, term: Ints) -> float:
        """Return what a term is ordered by: its place if it is a peak, and else its rate."""
        anatomy = self.anatomy
        nodes = value_nodes(self.expression)
        values = [(nodes[k], float(point[k])) for k in term]
        in_waves = anatomy.within(*WAVES)
        for constant, value in values:
            if constant in anatomy.places and constant not in in_waves:
                _, sign = anatomy.places[constant]
                return value * sign
            if constant in anatomy.divisors and constant in anatomy.within("log", "log10"):
                return value
        rate_nodes = set(anatomy.within("exp", "power", *WAVES)) - {
            *anatomy.phases,
            *anatomy.places,
        }
        rates = [(constant, value) for constant, value in values if constant in rate_nodes]
        constant, value = rates[0] if rates else values[0]
        rate = value if constant in anatomy.logarithms else abs(value)
        return -rate if constant in anatomy.divisors else rate

    def _searched_positions(self, constants: list[Node]) -> Ints:
        """Return the positions of the searched values of some constants, in their order."""
        masks = [self.anatomy.mask(constant) & self.searched for constant in constants]
        return np.array([k for mask in masks for k in np.flatnonzero(mask)], int)

    def _split_by_level(self, first: Ints, second: Ints) -> list[tuple[Ints, Ints]]:
        """Pair two terms' values within each level if all are by level, and else as they are."""
        pairs = [(first[level[first]], second[level[second]]) for level in self.level_masks]
        are_paired = all(len(a) == len(b) > 0 for a, b in pairs)
        are_all_by_level = sum(len(a) for a, _ in pairs) == len(first)
        return pairs if are_paired and are_all_by_level else [(first, second)]

    def _like_terms(self) -> Iterator[tuple[Ints, Ints]]:
        """Yield the positions of the searched values of two terms that might change places."""
        for terms in self.anatomy.sums:
            for one, other in combinations(map(self._searched_positions, terms), 2):
                first = one[~np.isin(one, other)]
                second = other[~np.isin(other, one)]
                if len(first) == len(second) > 0:
                    yield from self._split_by_level(first, second)

    def _with_terms_in_order(self, point: Floats) -> Floats:
        """Swap each pair of like terms that is out of order, where the curve stays the same."""
        for first, second in self._like_terms():
            start = swapped(point, first, second)
            preference = self.name_votes(start, point)
            if preference == 0:
                preference = self._sort_key(point, first) - self._sort_key(point, second)
            if preference > 0:
                free = np.ones((1, len(point)), bool)
                free[0, np.r_[first, second]] = False
                matches = self.matched(start[None], steps=_FOLLOW_STEPS, free=free)
                if len(matches):
                    point = matches[0]
        return point
