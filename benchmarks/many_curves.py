"""Many curves at once: time and memory, and how often intervals, alarms and tests are right.

python -m benchmarks.many_curves speed [384] [--without-lmfit]
python -m benchmarks.many_curves scale [10000] [--shared]
python -m benchmarks.many_curves coverage [1000]
python -m benchmarks.many_curves flat [1000]
python -m benchmarks.many_curves differences [400] [--shared]
python -m benchmarks.many_curves choice [5]

A curve is a four-parameter logistic at 10 doses in duplicate. Its top is near 100, its bottom near
5, its midpoint within the middle three decades of 4.5, and its noise has a deviation of 2 to 6.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

import basisfit
from basisfit.fitting.curves.comparison import differences_of_separate

FORMULA = "Bottom + (Top - Bottom)/(1 + (conc/EC50)^n)"
NAMES = ("Bottom", "Top", "EC50", "n")
DOSES = np.repeat(np.geomspace(1e-9, 10**-4.5, 10), 2)
# A fit has failed if its sum of squares is this many times the least that any of the fits found.
FAILED_RATIO = 1.01


def logistic(conc, Bottom, Top, EC50, n):
    return Bottom + (Top - Bottom) / (1 + (conc / EC50) ** n)


def constants(rng, count):
    """Return the true constants of some curves, as (curves, 4)."""
    midpoints = 10 ** rng.uniform(-8.25, -5.25, count)
    levels = rng.normal(5, 3, count), rng.normal(100, 5, count)
    return np.column_stack([*levels, midpoints, rng.uniform(0.8, 2, count)])


def measured(rng, truth, deviations=None):
    """Return the responses of curves with these constants, as (curves, rows)."""
    if deviations is None:
        deviations = rng.uniform(2, 6, (len(truth), 1))
    curves = logistic(DOSES, *truth.T[:, :, None])
    return curves + deviations * rng.standard_normal(curves.shape)


def table_of(responses):
    wells = np.repeat([f"W{k:05}" for k in range(len(responses))], len(DOSES))
    doses = np.tile(DOSES, len(responses))
    return pl.DataFrame({"well": wells, "conc": doses, "resp": responses.ravel()})


def fitted(responses, **options):
    table = table_of(responses)
    return basisfit.fit(table, "resp", by="well", formula=FORMULA, n_jobs=1, **options)


def whole_process(responses, *flags):
    """Run the command on one core. Return its CPU seconds, its peak megabytes and its table."""
    with tempfile.TemporaryDirectory() as name:
        rows, curves, model = (Path(name, each) for each in ("in.csv", "out.csv", "m.basisfit"))
        table_of(responses).write_csv(rows)
        command = [
            sys.executable,
            "-m",
            "basisfit",
            "fit",
            rows,
            "--target",
            "resp",
            "--by",
            "well",
        ]
        command += ["--formula", FORMULA, "--jobs", "1", "--table", curves, "-o", model, *flags]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, pl.read_csv(curves)


def by_curve_fit(y, start):
    from scipy.optimize import curve_fit

    return curve_fit(logistic, DOSES, y, start)[0]


def by_lmfit(y, start):
    from lmfit import Model

    found = Model(logistic).fit(y, conc=DOSES, **dict(zip(NAMES, start, strict=True)))
    return [found.best_values[name] for name in NAMES]


def looped(solver, responses, starts):
    """Return the CPU seconds of a loop over the curves, and each one's sum of squares."""
    squares = np.full(len(responses), np.inf)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        solver(logistic(DOSES, 5, 100, 1e-7, 1), [5, 100, 1e-7, 1])
        began = time.process_time()
        for k, (y, start) in enumerate(zip(responses, starts, strict=True)):
            try:
                squares[k] = np.sum((y - logistic(DOSES, *solver(y, start))) ** 2)
            except (RuntimeError, ValueError):
                continue
    return time.process_time() - began, np.nan_to_num(squares, nan=np.inf)


def speed(rng, count, options):
    truth = constants(rng, count)
    responses = measured(rng, truth)
    middle = np.full(count, np.median(DOSES))
    starts = {
        "the truth": truth,
        "the extremes, the middle dose and 1": np.column_stack(
            [responses.min(axis=1), responses.max(axis=1), middle, np.ones(count)]
        ),
        "all ones": np.ones((count, 4)),
    }
    seconds, _, table = whole_process(responses)
    own_squares = table["residual_sd"].to_numpy() ** 2 * (len(DOSES) - 4)
    runs = {"basisfit, whole process, with profiles": (seconds, own_squares)}
    solvers = {"curve_fit": by_curve_fit} | ({} if options.without_lmfit else {"lmfit": by_lmfit})
    for name, solver in solvers.items():
        for kind, points in starts.items():
            runs[f"{name} from {kind}"] = looped(solver, responses, points)
    least = np.nanmin([squares for _, squares in runs.values()], axis=0)
    unit = runs["curve_fit from the truth"][0]
    for name, (seconds, squares) in runs.items():
        failures = np.count_nonzero(~(squares <= FAILED_RATIO * least))
        print(f"{name:55} {seconds:6.2f} s {seconds / unit:5.1f} times {failures:4} failures")


def scale(rng, count, options):
    for curves in (count // 10, count):
        truth = constants(rng, curves)
        flags = ["--shared", "Top,Bottom"] if options.shared else []
        if options.shared:
            truth[:, :2] = 5, 100
        seconds, megabytes, _ = whole_process(measured(rng, truth), *flags)
        each = 1000 * seconds / curves
        print(f"{curves:6} curves: {seconds:.1f} s, {each:.1f} ms each, {megabytes:.0f} MB")


def holds(table, name, truth):
    """Tell for each curve whether an interval holds the truth. An open end holds all beyond it."""
    lower = table[f"{name}_lower"].fill_null(-np.inf).to_numpy()
    upper = table[f"{name}_upper"].fill_null(np.inf).to_numpy()
    return (lower <= truth) & (truth <= upper)


def coverage(rng, count, _):
    truth = constants(rng, count)
    table = fitted(measured(rng, truth), derive={"pEC50": "-log10(EC50)"}).table()
    truths = dict(zip(NAMES, truth.T, strict=True)) | {"pEC50": -np.log10(truth[:, 2])}
    print("apart:", *(f"{name} {holds(table, name, at).mean():.1%}" for name, at in truths.items()))

    for label, shared in (("four apart", ()), ("four sharing", ("Bottom", "Top"))):
        held = {name: [] for name in (*NAMES, "EC50_ratio")}
        for _ in range(count // 4):
            truth = constants(rng, 4)
            truth[:, :2] = 5, 100
            responses = measured(rng, truth, 4 if shared else None)
            table = fitted(responses, shared=shared, reference="W00000").table()
            for name, at in zip(NAMES, truth.T, strict=True):
                held[name] += holds(table, name, at).tolist()
            held["EC50_ratio"] += holds(table, "EC50_ratio", truth[:, 2] / truth[0, 2])[1:].tolist()
        print(f"{label}:", *(f"{name} {np.mean(own):.1%}" for name, own in held.items()))


def flat(rng, count, _):
    """Print the fates of curves whose span is so many deviations of the noise."""
    for span, curves in ((0, count), (5, count // 4), (10, count // 4)):
        truth = constants(rng, curves)
        truth[:, 0] = truth[:, 1] - 4 * span
        fates = Counter(fitted(measured(rng, truth, 4)).table()["status"])
        print(f"span {span}:", *(f"{fate} {own / curves:.1%}" for fate, own in fates.items()))


def print_rejections(label, tests):
    rejections = Counter()
    for test in tests:
        rejections.update({each.constant: int(each.p_value < 0.05) for each in test})
    rates = (f"{name} {own / len(tests):.1%}" for name, own in rejections.items())
    print(f"{len(tests)} tables of {label}:", *rates, flush=True)


def differences(rng, count, options):
    """Print how often each constant is said to differ at the 5% level. Only EC50 really does."""

    def alike(curves):
        truth = constants(rng, curves)
        truth[:, [0, 1, 3]] = 5, 100, 1.2
        return truth

    if options.shared:
        results = (fitted(measured(rng, alike(4), 4), shared="Top") for _ in range(count))
        print_rejections("4 that share Top", [result.differences for result in results])
        return
    # Curves that are fitted apart do not bear on each other, so one fit serves for all the tables.
    curves = list(fitted(measured(rng, alike(2 * count)))._found.estimated.values())
    for size in (2, 8):
        tables = [curves[k : k + size] for k in range(0, len(curves) - size + 1, size)]
        print_rejections(size, [differences_of_separate(table) for table in tables])


def choice(rng, count, _):
    """Print how often the planted law is chosen from one curve, and from eight together."""
    x = np.linspace(0.5, 10, 10)
    shapes = {
        "hill": (DOSES, lambda k, c: logistic(DOSES, 10 * c, 100, 1e-7 * k**6, 1.4 * c)),
        "michaelis-menten": (x, lambda k, _: 100 * x / (2 * k + x)),
        "exponential-decay": (x, lambda k, _: 100 * np.exp(-0.3 * k * x)),
        "exponential-plateau": (x, lambda k, c: 10 * c + 100 * np.exp(-0.4 * k * x)),
        "power-law": (x, lambda k, c: 30 * c * x ** (0.5 * k)),
        "line": (x, lambda k, c: 20 * c + 8 * k * x),
    }
    for name, (inputs, shape) in shapes.items():
        for curves in (1, 8):
            chosen = Counter()
            for _ in range(count):
                y = np.ravel([shape(*rng.lognormal(0, 0.25, 2)) for _ in range(curves)])
                table = {"curve": np.repeat(np.arange(curves), len(inputs))}
                table |= {"x": np.tile(inputs, curves), "y": y + rng.normal(0, 3, len(y))}
                chosen[basisfit.fit(table, "y", by="curve", n_jobs=1).law] += 1
            print(f"{name} from {curves}:", dict(chosen.most_common()), flush=True)


STUDIES = {
    "speed": (speed, 384),
    "scale": (scale, 10_000),
    "coverage": (coverage, 1000),
    "flat": (flat, 1000),
    "differences": (differences, 400),
    "choice": (choice, 5),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("count", type=int, nargs="?")
    parser.add_argument("--shared", action="store_true")
    parser.add_argument("--without-lmfit", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    study, count = STUDIES[options.study]
    study(np.random.default_rng(options.seed), options.count or count, options)


if __name__ == "__main__":
    main()
