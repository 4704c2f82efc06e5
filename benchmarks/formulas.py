"""Fitting a given formula with no starting values, beside SciPy and lmfit; and its intervals.

python -m benchmarks.formulas [solved] [coverage] [scale] [--seeds 3] [--nist FILE]
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import curve_fit, differential_evolution, least_squares
from threadpoolctl import threadpool_limits

import basisfit
from basisfit.arrays import Floats
from benchmarks.planted_formulas import Planted, planted

# The global searches need a box. This one is a gift: it is known to hold the answer.
_BOX = 10


def _nist(path: Path | None) -> Iterator[Planted]:
    for name, problem in (json.loads(path.read_text()) if path else {}).items():
        columns = {key: np.array(values) for key, values in problem["columns"].items()}
        truth = {f"b{k}": value for k, value in enumerate(problem["estimates"], 1)}
        y = columns.pop("y")
        yield Planted(name, problem["formula"], columns, y, truth)


def _residuals(problem: Planted) -> Callable[[Floats], Floats]:
    function = problem.function
    return lambda values: np.nan_to_num(function(*values) - problem.y, nan=1e30).clip(-1e30, 1e30)


def _polished(problem: Planted, start: Floats) -> Floats:
    return least_squares(_residuals(problem), start, method="lm", x_scale="jac", ftol=1e-14).x


def constants_of(problem: Planted, seed: int = 0) -> dict[str, dict[str, float]]:
    regressor = basisfit.Regressor(formula=problem.formula, random_state=seed)
    model = regressor.fit(pl.DataFrame(problem.columns), problem.y).model_
    return {each["name"]: each for each in model.explain().to_dict()["constants"]}


def values_of(problem: Planted, constants: dict[str, dict[str, float]]) -> Floats:
    return np.array([constants[name]["value"] for name in problem.truth])


def intervals_hold(problem: Planted, constants: dict[str, dict[str, float]]) -> list[bool]:
    """Tell whether each interval holds the true constant. An open end holds all beyond it."""
    ends = [(constants[name]["lower"], constants[name]["upper"]) for name in problem.truth]
    lower, upper = np.array(ends, float).T
    truth = np.array(list(problem.truth.values()))
    return (~((truth < lower) | (truth > upper))).tolist()


def is_solved(problem: Planted, values: Floats) -> bool:
    """Tell whether the values reach the minimum that the true constants lead to."""
    residuals = _residuals(problem)
    least = np.sum(residuals(_polished(problem, np.array(list(problem.truth.values())))) ** 2)
    return bool(np.sum(residuals(values) ** 2) <= least * (1 + 1e-4))


def _ours(problem: Planted, seed: int) -> Floats:
    return values_of(problem, constants_of(problem, seed))


def _curve_fit(problem: Planted, _: int) -> Floats:
    function, ones = problem.function, np.ones(len(problem.truth))
    return curve_fit(lambda _, *p: function(*p), None, problem.y, ones, maxfev=100_000)[0]


def _evolution(problem: Planted, seed: int) -> Floats:
    residuals = _residuals(problem)
    box = [(-_BOX * abs(value), _BOX * abs(value)) for value in problem.truth.values()]
    found = differential_evolution(
        lambda p: np.sum(residuals(p) ** 2), box, seed=seed, polish=False
    )
    return _polished(problem, found.x)


def _lmfit(method: str) -> Callable[[Planted, int], Floats]:
    def solve(problem: Planted, seed: int) -> Floats:
        import lmfit

        parameters, residuals, boxed = lmfit.Parameters(), _residuals(problem), method != "leastsq"
        for k, value in enumerate(problem.truth.values()):
            reach = _BOX * abs(value) if boxed else np.inf
            parameters.add(f"p{k}", min(1, reach / 3), min=-reach, max=reach)
        options = {"seed": seed} if boxed else {}
        found = lmfit.minimize(
            lambda p: residuals(list(p.valuesdict().values())), parameters, method, **options
        )
        values = np.array(list(found.params.valuesdict().values()))
        return _polished(problem, values) if boxed else values

    return solve


SOLVERS = {
    "basisfit, with its statistics and intervals": _ours,
    "`curve_fit` from ones": _curve_fit,
    "lmfit from ones": _lmfit("leastsq"),
    "SciPy's `differential_evolution`": _evolution,
    "lmfit's `differential_evolution`": _lmfit("differential_evolution"),
    "lmfit's `dual_annealing`": _lmfit("dual_annealing"),
}


def _attempt(solve: Callable[[Planted, int], Floats], problem: Planted, seed: int) -> list[float]:
    """Whether it solved the problem, and its seconds."""
    began = time.perf_counter()
    try:
        values = solve(problem, seed)
    except (RuntimeError, ValueError):
        values = None
    seconds = time.perf_counter() - began
    return [values is not None and is_solved(problem, values), seconds]


def solved(options: argparse.Namespace) -> None:
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    sets = {
        "NIST": [(problem, seed) for seed in seeds for problem in _nist(options.nist)],
        "planted": [(p, seed) for seed in seeds for p in planted(range(seed, seed + 1))],
    }
    _ours(*sets["planted"][0])
    print("| | NIST | planted | median seconds | over ours |\n" + "|---" * 5 + "|")
    ours = None
    for name, solve in SOLVERS.items():
        runs = [[_attempt(solve, *pair) for pair in pairs] for pairs in sets.values()]
        counts = [f"{sum(run[0] for run in each)} of {len(each)}" for each in runs]
        seconds = np.median([run[1] for each in runs for run in each])
        ours = ours or seconds
        print(
            f"| {name} | {' | '.join(counts)} | {seconds:.2g} | {seconds / ours:.2g} |", flush=True
        )


def coverage(options: argparse.Namespace) -> None:
    kinds = ("saturation", "dose", "Arrhenius", "growth", "two decays")
    hits: dict[str, list[bool]] = {kind: [] for kind in kinds}
    for problem in planted(range(options.first_seed, options.first_seed + options.tables)):
        if problem.name in hits:
            hits[problem.name] += intervals_hold(problem, constants_of(problem))
    print("| formula | intervals | holding the truth |\n|---|---|---|")
    for kind, flags in hits.items():
        print(f"| {kind} | {len(flags):,} | {np.mean(flags):.1%} |")


def scale(_: argparse.Namespace) -> None:
    rng, seconds = np.random.default_rng(0), {}
    for rows in (100, 10_000, 100_000):
        x = rng.uniform(0, 10, rows)
        y = 3 * np.exp(-x / 4) + 1 + 0.2 * rng.standard_normal(rows)
        began = time.perf_counter()
        basisfit.Regressor(formula="a*exp(-x1/tau) + c").fit(x[:, None], y)
        seconds[rows] = time.perf_counter() - began
    small, large = seconds[10_000], seconds[100_000]
    print(
        f"10,000 rows: {small:.2g} s. 100,000 rows: {large:.2g} s, {large / small:.2g} times that."
    )


def main() -> None:
    parts = {part.__name__: part for part in (solved, coverage, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--seeds", type=int, default=3, help="of each problem to solve")
    parser.add_argument("--tables", type=int, default=300, help="of each formula, for coverage")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--nist", type=Path, help="NIST's nonlinear problems, as JSON")
    options = parser.parse_args()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name in options.parts or parts:
            parts[name](options)


if __name__ == "__main__":
    main()
