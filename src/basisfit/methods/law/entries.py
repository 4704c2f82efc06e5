"""Named laws and free forms in one ranking, and their fits to all rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from basisfit.errors import NotApplicable
from basisfit.methods.law.admissible import is_admissible
from basisfit.methods.law.evidence import Evidence
from basisfit.methods.law.free.forms import all_terms, inputs_of
from basisfit.methods.law.free.pool import Candidate
from basisfit.methods.law.free.running import Searched
from basisfit.methods.law.free.writing import written
from basisfit.methods.law.inputs import taken_names
from basisfit.methods.law.named import NO_LAW, Law
from basisfit.methods.law.refit import fit_form
from basisfit.methods.law.survey import Scored, Survey
from basisfit.methods.shared.method import Task
from basisfit.model.fit import Fit

# Where even the best law has a misfit, the rows count as no more than this many. More of them only
# measure that misfit more finely (Miller and Dunson, 2019).
_ROWS_AMONG_APPROXIMATIONS = 25
# This many of a search's best forms are entered. Each that is looked at costs a full fit.
_FORMS_ENTERED = 12
# Lennard-Jones's 12 is the steepest power in a handbook. Steeper ones only mimic an edge.
_STEEPEST_POWER = 12.5
# The nats against a form that no handbook lists, for each nat of its description. They are fewer,
# since a curve has many spellings and the length is that of one.
_PRIOR_PER_LENGTH = 0.8


@dataclass(frozen=True, eq=False)
class Entry:
    """A named `law`, or else a free form. It is fitted to all rows only if it is looked at.

    `log_evidence` is the log likelihood of the rows, summed over the constants and the noise.
    `squares` is the weighted mean square of its residuals, by which a tolerance ranks it.
    """

    law: Law | None
    constants: int
    log_prior: float
    log_evidence: float
    squares: float
    fit_to_all_rows: Callable[[], Fit]
    evidence: Evidence | None = None

    @property
    def log_posterior(self) -> float:
        return self.log_prior + self.log_evidence

    @cached_property
    def fit(self) -> Fit | None:
        """The fit, unless it has a pole or an absurd constant, or breaks a constraint."""
        with suppress(ArithmeticError, ValueError, NotApplicable, np.linalg.LinAlgError):
            fit = self.fit_to_all_rows()
            if is_admissible(fit, is_named=self.law is not None):
                return fit
        return None


def admitted(entries: Iterable[Entry]) -> Iterator[tuple[Entry, Fit]]:
    """Yield the entries that have a fit, with that fit."""
    return ((entry, entry.fit) for entry in entries if entry.fit is not None)


def ranked(entries: Iterable[Entry]) -> list[Entry]:
    """Return the entries in the order of their weights."""
    return sorted(entries, key=lambda entry: -entry.log_posterior)


def _fit_named(task: Task, scored: Scored) -> Fit:
    fit = fit_form(task, scored.text, scored.values, scored.likelihood)
    description = scored.guess.placement.description(task.data.source)
    return replace(fit, settings=description | fit.settings, is_named_form=True)


def named_entries(task: Task, found: Sequence[Scored]) -> list[Entry]:
    """Return an entry for each law, with the evidence of all its variants and its best one's fit.

    The variants differ in their noise, in the constants that go by label, or in the inputs' order.
    """
    leader = found[0]
    trust = 1.0
    if leader.evidence.shows_misfit and leader.law is not NO_LAW:
        trust = min(_ROWS_AMONG_APPROXIMATIONS / len(leader.rows), 1.0)
    variants: dict[Law, list[Scored]] = {}
    for scored in found:
        if len(scored.guess.values) <= task.budget:
            variants.setdefault(scored.law, []).append(scored)
    entries = []
    for law, own in variants.items():
        best = own[0]
        total = float(np.logaddexp.reduce([each.log_posterior for each in own]))
        entry = Entry(
            law=law,
            constants=len(best.guess.values),
            log_prior=best.log_prior,
            log_evidence=leader.log_evidence
            + trust * (total - best.log_prior - leader.log_evidence),
            squares=best.rows.mean_square(best.curve - best.rows.y),
            fit_to_all_rows=partial(_fit_named, task, best),
            evidence=best.evidence,
        )
        entries.append(entry)
    return ranked(entries)


def _has_credible_powers(candidate: Candidate, numeric: Sequence[int]) -> bool:
    terms = list(all_terms(candidate.form))
    exponents = [term.powers[j] for term in terms for j in numeric]
    exponents += [factor.exponent for term in terms for factor in term.factors]
    return all(abs(each) <= _STEEPEST_POWER for each in exponents)


def _fit_free(task: Task, searched: Searched, candidate: Candidate) -> Fit:
    """Fit a candidate as the search wrote it, with numbered constants."""
    form = tuple(term.scaled(searched.target_scale) for term in candidate.form)
    taken = taken_names(task.data.source)
    text, constants = written(form, searched.pool.rows, searched.inputs, taken)
    values = {name: each.value for name, each in constants.items()}
    for name, each in constants.items():
        values |= {f"{name}[{level}]": each.value * ratio for level, ratio in each.ratios}
    is_linear = all(term.is_constant or term.is_linear for term in form)
    is_plane = is_linear and any(term.is_constant for term in form)
    return replace(fit_form(task, text, values, likelihood=None), is_degenerate=is_plane)


def free_entries(task: Task, survey: Survey, searched: Searched) -> list[Entry]:
    """Return a search's best forms, and the closest form of each size.

    The best is weighed just as a named law is. The others trail it by their description lengths.
    """
    pool = searched.pool
    credible = [
        each
        for each in pool.ranked()
        if inputs_of(each.form)
        and each.size.constants <= task.budget
        and _has_credible_powers(each, pool.rows.numeric)
    ]
    front = pool.front()
    entries = []
    for position, each in enumerate(credible):
        if position < _FORMS_ENTERED or each in front:
            log_prior = -_PRIOR_PER_LENGTH * each.size.length
            entry = Entry(
                law=None,
                constants=each.size.constants,
                log_prior=log_prior,
                log_evidence=-each.length - log_prior,
                squares=each.unexplained * float(survey.rows.y.var()),
                fit_to_all_rows=partial(_fit_free, task, searched, each),
            )
            entries.append(entry)
    best, fit = next(admitted(entries), (None, None))
    if best is None or fit is None:
        return []
    evidence = survey.weigh_fit(fit)
    shift = evidence.log - best.log_evidence
    first = replace(best, log_evidence=evidence.log, evidence=evidence, fit_to_all_rows=lambda: fit)
    later = entries[entries.index(best) + 1 :]
    return [first, *(replace(each, log_evidence=each.log_evidence + shift) for each in later)]
