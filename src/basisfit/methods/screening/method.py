"""Choosing the active effects by their posterior probability, and fitting them by least squares."""

from dataclasses import replace

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.data.screening_design import MAX_SCREENED_FEATURES, is_screening_design
from basisfit.errors import NotApplicable
from basisfit.messages import Option
from basisfit.methods.screening.averaging import SubsetFit, coefficient_errors, prediction_errors
from basisfit.methods.screening.candidates import Candidates
from basisfit.methods.screening.effects import screened_effects
from basisfit.methods.screening.notes import screening_notes
from basisfit.methods.shared.linear_fit import fit_basis
from basisfit.methods.shared.method import Method, Task
from basisfit.methods.shared.polynomials import monomials, product
from basisfit.model.experiment import Selection
from basisfit.model.fit import Fit, Settings
from basisfit.model.function import Branch
from basisfit.numerics.linear.subsets import Subsets, likely_subsets
from basisfit.seeds import generator

# With the constant, this is as many terms as a formula that can be read.
_MAX_TERMS = 24
# All the candidates' columns are held at once. An experiment has far fewer runs than this.
_MAX_ROWS = 5_000
# An effect is chosen if it is likelier active than not. Few runs seldom make a real effect that
# likely, and a factor that is dropped is lost for good. So they need only this much probability
# for each degree of freedom: 24% with 8 runs and 37% with 12. See `benchmarks/screening.py`.
_EVEN_ODDS = 0.5
_PROBABILITY_PER_DOF = 0.034


def suits_screening(task: Task) -> bool:
    """Tell whether the rows are a screening design of independent runs, with nothing to keep to."""
    source = task.data.source
    if source.needs_folds or not source.is_least_squares or task.data.signs:
        return False
    return task.can_vary and is_screening_design(task.data)


def _check_size(task: Task) -> None:
    data = task.data
    if data.inputs > MAX_SCREENED_FEATURES or len(data) > _MAX_ROWS:
        raise NotApplicable(
            f"screening takes up to {MAX_SCREENED_FEATURES} factors and {_MAX_ROWS:,} rows, but "
            f"there are {data.inputs} and {len(data):,}. Use ",
            Option("method", "sparse-polynomial"),
            ".",
            code="too-large-to-screen",
        )


def _chosen_members(subsets: Subsets, probabilities: Floats, dof: int) -> Ints:
    """Return the subset that best takes in the probable effects and leaves out the others."""
    threshold = min(_EVEN_ODDS, _PROBABILITY_PER_DOF * dof)
    gains = subsets.includes @ (probabilities - threshold)
    # Subsets that differ only in aliases gain the same, and the first of them is the likeliest.
    return np.flatnonzero(subsets.includes[np.argmax(gains.round(9))])


def _sandwich(fit: Fit, covariance: Floats, noise: float) -> Floats:
    """Return the coefficients' covariance along the posterior's directions, and then the mean's."""
    inverse = np.linalg.inv(fit.posterior.root[:-1, :-1])
    sandwich = np.pad(inverse.T @ covariance @ inverse, (0, 1))
    sandwich[-1, -1] = noise
    return sandwich


def fit_screening(task: Task, _: Settings) -> Fit:
    """Return the least-squares fit of the main effects, interactions and squares that stand out."""
    _check_size(task)
    data = task.data
    candidates = Candidates.of(data)
    problem = candidates.regression
    subsets = likely_subsets(problem, candidates.terms, min(_MAX_TERMS, task.budget - 1))
    # No subset holds two aliases, so their probabilities add up.
    probabilities = subsets.probabilities @ subsets.includes @ candidates.aliased
    members = _chosen_members(subsets, probabilities, problem.dof)
    terms = [candidates.terms[position] for position in members]
    fit = fit_basis(data, [Branch((product(terms, monomials),))] if terms else [], penalty=0)
    fit = replace(fit, settings={})
    if not task.is_final:
        return fit

    chosen = SubsetFit.of(problem, members)
    rng = generator("screening", task.seed)
    selection = Selection(
        effects=screened_effects(data, candidates, chosen, probabilities),
        sandwich=_sandwich(fit, coefficient_errors(candidates, subsets, chosen), chosen.noise),
        errors=prediction_errors(data, candidates, subsets, chosen, rng),
    )
    notes = screening_notes(data, selection.effects, candidates, chosen)
    return replace(fit, selection=selection, notes=notes)


SCREENING = Method("screening", "sparse", fit_screening, basis="a few effects", fewest_rows=4)
