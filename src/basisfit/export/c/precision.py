"""What single precision costs a model, found by doing the C code's arithmetic in NumPy.

No compiler is needed. Sums run in the order of the C loops, because NumPy's own order rounds less.
"""

from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats, chunks
from basisfit.errors import InputError
from basisfit.export.c.unit import single
from basisfit.export.essentials import factors, summands
from basisfit.export.probes import probe_rows
from basisfit.model.layers import Dense, Factor, Layer, Polynomials, Radial
from basisfit.model.model import Model
from basisfit.radial import profile

_PROBES = 4_000
# Other rows, another math library or fused multiply-adds round differently.
_MARGIN = 3
_SHARE_OF_ERROR = 0.1
_SHARE_OF_SPREAD = 0.01
# A fit to noiseless data has next to no error, yet is not ruined by a float's own rounding.
_HARMLESS_SHARE_OF_SPREAD = 1e-5


@dataclass(frozen=True)
class Loss:
    """Differences from the float64 prediction on `rows` probe rows, in the target's units."""

    typical: float
    largest: float
    rows: int

    @property
    def sentence(self) -> str:
        return (
            f"float32 loses up to {_MARGIN * self.largest:.2g} in the target's units, within the "
            f"range of the training data. That is {_MARGIN} times the largest difference from "
            f"float64 on {self.rows} probe rows; its root mean square is {self.typical:.2g}."
        )


def _factor(factor: Factor, z: Floats) -> Floats:
    if not isinstance(factor, Polynomials):
        # De Boor's recurrence is stable: what counts is the rounding of z and of the knots.
        knots = single(factor.knots).astype(float)
        if not (np.diff(knots) > 0).all():
            return np.full((factor.outputs, len(z)), np.nan, np.float32)
        return single(type(factor)(factor.input, knots)(z.astype(float)))
    z = z if factor.reach is None else np.clip(z, -float(factor.reach), float(factor.reach))
    values = [np.zeros_like(z), np.ones_like(z)]
    for rise, fall in zip(single(factor.alpha), single(factor.beta), strict=True):
        values.append(rise * z * values[-1] - fall * values[-2])
    return np.array(values[2:])


def _layer(layer: Layer, z: Floats) -> Floats:
    sums = np.zeros((len(z), layer.outputs), np.float32)
    if isinstance(layer, Dense):
        sums += single(layer.bias)
        for values, weights in zip(z.T, single(layer.weights).T, strict=True):
            sums += values[:, None] * weights
        return sums if layer.activation == "identity" else getattr(np, layer.activation)(sums)
    if isinstance(layer, Radial):
        columns = zip(z.T, single(layer.centers).T, single(layer.inverse_scales).T, strict=True)
        for values, centers, inverse_scales in columns:
            sums += ((values[:, None] - centers) * inverse_scales) ** 2
        return profile(layer.shape, sums)
    ones = np.ones((1, len(z)), np.float32)
    listed = np.vstack([ones, *(_factor(f, z[:, f.input]) for f in factors(layer))])
    return listed[layer.terms].prod(axis=1).T


def _predict(model: Model, x: Floats) -> Floats:
    constant, parts = summands(model)
    total, z = np.full(len(x), constant), single(model.encoder.encode(x))
    for branch, coefficients in parts:
        for rows in chunks(len(x), 8 * len(coefficients)):
            values = z[rows]
            for layer in branch.layers:
                values = _layer(layer, values)
            total[rows] += np.cumsum(values * single(coefficients), axis=1)[:, -1]
    return model.output.decode(total)


def acceptable_loss(model: Model) -> Loss:
    """The loss, or a refusal where it would spoil the model."""
    x = probe_rows(model, _PROBES)
    exact, error = model.predict(x), model.provenance.held_out_rmse
    with np.errstate(all="ignore"):
        shares = np.abs(_predict(model, x) - exact) / model.output.scale
        shares[np.isnan(shares)] = np.inf
        typical, largest = model.output.scale * np.array([np.mean(shares**2) ** 0.5, shares.max()])
    spread = model.output.scale * model.uncertainty.spread
    if model.output.warp:
        # The spread on record is that of the bent target, which flatters a skewed one.
        spread = min(spread, float(np.hypot(exact.std(), error)))
    if largest > _SHARE_OF_SPREAD * spread:
        harm = f"up to {largest:.2g}, where the target's spread is {spread:.2g}"
    elif typical > max(_SHARE_OF_ERROR * error, _HARMLESS_SHARE_OF_SPREAD * spread):
        harm = f"typically {typical:.2g}, where the model's own error is {error:.2g}"
    else:
        return Loss(float(typical), float(largest), len(x))
    raise InputError(
        f"float32 would ruin this model: its rounding moves predictions by {harm}. Export without "
        "--float32, or fit a model whose terms cancel less: a smaller budget, a larger penalty or "
        "another method."
    )
