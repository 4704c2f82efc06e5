"""The rows of a fit or a contest: raw inputs, one target, and what must stay together."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.data.schema import Schema
from basisfit.plain import to_json

# With fewer distinct inputs than this, holding one out would test extrapolation, not fit.
FEWEST_BLOCKS = 10
_MOST_REPLICATES = 2_000_000


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows in a canonical order, with exact copies merged into weights of mean 1.

    `points` numbers the distinct inputs, and rises. Rows of one `blocks` number are never parted
    by a split. `grouped` says that blocks come from the user's groups. `lines` counts from 1.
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
    grouped: bool = False
    robust: bool = False
    target_unit: str | None = None
    line_word: str = "row"
    notes: tuple[str, ...] = ()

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
        )

    @property
    def needs_folds(self) -> bool:
        """Whether leaving out one row at a time would flatter a model."""
        return self.grouped or self.time is not None

    @cached_property
    def sha256(self) -> str:
        digest = hashlib.sha256(to_json([self.schema, self.target, self.grouped, self.robust]))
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


def _replicates(weights: Floats, points: Ints) -> Ints | None:
    """How often each merged row really occurred, if copies look like replicates of coarse data.

    They do when most rows share their inputs with a row of another target: equal rows then
    arise by chance, and each is evidence. Copying the whole table still changes nothing.
    """
    if np.mean(np.bincount(points)[points] > 1) <= 0.5:
        return None
    for counts in (weights, weights / weights.min()):
        whole = np.rint(counts)
        if counts.sum() <= _MOST_REPLICATES and np.allclose(counts, whole, rtol=1e-9, atol=0):
            return whole.astype(np.intp) // np.gcd.reduce(whole.astype(np.intp))
    return None


def _blocks(points: Ints, groups: Ints | None, only_categories: bool) -> Ints:
    if groups is None:
        # Nothing lies between the cells of replicated categories, so new rows fall in known ones.
        cells = only_categories and len(points) >= 2 * (points[-1] + 1)
        return points if points[-1] + 1 >= FEWEST_BLOCKS and not cells else np.arange(len(points))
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
) -> Dataset:
    """Sort and merge rows, so that neither their order nor copies of them change a fit."""
    inputs = [x[:, i] for i, column in enumerate(schema.columns) if column.used]
    others = [key for key in (y, groups, time) if key is not None]
    order = np.argsort((inputs or others)[0], kind="stable")
    if not _starts((inputs or others)[:1], order).all():
        order = np.lexsort((inputs + others)[::-1])
    new_point = _starts(inputs, order)
    firsts = np.flatnonzero(new_point | _starts(others, order))
    merged = np.add.reduceat((np.ones(len(y)) if weights is None else weights)[order], firsts)
    kept, points = order[firsts], np.cumsum(new_point)[firsts] - 1
    counts = _replicates(merged, points)
    if counts is not None:
        kept, points = np.repeat(kept, counts), np.repeat(points, counts)
        merged = np.ones(len(kept))
    merged = merged / merged.max()
    members = None if groups is None else np.unique(groups[kept], return_inverse=True)[1]
    return Dataset(
        schema,
        target,
        x[kept],
        y[kept],
        merged / merged.mean(),
        points,
        _blocks(points, members, set(schema.kinds.values()) == {"category"}),
        kept + 1 if lines is None else lines[kept],
        None if time is None else time[kept],
        grouped=groups is not None,
    )
