"""How far beyond the range of its rows an input may lie before it is outside."""

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.dataset import Dataset
from basisfit.data.design import is_regular
from basisfit.data.screening import far_values

# The usual margin, as a share of the range.
MARGIN = 0.05
# On fine regular steps it is half a step, but at least this share.
_MIN_MARGIN = 0.01
# No margin is wider, so a fifth of the range beyond the rows is always outside.
_MAX_MARGIN = 0.19
# The share of new rows that may lie beyond the margins of all scattered inputs together.
_FALSE_ALARM_RATE = 0.015
# So many of the outermost values show how fast the rows thin out at an end.
_TAIL_ROWS = 7
# No standard design has more levels: Doehlert's has seven.
_MAX_LEVELS = 7
# Nor more levels for each run than Doehlert's, which has five for seven runs.
_MAX_LEVELS_PER_RUN = 0.75
# Measured settings of one level are within this share of the range of each other.
_LEVEL_WIDTH = 0.05


def _known(data: Dataset, position: int) -> Floats:
    """Return a column's values in order, without gaps and without the far ones that are typos."""
    raw = data.x[:, position]
    values = np.sort(raw[~np.isnan(raw)])
    return values[~far_values(values)]


def is_set(data: Dataset, position: int) -> bool:
    """Tell whether someone chose an input's values, and so its ends, rather than drew them."""
    values = data.design.on_even_scale(position, _known(data, position))
    levels = np.unique(values)
    if len(levels) < 2:
        return False
    factor = data.design.factors.get(position)
    if factor and factor.is_balanced:
        return True
    steps = np.diff(levels)
    width = _LEVEL_WIDTH * np.ptp(levels)
    # Rounding puts drawn values on equal steps too, but then they repeat unevenly.
    if not factor and is_regular(levels):
        return True
    clusters = np.split(levels, np.flatnonzero(steps > width) + 1)
    are_few = len(clusters) <= min(_MAX_LEVELS, _MAX_LEVELS_PER_RUN * len(values))
    return are_few and all(np.ptp(cluster) <= width for cluster in clusters)


def _tail_margins(values: Floats, inputs: int) -> Floats:
    """Return margins below and above sorted values, supposing that the tails are exponential.

    One new value in n + 1 passes an end. Each mean excess further out, 1/e as many are left.
    """
    tail = min(_TAIL_ROWS, len(values) - 1)
    below = np.mean(values[tail] - values[:tail])
    above = np.mean(values[-tail:] - values[-tail - 1])
    share_beyond_ends = 2 * inputs / (len(values) + 1)
    return np.array([below, above]) * np.log(share_beyond_ends / _FALSE_ALARM_RATE)


def allowed_range(data: Dataset, position: int, inputs: int) -> tuple[float, float]:
    """Return the range of one of so many numeric `inputs`, with its margins."""
    raw = _known(data, position)
    if not len(raw) or raw[0] == raw[-1]:
        only = float(raw[0]) if len(raw) else 0.0
        return only, only
    design = data.design
    values = design.on_even_scale(position, raw)
    span = values[-1] - values[0]
    if is_set(data, position):
        factor = design.factors.get(position)
        levels = design.on_even_scale(position, factor.levels) if factor else np.unique(values)
        margins = np.clip(np.diff(levels)[[0, -1]] / 2, _MIN_MARGIN * span, MARGIN * span)
        widest = 2 * MARGIN
    else:
        margins = np.clip(_tail_margins(values, inputs), MARGIN * span, span)
        widest = _MAX_MARGIN
    low, high = design.restored(position, values[[0, -1]] + margins * [-1, 1])
    # On a logarithmic scale, a small margin can be most of the range in the user's units.
    max_margin = widest * (raw[-1] - raw[0])
    return float(max(low, raw[0] - max_margin)), float(min(high, raw[-1] + max_margin))
