"""Inputs that lie far from 0, such as dates and years, counted from an origin near their rows.

In `a*exp(-time/tau)` with times near 1.7e9, `a` overflows long before `tau` is right. Such a
formula is solved as `a*exp(-(time - 1739260800)/tau)`. The origin is part of the text, so all that
prints, exports or refits the formula agrees on it. If the constants for the user's own origin can
be held in floating point, they are worked out afterwards.
"""

import math
import re
from collections.abc import Mapping

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.dataset import Dataset
from basisfit.data.formulas import column_named
from basisfit.data.prepared import Prepared
from basisfit.expr.node import ordered
from basisfit.expr.parsing import Symbol
from basisfit.expr.printing import decimal
from basisfit.model.expression import Expression
from basisfit.numerics.nonlinear.sensitivity import Sensitivity
from basisfit.numerics.nonlinear.separable import Problem, descend
from basisfit.parametric import expressions
from basisfit.parametric.starts import drawing, is_far
from basisfit.seeds import generator

# An origin is rounded down by at most this share of the range.
_ROUNDING_SHARE = 0.01
# Whether an origin matters is tried for so many random sets of constants.
_TRIALS = 16
# Some of those sets saturate the formula and say nothing, so only this share of them must agree.
_AGREEING = 0.75
# The rows of that trial, beside four for each constant.
_TRIAL_ROWS = 64
# A smaller share of a derivative is rounding.
_NEGLIGIBLE = 1e-7
# Constants may grow or shrink by this factor: their variances and intervals must not overflow.
_LARGEST_FACTOR = 1e130
# Past this condition number, standard errors lose their digits.
_WORST_CONDITION = 1e10
# The way to the user's origin starts with this share of the range, and steps grow by a factor.
_FIRST_STEP = 0.01
_STEP_FACTOR = 4
# Enough for a way of 1e9 ranges, with as many steps that fail.
_MOST_STEPS = 40
# Each step starts very near its solution.
_CORRECTIONS = 12
# The curve may change by this share of the target's spread on the way.
_SAME_CURVE = 1e-7

_WORD = re.compile(r"`[^`]+`|\w+")
_OPERAND = r"[\w.]+(?:\[[^\]]+\])?"


def far_origins(data: Dataset) -> dict[str, float]:
    """Return an origin for each input that is far from 0: its first date, or a round number."""
    origins = {}
    for j in data.numeric:
        column, values = data.schema.columns[j], data.x[:, j]
        if not is_far(0.0, values):
            continue
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        places = -math.floor(math.log10(_ROUNDING_SHARE * (high - low)))
        if column.kind == "date":
            places = max(places, 0)
        origin = round(low, places)
        origins[column.name] = origin if origin <= low else round(origin - 10.0**-places, places)
    return origins


def _has_own_origin(text: str, word: re.Match[str]) -> bool:
    """Return whether a name stands in brackets such as (x - 2000), (x + c) or (x0 - x)."""
    before, after = text[: word.start()], text[word.end() :]
    comes_first = re.search(r"\(\s*$", before) and re.match(rf"\s*[-+]\s*{_OPERAND}\s*\)", after)
    comes_last = re.search(rf"\(\s*{_OPERAND}\s*-\s*$", before) and re.match(r"\s*\)", after)
    return bool(comes_first or comes_last)


def _with_offsets(text: str, offsets: Mapping[str, str]) -> str:
    """Write an offset such as "- 5" after some columns, wherever they have no origin yet."""

    def rewritten(word: re.Match[str]) -> str:
        column = column_named(word[0].strip("`"), list(offsets))
        if column is None or _has_own_origin(text, word):
            return word[0]
        return f"({word[0]} {offsets[column]})"

    return _WORD.sub(rewritten, text)


def counted_from(text: str, origins: Mapping[str, float]) -> str:
    """Return the formula with each of these columns counted from its origin."""
    offsets = {
        name: f"{'-' if origin > 0 else '+'} {decimal(abs(origin))}"
        for name, origin in origins.items()
    }
    return _with_offsets(text, offsets)


def stated_origins(expression: Expression, data: Prepared) -> dict[str, float]:
    """Return the origins that a formula's text gives to inputs that are far from 0."""
    found = {}
    for name, j in expression.inputs.items():
        column = data.source.schema.names[data.encoder.features[j].column]
        for node in ordered([expression.formula]):
            if node.op not in ("add", "subtract") or node.arguments[0] is not Symbol(name).node:
                continue
            if node.arguments[1].is_literal:
                number = float(node.arguments[1].value[0])
                origin = number if node.op == "subtract" else -number
                if is_far(0.0, data.z[:, j]) and not is_far(origin, data.z[:, j]):
                    found[column] = origin
    return found


def _with_movable_origins(
    text: str, origins: Mapping[str, float], source: Dataset
) -> tuple[Expression, Prepared, Bools]:
    """Return the formula with its origins as further constants, its rows, and which those are."""
    prefix = "origin"
    while any(prefix in taken for taken in (text, *source.schema.names)):
        prefix += "_"
    values = {f"{prefix}{k}": origin for k, origin in enumerate(origins.values())}
    offsets = {column: f"- {name}" for column, name in zip(origins, values, strict=True)}
    expression, encoder = expressions.bound(_with_offsets(text, offsets), source, {})
    expression = expression.with_values(np.array([values.get(n, 0.0) for n in expression.names]))
    data = expressions.prepared(source, encoder, None)
    rows = data.sample(_TRIAL_ROWS + 4 * expression.stored, 0)
    return expression, rows, np.isin(expression.names, list(values))


def moved_constants(text: str, column: str, origin: float, source: Dataset) -> set[str] | None:
    """Return the constants that make up for a change of one column's origin.

    Return None if they cannot, as in `a*x^b`, where another origin would be another model. They
    can if the derivative by the origin is always a combination of the derivatives by them.
    """
    movable, rows, is_origin = _with_movable_origins(text, {column: origin}, source)
    if not is_origin.any() or is_origin.all():
        return None
    shifted = expressions.bound(counted_from(text, {column: origin}), source, {})[0]
    problem, rng = expressions.problem_of(shifted, rows), generator("origins")
    drawn = drawing(shifted, rows, problem, len(rows), rng)(_TRIALS)
    points = np.tile(movable.values, (_TRIALS, 1))
    points[:, ~is_origin] = np.where(problem.linear, rng.uniform(1, 2, drawn.shape), drawn)
    z = expressions.rows_between(rows, _TRIAL_ROWS + 4 * movable.stored)
    absorbed, moves = [], []
    for jacobian in movable.at(z, points, range(len(movable.constants)))[1]:
        sizes = np.abs(jacobian).max(axis=1, keepdims=True)
        if sizes[is_origin].all():
            scaled = jacobian / np.where(sizes > 0, sizes, 1)
            columns, wanted = scaled[~is_origin].T, scaled[is_origin][0]
            shares = np.linalg.lstsq(columns, wanted, rcond=1e-13)[0]
            absorbed.append(np.abs(columns @ shares - wanted).max() < _NEGLIGIBLE)
            moves.append(np.abs(shares) > _NEGLIGIBLE)
    if not absorbed or np.mean(absorbed) < _AGREEING:
        return None
    moving = np.flatnonzero(np.mean(moves, axis=0) >= 0.5)
    return {shifted.constants[shifted.owners[k]].name for k in moving}


def _predictions(path: list[tuple[float, Floats]], share: float) -> Floats:
    """Return guesses at the constants further along a path: each on a line or an exponential."""
    if len(path) < 2:
        return path[-1][1][None]
    (earlier, before), (last, now) = path[-2:]

    def extended(to: float) -> tuple[Floats, Floats]:
        reach = (to - last) / (last - earlier)
        return now + reach * (now - before), now * (now / before) ** reach

    straight, geometric = extended(share)
    first_share, first = path[max(len(path) - 3, 0)]
    straight_miss, geometric_miss = (np.abs(back - first) for back in extended(first_share))
    return np.vstack([straight, np.where(geometric_miss < straight_miss, geometric, straight)])


def _carried(
    problem: Problem, point: Floats, is_origin: Bools, free: Bools, first_step: float
) -> Floats | None:
    """Move the origins to 0 in steps, while the free constants keep the curve `problem.y`."""
    path, step = [(0.0, point)], first_step
    for _ in range(_MOST_STEPS):
        share = min(path[-1][0] + step, 1.0)
        starts = _predictions(path, share).copy()
        starts[:, is_origin] = (1 - share) * point[is_origin]
        found, costs = descend(problem, starts, _CORRECTIONS, 1e-3, np.tile(free, (len(starts), 1)))
        if costs.min() > _SAME_CURVE**2 * len(problem.y):
            step /= _STEP_FACTOR
            continue
        path.append((share, found[np.argmin(costs)]))
        factors = np.abs(path[-1][1] / point)[free & (point != 0)]
        if ((factors > _LARGEST_FACTOR) | (factors < 1 / _LARGEST_FACTOR)).any():
            return None
        if share == 1:
            return path[-1][1]
        step *= _STEP_FACTOR
    return None


def for_own_origin(
    text: str, origins: Mapping[str, float], values: Floats, moved: set[str], source: Dataset
) -> Floats | None:
    """Return the constants of `text` whose curve is that of `values`, counted from `origins`.

    Return None if they would overflow, or if they would cancel until the curve lost its digits.
    """
    movable, rows, is_origin = _with_movable_origins(text, origins, source)
    point = movable.values
    point[~is_origin] = values
    problem = expressions.curve_problem(movable.with_values(point), rows, len(rows))
    free = np.array([movable.constants[k].name in moved for k in movable.owners])
    columns = [source.x[:, source.schema.names.index(name)] for name in origins]
    shares = [(np.nanmax(x) - np.nanmin(x)) / np.nanmax(np.abs(x)) for x in columns]
    with np.errstate(all="ignore"):
        own = _carried(problem, point, is_origin, free, _FIRST_STEP * min(shares))
    if own is None:
        return None
    jacobians = problem.model(np.vstack([point, own]), False)[1][:, ~is_origin]
    before, after = (Sensitivity.of(jacobian).condition for jacobian in jacobians)
    return None if before < _WORST_CONDITION < after else own[~is_origin]
