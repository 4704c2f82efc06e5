"""How many new observations the 90% intervals hold, on the kinds of study where that is hardest.

python -m benchmarks.coverage [--only grid,weighted] [--draws 24] [--first-seed 0] [--jobs 1]

The truth changes from one seed to the next. Rows that are flagged `outside` count too.
"""

import argparse
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import qmc
from threadpoolctl import threadpool_limits

from basisfit import Regressor
from benchmarks.studies import NEW_ROWS, smooth
from benchmarks.truths import FEW_INPUTS, MANY_INPUTS

LEVEL = 0.9
# The mean coverage of each kind should lie between these.
FLOOR, CEILING = 0.85, 0.97


@dataclass
class Case:
    """Training rows and new observations. `parts` names sets of the latter to report apart."""

    x: np.ndarray
    y: np.ndarray
    new: np.ndarray
    observed: np.ndarray
    method: str = "auto"
    weights: np.ndarray | None = None
    parts: dict = field(default_factory=lambda: {"": slice(None)})


def _truth(rng, seed, named, random_inputs):
    """The named functions in turn, and after them a random one for each of `random_inputs`."""
    choices = [*named, *((smooth(rng, inputs), inputs) for inputs in random_inputs)]
    return choices[seed % len(choices)]


def grid(rng, seed):
    """A simulator without noise on a full grid, asked between the levels."""
    truth, inputs = _truth(rng, seed, FEW_INPUTS, (2, 3))
    sizes = rng.integers(4, 9, 2) if inputs == 2 else rng.integers(3, 6, 3)
    x = np.array(list(product(*(np.linspace(0, 1, size) for size in sizes))))
    new = rng.random((NEW_ROWS, inputs))
    return Case(x, truth(x), new, truth(new))


def coarse_grid(rng, seed):
    """The same with three or four levels of up to four inputs. Further inputs are held still."""
    truth, inputs = _truth(rng, seed, [*MANY_INPUTS, *FEW_INPUTS[2:]], (3,))
    sizes = [(3, 3, 3, 3), (3, 3, 3), (4, 4, 4), (3, 4, 4)][seed % 4][:inputs]
    x = np.array(list(product(*(np.linspace(0, 1, size) for size in sizes))))
    new = rng.random((NEW_ROWS, len(sizes)))

    def run(rows):
        return truth(np.pad(rows, [(0, 0), (0, inputs - len(sizes))], constant_values=0.5))

    return Case(x, run(x), new, run(new))


def scattered(rng, seed):
    """Eighteen rows at random places, which are too few for the curved truth."""
    truth, inputs = _truth(rng, seed, FEW_INPUTS, (2, 3))
    x = rng.random((18 + NEW_ROWS, inputs))
    y = truth(x) + rng.uniform(0.02, 0.15) * truth(x).std() * rng.normal(size=len(x))
    return Case(x[:18], y[:18], x[18:], y[18:])


def clusters(rng, seed):
    """Near copies share an offset, and no column names their cluster. New rows start new ones."""
    truth, inputs = _truth(rng, seed, FEW_INPUTS, (2, 3))
    count, copies = rng.integers(12, 25), rng.integers(4, 7)
    cluster = np.r_[np.repeat(np.arange(count), copies), count + np.arange(NEW_ROWS)]
    x = rng.uniform(0.02, 0.98, (count + NEW_ROWS, inputs))[cluster]
    x += 0.003 * rng.normal(size=x.shape)
    errors = rng.normal(size=count + NEW_ROWS)[cluster] + 0.1 * rng.normal(size=len(x))
    y = truth(x) + rng.uniform(0.1, 0.4) * truth(x).std() * errors
    rows = count * copies
    return Case(x[:rows], y[:rows], x[rows:], y[rows:])


def kriging(rng, seed):
    """Sixty runs of a simulator without noise on a Latin hypercube, fitted by `gp`."""
    truth, inputs = _truth(rng, seed, [*MANY_INPUTS, *FEW_INPUTS[1::4]], (6,))
    x, new = qmc.LatinHypercube(inputs, seed=rng).random(60), rng.random((NEW_ROWS, inputs))
    return Case(x, truth(x), new, truth(new), "gp")


def simulator(rng, seed):
    """The same runs, fitted by the default method."""
    return replace(kriging(rng, seed), method="auto")


def weighted(rng, seed):
    """A calibration over two or three decades, on 6 to 24 rows with their inverse variances."""
    top = 10.0 ** rng.integers(2, 4)
    truth, deviation, method = [
        (lambda x: 0.2 + 2 * x, lambda x, y: 0.1 * x, "linear"),
        (lambda x: 5 + 3 * x, lambda x, y: 0.3 * np.sqrt(x), "auto"),
        (lambda x: 1 + x + x**2 / top, lambda x, y: 0.05 * y, "quadratic"),
        (lambda x: 80 * x / (top / 5 + x), lambda x, y: 0.04 * y, "auto"),
        (lambda x: 3 * x**1.5, lambda x, y: 0.05 * y, "auto"),
    ][seed % 5]
    x = np.repeat(np.geomspace(1, top, rng.integers(6, 9)), rng.integers(1, 4))
    new = np.r_[rng.uniform(1, 1.5, NEW_ROWS), rng.uniform(top / 1.5, top, NEW_ROWS)]

    def measured(at):
        return truth(at) + deviation(at, truth(at)) * rng.normal(size=len(at))

    y = measured(x)
    parts = {", low end": slice(NEW_ROWS), ", high end": slice(NEW_ROWS, None)}
    return Case(x[:, None], y, new[:, None], measured(new), method, deviation(x, y) ** -2, parts)


KINDS = {
    kind.__name__: kind
    for kind in (grid, coarse_grid, scattered, clusters, kriging, simulator, weighted)
}


def draw(kind, seed):
    return KINDS[kind](np.random.default_rng([seed, *kind.encode()]), seed)


def intervals(case):
    """Fit a study, and return the ends of the intervals for its new observations."""
    with threadpool_limits(1):
        fit = Regressor(case.method).fit(case.x, case.y, sample_weight=case.weights)
    return fit.predict_interval(case.new, level=LEVEL)


def coverages(kind, seed):
    """The share of each part of the new observations that one study's intervals hold."""
    case = draw(kind, seed)
    lower, upper = intervals(case)
    held = (lower <= case.observed) & (case.observed <= upper)
    return {kind + name: held[rows].mean() for name, rows in case.parts.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=",".join(KINDS))
    parser.add_argument("--draws", type=int, default=24)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=-1)
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.draws)
    print("kind                   mean  its error  median  lowest")
    for kind in given.only.split(","):
        studies = Parallel(given.jobs)(delayed(coverages)(kind, seed) for seed in seeds)
        for name in studies[0]:
            held = np.array([study[name] for study in studies])
            verdict = "" if FLOOR <= held.mean() <= CEILING else "  missed"
            print(
                f"{name:20} {held.mean():6.1%} {held.std() / np.sqrt(len(held)):10.1%} "
                f"{np.median(held):7.1%} {held.min():7.1%}{verdict}",
                flush=True,
            )


if __name__ == "__main__":
    main()
