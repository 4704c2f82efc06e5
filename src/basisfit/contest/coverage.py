"""Scoring a method's intervals. As in a saved model, they are sized by errors on held-out rows.

Those errors are the contest's own. Each test row's interval is sized without that row, and for
the variance that its weight states.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from basisfit.arrays import Floats, Ints
from basisfit.contest.records import LEVELS, HeldOut, Record
from basisfit.contest.scoring import with_bands
from basisfit.contest.split import Split
from basisfit.data.weighting import are_uneven
from basisfit.inference.intervals.noise import fit_noise
from basisfit.inference.intervals.residuals import Residuals, relative_variances

_PARTS = 4
_MOST_ROWS = 1_500


def _parts(splits: Sequence[Split]) -> Ints:
    """Rows that belong together share a part, in whichever splits they occur."""
    by_window = len(splits) > 1 and splits[0].test.time is not None
    keys = [
        np.full(len(split.measured), k) if by_window else split.measured.blocks
        for k, split in enumerate(splits)
    ]
    return np.unique(np.concatenate(keys), return_inverse=True)[1] % _PARTS


def _residuals(splits: Sequence[Split], held_out: Sequence[HeldOut]) -> list[Residuals]:
    """Return the residuals of each split, on the scale of the first fit."""
    output = held_out[0].output
    stated = [split.measured.precisions * split.measured.weight_unit for split in splits]
    pooled = np.concatenate(stated)
    unit = 1.0 if are_uneven(pooled) else float(np.median([each.typical for each in held_out]))
    found = []
    for split, each, weights in zip(splits, held_out, stated, strict=True):
        errors = output.encode(split.measured.y) - output.encode(each.predicted)
        if are_uneven(pooled):
            relative: Floats = 1 + (each.variances - 1) * weights / split.train.weight_unit
        else:
            relative = relative_variances(each.variances, each.typical, unit)
        found.append(Residuals(split.measured, errors, pooled.mean() / weights, relative, unit))
    return found


def _bands(splits: Sequence[Split], held_out: Sequence[HeldOut]) -> Floats:
    """The ends at each of `LEVELS`, one deviation and none, as (levels + 2, 2, rows)."""
    output, parts = held_out[0].output, _parts(splits)
    z = splits[0].prepared.encoder.encode(np.concatenate([split.measured.x for split in splits]))
    blocks = np.concatenate([split.measured.blocks for split in splits])
    predicted = np.concatenate([each.predicted for each in held_out])
    residuals = _residuals(splits, held_out)
    errors = np.concatenate([each.typical_sizes(held_out[0].sd) for each in residuals])
    relative = np.concatenate([each.row_variances * each.relative for each in residuals])
    total, reaches = output.encode(predicted), np.empty((len(LEVELS) + 2, len(z)))
    for part in np.unique(parts):
        own = parts == part
        others = np.flatnonzero(~own | own.all())
        others = others[:: -(-len(others) // _MOST_ROWS)]
        noise, calibration = fit_noise(z[others], total[others], errors[others], blocks[others])
        deviation = np.sqrt(noise(z[own], total[own]) * relative[own])
        reaches[:, own] = np.outer([*map(calibration.multiplier, LEVELS), 1, 0], deviation)
    return output.interval_end(total, np.stack([-reaches, reaches], axis=1))


def with_coverage(records: Sequence[Record], splits: Sequence[Split]) -> list[Record]:
    """One method's records, a repeat each. Splits that hold out levels are sized apart."""
    scored = list(records)
    for factor in {split.factor for split in splits}:
        kin = {
            k: r.held_out
            for k, r in enumerate(records)
            if r.held_out and splits[k].factor == factor
        }
        if not kin:
            continue
        bands = _bands([splits[k] for k in kin], list(kin.values()))
        ends = np.cumsum([len(splits[k].measured) for k in kin])[:-1]
        for k, own in zip(kin, np.split(bands, ends, axis=-1), strict=True):
            rows, scores = splits[k].measured, records[k].scores
            assert scores is not None
            pairs = [(lower, upper) for lower, upper in own]
            scored[k] = replace(records[k], scores=with_bands(scores, pairs, rows.y, rows.counts))
    return scored
