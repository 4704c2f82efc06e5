"""The constants of a global fit, in which some have one value for all curves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.prepared import Prepared
from basisfit.numerics.censoring import likeliest_deviation
from basisfit.numerics.nonlinear.blocks import Blocks, JointSolution
from basisfit.numerics.nonlinear.stacked_search import StackedSearch, are_same_costs
from basisfit.parametric import deviance
from basisfit.parametric.curves.form import CommonForm
from basisfit.parametric.curves.search import sampler
from basisfit.parametric.curves.settling import as_usual
from basisfit.parametric.curves.stacks import stack_of

# The shared constants start from those of this many single curves, beside their median.
_STARTING_CURVES = 4
# The best so many of those starts are followed to their minima.
_FOLLOWED_STARTS = 2
# Starts are compared at this share of the cost, and the final fit goes on to the second.
_ROUGH_TOLERANCE = 1e-6
_FINE_TOLERANCE = 1e-14
# The curves' own constants are searched afresh up to this many times, while that still gains.
_MAX_SEARCHES = 3
# With censored rows, the noise's size and the constants are fitted in turn, up to this many times,
_MAX_NOISE_ROUNDS = 20
# or until that size changes by less than this share.
_NOISE_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Joint:
    """Curves that have one level of noise and some `shared` constants.

    They are in the order of their batches, whose `sizes` are given. Their costs are weighted so as
    to be in the user's units, or in those of the noise where that is known.
    """

    form: CommonForm
    curves: Sequence[Prepared]
    sizes: Sequence[int]
    shared: Bools

    @property
    def parts(self) -> list[slice]:
        """The positions of the curves in each batch."""
        ends = np.cumsum(self.sizes).tolist()
        return [slice(end - size, end) for end, size in zip(ends, self.sizes, strict=True)]

    @cached_property
    def units(self) -> Floats:
        """For each curve, a residual of 1 in the common units, in those of its own problem."""
        return np.array([deviance.known_noise(curve) for curve in self.curves])

    @cached_property
    def blocks(self) -> Blocks:
        stacks = [stack_of(self.form.expression, self.curves[part]) for part in self.parts]
        return Blocks(stacks, 1 / self.units**2, self.shared)

    @property
    def constant_count(self) -> int:
        """How many distinct constants there are."""
        return int(self.shared.sum() + len(self.curves) * (~self.shared).sum())

    def _first_solution(self, points: Floats, is_sound: Bools) -> JointSolution:
        """Return the best minimum from several starts for the shared constants."""
        blocks = self.blocks
        pilot = self.form.expression.values
        sound = points[is_sound] if is_sound.any() else pilot[None]
        pooling = replace(blocks, shared=np.ones(len(pilot), bool))
        pooled = pooling.refitted(pilot, [points], _ROUGH_TOLERANCE)
        pooled = pooling.minimised(pooled, _ROUGH_TOLERANCE)
        some = np.unique(np.linspace(0, len(sound) - 1, _STARTING_CURVES).astype(int))
        starts = [
            blocks.refitted(guess[self.shared], [points, guess], _ROUGH_TOLERANCE)
            for guess in (np.median(sound, axis=0), pooled.points[0], *sound[some])
        ]
        starts.sort(key=lambda start: start.cost)
        minima = [blocks.minimised(each, _ROUGH_TOLERANCE) for each in starts[:_FOLLOWED_STARTS]]
        return min(minima, key=lambda minimum: minimum.cost)

    def _with_own_searched(self, points: Floats) -> Floats | None:
        """Return better points with the same shared values, or None if no curve has one."""
        points = points.copy()
        has_gained = False
        for stack, part in zip(self.blocks.stacks, self.parts, strict=True):
            if stack.linear[~self.shared].all():
                continue
            curves = self.curves[part]
            search = StackedSearch(stack, points[part], ~self.shared)
            search.descend_from(np.arange(len(curves)), points[part, None])
            costs = search.costs.copy()
            search.run(sampler(self.form.expression, curves, self.form.seed))
            better = np.flatnonzero(~are_same_costs(stack, search.costs, costs))
            if len(better):
                found = search.points[better]
                usual = as_usual(
                    self.form, [curves[k] for k in better.tolist()], stack.of(better), found
                )
                keeps_shared = np.isclose(usual, found, atol=0)[:, self.shared].all(
                    axis=1, keepdims=True
                )
                points[part][better] = np.where(keeps_shared, usual, found)
                has_gained = True
        return points if has_gained else None

    def refined(self, points: Floats, tolerance: float = _FINE_TOLERANCE) -> JointSolution:
        """Return the minimum that is near these points."""
        start = self.blocks.refitted(points[0, self.shared], [points], tolerance)
        return self.blocks.minimised(start, tolerance)

    def solved(self, points: Floats, is_sound: Bools) -> JointSolution:
        """Return the global fit, from each curve's own best constants. Some of those are sound."""
        if self.shared.any():
            points = self._first_solution(points, is_sound).points
            for _ in range(_MAX_SEARCHES):
                better = self._with_own_searched(points)
                if better is None:
                    break
                points = self.refined(better, _ROUGH_TOLERANCE).points
        return self.refined(points)

    @property
    def hides_its_noise(self) -> bool:
        """Whether some rows are censored, and the size of the noise is unknown."""
        sources = [curve.source for curve in self.curves]
        return not sources[0].has_sigma and any(each.censoring is not None for each in sources)

    def _likeliest_deviation(self, points: Floats) -> float:
        """Return the noise's likeliest deviation over all curves, in the common units."""
        residuals = []
        sides = []
        for curve, point, unit in zip(self.curves, points, self.units, strict=True):
            source = curve.source
            uncensored = replace(curve, source=replace(source, censoring=None))
            own, _ = deviance.residuals_at(
                self.form.expression, uncensored, point[None], with_jacobian=False
            )
            residuals.append(own[0] / unit)
            sides.append(np.zeros(len(curve)) if source.censoring is None else source.censoring)
        return float(likeliest_deviation(np.concatenate(residuals), np.concatenate(sides)).item())

    def _with_known_deviation(self, deviation: float) -> "Joint":
        def sized(curve: Prepared) -> Prepared:
            weight_unit = curve.source.weight_unit / deviation**2
            source = replace(curve.source, has_sigma=True, weight_unit=weight_unit)
            return replace(curve, source=source)

        return replace(self, curves=[sized(curve) for curve in self.curves])

    def with_noise_sized(self, points: Floats) -> tuple["Joint", JointSolution]:
        """Return the curves with the likeliest common noise taken as known, and their fit.

        What a censored row says depends on the noise, of which each curve would judge for itself.
        """
        deviation = self._likeliest_deviation(points)
        for _ in range(_MAX_NOISE_ROUNDS):
            sized = self._with_known_deviation(deviation)
            solution = sized.refined(points)
            points = solution.points
            before, deviation = deviation, self._likeliest_deviation(points)
            if abs(deviation - before) <= _NOISE_TOLERANCE * before:
                break
        return sized, solution
