"""What single precision costs a model, found by doing the C code's arithmetic in NumPy.

No compiler is needed: the graph that the C is printed from has float32 nodes.
"""

from dataclasses import dataclass

import numpy as np

from basisfit.errors import InputError
from basisfit.export.probes import probe_rows
from basisfit.graph.evaluation import evaluate
from basisfit.model.lowering.program import Program
from basisfit.model.model import Model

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


def acceptable_loss(model: Model, program: Program) -> Loss:
    """The loss, or a refusal where it would spoil the model."""
    x = probe_rows(model, _PROBES)
    exact, error = model.predict(x), model.provenance.held_out_rmse
    rounded = evaluate(program.prediction, program.x, x)[:, 0]
    with np.errstate(all="ignore"):
        shares = np.abs(rounded - exact) / model.output.scale
        shares[np.isnan(shares)] = np.inf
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
        return Loss(float(typical), float(largest), len(x))
    raise InputError(
        f"float32 would ruin this model: its rounding moves predictions by {harm}. Export without "
        "--float32, or fit a model whose terms cancel less: a smaller budget, a larger penalty or "
        "another method."
    )
