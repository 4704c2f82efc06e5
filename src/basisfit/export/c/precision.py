"""What single precision costs a model, found by doing the C code's arithmetic in NumPy.

No compiler is needed: the graph that the C is printed from has float32 nodes.
"""

import numpy as np

from basisfit.arrays import Floats
from basisfit.errors import InputError
from basisfit.export.artefact import Request
from basisfit.expr.evaluation import evaluate
from basisfit.expr.node import Node
from basisfit.messages import Note, Option
from basisfit.model.lowering.program import Program, gradient
from basisfit.model.model import ModelRecord
from basisfit.model.probes import probe_rows

# The loss is measured on this many rows like those in training.
_PROBE_ROWS = 4_000
# The stated loss is this many times the measured one, since other rows, another math library or
# fused multiply-adds round differently.
_SAFETY_FACTOR = 3
# The typical loss may be this share of the model's own error.
_SHARE_OF_ERROR = 0.1
# The largest loss may be this share of the target's spread.
_SHARE_OF_SPREAD = 0.01
# A fit to noiseless data has next to no error, yet is not ruined by a float's own rounding.
_HARMLESS_SHARE_OF_SPREAD = 1e-5
# Floats may be this share of an input's range apart, about the step of a 13-bit converter.
_COARSEST_STEP = 1e-4
# A slope may be off by this share of the steepest slope along the same input.
_SHARE_OF_SLOPE = 0.01
# An interval's end may be off by this share of the interval's width.
_SHARE_OF_WIDTH = 0.05

_FLOAT32 = Option("float32", True)


def _check_inputs(model: ModelRecord) -> None:
    """Refuse a model whose raw inputs cannot be passed as floats."""
    for bounds in model.support.bounds:
        column = model.schema.columns[bounds.column]
        low, high = bounds.seen
        with np.errstate(all="ignore"):
            step = float(np.spacing(np.float32(max(-low, high))))
            codes = np.array(bounds.codes or (), np.float32)
        if len(np.unique(codes)) < len(codes):
            raise InputError(
                f"A float cannot tell the codes of {column.name!r} apart. Give them as small "
                "numbers or as text, and fit again; or export with ",
                _FLOAT32,
                ".",
                code="precision-lost",
            )
        is_coarse = high > low and not step <= _COARSEST_STEP * (high - low)
        if column.kind == "date" or (is_coarse and bounds.codes is None):
            unit = " seconds" if column.kind == "date" else ""
            raise InputError(
                f"A float cannot resolve {column.name!r}, which runs from {low:.12g} to {high:.12g}"
                f"{unit}: floats there are {step:.3g} apart. Count it from its start, in a unit "
                "that suits it, and fit again; or export with ",
                _FLOAT32,
                ", which keeps the inputs in double precision.",
                code="precision-lost",
            )


def _differences(program: Program, output: Node, x: Floats, exact: Floats) -> Floats:
    """Return how far an output of the program is from `exact`. NaN is infinitely far."""
    with np.errstate(all="ignore"):
        found = np.abs(evaluate(output, program.x, x).reshape(exact.shape) - exact)
    return np.where(np.isnan(found), np.inf, found)


def _ruined(output: Option) -> InputError:
    """Return the error for the optional output that this option asks for."""
    return InputError(
        f"A float's rounding would ruin this model's {output.name}. Leave out ",
        output,
        ", or export with ",
        _FLOAT32,
        ".",
        code="precision-lost",
    )


def _check_extras(request: Request, program: Program, x: Floats, prediction_loss: float) -> None:
    """Refuse a gradient or an interval that rounding would spoil."""
    if program.gradient:
        exact = gradient(request.model, x)
        allowed = _SHARE_OF_SLOPE * np.abs(exact).max(axis=0)
        if (_differences(program, program.gradient, x, exact) > allowed).any():
            raise _ruined(Option("gradient", True))
    if program.interval and request.level:
        lower, upper = request.model.interval(x, request.level)
        # The ends move with the prediction, so they share its loss.
        allowed = _SHARE_OF_WIDTH * (upper - lower) + _SAFETY_FACTOR * prediction_loss
        for end, exact in zip(program.interval, (lower, upper), strict=True):
            if (_differences(program, end, x, exact) > allowed).any():
                raise _ruined(Option("interval"))


def _target_spread(model: ModelRecord, predictions: Floats) -> float:
    """Return the standard deviation of the target, in its own units."""
    recorded = model.output.scale * model.uncertainty.spread
    if model.output.is_linear:
        return recorded
    # The spread on record is that of the transformed target, which flatters a skewed one.
    probed = float(np.hypot(predictions.std(), model.provenance.held_out_rmse))
    return min(np.inf if model.output.link else recorded, probed)


def _acceptable_loss(request: Request, program: Program, x: Floats) -> tuple[float, float]:
    """Return the typical and the largest difference from the library, or refuse the model."""
    model = request.model
    exact = model.predict(x)
    with np.errstate(all="ignore"):
        # Squares are taken on the target's scale, where they cannot overflow.
        shares = _differences(program, program.prediction, x, exact) / model.output.scale
        typical = model.output.scale * np.mean(shares**2) ** 0.5
        largest = model.output.scale * shares.max()
    spread = _target_spread(model, exact)
    error = model.provenance.held_out_rmse
    if largest > _SHARE_OF_SPREAD * spread:
        harm = f"up to {largest:.2g}, where the target's spread is {spread:.2g}"
    elif typical > max(_SHARE_OF_ERROR * error, _HARMLESS_SHARE_OF_SPREAD * spread):
        harm = f"typically {typical:.2g}, where the model's own error is {error:.2g}"
    else:
        return float(typical), float(largest)
    raise InputError(
        f"float32 would ruin this model: its rounding moves predictions by {harm}. Export without ",
        Option("pure_float", True) if request.pure_float else _FLOAT32,
        ", or fit a model whose terms cancel less: a smaller budget, a larger penalty or another "
        "method.",
        code="precision-lost",
    )


def precision_notes(request: Request, program: Program) -> tuple[Note, ...]:
    """Return notes on the accuracy that is lost, or refuse a model that loses too much."""
    model = request.model
    x = probe_rows(model, _PROBE_ROWS)
    if request.pure_float:
        _check_inputs(model)
    typical, largest = _acceptable_loss(request, program, x)
    if request.pure_float:
        _check_extras(request, program, x, prediction_loss=largest)
    loss = Note(
        "float32-loss",
        f"float32 loses up to {_SAFETY_FACTOR * largest:.2g} in the target's units, within the "
        f"range of the training data. That is {_SAFETY_FACTOR} times the worst difference from "
        f"the library on {len(x)} probe rows; its root mean square is {typical:.2g}.",
    )
    worst = model.provenance.worst_error
    tolerance = model.constraints.tolerance
    if worst and tolerance and worst.rows + largest > tolerance:
        return loss, Note(
            "tolerance-exceeded",
            f"With that loss, the worst error may reach {worst.rows + largest:.3g}, which is "
            "beyond the tolerance. Fit again with a smaller one.",
        )
    return (loss,)
