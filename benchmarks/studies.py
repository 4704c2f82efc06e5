"""Small studies with a known truth, each beside what a specialist who knew its kind would fit.

A kind is a function from a random generator to a `Study`. Sizes, constants and noise are drawn too.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement, product

import numpy as np
from scipy.optimize import curve_fit
from scipy.stats import qmc

from benchmarks import problems

NEW_ROWS = 1_000


@dataclass
class Study:
    """`new` lies between the design's points. `specialist(x, y, new)` predicts it."""

    x: np.ndarray
    y: np.ndarray
    new: np.ndarray
    truth: np.ndarray
    observed: np.ndarray
    specialist: Callable
    groups: np.ndarray | None = None


def _study(rng, x, new, function, noise, specialist):
    """`noise` is a standard deviation, or a function of the true value that gives it."""

    def measured(rows):
        truth = function(rows)
        return truth + (noise(truth) if callable(noise) else noise) * rng.normal(size=len(rows))

    return Study(x, measured(x), new, function(new), measured(new), specialist)


def _terms(x, order, squares=True):
    choose = combinations_with_replacement if squares else combinations
    terms = [term for size in range(order + 1) for term in choose(range(x.shape[1]), size)]
    return np.column_stack([x[:, term].prod(axis=1) for term in terms])


def least_squares(order, squares=True):
    def specialist(x, y, new):
        old, new = (_terms((rows - x.mean(0)) / x.std(0), order, squares) for rows in (x, new))
        return new @ np.linalg.lstsq(old, y)[0]

    return specialist


def true_curve(curve, constants):
    """SciPy's fit of the true form, started from the true constants."""

    def specialist(x, y, new):
        with warnings.catch_warnings(action="ignore"):
            found = curve_fit(curve, x[:, 0], y, constants, maxfev=100_000)[0]
        return curve(new[:, 0], *found)

    return specialist


def kriging(x, y, new, noisy=False):
    from smt.surrogate_models import KRG

    fit = KRG(print_global=False, eval_noise=noisy)
    fit.set_training_values(x, y)
    with warnings.catch_warnings(action="ignore"):
        fit.train()
    return fit.predict_values(new)[:, 0]


def _corners(factors):
    return np.array(list(product((-1.0, 1.0), repeat=factors)))


def _response_surface(rng, coded, squares=True):
    """A second-order truth in natural units, in which about a third of the terms are idle."""
    factors = coded.shape[1]
    count = _terms(coded, 2, squares).shape[1]
    sizes = np.r_[50, np.full(factors, 4.0), np.full(count - 1 - factors, 2.5)]
    coefficients = sizes * rng.normal(size=count) * (rng.random(count) < 0.7)
    middle, step = rng.uniform(20, 200, factors), rng.uniform(2, 10, factors)
    return _study(
        rng,
        middle + step * coded,
        middle + step * rng.uniform(-1, 1, (NEW_ROWS, factors)),
        lambda x: _terms((x - middle) / step, 2, squares) @ coefficients,
        rng.uniform(0.3, 1.2),
        least_squares(2, squares),
    )


def composite(rng):
    factors = rng.integers(2, 5)
    axial = 2 ** (factors / 4) * np.vstack([np.eye(factors), -np.eye(factors)])
    centre = np.zeros((rng.integers(4, 7), factors))
    return _response_surface(rng, np.vstack([_corners(factors), axial, centre]))


def box_behnken(rng):
    factors = rng.integers(3, 5)
    cube = np.array(list(product((-1.0, 0.0, 1.0), repeat=factors)))
    edges = cube[np.count_nonzero(cube, axis=1) == 2]
    return _response_surface(rng, np.vstack([edges, np.zeros((3, factors))]))


def two_levels(rng):
    """A full factorial: three factors in duplicate, or four or five once."""
    factors = rng.integers(3, 6)
    return _response_surface(rng, np.tile(_corners(factors), (1 + (factors == 3), 1)), False)


def three_levels(rng):
    factors = rng.integers(2, 4)
    cube = np.array(list(product((-1.0, 0.0, 1.0), repeat=factors)))
    return _response_surface(rng, np.tile(cube, (1 + (factors == 2), 1)))


def _series(rng, levels, copies, curve, constants, noise, by_ratios=True):
    new = (
        np.exp(rng.uniform(*np.log(levels[[0, -1]]), (NEW_ROWS, 1)))
        if by_ratios
        else rng.uniform(*levels[[0, -1]], (NEW_ROWS, 1))
    )
    x, specialist = np.repeat(levels, copies)[:, None], true_curve(curve, constants)
    return _study(rng, x, new, lambda x: curve(x[:, 0], *constants), noise, specialist)


def dose_response(rng):
    def curve(dose, bottom, top, log_middle, slope):
        return bottom + (top - bottom) / (1 + np.exp(slope * (log_middle - np.log(dose))))

    levels = 0.01 * float(rng.choice([2, 3, 4, 10])) ** np.arange(rng.integers(7, 10))
    middle = np.quantile(np.log(levels), rng.uniform(0.35, 0.65))
    constants = [5, 100, middle, rng.uniform(0.7, 1.5)]
    return _series(rng, levels, 3, curve, constants, rng.uniform(1, 4))


def saturation(rng):
    levels = 0.02 * np.geomspace(1, rng.uniform(40, 200), rng.integers(6, 9))
    constants = [200, np.exp(np.quantile(np.log(levels), rng.uniform(0.25, 0.6)))]
    noise = rng.uniform(2, 8)
    return _series(rng, levels.round(3), 2, lambda c, v, k: v * c / (k + c), constants, noise)


def decay(rng):
    def curve(time, floor, height, rate):
        return floor + height * np.exp(-rate * time)

    levels, constants = np.linspace(0, 60, rng.integers(7, 13)), [20, 70, rng.uniform(0.03, 0.1)]
    return _series(rng, levels, 2, curve, constants, rng.uniform(0.5, 2), by_ratios=False)


def set_points(rng):
    """A sensor's reading at known loads and temperatures. The load is the target."""
    bow, drift = rng.uniform(-0.02, 0.02), rng.uniform(1e-4, 6e-4)
    noise = 10 ** rng.uniform(-2.5, -1)

    def rows(load, temperature):
        clean = load * (1 + bow * load / 100) * (1 + drift * temperature) + 0.01 * temperature
        return np.column_stack([4e4 * (clean + noise * rng.normal(size=len(load))), temperature])

    steps = np.linspace(0, 100, rng.integers(6, 12)), np.linspace(-10, 60, rng.integers(3, 6))
    load, temperature = np.array(list(product(*steps))).T
    asked = rng.uniform(0, 100, NEW_ROWS)
    new = rows(asked, rng.uniform(-10, 60, NEW_ROWS))
    return Study(rows(load, temperature), load, new, asked, asked, least_squares(2))


def smooth(rng, inputs):
    """A random function on the unit cube: a wave, a bend and a ratio, in random directions."""
    wave, warp, ratio = rng.uniform(0.5, 1.5, (3, inputs)) * [[2.5], [1], [1]] / np.sqrt(inputs)
    phase, signs = rng.uniform(0, 2 * np.pi), rng.choice([-1, 1], inputs)
    return lambda x: np.sin(x @ wave + phase) * np.exp(x @ (signs * warp)) + 1 / (0.7 + x @ ratio)


def _grid(rng, sizes, noise):
    x = np.array(list(product(*(np.linspace(0, 1, size) for size in sizes))))
    new, function = rng.random((NEW_ROWS, len(sizes))), smooth(rng, len(sizes))
    noise *= function(x).std()
    return _study(rng, x, new, function, noise, lambda *rows: kriging(*rows, noisy=noise > 0))


def grid(rng):
    sizes = [(5, 5), (6, 8), (4, 20), (7, 7), (4, 4, 4), (3, 5, 6)]
    return _grid(rng, sizes[rng.integers(len(sizes))], 0)


def noisy_grid(rng):
    return _grid(rng, rng.integers(4, 8, size=2), rng.uniform(0.02, 0.1))


def simulator(rng):
    name = ["borehole", "wing weight"][rng.integers(2)]
    x, y, new, truth = problems.simulator_runs(name, rng.integers(40, 71), rng.integers(2**31))
    return Study(x, y, new, truth, truth, kriging)


def scattered(rng):
    """Too few rows for a curved truth."""
    inputs = rng.integers(2, 4)
    x = qmc.LatinHypercube(inputs, seed=rng).random(rng.integers(12, 31))
    new, function = rng.random((NEW_ROWS, inputs)), smooth(rng, inputs)
    noise = rng.uniform(0.03, 0.15) * function(new).std()
    return _study(rng, x, new, function, noise, lambda *rows: kriging(*rows, noisy=True))


def few_rows(rng):
    inputs = rng.integers(2, 5)
    x, new = rng.random((rng.integers(12, 21), inputs)), rng.random((NEW_ROWS, inputs))
    slopes = rng.normal(size=inputs)
    return _study(rng, x, new, lambda x: x @ slopes, rng.uniform(0.05, 0.3), least_squares(1))


def pure_noise(rng):
    x, new = rng.random((rng.integers(12, 21), 3)), rng.random((NEW_ROWS, 3))
    return _study(rng, x, new, lambda x: np.zeros(len(x)), 1.0, least_squares(0))


def heavy_tails(rng):
    x = rng.standard_t(4, (300 + NEW_ROWS, 6))
    truth = 2 * x[:, 0] - x[:, 1]
    y = truth + (0.5 + 0.5 * np.abs(x[:, 0])) * rng.standard_t(4, len(x))
    return Study(x[:300], y[:300], x[300:], truth[300:], y[300:], least_squares(1))


def batches(rng):
    """Groups of near copies, each with an offset of its own. New rows are from new groups."""
    function, group = smooth(rng, 2), np.repeat(np.arange(40), 6)
    x, new = rng.random((40, 2))[group] + 0.003 * rng.normal(size=(240, 2)), rng.random((999, 2))
    offset = rng.uniform(0.1, 0.3) * function(new).std()
    y = function(x) + offset * (rng.normal(size=40)[group] + 0.1 * rng.normal(size=240))
    observed = function(new) + offset * np.sqrt(1.01) * rng.normal(size=len(new))

    def on_means(x, y, new):
        return kriging(x.reshape(40, 6, 2).mean(1), y.reshape(40, 6).mean(1), new, noisy=True)

    return Study(x, y, new, function(new), observed, on_means, group)


KINDS = {
    kind.__name__: kind
    for kind in (
        *(composite, box_behnken, two_levels, three_levels),
        *(dose_response, saturation, decay, set_points),
        *(grid, noisy_grid, simulator, scattered),
        *(few_rows, pure_noise, heavy_tails, batches),
    )
}


def draw(kind, seed):
    return KINDS[kind](np.random.default_rng([seed, *kind.encode()]))
