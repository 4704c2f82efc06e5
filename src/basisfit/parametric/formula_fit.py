"""The constants of a formula, found by a global search."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from msgspec.structs import replace as changed

from basisfit.arrays import Floats
from basisfit.data.dataset import Dataset
from basisfit.data.formulas import link_of, rows_named
from basisfit.data.prepared import Prepared
from basisfit.data.ranges import ends_of
from basisfit.errors import InputError, NotApplicable
from basisfit.expr.parsing import as_typed, parse
from basisfit.messages import Note
from basisfit.model.expression import Expression
from basisfit.model.fit import Fit, Settings
from basisfit.numerics.nonlinear import multistart
from basisfit.numerics.nonlinear.retreat import retreated
from basisfit.numerics.nonlinear.separable import descend, newton_step, polish
from basisfit.parametric import expressions
from basisfit.parametric.formula_search import RANKING_ROWS, minima_of, with_clues_followed
from basisfit.parametric.jumps import with_jumps_settled
from basisfit.parametric.origins import (
    counted_from,
    far_origins,
    for_own_origin,
    moved_constants,
)
from basisfit.parametric.starts import drawing, is_far
from basisfit.parametric.twins import preferred
from basisfit.seeds import generator

_NEAR_STEPS = 12
# The solvers copy the Jacobian many times, so on more rows they get a sample. From its minimum,
# two steps on all rows come far within a standard error of theirs.
MOST_POLISHED, _STEPS_ON_ALL = 100_000, 2


class FormulaSettings(Settings, frozen=True):
    """A limit is `low:high` or a pair, either end of which may be empty."""

    start: dict[str, float] | None = None
    limits: dict[str, str | tuple[float | None, float | None]] | None = None


class Given(FormulaSettings, frozen=True):
    """With the formula. A refit has `minima`: the constants, by name, of each one found so far.

    A fit like an earlier one has that one's `origins`, and keeps those that are near its rows.
    """

    formula: str = ""
    minima: tuple[dict[str, float], ...] | None = None
    origins: dict[str, float] | None = None


def _limits(settings: Given) -> expressions.Limits:
    given = (settings.limits or {}).items()
    return {name: ends_of(ends, f"The range of {name!r}") for name, ends in given}


def _start(expression: Expression, settings: Given) -> Floats:
    """The values that the user gave, and NaN for the others."""
    given, plain = settings.start or {}, [each.name for each in expression.constants]
    unknown = (given.keys() - expression.names | (settings.limits or {}).keys()) - set(plain)
    if unknown:
        raise InputError(
            f"The formula has no constant {min(unknown)!r}. It has {', '.join(plain) or 'none'}.",
            code="unknown-constant",
        )
    values = []
    for each in expression.constants:
        for name in each.names:
            values.append(value := given.get(name, given.get(each.name, np.nan)))
            low, high = np.array([each.low, each.high], float)
            if value < low or value > high or math.isinf(value):
                raise InputError(
                    f"The start of {name!r} is beyond its limits. Change either.",
                    code="start-beyond-limits",
                )
    return np.array(values)


def _undefined(expression: Expression, data: Prepared, seed: int) -> InputError:
    """Names the rows that fail with the constants that suit the most."""
    some = data.sample(RANKING_ROWS, seed)
    problem = expressions.problem_of(expression, some)
    points = expression.values[None]
    if not problem.linear.all():
        points = drawing(expression, some, problem, len(some), generator("starts", seed))(300)
    points = np.where(problem.linear, 1, points)
    best = points[np.argmax(np.isfinite(expression.at(some.z, points)[0]).sum(axis=1))]
    failing = ~np.isfinite(expression.at(data.z, best[None])[0][0])
    if not failing.any():
        return NotApplicable(
            "The formula overflows for all constants tried. Give some a start.",
            code="formula-overflows",
        )
    row = data.z[np.argmax(failing)]
    where = " and ".join(f"{name!r} is {row[j]:g}" for name, j in expression.inputs.items())
    return NotApplicable(
        f"The formula is undefined in {rows_named(data.source, failing)}"
        f"{f', where {where},' if where else ''} for all constants tried. Leave out such rows, or "
        "change the formula: it may divide by 0, or take a logarithm or root of too little.",
        code="formula-undefined",
    )


def _polished(expression: Expression, data: Prepared, point: Floats) -> Floats:
    point = polish(expressions.problem_of(expression, data.sample(MOST_POLISHED, 0)), point)
    if len(data) > MOST_POLISHED:
        problem = expressions.problem_of(expression, data)
        for _ in range(_STEPS_ON_ALL):
            point = newton_step(problem, point)
    return point


def _as_points(expression: Expression, minima: Iterable[Mapping[str, float]]) -> Floats:
    rows = [[values.get(name, 0) for name in expression.names] for values in minima]
    return np.array(rows, float).reshape(len(rows), expression.stored)


def _searched(
    expression: Expression, data: Prepared, start: Floats, known: Floats, seed: int
) -> Floats:
    """Return the minima of a sample of the rows, with the best of them on many rows first."""
    problem = expressions.problem_of(expression, data.sample(RANKING_ROWS, seed))
    points = minima_of(expression, data, start, known, seed, heed_limits=False).points
    if not len(points) or ((points[0] < problem.low) | (points[0] > problem.high)).any():
        within = minima_of(expression, data, start, known, seed, heed_limits=True).points
        points = np.vstack([points, within])
    return multistart.follow(problem, points).points if len(points) else points


def _fit_as_written(
    source: Dataset, settings: Given, seed: int, guess: Floats | None = None
) -> Fit:
    """Fit the formula's text as it stands. A `guess` competes with what the search finds."""
    expression, encoder = expressions.bound(settings.formula, source, _limits(settings))
    start, known = _start(expression, settings), _as_points(expression, settings.minima or ())
    data = expressions.prepared(source, encoder, link_of(settings.formula, source))
    many = data.sample(MOST_POLISHED, 0)
    points = _searched(expression, data, start, known, seed)
    rivals = np.vstack([points[:1], known[:1] if guess is None else guess])
    if len(rivals) > len(points[:1]):
        # A sample may miss a narrow feature that the earlier fit has.
        rivals, costs = descend(expressions.problem_of(expression, many), rivals, 0)
        rivals = rivals[np.argsort(costs, kind="stable")[: np.isfinite(costs).sum()]]
    if not len(rivals):
        raise _undefined(expression, data, seed)
    expression = expression.with_values(rivals[0])
    if not settings.minima:
        expression = expression.with_values(with_clues_followed(expression, many, seed))
    expression = expression.with_values(_polished(expression, data, expression.values))
    expression = expression.with_values(with_jumps_settled(expression, data))
    if not np.isfinite(expression(data.z)).all():
        raise _undefined(expression, data, seed)
    if not settings.minima:
        if len(data) <= RANKING_ROWS:
            problem = expressions.problem_of(expression, data)
            expression = expression.with_values(retreated(problem, expression.values))
        expression = expression.with_values(preferred(expression, data, start))
    minima = tuple(
        dict(zip(expression.names, point.tolist(), strict=True))
        for point in [expression.values, *points[1:]]
    )
    again = Given(settings.start, settings.limits, settings.formula, minima)
    return replace(expressions.fit_of(expression, data), refit_settings=again)


def _without(settings: Given, constants: set[str]) -> Given:
    """Return the settings less the starts and limits of some constants."""
    start = {k: v for k, v in (settings.start or {}).items() if k.split("[")[0] not in constants}
    limits = {k: v for k, v in (settings.limits or {}).items() if k not in constants}
    return changed(settings, start=start or None, limits=limits or None)


def _movable_origins(settings: Given, source: Dataset) -> tuple[dict[str, float], set[str]]:
    """Return origins for the far inputs that may be shifted, and the constants that they move."""
    origins, moved = {}, set[str]()
    text, earlier = parse(settings.formula).right_text, settings.origins or {}
    for column, origin in far_origins(source).items():
        values = source.x[:, source.schema.names.index(column)]
        if column in earlier and not is_far(earlier[column], values):
            origin = earlier[column]
        constants = moved_constants(text, column, origin, source)
        if constants is not None:
            origins[column] = origin
            moved |= constants
    return origins, moved


def _origin_notes(settings: Given, origins: Mapping[str, float], moved: set[str]) -> list[Note]:
    """Say why the formula is not as the user wrote it."""
    constants = ", ".join(sorted(moved))
    notes = [
        Note(
            "origin-moved",
            f"Counted from 0, {' and '.join(map(repr, origins))} would make {constants} overflow "
            "or lose its digits. So the form below counts from an origin at the rows. It is the "
            f"same curve, and only the value of {constants} depends on that origin.",
        )
    ]
    for column, earlier in (settings.origins or {}).items():
        if origins.get(column, earlier) != earlier:
            notes.append(
                Note(
                    "origin-differs",
                    f"The old model's origin of {column!r} is far from these rows, so this model "
                    f"has its own. Old and new values of {constants} each refer to their own "
                    "origin.",
                )
            )
    return notes


def _fit_shifted(
    source: Dataset, settings: Given, seed: int, origins: dict[str, float], moved: set[str]
) -> Fit:
    """Fit with inputs counted from these origins, then go back to the user's own if possible."""
    equation = parse(settings.formula)
    left = settings.formula[: settings.formula.rindex(equation.right_text)]
    shifted = changed(settings, formula=left + counted_from(equation.right_text, origins))
    # The user's starts and limits are meant for the constants that will be reported.
    unguided = _without(shifted, moved)
    fit = _fit_as_written(source, unguided, seed)
    values = np.array(list(values_of(fit).values()))
    own = None
    if not settings.origins:
        own = for_own_origin(equation.right_text, origins, values, moved, source)
    final = shifted if own is None else settings
    expression = expressions.bound(final.formula, source, _limits(settings))[0]
    problem = expressions.problem_of(expression, fit.data)
    if own is not None:
        values = preferred(expression.with_values(own), fit.data, _start(expression, settings))
    is_within_limits = ((problem.low <= values) & (values <= problem.high)).all()
    if is_within_limits and (settings.start or None) == unguided.start:
        found = expressions.fit_of(expression.with_values(values), fit.data)
        fit = replace(found, refit_settings=fit.refit_settings)
    else:
        fit = _fit_as_written(source, final, seed, values)
    notes = _origin_notes(settings, origins, moved) if own is None else []
    return replace(fit, notes=tuple(notes))


def _date_notes(expression: Expression, source: Dataset) -> tuple[Note, ...]:
    """Warn of dates that a formula counts from 1970, when that origin matters to its curve."""
    notes = []
    for column, origin in far_origins(source).items():
        is_date = source.schema.columns[source.schema.names.index(column)].kind == "date"
        if is_date and counted_from(expression.text, {column: origin}) != expression.text:
            name = as_typed(column)
            notes.append(
                Note(
                    "date-origin",
                    f"The formula counts {column!r} in seconds from 1970, and its curve depends on "
                    f"that origin. To count from the first row, write "
                    f"{counted_from(name, {column: origin})} for {name}.",
                )
            )
    return tuple(notes)


def constant_count(source: Dataset, settings: Given) -> int:
    """Return how many numbers the formula fits to these rows, counting each level of a constant."""
    return expressions.bound(settings.formula, source, _limits(settings))[0].stored


def fit_formula(source: Dataset, settings: Given, seed: int) -> Fit:
    """Find the constants of the user's formula."""
    expression = expressions.bound(settings.formula, source, _limits(settings))[0]
    if expression.stored > len(source):
        raise NotApplicable(
            f"The formula has {expression.stored} constants, but there are only {len(source)} "
            "rows. Add rows, or write values in place of some constants.",
            code="too-few-rows",
        )
    if settings.minima:
        return _fit_as_written(source, settings, seed)
    origins, moved = _movable_origins(settings, source)
    if origins:
        return _fit_shifted(source, settings, seed, origins, moved)
    return replace(_fit_as_written(source, settings, seed), notes=_date_notes(expression, source))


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
