"""A placed law on some rows, and their noise, in the forms that the solver of many models takes."""

from collections.abc import Mapping
from functools import cache
from math import prod

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.data.dataset import Dataset
from basisfit.data.likelihood import AnyLikelihood
from basisfit.expr.evaluation import Evaluator
from basisfit.expr.node import ordered
from basisfit.expr.parsing import Symbol, parse
from basisfit.methods.law.inputs import Input
from basisfit.methods.law.named import Law
from basisfit.methods.law.placement import Placement
from basisfit.methods.law.roles import Axis, Range, range_of
from basisfit.numerics.censoring import censored_residuals

# A law is screened at no more than this many starts.
_MAX_STARTS = 400
# A constant that is this near a limit of its range has run into it.
_AT_LIMIT = 1e-6
# A constant costs up to this many nats as it moves a whole range's width beyond its usual range.
_NATS_PER_RANGE = 4.0


class RowLoss:
    """The weighted deviance residuals of some rows. A censored row counts as a bound.

    With `reciprocal_above`, the curve is this number plus one over the argument.
    """

    def __init__(
        self, rows: Dataset, likelihood: AnyLikelihood, reciprocal_above: float | None = None
    ) -> None:
        self._rows = rows
        self._likelihood = likelihood
        self._above = reciprocal_above
        self._root_weights = np.sqrt(rows.weights * rows.weight_unit)
        deviations = likelihood.starting_deviations(rows.y, rows.precisions * rows.weight_unit)
        self.exact = rows.y
        self.weights = self._root_weights / deviations
        if reciprocal_above is not None:
            self.exact = 1 / (rows.y - reciprocal_above)
            self.weights = -self.weights / self.exact**2

    def heights(self, curves: Floats) -> Floats:
        """Return the solver's curves in the target's units."""
        return curves if self._above is None else self._above + 1 / curves

    def height_slopes(self, curves: Floats) -> Floats | float:
        """Return the derivatives of the `heights` by the solver's curves."""
        return 1.0 if self._above is None else -1 / curves**2

    def __call__(self, curves: Floats) -> tuple[Floats, Floats]:
        rows = self._rows
        residuals, slopes = self._likelihood.residuals(rows.y, self.heights(curves))
        residuals = residuals * self._root_weights
        slopes = slopes * self._root_weights
        if rows.censoring is not None:
            deviation = 1.0 if rows.has_sigma else None
            residuals, shares = censored_residuals(residuals, rows.censoring, deviation)
            # A row that is far beyond its bound has no slope, by which the solver would divide.
            slopes = slopes * np.maximum(shares, 1e-12)
        return residuals, slopes * self.height_slopes(curves)


class Columns:
    """The inputs, labels and losses of some rows, each worked out once for all laws.

    Ranges and levels are those of `whole`, of which the rows may be a sample.
    """

    def __init__(self, rows: Dataset, whole: Dataset) -> None:
        self.rows = rows
        self._whole = whole
        self.values = cache(self._values)
        self.range = cache(self._range)
        self.levels = cache(self._levels)
        self.loss = cache(self._loss)
        self._axis = cache(lambda column: Axis.of(column.filled(whole)))

    def _values(self, column: Input) -> Floats:
        return column.filled(self.rows)

    def _range(self, role: str, column: Input) -> Range:
        return range_of(role, self._axis(column))

    def _levels(self, category: str) -> tuple[list[str], Ints]:
        """Return the labels of a category, and the position of each row's own among them."""
        j = self.rows.schema.names.index(category)
        column = self.rows.schema.columns[j]
        codes = np.unique(self._whole.x[:, j])
        labels = [column.labels[column.codes.index(code)] for code in codes.tolist()]
        return labels, np.searchsorted(codes, self.rows.x[:, j])

    def _loss(self, likelihood: AnyLikelihood, reciprocal_above: float | None) -> RowLoss:
        return RowLoss(self.rows, likelihood, reciprocal_above)


@cache
def _formula_evaluator(law: Law) -> Evaluator:
    """Return the evaluator of the part of a law that is linear in its linear constants."""
    formula = parse(law.formula).right
    if law.reciprocal_above is not None:
        formula = next(node for node in ordered([formula]) if node.op == "divide").arguments[1]
    names = ("pi", *law.inputs, *law.roles, *law.linear)
    return Evaluator([Symbol(name).node for name in names], [formula])


@cache
def _conditions_evaluator(law: Law) -> Evaluator:
    nodes = [Symbol(name).node for name in (*law.roles, *law.linear)]
    return Evaluator(nodes, [parse(text).right for text in law.positive])


@cache
def _spread_points(count: int, size: int) -> Floats:
    """Return points that fill the unit cube: a grid along one side, and Kronecker's beyond."""
    steps = np.r_[1 / count, np.sqrt([2, 3, 7, 11, 13])][:size]
    return (np.arange(0.5, count)[:, None] * steps) % 1


class LawCurve:
    """A placed law as a function of its constants' positions in their ranges.

    A constant that differs by label takes one position, or one coefficient, for each level.
    """

    def __init__(self, placement: Placement, columns: Columns) -> None:
        law = placement.law
        self.placement = placement
        self._evaluate = _formula_evaluator(law)
        self._inputs = [columns.values(each) for each in placement.inputs]
        self._levels = {name: columns.levels(category) for name, category in placement.by}
        self._ranges = {name: columns.range(*placement.role_of(name)) for name in law.roles}
        self._in_point = self._layout(list(law.roles))
        self._in_coefficients = self._layout(law.linear)
        self.linear = sum(len(self._names(name)) for name in law.linear)
        limits = [self._ranges[name].limits for name in law.roles for _ in self._names(name)]
        self.low, self.high = np.reshape(limits, (-1, 2)).T
        # Each term is the formula with one coefficient at 1, and the first has none.
        unit_vectors = np.eye(1 + self.linear)[:, 1:]
        self._unit_coefficients = [unit_vectors[:, own] for own in self._in_coefficients.values()]

    def _names(self, constant: str) -> list[str]:
        if constant not in self._levels:
            return [constant]
        return [f"{constant}[{label}]" for label in self._levels[constant][0]]

    def _layout(self, constants: list[str]) -> dict[str, Ints]:
        """Return where each constant stands in a vector of them, for all rows or for each."""
        layout = {}
        first = 0
        for name in constants:
            level_of_row = self._levels[name][1] if name in self._levels else np.zeros(1, int)
            layout[name] = first + level_of_row
            first += len(self._names(name))
        return layout

    def _nonlinear_values(self, points: Floats) -> list[Floats]:
        """Return each nonlinear constant as (points, 1), or as (points, rows) if it has levels."""
        return [self._ranges[name].values(points[:, own]) for name, own in self._in_point.items()]

    def terms(self, points: Floats) -> Floats:
        """Return the part of the curve without a coefficient, and then the factor of each."""
        nonlinear = [values[:, None] for values in self._nonlinear_values(points)]
        (terms,) = self._evaluate(
            [np.array(np.pi), *self._inputs, *nonlinear, *self._unit_coefficients]
        )
        terms[..., 1:, :] -= terms[..., :1, :]
        return terms

    def starts(self) -> Floats:
        """Return points that cover the ranges, with all levels of a constant alike."""
        counts = np.array([each.starts for each in self._ranges.values()], int)
        points = _spread_points(min(prod(counts.tolist()), _MAX_STARTS), len(counts))
        # The constant that needs the most starts gets the grid.
        points = points[:, np.argsort(np.argsort(-counts, kind="stable"))]
        return np.repeat(points, [len(self._names(name)) for name in self._ranges], axis=1)

    def meets_conditions(self, points: Floats, coefficients: Floats) -> Bools:
        """Tell for each point whether the constants have the signs and the order of the law."""
        law = self.placement.law
        is_met = np.ones(coefficients.shape[:-1], bool)
        if law.positive:
            linear = [coefficients[..., own] for own in self._in_coefficients.values()]
            for values in _conditions_evaluator(law)([*self._nonlinear_values(points), *linear]):
                is_met &= (values > 0).all(axis=-1)
        return is_met

    def is_at_limit(self, point: Floats) -> bool:
        """Tell whether a constant has run to where the rows cannot show the law."""
        return bool(((point < self.low + _AT_LIMIT) | (point > self.high - _AT_LIMIT)).any())

    def nats_against(self, point: Floats) -> float:
        """Return the prior cost of constants beyond their usual ranges, like a Hill slope of 14."""
        beyond = np.maximum(np.abs(point - 0.5) - 0.5, 0)[np.isfinite(self.low)]
        return float(np.minimum(_NATS_PER_RANGE * beyond, _NATS_PER_RANGE).sum())

    def values(self, point: Floats, coefficients: Floats) -> dict[str, float]:
        """Return the constants by name, such as Km or Vmax[old]."""
        positions = iter(point)
        values = {
            name: float(own.values(next(positions)))
            for constant, own in self._ranges.items()
            for name in self._names(constant)
        }
        names = [name for constant in self._in_coefficients for name in self._names(constant)]
        return values | dict(zip(names, coefficients.tolist(), strict=True))

    def point_of(self, values: Mapping[str, float]) -> Floats:
        """Return the point of some constants, in which other ones may have differed by label."""
        point = []
        for constant, own in self._ranges.items():
            given = [value for key, value in values.items() if key.partition("[")[0] == constant]
            typical = sorted(given)[len(given) // 2]
            point += [own.positions(values.get(name, typical)) for name in self._names(constant)]
        return np.array(point, float)
