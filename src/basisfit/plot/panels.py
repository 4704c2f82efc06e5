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
from basisfit.wording import figure

Section = Literal["ranking", "size", "fits", "errors", "intervals", "audit", "kernels"]


@dataclass(frozen=True)
class Shape:
    """A panel's size in points, none wider than a phone, and how many stand in a row."""

    width: float
    height: float
    columns: int


SMALL, MAP = Shape(156, 162, 5), Shape(164, 176, 4)
MEDIUM, LARGE = Shape(264, 186, 3), Shape(320, 270, 2)


def listing(shape: Shape, rows: int) -> Shape:
    """The shape of a panel that has a line for each of some names."""
    return Shape(shape.width, 66 + 15 * max(rows, 2), shape.columns)


@dataclass(frozen=True)
class Panel:
    """`note` stands under the title. `right` is room for labels beside the axes, in points."""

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
        error = f"RMSE {figure(rmse(self.result.methods[name]))}"
        return ", ".join(filter(None, [error, standing(name, self.result)]))

    def remark(self, name: str, span: tuple[float, float]) -> str:
        """A method's score, or how far its fit on the grid strays where that is off the scale."""
        values = floats(self.plot_data[name].grid)
        beyond = np.nan_to_num(np.maximum(span[0] - values, values - span[1]))
        if beyond.max() < 0.1 * (span[1] - span[0]):
            return self.score(name)
        error, furthest = rmse(self.result.methods[name]), values[np.argmax(beyond)]
        return f"RMSE {figure(error)}, reaches {figure(furthest, 2)}"


def with_unit(name: str, unit: str | None) -> str:
    return (
        f"{name} ({unit})" if unit and f"({unit})" not in name and f"[{unit}]" not in name else name
    )


def floats(values: Numbers) -> Floats:
    """None becomes NaN."""
    return np.array(values, dtype=float)
