"""Where the strongest sinusoids lie, for evenly or unevenly sampled values of z in [-1, 1]."""

import numpy as np

from basisfit.arrays import Floats

# Frequencies are angular, so one cycle over the range is pi. Less than half of one is a trend.
LOWEST = np.pi / 2
# This bounds the size of the FFT, at the cost of faster waves.
_MAX_CYCLES = 4_000
# Frequencies tried for each cycle: enough to start within a peak, which refinement then climbs.
_OVERSAMPLING = 4
# A sinusoid and a constant take four numbers, so fewer values than this would hardly test one.
_MIN_DISTINCT_VALUES = 6
# At the Nyquist frequency itself, even samples cannot tell amplitude from phase.
_SHARE_OF_NYQUIST = 0.98
# A finer grid moves rows less, and takes a longer FFT.
_CELLS_PER_CYCLE = 8
# These keep the grid fine enough where even the fastest wave has few cycles.
_EXTRA_CELLS = 32


def highest_frequency(z: Floats) -> float:
    """Return just under the Nyquist frequency of the median gap, or 0 with too few values."""
    distinct = np.unique(z.round(12))
    if len(distinct) < _MIN_DISTINCT_VALUES:
        return 0.0
    nyquist = np.pi / float(np.median(np.diff(distinct)))
    return float(min(_SHARE_OF_NYQUIST * nyquist, np.pi * min(len(distinct), _MAX_CYCLES)))


def peaks(z: Floats, residuals: Floats, highest: float, count: int) -> Floats:
    """Return the frequencies of the tallest local peaks, by one FFT of the rows on a fine grid."""
    cells = 2 ** int(np.ceil(np.log2(_CELLS_PER_CYCLE * highest / np.pi + _EXTRA_CELLS)))
    nearest_cells = np.rint((z + 1) / 2 * cells).astype(int)
    grid = np.bincount(nearest_cells, weights=residuals, minlength=cells + 1)
    power = np.abs(np.fft.rfft(grid, cells * _OVERSAMPLING))
    frequencies = np.pi * np.arange(len(power)) / _OVERSAMPLING
    power[(frequencies < LOWEST) | (frequencies > highest)] = 0
    is_peak = (power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:])
    positions = 1 + np.flatnonzero(is_peak)
    tallest_first = positions[np.argsort(-power[positions], kind="stable")]
    return frequencies[tallest_first[:count]]
