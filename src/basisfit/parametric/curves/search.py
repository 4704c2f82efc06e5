"""The constants of each of a batch of curves, as if it were alone."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.data.prepared import Prepared
from basisfit.model.expression import Expression
from basisfit.numerics.nonlinear.separable import SeparableProblem, descend
from basisfit.numerics.nonlinear.stacked_search import Draw, StackedSearch
from basisfit.parametric import deviance
from basisfit.parametric.curves.form import LEVEL, CommonForm
from basisfit.parametric.curves.stacks import stack_of
from basisfit.parametric.expressions import problem_of
from basisfit.parametric.starts import start_sampler
from basisfit.seeds import generator

# From near its minimum, a curve gets this many steps, which stop once they gain this share.
_POLISH_STEPS = 60
_POLISH_TOLERANCE = 1e-13


class Found(NamedTuple):
    """A curve's best constants and its best level, each with the cost of the curve's problem.

    The cost is infinite if the formula was undefined wherever it was tried.
    """

    values: Floats
    cost: float
    is_in_doubt: bool
    level: float
    level_cost: float


def _scales_of(curve: Prepared) -> Hashable:
    """Return the rough places and sizes of a curve's rows. Curves alike in these share draws."""
    widths = np.ptp(curve.z, axis=0)
    sizes = np.where(widths > 0, widths, np.abs(curve.z[0]))
    with np.errstate(all="ignore"):
        places = np.round(2 * curve.z.min(axis=0) / sizes)
        return np.r_[
            places, np.round(np.log2(sizes)), np.round(np.log10(abs(curve.unit)))
        ].tobytes()


def sampler(expression: Expression, curves: Sequence[Prepared], seed: int) -> Draw:
    """Return a function that draws starts for some of the curves, from the scales of their rows."""
    rng = generator("starts", seed)
    keys = [_scales_of(curve) for curve in curves]
    samplers: dict[Hashable, Callable[[int], Floats]] = {}
    for key, curve in zip(keys, curves, strict=True):
        if key not in samplers:
            problem = problem_of(expression, curve)
            samplers[key] = start_sampler(
                expression, curve, problem, distinct_values=len(curve), rng=rng
            )

    def draw(which: Ints, count: int) -> Floats:
        drawn = {key: samplers[key](count) for key in dict.fromkeys(keys[k] for k in which)}
        return np.array([drawn[keys[k]] for k in which])

    return draw


def polished(stack: SeparableProblem, points: Floats) -> tuple[Floats, Floats]:
    """Return the minimum near each curve's point, to its last digits, and the cost there."""
    solution = descend(stack, points, steps=_POLISH_STEPS, tolerance=_POLISH_TOLERANCE)
    return solution.points, solution.costs


def _searched_together(form: CommonForm, curves: Sequence[Prepared]) -> tuple[Floats, Bools]:
    """Return each curve's best point, and whether it is in doubt."""
    expression = form.expression
    everyone = np.arange(len(curves))
    free = np.ones(expression.stored, bool)
    from_pilot = np.tile(expression.values, (len(curves), 1))
    approximations = [deviance.as_least_squares(curve) for curve in curves]
    stack = stack_of(expression, approximations)
    search = StackedSearch(stack, from_pilot, free)
    search.descend_from(everyone, from_pilot[:, None])
    is_in_doubt = np.zeros(len(curves), bool)
    if not stack.linear.all():
        search.run(sampler(expression, approximations, form.seed))
        is_in_doubt = search.is_in_doubt
    if all(curve.source.is_least_squares for curve in curves):
        return search.points, is_in_doubt

    under_noise = StackedSearch(stack_of(expression, curves), search.points, free)
    under_noise.descend_from(everyone, np.stack([search.points, from_pilot], axis=1))
    return under_noise.points, is_in_doubt


def _searched_in_turn(form: CommonForm, curves: Sequence[Prepared]) -> tuple[Floats, Bools]:
    """Return the result of each curve's own full search, or else the pilot's constants."""
    found = [form.fully_searched(curve.source) for curve in curves]
    points = [form.expression.values if values is None else values for values in found]
    return np.array(points), np.zeros(len(curves), bool)


def searched(form: CommonForm, curves: Sequence[Prepared]) -> list[Found]:
    """Return the best constants of each curve, and the level that would fit it best."""
    search = _searched_in_turn if form.needs_full_searches else _searched_together
    points, is_in_doubt = search(form, curves)
    points, costs = polished(stack_of(form.expression, curves), points)
    means = [np.average(deviance.targets_of(curve), weights=curve.weights) for curve in curves]
    levels, level_costs = polished(stack_of(LEVEL, curves), np.array(means)[:, None])
    fields = costs.tolist(), is_in_doubt.tolist(), levels[:, 0].tolist(), level_costs.tolist()
    return [Found(*own) for own in zip(points, *fields, strict=True)]
