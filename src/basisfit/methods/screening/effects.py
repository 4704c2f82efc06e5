"""The effects of a screening design, as a table or a half-normal plot shows them."""

from collections.abc import Iterator

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.aliases import term_name
from basisfit.data.prepared import Prepared
from basisfit.methods.screening.averaging import SubsetFit
from basisfit.methods.screening.candidates import Candidates
from basisfit.model.experiment import ScreenedEffect
from basisfit.numerics.linear.terms import degree

# A column with a smaller share of its length beyond the earlier ones is no contrast of its own.
_DEPENDENT = 1e-6


def _other_contrasts(
    candidates: Candidates, chosen: SubsetFit, probabilities: Floats
) -> Iterator[tuple[int, float, float]]:
    """Yield the position, coefficient and error for unit noise of terms beyond the model's.

    Main effects come first, and then the likeliest terms. Each is adjusted for those before it, so
    that where none is active, their t ratios are independent.
    """
    problem = candidates.regression
    basis = np.linalg.qr(problem.columns[:, chosen.members])[0]
    is_higher = np.array([degree(term) > 1 for term in candidates.terms])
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
