"""A low-order trend plus a few sinusoids, each in one input, with fitted frequencies."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.errors import InputError
from basisfit.limits import MAX_BUDGET
from basisfit.methods.shared.linear_fit import fit_basis
from basisfit.methods.shared.linearised import linearised
from basisfit.methods.shared.method import Method, Task
from basisfit.methods.shared.pinning import ByInput, by_input
from basisfit.methods.shared.polynomials import product
from basisfit.methods.shared.sizing import (
    CROWDING_POWER,
    FIRST_TERM_PRICE,
    MOST_PARAMETERS_A_ROW,
    SEARCH_LOG_ODDS,
    sized,
)
from basisfit.model.fit import Fit, Settings
from basisfit.model.function import Branch, Function
from basisfit.model.layers import Dense
from basisfit.numerics.linear.greedy import least_squares, orthogonal_gains
from basisfit.numerics.linear.terms import Powers
from basisfit.numerics.nonlinear import marquardt, periodogram

# Higher powers would compete with slow waves.
_HIGHEST_TREND = 3
# More waves are a basis for some other shape, and each slows every later step.
_MOST_WAVES = 12
# The search runs on a sample for speed, and the frequencies are then refined on more rows.
_ROWS, _QUICK_ROWS, _FINAL_ROWS = 8_000, 3_000, 50_000
# With many inputs, trend terms alone could keep the search going for long.
_MOST_PARAMETERS = 150
# Terms added past the best score: some pay only together, but each costs a step.
_PATIENCE = 2
# The tallest peak of the periodogram may be an alias, so a few are scored exactly.
_PEAKS = 3
# Marquardt steps: few to rank a new term, more to judge dropping one, and many for the result.
_RANKING_STEPS, _STEPS, _FINAL_STEPS = 4, 8, 30


class HarmonicsSettings(Settings, frozen=True):
    periods: ByInput | None = None


@dataclass(frozen=True, eq=False)
class _Sum:
    """Trend terms, and waves as (input, angular frequency), whose frequencies may be `pinned`."""

    trend: tuple[Powers, ...] = ()
    waves: tuple[tuple[int, float], ...] = ()
    pinned: bool = False

    @property
    def parameters(self) -> int:
        return 1 + len(self.trend) + (2 if self.pinned else 3) * len(self.waves)

    @property
    def inputs(self) -> list[int]:
        return [position for position, _ in self.waves]

    @property
    def frequencies(self) -> Floats:
        return np.array([frequency for _, frequency in self.waves])

    def tuned_to(self, frequencies: Floats) -> "_Sum":
        return replace(self, waves=tuple(zip(self.inputs, frequencies.tolist(), strict=True)))

    def columns(self, z: Floats) -> Floats:
        """Cosines, sines, the trend and the constant."""
        angles, trend = z[:, self.inputs] * self.frequencies, product(self.trend)(z)
        return np.column_stack([np.cos(angles), np.sin(angles), trend, np.ones(len(z))])


@dataclass(frozen=True, eq=False)
class _Search:
    rows: Prepared
    budget: int

    @cached_property
    def highest(self) -> Floats:
        """A wave with the period of a factor's steps could turn set points into a staircase."""
        values = dict(enumerate(self.rows.z.T)) | self.rows.factors
        return np.array([periodogram.highest_frequency(each) for each in values.values()])

    def solve(self, model: _Sum) -> tuple[Floats, float, Floats]:
        return least_squares(model.columns(self.rows.z), self.rows.y, self.rows.weights)

    def score(self, model: _Sum) -> float:
        """The BIC, and a price for the search that found each term's input and frequency."""
        count, inputs = len(self.rows), self.rows.inputs
        searched = 0 if model.pinned else np.log(inputs * self.highest[model.inputs]).sum()
        linear = len(model.trend) + 2 * len(model.waves)
        price = linear * np.log(count) + 2 * searched + 2 * len(model.trend) * np.log(inputs)
        price *= (count / max(count - model.parameters - 1, 1e-9)) ** CROWDING_POWER
        misfit = count * np.log(self.solve(model)[1] / count + 1e-24)
        return misfit + price + FIRST_TERM_PRICE * bool(linear)

    def refined(self, model: _Sum, steps: int = _STEPS, tolerance: float = 1e-3) -> _Sum:
        if model.pinned or not model.waves:
            return model
        z, root, count = self.rows.z, np.sqrt(self.rows.weights), len(model.waves)

        def residuals(point: Floats) -> Floats:
            return root * (model.tuned_to(point[:count]).columns(z) @ point[count:] - self.rows.y)

        def jacobian(point: Floats, part: slice) -> Floats:
            columns = model.tuned_to(point[:count]).columns(z[part])
            cos, sin = point[count : 3 * count].reshape(2, -1)
            turning = sin * columns[:, :count] - cos * columns[:, count : 2 * count]
            return np.hstack([turning * z[part][:, model.inputs], columns]) * root[part, None]

        def project(point: Floats) -> Floats:
            within = np.clip(point[:count], periodogram.LOWEST, self.highest[model.inputs])
            return np.r_[within, point[count:]]

        start = np.r_[model.frequencies, self.solve(model)[0]]
        problem = marquardt.PenalisedSquares(residuals, jacobian)
        tuned = model.tuned_to(
            marquardt.minimise(problem, start, steps, tolerance, project=project).point[:count]
        )
        # Two waves that drift together only cancel, to mimic a change of amplitude.
        return tuned if _apart(tuned.waves) else model

    def extensions(self, model: _Sum) -> list[_Sum]:
        """The model with its best further trend term, and with its best further wave."""
        z, root = self.rows.z, np.sqrt(self.rows.weights)
        columns = model.columns(z) * root[:, None]
        residuals = root * self.rows.y - columns @ self.solve(model)[0]
        tops = np.minimum(self.rows.levels - 1, _HIGHEST_TREND)
        terms: list[Powers] = [((j, p),) for j, top in enumerate(tops) for p in range(1, top + 1)]
        found = []
        if terms := [term for term in terms if term not in model.trend]:
            best = np.argmax(orthogonal_gains(columns, product(terms)(z).T * root, residuals))
            found.append(replace(model, trend=(*model.trend, terms[best])))
        waves = [
            (int(j), float(frequency))
            for j in np.flatnonzero(self.highest > periodogram.LOWEST)
            if not model.pinned and len(model.waves) < _MOST_WAVES
            for frequency in periodogram.peaks(z[:, j], residuals * root, self.highest[j], _PEAKS)
        ]
        if waves := [wave for wave in waves if _apart((*model.waves, wave))]:
            pairs = _Sum(waves=tuple(waves)).columns(z).T[:-1] * root
            best = np.argmax(orthogonal_gains(columns, pairs, residuals).reshape(2, -1).sum(axis=0))
            found.append(replace(model, waves=(*model.waves, waves[best])))
        most = min(MOST_PARAMETERS_A_ROW * len(z), self.rows.distinct)
        room = min(self.budget, max(most, model.parameters))
        return [self.refined(other, _RANKING_STEPS) for other in found if other.parameters <= room]

    def reductions(self, model: _Sum) -> list[_Sum]:
        """The model without its idlest trend term, and without its idlest wave."""
        count, rises, found = len(model.waves), self.solve(model)[2], []
        if model.trend:
            idlest = model.trend[np.argmin(rises[2 * count : -1])]
            found.append(replace(model, trend=tuple(t for t in model.trend if t != idlest)))
        if count and not model.pinned:
            place = int(np.argmin(rises[:count] + rises[count : 2 * count]))
            found.append(replace(model, waves=model.waves[:place] + model.waves[place + 1 :]))
        return [self.refined(other) for other in found]

    def run(self, model: _Sum) -> _Sum:
        best, best_score, misses = model, self.score(model), 0
        while misses < _PATIENCE and (scored := {m: self.score(m) for m in self.extensions(model)}):
            model, misses = min(scored, key=scored.__getitem__), misses + 1
            if scored[model] < best_score:
                best, best_score, misses = model, scored[model], 0
        best = self.refined(best, _FINAL_STEPS, 1e-6)
        while (fewer := min(self.reductions(best), key=self.score, default=None)) is not None:
            if self.score(fewer) > self.score(best):
                break
            best = fewer
        return self.refined(best, _FINAL_STEPS, 1e-8)


def _apart(waves: tuple[tuple[int, float], ...]) -> bool:
    pairs = pairwise(sorted(waves))
    return all(j != k or high - low > periodogram.LOWEST for (j, low), (k, high) in pairs)


def _fit_of(data: Prepared, model: _Sum) -> Fit:
    trend = [Branch((product(sorted(model.trend)),))] if model.trend else []
    if not model.waves:
        note = "harmonics found no sinusoid, so its model is only a polynomial trend."
        return replace(fit_basis(data, trend, penalty=0), is_degenerate=True, notes=(note,))
    model = replace(model, waves=tuple(sorted(model.waves)))
    count = len(model.waves)
    weights = np.zeros((count, data.inputs))
    weights[np.arange(count), model.inputs] = model.frequencies
    linear = fit_basis(data, [Branch((Dense.waves(weights),)), *trend], penalty=0).function
    cos, sin, rest = np.split(linear.coefficients, [count, 2 * count])
    waves = Branch((Dense(weights, np.arctan2(cos, sin), "sin"),), trained=True)
    function = Function((waves, *trend), np.r_[np.hypot(cos, sin), rest], linear.intercept)
    free = np.ones(function.tangent_size, bool)
    free[: weights.size] = (weights != 0).ravel() & (not model.pinned)
    return linearised(data, function, np.eye(len(free))[:, free])


def fit_harmonics(task: Task, settings: HarmonicsSettings) -> Fit:
    start = _Sum()
    if settings.periods is not None:
        periods, features = (
            by_input(task.data, settings.periods, "periods"),
            task.data.encoder.features,
        )
        if any((values <= 0).any() for values in periods.values()):
            raise InputError("`periods` must be positive, and in the input's own units.")
        for j, values in periods.items():
            dated = task.data.source.schema.columns[features[j].column].kind == "date"
            if (
                dated
                and values.min() < features[j].scale * np.diff(np.unique(task.data.z[:, j])).min()
            ):
                raise InputError(
                    f"A period of {values.min():g} seconds is shorter than any step of "
                    f"{task.data.names[j]!r}. Dates count in seconds: a week is 604800."
                )
        waves = [(j, 2 * np.pi * features[j].scale / p) for j in periods for p in set(periods[j])]
        start = _Sum(waves=tuple(waves), pinned=True)
        task.allow_pinned(start.parameters, f"A sum of {len(waves)} sinusoids", MAX_BUDGET)

    def select(data: Prepared, budget: int) -> Fit:
        rows = data.sample(_ROWS if task.thorough else _QUICK_ROWS, task.seed)
        search = _Search(rows, min(budget, _MOST_PARAMETERS))
        model = search.run(start)
        if not start.pinned and len(model.waves) == 1:
            # Part of one slow wave is a parabola, and gets in first by having it in one step.
            model = min(search.run(_Sum(pinned=True)), model, key=search.score)
        if rows is not data:
            model = _Search(data.sample(_FINAL_ROWS, task.seed), budget).refined(model)
        return _fit_of(data, model)

    return sized(task.data, task.budget, select)


HARMONICS = Method(
    "harmonics",
    "sparse",
    fit_harmonics,
    HarmonicsSettings,
    "a few sinusoids",
    log_odds_against=SEARCH_LOG_ODDS,
)
