"""The best setting for some aims. Values to hit and limits to keep are conditions; what is to be
high or low is combined by Derringer and Suich's desirability.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.constraints import ends_of
from basisfit.errors import InputError
from basisfit.model.model import Model
from basisfit.tables.remarks import listed
from basisfit.use.answers import Answer, predicted_at, target_names
from basisfit.use.inverse import inverse_answer, inverse_region
from basisfit.use.region import Region, axes_of
from basisfit.use.search import MET, Search

_FEW_STARTS = 3
# So near to an end, as a share of the range or in deviations of the rows, a setting is on it.
_ON_EDGE = 1e-4


@dataclass(frozen=True, eq=False)
class Aim:
    """To `hit` is to keep between equal ends."""

    kind: Literal["maximize", "minimize", "hit", "keep"]
    model: Model
    low: float = -math.inf
    high: float = math.inf

    @classmethod
    def hit(cls, model: Model, value: Any) -> Self:
        try:
            number = float(value)
        except (TypeError, ValueError):
            number = math.nan
        if not math.isfinite(number):
            raise InputError(f"The value to hit for {model.target!r} is {value!r}. Give a number.")
        return cls("hit", model, number, number)

    @classmethod
    def keep(cls, model: Model, ends: Any) -> Self:
        low, high = ends_of(ends, f"The range to keep {model.target!r} in")
        return cls(
            "keep", model, -math.inf if low is None else low, math.inf if high is None else high
        )

    @property
    def wanted(self) -> str:
        if self.low == self.high:
            return f"{self.low:g}"
        if math.isinf(self.high - self.low):
            return f"at most {self.high:g}" if math.isinf(self.low) else f"at least {self.low:g}"
        return f"{self.low:g} to {self.high:g}"


class _Problem:
    """Aims in terms of a search's values."""

    def __init__(self, aims: Sequence[Aim], region: Region, seed: int) -> None:
        self.aims, self.models = aims, list(dict.fromkeys(aim.model for aim in aims))
        self.search = search = Search(region, self.models, seed)
        self.owners = np.array([self.models.index(aim.model) for aim in aims])
        ends = np.array([(aim.low, aim.high) for aim in aims]).T
        self.low, self.high = (ends - search.low[self.owners]) / search.span[self.owners]
        self.hits = np.array([aim.kind == "hit" for aim in aims])
        signs = np.array([{"maximize": 1, "minimize": -1}.get(aim.kind, 0) for aim in aims])
        self.wishes, self.signs = self.owners[signs != 0], signs[signs != 0]
        self.reaches = np.array([self.reach(k) for k in self.wishes if len(self.wishes) > 1])

    def reach(self, k: int) -> Floats:
        """The least and the most of one model's values."""
        costs = (lambda values: values[:, k], lambda values: -values[:, k])
        found = [self.search.least(cost, starts=_FEW_STARTS) for cost in costs]
        return np.array([np.nan if s is None else self.search.values(s[None])[0, k] for s in found])

    def misses(self, values: Floats) -> Floats:
        return (values[:, self.owners] - self.low)[:, self.hits]

    def margins(self, values: Floats) -> Floats:
        own = values[:, self.owners]
        both = np.hstack([own - self.low, self.high - own])
        return both[:, np.isfinite(np.r_[self.low, self.high]) & ~np.tile(self.hits, 2)]

    def shortfalls(self, values: Floats) -> Floats:
        own = values[:, self.owners]
        return np.abs(own - own.clip(self.low, self.high))

    def log_desirability(self, values: Floats) -> Floats:
        """Each wish runs from 0 at its worst in the region to 1 at its best."""
        least, most = self.reaches.T
        shares = (values[:, self.wishes] - least) / np.maximum(most - least, MET)
        shares = np.where(most - least < MET, 1, np.where(self.signs > 0, shares, 1 - shares))
        return np.log(shares.clip(1e-12)).mean(axis=1)

    def cost(self, values: Floats) -> Floats:
        if len(self.wishes) > 1:
            return -self.log_desirability(values)
        if len(self.wishes):
            return -values[:, self.wishes] @ self.signs
        # With nothing to wish for, the best setting is the one that is safest within its limits.
        return np.exp(-self.margins(values).clip(-50)).sum(axis=1)

    def solved(self) -> tuple[Floats, bool]:
        """The best setting, or the nearest to meeting the conditions; and whether it does."""
        search, conditions = self.search, (self.misses, self.margins)
        if (best := search.least(self.cost, *conditions)) is not None:
            return best, True
        nearest = search.least(lambda values: (self.shortfalls(values) ** 2).sum(axis=1))
        if nearest is None:
            raise InputError(
                "The models are undefined at these settings. Change --fix or --within."
            )
        best = search.least(self.cost, *conditions, starts=0, also=[nearest])
        return (nearest, False) if best is None else (best, True)

    def obstacles(self, nearest: Floats) -> tuple[tuple[str, ...], str]:
        """The aims that are out of reach by themselves, or else those that are in conflict."""
        search, names = self.search, target_names(self.models)
        missed = np.flatnonzero(
            self.shortfalls(search.values(nearest[None]))[0] > MET / len(self.aims)
        )
        alone = {}
        for i, k in zip(missed.tolist(), self.owners[missed], strict=True):
            least, most = search.low[k] + search.span[k] * self.reach(k)
            if most < self.aims[i].low or least > self.aims[i].high:
                alone[names[k]] = (
                    f"{names[k]} cannot be {self.aims[i].wanted}: here it runs from {least:.5g} to "
                    f"{most:.5g}."
                )
        if alone:
            return tuple(alone), " ".join(alone.values())
        wanted = [f"{names[self.owners[i]]} {self.aims[i].wanted}" for i in missed.tolist()]
        in_the_way = tuple(dict.fromkeys(names[k] for k in self.owners[missed]))
        return in_the_way, f"No setting has {' and '.join(wanted)} at once. Relax one."


def _edge(search: Search, setting: Floats) -> str:
    """What of the data's extent holds the setting, if anything does."""
    axes, point = search.region.axes, search.region.at(setting[None])[0]
    ends = [
        axes[j].name
        for j in search.moving
        if np.abs(point[j] - np.array(axes[j].seen)).min()
        <= _ON_EDGE * abs(axes[j].slope(point[j]))
    ]
    if ends:
        return f", at an end of the range of {listed(ends)}"
    on_edge = search.stays and search.moving and search.room(setting[None])[0] < _ON_EDGE
    return ", where no rows were near" * bool(on_edge)


def optimum(
    aims: Sequence[Aim],
    fix: Mapping[str, Any] | None = None,
    within: Mapping[str, Any] | None = None,
    level: float = 0.9,
    seed: int = 0,
) -> Answer:
    if not aims:
        raise InputError("There is no aim. Give a model to maximize, minimize, hit or keep.")
    for aim in aims:
        aim.model.uncertainty.calibration.multiplier(level)
        if aim.kind == "maximize" and any(
            a.kind == "minimize" and a.model is aim.model for a in aims
        ):
            raise InputError(f"{aim.model.target!r} cannot be both highest and lowest. Keep one.")
    axes = (axis for aim in aims for axis in axes_of(aim.model.schema, aim.model.support.bounds))
    region = Region.of(axes, fix, within)
    free = [region.axes[j] for j in region.free]
    if [aim.kind for aim in aims] == ["hit"] and len(free) == 1 and not free[0].labels:
        model = aims[0].model
        return inverse_answer(model, inverse_region(model, fix, within), aims[0].low, level)
    with np.errstate(all="ignore"):
        problem = _Problem(aims, region, seed)
        setting, feasible = problem.solved()
        in_the_way, why = ((), "") if feasible else problem.obstacles(setting)
    search, point = problem.search, region.at(setting[None])[0]
    predictions, outside = predicted_at(region, problem.models, point, level)
    sentences, desirability = ["This is the best setting."], None
    if not feasible:
        sentences = [f"The aims cannot be met. {why} This setting comes nearest."]
    elif len(problem.wishes) > 1:
        desirability = min(
            float(np.exp(problem.log_desirability(search.values(setting[None]))[0])), 1.0
        )
        sentences = [f"This is the best compromise, with a desirability of {desirability:.2f}."]
    elif not len(problem.wishes):
        sentences = ["This setting meets the aims, and others may too."]
    if edge := "" if outside else _edge(search, setting):
        sentences.append(f"It lies on the edge of the data{edge}: a better one may lie beyond.")
    if outside:
        sentences.append("It is outside the data, so its predictions are a guess.")
    text, inputs = " ".join(sentences), region.shown(point.tolist())
    return Answer(
        inputs, feasible, outside, bool(edge), predictions, level, in_the_way, text, desirability
    )
