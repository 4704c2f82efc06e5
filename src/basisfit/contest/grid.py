"""Where a report looks at a split: some of its test rows, a grid, and a line for kernels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.contest.records import Axis, Numbers, SharedPlotData
from basisfit.data.dataset import Dataset
from basisfit.data.prepared import Prepared
from basisfit.seeds import generator

Truth = Callable[[Floats], Floats]

_ROWS_DRAWN = 400
_STEPS = {1: 240, 2: 48}
_KERNEL_STEPS = 81


def numbers(values: Floats) -> Numbers:
    """For drawing: rounded far below a pixel, and None where not finite."""
    finite = values[np.isfinite(values)]
    # The middle half sets the precision, so that a few wild values do not round away the rest.
    ends = np.quantile(finite if len(finite) else [0], [0, 0.25, 0.75, 1])
    reach = ends[2] - ends[1] or ends[3] - ends[0] or abs(ends[0]) or 1
    digits = 5 - int(np.floor(np.log10(reach)))
    return tuple(round(v, digits) if np.isfinite(v) else None for v in values.tolist())


@dataclass(frozen=True, eq=False)
class Grid:
    train: Dataset
    test: Dataset
    prepared: Prepared
    truth: Truth | None

    @cached_property
    def drawn(self) -> Ints:
        """The test rows that a report shows."""
        return np.sort(generator("drawn").permutation(len(self.test))[:_ROWS_DRAWN])

    @cached_property
    def _numeric(self) -> list[int]:
        return [f.column for f in self.prepared.encoder.features if f.kind == "number"]

    @cached_property
    def _middle(self) -> Floats:
        """A typical row: the median of each number, and one row's categories."""
        middle = self.train.x[np.argmin(np.isnan(self.train.x).sum(axis=1))].copy()
        middle[self._numeric] = np.nanmedian(self.train.x[:, self._numeric], axis=0)
        return middle

    def _steps(self, column: int, count: int) -> Floats:
        values = np.r_[self.train.x[:, column], self.test.x[:, column]]
        return np.linspace(np.nanmin(values), np.nanmax(values), count)

    def _through_middle(self, columns: list[int], count: int) -> Floats:
        mesh = np.meshgrid(*(self._steps(j, count) for j in columns), indexing="ij")
        x = np.tile(self._middle, (mesh[0].size, 1))
        x[:, columns] = np.stack(mesh, axis=-1).reshape(len(x), -1)
        return x

    @cached_property
    def columns(self) -> list[int]:
        used = {feature.column for feature in self.prepared.encoder.features}
        return self._numeric if used == set(self._numeric) and len(used) in _STEPS else []

    @cached_property
    def points(self) -> Floats | None:
        columns = self.columns
        return self._through_middle(columns, _STEPS[len(columns)]) if columns else None

    @cached_property
    def _kernel_column(self) -> int | None:
        """The numeric input along which the target bends most: along a line, kernels are flat."""
        rows = self.prepared.sample(2_000, 0)

        def strength(z: Floats) -> float:
            powers = np.vander((z - z.mean()) / (z.std() or 1), 4, increasing=True)
            line, cubic = (p @ np.linalg.lstsq(p, rows.y)[0] for p in (powers[:, :2], powers))
            return float(np.var(cubic - line) + 0.05 * np.var(line))

        pairs = zip(rows.encoder.features, rows.z.T, strict=True)
        strengths = {f.column: strength(z) for f, z in pairs if f.kind == "number"}
        return max(strengths, key=strengths.__getitem__, default=None)

    @cached_property
    def kernel_line(self) -> Floats | None:
        """Rows along one input. The kernel is drawn about the middle one."""
        column = self._kernel_column
        return None if column is None else self._through_middle([column], _KERNEL_STEPS)

    def _axis(self, position: int, count: int) -> Axis:
        column = self.train.schema.columns[position]
        values = numbers(self._steps(position, count))
        return Axis(column.name, column.unit, column.kind == "date", values)

    def shared_plot_data(self) -> SharedPlotData:
        columns, along = self.columns, self._kernel_column
        shown = np.sort(generator("drawn").permutation(len(self.train))[: 2 * _ROWS_DRAWN])
        rows = [*self.train.x[shown][:, columns].T, self.train.y[shown]] if columns else []
        return SharedPlotData(
            self.train.target,
            self.train.target_unit,
            numbers(self.test.y[self.drawn]),
            tuple(self._axis(j, _STEPS[len(columns)]) for j in columns),
            tuple(map(numbers, rows)),
            numbers(self.truth(self.points)) if self.truth and self.points is not None else (),
            None if along is None else self._axis(along, _KERNEL_STEPS),
            tuple(map(numbers, self.test.x[self.drawn][:, columns].T)),
        )
