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

# A limit bends the curve over this share of the residuals of the rows nearest to it. That moves no
# prediction by more than a tenth of the noise there.
_WIDTH_PER_RESIDUAL = 0.6
# The nearest rows are this share of all, since the noise may be different near a limit.
_NEAREST_SHARE = 0.1
# Fewer rows than this would say little about the noise.
_MIN_NEAREST_ROWS = 5
# As a share of the target's scale. Even an exact fit needs a bend of some width.
_MIN_RELATIVE_WIDTH = 1e-9
# As a share of the allowed range, so that the bends at its two ends stay apart.
_MAX_RELATIVE_WIDTH = 0.25
# These are enough rows to estimate the noise, without a pass over a large table.
_MAX_ROWS = 5_000


def monotone(fit: Fit) -> Fit:
    """Return the nearest fit that is monotone in the inputs where the user asked for that."""
    if not fit.function.branches or not fit.data.signs:
        return fit
    first = fit.function.branches[0].layers[0]
    if isinstance(first, Expression):
        with np.errstate(all="ignore"):
            return monotone_formula(fit, first, fit.data.signs)
    if isinstance(first, Product):
        return monotone_product(fit, first, fit.data.signs)
    # A network was trained with weights of the right signs.
    return fit


def within_range(fit: Fit) -> Fit:
    """Return the fit with its predictions bent smoothly into the target's allowed range."""
    data = fit.data
    constraints = data.source.constraints
    if not constraints.has_range:
        return fit
    rows = data.sample(_MAX_ROWS, 0)
    low, high = constraints.limits
    unbounded = data.output.decode(data.mean + data.sd * fit.function(rows.z))
    residuals = np.clip(unbounded, low, high) - rows.source.y
    nearest_count = max(round(_NEAREST_SHARE * len(rows)), _MIN_NEAREST_ROWS)

    def bend_width(limit: float) -> float:
        nearest = np.argsort(np.abs(unbounded - limit))[:nearest_count]
        noise = np.sqrt(np.mean(residuals[nearest] ** 2))
        width = max(_WIDTH_PER_RESIDUAL * noise, _MIN_RELATIVE_WIDTH * data.output.scale)
        return float(min(width, _MAX_RELATIVE_WIDTH * (high - low)))

    # The sign of a width points into the range.
    lower, upper = constraints.target_range
    limits = []
    if lower is not None:
        limits.append(Limit(lower, bend_width(lower)))
    if upper is not None:
        limits.append(Limit(upper, -bend_width(upper)))
    output = changed(data.output, limits=tuple(limits))
    return replace(fit, data=replace(data, output=output))


def clipped(reference: Predictor, limits: tuple[float, float]) -> Predictor:
    """Return a reference whose predictions are cut off at the limits."""
    return replace(reference, predict=lambda x: np.clip(reference.predict(x), *limits))
