"""Scoring a method's intervals. As in a saved model, they are sized by errors on held-out rows.

Those errors are the contest's own. Each test row's interval is sized without that row, and for
the variance that its weight states.
"""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from basisfit.arrays import Floats, Ints
from basisfit.contest.records import HeldOut, Record
from basisfit.contest.scoring import BAND_COUNT, band_multipliers, with_bands
from basisfit.contest.split import Split
from basisfit.data.weighting import are_uneven
from basisfit.inference.intervals.noise import fit_noise
from basisfit.inference.intervals.residuals import Residuals

# The test rows are cut into this many parts, and each part's intervals are sized by the others.
_CALIBRATION_PARTS = 4
# The model of the noise is fitted to at most this many rows, which bounds its time.
_MAX_CALIBRATION_ROWS = 1_500


def _part_of_each_row(splits: Sequence[Split]) -> Ints:
    """Return a part for each measured row. Related rows share one, in whichever split they are."""
    are_time_windows = len(splits) > 1 and splits[0].test.time is not None
    if are_time_windows:
        keys = [np.full(len(split.measured), repeat) for repeat, split in enumerate(splits)]
    else:
        keys = [split.measured.blocks for split in splits]
    _, ranks = np.unique(np.concatenate(keys), return_inverse=True)
    return ranks % _CALIBRATION_PARTS


def _residuals(splits: Sequence[Split], held_out: Sequence[HeldOut]) -> list[Residuals]:
    """Return the residuals of each split, on the scale of the first fit."""
    output = held_out[0].output
    stated_weights = [split.measured.precisions * split.measured.weight_unit for split in splits]
    pooled = np.concatenate(stated_weights)
    is_weighted = are_uneven(pooled)
    residuals = []
    for split, each, weights in zip(splits, held_out, stated_weights, strict=True):
        errors = output.encode(split.measured.y) - output.encode(each.predicted)
        if is_weighted:
            relative: Floats = 1 + (each.variances - 1) * weights / split.train.weight_unit
        else:
            relative = each.variances / each.typical
        residuals.append(Residuals(split.measured, errors, pooled.mean() / weights, relative))
    return residuals


def _calibration_rows(is_in_part: np.ndarray) -> Ints:
    """Return the rows that size a part's intervals: the others, or its own if there are none."""
    rows = np.flatnonzero(~is_in_part)
    if len(rows) == 0:
        rows = np.flatnonzero(is_in_part)
    return rows[:: math.ceil(len(rows) / _MAX_CALIBRATION_ROWS)]


def _bands(splits: Sequence[Split], held_out: Sequence[HeldOut]) -> Floats:
    """Return the bands of `band_multipliers` for all measured rows, as (bands, 2 ends, rows)."""
    output = held_out[0].output
    z = splits[0].prepared.encoder.encode(np.concatenate([split.measured.x for split in splits]))
    blocks = np.concatenate([split.measured.blocks for split in splits])
    predicted = output.encode(np.concatenate([each.predicted for each in held_out]))
    residuals = _residuals(splits, held_out)
    errors = np.concatenate([each.typical_sizes(held_out[0].sd) for each in residuals])
    relative = np.concatenate([each.row_variances * each.relative for each in residuals])

    parts = _part_of_each_row(splits)
    half_widths = np.empty((BAND_COUNT, len(z)))
    for part in np.unique(parts):
        own = parts == part
        others = _calibration_rows(own)
        noise, calibration = fit_noise(z[others], predicted[others], errors[others], blocks[others])
        deviation = np.sqrt(noise(z[own], predicted[own]) * relative[own])
        half_widths[:, own] = np.outer(band_multipliers(calibration.multiplier), deviation)
    return output.interval_end(predicted, np.stack([-half_widths, half_widths], axis=1))


def with_coverage(records: Sequence[Record], splits: Sequence[Split]) -> list[Record]:
    """Return one method's records, one for each repeat, with the scores of their intervals.

    Splits that hold out the levels of a factor have larger errors, so they are sized separately.
    Any noise but constant has intervals from its own quantiles, which these would misrepresent.
    """
    scored = list(records)
    if not all(split.train.is_least_squares and split.test.is_least_squares for split in splits):
        return scored
    for factor in {split.factor for split in splits}:
        held_out = {
            repeat: record.held_out
            for repeat, record in enumerate(records)
            if record.held_out and splits[repeat].factor == factor
        }
        if not held_out:
            continue
        own_splits = [splits[repeat] for repeat in held_out]
        all_bands = _bands(own_splits, list(held_out.values()))
        boundaries = np.cumsum([len(split.measured) for split in own_splits])[:-1]
        for repeat, bands in zip(held_out, np.split(all_bands, boundaries, axis=-1), strict=True):
            rows = splits[repeat].measured
            scores = records[repeat].scores
            assert scores is not None
            ends = [(lower, upper) for lower, upper in bands]
            scores = with_bands(scores, ends, observed=rows.y, weights=rows.counts)
            scored[repeat] = replace(records[repeat], scores=scores)
    return scored
