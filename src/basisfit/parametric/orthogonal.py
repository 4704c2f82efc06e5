"""Errors in the inputs as well as in the target: York's line, and orthogonal fits of any formula.

Each row is moved to the point of the curve that is nearest in units of its standard deviations. Its
residual is that distance (Boggs, Byrd and Schnabel, 1987).
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.expr.derivatives import derivatives
from basisfit.expr.evaluation import all_values
from basisfit.expr.node import Node, ordered
from basisfit.expr.parsing import Symbol
from basisfit.model.expression import Expression

# A line needs one step. A sharp peak beside a wide error bar may need this many.
_MAX_STEPS = 30

# The steps end once none would move an input by this share of its deviation.
_TOLERANCE = 1e-7

# A step that does not bring a row nearer is cut to this share.
_STEP_CUT = 0.3


class NearestPoints(NamedTuple):
    """Where the curve is nearest to each row, for several sets of constants.

    Attributes
    ----------
    distances
        The signed distances (sets, rows), whose squares sum to chi-squared.
    deviations
        The target's deviation with what the inputs' deviations add to it, in its own units.
    jacobian
        The curve's derivatives by the constants at those points, as (sets, values, rows).
    """

    distances: Floats
    deviations: Floats
    jacobian: Floats


@lru_cache(maxsize=16)
def _with_slopes(formula: Node, by: tuple[Node, ...]) -> tuple[list[Node], list[Node]]:
    """Return a formula and its derivatives by some symbols, and all their nodes in order."""
    outputs = [formula, *derivatives(formula, list(by))]
    return outputs, ordered(outputs)


class _MovedRows:
    """A formula whose uncertain inputs can be shifted, separately for each set of constants."""

    def __init__(self, expression: Expression, data: Prepared, points: Floats) -> None:
        assert data.source.input_sigmas is not None
        sigmas = {
            Symbol(name).node: data.source.input_sigmas[:, data.encoder.features[j].column]
            for name, j in expression.inputs.items()
        }
        self.inputs = tuple(node for node, values in sigmas.items() if values.any())
        self.sigmas = np.array([sigmas[node] for node in self.inputs]).reshape(-1, 1, len(data))
        self.formula = expression.formula
        self.given = expression.given(data.z, points)
        self.shape = len(points), len(data)

    def at(self, shifts: Floats, by: tuple[Node, ...]) -> tuple[Floats, Floats]:
        """Return the curve and its derivatives, with the inputs shifted by so many deviations."""
        moves = zip(self.inputs, shifts * self.sigmas, strict=True)
        given = self.given | {node: self.given[node] + move for node, move in moves}
        outputs, order = _with_slopes(self.formula, by)
        found = all_values(order, given)
        values = np.array([np.broadcast_to(found[node], self.shape) for node in outputs])
        return values[0], np.nan_to_num(values[1:], nan=0, posinf=0, neginf=0)


def nearest_points(
    expression: Expression, data: Prepared, points: Floats, y: Floats
) -> NearestPoints:
    """Return the nearest points to the rows, whose targets on the formula's scale are `y`."""
    rows = _MovedRows(expression, data, points)
    variances = 1 / (data.weights * data.source.weight_unit)
    shifts = np.zeros((len(rows.inputs), *rows.shape))
    step_shares = np.ones(rows.shape)
    curve, slopes = rows.at(shifts, rows.inputs)
    squares = (y - curve) ** 2 / variances

    for _ in range(_MAX_STEPS):
        # This is the nearest point of the tangent at the present one.
        effects = slopes * rows.sigmas
        gaps = y - curve + np.sum(effects * shifts, axis=0)
        totals = variances + np.sum(effects**2, axis=0)
        steps = step_shares * (effects * gaps / totals - shifts)
        if not (np.abs(steps) > _TOLERANCE).any():
            break

        new_curve, new_slopes = rows.at(shifts + steps, rows.inputs)
        new_squares = (y - new_curve) ** 2 / variances + np.sum((shifts + steps) ** 2, axis=0)
        is_nearer = new_squares < squares
        shifts = np.where(is_nearer, shifts + steps, shifts)
        curve = np.where(is_nearer, new_curve, curve)
        slopes = np.where(is_nearer, new_slopes, slopes)
        squares = np.where(is_nearer, new_squares, squares)
        step_shares = np.where(is_nearer, step_shares, _STEP_CUT * step_shares)

    _, by_constants = rows.at(shifts, tuple(each.symbol.node for each in expression.constants))
    parts = [
        slope[:, None] * constant.shares(data.z)
        for slope, constant in zip(by_constants, expression.constants, strict=True)
    ]
    jacobian = np.concatenate([np.empty((len(points), 0, len(data))), *parts], axis=1)
    return NearestPoints(np.copysign(np.sqrt(squares), gaps), np.sqrt(totals), jacobian)
