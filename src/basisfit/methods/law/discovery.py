"""Choosing a law: the search's best candidate that holds throughout the data's ranges, if any."""

from dataclasses import replace
from itertools import count

import numpy as np

from basisfit.errors import NotApplicable
from basisfit.messages import Note
from basisfit.methods.law.admissible import has_credible_powers
from basisfit.methods.law.alternatives import with_runners_up, with_shorter
from basisfit.methods.law.fits import MAX_CANDIDATES_TRIED, CandidateFitter, FittedLaw
from basisfit.methods.law.inputs import backtick_note, sampled, unwritable
from basisfit.methods.law.naming import taken_names
from basisfit.methods.law.pool import Candidate
from basisfit.methods.law.rows import Rows
from basisfit.methods.law.running import run_search
from basisfit.methods.law.settings import FixedForm
from basisfit.methods.law.walk import walk_note, wandering_order
from basisfit.methods.shared.method import Task
from basisfit.model.fit import Fit
from basisfit.parametric.formula_fit import MAX_POLISHED_ROWS, fit_near_values
from basisfit.seeds import generator

_NO_FORM_PAYS = Note(
    "no-law", "No law was found: no form of the inputs is worth its length on these rows."
)


def _require_numeric_input(task: Task, rows: Rows) -> None:
    if rows.numeric:
        return
    if skipped := unwritable(task.data.source):
        raise NotApplicable(backtick_note(skipped[0]), code="unwritable-name")
    raise NotApplicable(
        "A law needs an input of numbers that varies. Choose another method.",
        code="no-numeric-input",
    )


def _eligible(candidates: list[Candidate], task: Task, rows: Rows) -> list[Candidate]:
    """Return the candidates that are within the budget and have credible powers."""
    return [
        each
        for each in candidates
        if each.size.constants <= task.budget and has_credible_powers(each, rows.numeric)
    ]


def _mean_as_formula(task: Task, note: Note) -> Fit:
    """Return the mean as a formula, which is then also what cross-validation tests."""
    source = task.data.source
    name = next(f"c{k}" for k in count(1) if f"c{k}" not in taken_names(source))
    values = {name: float(source.y.mean())}
    fit = fit_near_values(name, values, source, exact=task.is_final)
    settings = FixedForm(formula=name, values=tuple(values.items()))
    return replace(fit, notes=(note,), is_degenerate=True, refit_settings=settings)


def _wandering_order(task: Task, chosen: FittedLaw) -> Note | None:
    """Describe an order in which the rows only wander. A tolerance asks for a curve regardless."""
    if task.data.source.constraints.tolerance:
        return None
    weighted = chosen.fit.data.source
    return wandering_order(weighted, chosen.fit.predict(weighted.x), chosen.candidate.size)


def discover_law(task: Task) -> Fit:
    """Return the best law with its alternatives, or a degenerate fit if the rows show none."""
    source = task.data.source
    rng = generator("law", task.seed)
    rows, inputs, target_scale = sampled(source, rng)
    _require_numeric_input(task, rows)
    with np.errstate(all="ignore"):
        search = run_search(task, rows, rng)
        fitter = CandidateFitter(task, search, inputs, target_scale)
        ranked = _eligible(search.pool.ranked(), task, rows)
        front = _eligible(search.pool.front(), task, rows)
        # The reversed front ends in a constant, which always holds.
        chosen = next(fitter.fits([*ranked[:MAX_CANDIDATES_TRIED], *reversed(front)]))
        if not chosen.expression.inputs:
            return replace(chosen.fit, notes=(_NO_FORM_PAYS,), is_degenerate=True)
        if order := _wandering_order(task, chosen):
            if task.is_fold:
                # A fold's error is wanted for the case that all rows do show a law.
                return replace(chosen.fit, is_degenerate=True)
            return _mean_as_formula(task, walk_note(source.target, order))
        if source.constraints.tolerance:
            alternatives = with_shorter(fitter, front, chosen)
        elif task.is_final and len(source) <= MAX_POLISHED_ROWS:
            alternatives = with_runners_up(fitter, ranked, chosen)
        else:
            # A fold needs none, and each would hold its own copy of a large table.
            alternatives = ()
    return replace(
        chosen.fit,
        alternatives=alternatives,
        is_degenerate=chosen.candidate.is_degenerate,
        is_named_form=bool(chosen.candidate.names),
    )
