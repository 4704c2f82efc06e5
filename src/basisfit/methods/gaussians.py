"""A short sum of Gaussians: add one, refine all together, and prune or merge those that idle."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.limits import MAX_BUDGET
from basisfit.methods.shared.linear_fit import fit_basis
from basisfit.methods.shared.linearised import linearised
from basisfit.methods.shared.method import Method, Task
from basisfit.methods.shared.pinning import (
    Centers,
    pinned_centers,
    pinned_inverse_scales,
    within_reach,
)
from basisfit.methods.shared.sizing import (
    CROWDING_POWER,
    FIRST_TERM_PRICE,
    MOST_PARAMETERS_A_ROW,
    SEARCH_LOG_ODDS,
    sized,
)
from basisfit.model.fit import Fit, Settings
from basisfit.model.function import Branch, Function
from basisfit.model.layers import Radial
from basisfit.numerics.linear.greedy import least_squares, orthogonal_gains
from basisfit.numerics.nonlinear.bumps import Bumps
from basisfit.numerics.rows import Rows
from basisfit.seeds import generator

# Bumps added past the best score: some pay only together, but each costs a refinement.
_PATIENCE = 2
# More bumps than this are a basis for some other shape, and no peaks to be resolved.
_MOST_TO_SPLIT = 8
# Two close peaks look much like one with a dip in it. Peaks are some fifty times likelier.
_DIP = 8.0
# The search refines all bumps after each new one, so it runs on a sample. The last fit takes more.
_ROWS, _QUICK_ROWS, _FINAL_ROWS = 3_000, 1_500, 20_000
# The most bumps, and steps a refinement, at full and at quick effort: more of either costs time.
_FULL_EFFORT, _QUICK_EFFORT = (24, 12), (14, 8)
# The last refinement takes this many times the steps, since its digits are printed.
_FINAL_EFFORT = 4
# Pinned centers leave no search to pay for, so their refinement may take more steps.
_PINNED_STEPS = 25
# A parameter costs this share of the BIC's price, but more than the AIC's 2, and a bump a little
# for its search. Higher prices miss faint peaks, and lower ones invent some.
_SHARE_OF_BIC, _LEAST_PRICE, _BUMP_PRICE = 0.7, 2.5, 3
# A new bump is tried at the worst rows and at random ones: more find better starts, more slowly.
_WORST_ROWS, _RANDOM_ROWS = 24, 40
# Its widths about halve at each step, and one is narrower than usual. Refinement does the rest.
_LOG_STEP, _MOST_WIDTHS, _NARROWER = 0.7, 7, 0.6
# A split must improve the score by more than refining longer would.
_LEAST_GAIN = 0.1
# Bumps that share a width are cheaper, so their search may add this many more.
_EXTRA_SHARED = 6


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
        each = max(_SHARE_OF_BIC * np.log(count), _LEAST_PRICE)
        price = used * each * crowding**CROWDING_POWER + _BUMP_PRICE * len(bumps)
        misfit = count * np.log(bumps.squares(_arrays(self.rows)) / count + 1e-13)
        return misfit + price + FIRST_TERM_PRICE * bool(len(bumps))

    def _affords(self, bumps: Bumps) -> bool:
        return bumps.parameters <= min(
            self.budget, MOST_PARAMETERS_A_ROW * len(self.rows), self.rows.distinct
        )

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
        log_grid = np.arange(np.log(1 / np.sqrt(inputs)), highest + 0.1, _LOG_STEP)[:_MOST_WIDTHS]
        return [
            *(np.full(inputs, level) for level in log_grid),
            *typical,
            *(t + _NARROWER for t in typical),
        ]

    def extended(self, bumps: Bumps) -> Bumps:
        z, root = self.rows.z, np.sqrt(self.rows.weights)
        columns = bumps.columns(z) * root[:, None]
        residuals = root * self.rows.y - columns @ bumps.heights
        worst = np.argsort(-np.abs(residuals))[:_WORST_ROWS]
        places = z[np.r_[worst, self.rng.integers(len(z), size=_RANDOM_ROWS)]]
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
            if score(best) > score(bumps) - _LEAST_GAIN:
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
            shared = self.pruned(self.grown(shared, min(self.most, len(own) + _EXTRA_SHARED)))
            own = min(own, shared, key=self.score)
        return self.optimised(own, _FINAL_EFFORT)


def _fit_of(data: Prepared, bumps: Bumps) -> Fit:
    if not len(bumps):
        note = "gaussians found no peak, so its model is only the mean."
        return replace(fit_basis(data, [], penalty=0), is_degenerate=True, notes=(note,))
    branch = Branch((_layer(bumps),), trained=True)
    heights = fit_basis(data, [branch], penalty=0).function if len(data) > _FINAL_ROWS else None
    function = heights or Function((branch,), bumps.heights[:-1], float(bumps.heights[-1]))
    return linearised(data, function, bumps.directions())


def _at_pinned_centers(task: Task, centers: Floats, width: Centers | None) -> Fit:
    rows, heights = task.data.sample(_FINAL_ROWS, task.seed), np.zeros(len(centers) + 1)
    task.allow_pinned(len(heights), f"A sum of {len(centers)} Gaussians", MAX_BUDGET)
    if width is not None:
        inverse_scales = (
            np.log(pinned_inverse_scales(task.data, width, len(centers)) + 1e-12) + 0 * centers
        )
        layer = within_reach(task.data, _layer(Bumps(centers, inverse_scales, heights)))
        return fit_basis(task.data, [Branch((layer,))], penalty=0)
    search = _Search(rows, MAX_BUDGET, 0, _PINNED_STEPS, generator(task.seed), None)
    starts = (Bumps(centers, 0 * centers + level, heights, "shared", True) for level in range(5))
    shared = min(map(search.optimised, starts), key=search.score)
    best = min(
        shared, search.optimised(replace(shared, widths="own"), _FINAL_EFFORT), key=search.score
    )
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
        rows = data.sample(_ROWS if task.thorough else _QUICK_ROWS, task.seed)
        most, steps = _FULL_EFFORT if task.thorough else _QUICK_EFFORT
        bumps = _Search(rows, budget, most, steps, generator("bumps", task.seed), fixed).run()
        if rows is not data:
            bumps = _refined(bumps, data.sample(_FINAL_ROWS, task.seed), steps, 1e-4)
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
