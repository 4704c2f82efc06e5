"""Coverage of intervals under each kind of noise, and how often `auto` names the planted kind.

python -m benchmarks.noise coverage 400 [KIND ...]
python -m benchmarks.noise choice 200
"""

import argparse
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

import basisfit
from basisfit.api.sources import rows_of
from basisfit.data.formulas import Formulas
from basisfit.data.spec import FitSpec
from basisfit.parametric.formula_fit import FormulaRequest, fit_formula

DECAY = "A*exp(-k*x)"
LOGISTIC = "1/(1 + exp(-k*(x - A)))"
RATE = 0.46  # The curve falls by two decades from x = 0 to 10.
NEW_ROWS = 300

# A table's columns, given the curve at the true inputs.
Draw = Callable[[np.random.Generator, np.ndarray, np.ndarray], dict[str, Any]]


def normal(rng, x, curve, sd):
    return {"x": x, "y": curve + sd * rng.standard_normal(len(x))}


def with_sigma(rng, x, curve):
    sigma = 2 + 0.04 * curve
    return normal(rng, x, curve, sigma) | {"sigma": sigma}


def with_input_sigma(rng, x, curve):
    table = with_sigma(rng, x, curve)
    return table | {"x": x + 0.1 * rng.standard_normal(len(x)), "sx": np.full(len(x), 0.1)}


def lognormal(rng, x, curve, sd=0.3):
    return {"x": x, "y": curve * np.exp(sd * rng.standard_normal(len(x)))}


def overdispersed(rng, x, curve):
    return {"x": x, "y": rng.negative_binomial(curve / 3, 1 / 4)}


def binomial(trials):
    return lambda rng, x, curve: {"x": x, "y": rng.binomial(trials, curve), "n": 0 * x + trials}


# For each kind: the true A, how to draw rows, the options of the fit, and any limit of detection.
KINDS: dict[str, tuple[float, Draw, dict[str, Any], float | None]] = {
    "constant": (1000, lambda *given: normal(*given, 3), {}, None),
    "proportional": (
        1000,
        lambda rng, x, curve: normal(rng, x, curve, 0.1 * curve),
        {"noise": "proportional"},
        None,
    ),
    "lognormal": (1000, lognormal, {"noise": "lognormal"}, None),
    "poisson": (
        3000,
        lambda rng, x, curve: {"x": x, "y": rng.poisson(curve)},
        {"noise": "poisson"},
        None,
    ),
    "small-counts": (
        20,
        lambda rng, x, curve: {"x": x, "y": rng.poisson(curve)},
        {"noise": "poisson"},
        None,
    ),
    "overdispersed": (3000, overdispersed, {"noise": "poisson"}, None),
    "binomial": (5, binomial(200), {"trials": "n"}, None),
    "few-trials": (5, binomial(10), {"trials": "n"}, None),
    "sigma": (1000, with_sigma, {"sigma": "sigma"}, None),
    "input-sigma": (1000, with_input_sigma, {"sigma": "sigma", "input_sigma": "x=sx"}, None),
    "censored": (1000, lambda *given: normal(*given, 30), {}, 60),
    "censored-lognormal": (1000, lognormal, {"noise": "lognormal"}, 60),
}


def study(kind: str, rng: np.random.Generator, rows: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a table to fit, and new rows of the same kind, none of which is censored."""
    height, draw, options, limit = KINDS[kind]

    def table(x: np.ndarray) -> dict[str, Any]:
        if "trials" in options:
            return draw(rng, x, 1 / (1 + np.exp(-RATE * (x - height))))
        return draw(rng, x, height * np.exp(-RATE * x))

    fitted = table(np.linspace(0, 10, rows))
    if limit is not None:
        fitted["y"] = [
            f"<{limit}" if value < limit else repr(value) for value in fitted["y"].tolist()
        ]
    return fitted, table(np.sort(rng.uniform(0, 10, NEW_ROWS)))


def held(kind: str, seed: int, rows: int = 24) -> tuple[dict[str, bool], np.ndarray]:
    """Return whether each 95% interval holds, and the 90% intervals' share of each third."""
    height, _, options, _ = KINDS[kind]
    if "trials" in options:
        formula, derived, truth = LOGISTIC, "x_at(0.8)", height + np.log(4) / RATE
    else:
        formula, derived, truth = DECAY, "area(0, 5)", height / RATE * (1 - np.exp(-5 * RATE))
    truths = {"A": height, "k": RATE, "derived": truth}
    table, new = study(kind, np.random.default_rng([27, seed]), rows)
    result = basisfit.fit(table, "y", formula=formula, derive={"derived": derived}, **options)
    holds = {}
    for name, estimate in (result.constants | result.derived).items():
        lower = -np.inf if estimate.lower is None else estimate.lower
        upper = np.inf if estimate.upper is None else estimate.upper
        holds[name] = lower <= truths[name] <= upper
    lower, upper = result.predict_interval(new["x"], 0.9)
    y = new["y"] / new.get("n", 1)
    return holds, ((lower <= y) & (y <= upper)).reshape(3, -1).mean(axis=1)


def coverage(kind: str, draws: int, rows: int) -> None:
    holds, thirds = zip(*(held(kind, seed, rows) for seed in range(draws)), strict=True)
    shares = {name: np.mean([each[name] for each in holds]) for name in holds[0]}
    constants = "  ".join(f"{name} {100 * share:.1f}" for name, share in shares.items())
    by_third = " ".join(f"{100 * share:.1f}" for share in np.mean(thirds, axis=0))
    print(f"{kind:20} 95%: {constants}   90% in thirds: {by_third}", flush=True)


def chosen_kind(kind: str, seed: int, rows: int = 40) -> str:
    """Return the kind of noise that `auto` names for a table of this kind."""
    table, _ = study(kind, np.random.default_rng([27, seed]), rows)
    # The folds and the explanation of a whole fit would take most of the time.
    spec = FitSpec(formula=DECAY, noise="auto")
    (data,) = rows_of(table, "y", spec, Formulas.alone_if(DECAY)).datasets
    return fit_formula(data, FormulaRequest(formula=DECAY), seed=0).data.source.likelihood.kind


def choice(kind: str, draws: int, rows: int) -> None:
    chosen = Counter(chosen_kind(kind, seed, rows) for seed in range(draws))
    print(f"{kind:20} {dict(chosen.most_common())}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["coverage", "choice"])
    parser.add_argument("draws", type=int)
    parser.add_argument("kinds", nargs="*")
    parser.add_argument("--rows", type=int)
    arguments = parser.parse_args()
    if arguments.what == "coverage":
        for kind in arguments.kinds or KINDS:
            coverage(kind, arguments.draws, arguments.rows or 24)
    else:
        for kind in arguments.kinds or list(KINDS)[:6]:
            choice(kind, arguments.draws, arguments.rows or 40)


if __name__ == "__main__":
    main()
