"""Penalised B-splines: one curve an input, and a surface for each pair that earns one.

A function's log prior variance is its block's level, less a rate times its roughness. Levels and
rates are tuned by evidence, so each block is smoothed as it needs.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.linalg import block_diag

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.errors import InputError
from basisfit.limits import MAX_BUDGET
from basisfit.methods.shared.linear_fit import fit_basis, with_settings
from basisfit.methods.shared.method import Method, Task
from basisfit.methods.shared.pinning import ByInput, Penalty, by_input
from basisfit.methods.shared.spline_basis import Axis, spline_axis
from basisfit.methods.shared.spline_layout import Axes, Layout, fill, grow
from basisfit.model.fit import Fit, Settings
from basisfit.model.function import Branch
from basisfit.model.layers import Product
from basisfit.numerics.linear import ridge
from basisfit.numerics.linear.evidence import tune_variances

Blocks = list[tuple[Axis, ...]]
# Rows and steps of smoothing at full and at quick effort: more take longer for little gain.
_ROWS, _QUICK_ROWS, _STEPS, _QUICK_STEPS = 10_000, 3_000, 50, 20
# Pinned knots leave no layout to search for, so smoothing gets more; other inputs get small curves.
_PINNED_ROWS, _PINNED_STEPS, _UNPINNED_FUNCTIONS = 20_000, 60, 8
# The additive fit only supplies residuals, so its curves are small and its tuning short.
_FIRST_FUNCTIONS, _FIRST_STEPS = 10, 15
# Smoothing an input apart takes two parameters from the basis, so it needs this budget an input.
_BUDGET_TO_SMOOTH_APART = 10
# (level, rate). The rate 4 is the cubic smoothing spline's, and the bounds are wide around it.
_START, _LOW, _HIGH = (0.0, 4.0), (-20, 0.3), (35, 16)


class SplineSettings(Settings, frozen=True):
    knots: ByInput | None = None
    penalty: Penalty | None = None


@dataclass(frozen=True, eq=False)
class _Smoothed:
    layer: Product
    prior: Floats


def _layer(blocks: Blocks) -> Product:
    axes = list(dict.fromkeys(axis for block in blocks for axis in block))
    starts = dict(zip(axes, np.cumsum([1, *(a.factor.outputs for a in axes)]), strict=False))
    order, rows = max(map(len, blocks)), []
    for block in blocks:
        places = [starts[axis] + np.arange(axis.factor.outputs) for axis in block]
        grid = np.stack(np.meshgrid(*places, indexing="ij"), axis=-1).reshape(-1, len(block))
        rows.append(np.pad(grid, [(0, 0), (0, order - len(block))]))
    return Product(tuple(axis.factor for axis in axes), np.vstack(rows))


def _covariates(blocks: Blocks, separately: bool) -> tuple[Floats, Floats]:
    """Which level applies to each function, and which rate with what roughness."""
    roughness = [reduce(np.add.outer, [a.roughness for a in block]).ravel() for block in blocks]
    owner = np.repeat(np.arange(len(blocks)), list(map(len, roughness)))
    paired = np.array([len(block) == 2 for block in blocks])[owner]
    level = np.unique(np.where(paired | separately, owner, -1), return_inverse=True)[1]
    rate = np.unique(np.where(paired | (not separately), -1, owner), return_inverse=True)[1]
    rates = np.eye(rate.max() + 1)[rate] * np.concatenate(roughness)[:, None]
    return np.eye(level.max() + 1)[level], rates[:, rates.any(axis=0)]


def _smooth(rows: Prepared, blocks: Blocks, separately: bool, steps: int) -> _Smoothed:
    layer = _layer(blocks)
    modes = block_diag(*(reduce(np.kron, [axis.modes for axis in block]) for block in blocks))
    design = ridge.Design(lambda z: layer(z) @ modes, modes.shape[1], rows.z, rows.y, rows.weights)
    levels, rates = _covariates(blocks, separately)
    counts = levels.shape[1], rates.shape[1]
    start, low, high = (np.repeat(pair, counts) for pair in (_START, _LOW, _HIGH))
    covariates = np.hstack([levels, -rates])
    point = tune_variances(ridge.moments(design)[0], len(rows), covariates, start, low, high, steps)
    exponents = covariates @ point
    return _Smoothed(layer, modes * np.exp(np.maximum(exponents - exponents.max(), -80) / 2))


def _at_pinned_knots(task: Task, pinned: dict[int, Floats], penalty: float | None) -> Fit:
    data, axes = task.data, Axes(task.data.sample(_PINNED_ROWS, task.seed))
    blocks: Blocks = [(axes.get(j, _UNPINNED_FUNCTIONS),) for j in range(data.inputs)]
    task.allow_pinned(sum(len(knots) + 4 for knots in pinned.values()), "This spline", MAX_BUDGET)
    for j, knots in pinned.items():
        inner = np.unique(data.encoder.features[j].encode(knots).round(12))
        if np.abs(inner).min() > 1 + 1e-9:
            raise InputError(
                f"No knot lies within the range of {data.names[j]!r}. Check units.",
                code="bad-setting",
            )
        blocks[j] = (spline_axis(j, np.r_[-1, inner[np.abs(inner) < 1 - 1e-6], 1]),)
    smoothed = _smooth(axes.rows, blocks, True, _PINNED_STEPS)
    tuned = 2 * data.inputs
    task.allow_pinned(smoothed.layer.outputs + 1 + tuned, "This spline", MAX_BUDGET)
    return fit_basis(data, [Branch((smoothed.layer,))], smoothed.prior, penalty, tuned=tuned)


def fit_spline(task: Task, settings: SplineSettings) -> Fit:
    if settings.knots is not None:
        return _at_pinned_knots(
            task, by_input(task.data, settings.knots, "knots"), settings.penalty
        )
    data = task.pilot.data
    separately = 1 < data.inputs <= task.budget / _BUDGET_TO_SMOOTH_APART
    tuned = 2 * data.inputs + 1 if separately else 2
    room = task.budget - 1 - data.warps - tuned
    task.require(task.budget - room + data.inputs, f"A spline in {data.inputs} inputs")
    axes = Axes(data.sample(_ROWS if task.thorough else _QUICK_ROWS, task.seed))
    rows, steps = axes.rows, _STEPS if task.thorough else _QUICK_STEPS

    def blocks_of(layout: Layout) -> Blocks:
        return [tuple(axes.get(j, size) for j in inputs) for inputs, size in layout.items()]

    layout: Layout = {(j,): 1 for j in range(data.inputs)}
    layout = fill(axes, layout, min(_FIRST_FUNCTIONS * data.inputs, max(room // 2, data.inputs)))
    if data.inputs > 1:
        additive = _smooth(rows, blocks_of(layout), separately, _FIRST_STEPS)
        first = fit_basis(rows, [Branch((additive.layer,))], additive.prior)
        layout = grow(axes, layout, (rows.y - first.function(rows.z)) * np.sqrt(rows.weights), room)
    layout = fill(axes, layout, room)
    smoothed = _smooth(rows, blocks_of(layout), separately, steps)
    pairs = [[data.names[j] for j in inputs] for inputs in layout if len(inputs) == 2]
    branches = [Branch((smoothed.layer,))]
    fit = fit_basis(data, branches, smoothed.prior, settings.penalty, tuned=tuned + len(pairs))
    return with_settings(fit, pairs=pairs)


SPLINE = Method("spline", "dense", fit_spline, SplineSettings, "splines", monotone=True)
