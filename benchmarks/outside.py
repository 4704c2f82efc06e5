"""False alarms and misses of `outside`, over seeded draws. It needs the support, and no fit.

Usage: python benchmarks/outside.py [DRAWS]
"""

import sys
from collections.abc import Callable, Iterator
from itertools import combinations, product

import numpy as np
from scipy.linalg import hadamard

from basisfit.api.sources import rows_of
from basisfit.arrays import Bools, Floats
from basisfit.data.prepared import Prepared
from basisfit.data.spec import FitSpec
from basisfit.inference.support.region import support_of

ROWS = (50, 100, 500)
INPUTS = (1, 2, 3, 5, 10)
NEW_ROWS = 500
CORRELATION = 0.8
BEYOND = 0.2  # The share of an input's range past which no row may be missed.

Draw = Callable[[np.random.Generator, tuple[int, int]], Floats]


def correlated(rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
    shared = np.sqrt(CORRELATION) * rng.normal(size=(shape[0], 1))
    return shared + np.sqrt(1 - CORRELATION) * rng.normal(size=shape)


DISTRIBUTIONS: dict[str, Draw] = {
    "uniform": lambda rng, shape: rng.random(shape),
    "normal": lambda rng, shape: rng.normal(size=shape),
    "correlated": correlated,
    "skewed (gamma, shape 2)": lambda rng, shape: rng.gamma(2, size=shape),
    "five whole values": lambda rng, shape: rng.integers(1, 6, shape).astype(float),
    "rounded normal": lambda rng, shape: rng.normal(20, 3, shape).round(),
    "heavy (lognormal)": lambda rng, shape: rng.lognormal(size=shape),
    "heavy (Student, 3)": lambda rng, shape: rng.standard_t(3, shape),
}


def flagger(x: Floats) -> Callable[[Floats], Bools]:
    """Return the `outside` of a model that was fitted on these rows."""
    (data,) = rows_of(x, np.random.default_rng(0).normal(size=len(x)), FitSpec()).datasets
    prepared = Prepared.of(data)
    support = support_of(prepared)
    return lambda new: support.outside(new, prepared.encoder.encode(new))


def beyond_each_end(x: Floats) -> Floats:
    """Return each input's most extreme rows, moved further out. These are the hardest to flag."""
    steps = BEYOND * np.diag(np.ptp(x, axis=0))
    return np.vstack([x[x.argmin(axis=0)] - steps, x[x.argmax(axis=0)] + steps])


def opposed_corners(x: Floats) -> Floats:
    """Return rows in which one input is at its highest and the next at its lowest."""
    rows = np.tile(np.median(x, axis=0), (x.shape[1] - 1, 1))
    for j, row in enumerate(rows):
        row[j], row[j + 1] = x[:, j].max(), x[:, j + 1].min()
    return rows


def scattered_trial(draw: Draw, rows: int, inputs: int, seed: int) -> tuple[Bools, Bools]:
    """Return which new rows like the old are flagged, and which rows far out are missed."""
    rng = np.random.default_rng([seed, rows, inputs])
    x = draw(rng, (rows, inputs))
    outside = flagger(x)
    far = beyond_each_end(x)
    if draw is correlated and inputs > 1:
        far = np.vstack([far, opposed_corners(x)])
    return outside(draw(rng, (NEW_ROWS, inputs))), ~outside(far)


def scattered(draws: int) -> None:
    print(f"False alarms in %, for {INPUTS} inputs; then misses")
    for (name, draw), rows in product(DISTRIBUTIONS.items(), ROWS):
        alarms, missed = np.zeros((len(INPUTS), draws)), []
        for (k, inputs), seed in product(enumerate(INPUTS), range(draws)):
            flagged, unflagged = scattered_trial(draw, rows, inputs, seed)
            alarms[k, seed] = flagged.mean()
            missed.extend(unflagged)
        figures = "".join(f"{100 * share:6.1f}" for share in alarms.mean(axis=1))
        print(f"{name:24}{rows:4} rows{figures}   {sum(missed)} of {len(missed)}")


def cube(factors: int) -> Floats:
    return np.array(list(product((-1.0, 1.0), repeat=factors)))


def composite(factors: int) -> Floats:
    star = (2**factors) ** 0.25 * np.eye(factors)
    return np.vstack([cube(factors), star, -star, np.zeros((3, factors))])


def box_behnken(factors: int) -> Floats:
    planes = (np.eye(factors)[list(pair)] for pair in combinations(range(factors), 2))
    return np.vstack([*(cube(2) @ plane for plane in planes), np.zeros((3, factors))])


def designs() -> Iterator[tuple[str, Floats, bool]]:
    """Yield each design's name and runs, and whether the corners of its box are empty."""
    for factors in (2, 3, 4, 5):
        yield f"composite, {factors} factors", composite(factors), True
    for factors in (3, 4, 5):
        yield f"Box-Behnken, {factors} factors", box_behnken(factors), True
    for factors in (2, 4, 8):
        yield f"factorial, {factors} factors", cube(factors), False
    yield "7 factors in 8 runs", hadamard(8)[:, 1:].astype(float), False
    yield "10 factors in 16 runs", hadamard(16)[:, 1:11].astype(float), False
    yield "grid of 3 by 4 by 6", np.array(list(product(range(3), (0, 1, 2, 5), range(6)))), False
    yield "dilution series", np.repeat([0, *10.0 ** np.arange(-3, 3)], 2)[:, None], False
    yield "dilutions by times", np.array(list(product(3.0 ** np.arange(7), (1, 2, 4)))), False


def designed_trial(coded: Floats, has_empty_corners: bool, seed: int) -> tuple[Bools, Bools]:
    """Return which points between the runs are flagged, and which points far out are missed."""
    rng, factors = np.random.default_rng(seed), coded.shape[1]
    x = rng.permutation(coded) * rng.uniform(0.1, 50, factors)
    x += rng.uniform(0, 200, factors) * (coded.min() < 0)
    outside, low, high = flagger(x), x.min(axis=0), x.max(axis=0)
    corners = np.where(cube(factors) > 0, high, low)
    far = beyond_each_end(x)
    if has_empty_corners:
        far = np.vstack([far, corners])
        between = rng.dirichlet(np.full(len(x), 0.1), NEW_ROWS) @ x
    else:
        anywhere = rng.uniform(low, high, (NEW_ROWS, factors))
        between = np.vstack([anywhere, corners, (low + high) / 2])
    return outside(between), ~outside(far)


def designed(draws: int) -> None:
    print("\nDesigns in random units: points between runs that are flagged; misses")
    for name, coded, has_empty_corners in designs():
        alarms, missed = [], []
        for seed in range(draws):
            flagged, unflagged = designed_trial(coded, has_empty_corners, seed)
            alarms.extend(flagged)
            missed.extend(unflagged)
        print(f"{name:24}{sum(alarms):6} of {len(alarms):<8}{sum(missed):4} of {len(missed)}")


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    scattered(count)
    designed(count)
