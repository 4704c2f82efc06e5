"""A short sum of Gaussians: add one, refine all together, and prune or merge the useless."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.limits import MAX_BUDGET
from basisfit.messages import Note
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
    MAX_PARAMETERS_PER_ROW,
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
_MAX_BUMPS_TO_SPLIT = 8
# Two close peaks look much like one with a dip in it. Peaks are some fifty times likelier.
_DIP_PRICE = 8.0
# The search refines all bumps after each new one, so it runs on a sample. The last fit takes more.
_SEARCH_ROWS = 3_000
_QUICK_SEARCH_ROWS = 1_500
_FINAL_ROWS = 20_000
# The most bumps, and steps a refinement, at full and at quick effort: more of either costs time.
_MAX_BUMPS = 24
_STEPS = 12
_QUICK_MAX_BUMPS = 14
_QUICK_STEPS = 8
# The last refinement takes this many times the steps, since its digits are printed.
_FINAL_EFFORT = 4
# After a split or a change of widths all bumps must move, which takes this many times the steps.
_REARRANGING_EFFORT = 2
# Pinned centers leave no search to pay for, so their refinement may take more steps.
_PINNED_STEPS = 25
# Their shared width starts from this many values, each narrower than the last by a factor of e.
_PINNED_STARTS = 5
# Only this many bumps are tried for removal or for a split, since each try costs a refinement.
_BUMPS_TRIED = 2
# A parameter costs this share of the BIC's price, but more than the AIC's 2, and a bump a little
# for its search. Higher prices miss faint peaks, and lower ones invent some.
_SHARE_OF_BIC = 0.7
_MIN_PARAMETER_PRICE = 2.5
_BUMP_PRICE = 3
# A new bump is tried at the worst rows and at random ones: more find better starts, more slowly.
_WORST_ROWS = 24
_RANDOM_ROWS = 40
# Its widths about halve at each step, and one is narrower than usual. Refinement does the rest.
_LOG_WIDTH_STEP = 0.7
_MAX_WIDTHS_TRIED = 7
_LOG_NARROWING = 0.6
# A split must improve the score by more than refining longer would.
_MIN_SPLIT_GAIN = 0.1
# Bumps that share a width are cheaper, so their search may add this many more.
_EXTRA_SHARED_BUMPS = 6


class GaussiansSettings(Settings, frozen=True):
    centers: Centers | None = None
    width: Centers | None = None


def _rows_of(data: Prepared) -> Rows:
    return Rows(data.z, data.y, data.weights)


def _layer(bumps: Bumps) -> Radial:
    return Radial(bumps.centers, np.exp(bumps.log_inverse_scales))


def _refined(bumps: Bumps, data: Prepared, steps: int, tolerance: float) -> Bumps:
    return bumps.refined(_rows_of(data), data.inverse_scale_limits, steps, tolerance)


@dataclass(frozen=True, eq=False)
class _Search:
    """A stepwise search for the sum of bumps that scores best on these rows.

    `steps` is the number of Marquardt steps in a refinement. `pinned_width` has the log inverse
    scales of every bump, if the user pinned the width.
    """

    rows: Prepared
    budget: int
    max_bumps: int
    steps: int
    rng: np.random.Generator
    pinned_width: Floats | None

    def score(self, bumps: Bumps) -> float:
        """Return a description length like the BIC, steeper as the parameters near the rows."""
        count = len(self.rows)
        used = bumps.parameters
        crowding = count / max(count - used - 1, 1e-9)
        each = max(_SHARE_OF_BIC * np.log(count), _MIN_PARAMETER_PRICE)
        price = used * each * crowding**CROWDING_POWER + _BUMP_PRICE * len(bumps)
        misfit = count * np.log(bumps.squares(_rows_of(self.rows)) / count + 1e-13)
        return misfit + price + (FIRST_TERM_PRICE if len(bumps) else 0)

    def _affords(self, bumps: Bumps) -> bool:
        return bumps.parameters <= min(
            self.budget, MAX_PARAMETERS_PER_ROW * len(self.rows), self.rows.distinct
        )

    def optimised(self, bumps: Bumps, effort: int = 1) -> Bumps:
        """Return the bumps refined together. More `effort` takes more and finer steps."""
        tolerance = 0.5 / len(self.rows) / effort**2
        start = bumps.with_best_heights(_rows_of(self.rows))
        return _refined(start, self.rows, self.steps * effort, tolerance)

    def _shapes(self, bumps: Bumps) -> list[Floats]:
        """Return log inverse scales to try for a new bump: round ones, and the typical one."""
        if self.pinned_width is not None:
            return [self.pinned_width]
        typical = [np.median(bumps.log_inverse_scales, axis=0)] if len(bumps) else []
        if bumps.widths == "shared":
            return typical or [np.zeros(self.rows.inputs)]
        inputs = self.rows.inputs
        highest = np.log(max(len(self.rows) ** (1 / inputs) / 2, 2))
        log_grid = np.arange(np.log(1 / np.sqrt(inputs)), highest + 0.1, _LOG_WIDTH_STEP)[
            :_MAX_WIDTHS_TRIED
        ]
        return [
            *(np.full(inputs, level) for level in log_grid),
            *typical,
            *(t + _LOG_NARROWING for t in typical),
        ]

    def extended(self, bumps: Bumps) -> Bumps:
        """Return the bumps and one more, of no height yet, where it explains the most."""
        z = self.rows.z
        root = np.sqrt(self.rows.weights)
        columns = bumps.columns(z) * root[:, None]
        residuals = root * self.rows.y - columns @ bumps.heights
        worst = np.argsort(-np.abs(residuals))[:_WORST_ROWS]
        places = z[np.r_[worst, self.rng.integers(len(z), size=_RANDOM_ROWS)]]
        shapes = np.repeat(self._shapes(bumps), len(places), axis=0)
        tried = Bumps(np.resize(places, shapes.shape), shapes, np.zeros(0))
        best = np.argmax(orthogonal_gains(columns, tried.columns(z).T[:-1] * root, residuals))
        return bumps.joined(tried.centers[best][None], shapes[best])

    def grown(self, bumps: Bumps, max_bumps: int) -> Bumps:
        """Return the best of the sums found by adding bumps one at a time, up to `max_bumps`."""
        best = bumps
        best_score = self.score(bumps)
        while len(bumps) < min(max_bumps, len(best) + _PATIENCE):
            bumps = self.extended(bumps)
            if not self._affords(bumps):
                break
            bumps = self.optimised(bumps)
            score = self.score(bumps)
            if score < best_score:
                best = bumps
                best_score = score
        return best

    def pruned(self, bumps: Bumps) -> Bumps:
        """Return the bumps less those that their neighbours can replace, such as a twin."""
        while len(bumps):
            rises = least_squares(bumps.columns(self.rows.z), self.rows.y, self.rows.weights)[2]
            for position in np.argsort(rises[:-1])[:_BUMPS_TRIED]:
                fewer = self.optimised(bumps.without(int(position)))
                if self.score(fewer) < self.score(bumps):
                    bumps = fewer
                    break
            else:
                break
        return bumps

    def _splits(self, bumps: Bumps) -> Iterator[Bumps]:
        """Yield each sharp bump as two, also without a bump that only digs the dip between."""
        inverse_scales = np.exp(bumps.log_inverse_scales)
        sharpness = np.abs(bumps.heights[:-1]) * inverse_scales.max(axis=1)
        for i in np.argsort(-sharpness)[:_BUMPS_TRIED].tolist():
            halves = bumps.split(i, int(np.argmax(inverse_scales[i])))
            if len(halves) <= self.max_bumps and self._affords(halves):
                yield halves
            dip = next((dip for peak, dip in bumps.dips() if peak == i), None)
            if dip is not None:
                # The halves come last, so the bumps after the one that was split have moved up.
                yield halves.without(dip - 1 if dip > i else dip)

    def resolved(self, bumps: Bumps) -> Bumps:
        """Return the bumps with overlapping peaks split, where that scores better.

        Adding one bump at a time takes such peaks for a single one, and then patches it.
        """

        def score(candidate: Bumps) -> float:
            return self.score(candidate) + _DIP_PRICE * len(candidate.dips())

        while bumps.widths == "own" and len(bumps) <= _MAX_BUMPS_TO_SPLIT:
            tried = (
                self.pruned(self.optimised(halves, _REARRANGING_EFFORT))
                for halves in self._splits(bumps)
            )
            best = min(tried, key=score, default=bumps)
            if score(best) > score(bumps) - _MIN_SPLIT_GAIN:
                break
            bumps = best
        return bumps

    def run(self) -> Bumps:
        """Return the best sum that is found, with widths of their own or with a shared one."""
        nothing = np.zeros((0, self.rows.inputs))
        start = Bumps(
            nothing, nothing, np.zeros(1), "own" if self.pinned_width is None else "fixed"
        )
        start = start.with_best_heights(_rows_of(self.rows))
        own = self.resolved(self.pruned(self.grown(start, self.max_bumps)))
        if len(own) > 1 and self.pinned_width is None:
            typical = np.tile(np.median(own.log_inverse_scales, axis=0), (len(own), 1))
            shared = replace(own, log_inverse_scales=typical, widths="shared")
            shared = self.optimised(shared, _REARRANGING_EFFORT)
            shared = self.pruned(
                self.grown(shared, min(self.max_bumps, len(own) + _EXTRA_SHARED_BUMPS))
            )
            own = min(own, shared, key=self.score)
        return self.optimised(own, _FINAL_EFFORT)


def _fit_of(data: Prepared, bumps: Bumps) -> Fit:
    if not len(bumps):
        note = Note("constant-model", "gaussians found no peak, so its model is only the mean.")
        return replace(fit_basis(data, [], penalty=0), is_degenerate=True, notes=(note,))
    branch = Branch((_layer(bumps),), trained=True)
    if len(data) > _FINAL_ROWS:
        # The refinement saw only a sample, so the heights are fitted again to all rows.
        function = fit_basis(data, [branch], penalty=0).function
    else:
        function = Function((branch,), bumps.heights[:-1], float(bumps.heights[-1]))
    return linearised(data, function, bumps.directions())


def _at_pinned_centers(task: Task, centers: Floats, width: Centers | None) -> Fit:
    """Return the fit of bumps at these centers, whose widths are fitted unless given."""
    rows = task.data.sample(_FINAL_ROWS, task.seed)
    heights = np.zeros(len(centers) + 1)
    task.allow_pinned(len(heights), f"A sum of {len(centers)} Gaussians", MAX_BUDGET)
    if width is not None:
        inverse_scales = pinned_inverse_scales(task.data, width, len(centers))
        log_inverse_scales = np.log(inverse_scales + 1e-12) + np.zeros_like(centers)
        layer = within_reach(task.data, _layer(Bumps(centers, log_inverse_scales, heights)))
        return fit_basis(task.data, [Branch((layer,))], penalty=0)
    search = _Search(
        rows,
        budget=MAX_BUDGET,
        max_bumps=0,
        steps=_PINNED_STEPS,
        rng=generator(task.seed),
        pinned_width=None,
    )
    starts = (
        Bumps(centers, np.zeros_like(centers) + level, heights, widths="shared", fixed_centers=True)
        for level in range(_PINNED_STARTS)
    )
    shared = min(map(search.optimised, starts), key=search.score)
    own = search.optimised(replace(shared, widths="own"), _FINAL_EFFORT)
    best = min(shared, own, key=search.score)
    task.allow_pinned(best.parameters, f"A sum of {len(centers)} Gaussians", MAX_BUDGET)
    return _fit_of(task.data, best)


def fit_gaussians(task: Task, settings: GaussiansSettings) -> Fit:
    """Return the sum of Gaussians that scores best, with any centers or width that are pinned."""
    if settings.centers is not None:
        return _at_pinned_centers(task, pinned_centers(task.data, settings.centers), settings.width)
    pinned_width = None
    if settings.width is not None:
        pinned_width = np.log(pinned_inverse_scales(task.data, settings.width, None)[0] + 1e-12)
    task.require(task.data.inputs * (2 if pinned_width is None else 1) + 2, "One Gaussian")

    def select(data: Prepared, budget: int) -> Fit:
        rows = data.sample(_SEARCH_ROWS if task.thorough else _QUICK_SEARCH_ROWS, task.seed)
        max_bumps = _MAX_BUMPS if task.thorough else _QUICK_MAX_BUMPS
        steps = _STEPS if task.thorough else _QUICK_STEPS
        bumps = _Search(
            rows, budget, max_bumps, steps, generator("bumps", task.seed), pinned_width
        ).run()
        if rows is not data:
            bumps = _refined(bumps, data.sample(_FINAL_ROWS, task.seed), steps, tolerance=1e-4)
        return _fit_of(data, bumps)

    return sized(task.data, task.budget, select)


GAUSSIANS = Method(
    name="gaussians",
    kind="sparse",
    fit=fit_gaussians,
    settings=GaussiansSettings,
    basis="a sum of Gaussians",
    log_odds_against=SEARCH_LOG_ODDS,
)
