"""Sobol indices and simulated tolerances as text."""

import math

from basisfit.report.text import columns, paragraph
from basisfit.use.sensitivity.analysis import CENTRAL_SHARE, Sensitivity
from basisfit.wording import figure, joined_by_and, percentage

# Below this share, engineers count defects in parts per million.
_LARGEST_SHARE_IN_PPM = 0.001
# The inputs hardly interact if their first-order indices leave less than this of the variance.
_LEAST_INTERACTION = 0.01
# A result is given in at least and at most so many digits.
_FEWEST_DIGITS = 3
_MOST_DIGITS = 12


def _result(value: float, sd: float) -> str:
    """Return a result down to about the third digit of its deviation."""
    if not (value and sd):
        return f"{value:.6g}"
    more = math.floor(math.log10(abs(value))) - math.floor(math.log10(sd))
    return figure(value, min(_FEWEST_DIGITS + max(more, 0), _MOST_DIGITS))


def share_text(share: float) -> str:
    """Return a share of defects as a percentage, or in parts per million if it is small."""
    if 0 < share < _LARGEST_SHARE_IN_PPM:
        return f"{float(f'{1e6 * share:.2g}'):,.0f} ppm"
    return percentage(share)


def _spread(answer: Sensitivity) -> str:
    mean, lower, upper = (
        _result(value, answer.sd) for value in (answer.mean, answer.lower, answer.upper)
    )
    sentences = [
        f"{answer.target} has a mean of {mean} and a standard deviation of {figure(answer.sd)}; "
        f"{CENTRAL_SHARE:.0%} of the results lie from {lower} to {upper}."
    ]
    if answer.noise_included:
        sentences.append(
            "The model's own noise is included: the inputs alone give a deviation of "
            f"{figure(answer.sd_from_inputs)}."
        )
    else:
        sentences.append("The model's own noise is not included.")
    outside = f"{answer.outside:,} ({percentage(answer.outside / answer.draws)})"
    sentences.append(
        f"Of {answer.draws:,} draws, {outside if answer.outside else 'none'} fell outside the rows."
    )
    return paragraph(" ".join(sentences))


def _limits_text(low: float | None, high: float | None) -> str:
    if low is None:
        return f"at most {high:.10g}"
    return f"at least {low:.10g}" if high is None else f"{low:.10g} to {high:.10g}"


def _capability(answer: Sensitivity) -> str:
    assert answer.spec is not None
    missed = share_text(answer.out_of_spec) if answer.out_of_spec else "none of the draws"
    if answer.below_spec and answer.above_spec:
        missed += f" ({share_text(answer.below_spec)} below, {share_text(answer.above_spec)} above)"
    sentences = [f"Out of specification ({_limits_text(*answer.spec)}): {missed}."]
    if answer.cpk is not None:
        centred = "" if answer.cp is None else f", and Cp is {answer.cp:.2f}"
        sentences.append(f"Cpk is {answer.cpk:.2f}{centred}.")
    sentences.append(
        f"The fitted curve has a standard error of {figure(answer.curve_error, 2)} here, which "
        "these figures leave out."
    )
    shifted = answer.out_of_spec_if_shifted
    if shifted and share_text(shifted) != share_text(answer.out_of_spec or 0):
        sentences.append(f"If it is wrong by that much, the share may be {share_text(shifted)}.")
    return paragraph(" ".join(sentences))


def _indices(answer: Sensitivity) -> str:
    rows = [["input", "distribution", "first order", "error", "total", "error"]]
    for each in sorted(answer.inputs, key=lambda each: -each.total):
        first_order = [f"{each.first_order:.3f}", f"{each.first_order_error:.4f}"]
        total = [f"{each.total:.3f}", f"{each.total_error:.4f}"]
        rows.append([each.name, each.distribution, *first_order, *total])
    meaning = (
        "Sobol indices are shares of the variance that the inputs cause: of first order for an "
        "input alone, and total with its interactions. The errors are those of the simulation."
    )
    together = 1 - sum(each.first_order for each in answer.inputs)
    if answer.sd_from_inputs and together >= _LEAST_INTERACTION:
        meaning += f" Interactions make {together:.0%} of that variance."
    return f"{columns(rows, left=2)}\n{paragraph(meaning)}"


def _fixed(answer: Sensitivity) -> str:
    settings = [
        f"{name} = {value if isinstance(value, str) else format(value, '.7g')}"
        for name, value in answer.fixed.items()
    ]
    return paragraph(f"Held fixed: {joined_by_and(settings)}.")


def sensitivity_text(answer: Sensitivity) -> str:
    """Return the spread of the target, how it meets a specification, and what causes it."""
    blocks = [_spread(answer)]
    if answer.spec is not None:
        blocks.append(_capability(answer))
    if answer.inputs:
        blocks.append(_indices(answer))
    if answer.fixed:
        blocks.append(_fixed(answer))
    return "\n\n".join(blocks)


def headline(answer: Sensitivity) -> list[str]:
    """Return the main figures in a few words each, to stand above a chart."""
    pieces = [f"mean {_result(answer.mean, answer.sd)}", f"sd {figure(answer.sd)}"]
    if answer.out_of_spec is not None:
        pieces.append(f"{share_text(answer.out_of_spec)} out of specification")
    if answer.cpk is not None:
        pieces.append(f"Cpk {answer.cpk:.2f}")
    pieces.append("with noise" if answer.noise_included else "without noise")
    if answer.outside:
        pieces.append(f"{percentage(answer.outside / answer.draws)} outside the rows")
    return pieces
