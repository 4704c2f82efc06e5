"""The constants that place a jump or a kink in a fitted curve.

The sum of squares is smooth in such a constant only while it stays in one gap between the rows. At
each row it has a step or a corner, so derivatives say nothing of the other gaps.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.data.prepared import Prepared
from basisfit.expr.evaluation import all_values
from basisfit.expr.node import Node, ordered
from basisfit.model.expression import Expression
from basisfit.parametric.anatomy import Anatomy
from basisfit.parametric.switches import crossings, switches_in

# A smooth place acts as a jump if a slope misjudges the effect of passing some rows by this factor.
_SLOPE_ERROR_FACTOR = 30
# A break is put just off the middle of its gap, where a held-out row of a grid might give 0/0.
_INTO_GAP = 0.5 + 1e-6
# A step of this share of the rows' size passes a row, whatever the rounding.
_HAIR = 1e-14
# A curve jumps if that step makes this share of the change that a whole gap makes.
_SHARE_OF_A_JUMP = 1e-2
# On more rows than this, the corners that a kink makes in the sum of squares are negligible.
_MAX_ROWS_FOR_KINKS = 2_000


@dataclass(frozen=True, eq=False)
class Break:
    """A constant that places a jump or a kink.

    Attributes
    ----------
    position
        Its position among the formula's values.
    rows
        The sorted values at which it passes a row. Gap k lies between entries k and k + 1.
    is_jump
        Whether the curve jumps there. Otherwise only its slope does.
    has_slope
        Whether the constant has any effect while it stays within its gap.
    """

    position: int
    rows: Floats
    is_jump: bool = False
    has_slope: bool = True

    @property
    def last_gap(self) -> int:
        return len(self.rows) - 2

    @property
    def hair(self) -> float:
        """Return a step that is just long enough to pass a row."""
        return _HAIR * float(np.abs(self.rows).max())

    def gap_of(self, point: Floats) -> int:
        """Return the gap in which a point has the break, or the nearest one."""
        return int(np.clip(np.searchsorted(self.rows, point[self.position]) - 1, 0, self.last_gap))

    def middles(self, gaps: Ints) -> Floats:
        return self.rows[gaps] + _INTO_GAP * np.diff(self.rows)[gaps]

    def moved(self, point: Floats, places: Floats) -> Floats:
        """Return copies of a point, with the break at each of these places."""
        points = np.tile(point, (len(places), 1))
        points[:, self.position] = places
        return points


def _candidates(
    expression: Expression, z: Floats, constant: Node, by_row: list[Floats]
) -> Iterator[Break]:
    """Yield each value of a constant, with the places at which it passes the rows of its level."""
    anatomy = Anatomy(expression)
    owner = expression.constants[anatomy.constants.index(constant)]
    places = np.array(by_row).reshape(-1, len(z))
    positions = np.flatnonzero(anatomy.mask(constant))
    for position, shares in zip(positions, owner.shares(z), strict=True):
        rows = np.unique(places[np.isfinite(places) & (shares > 0)])
        if len(rows) > 1:
            yield Break(int(position), rows)


def _at_switches(expression: Expression, z: Floats) -> list[Break]:
    """Return the values that move a comparison, `sign`, `abs`, `min` or `max` across the rows."""
    nodes = ordered(side for pair in switches_in(expression.formula) for side in pair)
    values = all_values(nodes, expression.given(z, expression.values[None]))
    found: list[Break] = []
    for each in expression.constants:
        if each.symbol.node in nodes:
            by_row = crossings(expression.formula, each.symbol.node, values)
            found += _candidates(expression, z, each.symbol.node, by_row)
    return found


def _at_places(expression: Expression, z: Floats) -> Iterator[Break]:
    """Yield the values that are taken from an input, as b is in tanh(1e4*(x - b))."""
    for constant, (axis, sign) in Anatomy(expression).places.items():
        values = sign * all_values(ordered([axis]), expression.known(z))[axis][0]
        yield from _candidates(expression, z, constant, [values])


def _changes(place: Break, expression: Expression, z: Floats, ends: Floats) -> float:
    """Return the most that any row's value changes between two places of the break."""
    (before, after), _ = expression.at(z, place.moved(expression.values, ends))
    with np.errstate(invalid="ignore"):
        return float(np.fmax.reduce(np.abs(after - before), initial=0))


def _is_discontinuous(place: Break, expression: Expression, z: Floats) -> bool:
    """Return whether the curve changes abruptly as the break passes a row beside it."""
    gap = place.gap_of(expression.values)
    low, high = place.rows[gap : gap + 2]
    both_ways = np.array([-1.0, 1.0])
    return any(
        _changes(place, expression, z, row + both_ways * place.hair)
        > _SHARE_OF_A_JUMP * _changes(place, expression, z, row + both_ways * (high - low) / 2)
        for row in (low, high)
    )


def _is_steep(place: Break, expression: Expression, z: Floats, jacobian: Floats) -> bool:
    """Return whether moving a place across the nearest rows is nothing like what its slope says."""
    point = expression.values
    if not place.rows[0] < point[place.position] < place.rows[-1]:
        return False
    ends = place.middles((place.gap_of(point) + np.array([-1, 1])).clip(0, place.last_gap))
    actual = _changes(place, expression, z, ends)
    expected = np.abs(jacobian[place.position]).max() * np.ptp(ends)
    is_underestimated = actual > _SLOPE_ERROR_FACTOR * expected
    is_overestimated = actual > 0 and expected > _SLOPE_ERROR_FACTOR * actual
    return bool(is_underestimated or is_overestimated)


def breaks_of(expression: Expression, data: Prepared) -> list[Break]:
    """Return the places at which the fitted curve jumps or kinks, as far as the rows can see."""
    z = data.z
    switched = _at_switches(expression, z)
    positions = {place.position for place in switched}
    smooth = [place for place in _at_places(expression, z) if place.position not in positions]
    if not (switched or smooth):
        return []
    _, (jacobian,) = expression.at(z, expression.values[None], range(len(expression.constants)))
    has_slope = jacobian.any(axis=1).tolist()
    found = []
    for place in switched:
        is_jump = _is_discontinuous(place, expression, z)
        if is_jump or len(z) <= _MAX_ROWS_FOR_KINKS:
            found.append(replace(place, is_jump=is_jump, has_slope=has_slope[place.position]))
    for place in smooth:
        if _is_steep(place, expression, z, jacobian):
            is_sloped = has_slope[place.position]
            # With any slope left, the constant keeps the standard error that this gives it.
            found.append(replace(place, is_jump=not is_sloped, has_slope=is_sloped))
    return found
