"""Is the user's formula as good as the flexible models, and if not, where does it miss?"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.schema import InputColumn, Schema
from basisfit.selection.paired import LEVEL, Pairing
from basisfit.selection.verdict import Entrant, Standing, rmse_of
from basisfit.tables.cells.convert import date_labels

# An input is cut into this many ranges of like counts: finer ones would mostly show noise.
_RANGES = 6
# A miss has a direction if its mean is this share of its root mean square.
_ONE_SIDED = 0.6


@dataclass(frozen=True, eq=False)
class Residuals:
    """Held-out rows, and each method's predictions less their targets."""

    schema: Schema
    x: Floats
    of: Mapping[str, Floats]


def _regions(column: InputColumn, values: Floats) -> Iterator[tuple[Bools, str]]:
    if column.kind == "category":
        for code, label in zip(column.codes, column.labels, strict=True):
            yield values == code, label
    elif len(present := values[~np.isnan(values)]):
        edges = np.quantile(present, np.linspace(0, 1, _RANGES + 1)[1:-1])
        ranges = np.where(np.isnan(values), -1, np.searchsorted(edges, values))
        for k in np.unique(ranges[ranges >= 0]):
            ends = np.unique([values[ranges == k].min(), values[ranges == k].max()])
            texts = date_labels(ends) if column.kind == "date" else [f"{end:.4g}" for end in ends]
            yield ranges == k, " to ".join(map(str, texts))


def _where(residuals: Residuals, name: str, rival: str) -> str:
    """The range of one input in which the formula loses most to its rival."""
    own = residuals.of[name]
    excess = own**2 - residuals.of[rival] ** 2
    regions = [
        ((excess[rows].mean() - excess.mean()) * np.sqrt(rows.sum()), rows, column.name, text)
        for column, values in zip(residuals.schema.columns, residuals.x.T, strict=True)
        if column.used
        for rows, text in _regions(column, values)
        if 0 < rows.sum() < len(rows)
    ]
    if not regions:
        return ""
    # An input that the formula lacks shows in the sign of its misses more than in their size.
    _, rows, column, text = max(
        regions, key=lambda r: r[0] + own[r[1]].mean() ** 2 * np.sqrt(r[1].sum())
    )
    bias, size = own[rows].mean(), np.sqrt(np.mean(own[rows] ** 2))
    how = f"it is too {'high' if bias > 0 else 'low'} by {abs(bias):.3g} on average"
    how = how if abs(bias) > _ONE_SIDED * size else f"its RMSE is {size:.3g}"
    return f" It misses most where {column} is {text}: there {how}."


def standings(
    entrants: Mapping[str, Entrant], pairing: Pairing, residuals: Residuals
) -> dict[str, Standing]:
    """Each formula against the best contender that is not one."""
    given = [name for name, entrant in entrants.items() if entrant.given]
    rivals = [name for name, e in entrants.items() if not e.given and e.kind != "reference"]
    if not rivals:
        return {}
    rival, found = min(rivals, key=lambda name: rmse_of(entrants[name])), {}
    theirs, floor = entrants[rival], np.sqrt(pairing.floor) + 1e-300
    flexible = any(entrants[name].kind != "baseline" for name in rivals)
    others = "any flexible model" if flexible else "the baselines"
    for name in given:
        own, subject = entrants[name], f"Your formula{f' ({name})' * (len(given) > 1)}"
        ratio = float((rmse_of(own) + floor) / (rmse_of(theirs) + floor))
        p_value = pairing.p_value(own.errors, theirs.errors)
        figures = f"RMSE {rmse_of(own):.3g} against {rmse_of(theirs):.3g} for {rival}"
        if as_good := bool(ratio <= 1 or (p_value >= LEVEL and ratio <= own.allowance)):
            doubt = ", as far as these rows can tell" * (ratio > 1)
            text = f"{subject} is as good as {others}{doubt}: {figures}."
        else:
            doubt = ", though the errors vary too much to be sure" * (p_value >= LEVEL)
            text = f"{subject} is worse, with {ratio:.3g} times the error ({figures}){doubt}."
            text += _where(residuals, name, rival)
        found[name] = Standing(as_good, rival, ratio, p_value, text)
    return found
