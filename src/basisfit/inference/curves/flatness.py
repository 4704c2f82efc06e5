"""Which curves show no response, so that a formula's constants would only describe their noise."""

from collections.abc import Sequence
from enum import Enum

import numpy as np
from scipy.special import chdtrc, fdtrc, ndtri

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.inference.ranks import rank_shares
from basisfit.messages import Note
from basisfit.model.explanation import Statistics
from basisfit.model.fit import Fit
from basisfit.parametric.curves.search import Found
from basisfit.parametric.deviance import known_noise
from basisfit.parametric.expressions import linear_constants
from basisfit.wording import figure

# A curve responds if the formula beats a level with a lower p-value than this. The constants of a
# step or a peak are not identified on a level, which makes the true rate a little higher.
_RESPONSE_LEVEL = 0.02
# A single fit keeps its constants in any case, and is only called flat at the usual level.
_SINGLE_RESPONSE_LEVEL = 0.05
# A curve of few rows knows little of its own noise. It also responds if the formula explains this
# share of its scatter,
_OBVIOUS_SHARE = 0.95
# or this lower share, and far more than the noise of the other curves would.
_LARGE_SHARE = 0.8
_BORROWED_LEVEL = 1e-3
# A response that the formula misses must show at this level in the ranks of the rows,
_MISSED_LEVEL = 5e-4
# as a polynomial of up to this degree, which can rise, fall or peak.
_MISSED_DEGREE = 3
# A cost for each row under this share of the target's square is rounding.
_ROUNDING = 1e-24


class Response(Enum):
    """Whether the formula follows a response, there is none, or there is one that it misses."""

    FOLLOWED = "followed"
    FLAT = "flat"
    MISSED = "missed"


def _normal_scores(values: Floats) -> Floats:
    """Return the normal quantiles of the values' ranks. Equal values share one."""
    return np.asarray(ndtri(rank_shares(values)))


def trend_p_value(inputs: Floats, y: Floats) -> float:
    """Test whether a target follows its inputs at all, assuming no formula and no kind of noise."""
    scores = _normal_scores(y)
    scores -= scores.mean()
    powers = [
        _normal_scores(column) ** degree
        for column in inputs.T
        for degree in range(1, _MISSED_DEGREE + 1)
    ]
    design = np.column_stack([np.ones(len(y)), *powers])
    coefficients, _, rank, _ = np.linalg.lstsq(design, scores)
    left_over = float(np.sum((scores - design @ coefficients) ** 2))
    explained = max(float(scores @ scores) - left_over, 0.0)
    dof = len(y) - rank
    if dof < 1 or rank < 2 or not explained:
        return 1.0
    f = explained / (rank - 1) / max(left_over / dof, np.finfo(float).tiny)
    return float(fdtrc(rank - 1, dof, f))


def responses(curves: Sequence[Prepared], found: Sequence[Found]) -> list[Response]:
    """Return the kind of response of each curve, from the F test of its formula against a level."""
    constants = len(found[0].values)
    gained_dof = max(constants - 1, 1)
    rows = np.array([curve.source.counts.sum() for curve in curves])
    dofs = np.maximum(rows - constants, 1)
    # In these units, the costs of different curves compare, and known noise has a variance of 1.
    units = np.array([known_noise(curve) ** 2 for curve in curves])
    costs = np.array([each.cost for each in found]) / units
    level_costs = np.array([each.level_cost for each in found]) / units
    gains = np.maximum(level_costs - costs, 0)
    variances = costs / dofs

    with np.errstate(all="ignore"):
        if curves[0].source.is_scale_known:
            p_values = chdtrc(gained_dof, gains / np.maximum(variances, 1))
            responds = p_values < _RESPONSE_LEVEL
        else:
            responds = fdtrc(gained_dof, dofs, gains / gained_dof / variances) < _RESPONSE_LEVEL
            borrowed = fdtrc(gained_dof, dofs.sum(), gains / gained_dof / np.median(variances))
            responds |= (borrowed < _BORROWED_LEVEL) & (gains > _LARGE_SHARE * level_costs)
            responds |= gains > _OBVIOUS_SHARE * level_costs

    kinds = []
    for curve, own, has_response in zip(curves, found, responds, strict=True):
        if own.level_cost <= _ROUNDING * float(curve.y @ curve.y):
            kinds.append(Response.FLAT)
        elif has_response:
            kinds.append(Response.FOLLOWED)
        elif trend_p_value(curve.z, curve.y) < _MISSED_LEVEL:
            kinds.append(Response.MISSED)
        else:
            kinds.append(Response.FLAT)
    return kinds


def no_response_notes(fit: Fit, statistics: Statistics | None) -> tuple[Note, ...]:
    """Return a note if a single curve is flat, so that its nonlinear constants mean nothing."""
    expression = fit.function.expression
    if not (expression and expression.inputs and statistics and statistics.residual_dof):
        return ()
    everything = range(len(expression.constants))
    r2 = statistics.r2
    is_linear = len(linear_constants(expression, everything)) == len(everything)
    # A formula that is far worse than a level has another fault.
    if is_linear or r2 is None or not 0 <= r2 < _LARGE_SHARE:
        return ()
    gained_dof = max(expression.stored - 1, 1)
    f = r2 / gained_dof / ((1 - r2) / statistics.residual_dof)
    p_value = float(fdtrc(gained_dof, statistics.residual_dof, f))
    if p_value < _SINGLE_RESPONSE_LEVEL or trend_p_value(fit.data.z, fit.data.y) < _MISSED_LEVEL:
        return ()
    text = (
        f"The curve is flat: the formula follows {fit.data.source.target!r} no better than a level "
        f"does (F test, p = {figure(p_value, 2)}). Its constants describe only the scatter, so do "
        "not report them."
    )
    return (Note("flat-curve", text),)
