"""Penalised B-splines: one curve for each input, and a surface for each pair that needs one.

A function's log prior variance is its block's level, less a rate times its roughness. Levels and
rates are tuned by evidence, so each block is smoothed as it needs.
"""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from basisfit.arrays import Floats, Ints
from basisfit.data.prepared import Prepared
from basisfit.errors import InputError
from basisfit.limits import MAX_BUDGET
from basisfit.methods.shared.linear_fit import fit_basis, with_settings
from basisfit.methods.shared.method import Method, Task
from basisfit.methods.shared.pinning import ByInput, Penalty, by_input
from basisfit.methods.shared.spline_basis import CUBIC_ORDER, Axis, spline_axis
from basisfit.methods.shared.spline_layout import Axes, Layout, fill, grow
from basisfit.model.fit import Fit, Settings
from basisfit.model.function import Branch
from basisfit.model.layers import Product
from basisfit.numerics.linear import ridge
from basisfit.numerics.linear.evidence import tune_variances

# A block is a curve, with one axis, or a surface, with two.
Blocks = list[tuple[Axis, ...]]


class _Effort(NamedTuple):
    """The rows and the steps that tune the smoothing. More take longer for little gain."""

    rows: int
    steps: int


_FULL_EFFORT = _Effort(rows=10_000, steps=50)
_QUICK_EFFORT = _Effort(rows=3_000, steps=20)
# Pinned knots leave no layout to search for, so the smoothing gets more time.
_PINNED_EFFORT = _Effort(rows=20_000, steps=60)
# Beside an input with pinned knots, each other input gets a small curve.
_UNPINNED_FUNCTIONS = 8
# The first, additive fit only supplies residuals, so its curves are small.
_ADDITIVE_FUNCTIONS_PER_INPUT = 10
# For the same reason its tuning is short.
_ADDITIVE_STEPS = 15
# Noise hides the detail that more functions than these could follow.
_NOISY_FUNCTIONS_PER_INPUT = 7
# Smoothing each input separately takes two parameters for each, so it needs this budget per input.
_BUDGET_PER_INPUT_TO_SMOOTH_SEPARATELY = 10
# Tuning starts at this (level, rate). The rate 4 is that of the cubic smoothing spline.
_START = (0.0, 4.0)
# The bounds on (level, rate) lie widely around the start.
_LOWER_BOUNDS = (-20, 0.3)
_UPPER_BOUNDS = (35, 16)
# Relative to the largest. A function with so little prior variance is already switched off.
_MIN_LOG_VARIANCE = -80
# Pinned knots that agree to this many decimals, in half ranges of the input, are one knot.
_KNOT_DECIMALS = 12
# A knot that is no farther than this outside the range is on its end, but for rounding.
_END_TOLERANCE = 1e-9
# A knot that is nearer than this to an end would leave an all but empty interval.
_MIN_END_GAP = 1e-6


class SplineSettings(Settings, frozen=True):
    """What the user may pin: the inner knots of any inputs, and the penalty."""

    knots: ByInput | None = None
    penalty: Penalty | None = None


@dataclass(frozen=True, eq=False)
class _Smoothed:
    """A basis of B-splines, and the root of the prior covariance of its coefficients."""

    layer: Product
    prior: Floats

    def fit(self, data: Prepared, penalty: float | None = None, tuned: int = 0) -> Fit:
        return fit_basis(data, [Branch((self.layer,))], self.prior, penalty, tuned=tuned)


def _layer(blocks: Blocks) -> Product:
    """Return the layer whose terms are the tensor products of each block's axes."""
    axes = list(dict.fromkeys(axis for block in blocks for axis in block))
    # A product layer numbers its factors' outputs from 1, since 0 stands for no factor.
    starts = np.cumsum([1, *(axis.factor.outputs for axis in axes)])
    start_of = dict(zip(axes, starts, strict=False))
    width = max(map(len, blocks))
    terms = []
    for block in blocks:
        outputs = [start_of[axis] + np.arange(axis.factor.outputs) for axis in block]
        grid = np.stack(np.meshgrid(*outputs, indexing="ij"), axis=-1).reshape(-1, len(block))
        terms.append(np.pad(grid, [(0, 0), (0, width - len(block))]))
    return Product(tuple(axis.factor for axis in axes), np.vstack(terms))


def _indicators(labels: Ints) -> Floats:
    """Return one column of zeros and ones for each distinct label, in rising order."""
    _, groups = np.unique(labels, return_inverse=True)
    return np.eye(groups.max() + 1)[groups]


def _covariates(blocks: Blocks, separately: bool) -> tuple[Floats, Floats]:
    """Return what the levels multiply in each function's log variance, and what the rates do.

    Each surface has its own level, and all surfaces share a rate. Curves that are smoothed
    `separately` have their own of both. Otherwise they share one level, and the surfaces' rate.
    """
    roughness = [
        reduce(np.add.outer, [axis.roughness for axis in block]).ravel() for block in blocks
    ]
    block_of = np.repeat(np.arange(len(blocks)), list(map(len, roughness)))
    in_surface = np.array([len(block) == 2 for block in blocks])[block_of]
    shared = np.full(len(block_of), -1)
    if separately:
        level_of = block_of
        rate_of = np.where(in_surface, shared, block_of)
    else:
        level_of = np.where(in_surface, block_of, shared)
        rate_of = shared
    rates = _indicators(rate_of) * np.concatenate(roughness)[:, None]
    return _indicators(level_of), rates[:, rates.any(axis=0)]


def _smooth(rows: Prepared, blocks: Blocks, *, separately: bool, steps: int) -> _Smoothed:
    """Return the basis of the blocks, with the prior that the evidence prefers."""
    layer = _layer(blocks)
    modes = block_diag(*(reduce(np.kron, [axis.modes for axis in block]) for block in blocks))
    design = ridge.Design(lambda z: layer(z) @ modes, modes.shape[1], rows.z, rows.y, rows.weights)
    gram = ridge.moments(design)[0]
    levels, rates = _covariates(blocks, separately)
    covariates = np.hstack([levels, -rates])
    counts = levels.shape[1], rates.shape[1]
    start = np.repeat(_START, counts)
    low = np.repeat(_LOWER_BOUNDS, counts)
    high = np.repeat(_UPPER_BOUNDS, counts)
    point = tune_variances(gram, len(rows), covariates, start, low, high, steps)
    log_variances = covariates @ point
    relative = np.maximum(log_variances - log_variances.max(), _MIN_LOG_VARIANCE)
    return _Smoothed(layer, modes * np.exp(relative / 2))


def _pinned_axis(data: Prepared, position: int, knots: Floats) -> Axis:
    """Return the basis on those of the user's knots that lie within the input's range."""
    encoded = np.unique(data.encoder.features[position].encode(knots).round(_KNOT_DECIMALS))
    if np.abs(encoded).min() > 1 + _END_TOLERANCE:
        raise InputError(
            f"No knot lies within the range of {data.names[position]!r}. Check units.",
            code="bad-setting",
        )
    inner = encoded[np.abs(encoded) < 1 - _MIN_END_GAP]
    return spline_axis(position, np.r_[-1, inner, 1])


def _at_pinned_knots(task: Task, pinned: dict[int, Floats], penalty: float | None) -> Fit:
    """Return an additive spline that has the user's knots in the inputs that they named."""
    data = task.data
    # The size is checked before the bases are built, since very many knots would take long.
    pinned_size = sum(len(knots) + CUBIC_ORDER for knots in pinned.values())
    task.allow_pinned(pinned_size, "This spline", MAX_BUDGET)
    axes = Axes(data.sample(_PINNED_EFFORT.rows, task.seed))
    blocks: Blocks = [(axes.get(j, _UNPINNED_FUNCTIONS),) for j in range(data.inputs)]
    for j, knots in pinned.items():
        blocks[j] = (_pinned_axis(data, j, knots),)
    smoothed = _smooth(axes.rows, blocks, separately=True, steps=_PINNED_EFFORT.steps)
    tuned = 2 * data.inputs
    task.allow_pinned(smoothed.layer.outputs + 1 + tuned, "This spline", MAX_BUDGET)
    return smoothed.fit(data, penalty, tuned)


def _blocks_of(axes: Axes, layout: Layout) -> Blocks:
    return [tuple(axes.get(j, size) for j in inputs) for inputs, size in layout.items()]


def _lines(axes: Axes) -> Layout:
    return {(j,): 1 for j in range(axes.rows.inputs)}


def _choose_layout(axes: Axes, room: int, separately: bool) -> Layout:
    """Start from small curves, refine what their residuals call for, and fill the room left."""
    rows = axes.rows
    additive_room = min(_ADDITIVE_FUNCTIONS_PER_INPUT * rows.inputs, max(room // 2, rows.inputs))
    layout = fill(axes, _lines(axes), additive_room)
    if rows.inputs > 1:
        blocks = _blocks_of(axes, layout)
        additive = _smooth(rows, blocks, separately=separately, steps=_ADDITIVE_STEPS).fit(rows)
        residuals = (rows.y - additive.function(rows.z)) * np.sqrt(rows.weights)
        layout = grow(axes, layout, residuals, room)
    return fill(axes, layout, room)


def fit_spline(task: Task, settings: SplineSettings) -> Fit:
    """Return penalised splines that fill the budget, or that have the user's knots."""
    if settings.knots is not None:
        pinned = by_input(task.data, settings.knots, "knots")
        return _at_pinned_knots(task, pinned, settings.penalty)
    data = task.warped
    separately = 1 < data.inputs <= task.budget / _BUDGET_PER_INPUT_TO_SMOOTH_SEPARATELY
    tuned = 2 * data.inputs + 1 if separately else 2
    overhead = 1 + data.warps + tuned
    task.require(overhead + data.inputs, f"A spline in {data.inputs} inputs")

    effort = _FULL_EFFORT if task.thorough else _QUICK_EFFORT
    axes = Axes(data.sample(effort.rows, task.seed))
    room = task.budget - overhead
    if task.is_broad_and_noisy:
        # The other teachers of a blend find the interactions, in less time.
        layout = fill(axes, _lines(axes), min(room, _NOISY_FUNCTIONS_PER_INPUT * data.inputs))
    else:
        layout = _choose_layout(axes, room, separately)
    blocks = _blocks_of(axes, layout)
    smoothed = _smooth(axes.rows, blocks, separately=separately, steps=effort.steps)
    pairs = [[data.names[j] for j in inputs] for inputs in layout if len(inputs) == 2]
    fit = smoothed.fit(data, settings.penalty, tuned + len(pairs))
    return with_settings(fit, pairs=pairs)


SPLINE = Method("spline", "dense", fit_spline, SplineSettings, basis="splines", monotone=True)
