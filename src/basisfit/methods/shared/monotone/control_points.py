"""Lower bounds on the slope of a sum of products, on [-1, 1] in every input.

On each piece of an axis, a factor is a polynomial in Bernstein's form. So a slope is everywhere a
weighted mean of its control points, which are linear in the coefficients.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.model.layers import Factor, Polynomials, Product

# The gap between a curve and its control points falls as the square of the pieces' length, so the
# monotone input is cut into up to this many pieces.
_MAX_PIECES_ALONG = 16
# Each other input gets few pieces, since their numbers of control points multiply.
_MAX_PIECES_ACROSS = 2
# Inputs are bounded jointly on up to so many control points, and else apart, which is less tight.
_MAX_JOINT_POINTS = 2_000
# Breaks between pieces that agree to this many decimals are one break.
_BREAK_DECIMALS = 12
_SPLINE_DEGREE = 3
# A term that has fewer factors than others is padded with ones, which belong to no input.
_NO_INPUT = -1


class _Cluster(NamedTuple):
    """Terms that are bounded together, with their other factors' (control points, terms)."""

    terms: Ints
    across: Floats


def _times_line(points: Floats, ends: Floats) -> Floats:
    """Return the control points of each piece multiplied by a line.

    `points` is (..., pieces, degree + 1). `ends` is (pieces, 2), with each line's end values.
    """
    share = np.linspace(0, 1, points.shape[-1] + 1)
    zero = np.zeros_like(points[..., :1])
    padded_after = np.concatenate([points, zero], axis=-1)
    padded_before = np.concatenate([zero, points], axis=-1)
    return (1 - share) * ends[:, :1] * padded_after + share * ends[:, 1:] * padded_before


def _elevated(points: Floats, degree: int) -> Floats:
    """Return the control points of the same polynomials in a form of higher degree."""
    while points.shape[-1] <= degree:
        points = _times_line(points, np.ones((1, 2)))
    return points


def _degree(factor: Factor) -> int:
    return factor.outputs if isinstance(factor, Polynomials) else _SPLINE_DEGREE


def _spline_points(factor: Factor, ends: Floats) -> Floats:
    """Return the control points of cubic splines, by interpolation on each piece."""
    order = _SPLINE_DEGREE + 1
    t = np.linspace(0, 1, order)
    bernstein = [
        math.comb(_SPLINE_DEGREE, k) * t**k * (1 - t) ** (_SPLINE_DEGREE - k) for k in range(order)
    ]
    places = ends @ [1 - t, t]
    values = factor(places.ravel()).reshape(factor.outputs, -1, order)
    return values @ np.linalg.inv(bernstein)


def _polynomial_points(factor: Polynomials, ends: Floats) -> Floats:
    """Return the control points of polynomials, by their three-term recurrence.

    Interpolation would lose all digits at a high degree.
    """
    found: Floats = np.ones((1, len(ends), 1))
    for alpha, beta in zip(factor.alpha, factor.beta, strict=True):
        following = alpha * _times_line(found[-1], ends)
        found = _elevated(found, len(found))
        if len(found) > 1:
            following -= beta * found[-2]
        found = np.concatenate([found, following[None]])
    return found[1:]


def _control_points(factor: Factor, breaks: Floats) -> Floats:
    """Return a factor's control points between the breaks, as (outputs, pieces, degree + 1)."""
    ends = np.column_stack([breaks[:-1], breaks[1:]])
    if isinstance(factor, Polynomials):
        return _polynomial_points(factor, ends)
    return _spline_points(factor, ends)


def _breaks(factors: list[Factor], pieces: int) -> Floats:
    """Return the knots of any splines among the factors, or else Chebyshev points."""
    knots = [factor.knots for factor in factors if not isinstance(factor, Polynomials)]
    breaks = np.concatenate(knots) if knots else -np.cos(np.linspace(0, np.pi, pieces + 1))
    return np.unique(breaks.round(_BREAK_DECIMALS))


def _input_of_outputs(layer: Product) -> Ints:
    """Return the input that each entry of the layer's table of terms stands for."""
    inputs = (factor.input for factor in layer.factors for _ in range(factor.outputs))
    return np.array([_NO_INPUT, *inputs])


def _axis_points(layer: Product, position: int, *, of_slope: bool) -> Floats:
    """Return the (control points, terms) of each term's factor in one input, or of its slope."""
    factors = [factor for factor in layer.factors if factor.input == position]
    degree = max(map(_degree, factors))
    max_pieces = _MAX_PIECES_ALONG if of_slope else _MAX_PIECES_ACROSS
    breaks = _breaks(factors, min(degree, max_pieces))

    is_own = _input_of_outputs(layer) == position
    points = np.zeros((len(is_own), len(breaks) - 1, degree + 1))
    points[0] = 1  # A term without this input has the constant 1 as its factor.
    points[is_own] = np.concatenate(
        [_elevated(_control_points(factor, breaks), degree) for factor in factors]
    )
    if of_slope:
        points = degree * np.diff(points) / np.diff(breaks)[:, None]
    if points.shape[-1] > 1:
        # A piece ends where the next one starts, so only the last end is kept.
        without_ends = points[..., :-1].reshape(len(points), -1)
        points = np.hstack([without_ends, points[:, -1, -1:]])
    own_outputs = np.where(is_own[layer.terms], layer.terms, 0).max(axis=1)
    return points.reshape(len(points), -1)[own_outputs].T


def _clusters(other_inputs: dict[int, frozenset[int]], axes: dict[int, Floats]) -> list[_Cluster]:
    """Group the terms by their other inputs, so that no group has too many control points."""

    def size(inputs: frozenset[int]) -> int:
        return math.prod(len(axes[j]) for j in inputs)

    clusters = []
    groups: dict[frozenset[int], list[int]] = {}
    for term, inputs in other_inputs.items():
        if size(inputs) > _MAX_JOINT_POINTS:
            # Even alone the term has too many points, so only its largest size is used.
            largest = math.prod(np.abs(axes[j][:, term]).max() for j in inputs)
            clusters.append(_Cluster(np.array([term]), np.array([[-largest], [largest]])))
            continue
        # The term joins the group whose grid of points it enlarges least.
        group = min(groups, key=lambda each: size(each | inputs) / size(each), default=inputs)
        if size(group | inputs) > _MAX_JOINT_POINTS:
            group = inputs
        terms = [*groups.pop(group, []), term]
        groups.setdefault(group | inputs, []).extend(terms)
    for inputs, terms in groups.items():
        points = np.ones((1, len(terms)))
        for j in sorted(inputs):
            points = (points[:, None] * axes[j][:, terms]).reshape(-1, len(terms))
        clusters.append(_Cluster(np.array(terms), points))
    return clusters


@dataclass(frozen=True, eq=False)
class SlopeBound:
    """A lower bound on the slope by one input, for any coefficients of a layer.

    `along` is the (control points, terms) of the slopes along that input. `line` holds
    coefficients that give the slope 1 everywhere, if the basis has any.
    """

    along: Floats
    clusters: Sequence[_Cluster]
    line: Floats | None

    @classmethod
    def of(cls, layer: Product, position: int, sign: int) -> Self:
        """Return the bound on `sign` times the slope by an input that the layer uses."""
        inputs_of_terms = _input_of_outputs(layer)[layer.terms].tolist()
        other_inputs = {
            term: frozenset(inputs) - {_NO_INPUT, position}
            for term, inputs in enumerate(inputs_of_terms)
            if position in inputs
        }
        partners = frozenset().union(*other_inputs.values())
        axes = {j: _axis_points(layer, j, of_slope=False) for j in partners}
        along = sign * _axis_points(layer, position, of_slope=True)

        main_effects = [term for term, inputs in other_inputs.items() if not inputs]
        line = np.zeros(layer.outputs)
        line[main_effects] = np.linalg.lstsq(along[:, main_effects], np.ones(len(along)))[0]
        has_line = np.allclose(along @ line, 1)
        return cls(along, _clusters(other_inputs, axes), line if has_line else None)

    def least(self, coefficients: Floats) -> Floats:
        """Return the rows whose products with the coefficients are the least control points.

        There is one row for each control point along the input. Any other coefficients that are
        to pass must keep these products from being negative too.
        """
        rows = np.zeros_like(self.along)
        for terms, across in self.clusters:
            lowest = np.argmin(self.along[:, terms] * coefficients[terms] @ across.T, axis=1)
            rows[:, terms] = self.along[:, terms] * across[lowest]
        return rows
