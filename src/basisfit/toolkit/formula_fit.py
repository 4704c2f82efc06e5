"""The constants of a formula, found by a global search."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.constraints import ends_of
from basisfit.data.dataset import Dataset
from basisfit.data.formulas import link_of, rows_named
from basisfit.data.prepared import Prepared
from basisfit.errors import InputError, NotApplicable
from basisfit.limits import MAX_CONSTANTS
from basisfit.model.expression import Expression
from basisfit.seeds import generator
from basisfit.solve import multistart
from basisfit.solve.multistart import Minima
from basisfit.solve.separable import Problem, descend, newton_step, polish
from basisfit.toolkit import expressions
from basisfit.toolkit.canonical import canonical
from basisfit.toolkit.method import Fit, Settings, Task
from basisfit.toolkit.starts import Draws

# The search sees this many rows, or this many a constant. A larger sample then ranks its minima.
_SEARCH_ROWS, _ROWS_A_CONSTANT, _RANKING_ROWS = 256, 12, 4_000
# Rows that show the draws the scales of the data, beside each input's extremes.
_SCALE_ROWS = 24
# More cycles than this would take more draws to hit than the search makes.
_MOST_CYCLES = 300
# The search of a refit, which also starts from the minima of all rows.
_REFIT_DRAWS, _REFIT_TRIED = 100, 6
_NEAR_STEPS = 12
# The solvers copy the Jacobian many times, so on more rows they get a sample. From its minimum,
# two steps on all rows come far within a standard error of theirs.
MOST_POLISHED, _STEPS_ON_ALL = 100_000, 2


class FormulaSettings(Settings, frozen=True):
    """A limit is `low:high` or a pair, either end of which may be empty."""

    start: dict[str, float] | None = None
    limits: dict[str, str | tuple[float | None, float | None]] | None = None


class Given(FormulaSettings, frozen=True):
    """With the formula. A refit has `minima`: the constants, by name, of each one found so far."""

    formula: str = ""
    minima: tuple[dict[str, float], ...] | None = None


def _limits(settings: Given) -> expressions.Limits:
    given = (settings.limits or {}).items()
    return {name: ends_of(ends, f"The range of {name!r}") for name, ends in given}


def _start(expression: Expression, settings: Given) -> Floats:
    """The values that the user gave, and NaN for the others."""
    given, plain = settings.start or {}, [each.name for each in expression.constants]
    unknown = (given.keys() - expression.names | (settings.limits or {}).keys()) - set(plain)
    if unknown:
        raise InputError(
            f"The formula has no constant {min(unknown)!r}. It has {', '.join(plain) or 'none'}."
        )
    values = []
    for each in expression.constants:
        for name in each.names:
            values.append(value := given.get(name, given.get(each.name, np.nan)))
            low, high = np.array([each.low, each.high], float)
            if value < low or value > high or math.isinf(value):
                raise InputError(f"The start of {name!r} is beyond its limits. Change either.")
    return np.array(values)


def _drawing(
    expression: Expression,
    data: Prepared,
    problem: Problem,
    distinct: int,
    rng: np.random.Generator,
) -> Callable[[int], Floats]:
    """All levels of a constant start alike."""
    ends = np.r_[data.z.argmin(axis=0), data.z.argmax(axis=0)]
    nodes = [expression.constants[k].symbol.node for k in expression.owners]
    linear = {node for node, flag in zip(nodes, problem.linear, strict=True) if flag}
    target, cycles = (
        data.y * expressions.unit_of(data),
        np.clip((distinct - 1) / 2, 1, _MOST_CYCLES),
    )

    def draw(count: int) -> Floats:
        known = expression.known(data.z[np.r_[ends, rng.integers(len(data), size=_SCALE_ROWS)]])
        drawn = Draws(expression.formula, known, linear, count, cycles, rng).constants(target)
        points = np.hstack([drawn.get(node, np.zeros((count, 1))) for node in nodes])
        # What falls beyond a limit is mirrored in it, or else spread over the range.
        with np.errstate(invalid="ignore"):
            low, high = problem.low, problem.high
            points = np.where(points < low, 2 * low - points, np.minimum(points, 2 * high - points))
            anywhere = low + (high - low) * rng.random(points.shape)
        return np.where((points < low) | (points > high), anywhere, points)

    return draw


def _minima(
    expression: Expression, data: Prepared, settings: Given, seed: int, heed_limits: bool
) -> Minima:
    """On a sample of the rows. Those that the user's start leads to come first among equals."""
    rows = data.sample(max(_SEARCH_ROWS, _ROWS_A_CONSTANT * expression.stored), seed)
    problem, rng = expressions.problem_of(expression, rows, heed_limits), generator("starts", seed)
    if problem.linear.all():
        return multistart.follow(problem, np.zeros((1, expression.stored)))
    distinct = max(len(np.unique(column)) for column in data.sample(_RANKING_ROWS, seed).z.T)
    draw, start, found = (
        _drawing(expression, rows, problem, distinct, rng),
        _start(expression, settings),
        [],
    )
    if settings.minima:
        starts = np.array(
            [[known.get(name, 0) for name in expression.names] for known in settings.minima]
        )
        found.append(multistart.follow(problem, starts))
        found.append(multistart.explore(problem, draw(_REFIT_DRAWS), _REFIT_TRIED))
        return multistart.merged(problem, *found)
    if not np.isnan(start).all():
        found.append(multistart.explore(problem, np.where(np.isnan(start), draw(500), start)))
    parts = expressions.parts_of(expression, ~problem.linear)
    return multistart.merged(problem, *found, multistart.search(problem, draw, parts, rng))


def _undefined(expression: Expression, data: Prepared, seed: int) -> InputError:
    """Names the rows that fail with the constants that suit the most."""
    some = data.sample(_RANKING_ROWS, seed)
    problem = expressions.problem_of(expression, some)
    points = expression.values[None]
    if not problem.linear.all():
        points = _drawing(expression, some, problem, len(some), generator("starts", seed))(300)
    points = np.where(problem.linear, 1, points)
    best = points[np.argmax(np.isfinite(expression.at(some.z, points)[0]).sum(axis=1))]
    failing = ~np.isfinite(expression.at(data.z, best[None])[0][0])
    if not failing.any():
        return NotApplicable("The formula overflows for all constants tried. Give some a start.")
    row = data.z[np.argmax(failing)]
    where = " and ".join(f"{name!r} is {row[j]:g}" for name, j in expression.inputs.items())
    return NotApplicable(
        f"The formula is undefined in {rows_named(data.source, failing)}"
        f"{f', where {where},' if where else ''} for all constants tried. Leave out such rows, or "
        "change the formula: it may divide by 0, or take a logarithm or root of too little."
    )


def _polished(expression: Expression, data: Prepared, point: Floats) -> Floats:
    point = polish(expressions.problem_of(expression, data.sample(MOST_POLISHED, 0)), point)
    if len(data) > MOST_POLISHED:
        problem = expressions.problem_of(expression, data)
        for _ in range(_STEPS_ON_ALL):
            point = newton_step(problem, point)
    return point


def fit_formula(task: Task, settings: Given) -> Fit:
    source = task.data.source
    expression, encoder = expressions.bound(settings.formula, source, _limits(settings))
    task.allow_pinned(expression.stored, "The formula", MAX_CONSTANTS)
    if expression.stored > len(source):
        raise NotApplicable(
            f"The formula has {expression.stored} constants, but there are only {len(source)} "
            "rows. Add rows, or write values in place of some constants."
        )
    started = not np.isnan(_start(expression, settings)).all()
    data = expressions.prepared(source, encoder, link_of(settings.formula, source))
    problem = expressions.problem_of(expression, data.sample(_RANKING_ROWS, task.seed))
    points = _minima(expression, data, settings, task.seed, False).points
    if not len(points) or ((points[0] < problem.low) | (points[0] > problem.high)).any():
        points = np.vstack([points, _minima(expression, data, settings, task.seed, True).points])
    if len(points):
        points = multistart.follow(problem, points).points
    if not len(points):
        raise _undefined(expression, data, task.seed)
    best = points[0]
    if not (started or settings.minima):
        best = canonical(expression, problem, best)
    expression = expression.with_values(_polished(expression, data, best))
    if not np.isfinite(expression(data.z)).all():
        raise _undefined(expression, data, task.seed)
    minima = tuple(
        dict(zip(expression.names, p.tolist(), strict=True)) for p in [best, *points[1:]]
    )
    again = Given(settings.start, settings.limits, settings.formula, minima)
    return replace(expressions.fit_of(expression, data), refit_settings=again)


def values_of(fit: Fit) -> dict[str, float]:
    expression = fit.function.expression
    assert expression is not None
    return dict(zip(expression.names, expression.values.tolist(), strict=True))


def fit_from(text: str, values: Mapping[str, float], source: Dataset, exact: bool) -> Fit:
    """The minimum nearest to these values. One that is not given by level is given for all.

    Unless it is to be `exact`, the descent stops where predictions hardly change any more.
    """
    expression, encoder = expressions.bound(text, source, {})
    start = [
        values.get(name, values.get(c.name, 1)) for c in expression.constants for name in c.names
    ]
    data = expressions.prepared(source, encoder, None)
    point = np.array(start, float)
    if exact:
        point = _polished(expression, data, point)
    else:
        problem = expressions.problem_of(expression, data)
        point = descend(problem, point[None], _NEAR_STEPS, 1e-5)[0][0]
    expression = expression.with_values(point)
    if not np.isfinite(expression(data.z)).all():
        raise ArithmeticError("the formula is undefined in some rows")
    return replace(expressions.fit_of(expression, data), settings={"formula": text})
