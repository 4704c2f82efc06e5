"""The rows of a fit or a contest: raw inputs, one target, and what must stay together."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.data.clusters import clusters_of
from basisfit.data.constraints import FREE, Constraints
from basisfit.data.design import LEVELS_PER_POINT, SMALL_STUDY, Design
from basisfit.data.fingerprint import UNKNOWN_TABLE, Fingerprint
from basisfit.data.schema import Schema
from basisfit.data.spec import FitSpec
from basisfit.messages import Note
from basisfit.plain import to_json

# With fewer distinct inputs than this, holding one out would test extrapolation, not fit.
FEWEST_BLOCKS = 10
_MOST_REPLICATES = 2_000_000
# A design seldom runs one setting more often; more copies than this are an artefact of the file.
_MOST_RUNS = 12
# A group may be averaged if its rows scatter by less than this share of each input's deviation.
_MAX_SCATTER_TO_AVERAGE = 0.05
# Weights keep this many binary digits, so that the rounding of a common factor changes no bit.
_WEIGHT_BITS = 36
_BY_ROW = ("x", "y", "weights", "points", "blocks", "lines", "time", "copies")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows in a canonical order, with exact copies merged.

    `weights` have a mean of 1. Each is the user's weight, an inverse variance, times the number of
    `copies` that were merged into the row. A weight of 1 here is a weight of `weight_unit` to the
    user. Copying the whole table changes none of these.

    `points` numbers the distinct inputs, and rises. Rows of one of `groups` may share an error;
    unless the `groups_are_given` by the user, they are clusters of near copies. Rows of one of
    `blocks` are never parted by a split. `lines` has each row's place in the file, from 1.
    """

    schema: Schema
    target: str
    x: Floats
    y: Floats
    weights: Floats
    points: Ints
    blocks: Ints
    lines: Ints
    time: Floats | None = None
    groups: Ints | None = None
    groups_are_given: bool = False
    may_average_groups: bool = True
    target_unit: str | None = None
    line_word: str = "row"
    notes: tuple[Note, ...] = ()
    copies: Floats | None = None
    weight_unit: float = 1.0
    constraints: Constraints = FREE
    spec: FitSpec = field(default_factory=FitSpec)
    fingerprint: Fingerprint = UNKNOWN_TABLE

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Ints | Bools) -> Self:
        """A subset, whose rows must stay in order."""
        weights = self.weights[rows]
        return replace(
            self,
            x=self.x[rows],
            y=self.y[rows],
            weights=weights / weights.mean() if len(weights) else weights,
            points=self.points[rows],
            blocks=self.blocks[rows],
            lines=self.lines[rows],
            time=None if self.time is None else self.time[rows],
            groups=None if self.groups is None else self.groups[rows],
            copies=None if self.copies is None else self.copies[rows],
            weight_unit=self.weight_unit * float(weights.mean()) if len(weights) else 1.0,
        )

    @property
    def counts(self) -> Floats:
        return np.ones(len(self)) if self.copies is None else self.copies

    @property
    def precisions(self) -> Floats:
        """Each row's inverse variance, up to a common factor: its weight without its copies."""
        return self.weights / self.counts

    @property
    def grouped(self) -> bool:
        return self.groups is not None

    @property
    def needs_folds(self) -> bool:
        """Whether leaving out one row at a time would flatter a model."""
        return self.grouped or self.time is not None

    @property
    def numeric(self) -> list[int]:
        """The columns of `x` that are in use and hold numbers or dates."""
        return [i for i, c in enumerate(self.schema.columns) if c.used and c.kind != "category"]

    @cached_property
    def design(self) -> Design:
        return Design.of({i: self.x[:, i] for i in self.numeric}, self.y)

    def condensed(self) -> Self:
        """One row for each group, its mean, if groups are near copies; else the rows as they are.

        Such rows share their error, which every method would otherwise learn as fine detail.
        """
        if self.groups is None or not self.may_average_groups:
            return self
        _, first, group = np.unique(self.groups, return_index=True, return_inverse=True)
        used = [i for i, column in enumerate(self.schema.columns) if column.used]
        values = np.column_stack([self.x[:, used], self.y])
        totals = np.bincount(group, self.weights)
        offsets = values - values[first][group]
        means = np.column_stack([np.bincount(group, self.weights * o) / totals for o in offsets.T])
        spreads = values[:, :-1].std(axis=0)
        limits = np.where(np.isin(used, self.numeric), _MAX_SCATTER_TO_AVERAGE * spreads, 0)
        scatter = (offsets - means[group])[:, :-1].std(axis=0)
        if len(first) == len(self) or not (scatter <= limits).all():
            return self
        x, means = self.x[first], values[first] + means
        x[:, used] = means[:, :-1]
        merged = assemble(
            self.schema,
            self.target,
            x,
            means[:, -1],
            totals / np.bincount(group),
            time=None if self.time is None else self.time[first],
            lines=self.lines[first],
            seek_clusters=False,
        )
        note = Note(
            "group-means",
            f"The rows of each group are near copies, so the fit is to {len(first):,} means.",
        )
        fields = {name: getattr(merged, name) for name in _BY_ROW}
        unit = self.weight_unit * merged.weight_unit
        return replace(self, **fields, groups=None, weight_unit=unit, notes=(*self.notes, note))

    @cached_property
    def sha256(self) -> str:
        digest = hashlib.sha256(to_json([self.schema, self.target, self.grouped, self.spec.robust]))
        for array in (self.x, self.y, self.weights, self.blocks, self.time):
            if array is not None:
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def mean_square(self, errors: Floats) -> float:
        return float(np.average(errors**2, weights=self.weights))


def _starts(keys: list[Floats], order: Ints) -> Bools:
    """Where a run of equal rows starts, in the given order. Missing equals missing."""
    starts = np.arange(len(order)) == 0
    for key in keys:
        ordered = np.nan_to_num(key[order], nan=np.inf)
        starts[1:] |= ordered[1:] != ordered[:-1]
    return starts


def _is_planned(inputs: list[Floats], points: Ints) -> bool:
    """Whether these are few runs, at combinations of a few levels of each input."""
    count = int(points[-1]) + 1
    return count <= SMALL_STUDY and all(
        len(np.unique(values)) <= LEVELS_PER_POINT * count for values in inputs
    )


def _are_replicates(copies: Ints, points: Ints, planned: bool) -> bool:
    """Whether exact copies of rows look like replicates that happened to read alike.

    They do when most rows share their inputs with a row of another target, and in a small study
    that is `planned` or has any such row. Copying the whole table still changes nothing.
    """
    if copies.sum() > _MOST_REPLICATES:
        return False
    repeated = np.bincount(points)[points] > 1
    if repeated.mean() > 0.5:
        return True
    is_small_study = planned or (repeated.any() and points[-1] < SMALL_STUDY / 2)
    return bool(is_small_study and copies.max() <= _MOST_RUNS)


def _relative(weights: Floats) -> Floats:
    """Return the weights over the largest, alike to the last bit for any common factor."""
    fractions, exponents = np.frexp(weights / weights.max())
    return np.ldexp(np.rint(np.ldexp(fractions, _WEIGHT_BITS)), exponents - _WEIGHT_BITS)


def _clusters(schema: Schema, x: Floats, points: Ints) -> Ints | None:
    """Return each row's cluster of near copies, unless these are the cells of a measured grid."""
    settings = np.flatnonzero(np.diff(points, prepend=-1))
    used = {i: column.kind for i, column in enumerate(schema.columns) if column.used}
    numeric = [i for i, kind in used.items() if kind != "category"]
    numbers = [x[settings, i] for i in numeric]
    labels = [x[settings, i] for i in used if i not in numeric]
    clusters = clusters_of(numbers, labels)
    if clusters is None or Design.of({i: x[:, i] for i in numeric}).is_grid:
        return None
    return clusters[points]


def _blocks(points: Ints, groups: Ints | None, only_categories: bool, planned: bool) -> Ints:
    if groups is None:
        # Nothing lies between the cells of replicated categories, so new rows fall in known ones.
        cells = only_categories and len(points) >= 2 * (points[-1] + 1)
        if points[-1] + 1 < FEWEST_BLOCKS or cells:
            return np.arange(len(points))
        # Without any of its centre runs, a response-surface design cannot show curvature.
        counts = np.bincount(points)
        centre = planned & (counts > 2 * np.median(counts))[points]
        return np.cumsum((np.diff(points, prepend=-1) > 0) | centre) - 1
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = int(groups.max()) + 1
    size = count + int(points[-1]) + 1
    links = coo_array((np.ones(len(points)), (groups, count + points)), shape=(size, size))
    joined = connected_components(links, directed=False)[1][groups]
    # Where all groups share their inputs, as in a designed experiment, groups alone decide.
    largest = max(len(points) / 5, int(np.bincount(groups).max()))
    return joined if np.bincount(joined).max() <= largest else groups


def assemble(
    schema: Schema,
    target: str,
    x: Floats,
    y: Floats,
    weights: Floats | None = None,
    *,
    groups: Floats | None = None,
    time: Floats | None = None,
    lines: Ints | None = None,
    seek_clusters: bool = True,
) -> Dataset:
    """Sort and merge rows, so that neither their order nor copies of them change a fit."""
    relative = None if weights is None else _relative(weights)
    inputs = [x[:, i] for i, column in enumerate(schema.columns) if column.used]
    others = [key for key in (y, groups, time, relative) if key is not None]
    order = np.argsort((inputs or others)[0], kind="stable")
    if not _starts((inputs or others)[:1], order).all():
        order = np.lexsort((inputs + others)[::-1])
    new_point = _starts(inputs, order)
    firsts = np.flatnonzero(new_point | _starts(others, order))
    points = np.cumsum(new_point)[firsts] - 1
    planned = _is_planned(inputs, points)

    copies = np.diff(firsts, append=len(y))
    copies //= np.gcd.reduce(copies)
    if _are_replicates(copies, points, planned):
        place_among_copies = np.arange(copies.sum()) - np.repeat(np.cumsum(copies) - copies, copies)
        firsts = np.repeat(firsts, copies) + place_among_copies
        points = np.repeat(points, copies)
        copies = np.ones(len(firsts), int)
    kept = order[firsts]
    merged = copies * (1.0 if relative is None else relative[kept])
    largest_weight = 1.0 if weights is None else float(weights.max())

    x = x[kept]
    members: Ints | None = None
    if groups is not None:
        members = np.unique(groups[kept], return_inverse=True)[1]
    elif seek_clusters:
        members = _clusters(schema, x, points)
    return Dataset(
        schema,
        target,
        x,
        y[kept],
        merged / merged.mean(),
        points,
        _blocks(points, members, set(schema.kinds.values()) == {"category"}, planned),
        kept + 1 if lines is None else lines[kept],
        None if time is None else time[kept],
        groups=members,
        groups_are_given=groups is not None,
        copies=None if (copies == 1).all() else copies.astype(float),
        weight_unit=largest_weight * float(merged.mean()),
    )
