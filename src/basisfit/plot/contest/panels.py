"""What a figure is before it is drawn: a set of like panels, which a narrow page can reflow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from matplotlib.axes import Axes

from basisfit.arrays import Floats
from basisfit.contest.phrases import rmse, standing
from basisfit.contest.records import Numbers, PlotData, SharedPlotData
from basisfit.contest.results import Result
from basisfit.plot.fits.bars import listing_height
from basisfit.plot.labels import with_unit
from basisfit.wording import figure

Section = Literal["ranking", "size", "fits", "errors", "intervals", "audit", "kernels"]

# A fit is remarked on if it leaves its panel by this share of the scale.
_NOTABLE_OVERSHOOT = 0.1


@dataclass(frozen=True)
class Shape:
    """A panel's size in points, none wider than a phone, and how many stand in a row."""

    width: float
    height: float
    columns: int


SMALL = Shape(width=156, height=162, columns=5)
MAP = Shape(width=164, height=176, columns=4)
MEDIUM = Shape(width=264, height=186, columns=3)
LARGE = Shape(width=320, height=270, columns=2)


def listing(shape: Shape, rows: int) -> Shape:
    """Return the shape of a panel that has a line for each of `rows` names."""
    return Shape(shape.width, listing_height(rows), shape.columns)


@dataclass(frozen=True)
class Panel:
    """One pair of axes, which `draw` fills.

    `note` stands under the title. `right` is room for labels beside the axes, in points.
    """

    title: str
    note: str
    draw: Callable[[Axes], None]
    right: float = 0


@dataclass(frozen=True)
class FigureSpec:
    """One figure. `caption` says how to read it."""

    name: str
    section: Section
    title: str
    caption: str
    shape: Shape
    panels: Sequence[Panel]


@dataclass(frozen=True)
class Subject:
    """A result with the plot data of the methods to draw, from the least error up."""

    result: Result
    shared: SharedPlotData
    plot_data: dict[str, PlotData]
    against_truth: bool

    @property
    def target(self) -> str:
        return with_unit(self.shared.target, self.shared.unit)

    def score(self, name: str) -> str:
        """Return a method's error and standing, as the note of its panel."""
        error = f"RMSE {figure(rmse(self.result.methods[name]))}"
        tag = standing(name, self.result)
        return f"{error}, {tag}" if tag else error

    def remark(self, name: str, span: tuple[float, float]) -> str:
        """Return a method's score, or the furthest value of its fit if that is off the scale."""
        values = floats(self.plot_data[name].grid)
        beyond = np.nan_to_num(np.maximum(span[0] - values, values - span[1]))
        if beyond.max() < _NOTABLE_OVERSHOOT * (span[1] - span[0]):
            return self.score(name)
        error = rmse(self.result.methods[name])
        furthest = values[np.argmax(beyond)]
        return f"RMSE {figure(error)}, reaches {figure(furthest, 2)}"


def floats(values: Numbers) -> Floats:
    """Return stored numbers as an array, with NaN for None."""
    return np.array(values, dtype=float)
