"""Fitting a formula's constants: from its text and rows to a `Fit`."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.dataset import Dataset
from basisfit.data.encoder import Encoder, Feature, Output
from basisfit.data.formulas import column_named
from basisfit.data.link import Link
from basisfit.data.prepared import Prepared
from basisfit.expr.derivatives import derivatives
from basisfit.expr.node import Node, ordered
from basisfit.expr.parsing import Symbol, parse, symbols
from basisfit.model.expression import Constant, Expression
from basisfit.model.fit import Fit
from basisfit.model.function import Branch, Function
from basisfit.model.uncertainty import Posterior
from basisfit.numerics.linear.evidence import schwarz_evidence
from basisfit.numerics.nonlinear.sensitivity import Sensitivity
from basisfit.numerics.nonlinear.separable import Problem
from basisfit.seeds import generator

Limits = Mapping[str, tuple[float | None, float | None]]


def bound(text: str, data: Dataset, limits: Limits) -> tuple[Expression, Encoder]:
    """The formula's right side with its constants at 0, and features that are the raw inputs."""
    equation, names = parse(text), data.schema.names
    features, inputs, constants = dict[tuple[int, str, float], int](), {}, []
    for symbol in symbols(equation.right):
        low, high = limits.get(symbol.name, (None, None))
        if symbol.by:
            j = names.index(column_named(symbol.by, names) or "")
            column, present = data.schema.columns[j], ~np.isnan(data.x[:, j])
            codes = np.unique(data.x[present, j]).tolist()
            levels = tuple(column.labels[column.codes.index(code)] for code in codes)
            flags = tuple(features.setdefault((j, "level", code), len(features)) for code in codes)
            zeros = (0.0,) * len(codes)
            constants.append(Constant(symbol.name, zeros, symbol.by, levels, flags, low, high))
        elif name := column_named(symbol.name, names):
            j = names.index(name)
            present = ~np.isnan(data.x[:, j])
            fill = float(np.average(data.x[present, j], weights=data.weights[present]))
            inputs[symbol.name] = features.setdefault((j, "number", fill), len(features))
        elif symbol != Symbol("pi"):
            constants.append(Constant(symbol.name, (0.0,), low=low, high=high))
    raw = (Feature(j, "level" if k == "level" else "number", v, 0.0, 1.0) for j, k, v in features)
    return Expression(equation.right_text, inputs, tuple(constants)), Encoder(tuple(raw))


def prepared(data: Dataset, encoder: Encoder, link: Link | None) -> Prepared:
    """Without any centring, so that the formula keeps all digits of values near 0."""
    linked = link.encode(data.y) if link else data.y
    spread = np.sqrt(data.mean_square(linked - np.average(linked, weights=data.weights)))
    scale = 2 ** np.round(np.log2(spread or np.abs(linked).max() or 1))
    sd = float(spread / scale) or 1e-9
    output = Output(0.0, float(scale), link=link)
    return Prepared(data, encoder, output, 0.0, sd, encoder.encode(data.x), linked / scale / sd)


def unit_of(data: Prepared) -> float:
    """The formula's value is this times `data.y`."""
    return data.sd * data.output.scale * (data.output.link.sign if data.output.link else 1)


def box_of(expression: Expression, data: Prepared) -> dict[Node, tuple[float, float]]:
    """The range of each symbol: an input's in the rows, and a constant's over its levels."""
    z, box = data.z, {Symbol("pi").node: (np.pi, np.pi)}
    for name, j in expression.inputs.items():
        box[Symbol(name).node] = float(z[:, j].min()), float(z[:, j].max())
    return box | {c.symbol.node: (min(c.values), max(c.values)) for c in expression.constants}


def linear_constants(expression: Expression, among: Sequence[int]) -> list[int]:
    """Positions of constants in which the formula is linear, all at once."""
    nodes = [each.symbol.node for each in expression.constants]
    needs = [set(ordered([slope])) for slope in derivatives(expression.formula, nodes)]
    found: list[int] = []
    for k in among:
        if not any(nodes[k] in needs[j] or nodes[j] in needs[k] for j in [*found, k]):
            found.append(k)
    return found


def problem_of(expression: Expression, data: Prepared, heed_limits: bool = True) -> Problem:
    """A linear constant with limits must be searched like any other, if they are to be heeded."""
    roots = np.sqrt(data.weights)
    return _problem(expression, data.z, data.y * roots, roots / unit_of(data), heed_limits)


def _problem(
    expression: Expression, z: Floats, y: Floats, factors: Floats, heed_limits: bool
) -> Problem:
    """Return the problem of matching `y` by the formula's outputs times the `factors`."""
    constants, owners = expression.constants, expression.owners
    ends = np.array([(c.low, c.high) for c in constants], float).reshape(-1, 2)
    unlimited = np.isnan(ends).all(axis=1)
    linear = linear_constants(expression, np.flatnonzero(unlimited | (not heed_limits)).tolist())
    ends[linear] = np.nan
    low, high = np.where(np.isnan(ends), [-np.inf, np.inf], ends)[owners].T
    z = np.asfortranarray(z)

    def model(points: Floats, only_linear: bool) -> tuple[Floats, Floats]:
        outputs, jacobian = expression.at(
            z, points, linear if only_linear else range(len(constants))
        )
        with np.errstate(over="ignore"):
            jacobian *= factors
            return outputs * factors, jacobian

    def rounding(points: Floats) -> Floats:
        return np.asarray(np.linalg.norm(expression.rounding(z, points) * factors, axis=1))

    has_pole = partial(expression.has_pole, z)
    return Problem(model, y, np.isin(owners, linear), low, high, has_pole, rounding)


def rows_between(data: Prepared, count: int) -> Floats:
    """Return features that are spread as the rows are, but lie between them, at every level."""
    rng, z = generator("between"), data.z
    is_number = np.array([feature.kind == "number" for feature in data.encoder.features], bool)
    some = z[np.r_[z.argmin(axis=0), z.argmax(axis=0), data.sample_positions(count, 0)]]
    levels = np.unique(np.where(is_number, 0, some), axis=0)
    between = levels[np.arange(count) % len(levels)]
    for j in np.flatnonzero(is_number):
        shares = (rng.permutation(count) + rng.random(count)) / count
        between[:, j] = np.quantile(np.unique(some[:, j]), shares)
    return between


def curve_problem(expression: Expression, data: Prepared, count: int) -> Problem:
    """Return the problem of matching the formula's own curve, whose spread is taken as 1.

    It has up to `count` of the rows, and as many points between them.
    """
    sampled = data.sample(count, 0).z
    z = np.vstack([sampled, rows_between(data, max(len(sampled), 4 * expression.stored))])
    curve = expression(z)[:, 0]
    z, curve = z[np.isfinite(curve)], curve[np.isfinite(curve)]
    spread = float(np.std(curve)) or float(np.abs(curve).max()) or 1.0
    return _problem(expression, z, curve / spread, np.full(len(z), 1 / spread), heed_limits=True)


def summands(formula: Node) -> list[Node]:
    if formula.op in ("add", "subtract", "negative"):
        return [term for side in formula.arguments for term in summands(side)]
    return [formula]


def parts_of(expression: Expression, searched: Bools) -> Bools:
    """Rows that mark values which act together: those of one function's argument, of one term, of
    one level, and each alone.
    """
    nodes = [expression.constants[k].symbol.node for k in expression.owners]
    calls = [y for y in ordered([expression.formula]) if len(y.arguments) == 1 or y.op == "power"]
    insides = [set(ordered([y])) for y in (*calls, *summands(expression.formula))]
    parts = [np.array([node in inside for node in nodes]) for inside in insides]
    levels = np.array([j for each in expression.constants for j in each.features or [-1]])
    parts += [levels == j for j in np.unique(levels[levels >= 0])]
    marks = np.unique(np.vstack([*parts, np.eye(len(nodes), dtype=bool)]) & searched, axis=0)
    marks = marks[marks.any(axis=1)]
    # A whole part is redrawn as often as all its values alone.
    return np.repeat(marks, np.minimum(marks.sum(axis=1), 3), axis=0)


def fit_of(expression: Expression, data: Prepared) -> Fit:
    """The fit with these constants, whose covariance is that of the linearised formula."""
    problem, count = problem_of(expression, data), expression.stored
    outputs, jacobian = (each[0] for each in problem.model(expression.values[None], False))
    sensitivity = Sensitivity.of(jacobian)
    root = np.pad(sensitivity.root, ((0, 0), (0, 2)))
    function = Function((Branch((expression,), True),), np.array([1 / unit_of(data)]), 0.0)
    squares = float(np.sum((outputs - problem.y) ** 2))
    evidence = schwarz_evidence(squares, len(data), count)
    return Fit(
        data, function, count, Posterior(root), len(root), root.T, evidence, least_squares=True
    )
