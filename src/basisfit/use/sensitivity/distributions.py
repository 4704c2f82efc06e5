"""The distribution of each input, and raw rows that are drawn from them all."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from basisfit.arrays import Bools, Floats
from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.model.model import ModelRecord
from basisfit.tables.naming import find_name
from basisfit.use.limits import InputOptions, Limits
from basisfit.use.region import Axis, Region

# A normal input stays within so many deviations of its mean. Two draws in a billion would not.
_NORMAL_REACH = 6


@dataclass(frozen=True)
class Normal:
    """A normal distribution."""

    mean: float
    sd: float

    @classmethod
    def of(cls, name: str, given: Any) -> Self:
        """Return the distribution of a pair or a text "mean:sd". The sd may be like "2%"."""
        try:
            first, second = given.split(":") if isinstance(given, str) else given
            mean = float(first)
            if isinstance(second, str) and second.strip().endswith("%"):
                sd = abs(mean) * float(second.strip().removesuffix("%")) / 100
            else:
                sd = float(second)
        except (TypeError, ValueError):
            mean = sd = math.nan
        if not (math.isfinite(abs(mean) + _NORMAL_REACH * sd) and sd >= 0):
            raise InputError(
                f"The distribution of {name!r} is {given!r}. Give its mean and a standard "
                "deviation of 0 or more, like ",
                Option("normal", {name: (150, 2)}),
                ".",
                code="bad-distribution",
            )
        return cls(mean, sd)

    def spanned(self, axis: Axis) -> Axis:
        """Return an axis that holds every draw."""
        if axis.column.kind != "number" or axis.labels:
            raise InputError(
                f"{axis.name!r} is a {axis.column.kind}, and only a number can be normal. Hold it "
                "with ",
                Option("fix"),
                ", or leave it to vary as in the rows.",
                code="bad-distribution",
            )
        reach = _NORMAL_REACH * self.sd
        low = self.mean - reach
        high = self.mean + reach
        return replace(axis, low=low, high=high, whole=False, by_ratios=False)


def _number_text(axis: Axis, value: float) -> str:
    shown = axis.shown(value)
    return shown if isinstance(shown, str) else f"{shown:.6g}"


@dataclass(frozen=True, eq=False)
class Inputs:
    """A model's inputs. Those that are not `normal` are even along their axes.

    `stated` has the positions of those on which the user said anything.
    """

    model: ModelRecord
    limits: Limits
    normal: Mapping[int, Normal]
    stated: frozenset[int]

    @classmethod
    def of(cls, model: ModelRecord, given: InputOptions, normal: Mapping[str, Any]) -> Self:
        """Return the inputs as the user describes them, and otherwise as the rows span them."""
        supports = [(model.schema, model.support)]
        axes = list(Limits.of(supports, given).region.axes)
        names = [axis.name for axis in axes]
        stated = {find_name(str(name), names) for name in (*given.fix, *given.within)}
        for j in stated:
            axes[j] = replace(axes[j], by_ratios=False)
        distributions = {}
        for name, value in normal.items():
            j = find_name(str(name), names)
            if j in stated:
                raise InputError(
                    f"{names[j]!r} is given twice. Make it normal, fix it or give its range.",
                    code="conflicting-options",
                )
            stated.add(j)
            distributions[j] = Normal.of(names[j], value)
            axes[j] = distributions[j].spanned(axes[j])
        limits = Limits.within(Region(tuple(axes)), supports)
        inputs = cls(model, limits, distributions, frozenset(stated))
        inputs._check_relations()
        return inputs

    @property
    def region(self) -> Region:
        return self.limits.region

    @property
    def _is_unstated(self) -> Bools:
        """For each input, whether it is continuous and left to span the rows."""
        return self.limits.is_moving & ~np.isin(range(len(self.region.axes)), list(self.stated))

    @cached_property
    def balancing(self) -> list[int]:
        """The positions of inputs that a relation decides, as the solvent makes up a blend."""
        unstated = [
            [j for j in relation.columns if self._is_unstated[j]]
            for relation in self.limits.relations
        ]
        return sorted({own[0] for own in unstated if len(own) == 1})

    @property
    def varying(self) -> list[int]:
        """The positions of the inputs that are drawn."""
        return [j for j in self.region.free if j not in self.balancing]

    def _check_relations(self) -> None:
        """Refuse means and fixed values that break a relation, which the draws would restore."""
        middle = self._points(np.full((1, len(self.varying)), 0.5))
        can_move = self.limits.is_moving
        can_move[list(self.normal)] = False
        rows = self.region.rows(self.model.schema, self.limits.restored(middle, can_move))
        for relation in self.model.support.relations:
            if relation.broken(rows).item():
                raise InputError(
                    f"Every row has {relation.text(self.model.schema.names)}, and these means, "
                    "values and ranges do not. Change them so that they do.",
                    code="relation-not-met",
                )

    def _points(self, quantiles: Floats) -> Floats:
        shares = np.zeros((len(quantiles), len(self.region.axes)))
        shares[:, self.varying] = quantiles
        points = self.region.at(shares)
        for j, normal in self.normal.items():
            deviations = ndtri(shares[:, j]).clip(-_NORMAL_REACH, _NORMAL_REACH)
            points[:, j] = normal.mean + normal.sd * deviations
        return points

    def rows(self, quantiles: Floats) -> Floats:
        """Return raw rows from a quantile of each varying input, moved onto any relations."""
        points = self._points(quantiles)
        if self.limits.relations:
            # What the user stated gives way only where the other inputs cannot make up the rest.
            points = self.limits.restored(points, self._is_unstated)
            points = self.limits.restored(points, self.limits.is_moving)
        return self.region.rows(self.model.schema, points)

    def description(self, position: int) -> str:
        """Return the distribution of a varying input in a few words."""
        axis = self.region.axes[position]
        if normal := self.normal.get(position):
            return f"normal, {normal.mean:.6g} with sd {normal.sd:.4g}"
        if axis.labels:
            return f"any of {len(axis.labels)} categories"
        shape = "log-uniform" if axis.is_logarithmic else "uniform"
        ends = f"{_number_text(axis, axis.low)} to {_number_text(axis, axis.high)}"
        return f"{'whole numbers' if axis.whole else shape}, {ends}"
