"""Inverse prediction: the inputs at which a model gives a reading.

A solution's interval is the stretch around it whose prediction intervals hold the reading, so it
covers as they do.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from basisfit.arrays import Bools, Floats, chunks
from basisfit.model.model import ModelRecord
from basisfit.model.probes import typical_row
from basisfit.tables.naming import matching_names
from basisfit.use.answers import Inverse, Solution, predicted_at
from basisfit.use.region import Axis, Region, axes_of

# Two solutions within one step of the grid are missed.
_EVEN, _BY_RATIOS = 600, 200
# A solution is found to its last digits, and its interval to a few.
_HALVINGS, _FEW_HALVINGS = 45, 20
# The most by which the search goes beyond the rows, as a share of their range.
_MARGIN = 0.05


def inverse_region(
    model: ModelRecord, fix: Mapping[str, Any] | None, within: Mapping[str, Any] | None
) -> Region:
    """Return the region in which to look for a reading.

    It has a margin, since noise takes a reading past the last standard. Inputs that the model
    does not depend on are held at a typical value, unless the user says otherwise.
    """
    axes = []
    for axis, bounds in zip(
        axes_of(model.schema, model.support.bounds), model.support.bounds, strict=True
    ):
        margin = _MARGIN * (axis.high - axis.low)
        low, high = (
            max(bounds.allowed[0], axis.low - margin),
            min(bounds.allowed[1], axis.high + margin),
        )
        low, high = axis.seen if axis.labels else (max(low, 0.0) if axis.low >= 0 else low, high)
        axes.append(replace(axis, low=low, high=high, seen=(low, high)))
    given = [*(fix or ()), *(within or ())]
    return _with_idle_inputs_held(model, Region.of(axes, fix, within), given)


def _with_idle_inputs_held(model: ModelRecord, region: Region, given: list[str]) -> Region:
    """Hold each idle input, unless its name is `given` or a relation ties it to others."""
    related = {i for relation in model.support.relations for i in relation.columns}
    idle, axes, typical = set(model.idle_columns) - related, list(region.axes), typical_row(model)
    for i, j in region.places(model.schema):
        if i in idle and not matching_names(axes[j].name, [*map(str, given)]):
            value = 0 if axes[j].labels else float(typical[i])
            axes[j] = replace(axes[j], low=value, high=value)
    held = Region(tuple(axes))
    return held if held.free else region


@dataclass(frozen=True, eq=False)
class Inverted:
    """For each reading: its `solutions`, the `nearest` input, and the `reach` of its curve."""

    solutions: list[list[Solution]]
    nearest: Floats
    reach: Floats


def _grid(axis: Axis) -> Floats:
    """Finer towards the low end, where a dilution series has most of its rows."""
    shares = np.geomspace(1e-9, 1, _BY_RATIOS)
    near_the_end = axis.low + (axis.high - axis.low) * shares
    return np.unique(np.r_[axis.at(np.linspace(0, 1, _EVEN)), near_the_end].clip(max=axis.high))


def _boundary(
    holds: Callable[[Floats], Bools], inside: Floats, beyond: Floats, halvings: int
) -> Floats:
    for _ in range(halvings if len(inside) else 0):
        held = holds(middle := (inside + beyond) / 2)
        inside, beyond = np.where(held, middle, inside), np.where(held, beyond, middle)
    return inside


def inverted(
    model: ModelRecord, x: Floats, column: int, axis: Axis, readings: Floats, level: float
) -> Inverted:
    """`x` has a raw row for each reading, whose `column` is to be found along the axis."""

    def rows(base: Floats, values: Floats) -> Floats:
        return np.where(np.arange(x.shape[1]) == column, values[:, None], base)

    grid, found = _grid(axis), list[tuple[Any, ...]]()
    nearest, reach = np.full(len(x), np.nan), np.full((len(x), 2), np.nan)
    others = np.nan_to_num(rows(x, np.zeros(len(x))), nan=np.inf)
    _, firsts, curves = np.unique(others, axis=0, return_index=True, return_inverse=True)
    for number, first in enumerate(firsts):
        along = rows(x[first], grid)
        curve, (lower, upper) = model.predict(along), model.interval(along, level)
        own = np.flatnonzero((curves.ravel() == number) & ~np.isnan(readings))
        reach[own] = np.fmin.reduce(curve), np.fmax.reduce(curve)
        for part in chunks(len(own), len(grid)):
            wanted = readings[own[part], None]
            gaps, excluded = curve - wanted, ~((lower <= wanted) & (wanted <= upper))
            nearest[own[part]] = grid[np.argmin(np.nan_to_num(np.abs(gaps), nan=np.inf), axis=1)]
            signs = np.sign(gaps)
            # A curve that is level at the reading has one solution there, not one a step.
            crossed = (signs[:, :-1] * signs[:, 1:] <= 0) & (signs[:, :-1] != 0)
            crossed[:, 0] |= signs[:, 0] == 0
            for i, k in np.argwhere(crossed).tolist():
                ends = np.flatnonzero(excluded[i])
                below, above = (
                    ends[ends <= k].max(initial=-1),
                    ends[ends > k].min(initial=len(grid)),
                )
                found.append((own[part][i], k, signs[i, k], below, above))
    owner, step, sign, below, above = np.array(found, int).reshape(-1, 5).T
    wanted, base = readings[owner], x[owner]

    def is_short(values: Floats) -> Bools:
        return (model.predict(rows(base, values)) - wanted) * sign > 0

    def is_held(values: Floats) -> Bools:
        lower, upper = model.interval(rows(base, values), level)
        return (lower <= wanted) & (wanted <= upper)

    roots = _boundary(is_short, grid[step], grid[step + 1], _HALVINGS)
    lows, highs = (
        np.where(
            end == past,
            grid[edge],
            _boundary(is_held, roots, grid[end.clip(0, len(grid) - 1)], _FEW_HALVINGS),
        )
        for end, past, edge in ((below, -1, 0), (above, len(grid), -1))
    )
    solutions: list[list[Solution]] = [[] for _ in readings]
    # A formula may also change sign at a pole.
    is_root = is_held(roots) | np.isclose(
        model.predict(rows(base, roots)), wanted, 1e-9, 1e-9 * model.output.scale
    )
    for k in np.flatnonzero(is_root).tolist():
        cut = bool(below[k] < 0 or above[k] == len(grid))
        solutions[owner[k]].append(Solution(float(roots[k]), float(lows[k]), float(highs[k]), cut))
    return Inverted(solutions, nearest, reach)


def inverse_answer(model: ModelRecord, region: Region, reading: float, level: float) -> Inverse:
    (j,) = (j for j in region.free if not region.axes[j].labels)
    axis, point = region.axes[j], region.at(np.zeros((1, len(region.axes))))
    x, column = region.rows(model.schema, point), model.schema.names.index(axis.name)
    found = inverted(model, x, column, axis, np.array([reading]), level)
    solutions, (least, most) = found.solutions[0], found.reach[0]
    point[0, j] = solutions[0].input if solutions else found.nearest[0]
    predictions, outside = predicted_at(region, [model], point[0], level)

    def spelled(value: float) -> str:
        return f"{value:.5g}" if axis.column.kind == "number" else str(axis.shown(value))

    each = [f"{spelled(s.input)} ({spelled(s.lower)} to {spelled(s.upper)})" for s in solutions]
    text = f"{model.target} is {reading:g} where {axis.name} is {', or '.join(each)}."
    text += (
        f" In brackets: {100 * level:g}% intervals."
        if len(each) > 1
        else f" That is a {100 * level:g}% interval."
    )
    if any(solution.cut for solution in solutions):
        text += f" The range of {axis.name} cuts an interval short, so it may lie further out."
    if not solutions:
        text = (
            f"{reading:g} is beyond the curve: {model.target} runs from {least:.5g} to {most:.5g} "
            f"as {axis.name} goes from {spelled(axis.low)} to {spelled(axis.high)}. It comes "
            f"nearest at {spelled(point[0, j])}."
        )
    text += " That is outside the data, so it is a guess." * (outside and bool(solutions))
    return Inverse(
        region.shown(point[0].tolist()),
        bool(solutions),
        outside,
        point[0, j] in (axis.low, axis.high),
        predictions,
        level,
        () if solutions else (model.target,),
        text,
        input_interval=(solutions[0].lower, solutions[0].upper) if solutions else None,
        solutions=tuple(solutions),
    )
