"""From a method's free fit to one that keeps the data's constraints."""

from dataclasses import replace

import numpy as np
from msgspec.structs import replace as changed

from basisfit.data.soft_range import Limit
from basisfit.methods.shared.monotone.formulas import monotone_formula
from basisfit.methods.shared.monotone.products import monotone_product
from basisfit.model.expression import Expression
from basisfit.model.fit import Fit, Predictor
from basisfit.model.layers import Product

# A limit bends the curve over this share of the residuals of the tenth of the rows nearest to it.
# That moves no prediction by more than a tenth of the noise there.
_WIDTH_A_RESIDUAL, _NEAREST_SHARE, _FEWEST_NEAREST = 0.6, 0.1, 5
_ROWS = 5_000


def monotone(fit: Fit) -> Fit:
    """A network needs no more: it was trained with weights of the right signs."""
    if not (fit.function.branches and (signs := fit.data.signs)):
        return fit
    first = fit.function.branches[0].layers[0]
    if isinstance(first, Expression):
        with np.errstate(all="ignore"):
            return monotone_formula(fit, first, signs)
    return monotone_product(fit, first, signs) if isinstance(first, Product) else fit


def within_range(fit: Fit) -> Fit:
    data, constraints = fit.data, fit.data.source.constraints
    if not constraints.has_range:
        return fit
    rows, (low, high), limits = data.sample(_ROWS, 0), constraints.limits, []
    free = data.output.decode(data.mean + data.sd * fit.function(rows.z))
    residuals = np.clip(free, low, high) - rows.source.y
    for value, sign in zip(constraints.target_range, (1, -1), strict=True):
        if value is not None:
            count = max(round(_NEAREST_SHARE * len(rows)), _FEWEST_NEAREST)
            near = residuals[np.argsort(np.abs(free - value))[:count]]
            width = max(_WIDTH_A_RESIDUAL * np.sqrt(np.mean(near**2)), 1e-9 * data.output.scale)
            limits.append(Limit(value, sign * float(min(width, (high - low) / 4))))
    return replace(fit, data=replace(data, output=changed(data.output, limits=tuple(limits))))


def clipped(reference: Predictor, limits: tuple[float, float]) -> Predictor:
    return replace(reference, predict=lambda x: np.clip(reference.predict(x), *limits))
