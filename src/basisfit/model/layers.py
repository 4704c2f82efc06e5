"""The kinds of layer. Each maps (rows, inputs) to (rows, outputs), with NumPy alone."""

from typing import Literal, Self, TypeAlias

import numpy as np
from msgspec import field

from basisfit.arrays import Floats, Ints, short_chunks, squared_distances
from basisfit.model.expression import Expression
from basisfit.numerics.radial import RadialShape, profile, profile_decline
from basisfit.plain import Plain, require


def sine(angles: Floats) -> Floats:
    """Return sines by the tangent of half the angle, since NumPy vectorises tan but not sin."""
    tangent = angles / 2
    np.tan(tangent, out=tangent)
    denominator = np.square(tangent)
    denominator += 1
    tangent /= denominator
    tangent *= 2
    return tangent


class Dense(Plain, frozen=True, tag="dense", tag_field="kind"):
    """The layer activation(weights @ z + bias), with weights as (outputs, inputs)."""

    weights: Floats
    bias: Floats
    activation: Literal["identity", "tanh", "sin"]

    def __post_init__(self) -> None:
        require(self.weights.ndim == 2, "dense weights are not a matrix")
        require(self.bias.shape == self.weights.shape[:1], "a bias does not match its weights")

    @classmethod
    def waves(cls, frequencies: Floats) -> Self:
        """Return the layer of the cosine of each row of frequencies, and then the sine of each."""
        phases = np.repeat([np.pi / 2, 0], len(frequencies))
        return cls(np.vstack([frequencies, frequencies]), phases, "sin")

    @property
    def outputs(self) -> int:
        return len(self.bias)

    @property
    def stored(self) -> int:
        return self.weights.size + self.bias.size

    def accepts(self, inputs: int) -> bool:
        return self.weights.shape[1] == inputs

    def __call__(self, z: Floats) -> Floats:
        sums = z @ self.weights.T
        sums += self.bias
        if self.activation == "identity":
            return sums
        return np.tanh(sums, out=sums) if self.activation == "tanh" else sine(sums)

    def backward(self, z: Floats, values: Floats, slope: Floats) -> tuple[Floats, Floats]:
        """Turn derivatives by the outputs into those by the weights then biases, and by z."""
        if self.activation == "tanh":
            slope = slope * (1 - values**2)
        elif self.activation == "sin":
            slope = slope * np.cos(z @ self.weights.T + self.bias)
        by_weights = (slope[:, :, None] * z[:, None, :]).reshape(len(z), self.weights.size)
        return np.hstack([by_weights, slope]), slope @ self.weights


class Radial(Plain, frozen=True, tag="radial", tag_field="kind"):
    """profile(|(z - center) * inverse_scales|^2) for each center.

    The inverse length scales are (1, inputs) where all centers share them, else like `centers`.
    """

    centers: Floats
    inverse_scales: Floats = field(name="sharpness")
    shape: RadialShape = "gaussian"

    def __post_init__(self) -> None:
        require(self.centers.ndim == 2, "radial centers are not a matrix")
        shapes = self.centers.shape, (1, self.centers.shape[1])
        require(self.inverse_scales.shape in shapes, "length scales do not match their centers")

    @property
    def outputs(self) -> int:
        return len(self.centers)

    @property
    def stored(self) -> int:
        return self.centers.size + self.inverse_scales.size

    def accepts(self, inputs: int) -> bool:
        return self.centers.shape[1] == inputs

    def _squared_distances(self, z: Floats) -> Floats:
        """Return the scaled squared distance of each row from each centre."""
        # With shared scales and several inputs, one matrix product replaces the loop.
        if len(self.inverse_scales) == 1 and z.shape[1] > 2:
            return squared_distances(z * self.inverse_scales, self.centers * self.inverse_scales)
        squared = np.zeros((len(z), self.outputs))
        for j in range(z.shape[1]):
            squared += ((z[:, j, None] - self.centers[:, j]) * self.inverse_scales[:, j]) ** 2
        return squared

    def __call__(self, z: Floats) -> Floats:
        values = np.empty((len(z), self.outputs))
        for rows in short_chunks(len(z), self.outputs):
            values[rows] = profile(self.shape, self._squared_distances(z[rows]))
        return values

    def backward(self, z: Floats, values: Floats, slope: Floats) -> tuple[Floats, Floats]:
        """Turn derivatives by the outputs into those by centers, log inverse scales and z."""
        slope = slope * profile_decline(self.shape, self._squared_distances(z), values)
        offsets = (z[:, None, :] - self.centers) * self.inverse_scales
        pull = slope[:, :, None] * offsets
        by_centers = pull * self.inverse_scales
        parts = [part.reshape(len(z), self.centers.size) for part in (by_centers, -pull * offsets)]
        return np.hstack(parts), -by_centers.sum(axis=1)


class Polynomials(Plain, frozen=True, tag="polynomials", tag_field="kind"):
    """p[1], ..., p[n] of one input: p[k + 1] = alpha[k] z p[k] - beta[k] p[k - 1], p[0] = 1.

    With a `reach`, z is first clipped to [-reach, reach], where high powers would run away.
    """

    input: int
    alpha: Floats = field(name="rise")
    beta: Floats = field(name="fall")
    reach: float | None = None

    def __post_init__(self) -> None:
        require(self.alpha.ndim == 1 and self.alpha.shape == self.beta.shape, "a broken recurrence")
        require(self.reach is None or self.reach >= 1, "a polynomial does not reach its data")

    @property
    def outputs(self) -> int:
        return len(self.alpha)

    @property
    def stored(self) -> int:
        return 2 * len(self.alpha) + (self.reach is not None)

    def __call__(self, z: Floats) -> Floats:
        """Return the values as (outputs, rows)."""
        z = z if self.reach is None else np.clip(z, -self.reach, self.reach)
        # The first two rows are p[-1] = 0 and p[0] = 1.
        values = np.zeros((self.outputs + 2, len(z)))
        values[1] = 1
        for k in range(self.outputs):
            values[k + 2] = self.alpha[k] * z * values[k + 1] - self.beta[k] * values[k]
        return values[2:]


class Splines(Plain, frozen=True, tag="splines", tag_field="kind"):
    """Cubic B-splines of one input, which go on as straight lines beyond the end knots.

    `knots` rise strictly and include both ends, which count four times.
    """

    input: int
    knots: Floats

    def __post_init__(self) -> None:
        require(self.knots.ndim == 1 and len(self.knots) > 1, "a spline lacks knots")
        require((np.diff(self.knots) > 0).all(), "knots do not rise")

    @property
    def outputs(self) -> int:
        return len(self.knots) + 2

    @property
    def stored(self) -> int:
        return len(self.knots)

    def __call__(self, z: Floats) -> Floats:
        """Return the values as (outputs, rows). De Boor's recurrence gives the nonzero ones."""
        knots = self.knots
        padded = np.concatenate([[knots[0]] * 3, knots, [knots[-1]] * 3])
        inside = z.clip(knots[0], knots[-1])
        first = np.minimum(np.searchsorted(knots, inside, side="right") - 1, len(knots) - 2)
        # These are the three knots on either side of each point.
        near = padded[first + np.arange(1, 7)[:, None]]
        active = np.ones((1, len(z)))
        for degree in (1, 2, 3):
            left, right = near[3 - degree : 3], near[3 : 3 + degree]
            shares = active * (inside - left) / (right - left)
            raised = np.zeros((degree + 1, len(z)))
            raised[1:] = shares
            raised[:-1] += active - shares
            active = raised
        values = np.zeros((self.outputs, len(z)))
        values[first + np.arange(4)[:, None], np.arange(len(z))] = active
        # Beyond an end knot, only the two outermost splines have a slope.
        below = 3 * np.minimum(z - knots[0], 0) / (knots[1] - knots[0])
        above = 3 * np.maximum(z - knots[-1], 0) / (knots[-1] - knots[-2])
        values[:2] += [-below, below]
        values[-2:] += [-above, above]
        return values


Factor: TypeAlias = Polynomials | Splines


class Product(Plain, frozen=True, tag="product", tag_field="kind"):
    """Products of functions of one input each.

    The constant 1, then each factor's outputs in turn, form a list. A row of `terms` holds the
    positions in that list of the functions that one output multiplies.
    """

    factors: tuple[Factor, ...]
    terms: Ints

    def __post_init__(self) -> None:
        listed = sum(factor.outputs for factor in self.factors)
        require(self.terms.ndim == 2 and self.terms.shape[1] > 0, "terms are not a matrix")
        require(((self.terms >= 0) & (self.terms <= listed)).all(), "a term names no function")

    @property
    def outputs(self) -> int:
        return len(self.terms)

    @property
    def stored(self) -> int:
        return int(np.count_nonzero(self.terms)) + sum(factor.stored for factor in self.factors)

    def accepts(self, inputs: int) -> bool:
        return all(0 <= factor.input < inputs for factor in self.factors)

    def __call__(self, z: Floats) -> Floats:
        outputs = [factor(z[:, factor.input]) for factor in self.factors]
        listed = np.vstack([np.ones((1, len(z))), *outputs])
        result = listed[self.terms[:, 0]]
        for positions in self.terms.T[1:]:
            result *= listed[positions]
        return result.T


Layer: TypeAlias = Dense | Radial | Product | Expression
