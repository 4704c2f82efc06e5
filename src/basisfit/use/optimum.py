"""The best setting for some aims. Values to hit and limits to keep are conditions; what is to be
high or low is combined by Derringer and Suich's desirability.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.ranges import ends_of
from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.model.model import ModelRecord
from basisfit.use.answers import Answer, predicted_at, target_names
from basisfit.use.inverse import inverse_answer, inverse_region
from basisfit.use.limits import InputOptions, Limits
from basisfit.use.search import MET, OfValues, Search
from basisfit.wording import listed

_FEW_STARTS = 3
# A limit that is this near, as a share of its model's range, is what stops a search.
_BINDING = 1e-4
# So near to an end, as a share of the range or in deviations of the rows, a setting is on it.
_ON_EDGE = 1e-4


@dataclass(frozen=True, eq=False)
class Aim:
    """To `hit` is to keep between equal ends."""

    kind: Literal["maximize", "minimize", "hit", "keep"]
    model: ModelRecord
    low: float = -math.inf
    high: float = math.inf

    @classmethod
    def hit(cls, model: ModelRecord, value: Any) -> Self:
        try:
            number = float(value)
        except (TypeError, ValueError):
            number = math.nan
        if not math.isfinite(number):
            raise InputError(
                f"The value to hit for {model.target!r} is {value!r}. Give a number.",
                code="bad-option",
            )
        return cls("hit", model, number, number)

    @classmethod
    def keep(cls, model: ModelRecord, ends: Any) -> Self:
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

    def __init__(self, aims: Sequence[Aim], limits: Limits, seed: int) -> None:
        self.aims, self.models = aims, list(dict.fromkeys(aim.model for aim in aims))
        self.search = search = Search(limits, self.models, seed)
        self.owners = np.array([self.models.index(aim.model) for aim in aims])
        ends = np.array([(aim.low, aim.high) for aim in aims]).T
        self.low, self.high = (ends - search.low[self.owners]) / search.span[self.owners]
        self.hits = np.array([aim.kind == "hit" for aim in aims])
        self.conditions = np.array([aim.kind in ("hit", "keep") for aim in aims])
        signs = np.array([{"maximize": 1, "minimize": -1}.get(aim.kind, 0) for aim in aims])
        self.wishes, self.signs = self.owners[signs != 0], signs[signs != 0]
        self.reaches = np.array([self.reach(k) for k in self.wishes if len(self.wishes) > 1])

    def reach(self, k: int) -> Floats:
        """The least and the most of one model's values."""
        costs = (lambda values: values[:, k], lambda values: -values[:, k])
        found = [self.search.least(cost, starts=_FEW_STARTS) for cost in costs]
        return np.array([np.nan if s is None else self.search.values(s[None])[0, k] for s in found])

    def misses(self, values: Floats, among: Bools) -> Floats:
        """Return how far the values are from those to hit, for the aims `among`."""
        return (values[:, self.owners] - self.low)[:, self.hits & among]

    def margins(self, values: Floats, among: Bools) -> Floats:
        """Return how far the values are within each limit to keep, for the aims `among`."""
        own = values[:, self.owners]
        both = np.hstack([own - self.low, self.high - own])
        return both[:, np.isfinite(np.r_[self.low, self.high]) & np.tile(among & ~self.hits, 2)]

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
        return np.exp(-self.margins(values, self.conditions).clip(-50)).sum(axis=1)

    def _least(self, cost: OfValues, among: Bools, **options: Any) -> Floats | None:
        """Return the setting of least cost that meets the aims `among`, if one was found."""
        zero, positive = partial(self.misses, among=among), partial(self.margins, among=among)
        return self.search.least(cost, zero, positive, **options)

    def _nearest(self, wanted: Bools, kept: Bools, also: Sequence[Floats] = ()) -> Floats:
        """Return the setting that comes nearest to the `wanted` aims, and meets those `kept`."""

        def cost(values: Floats) -> Floats:
            return (self.shortfalls(values)[:, wanted] ** 2).sum(axis=1)

        if (nearest := self._least(cost, kept, also=also)) is None:
            raise InputError(
                "The models are undefined at these settings. Change ",
                Option("fix"),
                " or ",
                Option("within"),
                ".",
                code="undefined-model",
            )
        return nearest

    def _meeting(self, among: Bools) -> Floats | None:
        """Return the best setting that meets the aims `among`, from the one nearest to them."""
        nearest = self._nearest(among, np.zeros_like(among))
        return self._least(self.cost, among, starts=0, also=[nearest])

    def solved(self) -> tuple[Floats, Bools]:
        """Return the best setting, and the aims that it leaves unmet.

        If not all can be met, each limit and then each value to hit is taken in its turn, and
        kept if those before it allow. The setting then comes as near as it can to the rest.
        """
        best = self._least(self.cost, self.conditions)
        if best is None:
            best = self._meeting(self.conditions)
        kept, starts = np.zeros_like(self.conditions), []
        if best is not None:
            return best, kept
        for i in sorted(np.flatnonzero(self.conditions), key=lambda i: self.hits[i]):
            more = kept | (np.arange(len(kept)) == i)
            if (found := self._meeting(more)) is not None:
                kept, starts = more, [found]
        unmet = self.conditions & ~kept
        nearest = self._nearest(unmet, kept, starts)
        shortfalls = self.shortfalls(self.search.values(nearest[None]))[0]
        return nearest, unmet & (shortfalls > MET)

    def obstacles(self, nearest: Floats, unmet: Bools) -> tuple[tuple[str, ...], list[str]]:
        """Return the targets that are in the way, and sentences on what is and is not met.

        An aim that could be met alone is named together with the limits that hold it back.
        """
        search, names = self.search, target_names(self.models)
        own = search.values(nearest[None])[0, self.owners]
        kept = self.conditions & ~unmet
        binding = kept & (np.minimum(own - self.low, self.high - own) < _BINDING)

        def spelled(among: Bools) -> str:
            chosen = np.flatnonzero(among).tolist()
            return " and ".join(f"{names[self.owners[i]]} {self.aims[i].wanted}" for i in chosen)

        in_the_way, sentences = unmet.copy(), []
        for i in np.flatnonzero(unmet).tolist():
            k, aim = self.owners[i], self.aims[i]
            least, most = search.low[k] + search.span[k] * self.reach(k)
            rivals = binding if binding.any() else kept
            if most < aim.low or least > aim.high:
                why = f": here it runs from {least:.5g} to {most:.5g}"
            elif rivals.any():
                why = f" with {spelled(rivals)}"
                in_the_way |= rivals
            else:
                why = ": it steps past that from one setting to the next"
            sentences.append(f"{names[k]} cannot be {aim.wanted}{why}.")
        keeping = f" with {spelled(kept)}" if kept.any() else ""
        sentences.append(f"This setting comes nearest{keeping}.")
        return tuple(dict.fromkeys(names[k] for k in self.owners[in_the_way])), sentences


def _edge(search: Search, setting: Floats) -> str:
    """Say what of the data's extent holds the setting, if anything does."""
    region, ends = search.region, []
    point = region.at(setting[None])[0]
    for j in region.free:
        axis, value = region.axes[j], point[j]
        near = _ON_EDGE * abs(axis.slope(value))
        is_at_end = np.abs(value - np.array(axis.seen)).min() <= near
        # Nothing lies beyond a share or a count of 0.
        is_none = abs(value) <= near and (axis.whole or j in search.limits.related)
        if is_at_end and not (is_none or axis.labels):
            ends.append(axis.name)
    if ends:
        return f", at an end of the range of {listed(ends)}"
    if search.stays and search.moving and search.room(setting[None])[0] < _ON_EDGE:
        return ", where no rows were near"
    return ""


def _check_aims(aims: Sequence[Aim], level: float) -> None:
    if not aims:
        raise InputError(
            "There is no aim. Give a model to maximize, minimize, hit or keep.", code="no-aim"
        )
    for aim in aims:
        aim.model.uncertainty.calibration.multiplier(level)
        if aim.kind == "maximize" and any(
            a.kind == "minimize" and a.model is aim.model for a in aims
        ):
            raise InputError(
                f"{aim.model.target!r} cannot be both highest and lowest. Keep one.",
                code="conflicting-options",
            )


def _as_reading(aims: Sequence[Aim], given: InputOptions, level: float) -> Answer | None:
    """Return the inverse prediction, if the request is one value to hit with one free input."""
    if [aim.kind for aim in aims] != ["hit"]:
        return None
    model = aims[0].model
    region = inverse_region(model, given.fix, given.within)
    free = [region.axes[j] for j in region.free]
    if len(free) != 1 or free[0].labels or any(given.whole.values()):
        return None
    return inverse_answer(model, region, aims[0].low, level)


def optimum(aims: Sequence[Aim], given: InputOptions, level: float = 0.9, seed: int = 0) -> Answer:
    """Return the best setting for the aims, within the region that the models' rows cover."""
    _check_aims(aims, level)
    limits = Limits.of([(aim.model.schema, aim.model.support) for aim in aims], given)
    if reading := _as_reading(aims, given, level):
        return reading
    with np.errstate(all="ignore"):
        problem = _Problem(aims, limits, seed)
        setting, unmet = problem.solved()
        feasible = not unmet.any()
        in_the_way, why = ((), []) if feasible else problem.obstacles(setting, unmet)
    search, region = problem.search, limits.region
    point = region.at(setting[None])[0]
    predictions, outside = predicted_at(region, problem.models, point, level)
    sentences, desirability = ["This is the best setting."], None
    if not feasible:
        sentences = ["The aims cannot be met.", *why]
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
    text, inputs = " ".join([*sentences, *limits.notes()]), region.shown(point.tolist())
    return Answer(
        inputs, feasible, outside, bool(edge), predictions, level, in_the_way, text, desirability
    )
