"""A short closed form: the search's best candidate that holds throughout the data's ranges."""

import math
from dataclasses import replace
from itertools import count, islice

import numpy as np

from basisfit.errors import InputError, NotApplicable
from basisfit.messages import Note, Option
from basisfit.methods.law.fits import Finder, Found, has_credible_powers, has_finite_slopes
from basisfit.methods.law.forms import inputs_of
from basisfit.methods.law.inputs import (
    MOST_LEVELS,
    Input,
    backtick_note,
    origins_of,
    sampled,
    unwritable,
)
from basisfit.methods.law.named import law_named
from basisfit.methods.law.naming import fit_named, taken
from basisfit.methods.law.one_row import deciding_row
from basisfit.methods.law.pool import Candidate
from basisfit.methods.law.rows import Rows
from basisfit.methods.law.search import FULL, QUICK, SHORT, Effort, Search
from basisfit.methods.law.walk import walk_note, wandering_order
from basisfit.methods.shared.method import Method, Task
from basisfit.model.fit import Fit, Settings
from basisfit.model.model import ModelRecord
from basisfit.parametric.formula_fit import MOST_POLISHED, fit_from, values_of
from basisfit.seeds import generator

# So many candidates are tried for one that has no pole, and so many listed on either side of it.
_TRIED, _LISTED = 12, 2
# A runner-up is about as short within so many nats, and closer with this share of the squares.
_AS_SHORT, _CLOSER = 3.0, 0.99
# With a tolerance, the search ends once its RMSE is this share of it.
_FAR_WITHIN = 0.02
# So few rows cannot show a long law, so `auto` looks less long for one.
_FEW_ROWS = 60
# On noisy rows, `auto` gives up after so many turns unless a form leaves under this share of what
# the pilot leaves.
_TURNS_ON_NOISE, _PROMISING = 2, 0.6
_TOO_SHORT = Note(
    "no-law", "No law was found: no form of the inputs is worth its length on these rows."
)


class LawSettings(Settings, frozen=True):
    name: str | None = None


class _Fixed(LawSettings, frozen=True):
    """A formula that the search found, and the values from which a refit starts."""

    formula: str = ""
    values: tuple[tuple[str, float], ...] = ()
    law: str | None = None
    meanings: str | None = None


def same_law(model: ModelRecord) -> Settings | None:
    """Settings for the form of a model's law, whose constants start as they are there."""
    if (expression := model.function.expression) is None:
        return None
    means = [(each.name, float(np.mean(each.values))) for each in expression.constants]
    values = (*means, *zip(expression.names, expression.values.tolist(), strict=True))
    return _Fixed(
        None, expression.text, values, *map(model.provenance.settings.get, ("law", "meanings"))
    )


def _pinned(task: Task, name: str) -> Fit:
    source, law = task.data.source, law_named(name)
    columns = [source.schema.names[j] for j in source.numeric]
    if len(columns) != 1:
        raise InputError(
            f"A named law has one input of numbers, but there are {len(columns)}. Choose it with ",
            Option("inputs"),
            ", or write the law out for ",
            Option("formula"),
            f": {law.formula}",
            code="not-one-input",
        )
    if columns[0] in (skipped := unwritable(source)):
        raise InputError(backtick_note(columns[0]), code="unwritable-name")
    categories = [
        each.name
        for each in source.schema.columns
        if 1 < len(each.labels) <= MOST_LEVELS and each.name not in skipped
    ]
    # The user chose this law for these numbers, so only a date gets another zero.
    is_date = source.schema.kinds[columns[0]] == "date"
    origin = origins_of(source).get(columns[0], 0.0) if is_date else 0.0
    return fit_named(task, law, Input(columns[0], origin=origin), categories)


def _fixed(found: Found) -> Fit:
    settings = _Fixed(None, found.expression.text, tuple(values_of(found.fit).items()))
    return replace(found.fit, refit_settings=settings)


def _is_same(a: Found, b: Found) -> bool:
    errors = a.candidate.unexplained, b.candidate.unexplained
    return a.expression.text == b.expression.text or math.isclose(*errors, rel_tol=1e-4)


def _with_runners_up(finder: Finder, ranked: list[Candidate], first: Found) -> list[Found]:
    """The likeliest of the candidates that are at least about as short, and of the closer ones."""
    chosen = first.candidate
    others = [each for each in ranked if each is not chosen and inputs_of(each.form)]
    shorter = [
        each
        for each in others
        if each.size.constants <= chosen.size.constants
        and each.size.total < chosen.size.total + _AS_SHORT
    ]
    closer = [
        c for c in others if c.unexplained < _CLOSER * chosen.unexplained and c not in shorter
    ]
    seen = [first]
    for side in shorter, closer:
        # One curve may have been found in several forms.
        new = (
            found
            for found in finder.fits(side[:_TRIED])
            if not any(_is_same(found, other) for other in seen)
        )
        for found in islice(new, _LISTED):
            seen.append(found)
    return seen


def _with_shorter(finder: Finder, front: list[Candidate], first: Found) -> list[Found]:
    """The closest form of each smaller size, which may be close enough for a tolerance.

    One with an infinite slope is left out: it may turn sharply where no row shows it.
    """
    found = [first]
    for constants in range(1, first.candidate.size.constants):
        own = finder.fits(each for each in front[::-1] if each.size.constants == constants)
        found += islice(filter(has_finite_slopes, own), 1)
    return found


def fit_law(task: Task, settings: LawSettings) -> Fit:
    source = task.data.source
    if isinstance(settings, _Fixed):
        return fit_from(settings.formula, dict(settings.values), source, exact=task.is_final)
    if settings.name is not None:
        return _pinned(task, settings.name)
    fit = _searched(task)
    notes = [backtick_note(name) for name in unwritable(source)]
    return replace(fit, notes=(*fit.notes, *notes))


def _effort(task: Task) -> Effort:
    if not task.is_final:
        return QUICK
    return FULL if task.named or len(task.data) > _FEW_ROWS else SHORT


def _search(task: Task, rows: Rows, rng: np.random.Generator) -> Search:
    """Run a search until it stalls, is within the tolerance, or has no hope of winning."""
    source, search = task.data.source, Search(rows, rng)
    enough = (_FAR_WITHIN * (source.constraints.tolerance or 0)) ** 2 / source.y.var()
    for turn, best in enumerate(search.turns(_effort(task)), 1):
        task.progress(f"Searching for a law. The best so far has R² {1 - best.unexplained:.6f}")
        hopeless = (
            turn >= _TURNS_ON_NOISE
            and task.is_low_effort
            and best.unexplained > _PROMISING * task.pilot.unexplained
        )
        if best.unexplained < enough or hopeless:
            break
    return search


def _search_past_one_row(task: Task, rows: Rows, rng: np.random.Generator) -> Search:
    """Search again without a row that decides the form, unless every row must be met."""
    search = _search(task, rows, rng)
    if task.data.source.constraints.tolerance or (row := deciding_row(search.pool)) is None:
        return search
    others = rows[np.delete(np.arange(len(rows)), row)]
    # An input or a target that only this row varies would leave nothing to fit.
    if not (np.ptp(others.y) and np.ptp(others.x, axis=1).all()):
        return search
    return _search(task, others, rng)


def _no_law(task: Task, note: Note) -> Fit:
    """Return the mean as a formula, which is then also what the folds test."""
    source = task.data.source
    name = next(f"c{k}" for k in count(1) if f"c{k}" not in taken(source))
    values = {name: float(source.y.mean())}
    fit = fit_from(name, values, source, task.is_final)
    again = _Fixed(None, name, tuple(values.items()))
    return replace(fit, notes=(note,), is_degenerate=True, refit_settings=again)


def _wandering(task: Task, chosen: Found) -> Note | None:
    """Describe an order in which the rows only wander. A tolerance asks for a curve regardless."""
    if task.data.source.constraints.tolerance:
        return None
    weighted = chosen.fit.data.source
    return wandering_order(weighted, chosen.fit.predict(weighted.x), chosen.candidate.size)


def _searched(task: Task) -> Fit:
    source, rng = task.data.source, generator("law", task.seed)
    rows, inputs, size = sampled(source, rng)
    if not rows.numeric:
        if skipped := unwritable(source):
            raise NotApplicable(backtick_note(skipped[0]), code="unwritable-name")
        raise NotApplicable(
            "A law needs an input of numbers that varies. Choose another method.",
            code="no-numeric-input",
        )

    def eligible(candidates: list[Candidate]) -> list[Candidate]:
        return [
            each
            for each in candidates
            if each.size.constants <= task.budget and has_credible_powers(each, rows.numeric)
        ]

    with np.errstate(all="ignore"):
        search = _search_past_one_row(task, rows, rng)
        finder = Finder(task, search, inputs, size)
        ranked, front = eligible(search.pool.ranked()), eligible(search.pool.front())
        chosen = next(finder.fits([*ranked[:_TRIED], *front[::-1]]))
        if not chosen.expression.inputs:
            return replace(chosen.fit, notes=(_TOO_SHORT,), is_degenerate=True)
        if order := _wandering(task, chosen):
            if task.memo is not None and not task.is_final:
                # A fold's error is wanted for the case that all rows do show a law.
                return replace(chosen.fit, is_degenerate=True)
            return _no_law(task, walk_note(source.target, order))
        if source.constraints.tolerance:
            listed = _with_shorter(finder, front, chosen)
        else:
            # Each alternative would hold its own copy of a large table.
            lists = task.is_final and len(source) <= MOST_POLISHED
            listed = _with_runners_up(finder, ranked, chosen) if lists else []
    alternatives, form = tuple(map(_fixed, listed)), chosen.candidate
    return replace(
        chosen.fit,
        alternatives=alternatives,
        is_degenerate=form.is_plain,
        is_named_form=bool(form.names),
    )


LAW = Method(
    "law",
    "sparse",
    fit_law,
    LawSettings,
    "a short closed form",
    fewest_rows=5,
    monotone=True,
    kernel="products",
    imports=("scipy.optimize",),
)
