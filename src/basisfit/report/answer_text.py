"""What `optimize` and `fit --like` found, as text."""

from basisfit.report.text import columns, figure, paragraph
from basisfit.use.answers import Answer
from basisfit.use.changes import Changes


def optimum_text(answer: Answer) -> str:
    inputs = [[n, v if isinstance(v, str) else f"{v:.7g}"] for n, v in answer.inputs.items()]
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
    before, after = changes.held_out_rmse
    sentences = [
        f"What changed: on these rows, predictions moved by {figure(changes.mean_shift)} on "
        f"average and by {figure(changes.largest_shift)} at most. The held-out RMSE went from "
        f"{figure(before)} to {figure(after)}.",
        *(
            f"{name} now runs from {new[0]:.6g} to {new[1]:.6g}, not {old[0]:.6g} to {old[1]:.6g}."
            for name, (old, new) in changes.ranges.items()
        ),
    ]
    rows = [
        [each.name, figure(each.old, 6), figure(each.new, 6), figure(each.std_errors, 2)]
        for each in changes.constants
    ]
    table = [columns([["constant", "old", "new", "change in std errors"], *rows])] * bool(rows)
    check = paragraph(changes.check.text.replace("The model", "The old model", 1))
    return "\n\n".join([paragraph(" ".join(sentences)), *table, check])
