"""What a screening leaves in doubt, what its design cannot tell apart, and a run that misleads."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import stdtr

from basisfit.data.aliases import correlations, term_columns
from basisfit.data.formulas import rows_named
from basisfit.data.prepared import Prepared
from basisfit.messages import Note, Option
from basisfit.methods.screening.averaging import SubsetFit
from basisfit.methods.screening.candidates import Candidates
from basisfit.model.experiment import ScreenedEffect
from basisfit.wording import figure, joined_by_and

# The runs leave an effect in doubt if its probability is between these.
_DOUBTFUL = (0.25, 0.75)
# A note names this many terms, so that it stays short.
_MOST_NAMED = 4
# A weaker correlation with other terms moves an estimate too little to mention.
_PARTIAL_ALIAS = 0.2
# The chance that any run of a sound experiment is called an outlier.
_FALSE_OUTLIER_RATE = 0.01
# With fewer degrees of freedom, the other runs cannot show that one is far off.
_MIN_DOF_FOR_OUTLIER = 4
# A run whose leverage is this near 1 cannot be predicted from the others.
_SATURATED = 1e-9


def _doubt_notes(effects: Sequence[ScreenedEffect]) -> Iterator[Note]:
    if not any(each.selected for each in effects):
        yield Note(
            "no-active-effect",
            "No effect stands out from the rest, so the model is the mean. Either all are small "
            "beside the noise, or most are active. Replicated runs would tell which, and ",
            Option("method", "linear"),
            " fits every main effect.",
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
    data: Prepared, effects: Sequence[ScreenedEffect], candidates: Candidates, chosen: SubsetFit
) -> Iterator[Note]:
    aliased = [each for each in effects if each.selected and each.aliases]
    squares = {f"{name}^2" for name in data.names}
    others = []
    for each in aliased:
        if squares.issuperset([each.term, *each.aliases]):
            yield Note(
                "unassigned-curvature",
                "The centre runs show curvature, but not along which factor. The model writes it "
                f"as {each.term}. Add axial runs, as in a composite design, before you optimise.",
            )
        else:
            others.append(each.term)
    if others:
        yield Note(
            "aliased-effects",
            f"The design cannot tell {joined_by_and(others, _MOST_NAMED)} from the aliases that "
            "are listed. The model prefers main effects, and then terms whose factors are active "
            "themselves. Only further runs can confirm that.",
        )
    columns = term_columns(data.z, candidates.terms)
    overlaps = np.abs(correlations(columns[:, chosen.members], columns))
    largest = overlaps[~candidates.aliased[chosen.members]].max(initial=0)
    if largest > _PARTIAL_ALIAS:
        yield Note(
            "partly-aliased",
            "The chosen terms are partly aliased with others, by correlations of up to "
            f"{largest:.2f}. The probabilities and the intervals allow for that.",
        )


def _outlier_notes(data: Prepared, candidates: Candidates, chosen: SubsetFit) -> Iterator[Note]:
    """Test the largest studentised residual, at Bonferroni's level.

    The search for outliers that all methods share relies on near rows, and a design has none.
    """
    is_named = any(note.code == "gross-outlier" for note in data.source.notes)
    if is_named or chosen.dof < _MIN_DOF_FOR_OUTLIER:
        return
    problem = candidates.regression
    columns = problem.columns[:, chosen.members]
    residuals = problem.target - columns @ chosen.coefficients
    leverage = data.weights / len(data) + np.sum((columns @ chosen.inverse) * columns, axis=1)
    freedom = np.where(1 - leverage > _SATURATED, 1 - leverage, np.inf)
    squares = residuals**2 / freedom
    run = int(np.argmax(squares))
    noise = max((residuals @ residuals - squares[run]) / (chosen.dof - 1), problem.least_variance)
    p_value = 2 * stdtr(chosen.dof - 1, -np.sqrt(squares[run] / noise))
    if p_value * len(data) < _FALSE_OUTLIER_RATE:
        value = data.source.y[run]
        expected = value - data.unit * residuals[run] / freedom[run] / np.sqrt(data.weights[run])
        where = rows_named(data.source, np.arange(len(data)) == run)
        yield Note(
            "outlying-run",
            f"{data.source.target!r} is an outlier in {where}: it is {value:.6g}, but the other "
            f"runs suggest {figure(expected)}. One such run can hide effects, so check or repeat "
            "it. If it is right, the effects may multiply: fit the target's logarithm.",
        )


def screening_notes(
    data: Prepared, effects: Sequence[ScreenedEffect], candidates: Candidates, chosen: SubsetFit
) -> tuple[Note, ...]:
    """Return the notes on a screening."""
    return (
        *_outlier_notes(data, candidates, chosen),
        *_doubt_notes(effects),
        *_alias_notes(data, effects, candidates, chosen),
    )
