"""The rows of a fit or a contest: raw inputs, one target, and what must stay together."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.data.blocks import blocks_of_groups, blocks_of_points, clusters_of_rows
from basisfit.data.constraints import FREE, Constraints
from basisfit.data.design import Design
from basisfit.data.fingerprint import UNKNOWN_TABLE, Fingerprint
from basisfit.data.likelihood import CONSTANT, AnyLikelihood
from basisfit.data.merging import merge_rows, relative_weights
from basisfit.data.run_order import RunOrder
from basisfit.data.schema import Schema
from basisfit.data.spec import FitSpec
from basisfit.messages import Note
from basisfit.numerics.censoring import censored_errors
from basisfit.plain import to_json

# A group may be averaged if its rows scatter by less than this share of each input's deviation.
_MAX_SCATTER_TO_AVERAGE = 0.05
# The fields that have an entry for each row, apart from the groups.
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

    The `likelihood` is the kind of noise that a fit assumes. If the dataset `has_sigma`, the user's
    weights are exactly one over each variance. For binomial noise they are the trials, and `y` is
    the share of successes. `censoring` is -1 where the true target is below `y`, and 1 where it is
    above. `input_sigmas` has the known deviation of each entry of `x`.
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
    likelihood: AnyLikelihood = CONSTANT
    has_sigma: bool = False
    censoring: Ints | None = None
    input_sigmas: Floats | None = None
    constraints: Constraints = FREE
    spec: FitSpec = field(default_factory=FitSpec)
    fingerprint: Fingerprint = UNKNOWN_TABLE
    run_order: RunOrder | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Ints | Bools) -> Self:
        """Return a subset, whose rows must stay in order."""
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
            censoring=None if self.censoring is None else _if_any(self.censoring[rows]),
            input_sigmas=None if self.input_sigmas is None else self.input_sigmas[rows],
            weight_unit=self.weight_unit * float(weights.mean()) if len(weights) else 1.0,
        )

    @property
    def counts(self) -> Floats:
        """The number of copies that each row stands for."""
        return np.ones(len(self)) if self.copies is None else self.copies

    @property
    def precisions(self) -> Floats:
        """Each row's inverse variance, up to a common factor: its weight without its copies."""
        return self.weights / self.counts

    @property
    def reported_weight_unit(self) -> float:
        """The `weight_unit` for statistics. One that a fit estimated would hide the noise."""
        is_estimated = self.input_sigmas is not None and not self.has_sigma
        return 1.0 if is_estimated else self.weight_unit

    @property
    def is_least_squares(self) -> bool:
        """Whether weighted least squares gives the greatest likelihood."""
        is_exact = self.censoring is None and self.input_sigmas is None
        return is_exact and self.likelihood.kind == "constant"

    @property
    def is_scale_known(self) -> bool:
        """Whether the size of the noise is known without the residuals."""
        return self.has_sigma or self.likelihood.is_for_counts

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

    def as_least_squares(self) -> Self:
        """Return the rows with constant noise of unknown size. Censored ones are at the limit."""
        return replace(
            self, likelihood=CONSTANT, has_sigma=False, censoring=None, input_sigmas=None
        )

    def condensed(self) -> Self:
        """Return one row for each group, its mean, if groups are near copies; or else all rows.

        Such rows share their error, which every method would otherwise learn as fine detail.
        """
        if self.groups is None or not self.may_average_groups:
            return self
        if self.is_scale_known or not self.is_least_squares:
            return self
        _, first, group = np.unique(self.groups, return_index=True, return_inverse=True)
        used = [i for i, column in enumerate(self.schema.columns) if column.used]
        values = np.column_stack([self.x[:, used], self.y])
        totals = np.bincount(group, self.weights)
        # Measured from a group's first row, a column that is constant in it stays exact.
        offsets = values - values[first][group]
        mean_offsets = np.column_stack(
            [np.bincount(group, self.weights * column) / totals for column in offsets.T]
        )
        spreads = values[:, :-1].std(axis=0)
        limits = np.where(np.isin(used, self.numeric), _MAX_SCATTER_TO_AVERAGE * spreads, 0)
        scatter = (offsets - mean_offsets[group])[:, :-1].std(axis=0)
        if len(first) == len(self) or not (scatter <= limits).all():
            return self
        means = values[first] + mean_offsets
        x = self.x[first]
        x[:, used] = means[:, :-1]
        merged = assemble(
            self.schema,
            self.target,
            x=x,
            y=means[:, -1],
            weights=totals / np.bincount(group),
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
        """A digest of the rows and their roles, which ignores their order in the file."""
        digest = hashlib.sha256(to_json([self.schema, self.target, self.grouped, self.spec.robust]))
        if self.is_scale_known or not self.is_least_squares:
            digest.update(to_json([self.likelihood, self.has_sigma]))
        arrays = self.x, self.y, self.weights, self.blocks, self.time
        for array in (*arrays, self.censoring, self.input_sigmas):
            if array is not None:
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def errors_of(self, predicted: Floats) -> Floats:
        """Return predicted less measured. A censored row has none where its limit is respected."""
        return censored_errors(predicted - self.y, self.censoring)

    def mean_square(self, errors: Floats) -> float:
        """Return the weighted mean square of one error for each row."""
        return float(np.average(errors**2, weights=self.weights))


def _if_any(censoring: Ints) -> Ints | None:
    return censoring if censoring.any() else None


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
    censoring: Ints | None = None,
    input_sigmas: Floats | None = None,
    seek_clusters: bool = True,
    keep_copies: bool = False,
) -> Dataset:
    """Return a dataset of these rows, sorted and merged, with their groups and blocks."""
    relative = None if weights is None else relative_weights(weights)
    inputs = [x[:, i] for i, column in enumerate(schema.columns) if column.used]
    others = [key for key in (y, groups, time, relative) if key is not None]
    if censoring is not None:
        others.append(censoring.astype(float))
    if input_sigmas is not None:
        others += list(input_sigmas.T)
    rows = merge_rows(inputs, others, keep_copies=keep_copies)
    kept = rows.positions
    x = x[kept]
    merged_weights = rows.copies * (1.0 if relative is None else relative[kept])
    largest_weight = 1.0 if weights is None else float(weights.max())

    group_codes: Ints | None = None
    if groups is not None:
        _, group_codes = np.unique(groups[kept], return_inverse=True)
    elif seek_clusters:
        group_codes = clusters_of_rows(schema, x, rows.points)
    if group_codes is None:
        only_categories = set(schema.kinds.values()) == {"category"}
        blocks = blocks_of_points(
            rows.points, only_categories=only_categories, planned=rows.planned
        )
    else:
        blocks = blocks_of_groups(rows.points, group_codes)
    return Dataset(
        schema=schema,
        target=target,
        x=x,
        y=y[kept],
        weights=merged_weights / merged_weights.mean(),
        points=rows.points,
        blocks=blocks,
        lines=kept + 1 if lines is None else lines[kept],
        time=None if time is None else time[kept],
        groups=group_codes,
        groups_are_given=groups is not None,
        copies=None if (rows.copies == 1).all() else rows.copies.astype(float),
        weight_unit=largest_weight * float(merged_weights.mean()),
        censoring=None if censoring is None else censoring[kept],
        input_sigmas=None if input_sigmas is None else input_sigmas[kept],
    )
