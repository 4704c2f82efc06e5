"""Lower bounds on the slope of a sum of products, on [-1, 1] in every input.

On each piece of an axis, a factor is a polynomial in Bernstein's form. So a slope is everywhere a
weighted mean of its control points, which are linear in the coefficients.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.model.layers import Factor, Polynomials, Product

# The gap between a curve and its control points falls as the square of the pieces' length.
_MOST_PIECES, _PIECES_ACROSS = 16, 2
# Inputs are bounded jointly on up to so many control points, and else apart, which is less tight.
_MOST_POINTS = 2_000


def _times_line(points: Floats, ends: Floats) -> Floats:
    """Control points (..., pieces, degree + 1), times lines that have these `ends` (pieces, 2)."""
    share = np.linspace(0, 1, points.shape[-1] + 1)
    zero = np.zeros_like(points[..., :1])
    below, above = np.concatenate([points, zero], -1), np.concatenate([zero, points], -1)
    return (1 - share) * ends[:, :1] * below + share * ends[:, 1:] * above


def _elevated(points: Floats, degree: int) -> Floats:
    while points.shape[-1] <= degree:
        points = _times_line(points, np.ones((1, 2)))
    return points


def _degree(factor: Factor) -> int:
    return factor.outputs if isinstance(factor, Polynomials) else 3


def _control_points(factor: Factor, breaks: Floats) -> Floats:
    """(outputs, pieces, degree + 1)."""
    ends = np.column_stack([breaks[:-1], breaks[1:]])
    if not isinstance(factor, Polynomials):
        t = np.linspace(0, 1, 4)
        bernstein = [math.comb(3, k) * t**k * (1 - t) ** (3 - k) for k in range(4)]
        values = factor((ends @ [1 - t, t]).ravel()).reshape(factor.outputs, -1, 4)
        return values @ np.linalg.inv(bernstein)
    # Interpolation would lose all digits at a high degree, and the recurrence does not.
    found: Floats = np.ones((1, len(ends), 1))
    for alpha, beta in zip(factor.alpha, factor.beta, strict=True):
        following, found = alpha * _times_line(found[-1], ends), _elevated(found, len(found))
        following -= beta * found[-2] if len(found) > 1 else 0
        found = np.concatenate([found, following[None]])
    return found[1:]


def _axis(layer: Product, position: int, slopes: bool) -> Floats:
    """(control points, terms) of each term's factor in one input, or of that factor's slope."""
    own = [factor for factor in layer.factors if factor.input == position]
    degree = max(map(_degree, own))
    knots = [factor.knots for factor in own if not isinstance(factor, Polynomials)]
    pieces = min(degree, _MOST_PIECES if slopes else _PIECES_ACROSS)
    breaks = np.concatenate(knots or [-np.cos(np.linspace(0, np.pi, pieces + 1))])
    breaks = np.unique(breaks.round(12))
    listed = np.zeros((1 + sum(f.outputs for f in layer.factors), len(breaks) - 1, degree + 1))
    start, is_own = 1, np.zeros(len(listed), bool)
    for factor in layer.factors:
        outputs, start = slice(start, start + factor.outputs), start + factor.outputs
        if factor.input == position:
            listed[outputs] = _elevated(_control_points(factor, breaks), degree)
            is_own[outputs] = True
    listed[0] = 1
    if slopes:
        listed = degree * np.diff(listed) / np.diff(breaks)[:, None]
    if listed.shape[-1] > 1:  # A piece ends where the next one starts.
        listed = np.hstack([listed[..., :-1].reshape(len(listed), -1), listed[:, -1, -1:]])
    return listed.reshape(len(listed), -1)[(layer.terms * is_own[layer.terms]).max(axis=1)].T


def _clusters(
    others: dict[int, frozenset[int]], axes: dict[int, Floats]
) -> list[tuple[Ints, Floats]]:
    """Terms that are bounded together, and the control points of their other factors."""

    def size(inputs: frozenset[int]) -> int:
        return math.prod(len(axes[j]) for j in inputs)

    found, members = [], dict[frozenset[int], list[int]]()
    for term, inputs in others.items():
        if size(inputs) > _MOST_POINTS:
            most = math.prod(np.abs(axes[j][:, term]).max() for j in inputs)
            found.append((np.array([term]), np.array([[-most], [most]])))
            continue
        joint = min(members, key=lambda each: size(each | inputs) / size(each), default=inputs)
        joint = joint if size(joint | inputs) <= _MOST_POINTS else inputs
        terms = [*members.pop(joint, []), term]
        members.setdefault(joint | inputs, []).extend(terms)
    for inputs, terms in members.items():
        points = np.ones((1, len(terms)))
        for j in sorted(inputs):
            points = (points[:, None] * axes[j][:, terms]).reshape(-1, len(terms))
        found.append((np.array(terms), points))
    return found


@dataclass(frozen=True, eq=False)
class SlopeBound:
    """`along` is (control points, terms). `line` has coefficients of slope 1, if there are any."""

    along: Floats
    clusters: Sequence[tuple[Ints, Floats]]
    line: Floats | None

    @classmethod
    def of(cls, layer: Product, position: int, sign: int) -> Self:
        """For `sign` times the slope by an input that the layer has."""
        owner = np.array([-1, *(f.input for f in layer.factors for _ in range(f.outputs))])
        others = {
            term: frozenset(inputs) - {-1, position}
            for term, inputs in enumerate(owner[layer.terms].tolist())
            if position in inputs
        }
        axes = {j: _axis(layer, j, False) for j in frozenset().union(*others.values())}
        along = sign * _axis(layer, position, True)
        line, alone = np.zeros(layer.outputs), [t for t, inputs in others.items() if not inputs]
        line[alone] = np.linalg.lstsq(along[:, alone], np.ones(len(along)))[0]
        return cls(along, _clusters(others, axes), line if np.allclose(along @ line, 1) else None)

    def least(self, coefficients: Floats) -> Floats:
        """Rows whose products with the coefficients are the least control points along the input.

        Other coefficients must keep these rows from being negative too.
        """
        rows = np.zeros_like(self.along)
        for terms, across in self.clusters:
            lowest = np.argmin(self.along[:, terms] * coefficients[terms] @ across.T, axis=1)
            rows[:, terms] = self.along[:, terms] * across[lowest]
        return rows
