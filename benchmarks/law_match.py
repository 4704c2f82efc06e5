"""Whether a curve is the law that a table's field accepts. Nothing here uses basisfit.

A curve matches if the accepted formula, or another that would do, reproduces it with some values
of its constants over the rows' range and a fifth beyond. Its residual sum must also be at most
twice the accepted formula's, on the raw or on the logarithmic scale.

Formulas are run as Python, so an index of tables must be trusted as a script is.
"""

import csv
import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize, special

MAX_MISFIT = 2e-4  # As a share of the curve's standard deviation.
MAX_RSS_RATIO = 2
BEYOND = 0.2  # As a share of an input's range.
GRID_POINTS = 150
RANDOM_STARTS = 10  # The known constants nearly always suffice, as the curve lies near the rows.
CALLS_PER_CONSTANT = 100  # Enough to follow a curved valley, and it bounds the cost of a miss.
UNDEFINED = 1e6  # The residual where a formula has no value, which turns the search back.

NUMPY_NAMES = (
    "exp expm1 log log1p log2 log10 sqrt cbrt sin cos tan arcsin arccos arctan asin acos atan "
    "sinh cosh tanh asinh acosh atanh abs sign minimum maximum where pi"
)
FUNCTIONS = {name: getattr(np, name) for name in NUMPY_NAMES.split()} | {
    "min": np.minimum,
    "max": np.maximum,
    "erf": special.erf,
    "erfc": special.erfc,
    "gamma": special.gamma,
    "lambertw": lambda x: special.lambertw(x).real,
    "voigt": special.voigt_profile,
}


def is_label(column):
    return column.dtype.kind == "U"


def with_indicators(columns):
    """Return the columns, and for each label a column of 0 and 1, such as `sex_is_male`."""
    indicators = {
        f"{name}_is_{label}": (column == label).astype(float)
        for name, column in columns.items()
        if is_label(column)
        for label in np.unique(column)
    }
    return columns | indicators


def evaluate(formula, values):
    """Return the value of a formula, given as text or compiled, at the named values."""
    with np.errstate(all="ignore"):
        return eval(formula, {"__builtins__": {}, **FUNCTIONS}, values)


def _starts(known, count):
    """Yield the known constants, and then others that stray ever further from them."""
    yield from known
    rng = np.random.default_rng(0)
    for spread in np.geomspace(0.1, 2, count):
        centre = known[rng.integers(len(known))]
        yield centre * rng.lognormal(0, spread, len(centre))


def best_fit(formula, known, columns, y, *, on_logs=False, enough=0.0, starts=RANDOM_STARTS):
    """Return the least residual sum of a formula, and the constants that give it.

    The search starts from each dict of `known` constants, and from `starts` points around them.
    It ends early at a residual sum below `enough`.
    """
    names = list(known[0])
    code = compile(formula, "formula", "eval")
    values = with_indicators(columns)
    target = np.log(y) if on_logs else y
    unit = target.std()

    def residuals(constants):
        curve = evaluate(code, values | dict(zip(names, constants, strict=True)))
        misfit = ((np.log(curve) if on_logs else curve) - target) / unit
        return np.where(np.abs(misfit) < UNDEFINED, misfit, UNDEFINED)

    least, best = np.inf, None
    vectors = [np.array([each[name] for name in names], dtype=float) for each in known]
    for start in _starts(vectors, starts):
        with np.errstate(all="ignore"):
            found, _, details, *_ = optimize.leastsq(
                residuals, start, full_output=True, maxfev=CALLS_PER_CONSTANT * (len(names) + 1)
            )
        rss = float(np.sum(details["fvec"] ** 2) * unit**2)
        if rss < least:
            least, best = rss, found
        if least < enough:
            break
    return least, dict(zip(names, best.tolist(), strict=True))


def _widened(column):
    """Return an input's range and a fifth beyond. An input of one sign keeps that sign."""
    low, high = column.min(), column.max()
    margin = BEYOND * (high - low)
    below = min(margin, BEYOND * low) if low >= 0 else margin
    above = min(margin, -BEYOND * high) if high <= 0 else margin
    return low - below, high + above


@dataclass
class RealTable:
    """A table's `entry` in its index, with its `inputs` by name and its target `y`."""

    entry: dict
    inputs: dict
    y: np.ndarray

    @cached_property
    def grid(self):
        """The inputs at which curves are compared: the rows, and points in the widened ranges."""
        rng = np.random.default_rng(0)
        grid = {}
        for name, column in self.inputs.items():
            if is_label(column):
                points = rng.choice(np.unique(column), GRID_POINTS)
            else:
                points = rng.permutation(np.linspace(*_widened(column), GRID_POINTS))
            grid[name] = np.concatenate([column, points])
        return grid

    @cached_property
    def formulas(self):
        """Each formula that would do, with its known constants. The accepted one is first."""
        known = [self.entry["constants"]]
        if "log_fit" in self.entry:
            known.append(self.entry["log_fit"]["constants"])
        others = zip(self.entry["also"], self.entry["also_fits"], strict=True)
        return [(self.entry["formula"], known)] + [(f, [fit["constants"]]) for f, fit in others]

    @cached_property
    def log_rss(self):
        """The accepted formula's least residual sum on the logarithmic scale."""
        return best_fit(*self.formulas[0], self.inputs, self.y, on_logs=True)[0]

    def is_close(self, fitted):
        """Tell whether values at the rows fit nearly as well as the accepted formula does."""
        if np.sum((fitted - self.y) ** 2) <= MAX_RSS_RATIO * self.entry["rss"]:
            return True
        if not (np.all(self.y > 0) and np.all(fitted > 0)):
            return False
        return bool(np.sum(np.log(fitted / self.y) ** 2) <= MAX_RSS_RATIO * self.log_rss)

    def matches(self, curve):
        """Tell whether a curve, given by its values on the `grid`, is the accepted law."""
        curve = np.broadcast_to(curve, len(self.y) + GRID_POINTS)
        if not self.is_close(curve[: len(self.y)]):
            return False
        # A law may have no value beyond the rows, as a root has none below its threshold.
        defined = np.isfinite(curve)
        grid = {name: column[defined] for name, column in self.grid.items()}
        curve = curve[defined]
        if np.ptp(curve) == 0:
            return False
        allowed = len(curve) * (MAX_MISFIT * curve.std()) ** 2
        return any(
            best_fit(formula, known, grid, curve, enough=allowed)[0] < allowed
            for formula, known in self.formulas
        )


def _column(cells):
    try:
        return np.array(cells, dtype=float)
    except ValueError:
        return np.array(cells)


def read_tables(folder):
    """Return the tables that a folder's index.json lists. Each is in a CSV file of its name."""
    tables = []
    for entry in json.loads((folder / "index.json").read_text(encoding="utf-8")):
        with open(folder / f"{entry['name']}.csv", encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
        inputs = {name: _column([row[name] for row in rows]) for name in entry["inputs"]}
        tables.append(RealTable(entry, inputs, _column([row[entry["target"]] for row in rows])))
    return tables
