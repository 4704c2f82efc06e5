"""Of the sets of constants that give the very same curve, the one that a person would write."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from basisfit.arrays import Floats
from basisfit.graph.node import ordered
from basisfit.model.expression import Expression
from basisfit.solve.separable import Problem, descend
from basisfit.toolkit.expressions import summands

# Pairs of signs are tried among at most this many constants.
_MOST_PAIRED = 12


def _equal(problem: Problem, point: Floats, others: Floats) -> Floats:
    """Those of the others that give the same outputs, with their linear constants solved."""
    others, costs = descend(problem, others, 0)
    with np.errstate(all="ignore"):
        outputs = problem.model(np.vstack([point, others]), True)[0]
        gaps = np.linalg.norm(outputs[1:] - outputs[0], axis=1)
    return others[np.isfinite(costs) & (gaps <= 1e-7 * np.linalg.norm(outputs[0]))]


def _moves(point: Floats, searched: list[int]) -> Iterator[Floats]:
    place = np.arange(len(point))
    for k in searched:
        turned = (point[k] + np.pi) % (2 * np.pi) - np.pi
        for value in (-point[k], 1.0, turned, turned - np.pi * np.sign(turned)):
            yield np.where(place == k, value, point)
    for pair in combinations(searched[:_MOST_PAIRED], 2):
        yield np.where(np.isin(place, pair), -point, point)


def _terms(expression: Expression, searched: list[int]) -> list[tuple[list[int], bool]]:
    """The searched values of each term, and whether its first is a divisor, as a period is."""
    nodes = [expression.constants[k].symbol.node for k in expression.owners]
    found = {}
    for term in summands(expression.formula):
        inside = ordered([term])
        if own := tuple(k for node in inside for k in searched if nodes[k] is node):
            found[own] = any(y.op == "divide" and y.arguments[1] is nodes[own[0]] for y in inside)
    return [(list(own), divides) for own, divides in found.items()]


def canonical(expression: Expression, problem: Problem, point: Floats) -> Floats:
    """Positive where the sign is free, phases within ±pi, and 1 where any value would do.

    Like terms come in order: peaks from left to right, and decays or waves from slow to fast.
    """
    searched, place = np.flatnonzero(~problem.linear).tolist(), np.arange(len(point))
    is_phase = np.zeros(len(point), bool)
    for k in searched:
        turns = [point + shift * (place == k) for shift in (2 * np.pi, 2.0)]
        is_phase[k] = [len(_equal(problem, point, each[None])) for each in turns] == [1, 0]
    faults = np.where(is_phase, 0, np.where(problem.linear, 1, 3))

    def oddness(values: Floats) -> float:
        wound = is_phase & (np.abs(values) > np.pi)
        return float(faults @ (values < 0) + 9 * wound.sum() - np.sum(values[searched] == 1) / 2)

    for _ in range(2 * len(searched)):
        equals = _equal(problem, point, np.array(list(_moves(point, searched))))
        if (best := min([point, *equals], key=oddness)) is point:
            break
        point = best
    for (a, divides), (b, _) in combinations(_terms(expression, searched), 2):
        if len(a) == len(b) and (point[a[0]] < point[b[0]]) == divides:
            swapped = point.copy()
            swapped[a], swapped[b] = point[b], point[a]
            point = next(iter(_equal(problem, point, swapped[None])), point)
    return point
