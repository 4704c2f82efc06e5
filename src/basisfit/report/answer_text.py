"""An optimum, and what changed between two fits, as text."""

from basisfit.report.text import columns, paragraph
from basisfit.use.answers import Optimum
from basisfit.use.changes import Changes
from basisfit.wording import figure


def optimum_text(answer: Optimum) -> str:
    """Return the best settings of the inputs, and the predictions there."""
    inputs = [
        [name, value if isinstance(value, str) else f"{value:.7g}"]
        for name, value in answer.inputs.items()
    ]
    level = f"{100 * answer.level:g}%"
    predictions = [
        [name, *(figure(value, 5) for value in (each.value, each.lower, each.upper))]
        for name, each in answer.predictions.items()
    ]
    tables = (
        [["input", "setting"], *inputs],
        [["target", "prediction", f"lower {level}", f"upper {level}"], *predictions],
    )
    return "\n\n".join([paragraph(answer.text), *map(columns, tables)])


def changes_text(changes: Changes) -> str:
    """Return how a new fit's predictions, ranges and constants differ from an old one's."""
    before, after = changes.held_out_rmse
    if changes.mean_shift is None or changes.largest_shift is None:
        moved = "the old model predicts none of these rows, as it lacks their labels or inputs"
    else:
        moved = (
            f"on these rows, predictions moved by {figure(changes.mean_shift)} on average and by "
            f"{figure(changes.largest_shift)} at most"
        )
    sentences = [
        f"What changed: {moved}. The held-out RMSE went from {figure(before)} to {figure(after)}.",
        *(
            f"{name} now runs from {new[0]:.6g} to {new[1]:.6g}, not {old[0]:.6g} to {old[1]:.6g}."
            for name, (old, new) in changes.ranges.items()
        ),
    ]
    rows = [
        [each.name, figure(each.old, 6), figure(each.new, 6), figure(each.std_errors, 2)]
        for each in changes.constants
    ]
    parts = [paragraph(" ".join(sentences))]
    if rows:
        parts.append(columns([["constant", "old", "new", "change in std errors"], *rows]))
    if changes.check:
        parts.append(paragraph(changes.check.text.replace("The model", "The old model", 1)))
    return "\n\n".join(parts)
