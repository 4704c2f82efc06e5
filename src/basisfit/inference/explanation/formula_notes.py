"""What a user must know of a fitted formula beside its constants: its twins, and its left side."""

import numpy as np
from msgspec.structs import replace

from basisfit.arrays import Floats
from basisfit.inference.statistics import Inference
from basisfit.messages import Note, Option, Part
from basisfit.model.explanation import Estimate
from basisfit.model.expression import Expression
from basisfit.model.fit import Fit
from basisfit.parametric.expressions import unit_of
from basisfit.parametric.formula_fit import FormulaRequest
from basisfit.parametric.twins import twins_of
from basisfit.wording import joined_by_and

# The table of constants has room for so many twins.
_MOST_TWINS = 3
# A note names so many of the values that differ.
_MOST_NAMED = 4
# A smaller relative change does not show in the four digits that a note gives.
_LEAST_CHANGE = 1e-4


def _twin_note(expression: Expression, twin: Floats, is_users_formula: bool) -> Note:
    """Return the note on a twin: the values that differ, and the start that leads to it."""
    values = expression.values
    names = expression.names
    changes = np.abs(twin - values) / (np.abs(twin) + np.abs(values) + np.finfo(float).tiny)
    differing = np.flatnonzero(changes > _LEAST_CHANGE)
    pairs = [f"{names[k]} = {twin[k]:.4g}" for k in differing[:_MOST_NAMED]]
    if len(differing) > _MOST_NAMED:
        pairs.append(f"{len(differing) - _MOST_NAMED} more")
    most_changed = int(np.argmax(changes.round(4)))
    start = {names[most_changed]: float(f"{twin[most_changed]:.4g}")}
    how: list[Part] = ["add "]
    if not is_users_formula:
        how = ["give the form to ", Option("formula"), " with "]
    # A Hill curve's twin only turns the slope's sign, which misleads nobody. Swapped rates might.
    is_mirrored = (twin * values < 0).any()
    return Note(
        "mirrored-twin" if is_mirrored else "twin-solution",
        f"A twin solution gives exactly the same curve: {joined_by_and(pairs)}. No rows can choose "
        "between them, so go by what you know. To get the twin with its errors, ",
        *how,
        Option("settings", {"start": start}),
        ".",
    )


def with_twins(
    fit: Fit, constants: tuple[Estimate, ...]
) -> tuple[tuple[Estimate, ...], tuple[Note, ...]]:
    """Return the constants with their values in any twin solutions, and a note on each twin."""
    expression = fit.function.expression
    assert expression is not None
    is_users_formula = isinstance(fit.refit_settings, FormulaRequest) and "law" not in fit.settings
    # The constants of a form that a search made up have no meanings to confuse.
    if not (is_users_formula or fit.settings.get("law")):
        return constants, ()
    twins = twins_of(expression, fit.data)
    if not is_users_formula:
        # A named law's constants have their meanings only with their usual signs.
        twins = [twin for twin in twins if (twin * expression.values >= 0).all()]
    twins = twins[:_MOST_TWINS]
    constants = tuple(
        replace(each, twins=tuple(float(twin[k]) for twin in twins))
        for k, each in enumerate(constants)
    )
    return constants, tuple(_twin_note(expression, twin, is_users_formula) for twin in twins)


def median_notes(fit: Fit, inference: Inference | None) -> tuple[Note, ...]:
    """Return a note that predictions are medians, if the formula's left side is not linear."""
    link = fit.data.output.link
    y = fit.data.source.y
    if link is None or np.allclose(link.slopes(y), link.slopes(y[:1]), rtol=1e-9, atol=0):
        return ()
    text = (
        "The formula is fitted on the scale of its left side, so it predicts the median of "
        f"{fit.data.source.target!r}, not the mean."
    )
    relative_slopes = link.slopes(y) * y
    is_logarithm = np.allclose(relative_slopes, relative_slopes[0], rtol=1e-9, atol=0)
    if is_logarithm and inference and inference.noise:
        deviation = inference.noise * unit_of(fit.data) / relative_slopes[0]
        text += f" With normal errors, the mean is {np.exp(deviation**2 / 2):.4g} times the median."
    return (Note("predicts-median", text),)
