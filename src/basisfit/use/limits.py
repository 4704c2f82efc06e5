"""What `optimize` and `suggest` keep to: ranges, whole numbers, relations and conditions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from msgspec.structs import replace as changed

from basisfit.arrays import Bools, Floats
from basisfit.data.schema import Schema
from basisfit.errors import InputError
from basisfit.messages import Note, Option
from basisfit.model.relations import Relation, onto
from basisfit.model.support import Support
from basisfit.tables.naming import find_name, split_names
from basisfit.use.conditions import Condition, conditions_of
from basisfit.use.projection import projected
from basisfit.use.region import Axis, Region, axes_of

# A relation counts as kept when it is missed by this share of its tolerance.
_KEPT = 1e-6


@dataclass(frozen=True)
class InputOptions:
    """What the user says of some inputs, by name: a value, a range, or whether it is a count.

    `subject_to` has the texts of conditions between inputs.
    """

    fix: Mapping[str, Any] = field(default_factory=dict)
    within: Mapping[str, Any] = field(default_factory=dict)
    whole: Mapping[str, bool] = field(default_factory=dict)
    subject_to: tuple[str, ...] = ()


def _counted(axis: Axis, whole: bool) -> Axis:
    """Return the axis as one of whole numbers, or as a continuous one."""
    if axis.labels:
        raise InputError(
            f"{axis.name!r} is a category. Only numbers are whole or continuous.", code="bad-option"
        )
    if not whole:
        return replace(axis, whole=False)
    low, high = math.ceil(axis.low), math.floor(axis.high)
    if low > high:
        raise InputError(
            f"The rows of {axis.name!r} span no whole number. Leave it continuous.",
            code="bad-option",
        )
    return replace(axis, low=low, high=high, whole=True)


def _axes(supports: Sequence[tuple[Schema, Support]], given: InputOptions) -> list[Axis]:
    """Return the axes of every support, with whole values for the counts."""
    axes: list[Axis] = []
    whole: dict[str, bool] = {}
    for schema, support in supports:
        axes += axes_of(schema, support.bounds)
        whole |= {schema.names[each.column]: True for each in support.bounds if each.is_count}
    names = list(dict.fromkeys(axis.name for axis in axes))
    for listed, is_whole in given.whole.items():
        for name in split_names([str(listed)], names):
            whole[names[find_name(name, names)]] = is_whole
    return [_counted(axis, whole[axis.name]) if axis.name in whole else axis for axis in axes]


@dataclass(frozen=True)
class Limits:
    """A region, the relations in which some of its free axes take part, and the user's conditions.

    The relations come from the rows, and their columns are positions among the axes.
    """

    region: Region
    relations: tuple[Relation, ...] = ()
    conditions: tuple[Condition, ...] = ()

    @classmethod
    def of(cls, supports: Sequence[tuple[Schema, Support]], given: InputOptions) -> Self:
        """Return the limits that some models' supports and the user's options set together."""
        region = Region.of(_axes(supports, given), given.fix, given.within)
        conditions = conditions_of(given.subject_to, region)
        return replace(cls.within(region, supports), conditions=conditions)

    @classmethod
    def within(cls, region: Region, supports: Sequence[tuple[Schema, Support]]) -> Self:
        """Return a region with those relations of the supports that bear on its free axes."""
        relations: dict[frozenset[int], Relation] = {}
        for schema, support in supports:
            places = dict(region.places(schema))
            for relation in support.relations:
                columns = tuple(places[i] for i in relation.columns)
                if any(j in region.free for j in columns):
                    relations.setdefault(frozenset(columns), changed(relation, columns=columns))
        return cls(region, tuple(relations.values()))

    @property
    def moving(self) -> list[int]:
        """The axes that can take any value in a range."""
        return [j for j in self.region.free if not self.region.axes[j].whole]

    @property
    def is_moving(self) -> Bools:
        """For each axis, whether it is among those `moving`."""
        return np.isin(range(len(self.region.axes)), self.moving)

    @property
    def related(self) -> set[int]:
        """The axes that take part in a relation."""
        return {j for relation in self.relations for j in relation.columns}

    @property
    def equations(self) -> str:
        """The relations in words, such as "a + b + c = 1"."""
        names = [axis.name for axis in self.region.axes]
        return " and ".join(relation.text(names) for relation in self.relations)

    def misses(self, settings: Floats) -> Floats:
        """Return how far each setting misses each relation, in units of its tolerance."""
        points = self.region.at(settings)
        misses = [relation.miss(points) for relation in self.relations]
        return np.reshape(misses, (len(misses), len(points))).T

    def restored(self, points: Floats, movable: Bools) -> Floats:
        """Return the points with their `movable` values shifted so that the relations hold."""
        low, high = np.array([(axis.low, axis.high) for axis in self.region.axes]).T
        least, most = np.where(movable, low, points), np.where(movable, high, points)
        return onto(self.relations, points, least, most)

    def gaps(self, settings: Floats) -> Floats:
        """Return the `misses`, and then the gap of each condition, as (settings, all of them)."""
        points = self.region.at(settings)
        gaps = [condition.gap(points) for condition in self.conditions]
        return np.column_stack([self.misses(settings), *gaps])

    @property
    def is_equation(self) -> Bools:
        """For each of the `gaps`, whether it must be 0. The others must be at least 0."""
        kinds = ["equal"] * len(self.relations) + [each.kind for each in self.conditions]
        return np.array([kind == "equal" for kind in kinds], bool)

    def meets_conditions(self, points: Floats) -> Bools:
        """Tell which points meet all of the user's conditions."""
        met = np.ones(len(points), bool)
        for condition in self.conditions:
            met &= condition.holds(points)
        return met

    def nearest(self, settings: Floats) -> Floats:
        """Return the settings, moved to keep relations and conditions as far as ranges allow."""
        if self.relations:
            settings = self.region.shares(self.restored(self.region.at(settings), self.is_moving))
        if self.conditions:
            settings = settings.clip(0, 1)
            unmet = ~self.meets_conditions(self.region.at(settings))
            settings[unmet] = projected(settings[unmet], self.gaps, self.is_equation, self.moving)
        return settings

    def slack(self, drawn: Floats) -> Floats:
        """Return how far each relation may be missed, given many settings from `nearest`.

        That is next to nothing, unless rounded fixed values or whole numbers leave no exact way.
        """
        drawn = drawn[self.meets_conditions(self.region.at(drawn))]
        if not len(drawn):
            raise InputError(
                "The conditions leave too little room to search in. Loosen ",
                Option("subject_to"),
                ", or narrow the ranges to the part that meets them.",
                code="empty-region",
            )
        misses = np.abs(self.misses(drawn))
        closest = misses[np.argmin(misses.max(axis=1, initial=0))]
        if (closest > 1).any():
            raise InputError(
                f"Every row has {self.equations}, and no setting in these ranges does. Change ",
                Option("fix"),
                " or ",
                Option("within"),
                ".",
                code="relation-not-met",
            )
        can_move = [any(j in self.moving for j in each.columns) for each in self.relations]
        return np.where(can_move, closest + _KEPT, 1.0)

    def keeps(self, settings: Floats, slack: Floats) -> Bools:
        """Tell which settings keep every relation and every condition."""
        kept = (np.abs(self.misses(settings)) <= slack).all(axis=1)
        return np.asarray(kept & self.meets_conditions(self.region.at(settings)))

    def notes(self) -> list[Note]:
        """Return a note on each kind of limit that the user did not ask for."""
        notes = []
        if self.relations:
            notes.append(Note("kept-relation", f"Settings keep {self.equations}, as the rows do."))
        free = [self.region.axes[j] for j in self.region.free]
        counts = [repr(axis.name) for axis in free if axis.whole and axis.column.kind == "number"]
        if counts:
            text = (
                f"Settings keep to whole numbers of {', '.join(counts)}. To allow fractions, use "
            )
            notes.append(Note("whole-numbers", text, Option("continuous"), "."))
        return notes
