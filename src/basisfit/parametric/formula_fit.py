"""The constants of a formula, found by a global search."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
from msgspec.structs import replace as changed

from basisfit.arrays import Floats
from basisfit.data.dataset import Dataset
from basisfit.data.encoder import Encoder
from basisfit.data.formulas import link_of
from basisfit.data.likelihood import AnyLikelihood
from basisfit.data.prepared import Prepared
from basisfit.data.ranges import ends_of
from basisfit.errors import InputError, NotApplicable
from basisfit.expr.parsing import parse
from basisfit.messages import Note
from basisfit.model.expression import Expression
from basisfit.model.fit import Fit, Settings
from basisfit.numerics.nonlinear import multistart
from basisfit.numerics.nonlinear.polishing import newton_step, polish
from basisfit.numerics.nonlinear.retreat import retreated
from basisfit.numerics.nonlinear.separable import descend, solve_linear
from basisfit.parametric import expressions
from basisfit.parametric.deviance import as_least_squares
from basisfit.parametric.fixed import with_values_written
from basisfit.parametric.formula_messages import date_notes, shifted_origin_notes, undefined_error
from basisfit.parametric.formula_search import (
    RANKING_ROWS,
    minima_of,
    minima_under_noise,
    with_clues_followed,
)
from basisfit.parametric.jumps import with_jumps_settled
from basisfit.parametric.noise_fit import Minimum, with_likeliest_noise, with_target_noise_sized
from basisfit.parametric.origin_shifts import for_own_origin, moved_constants
from basisfit.parametric.origins import (
    counted_from,
    far_origins,
)
from basisfit.parametric.starts import is_far
from basisfit.parametric.twins import preferred

# The solvers copy the Jacobian many times, so on more rows than this they get a sample.
MAX_POLISHED_ROWS = 100_000
# From the sample's minimum, this many steps on all rows come far within a standard error of theirs.
_STEPS_ON_ALL_ROWS = 2
# An inexact fit from nearby values takes up to this many steps, while they gain this share.
_INEXACT_STEPS = 12
_INEXACT_TOLERANCE = 1e-5


class FormulaSettings(Settings, frozen=True):
    """The starts, limits and fixed values that the user gave to constants, by name.

    A limit is `low:high` or a pair, either end of which may be empty.
    """

    start: dict[str, float] | None = None
    limits: dict[str, str | tuple[float | None, float | None]] | None = None
    fixed: dict[str, float] | None = None


class FormulaRequest(FormulaSettings, frozen=True):
    """The user's settings, with the formula and with what earlier fits of it have found.

    A fit on a fold has `minima`: the constants, by name, of each minimum of the fit to all rows.
    It also has that fit's `likelihood`.
    A fit like an earlier one has that one's `origins`, and keeps those that are near its rows.
    """

    formula: str = ""
    minima: tuple[dict[str, float], ...] | None = None
    origins: dict[str, float] | None = None
    likelihood: AnyLikelihood | None = None


def _bound(source: Dataset, settings: FormulaRequest) -> tuple[Expression, Encoder]:
    """Return the formula of the settings with the user's limits, and the encoder of its inputs."""
    given = settings.limits or {}
    limits = {name: ends_of(ends, f"The range of {name!r}") for name, ends in given.items()}
    return expressions.bound(settings.formula, source, limits)


def _check_names(expression: Expression, settings: FormulaRequest) -> None:
    """Refuse a start or a limit of no constant. Only a start may name a single level."""
    constants = [each.name for each in expression.constants]
    unknown_starts = set(settings.start or {}) - {*constants, *expression.names}
    unknown_limits = set(settings.limits or {}) - set(constants)
    unknown = unknown_starts | unknown_limits
    if unknown:
        raise InputError(
            f"The formula has no constant {min(unknown)!r}. "
            f"It has {', '.join(constants) or 'none'}.",
            code="unknown-constant",
        )


def _users_start(expression: Expression, settings: FormulaRequest) -> Floats:
    """Return the starting values that the user gave, and NaN for the others."""
    _check_names(expression, settings)
    given = settings.start or {}
    values = []
    for constant in expression.constants:
        low = -math.inf if constant.low is None else constant.low
        high = math.inf if constant.high is None else constant.high
        for name in constant.names:
            value = given.get(name, given.get(constant.name, np.nan))
            if value < low or value > high or math.isinf(value):
                raise InputError(
                    f"The start of {name!r} is beyond its limits. Change either.",
                    code="start-beyond-limits",
                )
            values.append(value)
    return np.array(values)


def _polished(expression: Expression, data: Prepared, point: Floats) -> Floats:
    """Return the minimum on all rows that is near a point, to the last digits that matter."""
    point = polish(expressions.problem_of(expression, data.sample(MAX_POLISHED_ROWS, 0)), point)
    if len(data) > MAX_POLISHED_ROWS:
        problem = expressions.problem_of(expression, data)
        for _ in range(_STEPS_ON_ALL_ROWS):
            point = newton_step(problem, point)
    return point


def _as_points(expression: Expression, minima: Iterable[Mapping[str, float]]) -> Floats:
    """Return constants that are given by name as an array (minima, values)."""
    rows = [[values.get(name, 0) for name in expression.names] for values in minima]
    return np.array(rows, float).reshape(len(rows), expression.stored)


def _by_name(expression: Expression, point: Floats) -> dict[str, float]:
    return dict(zip(expression.names, point.tolist(), strict=True))


def _ranked_minima(
    expression: Expression, data: Prepared, *, start: Floats, known: Floats, seed: int
) -> Floats:
    """Return the minima of a sample of the rows, with the best of them on many rows first."""
    problem = expressions.problem_of(expression, data.sample(RANKING_ROWS, seed))
    search = partial(minima_of, expression, data, start=start, known=known, seed=seed)
    # The search is far easier with all linear constants solved, and their limits seldom bind.
    points = search(heed_limits=False).points
    if not len(points) or ((points[0] < problem.low) | (points[0] > problem.high)).any():
        points = np.vstack([points, search(heed_limits=True).points])
    return multistart.follow(problem, points).points if len(points) else points


def _best_of(
    expression: Expression, data: Prepared, *, found: Floats, guesses: Floats
) -> Floats | None:
    """Return the first of the minima `found`, or a guess that fits better. Either may be empty."""
    if not len(guesses):
        return found[0] if len(found) else None
    # The search's sample may have missed a narrow feature that an earlier fit has.
    rivals = np.vstack([found[:1], guesses])
    solution = solve_linear(expressions.problem_of(expression, data), rivals)
    best = np.argmin(solution.costs)
    return solution.points[best] if np.isfinite(solution.costs[best]) else None


def _for_reporting(expression: Expression, data: Prepared, start: Floats) -> Expression:
    """Return the formula with the same curve, and with modest constants of the usual form."""
    if len(data) <= RANKING_ROWS:
        problem = expressions.problem_of(expression, data)
        expression = expression.with_values(retreated(problem, expression.values))
    return expression.with_values(preferred(expression, data, start))


def _search(
    expression: Expression,
    data: Prepared,
    *,
    start: Floats,
    known: Floats,
    guesses: Floats,
    seed: int,
) -> Minimum | None:
    """Return the best minimum under the rows' likelihood, or None if the formula is undefined.

    The search is short if some minima are `known`. The `guesses` compete with what it finds.
    """
    approximation = as_least_squares(data)
    large_sample = approximation.sample(MAX_POLISHED_ROWS, 0)
    found = _ranked_minima(expression, approximation, start=start, known=known, seed=seed)
    best = _best_of(expression, large_sample, found=found, guesses=guesses)
    if best is None:
        return None
    if not len(known):
        best = with_clues_followed(expression.with_values(best), large_sample, seed)
    if approximation is data:
        return Minimum(expression.with_values(best), data, found[1:])

    starts = np.vstack([best, guesses, known, found[1:]])
    found = minima_under_noise(expression, data, starts, draw_more=not len(known), seed=seed).points
    return Minimum(expression.with_values(found[0]), data, found[1:]) if len(found) else None


def _followed(expression: Expression, data: Prepared, known: Floats) -> Minimum | None:
    """Return the best minimum of a small fold near the `known` minima of all rows, if any."""
    if not len(known) or len(data) > RANKING_ROWS:
        return None
    found = multistart.follow(expressions.problem_of(expression, data), known).points
    return Minimum(expression.with_values(found[0]), data, found[1:]) if len(found) else None


def _fit_as_written(
    source: Dataset, settings: FormulaRequest, seed: int, guess: Floats | None = None
) -> Fit:
    """Fit the formula's text as it stands. A `guess` competes with what the search finds."""
    expression, encoder = _bound(source, settings)
    start = _users_start(expression, settings)
    known = _as_points(expression, settings.minima or ())
    is_first_fit = not settings.minima
    if settings.likelihood is not None:
        source = replace(source, likelihood=settings.likelihood)
    data = expressions.prepared(source, encoder, link_of(settings.formula, source))

    search = partial(_search, expression, start=start, seed=seed)
    guesses = known[:1] if guess is None else guess[None]
    followed = _followed(expression, data, known)
    minimum = followed or search(data, known=known, guesses=guesses)
    if minimum is None:
        raise undefined_error(expression, data, seed)
    if is_first_fit:
        known = np.vstack([minimum.expression.values, minimum.others])
        minimum = with_likeliest_noise(minimum, partial(search, known=known, guesses=known[:1]))
    expression, data = with_target_noise_sized(minimum.expression, minimum.data)
    if followed is None:
        expression = expression.with_values(_polished(expression, data, expression.values))
    expression = expression.with_values(with_jumps_settled(expression, data))
    if not np.isfinite(expression(data.z)).all():
        raise undefined_error(expression, data, seed)
    if is_first_fit:
        expression = _for_reporting(expression, data, start)

    minima = tuple(_by_name(expression, point) for point in [expression.values, *minimum.others])
    refit_settings = FormulaRequest(
        start=settings.start,
        limits=settings.limits,
        formula=settings.formula,
        minima=minima,
        likelihood=data.source.likelihood,
    )
    return replace(expressions.fit_of(expression, data), refit_settings=refit_settings)


def _without(settings: FormulaRequest, constants: set[str]) -> FormulaRequest:
    """Return the settings less the starts and limits of some constants, at any of their levels."""
    starts = (settings.start or {}).items()
    start = {name: value for name, value in starts if name.split("[")[0] not in constants}
    limits = {name: ends for name, ends in (settings.limits or {}).items() if name not in constants}
    return changed(settings, start=start or None, limits=limits or None)


def _movable_origins(
    settings: FormulaRequest, source: Dataset
) -> tuple[dict[str, float], set[str]]:
    """Return origins for the far inputs that may be shifted, and the constants that they move."""
    text = parse(settings.formula).right_text
    earlier = settings.origins or {}
    origins = {}
    moved: set[str] = set()
    for column, origin in far_origins(source).items():
        values = source.x[:, source.schema.names.index(column)]
        if column in earlier and not is_far(earlier[column], values):
            origin = earlier[column]
        constants = moved_constants(text, column, origin, source)
        if constants is not None:
            origins[column] = origin
            moved |= constants
    return origins, moved


def _fit_shifted(
    source: Dataset,
    settings: FormulaRequest,
    seed: int,
    *,
    origins: dict[str, float],
    moved: set[str],
) -> Fit:
    """Fit with inputs counted from these origins, then go back to the user's own if possible."""
    right_side = parse(settings.formula).right_text
    left_side = settings.formula[: settings.formula.rindex(right_side)]
    shifted = changed(settings, formula=left_side + counted_from(right_side, origins))
    # The user's starts and limits are meant for the constants that will be reported.
    unguided = _without(shifted, moved)
    fit = _fit_as_written(source, unguided, seed)
    values = np.array(list(values_of(fit).values()))

    unshifted_values = None
    # A fit like an earlier one stays shifted, so that the constants of the two can be compared.
    if not settings.origins:
        unshifted_values = for_own_origin(
            right_side, source, origins=origins, values=values, moved=moved
        )
    reported = shifted if unshifted_values is None else settings
    expression, _ = _bound(source, reported)
    notes: tuple[Note, ...] = ()
    if unshifted_values is None:
        notes = shifted_origin_notes(origins, earlier_origins=settings.origins or {}, moved=moved)
    else:
        start = _users_start(expression, settings)
        values = preferred(expression.with_values(unshifted_values), fit.data, start)

    problem = expressions.problem_of(expression, fit.data)
    is_within_limits = ((problem.low <= values) & (values <= problem.high)).all()
    has_used_all_starts = (settings.start or None) == unguided.start
    if not (is_within_limits and has_used_all_starts):
        return replace(_fit_as_written(source, reported, seed, guess=values), notes=notes)
    result = expressions.fit_of(expression.with_values(values), fit.data)
    return replace(result, refit_settings=fit.refit_settings, notes=notes)


def _with_fixed_values(source: Dataset, settings: FormulaRequest) -> FormulaRequest:
    """Return settings whose formula has numbers in place of the fixed constants."""
    if not settings.fixed:
        return settings
    expression, _ = _bound(source, settings)
    text = with_values_written(settings.formula, expression, settings.fixed)
    return changed(_without(settings, set(settings.fixed)), formula=text, fixed=None)


def constant_count(source: Dataset, settings: FormulaRequest) -> int:
    """Return how many numbers the formula fits to these rows, counting each level of a constant."""
    expression, _ = _bound(source, _with_fixed_values(source, settings))
    return expression.stored


def fit_formula(source: Dataset, settings: FormulaRequest, seed: int) -> Fit:
    """Return the likeliest fit of the user's formula, found without any need for starts."""
    settings = _with_fixed_values(source, settings)
    expression, _ = _bound(source, settings)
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
        return _fit_shifted(source, settings, seed, origins=origins, moved=moved)
    return replace(_fit_as_written(source, settings, seed), notes=date_notes(expression, source))


def values_of(fit: Fit) -> dict[str, float]:
    """Return the constants of a fitted formula, by name."""
    expression = fit.function.expression
    assert expression is not None
    return _by_name(expression, expression.values)


def fit_near_values(text: str, values: Mapping[str, float], source: Dataset, exact: bool) -> Fit:
    """Return the fit at the minimum that is nearest to these values, with no global search.

    A value that is not given by level is given for all levels, and one that is missing starts at 1.
    Unless the fit is to be `exact`, the descent stops where predictions hardly change any more.
    """
    expression, encoder = expressions.bound(text, source, limits={})
    starts = [
        values.get(name, values.get(constant.name, 1))
        for constant in expression.constants
        for name in constant.names
    ]
    data = expressions.prepared(source, encoder, link=None)
    point = np.array(starts, float)
    if not source.is_least_squares:
        minima = minima_under_noise(expression, data, point[None], draw_more=False, seed=0)
        point = minima.points[0] if len(minima) else point
        expression, data = with_target_noise_sized(expression.with_values(point), data)
        point = expression.values
    if exact:
        point = _polished(expression, data, point)
    else:
        problem = expressions.problem_of(expression, data)
        solution = descend(problem, point[None], steps=_INEXACT_STEPS, tolerance=_INEXACT_TOLERANCE)
        point = solution.point
    expression = expression.with_values(point)
    if not np.isfinite(expression(data.z)).all():
        raise ArithmeticError("the formula is undefined in some rows")
    return replace(expressions.fit_of(expression, data), settings={"formula": text})
