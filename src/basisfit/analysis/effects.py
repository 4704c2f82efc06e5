"""What stays readable when coefficients are not: each input's effect, and their interactions.

Effects are accumulated local effects (Apley and Zhu, 2020). They ask the model only near real
rows, so correlated inputs do not lead it into places where it has seen nothing.
"""

from itertools import combinations

import numpy as np

from basisfit.arrays import Floats
from basisfit.model.explanation import Effect, Interaction
from basisfit.model.model import Model
from basisfit.seeds import generator

# More bins draw a finer curve, but leave fewer rows in each. A sole input can have more.
_BINS = 40
# Only the strongest inputs are paired, since pairs grow as their square.
_MOST_PAIRED = 6
# An interaction with a smaller share of the variance is not worth a reader's attention.
_FAINTEST = 0.001
# Rows predicted for each level and for each pair: more give steadier figures, more slowly.
_ROWS_A_LEVEL, _ROWS_A_PAIR = 200, 500
# A pair needs this many points inside the support, or its share would be mostly chance.
_FEWEST_POINTS = 10
# A short list, which fits on a screen.
_MOST_INTERACTIONS = 5


def _with(x: Floats, column: int, values: Floats | float) -> Floats:
    changed = x.copy()
    changed[:, column] = values
    return changed


def _mean(values: Floats) -> float:
    defined = values[np.isfinite(values)]
    return float(defined.mean()) if len(defined) else 0.0


def _curve(model: Model, x: Floats, column: int) -> tuple[Floats, Floats, Floats]:
    """Places, the effect there up to a constant, and the effect at each row."""
    x = x[~np.isnan(x[:, column])]
    values = x[:, column]
    if model.schema.columns[column].kind == "category" or np.ptp(values) == 0:
        places, level = np.unique(values, return_inverse=True)
        some = x[:_ROWS_A_LEVEL]
        heights = np.array([_mean(model.predict(_with(some, column, v))) for v in places])
        return places, heights, heights[level]
    bins = 5 * _BINS if len(model.encoder.features) == 1 else _BINS
    places = np.unique(np.quantile(values, np.linspace(0, 1, bins + 1), method="nearest"))
    upper = np.clip(np.searchsorted(places, values), 1, len(places) - 1)
    ends = [model.predict(_with(x, column, places[end])) for end in (upper - 1, upper)]
    # A formula may be undefined beside a row.
    defined = np.isfinite(rises := ends[1] - ends[0])
    sums = np.bincount(upper, np.where(defined, rises, 0))
    heights = np.cumsum(sums / np.maximum(np.bincount(upper, defined), 1))
    return places, heights, np.interp(values, places, heights)


def _interactions(
    model: Model, x: Floats, columns: list[int], variance: float
) -> list[Interaction]:
    """A pair's share is a quarter of the mean square of its mixed difference between two rows."""
    x = x[:_ROWS_A_PAIR]
    other, names = x[generator("pairs").permutation(len(x))], model.schema.names

    def asked(rows: Floats) -> Floats:
        return np.where(model.outside(rows), np.nan, model.predict(rows))

    base, found = model.predict(x), []
    single = {j: asked(_with(x, j, other[:, j])) for j in columns}
    strengths = {j: np.nansum((single[j] - base) ** 2) for j in columns}
    strongest = sorted(columns, key=strengths.__getitem__, reverse=True)[:_MOST_PAIRED]
    for j, k in combinations(sorted(strongest), 2):
        mixed = (
            base - single[j] - single[k] + asked(_with(_with(x, j, other[:, j]), k, other[:, k]))
        )
        mixed = mixed[np.isfinite(mixed)]
        if (
            len(mixed) >= _FEWEST_POINTS
            and (share := float(np.mean(mixed**2) / 4 / variance)) > _FAINTEST
        ):
            found.append(Interaction((names[j], names[k]), min(share, 1.0)))
    return sorted(found, key=lambda interaction: -interaction.share)[:_MOST_INTERACTIONS]


def effects_of(model: Model, x: Floats) -> tuple[tuple[Effect, ...], tuple[Interaction, ...]]:
    """Effects and interactions, the largest first, from a random sample `x` of training rows."""
    predictions, described = model.predict(x), model.schema.columns
    columns = sorted({feature.column for feature in model.encoder.features})
    columns = [j for j in columns if not np.isnan(x[:, j]).all()]
    curves = {j: _curve(model, x, j) for j in columns}
    variance = float(predictions.var()) + (1e-12 * model.output.scale) ** 2
    # Correlated inputs may each explain much and cancel: shares then divide their own sum.
    whole = max(variance, sum(float(curve[2].var()) for curve in curves.values()))
    effects = []
    for j, (places, heights, at_rows) in curves.items():
        column = described[j]
        labels = tuple(column.labels[column.codes.index(p)] for p in places if column.labels)
        heights = heights - at_rows.mean() + predictions.mean()
        curve = tuple(places.tolist()), tuple(heights.tolist())
        share = float(at_rows.var() / whole)
        effects.append(Effect(column.name, share, *curve, labels, column.kind == "date"))
    effects.sort(key=lambda effect: -effect.share)
    pairs = _interactions(model, x, columns, variance) if len(columns) > 1 else []
    return tuple(effects), tuple(pairs)
