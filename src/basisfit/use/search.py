"""The least of a cost of several models' predictions: SLSQP from the best of many settings."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from basisfit.arrays import Floats
from basisfit.model.lowering.program import gradient
from basisfit.model.model import ModelRecord
from basisfit.model.probes import probe_rows
from basisfit.seeds import generator
from basisfit.use.limits import Limits
from basisfit.use.region import SAME_SHARE

# From (settings, models) of predictions to a cost, or a column for each condition.
OfValues = Callable[[Floats], Floats]

# The starts are chosen from this many settings from all over the region.
_UNIFORM_DRAWS = 4_000
# This many more are drawn near the training rows, which may fill little of the region.
_DRAWS_NEAR_ROWS = 1_000
# SLSQP finds only a local optimum, so it runs from this many starts.
STARTS = 10
# Each of those runs takes at most this many iterations.
_MAX_ITERATIONS = 80
# Starts differ by this share of some input's range, or in a category.
_START_SEPARATION = 0.2
# Of the settings that differ from the best in one category or count, so many are polished.
_NEIGHBOURS = 4
# A start is charged so much for each unit by which it breaks a condition.
_PENALTY = 10.0
# A condition is met if it is missed by at most this share of its model's range.
MET = 1e-6
# An inequality is aimed at with this much to spare, so that rounding does not break it.
_SPARE = 1e-8
# The step of finite differences, in shares or in scaled values.
_DIFFERENCE_STEP = 1e-6
# SLSQP cannot take NaN, so it sees this value where a model is undefined.
_UNDEFINED = 1e6
# A model that is level over the region is taken to span this share of its target's scale.
_LEAST_SPAN = 1e-6


def _no_conditions(values: Floats) -> Floats:
    return values[:, :0]


def _with_share(setting: Floats, axis: int, share: Floats | float) -> Floats:
    """Return a copy of a setting that has another share along one axis."""
    moved = setting.copy()
    moved[axis] = share
    return moved


def _independent(slopes: Floats) -> list[int]:
    """Return rows of a Jacobian of which none follows from the others, as SLSQP requires."""
    kept: list[int] = []
    for row in range(len(slopes)):
        if np.linalg.matrix_rank(slopes[[*kept, row]], tol=1e-4) > len(kept):
            kept.append(row)
    return kept


class Search:
    """A search over settings, which are shares of the way along each axis of a region.

    It stays within the models' support if it can, and always keeps the `limits` on inputs.
    A model's "values" are its predictions counted from `low` in units of `span`, so that they run
    from about 0 to 1 over the region.
    """

    def __init__(self, limits: Limits, models: Sequence[ModelRecord], seed: int) -> None:
        self.limits = limits
        self.models = models
        self.region = limits.region
        self.moving = limits.moving
        drawn = limits.nearest(self._drawn(seed))
        self._slack = limits.slack(drawn)
        drawn = drawn[limits.keeps(drawn, self._slack)]
        supported = self.room(drawn) >= 0
        self.stays_in_support = bool(supported.any()) and not self.region.leaves_the_data
        self._drawn_settings = drawn[supported] if self.stays_in_support else drawn
        values = self.predictions(self._drawn_settings)
        self.low = np.nan_to_num(np.fmin.reduce(values))
        span = np.nan_to_num(np.fmax.reduce(values) - self.low)
        self.span = np.maximum(span, [_LEAST_SPAN * model.output.scale for model in models])
        self._drawn_values = self._scaled(values)

    def _drawn(self, seed: int) -> Floats:
        """Return random settings from all over the region, and from near each model's rows."""
        region = self.region
        count = _UNIFORM_DRAWS + _DRAWS_NEAR_ROWS
        shares = generator("settings", seed).random((count, len(region.axes)))
        parts = np.array_split(shares[_UNIFORM_DRAWS:], len(self.models))
        for model, part in zip(self.models, parts, strict=True):
            near = probe_rows(model, len(part))
            for i, j in region.places(model.schema):
                if not region.axes[j].labels:
                    part[: len(near), j] = np.nan_to_num(region.axes[j].shares(near[:, i]), nan=0.5)
        snapped = region.shares(region.at(shares))
        return np.where(self.limits.is_moving, shares, snapped)

    def _rows(self, settings: Floats) -> list[tuple[ModelRecord, Floats]]:
        """Return each model with the settings as its raw rows."""
        points = self.region.at(settings)
        return [(model, self.region.rows(model.schema, points)) for model in self.models]

    def predictions(self, settings: Floats) -> Floats:
        """Return the predictions as (settings, models), with NaN for any that is not finite."""
        values = np.column_stack([model.predict(x) for model, x in self._rows(settings)])
        return np.where(np.isfinite(values), values, np.nan)

    def _scaled(self, predictions: Floats) -> Floats:
        return (predictions - self.low) / self.span

    def values(self, settings: Floats) -> Floats:
        """Return the scaled predictions as (settings, models)."""
        return self._scaled(self.predictions(settings))

    def room(self, settings: Floats) -> Floats:
        """Return how far each setting is within the support of all models; negative if outside."""
        rooms = [m.support.room(x, m.encoder.encode(x)) for m, x in self._rows(settings)]
        return np.array(rooms, float).min(axis=0)

    def slopes(self, setting: Floats) -> Floats:
        """Return the derivatives of the values by the moving shares, as (models, shares)."""
        region = self.region
        slopes = np.zeros((len(self.models), len(setting)))
        for k, (model, x) in enumerate(self._rows(setting[None])):
            by_input = gradient(model, x)[0]
            for i, j in region.places(model.schema):
                if j in self.moving:
                    slopes[k, j] = by_input[i] * region.axes[j].slope(x[0, i])
        return np.nan_to_num(slopes[:, self.moving] / self.span[:, None], posinf=0, neginf=0)

    def _limits_for_slsqp(self, local: "_LocalFunctions", first: Floats) -> list[dict[str, Any]]:
        """Return the relations and conditions on inputs that the moving shares can affect."""
        limits = self.limits
        equations = np.flatnonzero(limits.is_equation)
        slopes = local.of_settings(limits.gaps)["jac"](first)
        inequalities = [
            column
            for column, condition in enumerate(limits.conditions, len(limits.relations))
            if condition.kind != "equal" and condition.axes.intersection(self.moving)
        ]
        chosen = {"eq": equations[_independent(slopes[equations])].tolist(), "ineq": inequalities}

        def gaps(settings: Floats, columns: list[int]) -> Floats:
            return limits.gaps(settings)[:, columns]

        return [
            {"type": kind, **local.of_settings(partial(gaps, columns=columns))}
            for kind, columns in chosen.items()
            if columns
        ]

    def _polished(
        self, start: Floats, cost: OfValues, zero: OfValues, positive: OfValues
    ) -> Floats:
        """Return the local optimum that SLSQP reaches from a start, by its moving shares."""
        from scipy.optimize import minimize

        local = _LocalFunctions(self, start)
        first = start[self.moving]
        conditions = []
        if zero(self._drawn_values[:1]).size:
            conditions.append({"type": "eq", **local.of_values(zero)})
        if positive(self._drawn_values[:1]).size:
            conditions.append({"type": "ineq", **local.of_values(positive, spare=_SPARE)})
        if self.stays_in_support:
            room = local.of_settings(lambda settings: self.room(settings) - MET)
            conditions.append({"type": "ineq", **room})
        conditions += self._limits_for_slsqp(local, first)
        found = minimize(
            x0=first,
            method="SLSQP",
            bounds=[(0, 1)] * len(self.moving),
            constraints=conditions,
            options={"maxiter": _MAX_ITERATIONS, "ftol": 1e-12},
            **local.of_values(cost),
        )
        shares = np.nan_to_num(found.x).clip(0, 1)
        return self.limits.nearest(local.settings(shares[None]))[0]

    def _starts(self, merits: Floats, count: int) -> list[Floats]:
        """Return the drawn settings of least merit that lie well apart from each other."""
        left = self._drawn_settings[np.argsort(merits)]
        axes = self.region.axes
        apart = np.array([SAME_SHARE if axis.labels else _START_SEPARATION for axis in axes])
        starts: list[Floats] = []
        while len(left) and len(starts) < count:
            starts.append(left[0])
            left = left[(np.abs(left - left[0]) > apart).any(axis=1)]
        return starts

    def _neighbours(self, setting: Floats) -> Floats:
        """Return the setting with one category at another level, or one count some steps away."""
        point = self.region.at(setting[None])[0]
        others = []
        for j, axis in enumerate(self.region.axes):
            if not (axis.whole and axis.is_free):
                continue
            steps = 2.0 ** np.arange(np.log2(axis.high - axis.low) + 1)
            values = np.arange(len(axis.labels)) if axis.labels else point[j] + np.r_[-steps, steps]
            for value in np.setdiff1d(values.clip(axis.low, axis.high), point[j]):
                others.append(_with_share(setting, j, axis.shares(value)))
        moved = self.limits.nearest(np.reshape(others, (len(others), len(setting))))
        return moved[self.limits.meets_conditions(self.region.at(moved))]

    def least(
        self,
        cost: OfValues,
        zero: OfValues = _no_conditions,
        positive: OfValues = _no_conditions,
        starts: int = STARTS,
        also: Sequence[Floats] = (),
    ) -> Floats | None:
        """Return the setting of least cost that meets the conditions, if any was found.

        Each column of `zero` must be 0, and each column of `positive` at least 0. The search runs
        from this many `starts` of its own, and `also` from the settings given.
        """

        def shortfall(values: Floats) -> Floats:
            return np.abs(zero(values)).sum(axis=1) - positive(values).clip(max=0).sum(axis=1)

        def costs(settings: Floats) -> Floats:
            values = self.values(settings)
            met = shortfall(values) <= MET
            if self.stays_in_support:
                met &= self.room(settings) >= 0
            met &= self.limits.keeps(settings, self._slack)
            return np.where(met, np.nan_to_num(cost(values), nan=np.inf), np.inf)

        def best_from(first: Sequence[Floats]) -> Floats:
            ends = []
            if self.moving:
                ends = [self._polished(start, cost, zero, positive) for start in first]
            tried = np.array([*ends, *first])
            return tried[np.argmin(costs(tried))]

        def merits(values: Floats) -> Floats:
            return np.nan_to_num(cost(values) + _PENALTY * shortfall(values), nan=np.inf)

        best = best_from([*self._starts(merits(self._drawn_values), starts), *also])
        others = self._neighbours(best)
        while len(others):
            order = np.argsort(merits(self.values(others)))
            if (
                self.stays_in_support and not self.moving
            ):  # No polishing could bring the others inside.
                order = order[np.argsort(self.room(others[order]) < 0, kind="stable")]
            other = best_from(list(others[order[:_NEIGHBOURS]]))
            if not costs(other[None]) < costs(best[None]) - MET:
                break
            best = other
            others = self._neighbours(best)
        # An input that makes no difference goes to its middle.
        for j in self.moving:
            middle = _with_share(best, j, 0.5)
            if costs(middle[None]) <= costs(best[None]) < np.inf:
                best = middle
        return best if np.isfinite(costs(best[None])) else None


class _LocalFunctions:
    """Functions of the moving shares around one start, each with its Jacobian, for SLSQP."""

    def __init__(self, search: Search, start: Floats) -> None:
        self._search = search
        self._start = start
        # The cost and every condition ask for the same point in turn.
        self._values = lru_cache(maxsize=1)(self._values_at)
        self._slopes = lru_cache(maxsize=1)(self._slopes_at)

    def settings(self, shares: Floats) -> Floats:
        """Return a copy of the start for each row of moving shares, with those in place."""
        settings = np.tile(self._start, (len(shares), 1))
        settings[:, self._search.moving] = shares
        return settings

    def _values_at(self, shares: tuple[float, ...]) -> Floats:
        return self._search.values(self.settings(np.array([shares])))

    def _slopes_at(self, shares: tuple[float, ...]) -> Floats:
        return self._search.slopes(self.settings(np.array([shares]))[0])

    def of_values(self, function: OfValues, spare: float = 0) -> dict[str, Callable[..., Floats]]:
        """Return a function of the values, less `spare`, and its Jacobian by the chain rule."""

        def value(shares: Floats) -> Floats:
            found = function(self._values(tuple(shares)))[0]
            return np.nan_to_num(found, nan=_UNDEFINED) - spare

        def jacobian(shares: Floats) -> Floats:
            at = self._values(tuple(shares))
            steps = _DIFFERENCE_STEP * np.eye(len(self._search.models))
            by_values = (function(at + steps) - function(at - steps)).T / (2 * _DIFFERENCE_STEP)
            return np.nan_to_num(by_values) @ self._slopes(tuple(shares))

        return {"fun": value, "jac": jacobian}

    def of_settings(self, function: Callable[[Floats], Floats]) -> dict[str, Callable[..., Floats]]:
        """Return a function of the settings, and its Jacobian by finite differences."""

        def value(shares: Floats) -> Floats:
            return function(self.settings(shares[None]))[0]

        def jacobian(shares: Floats) -> Floats:
            # Each step goes towards the middle, so that it stays within the region.
            steps = _DIFFERENCE_STEP * np.where(shares < 0.5, 1, -1)
            found = function(self.settings(np.vstack([shares, shares + np.diag(steps)])))
            return (found[1:] - found[0]).T / steps

        return {"fun": value, "jac": jacobian}
