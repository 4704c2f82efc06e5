"""Simulated tables to try the workbench on. Each is the same every time."""

import math
from collections.abc import Callable, Iterator
from itertools import product
from random import Random
from typing import NamedTuple

Rows = Iterator[tuple[object, ...]]


def _enzyme(chance: Random) -> Rows:
    yield "substrate", "rate"
    for substrate, _ in product((0.1, 0.2, 0.4, 0.7, 1, 2, 3, 5, 8), range(2)):
        yield substrate, round(120 * substrate / (0.8 + substrate) + chance.gauss(0, 3), 1)


def _standards(chance: Random) -> Rows:
    yield "conc", "absorbance"
    for conc, _ in product((0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300), range(2)):
        signal = 0.06 + 2.3 / (1 + (4 / conc) ** 1.15)
        yield conc, round(signal + chance.gauss(0, 0.025), 3)


def _doses(chance: Random) -> Rows:
    yield "compound", "dose", "response"
    # Each compound's half-maximal dose, and its Hill slope.
    compounds = {"A": (0.08, 1.0), "B": (0.4, 1.5), "C": (1.5, 0.8), "D": (7, 1.3)}
    for name, (middle, slope) in compounds.items():
        for dose, _ in product((0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100), range(2)):
            response = 6 + 94 / (1 + (dose / middle) ** slope)
            yield name, dose, round(response + chance.gauss(0, 3), 1)


def _reactor(chance: Random) -> Rows:
    yield "temp", "time", "yield"
    corners = list(product((-1.0, 1.0), repeat=2))
    star = [(side * math.sqrt(2), 0.0) for side in (-1, 1)]
    for u, v in [*corners, *star, *(pair[::-1] for pair in star), *[(0.0, 0.0)] * 5]:
        gain = 86 + 1.8 * u + 1.2 * v - 2.6 * u**2 - 1.7 * v**2 - 1.1 * u * v
        yield round(80 + 5 * u), round(60 + 15 * v), round(gain + chance.gauss(0, 0.3), 1)


class Example(NamedTuple):
    title: str
    rows: Callable[[Random], Rows]

    def text(self) -> str:
        """Return the table as CSV."""
        return "".join(",".join(map(str, row)) + "\n" for row in self.rows(Random(1)))


# By the name of the file.
EXAMPLES = {
    "enzyme.csv": Example("Enzyme kinetics", _enzyme),
    "standards.csv": Example("Standard curve", _standards),
    "doses.csv": Example("Four dose-response curves", _doses),
    "reactor.csv": Example("Two factors", _reactor),
}
