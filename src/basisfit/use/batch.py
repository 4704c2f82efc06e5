"""A batch of runs, chosen one at a time as if those before had been made.

A setting has an entry for each axis of the region: the share of the way along it.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import erfcx, log_ndtr

from basisfit.arrays import Bools, Floats
from basisfit.data.dataset import Dataset
from basisfit.seeds import generator
from basisfit.use.limits import Limits
from basisfit.use.region import SAME_SHARE, Region
from basisfit.use.surrogate import Surrogate

# From the features of some candidate runs to how much each is worth.
Acquisition = Callable[[Floats], Floats]

# Each run is the best of this many random settings.
_CANDIDATES = 2_000
# The mean variance over the region is taken at this many random settings.
_REFERENCE_SETTINGS = 1_000
# Candidates are drawn this share beyond each range and cut off, so that some lie on its ends.
_EXPLORING_OVERSHOOT = 0.1
_IMPROVING_OVERSHOOT = 0.05
# This many of the best candidates are refined.
_LEADERS = 8
# A round of refining draws this many settings around each of them.
_DRAWS_PER_LEADER = 40
# The standard deviation of those draws in each round, as a share of the ranges.
_REFINING_DISTANCES = (0.2, 0.08, 0.03, 0.01, 0.003, 0.001)
# Runs of a batch differ by at least this share of some input's range, as long as any can.
_LEAST_SEPARATION = 0.04
# Exploring runs differ by this share of the step of a grid of as many runs, if that is more.
_SHARE_OF_SPACING = 0.7
# A draw that is outside keeps this share of its distance to a supported setting in each pull.
_PULL = 0.85
# After this many pulls, it is replaced by that setting.
_MAX_PULLS = 20
# A run that is planned to improve counts as all but exact, or on noisy rows the whole batch would
# crowd around it.
_PLANNED_NOISE = 1e-8


def log_expected_improvement(gain: Floats, deviation: Floats) -> Floats:
    """Return the logarithm of the expected improvement, which itself would often underflow."""
    # Far below the best, t and the inverse Mills ratio cancel, so both clips keep the sum positive.
    t = (gain / deviation).clip(-1e4)
    inverse_mills = np.sqrt(2 / np.pi) / erfcx(-t / np.sqrt(2))
    return np.log(deviation * np.maximum(t + inverse_mills, 1e-12)) + log_ndtr(t)


def _settings_of_rows(data: Dataset, region: Region) -> Floats:
    """Return the setting of each row. A missing value counts as the middle of its range."""
    points = data.x[:, [column for column, _ in region.places(data.schema)]]
    for axis, values in zip(region.axes, points.T, strict=True):
        if axis.labels:
            values[:] = np.argmax(values[:, None] == axis.codes, axis=1)
    return np.nan_to_num(region.shares(points), nan=0.5)


class Batch:
    """The settings that were `chosen` so far, and a `surrogate` that knows of them.

    `slack` is how far a setting may miss each relation.
    """

    def __init__(
        self,
        data: Dataset,
        limits: Limits,
        surrogate: Surrogate,
        is_supported: Callable[[Floats], Bools],
        seed: int,
    ) -> None:
        self._schema = data.schema
        self._limits = limits
        self._region = limits.region
        self._is_supported = is_supported
        self._rng = generator("runs", seed, len(data))
        self._measured = _settings_of_rows(data, self._region)
        self.surrogate = surrogate
        self.chosen = np.empty((0, len(self._region.axes)))

        drawn = limits.nearest(np.vstack([self._measured, self._uniform(_CANDIDATES)]))
        self.slack = limits.slack(drawn)
        drawn = drawn[limits.keeps(drawn, self.slack)]
        self._kept = drawn
        # Runs stay within the support only if some of these settings do, and the user did too.
        self._supported = drawn[:0] if self._region.leaves_the_data else drawn[is_supported(drawn)]

    def explore(self) -> None:
        """Add the run that most lowers the mean variance over the region."""
        process = self.surrogate
        references = self._features(self._drawn(_REFERENCE_SETTINGS))
        explained = process.explained(references)
        mean = process.mean(references)
        # An error counts in the target's own units, which a warp stretches unevenly.
        stretch = (process.in_units(mean + 0.5) - process.in_units(mean - 0.5)) ** 2

        def variance_reduction(z: Floats) -> Floats:
            covariance = process.kernel(z, references) - process.explained(z).T @ explained
            return covariance**2 @ stretch / (process.variance(z) + process.kernel.noise)

        runs = len(self._measured) + len(self.chosen)
        spacing = runs ** (-1 / len(self._region.free))
        separation = max(_LEAST_SEPARATION, _SHARE_OF_SPACING * spacing)
        candidates = self._drawn(_CANDIDATES, overshoot=_EXPLORING_OVERSHOOT)
        leaders = self._leaders(candidates, variance_reduction, separation)
        self._add(leaders[:1], process.kernel.noise)

    def improve(self, sign: int) -> None:
        """Add the run of most expected improvement on the best that is measured or planned.

        `sign` is 1 to maximize and -1 to minimize.
        """
        process = self.surrogate
        order = np.argsort(-sign * process.mean(self._features(self._measured)))
        rivals = np.vstack([self._measured[order[:1]], self.chosen])
        best = (sign * process.mean(self._features(rivals))).max()

        def improvement(z: Floats) -> Floats:
            deviation = np.sqrt(process.amplitude * process.variance(z))
            return log_expected_improvement(sign * process.mean(z) - best, deviation)

        near = np.repeat(self._measured[order[:_LEADERS]], _DRAWS_PER_LEADER, axis=0)
        distances = self._rng.choice(_REFINING_DISTANCES, (len(near), 1))
        near += distances * self._rng.standard_normal(near.shape)
        anywhere = self._drawn(_CANDIDATES, overshoot=_IMPROVING_OVERSHOOT)
        candidates = np.vstack([anywhere, near.clip(0, 1)])
        leaders = self._leaders(candidates, improvement, _LEAST_SEPARATION)
        for distance in _REFINING_DISTANCES:
            around = np.repeat(leaders, _DRAWS_PER_LEADER, axis=0)
            around += distance * self._rng.standard_normal(around.shape)
            candidates = np.vstack([leaders, around.clip(0, 1)])
            leaders = self._leaders(candidates, improvement, _LEAST_SEPARATION)
        self._add(leaders[:1], _PLANNED_NOISE)

    def _add(self, setting: Floats, noise: float) -> None:
        self.chosen = np.vstack([self.chosen, setting])
        self.surrogate = self.surrogate.with_run(self._features(setting), noise)

    def _features(self, settings: Floats) -> Floats:
        x = self._region.rows(self._schema, self._region.at(settings))
        return self.surrogate.data.encoder.encode(x)

    def _is_allowed(self, settings: Floats) -> Bools:
        """Tell which settings keep the limits and, unless the user left it, the support."""
        kept = self._limits.keeps(settings, self.slack)
        return kept & self._is_supported(settings) if len(self._supported) else kept

    def _uniform(self, count: int, overshoot: float = 0.0) -> Floats:
        """Return settings from all over the region. Those that `overshoot` land on its faces."""
        shape = (count, len(self._region.axes))
        return self._rng.uniform(-overshoot, 1 + overshoot, shape).clip(0, 1)

    def _drawn(self, count: int, overshoot: float = 0.0) -> Floats:
        """Return random settings. Those outside the support are pulled in towards its edge."""
        settings = self._limits.nearest(self._uniform(count, overshoot))
        # No move helps where a condition rules out a category or a count.
        unmet = ~self._limits.meets_conditions(self._region.at(settings))
        settings[unmet] = self._rng.choice(self._kept, unmet.sum())
        if not len(self._supported):
            return settings
        outside = np.flatnonzero(~self._is_supported(settings))
        anchors = self._rng.choice(self._supported, len(outside))
        for _ in range(_MAX_PULLS):
            pulled = anchors + _PULL * (settings[outside] - anchors)
            settings[outside] = self._limits.nearest(pulled)
            still_outside = ~self._is_supported(settings[outside])
            outside = outside[still_outside]
            anchors = anchors[still_outside]
        settings[outside] = anchors
        return settings

    def _leaders(self, candidates: Floats, worth: Acquisition, separation: float) -> Floats:
        """Return the best few candidates, in order.

        Those that are allowed come first, then those that crowd the fewest other runs, and then
        those of most worth.
        """
        region = self._region
        settings = self._limits.nearest(region.shares(region.at(candidates)))
        apart = np.array([SAME_SHARE if axis.whole else separation for axis in region.axes])
        crowded = (np.abs(settings[:, None] - self.chosen) < apart).all(axis=2).sum(axis=1)
        repeats_a_row = cdist(settings, self._measured).min(axis=1) < SAME_SHARE
        crowded[repeats_a_row] += 1
        order = np.lexsort((-worth(self._features(settings)), crowded, ~self._is_allowed(settings)))
        return settings[order[:_LEADERS]]
