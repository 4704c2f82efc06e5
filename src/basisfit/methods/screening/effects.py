"""The effects of a screening design, as a table or a half-normal plot shows them, and its notes."""

from collections.abc import Iterator, Sequence

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.aliases import correlations, term_name
from basisfit.data.prepared import Prepared
from basisfit.messages import Note
from basisfit.methods.screening.averaging import SubsetFit
from basisfit.methods.screening.candidates import Candidates
from basisfit.model.experiment import ScreenedEffect
from basisfit.numerics.linear.terms import degree
from basisfit.wording import joined_by_and

# A column with a smaller share of its length beyond the earlier ones is no contrast of its own.
_DEPENDENT = 1e-6
# The runs leave an effect in doubt if its probability is between these.
_DOUBTFUL = (0.25, 0.75)
# A note names this many terms, so that it stays short.
_MOST_NAMED = 4
# A weaker correlation with other terms moves an estimate too little to mention.
_PARTIAL_ALIAS = 0.2


def _other_contrasts(
    candidates: Candidates, chosen: SubsetFit, probabilities: Floats
) -> Iterator[tuple[int, float, float]]:
    """Yield terms for the degrees of freedom that the model leaves: each position, coefficient and
    standard error for unit noise.

    Main effects come first, and then the likeliest terms. Each is adjusted for those before it, so
    that where none is active, their t ratios are independent.
    """
    problem = candidates.regression
    basis = np.linalg.qr(problem.columns[:, chosen.members])[0]
    is_higher = [degree(term) > 1 for term in candidates.terms]
    for position in np.lexsort((-probabilities.round(9), is_higher)).tolist():
        column = problem.columns[:, position]
        rest = column - basis @ (column @ basis)
        length = float(np.linalg.norm(rest))
        if length > _DEPENDENT * np.linalg.norm(column):
            basis = np.column_stack([basis, rest / length])
            yield position, float(problem.target @ rest) / length**2, 1 / length


def screened_effects(
    data: Prepared, candidates: Candidates, chosen: SubsetFit, probabilities: Floats
) -> tuple[ScreenedEffect, ...]:
    """Return an effect for each contrast of the design: the chosen ones first, each by its size."""
    names = [term_name(term, data.names) for term in candidates.terms]
    errors = np.sqrt(np.diagonal(chosen.inverse))
    in_model = zip(chosen.members.tolist(), chosen.coefficients, errors, strict=True)
    effects = []
    for position, coefficient, error in (
        *in_model,
        *_other_contrasts(candidates, chosen, probabilities),
    ):
        # A square runs from 0 to 1, and every other term from -1 to 1.
        is_square = candidates.terms[position][0][1] == 2
        aliases = np.flatnonzero(candidates.aliased[position])
        effect = ScreenedEffect(
            term=names[position],
            effect=float(coefficient * data.unit * (1 if is_square else 2)),
            t_ratio=float(coefficient / error / np.sqrt(chosen.noise)),
            probability=min(float(probabilities[position]), 1.0),
            selected=position in chosen.members,
            aliases=tuple(names[other] for other in aliases if other != position),
        )
        effects.append(effect)
    return tuple(sorted(effects, key=lambda each: (not each.selected, -abs(each.t_ratio))))


def _doubt_notes(effects: Sequence[ScreenedEffect]) -> Iterator[Note]:
    if not any(each.selected for each in effects):
        yield Note(
            "no-active-effect",
            "No effect stands out from the rest, so the model is the mean. Either all are small "
            "beside the noise, or many are of one size. Replicated runs would tell which.",
        )
        return
    low, high = _DOUBTFUL
    doubtful = [
        f"{each.term} ({each.probability:.0%})"
        for each in effects
        if each.probability < high and (each.selected or each.probability > low)
    ]
    if doubtful:
        yield Note(
            "doubtful-effects",
            "The runs leave in doubt whether these are active: "
            f"{joined_by_and(doubtful, _MOST_NAMED)}. Keep their factors in the next experiment.",
        )


def _alias_notes(
    effects: Sequence[ScreenedEffect], candidates: Candidates, chosen: SubsetFit
) -> Iterator[Note]:
    aliased = [each.term for each in effects if each.selected and each.aliases]
    if aliased:
        yield Note(
            "aliased-effects",
            f"The design cannot tell {joined_by_and(aliased, _MOST_NAMED)} from the aliases that "
            "are listed. The model prefers main effects, and then terms whose factors are active "
            "themselves. Only further runs can confirm that.",
        )
    columns = candidates.regression.columns
    overlaps = np.abs(correlations(columns[:, chosen.members], columns))
    largest = overlaps[~candidates.aliased[chosen.members]].max(initial=0)
    if largest > _PARTIAL_ALIAS:
        yield Note(
            "partly-aliased",
            "The chosen terms are partly aliased with others, by correlations of up to "
            f"{largest:.2f}. The probabilities and the intervals allow for that.",
        )


def screening_notes(
    effects: Sequence[ScreenedEffect], candidates: Candidates, chosen: SubsetFit
) -> tuple[Note, ...]:
    """Return notes on what the runs leave in doubt, and on what the design cannot tell apart."""
    return (*_doubt_notes(effects), *_alias_notes(effects, candidates, chosen))
