"""The constants to report for each curve: sure, modest, and all of the same twin solution.

Looking for a curve's twins takes longer than fitting it. But which twin is the usual one depends
on the signs of the constants and on their order, so that is settled once for each such pattern.
"""

from collections.abc import Sequence

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.prepared import Prepared
from basisfit.numerics.nonlinear.polishing import polish
from basisfit.numerics.nonlinear.retreat import WELL_CONDITIONED, retreated
from basisfit.numerics.nonlinear.sensitivity import Sensitivity
from basisfit.numerics.nonlinear.separable import SeparableProblem, solve_linear
from basisfit.numerics.nonlinear.stacked_search import are_same_costs
from basisfit.parametric.curves.form import CommonForm
from basisfit.parametric.curves.search import Found, polished
from basisfit.parametric.curves.stacks import stack_of
from basisfit.parametric.expressions import linear_constants, problem_of
from basisfit.parametric.twins import preferred


def _pattern(point: Floats, is_linear: Bools) -> bytes:
    """Return the signs of the nonlinear values, and the order of the values of either kind."""
    searched = point[~is_linear]
    return np.r_[np.sign(searched), np.argsort(searched), np.argsort(point[is_linear])].tobytes()


def as_usual(
    form: CommonForm, curves: Sequence[Prepared], stack: SeparableProblem, points: Floats
) -> Floats:
    """Return for each curve the usual constants, of all that give the same curve as its point."""
    expression = form.expression
    everything = range(expression.stored)
    is_linear = np.isin(everything, linear_constants(expression, everything))
    if is_linear.all():
        return points
    points = points.copy()
    costs = solve_linear(stack, points).costs
    usual = {_pattern(expression.values, is_linear)}
    for k, curve in enumerate(curves):
        found_as = _pattern(points[k], is_linear)
        if found_as in usual:
            continue
        before = points[k].copy()
        points[k] = preferred(expression.with_values(before), curve, form.start)
        pattern = _pattern(points[k], is_linear)
        usual.add(pattern)
        alike = [j for j in range(k + 1, len(curves)) if _pattern(points[j], is_linear) == found_as]
        if pattern == found_as or not alike:
            continue

        # What swapped or negated this curve's constants may do so for those that are like it.
        sources = np.abs(np.abs(points[k, :, None]) - np.abs(before)).argmin(axis=1)
        signs = np.where(points[k] * before[sources] < 0, -1, 1)
        others = stack.of(np.array(alike))
        moved, moved_costs = polished(others, points[alike][:, sources] * signs)
        for j, point, is_same in zip(
            alike, moved, are_same_costs(others, moved_costs, costs[alike]), strict=True
        ):
            if is_same and _pattern(point, is_linear) == pattern:
                points[j] = point
    return points


def _made_sure(form: CommonForm, curve: Prepared, found: Found, jacobian: Floats) -> Floats:
    """Return a curve's constants after whatever more a doubtful or a distant minimum needs."""
    is_well_conditioned = Sensitivity.of(jacobian).condition < WELL_CONDITIONED
    if is_well_conditioned and not found.is_in_doubt:
        return found.values
    problem = problem_of(form.expression, curve)
    values = found.values
    if found.is_in_doubt and (searched := form.fully_searched(curve.source)) is not None:
        rivals = np.vstack([searched, values])
        values = rivals[np.argmin(solve_linear(problem, rivals).costs)]
    return retreated(problem, polish(problem, values))


def settled(form: CommonForm, curves: Sequence[Prepared], found: Sequence[Found]) -> Floats:
    """Return the constants to report for each curve, as (curves, constants)."""
    points = np.array([each.values for each in found])
    if form.needs_full_searches:
        return points
    stack = stack_of(form.expression, curves)
    triples = zip(curves, found, stack.jacobians(points), strict=True)
    return as_usual(form, curves, stack, np.array([_made_sure(form, *own) for own in triples]))
