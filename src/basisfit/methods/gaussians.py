"""A short sum of Gaussians: add one, refine all together, and prune or merge those that idle."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.limits import MAX_BUDGET
from basisfit.model.function import Branch, Function
from basisfit.model.layers import Radial
from basisfit.seeds import generator
from basisfit.solve.bumps import Bumps
from basisfit.solve.greedy import least_squares, orthogonal_gains
from basisfit.solve.rows import Rows
from basisfit.toolkit.linear_fit import fit_basis
from basisfit.toolkit.linearised import linearised
from basisfit.toolkit.method import Fit, Method, Settings, Task
from basisfit.toolkit.pinning import Centers, pinned_centers, pinned_inverse_scales, within_reach
from basisfit.toolkit.sizing import SEARCH_LOG_ODDS, sized

_PATIENCE = 2
# More bumps than this are a basis for some other shape, and no peaks to be resolved.
_MOST_TO_SPLIT = 8
# Two close peaks look much like one with a dip in it. Peaks are some fifty times likelier.
_DIP = 8.0


class GaussiansSettings(Settings, frozen=True):
    centers: Centers | None = None
    width: Centers | None = None


def _arrays(data: Prepared) -> Rows:
    return Rows(data.z, data.y, data.weights)


def _layer(bumps: Bumps) -> Radial:
    return Radial(bumps.centers, np.exp(bumps.log_inverse_scales))


def _refined(bumps: Bumps, data: Prepared, steps: int, tolerance: float) -> Bumps:
    return bumps.refined(_arrays(data), data.inverse_scale_limits, steps, tolerance)


@dataclass(frozen=True, eq=False)
class _Search:
    rows: Prepared
    budget: int
    most: int
    steps: int
    rng: np.random.Generator
    fixed: Floats | None

    def score(self, bumps: Bumps) -> float:
        """A description length like the BIC, steeper as the parameters near the rows."""
        count, used = len(self.rows), bumps.parameters
        crowding = count / max(count - used - 1, 1e-9)
        price = used * max(0.7 * np.log(count), 2.5) * crowding**0.7 + 3 * len(bumps)
        return (
            count * np.log(bumps.squares(_arrays(self.rows)) / count + 1e-13)
            + price
            + 4 * bool(len(bumps))
        )

    def _affords(self, bumps: Bumps) -> bool:
        return bumps.parameters <= min(self.budget, 0.8 * len(self.rows), self.rows.distinct)

    def optimised(self, bumps: Bumps, effort: int = 1) -> Bumps:
        tolerance = 0.5 / len(self.rows) / effort**2
        start = bumps.with_best_heights(_arrays(self.rows))
        return _refined(start, self.rows, self.steps * effort, tolerance)

    def _shapes(self, bumps: Bumps) -> list[Floats]:
        """Log inverse scales to try for a new bump: round ones, and the typical one so far."""
        if self.fixed is not None:
            return [self.fixed]
        typical = [np.median(bumps.log_inverse_scales, axis=0)] if len(bumps) else []
        if bumps.widths == "shared":
            return typical or [np.zeros(self.rows.inputs)]
        inputs = self.rows.inputs
        highest = np.log(max(len(self.rows) ** (1 / inputs) / 2, 2))
        log_grid = np.arange(np.log(1 / np.sqrt(inputs)), highest + 0.1, 0.7)[:7]
        return [
            *(np.full(inputs, level) for level in log_grid),
            *typical,
            *(t + 0.6 for t in typical),
        ]

    def extended(self, bumps: Bumps) -> Bumps:
        z, root = self.rows.z, np.sqrt(self.rows.weights)
        columns = bumps.columns(z) * root[:, None]
        residuals = root * self.rows.y - columns @ bumps.heights
        places = z[np.r_[np.argsort(-np.abs(residuals))[:24], self.rng.integers(len(z), size=40)]]
        shapes = np.repeat(self._shapes(bumps), len(places), axis=0)
        tried = Bumps(np.resize(places, shapes.shape), shapes, np.zeros(0))
        best = np.argmax(orthogonal_gains(columns, tried.columns(z).T[:-1] * root, residuals))
        return bumps.joined(tried.centers[best][None], shapes[best])

    def grown(self, bumps: Bumps, most: int) -> Bumps:
        best, best_score = bumps, self.score(bumps)
        while len(bumps) < min(most, len(best) + _PATIENCE):
            bumps = self.extended(bumps)
            if not self._affords(bumps):
                break
            bumps = self.optimised(bumps)
            if (score := self.score(bumps)) < best_score:
                best, best_score = bumps, score
        return best

    def pruned(self, bumps: Bumps) -> Bumps:
        """Remove a bump and let its neighbours close the gap, which merges twins too."""
        while len(bumps):
            rises = least_squares(bumps.columns(self.rows.z), self.rows.y, self.rows.weights)[2]
            for position in np.argsort(rises[:-1])[:2]:
                fewer = self.optimised(bumps.without(int(position)))
                if self.score(fewer) < self.score(bumps):
                    bumps = fewer
                    break
            else:
                break
        return bumps

    def _splits(self, bumps: Bumps) -> Iterator[Bumps]:
        """Each sharp bump as two, also without a neighbour that only digs the dip between them."""
        inverse_scales = np.exp(bumps.log_inverse_scales)
        for i in np.argsort(-np.abs(bumps.heights[:-1]) * inverse_scales.max(axis=1))[:2].tolist():
            halves = bumps.split(i, int(np.argmax(inverse_scales[i])))
            if len(halves) <= self.most and self._affords(halves):
                yield halves
            for k in [k for j, k in bumps.dips() if j == i][:1]:
                yield halves.without(k - (k > i))

    def resolved(self, bumps: Bumps) -> Bumps:
        """Growing one at a time takes overlapping peaks for a single one, and then patches it."""

        def score(candidate: Bumps) -> float:
            return self.score(candidate) + _DIP * len(candidate.dips())

        while bumps.widths == "own" and len(bumps) <= _MOST_TO_SPLIT:
            tried = (self.pruned(self.optimised(halves, 2)) for halves in self._splits(bumps))
            best = min(tried, key=score, default=bumps)
            if score(best) > score(bumps) - 0.1:
                break
            bumps = best
        return bumps

    def run(self) -> Bumps:
        nothing = np.zeros((0, self.rows.inputs))
        start = Bumps(nothing, nothing, np.zeros(1), "own" if self.fixed is None else "fixed")
        start = start.with_best_heights(_arrays(self.rows))
        own = self.resolved(self.pruned(self.grown(start, self.most)))
        if len(own) > 1 and self.fixed is None:
            typical = np.median(own.log_inverse_scales, axis=0) + 0 * own.centers
            shared = self.optimised(replace(own, log_inverse_scales=typical, widths="shared"), 2)
            shared = self.pruned(self.grown(shared, min(self.most, len(own) + 6)))
            own = min(own, shared, key=self.score)
        return self.optimised(own, 4)


def _fit_of(data: Prepared, bumps: Bumps) -> Fit:
    if not len(bumps):
        note = "gaussians found no peak, so its model is only the mean."
        return replace(fit_basis(data, [], penalty=0), plain=True, notes=(note,))
    branch = Branch((_layer(bumps),), trained=True)
    heights = fit_basis(data, [branch], penalty=0).function if len(data) > 20_000 else None
    function = heights or Function((branch,), bumps.heights[:-1], float(bumps.heights[-1]))
    return linearised(data, function, bumps.directions())


def _at_pinned_centers(task: Task, centers: Floats, width: Centers | None) -> Fit:
    rows, heights = task.data.sample(20_000, task.seed), np.zeros(len(centers) + 1)
    task.allow_pinned(len(heights), f"A sum of {len(centers)} Gaussians", MAX_BUDGET)
    if width is not None:
        inverse_scales = (
            np.log(pinned_inverse_scales(task.data, width, len(centers)) + 1e-12) + 0 * centers
        )
        layer = within_reach(task.data, _layer(Bumps(centers, inverse_scales, heights)))
        return fit_basis(task.data, [Branch((layer,))], penalty=0)
    search = _Search(rows, MAX_BUDGET, 0, 25, generator(task.seed), None)
    starts = (Bumps(centers, 0 * centers + level, heights, "shared", True) for level in range(5))
    shared = min(map(search.optimised, starts), key=search.score)
    best = min(shared, search.optimised(replace(shared, widths="own"), 4), key=search.score)
    task.allow_pinned(best.parameters, f"A sum of {len(centers)} Gaussians", MAX_BUDGET)
    return _fit_of(task.data, best)


def fit_gaussians(task: Task, settings: GaussiansSettings) -> Fit:
    if settings.centers is not None:
        return _at_pinned_centers(task, pinned_centers(task.data, settings.centers), settings.width)
    fixed = None
    if settings.width is not None:
        fixed = np.log(pinned_inverse_scales(task.data, settings.width, None)[0] + 1e-12)
    task.require(task.data.inputs * (2 if fixed is None else 1) + 2, "One Gaussian")

    def select(data: Prepared, budget: int) -> Fit:
        rows = data.sample(3_000 if task.thorough else 1_500, task.seed)
        most, steps = (24, 12) if task.thorough else (14, 8)
        bumps = _Search(rows, budget, most, steps, generator("bumps", task.seed), fixed).run()
        if rows is not data:
            bumps = _refined(bumps, data.sample(20_000, task.seed), steps, 1e-4)
        return _fit_of(data, bumps)

    return sized(task.data, task.budget, select)


GAUSSIANS = Method(
    "gaussians",
    "sparse",
    fit_gaussians,
    GaussiansSettings,
    "a sum of Gaussians",
    log_odds_against=SEARCH_LOG_ODDS,
)
