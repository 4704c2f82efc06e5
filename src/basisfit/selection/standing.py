"""Is the user's formula as good as the flexible models, and if not, where does it miss?"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.schema import InputColumn, Schema
from basisfit.selection.paired import LEVEL, Pairing
from basisfit.selection.verdict import Entrant, Standing, rmse_of
from basisfit.tables.cells.convert import date_labels

# An input is cut into this many ranges of like counts: finer ones would mostly show noise.
_RANGES_PER_INPUT = 6
# A miss has a direction if its mean is this share of its root mean square.
_MIN_BIAS_SHARE = 0.6


@dataclass(frozen=True, eq=False)
class Residuals:
    """Held-out rows, and each method's predictions less their targets."""

    schema: Schema
    x: Floats
    of: Mapping[str, Floats]


class _Region(NamedTuple):
    """The `rows` in one range or category of an input, whose `values` are given in words."""

    rows: Bools
    column: str
    values: str


def _regions(column: InputColumn, values: Floats) -> Iterator[_Region]:
    """Yield each category of a column, or ranges of its values that have like numbers of rows."""
    if column.kind == "category":
        for code, label in zip(column.codes, column.labels, strict=True):
            yield _Region(values == code, column.name, label)
        return
    is_present = ~np.isnan(values)
    if not is_present.any():
        return
    edges = np.quantile(values[is_present], np.linspace(0, 1, _RANGES_PER_INPUT + 1)[1:-1])
    range_of_row = np.searchsorted(edges, values)
    for number in np.unique(range_of_row[is_present]):
        rows = is_present & (range_of_row == number)
        ends = np.unique([values[rows].min(), values[rows].max()])
        texts = date_labels(ends) if column.kind == "date" else [f"{end:.4g}" for end in ends]
        yield _Region(rows, column.name, " to ".join(map(str, texts)))


def _worst_region_text(residuals: Residuals, name: str, rival: str) -> str:
    """Return a sentence, after a space, on the range in which a formula loses most to its rival."""
    own = residuals.of[name]
    excess = own**2 - residuals.of[rival] ** 2
    regions = [
        region
        for column, values in zip(residuals.schema.columns, residuals.x.T, strict=True)
        if column.used
        for region in _regions(column, values)
        if region.rows.any() and not region.rows.all()
    ]
    if not regions:
        return ""

    def loss_in(region: _Region) -> float:
        evidence = np.sqrt(region.rows.sum())
        by_size = (excess[region.rows].mean() - excess.mean()) * evidence
        # An input that the formula lacks shows in the sign of its misses more than in their size.
        by_sign = own[region.rows].mean() ** 2 * evidence
        return float(by_size + by_sign)

    worst = max(regions, key=loss_in)
    bias = own[worst.rows].mean()
    rmse = np.sqrt(np.mean(own[worst.rows] ** 2))
    if abs(bias) > _MIN_BIAS_SHARE * rmse:
        direction = "high" if bias > 0 else "low"
        how = f"it is too {direction} by {abs(bias):.3g} on average"
    else:
        how = f"its RMSE is {rmse:.3g}"
    return f" It misses most where {worst.column} is {worst.values}: there {how}."


def standings(
    entrants: Mapping[str, Entrant], pairing: Pairing, residuals: Residuals
) -> dict[str, Standing]:
    """Return how each of the user's formulas compares with the best other contender."""
    formulas = [name for name, entrant in entrants.items() if entrant.given]
    rivals = [
        name
        for name, entrant in entrants.items()
        if not entrant.given and entrant.kind != "reference"
    ]
    if not rivals:
        return dict.fromkeys(formulas, Standing())
    rival = min(rivals, key=lambda name: rmse_of(entrants[name]))
    rival_rmse = rmse_of(entrants[rival])
    rounding = np.sqrt(pairing.floor) + 1e-300
    has_flexible_rival = any(entrants[name].kind != "baseline" for name in rivals)
    others = "any flexible model" if has_flexible_rival else "the baselines"

    found = {}
    for name in formulas:
        own = entrants[name]
        subject = f"Your formula ({name})" if len(formulas) > 1 else "Your formula"
        ratio = float((rmse_of(own) + rounding) / (rival_rmse + rounding))
        p_value = pairing.p_value(own.errors, entrants[rival].errors)
        is_tied = p_value >= LEVEL
        as_good = ratio <= 1 or (is_tied and ratio <= own.allowance)
        figures = f"RMSE {rmse_of(own):.3g} against {rival_rmse:.3g} for {rival}"
        if as_good:
            doubt = ", as far as these rows can tell" if ratio > 1 else ""
            text = f"{subject} is as good as {others}{doubt}: {figures}."
        else:
            doubt = ", though the errors vary too much to be sure" if is_tied else ""
            text = f"{subject} is worse, with {ratio:.3g} times the error ({figures}){doubt}."
            text += _worst_region_text(residuals, name, rival)
        found[name] = Standing(
            as_good=as_good, rival=rival, ratio=ratio, p_value=p_value, text=text
        )
    return found
