"""Where one more measurement would best tell two fitted laws apart.

That is where their predictions differ by most deviations of a new row, counting the uncertainty of
both curves (Buzzi-Ferraris and Forzatti, 1983).
"""

from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats
from basisfit.model.fit import Fit
from basisfit.seeds import generator

# This many settings are tried.
_PLACES = 200
# They reach this share of each input's range beyond the rows, and do not change its sign.
_SHARE_BEYOND = 1.0
# A positive input reaches down to this share of its least value.
_LEAST_SHARE = 0.25
# A setting is given to this many digits of its input's range, or of itself if that is less.
_DIGITS = 2


class TellingPlace(NamedTuple):
    """A setting of the `inputs`, and by how many deviations of a new row two laws differ there."""

    inputs: dict[str, float]
    separation: float


def _settings(values: Floats, rng: np.random.Generator) -> Floats:
    """Return round values of one input in a random order, among the rows and beyond them."""
    distinct = np.unique(values[~np.isnan(values)])
    span = distinct[-1] - distinct[0]
    low = distinct[0] - _SHARE_BEYOND * span
    if distinct[0] >= 0:
        low = max(low, _LEAST_SHARE * distinct[0])
    among = np.quantile(distinct, np.linspace(0, 1, _PLACES // 2))
    beyond = np.linspace(low, distinct[-1] + _SHARE_BEYOND * span, _PLACES // 2)
    settings = np.r_[among, beyond]
    sizes = np.where(settings == 0, span, np.minimum(np.abs(settings), span))
    decimals = _DIGITS - 1 - np.floor(np.log10(sizes)).astype(int)
    return rng.permutation(list(map(round, settings.tolist(), decimals.tolist())))


def telling_place(first: Fit, second: Fit) -> TellingPlace | None:
    """Return the setting at which a new row would tell most, if both laws are defined at any."""
    rng = generator("telling place")
    source = first.data.sample(_PLACES, 0).source
    varied = [j for j in source.numeric if np.nanmax(source.x[:, j]) > np.nanmin(source.x[:, j])]
    x = source.x[rng.integers(len(source), size=_PLACES)]
    for j in varied:
        x[:, j] = _settings(source.x[:, j], rng)
    with np.errstate(all="ignore"):
        at_rows = first.predict(source.x)
        errors = source.errors_of(at_rows) / first.relative_deviations(at_rows)
        noise = source.weights @ errors**2 / max(len(source) - first.parameters, 1)
        curves = first.predict(x), second.predict(x)
        variances = (0.5 + first.leverage(x)) * first.relative_deviations(curves[0]) ** 2
        variances += (0.5 + second.leverage(x)) * first.relative_deviations(curves[1]) ** 2
        separations = np.abs(curves[0] - curves[1]) / np.sqrt(noise * variances)
    separations[~np.isfinite(separations)] = 0
    best = int(np.argmax(separations))
    if not separations[best]:
        return None
    inputs = {source.schema.names[j]: float(x[best, j]) for j in varied}
    return TellingPlace(inputs, float(separations[best]))
