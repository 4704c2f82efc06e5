"""Several aims as one constrained search.

Values to hit and limits to keep are its conditions. Objectives, which are to be high or low, are
combined by Derringer and Suich's desirability.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.use.aims import Aim
from basisfit.use.answers import target_names
from basisfit.use.limits import Limits
from basisfit.use.search import MET, STARTS, OfValues, Search

_SIGNS = {"maximize": 1, "minimize": -1}
# The extremes of one model only scale its desirability, so they get fewer starts than an answer.
_STARTS_FOR_EXTREMES = 3
# A limit that is this near, as a share of its model's range, is what stops a search.
_BINDING = 1e-4
# A desirability is at least this, so that it has a logarithm.
_LEAST_DESIRABILITY = 1e-12
# A margin counts as at least this, so that its exponential does not overflow.
_LEAST_MARGIN = -50


class TradeOff:
    """Aims in terms of a search's scaled values, which are (settings, models).

    `owners` has the position of each aim's model, and `objectives` that of each objective's.
    A mask such as `hits`, `conditions` or `among` has an entry for each aim.
    """

    def __init__(self, aims: Sequence[Aim], limits: Limits, seed: int) -> None:
        self.aims = aims
        self.models = list(dict.fromkeys(aim.model for aim in aims))
        self.search = Search(limits, self.models, seed)
        self.owners = np.array([self.models.index(aim.model) for aim in aims])
        ends = np.array([(aim.low, aim.high) for aim in aims]).T
        self.low, self.high = (ends - self.search.low[self.owners]) / self.search.span[self.owners]
        self.hits = np.array([aim.kind == "hit" for aim in aims])
        self.conditions = np.array([aim.kind in ("hit", "keep") for aim in aims])
        self.objectives = self.owners[~self.conditions]
        self.signs = np.array([_SIGNS[aim.kind] for aim in aims if aim.kind in _SIGNS])
        # A single objective needs no desirability, and so no scale.
        scaled = self.objectives if len(self.objectives) > 1 else ()
        self._objective_extremes = np.array([self._extremes(model) for model in scaled])

    def solved(self) -> tuple[Floats, Bools]:
        """Return the best setting, and the aims that it leaves unmet.

        If not all can be met, each limit and then each value to hit is taken in its turn, and
        kept if those before it allow. The setting then comes as near as it can to the rest.
        """
        best = self._least(self._cost, self.conditions)
        if best is None:
            best = self._meeting(self.conditions)
        if best is not None:
            return best, np.zeros_like(self.conditions)
        kept = np.zeros_like(self.conditions)
        starts = []
        for i in sorted(np.flatnonzero(self.conditions), key=lambda i: self.hits[i]):
            one_more = kept.copy()
            one_more[i] = True
            found = self._meeting(one_more)
            if found is not None:
                kept = one_more
                starts = [found]
        unmet = self.conditions & ~kept
        nearest = self._nearest(unmet, kept, starts)
        shortfalls = self._shortfalls(self.search.values(nearest[None]))[0]
        return nearest, unmet & (shortfalls > MET)

    def desirability(self, setting: Floats) -> float:
        """Return the geometric mean of the objectives' desirabilities at one setting."""
        logarithm = self._log_desirability(self.search.values(setting[None]))[0]
        return min(float(np.exp(logarithm)), 1.0)

    def obstacles(self, nearest: Floats, unmet: Bools) -> tuple[tuple[str, ...], list[str]]:
        """Return the targets that are in the way, and sentences on what is and is not met.

        An aim that could be met alone is named together with the limits that hold it back.
        """
        search = self.search
        names = target_names(self.models)
        values = search.values(nearest[None])[0, self.owners]
        kept = self.conditions & ~unmet
        binding = kept & (np.minimum(values - self.low, self.high - values) < _BINDING)
        rivals = binding if binding.any() else kept

        def in_words(among: Bools) -> str:
            chosen = np.flatnonzero(among).tolist()
            return " and ".join(f"{names[self.owners[i]]} {self.aims[i].wanted}" for i in chosen)

        in_the_way = unmet.copy()
        sentences = []
        for i in np.flatnonzero(unmet).tolist():
            aim, model = self.aims[i], self.owners[i]
            least, most = search.low[model] + search.span[model] * self._extremes(model)
            if most < aim.low or least > aim.high:
                why = f": here it runs from {least:.5g} to {most:.5g}"
            elif rivals.any():
                why = f" with {in_words(rivals)}"
                in_the_way |= rivals
            else:
                why = ": it steps past that from one setting to the next"
            sentences.append(f"{names[model]} cannot be {aim.wanted}{why}.")
        keeping = f" with {in_words(kept)}" if kept.any() else ""
        sentences.append(f"This setting comes nearest{keeping}.")
        targets = dict.fromkeys(names[model] for model in self.owners[in_the_way])
        return tuple(targets), sentences

    def _extremes(self, model: int) -> Floats:
        """Return the least and the most of one model's values, or NaN if it has none."""

        def value_at_least(cost: OfValues) -> float:
            setting = self.search.least(cost, starts=_STARTS_FOR_EXTREMES)
            return np.nan if setting is None else self.search.values(setting[None])[0, model]

        least = value_at_least(lambda values: values[:, model])
        most = value_at_least(lambda values: -values[:, model])
        return np.array([least, most])

    def _misses(self, values: Floats, among: Bools) -> Floats:
        """Return how far the values are from those to hit, for the aims `among`."""
        return (values[:, self.owners] - self.low)[:, self.hits & among]

    def _margins(self, values: Floats, among: Bools) -> Floats:
        """Return how far the values are within each limit to keep, for the aims `among`."""
        by_aim = values[:, self.owners]
        both_sides = np.hstack([by_aim - self.low, self.high - by_aim])
        has_limit = np.isfinite(np.concatenate([self.low, self.high]))
        return both_sides[:, has_limit & np.tile(among & ~self.hits, 2)]

    def _shortfalls(self, values: Floats) -> Floats:
        """Return how far the values are beyond the ends of each aim."""
        by_aim = values[:, self.owners]
        return np.abs(by_aim - by_aim.clip(self.low, self.high))

    def _log_desirability(self, values: Floats) -> Floats:
        """Return the mean log desirability. Each runs from 0 at its worst to 1 at its best."""
        least, most = self._objective_extremes.T
        shares = (values[:, self.objectives] - least) / np.maximum(most - least, MET)
        shares = np.where(self.signs > 0, shares, 1 - shares)
        # An objective that is the same everywhere is as good as it can be.
        shares = np.where(most - least < MET, 1, shares)
        return np.log(shares.clip(_LEAST_DESIRABILITY)).mean(axis=1)

    def _cost(self, values: Floats) -> Floats:
        if len(self.objectives) > 1:
            return -self._log_desirability(values)
        if len(self.objectives) == 1:
            return -values[:, self.objectives] @ self.signs
        # Without an objective, the best setting is the one that is safest within its limits.
        return np.exp(-self._margins(values, self.conditions).clip(_LEAST_MARGIN)).sum(axis=1)

    def _least(
        self, cost: OfValues, among: Bools, starts: int = STARTS, also: Sequence[Floats] = ()
    ) -> Floats | None:
        """Return the setting of least cost that meets the aims `among`, if one was found."""
        return self.search.least(
            cost,
            zero=partial(self._misses, among=among),
            positive=partial(self._margins, among=among),
            starts=starts,
            also=also,
        )

    def _nearest(self, wanted: Bools, kept: Bools, also: Sequence[Floats] = ()) -> Floats:
        """Return the setting that comes nearest to the `wanted` aims, and meets those `kept`."""

        def cost(values: Floats) -> Floats:
            return (self._shortfalls(values)[:, wanted] ** 2).sum(axis=1)

        nearest = self._least(cost, kept, also=also)
        if nearest is None:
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
        nearest = self._nearest(among, kept=np.zeros_like(among))
        return self._least(self._cost, among, starts=0, also=[nearest])
