"""A low-order trend plus a few sinusoids, each in one input, with fitted frequencies."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.errors import InputError
from basisfit.limits import MAX_BUDGET
from basisfit.messages import Note
from basisfit.methods.shared.linear_fit import fit_basis
from basisfit.methods.shared.linearised import linearised
from basisfit.methods.shared.method import Method, Task
from basisfit.methods.shared.pinning import ByInput, by_input
from basisfit.methods.shared.polynomials import product
from basisfit.methods.shared.sizing import (
    CROWDING_POWER,
    FIRST_TERM_PRICE,
    MAX_PARAMETERS_PER_ROW,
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
_MAX_TREND_DEGREE = 3
# More waves are a basis for some other shape, and each slows every later step.
_MAX_WAVES = 12
# The search runs on a sample for speed, and the frequencies are then refined on more rows.
_SEARCH_ROWS = 8_000
_QUICK_SEARCH_ROWS = 3_000
_FINAL_ROWS = 50_000
# With many inputs, trend terms alone could keep the search going for long.
_MAX_PARAMETERS = 150
# Terms added past the best score: some pay only together, but each costs a step.
_PATIENCE = 2
# The tallest peak of the periodogram may be an alias, so a few are scored exactly.
_PEAKS_PER_INPUT = 3
# Marquardt steps: few to rank a new term, more to test dropping one, and many for the result.
_RANKING_STEPS = 4
_PRUNING_STEPS = 8
_FINAL_STEPS = 30
# A refinement ends at gains below this share of the cost: in the search, before pruning, and last.
_SEARCH_TOLERANCE = 1e-3
_PRUNING_TOLERANCE = 1e-6
_FINAL_TOLERANCE = 1e-8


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
        """Return the columns of the cosines, the sines, the trend and the constant."""
        return np.hstack([self.wave_columns(z), self.fixed_columns(z)])

    def wave_columns(self, z: Floats) -> Floats:
        angles = z[:, self.inputs] * self.frequencies
        return np.hstack([np.cos(angles), np.sin(angles)])

    def fixed_columns(self, z: Floats) -> Floats:
        return np.column_stack([product(self.trend)(z), np.ones(len(z))])


@dataclass(frozen=True, eq=False)
class _Search:
    """A stepwise search for the sum that scores best on these rows, within a budget."""

    rows: Prepared
    budget: int
    _solved: dict[_Sum, tuple[Floats, float, Floats]] = field(default_factory=dict)

    @cached_property
    def highest(self) -> Floats:
        """Return the highest angular frequency that is sought in each input.

        A wave with the period of a factor's steps could turn set points into a staircase.
        """
        values = dict(enumerate(self.rows.z.T)) | self.rows.factors
        return np.array([periodogram.highest_frequency(each) for each in values.values()])

    def solve(self, model: _Sum) -> tuple[Floats, float, Floats]:
        """Return the coefficients, the sum of squares, and its rise without each column."""
        if model not in self._solved:
            rows = self.rows
            self._solved[model] = least_squares(model.columns(rows.z), rows.y, rows.weights)
        return self._solved[model]

    def score(self, model: _Sum) -> float:
        """Return the BIC, plus a price for the search that found each term and frequency."""
        count = len(self.rows)
        inputs = self.rows.inputs
        searched = 0 if model.pinned else np.log(inputs * self.highest[model.inputs]).sum()
        linear = len(model.trend) + 2 * len(model.waves)
        price = linear * np.log(count) + 2 * searched + 2 * len(model.trend) * np.log(inputs)
        price *= (count / max(count - model.parameters - 1, 1e-9)) ** CROWDING_POWER
        misfit = count * np.log(self.solve(model)[1] / count + 1e-24)
        return misfit + price + (FIRST_TERM_PRICE if linear else 0)

    def refined(
        self, model: _Sum, steps: int = _PRUNING_STEPS, tolerance: float = _SEARCH_TOLERANCE
    ) -> _Sum:
        """Return the model with its frequencies fitted by nonlinear least squares."""
        if model.pinned or not model.waves:
            return model
        z = self.rows.z
        root = np.sqrt(self.rows.weights)
        count = len(model.waves)
        fixed = model.fixed_columns(z)

        def columns_at(point: Floats, part: slice) -> Floats:
            return np.hstack([model.tuned_to(point[:count]).wave_columns(z[part]), fixed[part]])

        def residuals(point: Floats) -> Floats:
            return root * (columns_at(point, slice(None)) @ point[count:] - self.rows.y)

        def jacobian(point: Floats, part: slice) -> Floats:
            columns = columns_at(point, part)
            cos, sin = point[count : 3 * count].reshape(2, -1)
            turning = sin * columns[:, :count] - cos * columns[:, count : 2 * count]
            return np.hstack([turning * z[part][:, model.inputs], columns]) * root[part, None]

        def project(point: Floats) -> Floats:
            within = np.clip(point[:count], periodogram.LOWEST, self.highest[model.inputs])
            return np.r_[within, point[count:]]

        start = np.r_[model.frequencies, self.solve(model)[0]]
        problem = marquardt.PenalisedSquares(residuals, jacobian)
        solution = marquardt.minimise(problem, start, steps, tolerance, project=project)
        tuned = model.tuned_to(solution.point[:count])
        # Two waves that drift together only cancel, to mimic a change of amplitude.
        return tuned if _are_apart(tuned.waves) else model

    def _unused_trend_terms(self, model: _Sum) -> list[Powers]:
        """Return the powers of single inputs that the rows can show and the model lacks."""
        highest_powers = np.minimum(self.rows.levels - 1, _MAX_TREND_DEGREE)
        terms: list[Powers] = [
            ((position, power),)
            for position, highest in enumerate(highest_powers)
            for power in range(1, highest + 1)
        ]
        return [term for term in terms if term not in model.trend]

    def _candidate_waves(self, model: _Sum, residuals: Floats) -> list[tuple[int, float]]:
        """Return the peaks of the residuals' periodograms that lie apart from the model's waves."""
        if model.pinned or len(model.waves) >= _MAX_WAVES:
            return []
        z = self.rows.z
        waves = [
            (int(j), float(frequency))
            for j in np.flatnonzero(self.highest > periodogram.LOWEST)
            for frequency in periodogram.peaks(
                z[:, j], residuals, self.highest[j], _PEAKS_PER_INPUT
            )
        ]
        return [wave for wave in waves if _are_apart((*model.waves, wave))]

    def extensions(self, model: _Sum) -> list[_Sum]:
        """Return the model with its best further trend term, and with its best further wave."""
        z = self.rows.z
        root = np.sqrt(self.rows.weights)
        columns = model.columns(z) * root[:, None]
        residuals = root * self.rows.y - columns @ self.solve(model)[0]
        found = []
        if terms := self._unused_trend_terms(model):
            best = np.argmax(orthogonal_gains(columns, product(terms)(z).T * root, residuals))
            found.append(replace(model, trend=(*model.trend, terms[best])))
        if waves := self._candidate_waves(model, residuals * root):
            pairs = _Sum(waves=tuple(waves)).wave_columns(z).T * root
            gains = orthogonal_gains(columns, pairs, residuals)
            # A wave gains what its cosine and its sine do.
            best = np.argmax(gains.reshape(2, -1).sum(axis=0))
            found.append(replace(model, waves=(*model.waves, waves[best])))
        most = min(MAX_PARAMETERS_PER_ROW * len(z), self.rows.distinct)
        room = min(self.budget, max(most, model.parameters))
        return [self.refined(other, _RANKING_STEPS) for other in found if other.parameters <= room]

    def reductions(self, model: _Sum) -> list[_Sum]:
        """Return the model less its least useful trend term, and less its least useful wave."""
        count = len(model.waves)
        rises = self.solve(model)[2]
        found = []
        if model.trend:
            least_useful = model.trend[np.argmin(rises[2 * count : -1])]
            found.append(replace(model, trend=tuple(t for t in model.trend if t != least_useful)))
        if count and not model.pinned:
            place = int(np.argmin(rises[:count] + rises[count : 2 * count]))
            found.append(replace(model, waves=model.waves[:place] + model.waves[place + 1 :]))
        return [self.refined(other) for other in found]

    def run(self, model: _Sum) -> _Sum:
        """Return the best model found by adding terms to this one, and then dropping some."""
        best = model
        best_score = self.score(model)
        misses = 0
        while misses < _PATIENCE:
            scored = {larger: self.score(larger) for larger in self.extensions(model)}
            if not scored:
                break
            model = min(scored, key=scored.__getitem__)
            misses += 1
            if scored[model] < best_score:
                best = model
                best_score = scored[model]
                misses = 0
        best = self.refined(best, _FINAL_STEPS, _PRUNING_TOLERANCE)
        while reductions := self.reductions(best):
            fewer = min(reductions, key=self.score)
            if self.score(fewer) > self.score(best):
                break
            best = fewer
        return self.refined(best, _FINAL_STEPS, _FINAL_TOLERANCE)


def _are_apart(waves: tuple[tuple[int, float], ...]) -> bool:
    """Return whether the frequencies in each input differ by enough to be told apart."""
    pairs = pairwise(sorted(waves))
    return all(j != k or high - low > periodogram.LOWEST for (j, low), (k, high) in pairs)


def _fit_of(data: Prepared, model: _Sum) -> Fit:
    """Return the fit to all rows, with each wave as one sine that has a phase."""
    trend = [Branch((product(sorted(model.trend)),))] if model.trend else []
    if not model.waves:
        note = Note(
            "no-sinusoid", "harmonics found no sinusoid, so its model is only a polynomial trend."
        )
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
    free[: weights.size] = False if model.pinned else (weights != 0).ravel()
    return linearised(data, function, np.eye(len(free))[:, free])


def _check_date_periods(data: Prepared, position: int, periods: Floats) -> None:
    """Refuse a period of dates that is so short that it must have been given in other units."""
    feature = data.encoder.features[position]
    if data.source.schema.columns[feature.column].kind != "date":
        return
    shortest_step = feature.scale * np.diff(np.unique(data.z[:, position])).min()
    if periods.min() < shortest_step:
        raise InputError(
            f"A period of {periods.min():g} seconds is shorter than any step of "
            f"{data.names[position]!r}. Dates count in seconds: a week is 604800.",
            code="bad-setting",
        )


def _pinned_waves(task: Task, given: ByInput) -> _Sum:
    """Return the sum of waves with the periods that the user gave."""
    periods = by_input(task.data, given, "periods")
    if any((values <= 0).any() for values in periods.values()):
        raise InputError(
            "`periods` must be positive, and in the input's own units.", code="bad-setting"
        )
    waves = []
    for position, values in periods.items():
        _check_date_periods(task.data, position, values)
        scale = task.data.encoder.features[position].scale
        waves += [(position, 2 * np.pi * scale / period) for period in set(values)]
    model = _Sum(waves=tuple(waves), pinned=True)
    task.allow_pinned(model.parameters, f"A sum of {len(waves)} sinusoids", MAX_BUDGET)
    return model


def fit_harmonics(task: Task, settings: HarmonicsSettings) -> Fit:
    """Return the trend and the sinusoids that score best, starting from any pinned periods."""
    start = _Sum() if settings.periods is None else _pinned_waves(task, settings.periods)

    def select(data: Prepared, budget: int) -> Fit:
        rows = data.sample(_SEARCH_ROWS if task.thorough else _QUICK_SEARCH_ROWS, task.seed)
        search = _Search(rows, min(budget, _MAX_PARAMETERS))
        model = search.run(start)
        if not start.pinned and len(model.waves) == 1:
            # Part of one slow wave is a parabola, and gets in first by having it in one step.
            model = min(search.run(_Sum(pinned=True)), model, key=search.score)
        if rows is not data:
            model = _Search(data.sample(_FINAL_ROWS, task.seed), budget).refined(model)
        return _fit_of(data, model)

    return sized(task.data, task.budget, select)


HARMONICS = Method(
    name="harmonics",
    kind="sparse",
    fit=fit_harmonics,
    settings=HarmonicsSettings,
    basis="a few sinusoids",
    log_odds_against=SEARCH_LOG_ODDS,
)
