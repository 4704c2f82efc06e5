"""Formulas: a proof by interval arithmetic, and constants that are refitted until it succeeds."""

from collections.abc import Mapping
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

# The least slopes, as shares of a typical one. The further from 0, the sooner a proof is found.
_MARGINS = (1e-4, 1e-4, 1e-3, 1e-2, 1e-2)
_POINTS, _ROWS, _STEPS = 1_000, 20_000, 60
_REFITTED = Note(
    "monotone-refit",
    "The constants are the best that keep the formula monotone. Plain least squares would not, so "
    "there are no standard errors.",
)


def _directions(expression: Expression, data: Prepared, signs: Mapping[int, int]) -> dict[str, int]:
    """Of the right side, which falls where a falling left side has the target rise."""
    turn = 1 if expressions.unit_of(data) > 0 else -1
    return {name: turn * signs[j] for name, j in expression.inputs.items() if j in signs}


def is_monotone(expression: Expression, data: Prepared) -> bool:
    """Whether it is proved to be, as far as the data's constraints ask."""
    directions, box = (
        _directions(expression, data, data.signs),
        expressions.box_of(expression, data),
    )
    return not directions or (
        is_finite_on(expression.formula, box)
        and all(
            is_monotone_on(expression.formula, Symbol(name).node, sign, box)
            for name, sign in directions.items()
        )
    )


def _points(data: Prepared) -> Floats:
    """In the box of the rows, and many of them on its faces and corners."""
    rng, low, high = generator("monotone"), data.z.min(axis=0), data.z.max(axis=0)
    z = low + (high - low) * rng.uniform(-0.15, 1.15, (_POINTS, data.inputs)).clip(0, 1)
    levels = [feature.kind == "level" for feature in data.encoder.features]
    return np.unique(np.where(levels, data.z[rng.integers(len(data), size=_POINTS)], z), axis=0)


def monotone_formula(fit: Fit, expression: Expression, signs: Mapping[int, int]) -> Fit:
    from scipy.optimize import minimize

    data = fit.data
    if is_monotone(expression, data):
        return fit
    directions, z = _directions(expression, data, signs), _points(data)
    graphs = derivatives(expression.formula, [Symbol(name).node for name in directions])
    order, start, root = ordered(graphs), expression.values, fit.posterior.root[:, :-2]
    root = root * np.sqrt(len(data))
    problem = expressions.problem_of(expression, data.sample(_ROWS, 0), heed_limits=True)
    units = np.array([np.ptp(data.z[:, expression.inputs[name]]) for name in directions])
    units *= np.array(list(directions.values())) / abs(expressions.unit_of(data))

    def slopes(u: Floats) -> Floats:
        found = all_values(order, expression.given(z, (start + u @ root)[None]))
        rows = [np.broadcast_to(found[graph], (1, len(z)))[0] for graph in graphs]
        return np.nan_to_num(units[:, None] * rows).ravel()

    def cost(u: Floats) -> tuple[float, Floats]:
        outputs, jacobian = (each[0] for each in problem.model((start + u @ root)[None], False))
        residuals = (outputs - problem.y) / len(problem.y)
        return float(residuals @ (outputs - problem.y)), 2 * root @ jacobian @ residuals

    def room(u: Floats, margins: Floats) -> Floats:
        values = start + u @ root
        return np.r_[slopes(u) - margins, values - problem.low, problem.high - values].clip(max=1e9)

    u, wrong = np.zeros(len(root)), np.zeros(len(z) * len(directions), bool)
    for margin in _MARGINS if len(root) else ():
        wrong |= slopes(u) < margin / 2 if wrong.any() else slopes(u) < 0
        inequalities = {"type": "ineq", "fun": room, "args": (margin * wrong,)}
        options = {"maxiter": _STEPS, "ftol": 1e-10}
        u = minimize(cost, u, jac=True, method="SLSQP", constraints=inequalities, options=options).x
        values = (start + u @ root).clip(problem.low, problem.high)
        if np.isfinite(values).all() and is_monotone(moved := expression.with_values(values), data):
            return replace(
                expressions.fit_of(moved, data),
                settings=fit.settings,
                notes=(*fit.notes, _REFITTED),
                least_squares=False,
                refit_settings=fit.refit_settings,
            )
    raise NotApplicable(
        f"No constants were found for which the formula is proved to be monotone in "
        f"{' and '.join(map(repr, directions))} as asked, with no pole in the data's ranges. "
        "Change the formula, or leave out the constraint.",
        code="not-monotone",
    )
