"""A formula set against rows: its inputs, its least-squares problem, and the resulting `Fit`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.dataset import Dataset
from basisfit.data.encoder import Encoder, Feature, Output, gap_name
from basisfit.data.formulas import column_named
from basisfit.data.link import Link
from basisfit.data.prepared import Prepared
from basisfit.errors import InputError
from basisfit.expr.node import Node
from basisfit.expr.parsing import Symbol, parse, symbols
from basisfit.messages import Option
from basisfit.model.expression import Constant, Expression
from basisfit.model.fit import Fit
from basisfit.model.function import Branch, Function
from basisfit.model.uncertainty import Posterior
from basisfit.numerics.linear.evidence import schwarz_evidence
from basisfit.numerics.nonlinear.sensitivity import Sensitivity
from basisfit.numerics.nonlinear.separable import SeparableProblem
from basisfit.parametric import deviance
from basisfit.parametric.anatomy import linear_constants, lorentzian_widths
from basisfit.seeds import generator

Limits = Mapping[str, tuple[float | None, float | None]]

# A target that does not vary is given this spread, so that it can be divided by it.
_SPREAD_OF_A_CONSTANT = 1e-9
# Two curves are compared on at least this many points for each value of the formula.
POINTS_PER_VALUE = 4
# A posterior also has columns for the coefficient and the intercept, which a formula holds fixed.
_READ_OUT_COLUMNS = 2


def _present_rows(data: Dataset, column: int) -> tuple[Floats, Floats]:
    """Return the values of a column that are not missing, and the weights of their rows."""
    is_present = ~np.isnan(data.x[:, column])
    return data.x[is_present, column], data.weights[is_present]


def bound(text: str, data: Dataset, limits: Limits) -> tuple[Expression, Encoder]:
    """Return a formula's right side with its constants at 0, and an encoder that scales nothing.

    A name in the formula is an input if the data has such a column, or if it is the flag of a
    column's gaps, which a law may use. Any other name is a constant.
    """
    equation = parse(text)
    names = data.schema.names
    positions: dict[tuple[int, Literal["number", "level", "missing"], float], int] = {}
    gap_flags = {gap_name(name): j for j, name in enumerate(names)}
    inputs = {}
    constants = []

    def feature(column: int, kind: Literal["number", "level", "missing"], value: float) -> int:
        return positions.setdefault((column, kind, value), len(positions))

    widths = lorentzian_widths(equation.right)
    for symbol in symbols(equation.right):
        low, high = limits.get(symbol.name, (None, None))
        if symbol.name in widths and symbol.name not in limits:
            # A Gaussian line fits best with a width of 0, which a solver reaches only as a limit.
            low = 0.0
        if symbol.by:
            j = names.index(column_named(symbol.by, names) or "")
            category = data.schema.columns[j]
            values, _ = _present_rows(data, j)
            codes = np.unique(values).tolist()
            constant = Constant(
                symbol.name,
                values=(0.0,) * len(codes),
                by=symbol.by,
                levels=tuple(category.labels[category.codes.index(code)] for code in codes),
                features=tuple(feature(j, "level", code) for code in codes),
                low=low,
                high=high,
            )
            constants.append(constant)
        elif name := column_named(symbol.name, names):
            j = names.index(name)
            values, weights = _present_rows(data, j)
            fill_value = float(np.average(values, weights=weights))
            inputs[symbol.name] = feature(j, "number", fill_value)
        elif symbol.name in gap_flags:
            inputs[symbol.name] = feature(gap_flags[symbol.name], "missing", 0.0)
        elif symbol != Symbol("pi"):
            constants.append(Constant(symbol.name, values=(0.0,), low=low, high=high))
    features = tuple(Feature(column, kind, value, 0.0, 1.0) for column, kind, value in positions)
    return Expression(equation.right_text, inputs, tuple(constants)), Encoder(features)


def deviation_unit_of(data: Dataset) -> float:
    """Return the root mean square of the deviations that the likelihood gives the rows."""
    deviations = data.likelihood.starting_deviations(data.y, data.precisions * data.weight_unit)
    largest = deviations.max()
    return float(largest * np.sqrt(np.mean((deviations / largest) ** 2)))


def _on_left_side(data: Dataset, link: Link) -> Dataset:
    """Return the rows with their known sigmas carried over to the formula's left side."""
    if data.likelihood.kind != "constant":
        raise InputError(
            "With ",
            Option("noise", data.likelihood.kind),
            f" the formula gives {data.target!r} itself. Solve it for that, so that it has no left "
            "side: log(y) = a + b*x becomes exp(a + b*x).",
            code="conflicting-options",
        )
    if not data.has_sigma:
        return data
    weights = data.weights / link.slopes(data.y) ** 2
    mean = float(weights.mean())
    return replace(data, weights=weights / mean, weight_unit=data.weight_unit * mean)


def prepared(data: Dataset, encoder: Encoder, link: Link | None) -> Prepared:
    """Return the rows scaled but not centred, so that a formula keeps all digits near 0."""
    linked = data.y
    if link:
        data = _on_left_side(data, link)
        linked = link.encode(data.y)
    spread = np.sqrt(data.mean_square(linked - np.average(linked, weights=data.weights)))
    magnitude = spread or np.abs(linked).max() or 1
    # Scaling by a power of 2 loses no digit.
    scale = 2 ** np.round(np.log2(magnitude))
    sd = float(spread / scale) or _SPREAD_OF_A_CONSTANT
    output = Output(0.0, float(scale), link=link)
    return Prepared(
        data,
        encoder,
        output,
        mean=0.0,
        sd=sd,
        z=encoder.encode(data.x),
        y=linked / scale / sd,
        deviation_unit=deviation_unit_of(data),
    )


def unit_of(data: Prepared) -> float:
    """Return the factor that turns `data.y` into values of the formula's right side."""
    return data.unit


def fitted_values(expression: Expression, data: Prepared) -> Floats:
    """Return the formula's values at the rows, in the units of `data.y`."""
    return expression(data.z)[:, 0] / unit_of(data)


def extreme_rows(data: Prepared) -> Floats:
    """Return the features of the rows in which some feature is least or greatest."""
    return data.z[np.r_[data.z.argmin(axis=0), data.z.argmax(axis=0)]]


def box_of(expression: Expression, data: Prepared) -> dict[Node, tuple[float, float]]:
    """Return the range of each symbol: an input's in the rows, and a constant's over its levels."""
    box = {Symbol("pi").node: (np.pi, np.pi)}
    for name, j in expression.inputs.items():
        box[Symbol(name).node] = (float(data.z[:, j].min()), float(data.z[:, j].max()))
    for constant in expression.constants:
        box[constant.symbol.node] = (min(constant.values), max(constant.values))
    return box


def problem_of(
    expression: Expression, data: Prepared, *, heed_limits: bool = True
) -> SeparableProblem:
    """Return the least-squares problem whose minimum is the formula's greatest likelihood.

    A linear constant with limits is searched like any other. Without `heed_limits`, it is solved
    exactly and loses its limits.
    """
    if not data.source.is_least_squares:
        return _deviance_problem(expression, data)
    root_weights = np.sqrt(data.weights)
    return _problem(
        expression,
        data.z,
        y=data.y * root_weights,
        factors=root_weights / unit_of(data),
        heed_limits=heed_limits,
    )


def _limits(expression: Expression) -> Floats:
    """Return the limits of each constant as (constants, 2), with NaN for one that is missing."""
    limits = np.array([(each.low, each.high) for each in expression.constants], float)
    return limits.reshape(-1, 2)


def _deviance_problem(expression: Expression, data: Prepared) -> SeparableProblem:
    """Return the problem whose residuals are the likelihood's. No constant is linear in those."""
    limits = _limits(expression)
    low, high = np.where(np.isnan(limits), [-np.inf, np.inf], limits)[expression.owners].T
    factors = deviance.starting_factors(data)
    # The solver compares rounding with the size of the targets, so the residuals are set off them.
    y = deviance.targets_of(data) * factors

    def model(points: Floats, *, only_linear: bool) -> tuple[Floats, Floats]:
        with np.errstate(all="ignore"):
            residuals, jacobian = deviance.residuals_at(
                expression, data, points, with_jacobian=not only_linear
            )
        return y - residuals, -jacobian

    def rounding(points: Floats) -> Floats:
        return np.asarray(np.linalg.norm(expression.rounding(data.z, points) * factors, axis=1))

    return SeparableProblem(
        model=model,
        y=y,
        linear=np.zeros(expression.stored, bool),
        low=low,
        high=high,
        has_pole=partial(expression.has_pole, data.z),
        rounding=rounding,
    )


def _problem(
    expression: Expression, z: Floats, *, y: Floats, factors: Floats, heed_limits: bool
) -> SeparableProblem:
    """Return the problem of matching `y` by the formula's outputs times the `factors`."""
    everything = range(len(expression.constants))
    limits = _limits(expression)
    unlimited = np.flatnonzero(np.isnan(limits).all(axis=1)).tolist()
    linear = linear_constants(expression, among=unlimited if heed_limits else everything)
    limits[linear] = np.nan
    low, high = np.where(np.isnan(limits), [-np.inf, np.inf], limits)[expression.owners].T
    z = np.asfortranarray(z)

    def model(points: Floats, *, only_linear: bool) -> tuple[Floats, Floats]:
        outputs, jacobian = expression.at(z, points, linear if only_linear else everything)
        with np.errstate(over="ignore"):
            jacobian *= factors
            return outputs * factors, jacobian

    def rounding(points: Floats) -> Floats:
        return np.asarray(np.linalg.norm(expression.rounding(z, points) * factors, axis=1))

    return SeparableProblem(
        model=model,
        y=y,
        linear=np.isin(expression.owners, linear),
        low=low,
        high=high,
        has_pole=partial(expression.has_pole, z),
        rounding=rounding,
    )


def rows_between(data: Prepared, count: int) -> Floats:
    """Return features that are spread as the rows are, but lie between them, at every level."""
    rng = generator("between")
    is_number = np.array([feature.kind == "number" for feature in data.encoder.features], bool)
    sample = np.vstack([extreme_rows(data), data.z[data.sample_positions(count, 0)]])
    levels = np.unique(np.where(is_number, 0, sample), axis=0)
    between = levels[np.arange(count) % len(levels)]
    for j in np.flatnonzero(is_number):
        # This is a Latin hypercube in the quantiles of each input.
        shares = (rng.permutation(count) + rng.random(count)) / count
        between[:, j] = np.quantile(np.unique(sample[:, j]), shares)
    return between


def curve_problem(expression: Expression, data: Prepared, count: int) -> SeparableProblem:
    """Return the problem of matching the formula's own curve, whose spread is taken as 1.

    It has up to `count` of the rows, and as many points between them.
    """
    sample = data.sample(count, 0).z
    between = rows_between(data, max(len(sample), POINTS_PER_VALUE * expression.stored))
    z = np.vstack([sample, between])
    curve = expression(z)[:, 0]
    is_defined = np.isfinite(curve)
    z = z[is_defined]
    curve = curve[is_defined]
    spread = float(np.std(curve)) or float(np.abs(curve).max()) or 1.0
    factors = np.full(len(z), 1 / spread)
    return _problem(expression, z, y=curve / spread, factors=factors, heed_limits=True)


def fit_of(expression: Expression, data: Prepared) -> Fit:
    """Return the fit with these constants, whose covariance is that of the linearised formula."""
    count = expression.stored
    if data.source.is_least_squares:
        problem = problem_of(expression, data)
        outputs, information = problem.linearised(expression.values)
        squares = float(np.sum((outputs - problem.y) ** 2))
        evidence = schwarz_evidence(squares, len(data), count)
    else:
        information = deviance.linearised(expression, data).information
        evidence = None

    # The information may end in a row for the size of the noise, which is no constant.
    root = Sensitivity.of(information).root
    rank = len(root) - (len(information) - count)
    root = np.pad(root[:, :count], ((0, 0), (0, _READ_OUT_COLUMNS)))
    function = Function((Branch((expression,), True),), np.array([1 / data.unit]), 0.0)
    return Fit(data, function, count, Posterior(root), rank, root.T, evidence, least_squares=True)
