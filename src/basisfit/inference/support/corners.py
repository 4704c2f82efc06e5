"""Cutting off the corners that rows leave empty: those of a design, and of correlated inputs."""

from collections.abc import Sequence

import numpy as np

from basisfit.data.dataset import Dataset
from basisfit.inference.support.margins import MARGIN, is_set
from basisfit.model.support import Bands, Envelope

# Two inputs get a band from this correlation up,
_MIN_CORRELATION = 0.5
# if its t statistic is so large that chance is unlikely to have given it.
_MIN_T_STATISTIC = 4.0
# A band reaches this many deviations of its difference, and past every row.
_BAND_DEVIATIONS = 4.0
# So many rows settle the correlations. A band still reaches past all rows.
_CORRELATION_ROWS = 50_000
# Enough for every pair of ten inputs. Every model and export stores them all.
_MAX_BANDS = 45


def envelope_of(data: Dataset, numbers: Sequence[int]) -> Envelope | None:
    """Return the ellipsoid through the outermost run of a design, unless it cuts off no corner."""
    columns = [j for j in numbers if is_set(data, j)]
    if len(columns) < 2:
        return None
    runs = np.column_stack([data.design.on_even_scale(j, data.x[:, j]) for j in columns])
    runs = np.unique(np.where(np.isnan(runs), np.nanmean(runs, axis=0), runs), axis=0)
    low, high = runs.min(axis=0), runs.max(axis=0)
    center = runs.mean(axis=0)
    coded = (runs - center) / (high - low)
    # Many correlations from few runs would fit those runs, and flag others like them.
    shrinkage = min(len(columns) * (len(columns) - 1) / len(runs), 1)
    correlation = (1 - shrinkage) * np.corrcoef(coded.T) + shrinkage * np.eye(len(columns))
    values, vectors = np.linalg.eigh(correlation)
    whitening = (vectors / np.sqrt(values)).T / coded.std(axis=0)
    margin = MARGIN / coded.std(axis=0).max()
    radius = float(np.linalg.norm(coded @ whitening.T, axis=1).max() + margin)
    # No corner of the box is farther than this.
    reach = np.maximum(center - low, high - center) / (high - low)
    if reach @ np.abs(whitening.T @ whitening) @ reach <= radius**2:
        return None
    offsets = tuple(data.design.offsets.get(j) for j in columns)
    return Envelope(tuple(columns), offsets, center, whitening / (high - low), radius)


def bands_of(data: Dataset, numbers: Sequence[int]) -> Bands | None:
    """Return a band for each of the most correlated pairs of scattered inputs, if there are any."""
    columns = np.array([j for j in numbers if not is_set(data, j)], int)
    x = data.x[:: len(data) // _CORRELATION_ROWS + 1, columns]
    x = x[~np.isnan(x).any(axis=1)]
    if len(columns) < 2 or len(x) < 3:
        return None
    # An input that is constant or overflows has no correlation, and so gets no band.
    with np.errstate(all="ignore"):
        center, deviations = x.mean(axis=0), x.std(axis=0)
        correlation = np.asarray(np.nan_to_num(np.corrcoef(x.T)))
    sizes = np.abs(np.triu(correlation, 1))
    by_chance = _MIN_T_STATISTIC / np.sqrt(len(x) - 2 + _MIN_T_STATISTIC**2)
    pairs = np.argwhere(sizes >= max(_MIN_CORRELATION, by_chance))
    pairs = pairs[np.argsort(-sizes[tuple(pairs.T)])[:_MAX_BANDS]]
    if not len(pairs):
        return None
    weights = np.zeros((len(pairs), len(columns)))
    for band, (j, k) in zip(weights, pairs, strict=True):
        band[j] = 1 / deviations[j]
        band[k] = -np.sign(correlation[j, k]) / deviations[k]
        differences = (data.x[:, columns[[j, k]]] - center[[j, k]]) @ band[[j, k]]
        differences = differences[~np.isnan(differences)]
        margin = MARGIN * np.ptp(x[:, j]) / deviations[j]
        reach = np.abs(differences).max() + margin
        band /= max(reach, _BAND_DEVIATIONS * differences.std())
    paired = np.unique(pairs)
    return Bands(tuple(columns[paired].tolist()), center[paired], weights[:, paired])
