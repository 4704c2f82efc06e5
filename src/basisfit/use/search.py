"""The least of a cost of several models' predictions: SLSQP from the best of many settings."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from basisfit.arrays import Floats
from basisfit.model.lowering.program import gradient
from basisfit.model.model import ModelRecord
from basisfit.model.probes import probe_rows
from basisfit.seeds import generator
from basisfit.use.limits import Limits

# From (settings, models) of predictions to a cost, or a column for each condition.
OfValues = Callable[[Floats], Floats]

_DRAWS, _NEAR_ROWS, _STEPS = 4_000, 1_000, 80
# Starts differ by this share of some input's range, or in a category.
_APART = 0.2
# Of the settings that differ from the best in one category or count, so many are polished.
_NEIGHBOURS = 4
# A start is charged so much for each unit by which it breaks a condition.
_PENALTY = 10.0
# A condition is met to this share of its model's range, and aimed at with some room to spare.
MET, _SPARE = 1e-6, 1e-8
_STEP, _UNDEFINED = 1e-6, 1e6


def _no_conditions(values: Floats) -> Floats:
    return values[:, :0]


def _independent(slopes: Floats) -> list[int]:
    """Return rows of a Jacobian of which none follows from the others, as SLSQP requires."""
    kept: list[int] = []
    for row in range(len(slopes)):
        if np.linalg.matrix_rank(slopes[[*kept, row]], tol=1e-4) > len(kept):
            kept.append(row)
    return kept


class Search:
    """Settings are shares along the axes. It `stays` within the models' support if it can,
    and always keeps the relations between inputs.

    Each model's values are counted from `low` in units of `span`, their range over the region.
    """

    def __init__(self, limits: Limits, models: Sequence[ModelRecord], seed: int) -> None:
        self.limits, self._models = limits, models
        self.region, self.moving = limits.region, limits.moving
        drawn = limits.nearest(self._drawn(seed))
        self._slack = limits.slack(drawn)
        drawn = drawn[limits.keeps(drawn, self._slack)]
        supported = self.room(drawn) >= 0
        self.stays = bool(supported.any()) and not self.region.leaves_the_data
        self._drawn_settings = drawn[supported] if self.stays else drawn
        values = self.predictions(self._drawn_settings)
        self.low = np.nan_to_num(np.fmin.reduce(values))
        span = np.nan_to_num(np.fmax.reduce(values) - self.low)
        self.span = np.maximum(span, [1e-6 * model.output.scale for model in models])
        self._drawn_values = self._scaled(values)

    def _drawn(self, seed: int) -> Floats:
        """All over the region, and near the rows, which may fill little of it."""
        rng, region = generator("settings", seed), self.region
        shares = rng.random((_DRAWS + _NEAR_ROWS, len(region.axes)))
        for model, part in zip(
            self._models, np.array_split(shares[_DRAWS:], len(self._models)), strict=True
        ):
            near = probe_rows(model, len(part))
            for i, j in region.places(model.schema):
                if not region.axes[j].labels:
                    part[: len(near), j] = np.nan_to_num(region.axes[j].shares(near[:, i]), nan=0.5)
        return np.where(
            np.isin(range(len(region.axes)), self.moving), shares, region.shares(region.at(shares))
        )

    def _rows(self, settings: Floats) -> list[tuple[ModelRecord, Floats]]:
        points = self.region.at(settings)
        return [(model, self.region.rows(model.schema, points)) for model in self._models]

    def predictions(self, settings: Floats) -> Floats:
        values = np.column_stack([model.predict(x) for model, x in self._rows(settings)])
        return np.where(np.isfinite(values), values, np.nan)

    def _scaled(self, predictions: Floats) -> Floats:
        return (predictions - self.low) / self.span

    def values(self, settings: Floats) -> Floats:
        return self._scaled(self.predictions(settings))

    def room(self, settings: Floats) -> Floats:
        """How far within the support of all models. It is negative outside."""
        rooms = [m.support.room(x, m.encoder.encode(x)) for m, x in self._rows(settings)]
        return np.array(rooms, float).min(axis=0)

    def _slopes(self, setting: Floats) -> Floats:
        """Of the values by the moving shares, as (models, shares)."""
        region, slopes = self.region, np.zeros((len(self._models), len(setting)))
        for k, (model, x) in enumerate(self._rows(setting[None])):
            by_input = gradient(model, x)[0]
            for i, j in region.places(model.schema):
                slopes[k, j] = by_input[i] * region.axes[j].slope(x[0, i]) * (j in self.moving)
        return np.nan_to_num(slopes[:, self.moving] / self.span[:, None], posinf=0, neginf=0)

    def _polished(
        self, start: Floats, cost: OfValues, zero: OfValues, positive: OfValues
    ) -> Floats:
        from scipy.optimize import minimize

        def placed(shares: Floats) -> Floats:
            settings = np.tile(start, (len(shares), 1))
            settings[:, self.moving] = shares
            return settings

        @lru_cache(maxsize=1)
        def values(shares: tuple[float, ...]) -> Floats:
            return self.values(placed(np.array([shares])))

        @lru_cache(maxsize=1)
        def slopes(shares: tuple[float, ...]) -> Floats:
            return self._slopes(placed(np.array([shares]))[0])

        def chained(function: OfValues, spare: float = 0) -> dict[str, Callable[[Floats], Floats]]:
            def jacobian(shares: Floats) -> Floats:
                at, steps = values(tuple(shares)), _STEP * np.eye(len(self._models))
                by_values = (function(at + steps) - function(at - steps)).T / (2 * _STEP)
                return np.nan_to_num(by_values) @ slopes(tuple(shares))

            def value(shares: Floats) -> Floats:
                return np.nan_to_num(function(values(tuple(shares)))[0], nan=_UNDEFINED) - spare

            return {"fun": value, "jac": jacobian}

        def of_settings(function: Callable[[Floats], Floats]) -> dict[str, Callable[..., Floats]]:
            def jacobian(shares: Floats) -> Floats:
                steps = _STEP * np.where(shares < 0.5, 1, -1)
                found = function(placed(np.vstack([shares, shares + np.diag(steps)])))
                return (found[1:] - found[0]).T / steps

            return {"fun": lambda shares: function(placed(shares[None]))[0], "jac": jacobian}

        kinds = [("eq", zero, 0.0), ("ineq", positive, _SPARE)]
        conditions = [
            {"type": kind, **chained(function, spare)}
            for kind, function, spare in kinds
            if function(self._drawn_values[:1]).size
        ]
        if self.stays:
            conditions.append({"type": "ineq", **of_settings(lambda s: self.room(s) - MET)})
        if binding := _independent(of_settings(self.limits.misses)["jac"](start[self.moving])):
            misses = of_settings(lambda settings: self.limits.misses(settings)[:, binding])
            conditions.append({"type": "eq", **misses})
        found = minimize(
            x0=start[self.moving],
            method="SLSQP",
            bounds=[(0, 1)] * len(self.moving),
            constraints=conditions,
            options={"maxiter": _STEPS, "ftol": 1e-12},
            **chained(cost),
        )
        return self.limits.nearest(placed(np.nan_to_num(found.x).clip(0, 1)[None]))[0]

    def _starts(self, merits: Floats, count: int) -> list[Floats]:
        left, starts = self._drawn_settings[np.argsort(merits)], list[Floats]()
        apart = np.array([1e-9 if axis.labels else _APART for axis in self.region.axes])
        while len(left) and len(starts) < count:
            starts.append(left[0])
            left = left[(np.abs(left - left[0]) > apart).any(axis=1)]
        return starts

    def _neighbours(self, setting: Floats) -> Floats:
        """Return the setting with one category at another level, or one count some steps away."""
        point, others = self.region.at(setting[None])[0], []
        for j, axis in enumerate(self.region.axes):
            if not (axis.whole and axis.is_free):
                continue
            steps = 2.0 ** np.arange(np.log2(axis.high - axis.low) + 1)
            values = np.arange(len(axis.labels)) if axis.labels else point[j] + np.r_[-steps, steps]
            for value in np.setdiff1d(values.clip(axis.low, axis.high), point[j]):
                others.append(np.where(np.arange(len(setting)) == j, axis.shares(value), setting))
        return self.limits.nearest(np.reshape(others, (len(others), len(setting))))

    def least(
        self,
        cost: OfValues,
        zero: OfValues = _no_conditions,
        positive: OfValues = _no_conditions,
        starts: int = 10,
        also: Sequence[Floats] = (),
    ) -> Floats | None:
        """The best setting that meets the conditions, if any was found. `also` are more starts."""

        def shortfall(values: Floats) -> Floats:
            return np.abs(zero(values)).sum(axis=1) - positive(values).clip(max=0).sum(axis=1)

        def costs(settings: Floats) -> Floats:
            values = self.values(settings)
            met = (shortfall(values) <= MET) & ((self.room(settings) >= 0) | (not self.stays))
            met &= self.limits.keeps(settings, self._slack)
            return np.where(met, np.nan_to_num(cost(values), nan=np.inf), np.inf)

        def best_from(first: Sequence[Floats]) -> Floats:
            ends = [self._polished(each, cost, zero, positive) for each in first if self.moving]
            tried = np.array([*ends, *first])
            return tried[np.argmin(costs(tried))]

        def merits(values: Floats) -> Floats:
            return np.nan_to_num(cost(values) + _PENALTY * shortfall(values), nan=np.inf)

        best = best_from([*self._starts(merits(self._drawn_values), starts), *also])
        while len(others := self._neighbours(best)):
            order = np.argsort(merits(self.values(others)))
            if self.stays and not self.moving:  # No polishing could bring the others inside.
                order = order[np.argsort(self.room(others[order]) < 0, kind="stable")]
            other = best_from(list(others[order[:_NEIGHBOURS]]))
            if not costs(other[None]) < costs(best[None]) - MET:
                break
            best = other
        for j in self.moving:  # An input that makes no difference goes to its middle.
            middle = np.where(np.arange(len(best)) == j, 0.5, best)
            best = middle if costs(middle[None]) <= costs(best[None]) < np.inf else best
        return best if np.isfinite(costs(best[None])) else None
