"""What single precision costs a model, found by doing the C code's arithmetic in NumPy.

No compiler is needed: the graph that the C is printed from has float32 nodes.
"""

import numpy as np

from basisfit.arrays import Floats
from basisfit.errors import InputError
from basisfit.export.artefact import Request
from basisfit.expr.evaluation import evaluate
from basisfit.expr.node import Node
from basisfit.model.lowering.program import Program, gradient
from basisfit.model.model import ModelRecord
from basisfit.model.probes import probe_rows

_PROBES = 4_000
# Other rows, another math library or fused multiply-adds round differently.
_MARGIN = 3
_SHARE_OF_ERROR = 0.1
_SHARE_OF_SPREAD = 0.01
# A fit to noiseless data has next to no error, yet is not ruined by a float's own rounding.
_HARMLESS_SHARE_OF_SPREAD = 1e-5
# An input needs this many floats within its range, as a 13-bit converter has steps.
_FINEST_STEP = 1e-4
_SHARE_OF_SLOPE, _SHARE_OF_WIDTH = 0.01, 0.05


def _check_inputs(model: ModelRecord) -> None:
    for bounds in model.support.bounds:
        column, (low, high) = model.schema.columns[bounds.column], bounds.seen
        with np.errstate(all="ignore"):
            step = float(np.spacing(np.float32(max(-low, high))))
            codes = np.array(bounds.codes or (), np.float32)
        if bounds.codes is not None and len(np.unique(codes)) < len(codes):
            raise InputError(
                f"A float cannot tell the codes of {column.name!r} apart. Give them as small "
                "numbers or as text, and fit again; or export with --float32."
            )
        coarse = high > low and not step <= _FINEST_STEP * (high - low)
        if column.kind == "date" or (coarse and bounds.codes is None):
            raise InputError(
                f"A float cannot resolve {column.name!r}, which runs from {low:.12g} to {high:.12g}"
                f"{' seconds' * (column.kind == 'date')}: floats there are {step:.3g} apart. Count "
                "it from its start, in a unit that suits it, and fit again; or export with "
                "--float32, which keeps the inputs in double precision."
            )


def _differences(program: Program, output: Node, x: Floats, exact: Floats) -> Floats:
    with np.errstate(all="ignore"):
        found = np.abs(evaluate(output, program.x, x).reshape(exact.shape) - exact)
    return np.where(np.isnan(found), np.inf, found)


def _check_extras(request: Request, program: Program, x: Floats, loss: float) -> None:
    """`loss` is that of the prediction, which an interval's ends share."""
    ruined = []
    if program.gradient:
        exact = gradient(request.model, x)
        gaps = _differences(program, program.gradient, x, exact)
        ruined += ["gradient"] * bool((gaps > _SHARE_OF_SLOPE * np.abs(exact).max(axis=0)).any())
    if program.interval and request.level:
        ends = request.model.interval(x, request.level)
        allowed = _SHARE_OF_WIDTH * (ends[1] - ends[0]) + _MARGIN * loss
        pairs = zip(program.interval, ends, strict=True)
        ruined += ["interval"] * any(
            (_differences(program, a, x, b) > allowed).any() for a, b in pairs
        )
    for what in ruined:
        raise InputError(
            f"A float's rounding would ruin this model's {what}. Leave out --{what}, or export "
            "with --float32."
        )


def _acceptable_loss(request: Request, program: Program, x: Floats) -> tuple[float, float]:
    """The typical and the largest difference from the library, unless they spoil the model."""
    model = request.model
    exact, error = model.predict(x), model.provenance.held_out_rmse
    with np.errstate(all="ignore"):
        shares = _differences(program, program.prediction, x, exact) / model.output.scale
        typical, largest = model.output.scale * np.array([np.mean(shares**2) ** 0.5, shares.max()])
    spread = model.output.scale * model.uncertainty.spread
    if not model.output.is_linear:
        # The spread on record is that of the warped target, which flatters a skewed one.
        spread = min(np.inf if model.output.link else spread, float(np.hypot(exact.std(), error)))
    if largest > _SHARE_OF_SPREAD * spread:
        harm = f"up to {largest:.2g}, where the target's spread is {spread:.2g}"
    elif typical > max(_SHARE_OF_ERROR * error, _HARMLESS_SHARE_OF_SPREAD * spread):
        harm = f"typically {typical:.2g}, where the model's own error is {error:.2g}"
    else:
        return float(typical), float(largest)
    raise InputError(
        f"float32 would ruin this model: its rounding moves predictions by {harm}. Export without "
        f"{'--pure-float' if request.pure_float else '--float32'}, or fit a model whose terms "
        "cancel less: a smaller budget, a larger penalty or another method."
    )


def precision_notes(request: Request, program: Program) -> tuple[str, ...]:
    """What is lost; or a refusal, where that is too much."""
    model, x = request.model, probe_rows(request.model, _PROBES)
    if request.pure_float:
        _check_inputs(model)
    typical, largest = _acceptable_loss(request, program, x)
    if request.pure_float:
        _check_extras(request, program, x, largest)
    notes = [
        f"float32 loses up to {_MARGIN * largest:.2g} in the target's units, within the range of "
        f"the training data. That is {_MARGIN} times the worst difference from the library on "
        f"{len(x)} probe rows; its root mean square is {typical:.2g}."
    ]
    worst, tolerance = model.provenance.worst_error, model.constraints.tolerance
    if worst and tolerance and worst.rows + largest > tolerance:
        notes.append(
            f"With that loss, the worst error may reach {worst.rows + largest:.3g}, which is "
            "beyond the tolerance. Fit again with a smaller one."
        )
    return tuple(notes)
