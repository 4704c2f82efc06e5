"""Where the strongest sinusoids lie, for evenly or unevenly sampled values of z in [-1, 1]."""

import numpy as np

from basisfit.arrays import Floats

# Angular frequencies: one cycle over the whole range is pi.
LOWEST = np.pi / 2
# This bounds the size of the FFT, at the cost of faster waves.
_MOST_CYCLES = 4_000
# Frequencies tried for each cycle: enough to start within a peak, which refinement then climbs.
_OVERSAMPLING = 4
# A sinusoid and a constant take four numbers, so fewer values than this would hardly test one.
_FEWEST_VALUES = 6
# At the Nyquist frequency itself, even samples cannot tell amplitude from phase.
_SHARE_OF_NYQUIST = 0.98
# A finer grid moves rows less, and takes a longer FFT.
_CELLS_A_CYCLE, _EXTRA_CELLS = 8, 32


def highest_frequency(z: Floats) -> float:
    """Just under the Nyquist frequency of the typical gap, or zero with too few distinct values."""
    distinct = np.unique(z.round(12))
    if len(distinct) < _FEWEST_VALUES:
        return 0.0
    nyquist = np.pi / float(np.median(np.diff(distinct)))
    return float(min(_SHARE_OF_NYQUIST * nyquist, np.pi * min(len(distinct), _MOST_CYCLES)))


def peaks(z: Floats, residuals: Floats, highest: float, count: int) -> Floats:
    """The frequencies of the tallest local peaks, by one FFT of the rows put on a fine grid."""
    cells = 2 ** int(np.ceil(np.log2(_CELLS_A_CYCLE * highest / np.pi + _EXTRA_CELLS)))
    grid = np.bincount(np.rint((z + 1) / 2 * cells).astype(int), residuals, cells + 1)
    power = np.abs(np.fft.rfft(grid, cells * _OVERSAMPLING))
    frequencies = np.pi * np.arange(len(power)) / _OVERSAMPLING
    power[(frequencies < LOWEST) | (frequencies > highest)] = 0
    tops = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
    return frequencies[tops[np.argsort(-power[tops], kind="stable")[:count]]]
