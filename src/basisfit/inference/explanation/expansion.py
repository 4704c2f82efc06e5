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


@dataclass(frozen=True)
class Monomial:
    powers: Powers


@dataclass(frozen=True)
class Gaussian:
    """(feature, center, width) for each feature that it depends on."""

    axes: tuple[tuple[int, float, float], ...]


@dataclass(frozen=True)
class Cosine:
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
    """`direction` is the coefficient's column of the posterior's root: its norm is the standard
    error for each unit of the noise's deviation.
    """

    coefficient: float
    direction: Floats
    shape: Shape


def _writable(branch: Branch) -> bool:
    layer = branch.layers[0]
    if len(branch.layers) > 1 or isinstance(layer, Expression):
        return False
    if isinstance(layer, Product):
        return all(isinstance(factor, Polynomials) for factor in layer.factors)
    if isinstance(layer, Radial):
        return layer.shape == "gaussian"
    return layer.activation == "sin" and (np.count_nonzero(layer.weights, axis=1) == 1).all()


def obstacle(fit: Fit) -> str | None:
    """Why the function has no expansion, or None if it has one."""
    if not all(map(_writable, fit.function.branches)):
        return "its terms are not powers, Gaussians or sinusoids of single inputs"
    return "its terms act on transformed columns" if fit.data.warps else None


def _in_powers(factor: Polynomials, feature: Feature, origin: float) -> list[Floats]:
    """Each of the factor's polynomials by its coefficients of the powers of x - origin."""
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
    """What each output of the layer multiplies out to."""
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


def _shapes(layer: Radial | Dense, features: tuple[Feature, ...], origins: Floats) -> list[Shape]:
    shapes: list[Shape] = []
    if isinstance(layer, Radial):
        for center, inverse_scales in zip(
            layer.centers, layer.inverse_scales + 0 * layer.centers, strict=True
        ):
            axes = [
                (j, float(f.center + f.scale * center[j]), float(f.scale / inverse_scales[j]))
                for j, f in enumerate(features)
                if inverse_scales[j] > 1e-9
            ]
            shapes.append(Gaussian(tuple(axes)))
        return shapes
    for weights, bias in zip(layer.weights, layer.bias, strict=True):
        j = int(np.flatnonzero(weights)[0])
        rate = weights[j] / features[j].scale
        phase = np.sign(rate) * (bias - np.pi / 2 + rate * (origins[j] - features[j].center))
        phase = (phase + np.pi) % (2 * np.pi) - np.pi
        shapes.append(Cosine(j, float(2 * np.pi / abs(rate)), float(phase)))
    return shapes


def expand(fit: Fit, origins: Floats) -> list[Piece]:
    """Monomials by rising degree, then the rest. Powers and phases count from `origins`."""
    function, data = fit.function, fit.data
    features, count = data.encoder.features, len(function.coefficients) + 1
    values = np.append(function.coefficients, function.intercept)
    root, unit = fit.posterior.root[:, -count:], data.sd * data.output.scale
    sums: dict[Powers, dict[int, float]] = defaultdict(dict, {(): {count - 1: 1.0}})
    others, first = [], 0
    for branch in function.branches:
        layer = branch.layers[0]
        if isinstance(layer, Product):
            for place, expansion in enumerate(_monomials(layer, features, origins), first):
                for powers, weight in expansion:
                    sums[powers][place] = weight
        elif not isinstance(layer, Expression):
            for place, shape in enumerate(_shapes(layer, features, origins), first):
                others.append(Piece(float(unit * values[place]), root[:, place], shape))
        first += branch.outputs
    monomials = []
    for powers in sorted(sums, key=lambda term: (degree(term), len(term), term)):
        places, weights = list(sums[powers]), np.array(list(sums[powers].values()))
        offset = 0.0 if powers else data.output.center + data.output.scale * data.mean
        coefficient = float(offset + unit * (values[places] @ weights))
        monomials.append(Piece(coefficient, root[:, places] @ weights, Monomial(powers)))
    return monomials + others


def factored(fit: Fit) -> list[Piece] | None:
    """A polynomial about its inputs' middles, with a piece for each fitted term; else None."""
    function, data = fit.function, fit.data
    origins = [feature.center for feature in data.encoder.features]
    layers = [branch.layers[0] for branch in function.branches]
    if len(layers) != 1 or not isinstance(layer := layers[0], Product):
        return None
    listed = [
        (factor.input, row)
        for factor in layer.factors
        if isinstance(factor, Polynomials)
        for row in _in_powers(factor, data.encoder.features[factor.input], origins[factor.input])
    ]
    constant = data.output.center + data.output.scale * (data.mean + data.sd * function.intercept)
    pieces = [Piece(constant, np.empty(0), Monomial(()))]
    for coefficient, term in zip(function.coefficients, layer.terms, strict=True):
        chosen = [listed[place - 1] for place in term if place]
        leading = data.sd * data.output.scale * np.prod([row[-1] for _, row in chosen])
        monic = tuple((j, tuple((row / row[-1]).tolist())) for j, row in chosen)
        pieces.append(Piece(float(coefficient * leading), np.empty(0), Factored(monic)))
    return pieces
