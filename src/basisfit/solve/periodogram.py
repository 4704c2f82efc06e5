"""Where the strongest sinusoids lie, for evenly or unevenly sampled values of z in [-1, 1]."""

import numpy as np

from basisfit.arrays import Floats

# Angular frequencies: one cycle over the whole range is pi.
LOWEST = np.pi / 2
_MOST_CYCLES = 4_000
_OVERSAMPLING = 4


def highest_frequency(z: Floats) -> float:
    """Just under the Nyquist frequency of the typical gap, or zero with too few distinct values."""
    distinct = np.unique(z.round(12))
    if len(distinct) < 6:
        return 0.0
    nyquist = np.pi / float(np.median(np.diff(distinct)))
    return float(min(0.98 * nyquist, np.pi * min(len(distinct), _MOST_CYCLES)))


def peaks(z: Floats, residuals: Floats, highest: float, count: int) -> Floats:
    """The frequencies of the tallest local peaks, by one FFT of the rows put on a fine grid."""
    cells = 2 ** int(np.ceil(np.log2(8 * highest / np.pi + 32)))
    grid = np.bincount(np.rint((z + 1) / 2 * cells).astype(int), residuals, cells + 1)
    power = np.abs(np.fft.rfft(grid, cells * _OVERSAMPLING))
    frequencies = np.pi * np.arange(len(power)) / _OVERSAMPLING
    power[(frequencies < LOWEST) | (frequencies > highest)] = 0
    tops = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
    return frequencies[tops[np.argsort(-power[tops], kind="stable")[:count]]]
