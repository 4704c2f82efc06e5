"""Formulas: a proof by interval arithmetic, and constants that are refitted until it succeeds."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.errors import NotApplicable
from basisfit.expr.bounds import is_finite_on
from basisfit.expr.derivatives import derivatives
from basisfit.expr.evaluation import all_values
from basisfit.expr.monotony import is_monotone_on
from basisfit.expr.node import ordered
from basisfit.expr.parsing import Symbol
from basisfit.messages import Note
from basisfit.model.expression import Expression
from basisfit.model.fit import Fit
from basisfit.parametric import expressions
from basisfit.seeds import generator

# Each attempt asks for a least slope, as a share of a typical one. A larger one is sooner proved.
_MARGINS = (1e-4, 1e-4, 1e-3, 1e-2, 1e-2)
# The slopes are constrained at this many points. More make each step slower, and a proof likelier.
_CHECK_POINTS = 1_000
# The points are drawn this share of the range beyond the box and then clipped onto its faces.
_OVERHANG = 0.15
# The cost is that of a sample of this many rows, since more would hardly move its minimum.
_MAX_ROWS = 20_000
# An attempt takes up to this many steps of SLSQP.
_MAX_STEPS = 60
# SLSQP needs finite constraints, so the distance to a missing limit is taken as this.
_MAX_SLACK = 1e9
_REFITTED = Note(
    "monotone-refit",
    "The constants are the best that keep the formula monotone. Plain least squares would not, so "
    "there are no standard errors.",
)


def _directions(expression: Expression, data: Prepared, signs: Mapping[int, int]) -> dict[str, int]:
    """Return 1 for each input in which the right side must rise, and -1 where it must fall.

    They are the opposite of the target's `signs` if the left side falls as the target rises.
    """
    left_side_sign = 1 if expressions.unit_of(data) > 0 else -1
    return {name: left_side_sign * signs[j] for name, j in expression.inputs.items() if j in signs}


def is_monotone(expression: Expression, data: Prepared) -> bool:
    """Return whether a formula is proved to be as monotone as the data's constraints ask."""
    directions = _directions(expression, data, data.signs)
    if not directions:
        return True
    box = expressions.box_of(expression, data)
    if not is_finite_on(expression.formula, box):
        return False
    return all(
        is_monotone_on(expression.formula, Symbol(name).node, sign, box)
        for name, sign in directions.items()
    )


def _check_points(data: Prepared) -> Floats:
    """Return features in the box of the rows, many of them on its faces and corners."""
    rng = generator("monotone")
    low = data.z.min(axis=0)
    high = data.z.max(axis=0)
    shares = rng.uniform(-_OVERHANG, 1 + _OVERHANG, (_CHECK_POINTS, data.inputs)).clip(0, 1)
    numbers = low + (high - low) * shares
    is_level = [feature.kind == "level" for feature in data.encoder.features]
    levels = data.z[rng.integers(len(data), size=_CHECK_POINTS)]
    return np.unique(np.where(is_level, levels, numbers), axis=0)


def _constrained_values(
    fit: Fit, expression: Expression, directions: Mapping[str, int]
) -> Iterator[Floats]:
    """Yield the best constants whose slopes have the right signs, by ever wider margins.

    The solver takes a `step` from the unconstrained fit along the posterior's directions, in which
    the cost is equally curved.
    """
    from scipy.optimize import minimize

    data = fit.data
    root = fit.posterior.root[:, : expression.stored] * np.sqrt(len(data))
    if not len(root):
        return
    start = expression.values
    problem = expressions.problem_of(expression, data.sample(_MAX_ROWS, 0))
    z = _check_points(data)
    graphs = derivatives(expression.formula, [Symbol(name).node for name in directions])
    nodes = ordered(graphs)
    ranges = np.array([np.ptp(data.z[:, expression.inputs[name]]) for name in directions])
    signs = np.array(list(directions.values()))
    slope_units = ranges * (signs / abs(expressions.unit_of(data)))

    def values_at(step: Floats) -> Floats:
        return start + step @ root

    def slopes(step: Floats) -> Floats:
        """Return the slopes at all check points, which are positive where they are as asked."""
        found = all_values(nodes, expression.given(z, values_at(step)[None]))
        by_input = [np.broadcast_to(found[graph], (1, len(z)))[0] for graph in graphs]
        return np.nan_to_num(slope_units[:, None] * by_input).ravel()

    def cost_and_gradient(step: Floats) -> tuple[float, Floats]:
        outputs, jacobian = problem.linearised(values_at(step))
        residuals = outputs - problem.y
        per_row = residuals / len(residuals)
        return float(per_row @ residuals), 2 * root @ jacobian @ per_row

    def slack(step: Floats, margins: Floats) -> Floats:
        """Return by how much each constraint on a slope, and each limit, is kept."""
        values = values_at(step)
        slacks = np.r_[slopes(step) - margins, values - problem.low, problem.high - values]
        return slacks.clip(max=_MAX_SLACK)

    step = np.zeros(len(root))
    # Only the points where a slope has been wrong get a margin, so that the others may stay flat.
    needs_margin = np.zeros(len(z) * len(directions), bool)
    for margin in _MARGINS:
        least_slope = margin / 2 if needs_margin.any() else 0
        needs_margin |= slopes(step) < least_slope
        margins = np.where(needs_margin, margin, 0.0)
        step = minimize(
            cost_and_gradient,
            step,
            jac=True,
            method="SLSQP",
            constraints={"type": "ineq", "fun": slack, "args": (margins,)},
            options={"maxiter": _MAX_STEPS, "ftol": 1e-10},
        ).x
        yield values_at(step).clip(problem.low, problem.high)


def monotone_formula(fit: Fit, expression: Expression, signs: Mapping[int, int]) -> Fit:
    """Return the fit if it is proved monotone, and else the best one with constants that are."""
    data = fit.data
    if is_monotone(expression, data):
        return fit
    directions = _directions(expression, data, signs)
    for values in _constrained_values(fit, expression, directions):
        if not np.isfinite(values).all():
            continue
        refitted = expression.with_values(values)
        if is_monotone(refitted, data):
            return replace(
                expressions.fit_of(refitted, data),
                settings=fit.settings,
                notes=(*fit.notes, _REFITTED),
                least_squares=False,
                refit_settings=fit.refit_settings,
            )
    raise NotApplicable(
        "No constants were found for which the formula is proved to be monotone in "
        f"{' and '.join(map(repr, directions))} as asked, with no pole in the data's ranges. "
        "Change the formula, or leave out the constraint.",
        code="not-monotone",
    )
