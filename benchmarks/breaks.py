"""Break points and jumps with no starting values: how often the 95% intervals hold the truth.

python -m benchmarks.breaks [--draws 200] [--rows 40] [NAME ...]

`missed` counts the fits whose sum of squares is above that of the planted curve.
"""

import argparse
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from basisfit.api.sources import rows_of
from basisfit.data.formulas import Formulas
from basisfit.data.spec import FitSpec
from basisfit.inference.constants import estimates_of
from basisfit.inference.statistics import Inference
from basisfit.parametric.formula_fit import FormulaRequest, fit_formula


class Case(NamedTuple):
    """A formula, its curve in x and b, its other constants, and the deviation of the noise."""

    formula: str
    curve: Callable
    constants: dict[str, float]
    noise: float


CASES = {
    "broken-line": Case(
        "d + s1*(x - b)*(x < b) + s2*(x - b)*(x >= b)",
        lambda x, b: 2 + np.where(x < b, 0.4, 1.5) * (x - b),
        {"d": 2, "s1": 0.4, "s2": 1.5},
        0.3,
    ),
    "faint-kink": Case(
        "c + s*x + k*abs(x - b)",
        lambda x, b: 1 + x + 0.3 * np.abs(x - b),
        {"c": 1, "s": 1, "k": 0.3},
        0.5,
    ),
    "plateau": Case("c + s*min(x, b)", lambda x, b: 1 + np.minimum(x, b), {"c": 1, "s": 1}, 0.5),
    "lag": Case(
        "c*exp(-k*max(x - b, 0))",
        lambda x, b: 5 * np.exp(-0.5 * np.maximum(x - b, 0)),
        {"c": 5, "k": 0.5},
        0.3,
    ),
    "clear-jump": Case("c + a*sign(x - b)", lambda x, b: 1 + np.sign(x - b), {"c": 1, "a": 1}, 0.3),
    "faint-jump": Case("c + a*(x > b)", lambda x, b: 1.0 + (x > b), {"c": 1, "a": 1}, 0.8),
    "onset": Case(
        "where(x < b, c, c + a*exp(-(x - b)/tau))",
        lambda x, b: 1 + np.where(x < b, 0, 3 * np.exp(-(x - b) / 2)),
        {"c": 1, "a": 3, "tau": 2},
        0.3,
    ),
}


def _holds(estimate, truth):
    """An open end holds everything on its side. Only the place may be open at both ends."""
    if estimate.lower is None and estimate.upper is None:
        return estimate.name == "b"
    lower = -np.inf if estimate.lower is None else estimate.lower
    upper = np.inf if estimate.upper is None else estimate.upper
    return lower <= truth <= upper


def trial(case, rows, rng):
    """Return whether the fit missed, whether b is open, and whether each interval holds."""
    x = np.sort(rng.uniform(0, 10, rows))
    place = rng.uniform(3, 7)
    curve = case.curve(x, place)
    y = curve + rng.normal(0, case.noise, rows)
    spec = FitSpec(formula=case.formula)
    (data,) = rows_of({"x": x, "y": y}, "y", spec, Formulas.alone_if(case.formula)).datasets
    fit = fit_formula(data, FormulaRequest(formula=case.formula), int(rng.integers(2**31)))
    estimates, _ = estimates_of(fit, Inference.of(fit))
    by_name = {each.name: each for each in estimates}
    missed = np.sum((fit.predict(data.x) - y) ** 2) > np.sum((curve - y) ** 2)
    is_open = None in (by_name["b"].lower, by_name["b"].upper)
    truths = {"b": place} | case.constants
    return [missed, is_open, *(_holds(by_name[name], truth) for name, truth in truths.items())]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(CASES))
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--rows", type=int, default=40)
    arguments = parser.parse_args()
    print("case         missed  b open  coverage")
    with threadpool_limits(1):
        for name in arguments.names or CASES:
            case = CASES[name]
            rng = np.random.default_rng(list(CASES).index(name))
            trials = [trial(case, arguments.rows, rng) for _ in range(arguments.draws)]
            missed, is_open, *held = np.mean(trials, axis=0)
            shares = zip(["b", *case.constants], held, strict=True)
            coverage = "  ".join(f"{constant} {share:.1%}" for constant, share in shares)
            print(f"{name:12} {missed:6.1%} {is_open:7.1%}  {coverage}", flush=True)


if __name__ == "__main__":
    main()
