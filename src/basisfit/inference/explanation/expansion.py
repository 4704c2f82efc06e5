"""A fitted function as a sum of terms in the user's own units."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from typing import TypeAlias

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.encoder import Feature
from basisfit.model.expression import Expression
from basisfit.model.fit import Fit
from basisfit.model.function import Branch
from basisfit.model.layers import Dense, Polynomials, Product, Radial
from basisfit.numerics.linear.terms import Powers, degree

# A Gaussian with a smaller inverse width along a feature does not depend on that feature.
_FLAT_AXIS = 1e-9


@dataclass(frozen=True)
class Monomial:
    """A product of powers of features."""

    powers: Powers


@dataclass(frozen=True)
class Gaussian:
    """A peak, with (feature, center, width) for each feature that it depends on."""

    axes: tuple[tuple[int, float, float], ...]


@dataclass(frozen=True)
class Cosine:
    """The wave cos(2*pi*x/period + phase) in one feature."""

    feature: int
    period: float
    phase: float


@dataclass(frozen=True)
class Factored:
    """A product of polynomials: (feature, coefficients from the constant up to a leading 1)."""

    factors: tuple[tuple[int, tuple[float, ...]], ...]


Shape: TypeAlias = Monomial | Gaussian | Cosine | Factored


@dataclass(frozen=True)
class Piece:
    """One term of an expansion: a coefficient times a shape.

    `direction` is the coefficient's column of the posterior's root. Its norm is the standard error
    for each unit of the noise's deviation.
    """

    coefficient: float
    direction: Floats
    shape: Shape


def _writable(branch: Branch) -> bool:
    """Return whether a branch's terms are polynomials, Gaussians, or waves in single features."""
    layer = branch.layers[0]
    if len(branch.layers) > 1 or isinstance(layer, Expression):
        return False
    if isinstance(layer, Product):
        return all(isinstance(factor, Polynomials) for factor in layer.factors)
    if isinstance(layer, Radial):
        return layer.shape == "gaussian"
    return layer.activation == "sin" and (np.count_nonzero(layer.weights, axis=1) == 1).all()


def obstacle(fit: Fit) -> str | None:
    """Return why the function has no expansion, or None if it has one."""
    if not all(map(_writable, fit.function.branches)):
        return "its terms are not powers, Gaussians or sinusoids of single inputs"
    return "its terms act on transformed columns" if fit.data.warps else None


def _in_powers(factor: Polynomials, feature: Feature, origin: float) -> list[Floats]:
    """Return each of a factor's polynomials as its coefficients of the powers of x - origin."""
    z = np.array([origin - feature.center, 1]) / feature.scale
    rows: list[Floats] = [np.zeros(1), np.ones(1)]
    for alpha, beta in zip(factor.alpha, factor.beta, strict=True):
        following = alpha * np.convolve(rows[-1], z)
        following[: len(rows[-2])] -= beta * rows[-2]
        rows.append(following)
    return rows[2:]


def _monomials(
    layer: Product, features: tuple[Feature, ...], origins: Floats
) -> list[list[tuple[Powers, float]]]:
    """Return the monomials, with their weights, that each output of a layer multiplies out to."""
    listed: list[list[tuple[int, int, float]]] = [[(0, 0, 1.0)]]
    for factor in layer.factors:
        assert isinstance(factor, Polynomials)
        for row in _in_powers(factor, features[factor.input], origins[factor.input]):
            listed.append([(factor.input, power, c) for power, c in enumerate(row.tolist()) if c])
    return [
        [
            (tuple((j, p) for j, p, _ in choice if p), float(np.prod([c for _, _, c in choice])))
            for choice in product(*(listed[place] for place in term))
        ]
        for term in layer.terms
    ]


def _gaussians(layer: Radial, features: tuple[Feature, ...]) -> list[Shape]:
    """Return each output of a radial layer in the features' own units."""
    all_inverse_scales = np.broadcast_to(layer.inverse_scales, layer.centers.shape)
    shapes: list[Shape] = []
    for center, inverse_scales in zip(layer.centers, all_inverse_scales, strict=True):
        axes = [
            (j, float(f.center + f.scale * center[j]), float(f.scale / inverse_scales[j]))
            for j, f in enumerate(features)
            if inverse_scales[j] > _FLAT_AXIS
        ]
        shapes.append(Gaussian(tuple(axes)))
    return shapes


def _cosines(layer: Dense, features: tuple[Feature, ...], origins: Floats) -> list[Shape]:
    """Return each sine of a layer as a cosine with a positive period and a phase within ±pi."""
    shapes: list[Shape] = []
    for weights, bias in zip(layer.weights, layer.bias, strict=True):
        j = int(np.flatnonzero(weights)[0])
        rate = weights[j] / features[j].scale
        phase = np.sign(rate) * (bias - np.pi / 2 + rate * (origins[j] - features[j].center))
        phase = (phase + np.pi) % (2 * np.pi) - np.pi
        shapes.append(Cosine(j, float(2 * np.pi / abs(rate)), float(phase)))
    return shapes


def expand(fit: Fit, origins: Floats) -> list[Piece]:
    """Return monomials by rising degree, then the rest. Powers and phases count from `origins`."""
    function = fit.function
    data = fit.data
    features = data.encoder.features
    values = np.append(function.coefficients, function.intercept)
    root = fit.posterior.root[:, -len(values) :]
    unit = data.sd * data.output.scale
    # For each monomial, the weight with which each of the fitted values enters its coefficient.
    sums: dict[Powers, dict[int, float]] = defaultdict(dict)
    sums[()][len(values) - 1] = 1.0
    shapes: dict[int, Shape] = {}
    first = 0
    for branch in function.branches:
        layer = branch.layers[0]
        if isinstance(layer, Product):
            for place, expansion in enumerate(_monomials(layer, features, origins), first):
                for powers, weight in expansion:
                    sums[powers][place] = weight
        elif isinstance(layer, Radial):
            shapes.update(enumerate(_gaussians(layer, features), first))
        elif isinstance(layer, Dense):
            shapes.update(enumerate(_cosines(layer, features, origins), first))
        first += branch.outputs
    pieces = []
    for powers in sorted(sums, key=lambda term: (degree(term), len(term), term)):
        places = list(sums[powers])
        weights = np.array(list(sums[powers].values()))
        offset = 0.0 if powers else data.output.center + data.output.scale * data.mean
        coefficient = float(offset + unit * (values[places] @ weights))
        pieces.append(Piece(coefficient, root[:, places] @ weights, Monomial(powers)))
    for place, shape in shapes.items():
        pieces.append(Piece(float(unit * values[place]), root[:, place], shape))
    return pieces


def factored(fit: Fit) -> list[Piece] | None:
    """Return a polynomial about its inputs' middles with a piece for each fitted term, or None."""
    function = fit.function
    data = fit.data
    layers = [branch.layers[0] for branch in function.branches]
    if len(layers) != 1 or not isinstance(layers[0], Product):
        return None
    layer = layers[0]
    features = data.encoder.features
    listed = [
        (factor.input, row)
        for factor in layer.factors
        if isinstance(factor, Polynomials)
        for row in _in_powers(factor, features[factor.input], features[factor.input].center)
    ]
    constant = data.output.center + data.output.scale * (data.mean + data.sd * function.intercept)
    pieces = [Piece(constant, np.empty(0), Monomial(()))]
    for coefficient, term in zip(function.coefficients, layer.terms, strict=True):
        chosen = [listed[place - 1] for place in term if place]
        leading = data.sd * data.output.scale * np.prod([row[-1] for _, row in chosen])
        monic = tuple((j, tuple((row / row[-1]).tolist())) for j, row in chosen)
        pieces.append(Piece(float(coefficient * leading), np.empty(0), Factored(monic)))
    return pieces
