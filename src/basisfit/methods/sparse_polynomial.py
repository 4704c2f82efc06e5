"""A few Legendre terms, chosen by a search and fitted by least squares."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from basisfit.data.prepared import Prepared
from basisfit.methods.shared.linear_fit import fit_basis
from basisfit.methods.shared.method import Method, Task
from basisfit.methods.shared.polynomials import legendre_branches
from basisfit.methods.shared.sizing import SEARCH_LOG_ODDS, sized
from basisfit.methods.shared.term_search import TermSearch
from basisfit.model.fit import Fit, Settings
from basisfit.numerics.linear.terms import degree


class _Effort(NamedTuple):
    """The size of the search, whose time grows with each of these."""

    rows: int
    max_terms: int
    rounds: int


_FULL_EFFORT = _Effort(rows=6_000, max_terms=400, rounds=3)
_QUICK_EFFORT = _Effort(rows=2_500, max_terms=120, rounds=2)
# A search may be repeated many times with lower powers, so each repeat is short.
_ROUNDS_OF_A_REPEAT = 2
# A quarter of the rows is left to show the noise.
_MAX_PARAMETERS_PER_ROW = 0.75


def _select(data: Prepared, budget: int, *, effort: _Effort, seed: int) -> Fit:
    """Search for terms within the budget, and return their least-squares fit to all the data."""
    rows = data.sample(effort.rows, seed)
    max_parameters = min(budget, int(_MAX_PARAMETERS_PER_ROW * len(rows)))
    max_terms = min(max_parameters - 1, effort.max_terms)
    search = TermSearch(rows, max(max_terms, 0))
    terms = search.run(effort.rounds)
    while search.forbid_unsafe_powers(terms):
        terms = search.run(_ROUNDS_OF_A_REPEAT)
    spare = budget - 1 - len(terms)
    terms += search.aliases(terms)[:spare]
    terms.sort(key=lambda term: (degree(term), len(term), term))

    fit = fit_basis(data, legendre_branches(terms), penalty=0)
    is_linear = all(degree(term) == 1 for term in terms)
    # With no slope the fit is the method `mean`, and with every slope it is `linear`.
    return replace(fit, is_degenerate=is_linear and len(terms) in (0, data.inputs))


def fit_sparse_polynomial(task: Task, _: Settings) -> Fit:
    """Return a polynomial with only the terms that the rows call for."""
    effort = _FULL_EFFORT if task.thorough else _QUICK_EFFORT
    return sized(task.data, task.budget, partial(_select, effort=effort, seed=task.seed))


SPARSE_POLYNOMIAL = Method(
    "sparse-polynomial",
    "sparse",
    fit_sparse_polynomial,
    basis="a few polynomial terms",
    log_odds_against=SEARCH_LOG_ODDS,
    monotone=True,
)
