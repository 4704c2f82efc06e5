"""Where a report looks at a split: some of its test rows, a grid, and a line for kernels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.contest.records import Axis, Numbers, SharedPlotData
from basisfit.data.dataset import Dataset
from basisfit.data.design import log_offset
from basisfit.data.prepared import Prepared
from basisfit.seeds import generator

Truth = Callable[[Floats], Floats]

# More dots than these would fill a small panel, and only make the page larger.
_MAX_TEST_ROWS_DRAWN = 400
_MAX_TRAINING_ROWS_DRAWN = 800
# The steps along each axis of the grid, by the number of inputs.
_STEPS = {1: 240, 2: 48}
# An odd number, so that one step is the middle about which a kernel is drawn.
_KERNEL_STEPS = 81
# A sample of this size is enough to choose the input along which kernels are drawn.
_ROWS_FOR_CURVATURE = 2_000
# In that choice a straight trend counts this much, so that it decides only where nothing bends.
_WEIGHT_OF_TREND = 0.05
# Plot data keeps this many digits beyond the first of its spread, which is far below a pixel.
_EXTRA_DIGITS = 5


def numbers(values: Floats) -> Numbers:
    """Return values as plot data stores them: rounded, and None where they are not finite."""
    finite = values[np.isfinite(values)]
    quartiles = np.quantile(finite if len(finite) else [0], [0, 0.25, 0.75, 1])
    lowest, lower_quartile, upper_quartile, highest = quartiles
    # The middle half sets the precision, so that a few wild values do not round away the rest.
    spread = (upper_quartile - lower_quartile) or (highest - lowest) or abs(lowest) or 1
    digits = _EXTRA_DIGITS - int(np.floor(np.log10(spread)))
    return tuple(round(value, digits) if np.isfinite(value) else None for value in values.tolist())


def _curvature(z: Floats, y: Floats) -> float:
    """Return the variance of `y` that a cubic in `z` adds to a line, and a little of the line's."""
    powers = np.vander((z - z.mean()) / (z.std() or 1), 4, increasing=True)
    line = powers[:, :2] @ np.linalg.lstsq(powers[:, :2], y)[0]
    cubic = powers @ np.linalg.lstsq(powers, y)[0]
    return float(np.var(cubic - line) + _WEIGHT_OF_TREND * np.var(line))


def _sample_of(data: Dataset, size: int) -> Ints:
    return np.sort(generator("drawn").permutation(len(data))[:size])


@dataclass(frozen=True, eq=False)
class Grid:
    """The points at which every method's fit to one split is evaluated for the report."""

    train: Dataset
    test: Dataset
    prepared: Prepared
    truth: Truth | None

    @cached_property
    def drawn(self) -> Ints:
        """The test rows that a report shows."""
        return _sample_of(self.test, _MAX_TEST_ROWS_DRAWN)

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
        """Return even steps along an input. Those of a sole one are ratios if its values' are."""
        values = np.r_[self.train.x[:, column], self.test.x[:, column]]
        if self.columns == [column] and log_offset(values) is not None:
            zero = [0.0] if np.nanmin(values) == 0 else []
            doses = values[values > 0]
            return np.r_[zero, np.geomspace(doses.min(), doses.max(), count - len(zero))]
        return np.linspace(np.nanmin(values), np.nanmax(values), count)

    def _through_middle(self, columns: list[int], count: int) -> Floats:
        """Return copies of the typical row in which `columns` run over a grid of `count` steps."""
        mesh = np.meshgrid(*(self._steps(j, count) for j in columns), indexing="ij")
        x = np.tile(self._middle, (mesh[0].size, 1))
        x[:, columns] = np.stack(mesh, axis=-1).reshape(len(x), -1)
        return x

    @cached_property
    def columns(self) -> list[int]:
        """The inputs that the grid spans: none, unless there are only one or two, all numeric."""
        used = {feature.column for feature in self.prepared.encoder.features}
        return self._numeric if used == set(self._numeric) and len(used) in _STEPS else []

    @cached_property
    def points(self) -> Floats | None:
        """The grid as rows of inputs, or None if there is no grid."""
        columns = self.columns
        return self._through_middle(columns, _STEPS[len(columns)]) if columns else None

    @cached_property
    def _kernel_column(self) -> int | None:
        """The numeric input along which the target bends most: along a line, kernels are flat."""
        rows = self.prepared.sample(_ROWS_FOR_CURVATURE, 0)
        curvatures = {
            feature.column: _curvature(z, rows.y)
            for feature, z in zip(rows.encoder.features, rows.z.T, strict=True)
            if feature.kind == "number"
        }
        return max(curvatures, key=lambda column: curvatures[column], default=None)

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
        columns = self.columns
        shown = _sample_of(self.train, _MAX_TRAINING_ROWS_DRAWN)
        rows = [*self.train.x[shown][:, columns].T, self.train.y[shown]] if columns else []
        truth: Numbers = ()
        if self.truth and self.points is not None:
            truth = numbers(self.truth(self.points))
        kernel_axis = None
        if self._kernel_column is not None:
            kernel_axis = self._axis(self._kernel_column, _KERNEL_STEPS)
        return SharedPlotData(
            target=self.train.target,
            unit=self.train.target_unit,
            actual=numbers(self.test.y[self.drawn]),
            axes=tuple(self._axis(column, _STEPS[len(columns)]) for column in columns),
            rows=tuple(map(numbers, rows)),
            truth=truth,
            kernel_axis=kernel_axis,
            held_out=tuple(map(numbers, self.test.x[self.drawn][:, columns].T)),
        )
