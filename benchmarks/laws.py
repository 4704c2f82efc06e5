"""How often a law is recovered from noisy rows, and how soon; beside Operon and PySR.

python -m benchmarks.laws [SET ...] [--tool law] [--feynman FILE] [--nist FILE] [--seed 0]

A peer gets `--seconds` a problem. It needs no basisfit, so it may run in an environment of its own.
"""

import argparse
import json
import time
import warnings
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed, parallel_config

from benchmarks.law_problems import IDLE, Problem, engineering, feynman

# Each set's changes to 200 rows at 1% noise.
SETS = {
    "feynman": {"rows": 500},
    "feynman-noisy": {"rows": 500, "noise": 0.1},
    "development": {},
    "held-out": {},
    "idle": {},
    "proportional": {"noise": 0.03, "proportional": True},
    "few": {"rows": 40},
}
_MOST_NODES = 30


def problems(name: str, options: argparse.Namespace) -> Iterator[Problem]:
    is_feynman = name.startswith("feynman")
    laws = feynman(options.feynman) if is_feynman else engineering(name != "development")
    for key, law in list(laws.items())[:: options.every if is_feynman else 1]:
        ranges = law["ranges"] | (IDLE if name == "idle" else {})
        settings = {"rows": 200, "noise": 0.01, "seed": options.seed} | SETS[name]
        yield Problem(key, law["formula"], ranges, **settings)


def _ours(method, x, y, *_):
    from basisfit import Regressor

    fit = Regressor(method).fit(x, y)
    return fit.predict if fit.model_.explain().formula else lambda x: np.nan


def _operon(x, y, sd, seconds):
    """It is told the noise, and chooses from its front by description length."""
    from pyoperon.sklearn import SymbolicRegressor

    symbols = "add,sub,mul,div,square,sqrt,exp,log,sin,cos,constant,variable"
    fit = SymbolicRegressor(
        allowed_symbols=symbols,
        objectives=["r2", "length"],
        optimizer_iterations=10,
        max_length=_MOST_NODES,
        max_time=round(seconds),
        generations=10**6,
        max_evaluations=10**12,
        model_selection_criterion="minimum_description_length",
        uncertainty=[sd],
        n_threads=1,
        random_state=0,
    ).fit(np.asfortranarray(x), y)
    return lambda new: fit.predict(np.asfortranarray(new))


def _pysr(x, y, _, seconds):
    from pysr import PySRRegressor

    size = np.sqrt(np.mean(y**2))
    fit = PySRRegressor(
        binary_operators=["+", "-", "*", "/"],
        unary_operators=["square", "sqrt", "exp", "log", "sin", "cos"],
        maxsize=_MOST_NODES,
        niterations=10**6,
        timeout_in_seconds=seconds,
        procs=0,
        multithreading=False,
        update=False,
        progress=False,
        verbosity=0,
        temp_equation_file=True,
    ).fit(x, y / size)
    return lambda new: size * fit.predict(new)


TOOLS = {"law": partial(_ours, "law"), "auto": partial(_ours, "auto")}
TOOLS |= {"operon": _operon, "pysr": _pysr}


@cache
def _warm(tool: str) -> None:
    """Compiling is not timed."""
    x = np.random.default_rng(0).uniform(1, 2, (50, 2))
    TOOLS[tool](x, x.prod(axis=1), 0.01, 2)


def _attempt(tool: str, problem: Problem, seconds: float) -> tuple[bool, float]:
    with warnings.catch_warnings(action="ignore"):
        _warm(tool)
        began = time.perf_counter()
        predict = TOOLS[tool](problem.x, problem.y, problem.sd, seconds)
        taken = time.perf_counter() - began
        return problem.is_recovered(predict), taken


def _nist_row(name: str, problem: dict) -> tuple[str, float, int]:
    from basisfit import Regressor

    columns = dict(problem["columns"])
    y, x = np.array(columns.pop("y")), np.transpose(list(columns.values()))
    fit = Regressor("law").fit(x, y)
    ratio = np.sum((fit.predict(x) - y) ** 2) / problem["rss"]
    return name, float(ratio), fit.n_parameters_ - len(problem["estimates"])


def _takes_a_law(seed: int) -> bool:
    from basisfit import Regressor

    rng = np.random.default_rng(seed)
    x = rng.uniform(1, 5, (rng.choice([8, 12, 20, 40, 100]), rng.integers(1, 5)))
    return Regressor().fit(x, rng.normal(rng.choice([0, 5]), 1, len(x))).method_ == "law"


def _names_a_hill_curve(seed: int) -> bool:
    """Fit a dilution series of 24 rows, with noise of 2 to 5% of the height and plain names."""
    import basisfit

    rng = np.random.default_rng(seed)
    levels = rng.choice([8, 12, 24])
    x = np.repeat(np.geomspace(0.01, 100, levels), 24 // levels)
    first, last = rng.permutation([rng.uniform(5, 25), 100])
    curve = last + (first - last) / (
        1 + (x / 10 ** rng.uniform(-0.5, 0.5)) ** rng.uniform(0.7, 2.5)
    )
    law = basisfit.fit(x, curve + rng.normal(0, rng.uniform(2, 5), 24), n_jobs=1).law
    return str(law).startswith("hill")


def report(name: str, options: argparse.Namespace) -> str:
    # Imported by name, so that each worker warms its tool only once.
    from benchmarks.laws import _attempt

    run = Parallel(options.jobs)
    if name == "nist":
        rows = run(delayed(_nist_row)(*p) for p in json.loads(options.nist.read_text()).items())
        missed = [f"{n} ({r:.3g}, {more:+})" for n, r, more in rows if r > 1.3 or more > 2]
        return f"{len(rows) - len(missed)} of {len(rows)}; missed {', '.join(missed)}"
    if name == "noise":
        taken = run(delayed(_takes_a_law)(1000 * options.seed + k) for k in range(60))
        return f"auto takes a law {sum(taken)} times in {len(taken)}"
    if name == "hill":
        named = run(delayed(_names_a_hill_curve)(1000 * options.seed + k) for k in range(50))
        return f"auto names a Hill curve {sum(named)} times in {len(named)}"
    listed = list(problems(name, options))
    found = run(delayed(_attempt)(options.tool, each, options.seconds) for each in listed)
    recovered, seconds = np.transpose(found)
    missed = [each.name for each, hit in zip(listed, recovered, strict=True) if not hit]
    shown = name == "development" or name.startswith("feynman")
    return (
        f"{recovered.sum():.0f} of {len(listed)}, median {np.median(seconds):.2g} s, longest "
        f"{seconds.max():.2g} s" + f"; missed {', '.join(missed)}" * shown
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", choices=[*SETS, "nist", "noise", "hill"])
    parser.add_argument("--tool", choices=TOOLS, default="law")
    parser.add_argument("--seconds", type=float, default=20, help="a problem, for a peer")
    parser.add_argument("--feynman", type=Path, help="formulas and ranges, as JSON")
    parser.add_argument("--every", type=int, default=1, help="take every so many of those")
    parser.add_argument("--nist", type=Path, help="NIST's nonlinear problems, as JSON")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2, help="problems at a time, on a core each")
    options = parser.parse_args()
    with parallel_config("loky", inner_max_num_threads=1):
        for name in options.sets:
            print(f"{name}, {options.tool}: {report(name, options)}", flush=True)


if __name__ == "__main__":
    main()
