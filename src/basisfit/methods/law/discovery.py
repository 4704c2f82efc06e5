"""Choosing a law: the best of the handbook, unless a free search finds a likelier form."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from basisfit.errors import NotApplicable
from basisfit.messages import Note
from basisfit.methods.law.adequacy import misfit_notes, shortfall_of
from basisfit.methods.law.admissible import expression_of
from basisfit.methods.law.effort import first_search, is_worth_racing, leaves_room
from basisfit.methods.law.entries import Entry, admitted, free_entries, named_entries, ranked
from basisfit.methods.law.free.running import run_search
from basisfit.methods.law.free.sums import search_sums
from basisfit.methods.law.inputs import backtick_note, numeric_inputs, unwritable
from basisfit.methods.law.listing import closest_of_each_size, is_same_curve, leaders
from basisfit.methods.law.named import INPUTS, LAWS, NO_LAW
from basisfit.methods.law.settings import FreeSearch, Shortlist
from basisfit.methods.law.survey import Scored, Survey, best_first
from basisfit.methods.law.walk import walk_note, wandering_order
from basisfit.methods.shared.method import Task
from basisfit.model.fit import Fit
from basisfit.parametric.formula_fit import MAX_POLISHED_ROWS

# A fold weighs in full the laws that trail the best by at most this many nats on its own rows,
_SHORTLIST_NATS = 8.0
# and no more than so many.
_SHORTLIST_LENGTH = 12
# A law with a misfit that matters gives way to one without, if that trails by under so many nats.
_NATS_AGAINST_A_GLARING_MISFIT = 3.0

_NO_FORM_PAYS = Note(
    "no-law", "No law was found: no form of the inputs is worth its length on these rows."
)


def _require_numeric_input(task: Task) -> None:
    if numeric_inputs(task.data.source):
        return
    if skipped := unwritable(task.data.source):
        raise NotApplicable(backtick_note(skipped[0]), code="unwritable-name")
    raise NotApplicable(
        "A law needs an input of numbers that varies. Choose another method.",
        code="no-numeric-input",
    )


def _with_glaring_misfits_demoted(task: Task, found: list[Scored]) -> list[Scored]:
    """Lower the priors of the leading laws whose misfit a reader would see in a figure.

    Under noise that grows, the evidence hardly minds a law that misses the largest values. The
    mean is lowered like any other, since with a large enough misfit it can follow every curve.
    """
    if not found[0].evidence.shows_misfit:
        return found
    entries = named_entries(task, found)
    lowest = entries[0].log_posterior - _NATS_AGAINST_A_GLARING_MISFIT
    glaring = []
    for entry, fit in admitted(each for each in entries if each.log_posterior > lowest):
        if not shortfall_of(task, fit).matters:
            return best_first(
                replace(each, log_prior=each.log_prior - _NATS_AGAINST_A_GLARING_MISFIT)
                if each.law in glaring
                else each
                for each in found
            )
        glaring.append(entry.law)
    return found


def _with_free_forms(
    task: Task, survey: Survey, found: list[Scored], search: FreeSearch
) -> tuple[list[Scored], list[Entry]]:
    """Run a free search. Return the named laws, also of just its inputs, and all entries."""
    free = free_entries(task, survey, search(task, survey.rows))
    if not (free and free[0].fit):
        return found, named_entries(task, found)
    best, fit = free[0], free[0].fit
    inputs = numeric_inputs(survey.rows)
    used = [each for each in inputs if each.column in expression_of(fit).inputs]
    if 0 < len(used) < len(inputs):
        # Each choice of so many inputs gets an equal share of a law's prior.
        nats = math.log(math.comb(len(inputs), len(used)))
        of_fewer = [each for each in survey.ranked(used) if each.law is not NO_LAW]
        of_fewer = [replace(each, log_prior=each.log_prior - nats) for each in of_fewer]
        found = best_first([*found, *of_fewer])
    named = named_entries(task, found)
    rivals = [each for each in named if each.constants == best.constants][:3]
    for entry, named_fit in admitted(rivals):
        if is_same_curve(fit, named_fit):
            # The search has found a law of the handbook, which keeps its name.
            log_prior = max(entry.log_prior, best.log_prior)
            named[named.index(entry)] = replace(entry, log_prior=log_prior)
            return found, ranked([*named, *free[1:]])
    return found, ranked([*named, *free])


def _weighed_on_fold(survey: Survey, laws: Sequence[Scored]) -> list[Scored]:
    """Weigh the laws that may win on a fold, however they do on the rows that it holds out."""
    rough = {each: survey.rough_log_posterior(each) for each in laws}
    lowest = max(rough.values()) - _SHORTLIST_NATS
    best = sorted(laws, key=rough.__getitem__, reverse=True)[:_SHORTLIST_LENGTH]
    leading = [each for each in best if rough[each] > lowest]
    mean = next(each for each in laws if each.law is NO_LAW)
    return best_first(map(survey.weighed_anew, dict.fromkeys([*leading, mean])))


def _as_law(task: Task, survey: Survey, chosen: Entry, fit: Fit, entries: list[Entry]) -> Fit:
    """Return the fit of the chosen entry with its runners-up, or the mean if there is no law."""
    source = task.data.source
    notes = misfit_notes(fit, chosen.evidence) if task.is_final else ()
    is_mean = chosen.law is NO_LAW
    order = wandering_order(survey.rows, fit, chosen)
    if is_mean:
        notes = (walk_note(source.target, order) if order else _NO_FORM_PAYS,)
    elif order:
        is_mean = True
        notes = (walk_note(source.target, order),)
        if not task.is_fold:
            # A fold's error is wanted for the case that all rows do show a law.
            chosen, fit = next(admitted(each for each in entries if each.law is NO_LAW))

    alternatives: list[Fit] = []
    # A fold needs none, and each would hold its own copy of a large table.
    if task.is_final and len(source) <= MAX_POLISHED_ROWS:
        fit, *alternatives = leaders(entries, chosen)
    settings = {key: value for key, value in fit.settings.items() if key != "tied"}
    if is_mean:
        settings = {"formula": settings["formula"]}
    # A line in one of several inputs is a plane, with some slopes left out.
    is_plane = chosen.law is LAWS["line"] and len(numeric_inputs(source)) > 1
    is_polynomial = is_plane or (chosen.law is not None and chosen.law.is_baseline)
    is_baseline = is_polynomial and fit.data.source.is_least_squares
    return replace(
        fit,
        settings=settings,
        notes=notes,
        alternatives=tuple(alternatives),
        is_degenerate=fit.is_degenerate or is_mean or is_baseline,
    )


def discover_law(task: Task, shortlist: Shortlist | None = None) -> Fit:
    """Return the best law with its runners-up, or a degenerate fit if the rows show none."""
    _require_numeric_input(task)
    source = task.data.source
    with np.errstate(all="ignore"):
        if shortlist is None:
            survey = Survey(source)
            named = _with_glaring_misfits_demoted(task, survey.ranked(numeric_inputs(source)))
        else:
            survey = Survey(source, within=shortlist.laws[0].rows)
            named = _weighed_on_fold(survey, shortlist.laws)
        found, entries = named, named_entries(task, named)
        chosen, fit = next(admitted(entries))
        search = shortlist.search if shortlist else first_search(task, fit)
        if search:
            found, entries = _with_free_forms(task, survey, named, search)
            chosen, fit = next(admitted(entries))
        if search is search_sums and shortlist is None and leaves_room(task, chosen, fit):
            more_found, more_entries = _with_free_forms(task, survey, named, run_search)
            best, best_fit = next(admitted(more_entries))
            if best.law or is_worth_racing(task, best_fit):
                search, found, entries = run_search, more_found, more_entries
                chosen, fit = best, best_fit
        if source.constraints.tolerance:
            sizes = closest_of_each_size(entries)
            return replace(fit, alternatives=tuple(sizes))
        fit = _as_law(task, survey, chosen, fit, entries)
    if not expression_of(fit).inputs:
        return fit
    on_folds = Shortlist(laws=tuple(found), search=None if chosen.law else search)
    return replace(fit, refit_settings=on_folds)


def named_alternatives(task: Task) -> tuple[Fit, ...]:
    """Return the best named laws of a table, to be listed beside a model that is no law."""
    source = task.data.source
    inputs = numeric_inputs(source)
    if not (0 < len(inputs) <= len(INPUTS) and task.can_vary) or len(source) > MAX_POLISHED_ROWS:
        return ()
    with np.errstate(all="ignore"):
        entries = named_entries(task, Survey(source).ranked(inputs))
        return tuple(leaders(entries, next(each for each in entries if each.law is NO_LAW))[1:])
