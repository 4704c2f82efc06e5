"""Inverse prediction: the inputs at which a model gives a reading.

A solution's interval is the stretch around it whose prediction intervals hold the reading, so it
covers as they do.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from basisfit.arrays import Bools, Floats, Ints, chunks
from basisfit.model.model import ModelRecord
from basisfit.model.probes import typical_row
from basisfit.model.support import Bounds
from basisfit.tables.naming import matching_names
from basisfit.use.answers import Inverse, Solution, predicted_at
from basisfit.use.region import Axis, Region

# Two solutions within one step of the grid are missed.
_EVEN_POINTS = 600
# The grid has this many more points, which are spaced by ratios from the low end.
_GEOMETRIC_POINTS = 200
# This many halvings of a step find a solution to its last digits.
_SOLUTION_HALVINGS = 45
# The ends of its interval need only a few digits.
_INTERVAL_HALVINGS = 20
# A prediction equals a reading if it is within this share of it, or of the target's scale.
_EQUAL = 1e-9
# The most by which the search goes beyond the rows, as a share of their range.
_MARGIN = 0.05


def inverse_region(
    model: ModelRecord, fix: Mapping[str, Any] | None, within: Mapping[str, Any] | None
) -> Region:
    """Return the region in which to look for a reading.

    It has a margin, since noise takes a reading past the last standard. Inputs that the model
    does not depend on are held at a typical value, unless the user says otherwise.
    """
    axes = [_with_margin(model, bounds) for bounds in model.support.bounds]
    given = [*(fix or ()), *(within or ())]
    return _with_idle_inputs_held(model, Region.of(axes, fix, within), given)


def _with_margin(model: ModelRecord, bounds: Bounds) -> Axis:
    """Return an input's axis, a little longer than its rows but not newly below 0."""
    axis = Axis.of(model.schema.columns[bounds.column], bounds)
    if axis.labels:
        return axis
    margin = _MARGIN * (axis.high - axis.low)
    low = max(bounds.allowed[0], axis.low - margin)
    high = min(bounds.allowed[1], axis.high + margin)
    if axis.low >= 0:
        low = max(low, 0.0)
    return replace(axis, low=low, high=high, seen=(low, high))


def _with_idle_inputs_held(model: ModelRecord, region: Region, given: list[str]) -> Region:
    """Hold each idle input, unless its name is `given` or a relation ties it to others."""
    idle = set(model.idle_columns) - model.support.related_columns
    typical = typical_row(model)
    axes = list(region.axes)
    for i, j in region.places(model.schema):
        if i in idle and not matching_names(axes[j].name, [*map(str, given)]):
            value = 0 if axes[j].labels else float(typical[i])
            axes[j] = replace(axes[j], low=value, high=value)
    held = Region(tuple(axes))
    return held if held.free else region


@dataclass(frozen=True, eq=False)
class Inverted:
    """What was found for each reading.

    `nearest` is the input whose prediction comes nearest to it, and `reach` has the least and
    the most of the predictions along the axis.
    """

    solutions: list[list[Solution]]
    nearest: Floats
    reach: Floats


class _Crossing(NamedTuple):
    """A curve passes a `reading` between the grid's points `step` and `step + 1`.

    `sign` is that of the prediction less the reading at `step`. `below` and `above` are the
    nearest points whose intervals exclude the reading, or one past the grid's end if none does.
    """

    reading: int
    step: int
    sign: int
    below: int
    above: int


def _grid(axis: Axis) -> Floats:
    """Return points along an axis, closer at the low end where a dilution series has its rows."""
    even = axis.at(np.linspace(0, 1, _EVEN_POINTS))
    geometric = axis.low + (axis.high - axis.low) * np.geomspace(1e-9, 1, _GEOMETRIC_POINTS)
    return np.unique(np.concatenate([even, geometric]).clip(max=axis.high))


def _bisect(
    holds: Callable[[Floats], Bools], inside: Floats, beyond: Floats, halvings: int
) -> Floats:
    """Return the last value on the way from `inside` to `beyond` at which a test holds."""
    if not len(inside):
        return inside
    for _ in range(halvings):
        middle = (inside + beyond) / 2
        held = holds(middle)
        inside = np.where(held, middle, inside)
        beyond = np.where(held, beyond, middle)
    return inside


def _with_column(x: Floats, column: int, values: Floats) -> Floats:
    """Return raw rows with other values in one column. A single row is repeated for each."""
    return np.where(np.arange(x.shape[-1]) == column, values[:, None], x)


def _crossings(readings: Ints, gaps: Floats, excluded: Bools) -> Iterator[_Crossing]:
    """Yield each change of sign in `gaps`, the predictions less the readings along the grid."""
    signs = np.sign(gaps)
    # A curve that is level at the reading has one solution there, and not one in every step.
    crossed = (signs[:, :-1] * signs[:, 1:] <= 0) & (signs[:, :-1] != 0)
    crossed[:, 0] |= signs[:, 0] == 0
    for i, step in np.argwhere(crossed).tolist():
        ends = np.flatnonzero(excluded[i])
        below = ends[ends <= step].max(initial=-1)
        above = ends[ends > step].min(initial=gaps.shape[1])
        yield _Crossing(readings[i], step, int(signs[i, step]), below, above)


def _solutions(
    model: ModelRecord,
    x: Floats,
    column: int,
    grid: Floats,
    readings: Floats,
    crossings: list[_Crossing],
    level: float,
) -> list[list[Solution]]:
    """Return the solutions for each reading, by bisection within all crossings at once."""
    owner, step, sign, below, above = np.array(crossings, int).reshape(-1, len(_Crossing._fields)).T
    wanted = readings[owner]
    rows_at = partial(_with_column, x[owner], column)

    def is_before_root(values: Floats) -> Bools:
        return (model.predict(rows_at(values)) - wanted) * sign > 0

    def is_in_interval(values: Floats) -> Bools:
        lower, upper = model.interval(rows_at(values), level)
        return (lower <= wanted) & (wanted <= upper)

    roots = _bisect(is_before_root, grid[step], grid[step + 1], _SOLUTION_HALVINGS)

    def interval_end(excluded: Ints) -> Floats:
        beyond = grid[excluded.clip(0, len(grid) - 1)]
        return _bisect(is_in_interval, roots, beyond, _INTERVAL_HALVINGS)

    is_cut_below = below < 0
    is_cut_above = above == len(grid)
    lows = np.where(is_cut_below, grid[0], interval_end(below))
    highs = np.where(is_cut_above, grid[-1], interval_end(above))
    # A formula may also change sign at a pole, which is no solution.
    predicted = model.predict(rows_at(roots))
    is_equal = np.isclose(predicted, wanted, rtol=_EQUAL, atol=_EQUAL * model.output.scale)
    solutions: list[list[Solution]] = [[] for _ in readings]
    for k in np.flatnonzero(is_in_interval(roots) | is_equal).tolist():
        cut = bool(is_cut_below[k] or is_cut_above[k])
        solutions[owner[k]].append(Solution(float(roots[k]), float(lows[k]), float(highs[k]), cut))
    return solutions


def inverted(
    model: ModelRecord, x: Floats, column: int, axis: Axis, readings: Floats, level: float
) -> Inverted:
    """Find the values of one `column` along an axis at which the model gives each reading.

    `x` has a raw row for each reading, with the other inputs.
    """
    grid = _grid(axis)
    nearest = np.full(len(x), np.nan)
    reach = np.full((len(x), 2), np.nan)
    crossings: list[_Crossing] = []
    # Readings with the same other inputs share a curve. Unlike NaN, infinity equals itself.
    others = np.nan_to_num(_with_column(x, column, np.zeros(len(x))), nan=np.inf)
    _, firsts, curves = np.unique(others, axis=0, return_index=True, return_inverse=True)
    for number, first in enumerate(firsts):
        along = _with_column(x[first], column, grid)
        curve = model.predict(along)
        lower, upper = model.interval(along, level)
        on_curve = np.flatnonzero((curves.ravel() == number) & ~np.isnan(readings))
        reach[on_curve] = np.fmin.reduce(curve), np.fmax.reduce(curve)
        for part in chunks(len(on_curve), len(grid)):
            positions = on_curve[part]
            wanted = readings[positions, None]
            gaps = curve - wanted
            nearest[positions] = grid[np.argmin(np.nan_to_num(np.abs(gaps), nan=np.inf), axis=1)]
            excluded = ~((lower <= wanted) & (wanted <= upper))
            crossings += _crossings(positions, gaps, excluded)
    solutions = _solutions(model, x, column, grid, readings, crossings, level=level)
    return Inverted(solutions, nearest, reach)


def _spelled(axis: Axis, value: float) -> str:
    return f"{value:.5g}" if axis.column.kind == "number" else str(axis.shown(value))


def _solved_text(
    target: str, axis: Axis, reading: float, solutions: list[Solution], level: float
) -> str:
    """Return sentences on where the model gives the reading, and how surely."""
    places = [
        f"{_spelled(axis, each.input)} ({_spelled(axis, each.lower)} to "
        f"{_spelled(axis, each.upper)})"
        for each in solutions
    ]
    text = f"{target} is {reading:g} where {axis.name} is {', or '.join(places)}."
    if len(places) > 1:
        text += f" In brackets: {100 * level:g}% intervals."
    else:
        text += f" That is a {100 * level:g}% interval."
    if any(solution.cut for solution in solutions):
        text += f" The range of {axis.name} cuts an interval short, so it may lie further out."
    return text


def _unsolved_text(target: str, axis: Axis, reading: float, found: Inverted) -> str:
    """Return sentences on how near the model comes to a reading that it never gives."""
    least, most = found.reach[0]
    return (
        f"{reading:g} is beyond the curve: {target} runs from {least:.5g} to {most:.5g} as "
        f"{axis.name} goes from {_spelled(axis, axis.low)} to {_spelled(axis, axis.high)}. It "
        f"comes nearest at {_spelled(axis, found.nearest[0])}."
    )


def inverse_answer(model: ModelRecord, region: Region, reading: float, level: float) -> Inverse:
    """Return the inputs that give one reading, in a region that has one free axis of numbers."""
    (free,) = (j for j in region.free if not region.axes[j].labels)
    axis = region.axes[free]
    point = region.at(np.zeros((1, len(region.axes))))[0]
    x = region.rows(model.schema, point[None])
    column = model.schema.names.index(axis.name)
    found = inverted(model, x, column, axis, readings=np.array([reading]), level=level)
    solutions = found.solutions[0]
    point[free] = solutions[0].input if solutions else found.nearest[0]
    predictions, outside = predicted_at(region, [model], point, level)
    if solutions:
        text = _solved_text(model.target, axis, reading, solutions, level)
        if outside:
            text += " That is outside the data, so it is a guess."
    else:
        text = _unsolved_text(model.target, axis, reading, found)
    return Inverse(
        inputs=region.shown(point.tolist()),
        feasible=bool(solutions),
        outside=outside,
        on_edge=point[free] in (axis.low, axis.high),
        predictions=predictions,
        level=level,
        in_the_way=() if solutions else (model.target,),
        text=text,
        input_interval=(solutions[0].lower, solutions[0].upper) if solutions else None,
        solutions=tuple(solutions),
    )
