"""What the user is told of a derived quantity that lacks something, or that needs care."""

from collections.abc import Iterator

import numpy as np

from basisfit.messages import Note
from basisfit.parametric.derived.answers import Remark
from basisfit.parametric.derived.quantity import Evaluation, Quantity

# The code and the text for each remark. {range} is that of the input in the rows.
_REMARKS = {
    Remark.NO_CROSSING: (
        "no-crossing",
        "{name} has no value: the fitted curve never reaches the level that x_at is given. Among "
        "the rows it runs from {lowest:.4g} to {highest:.4g}. Choose a level between those.",
    ),
    Remark.SEVERAL_CROSSINGS: (
        "several-crossings",
        "The fitted curve crosses the level of x_at in {name} more than once. The crossing at the "
        "lowest input is the one that is used.",
    ),
    Remark.BEYOND_ROWS: (
        "derived-beyond-rows",
        "{name} rests on the curve beyond the rows, which go from {range}. Its interval holds only "
        "if the model is right there too.",
    ),
    Remark.NO_PEAK: (
        "maximum-at-edge",
        "{name} has no value: the fitted curve is highest at an edge of the rows, which go from "
        "{range}. To place a maximum, measure on both sides of it.",
    ),
    Remark.DIVERGES: (
        "area-diverges",
        "{name} has no value: the area does not converge, or the curve is undefined in part of "
        "its range. Give limits nearer to the rows, which go from {range}.",
    ),
    Remark.NO_LIMIT: (
        "no-limit",
        "{name} has no value: the fitted curve does not level off towards infinity. Give a finite "
        "input.",
    ),
}
# After these remarks, a quantity still has its value.
_WITH_VALUE = (Remark.SEVERAL_CROSSINGS, Remark.BEYOND_ROWS)


def on_evaluation(quantity: Quantity, found: Evaluation, point: np.ndarray) -> Iterator[Note]:
    """Yield why a quantity has no value at the constants `point`, or what to know of its value."""
    has_value = bool(np.isfinite(found.values[0]))
    curves = {
        Remark(answer.remarks[0]): quantity.calls[leaf].curve
        for leaf, answer in found.answers.items()
    }
    relevant = [each for each in curves if each in _REMARKS and (each in _WITH_VALUE) == has_value]
    for remark in relevant:
        axis = curves[remark].axis
        heights, _ = curves[remark].along(point[None], axis.nodes[None], order=0)
        code, text = _REMARKS[remark]
        yield Note(
            code,
            text.format(
                name=quantity.name,
                range=f"{axis.low:.6g} to {axis.high:.6g}",
                lowest=np.nanmin(heights),
                highest=np.nanmax(heights),
            ),
        )
    if not has_value and not relevant:
        yield Note(
            "derived-undefined",
            f"{quantity.name} has no value: {quantity.text} is undefined or infinite at the fitted "
            "constants. Check their signs, and where the curve is defined.",
        )


def undetermined(name: str) -> Note:
    return Note(
        "derived-undetermined",
        f"{name} has no standard error: it depends on a constant that has none, or does not change "
        "smoothly with the constants.",
    )
