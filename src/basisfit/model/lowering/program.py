"""A whole model as a graph: encoder, function, output map, `outside` and interval."""

import dataclasses
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from msgspec.structs import replace

from basisfit.arrays import Floats
from basisfit.expr import node as build
from basisfit.expr.derivatives import input_slopes
from basisfit.expr.evaluation import evaluate
from basisfit.expr.node import Node
from basisfit.expr.rewriting import in_float32
from basisfit.model.lowering.curves import CurveLookup, one_curve_of
from basisfit.model.lowering.features import either, encoded
from basisfit.model.lowering.interval import interval_ends
from basisfit.model.lowering.prediction import decoded, fixed_total, lower_function, within_limits
from basisfit.model.lowering.support import no_number, outside
from basisfit.model.model import ModelRecord

# Where it is "mixed", the layers are in float32, and the features and intervals in float64.
Precision = Literal["float64", "mixed", "pure"]


@dataclass(frozen=True)
class Program:
    """All that an export computes from a row x. Each output starts from the same `features`."""

    x: Node
    features: Node | None
    prediction: Node
    outside: Node
    gradient: Node | None = None
    interval: tuple[Node, Node] | None = None

    @property
    def outputs(self) -> dict[str, Node]:
        """Each output that the program has, by its name."""
        outputs = {"prediction": self.prediction, "outside": self.outside}
        if self.gradient:
            outputs["gradient"] = self.gradient
        if self.interval:
            outputs["lower"], outputs["upper"] = self.interval
        return outputs

    def with_outputs(self, outputs: dict[str, Node]) -> "Program":
        """Return the program with other `outputs`, which are by the same names."""
        return dataclasses.replace(
            self,
            prediction=outputs["prediction"],
            outside=outputs["outside"],
            gradient=outputs.get("gradient"),
            interval=(outputs["lower"], outputs["upper"]) if self.interval else None,
        )

    def in_float32(self) -> "Program":
        """Return the same program with every number in single precision."""
        nodes = [self.x, *self.outputs.values()]
        if self.features:
            nodes.append(self.features)
        new = in_float32(nodes)
        return Program(
            x=new[self.x],
            features=new[self.features] if self.features else None,
            prediction=new[self.prediction],
            outside=new[self.outside],
            gradient=new[self.gradient] if self.gradient else None,
            interval=(new[self.interval[0]], new[self.interval[1]]) if self.interval else None,
        )


def _with_float32_limits(model: ModelRecord) -> ModelRecord:
    """Return the model with its target's limits rounded inwards, so that they still hold."""
    limits = []
    for limit in model.output.limits:
        value = np.float32(limit.value)
        is_beyond = (float(value) - limit.value) * limit.width < 0
        if is_beyond:
            inwards = np.float32(np.copysign(np.inf, limit.width))
            value = np.nextafter(value, inwards)
        limits.append(replace(limit, value=float(value)))
    return replace(model, output=replace(model.output, limits=tuple(limits)))


def _with_unknown_inputs(program: Program, model: ModelRecord) -> Program:
    """Return a program whose numbers are NaN in a row that lacks an input that it needs."""
    void = no_number(model, program.x)
    if void is None:
        return program
    slopes = program.gradient
    if slopes:
        has_slope = np.array([column.has_slope for column in model.schema.columns])
        slopes = either(has_slope, "has_slope", "Inputs that have a slope.", slopes + void, slopes)
    interval = program.interval
    if interval:
        interval = interval[0] + void, interval[1] + void
    return dataclasses.replace(
        program, prediction=program.prediction + void, gradient=slopes, interval=interval
    )


def lower(
    model: ModelRecord,
    *,
    precision: Precision = "float64",
    gradient: bool = False,
    multiplier: Node | None = None,
) -> Program:
    """Return a model as a program. A `multiplier` adds an interval of so many deviations."""
    is_pure = precision == "pure"
    if is_pure:
        model = _with_float32_limits(model)
    x = build.variable("x", len(model.schema.columns), model.schema.names)
    if model.curves:
        lookup = CurveLookup(model, x)
        own_multiplier = multiplier and lookup.multiplier(multiplier)
        typical = _program(one_curve_of(model), x, precision, gradient, own_multiplier)
        program = typical.with_outputs(lookup.outputs(typical.outputs))
    else:
        program = _program(model, x, precision, gradient, multiplier)
    return program.in_float32() if is_pure else program


def _program(
    model: ModelRecord, x: Node, precision: Precision, gradient: bool, multiplier: Node | None
) -> Program:
    """Return the program of a single curve or model, before any turn to pure float32."""
    is_pure = precision == "pure"
    features = z = None
    if model.encoder.features:
        features = z = encoded(model, x, from_ends=is_pure)
        if precision != "float64":
            z = build.cast(features, "float32").named("rounded", items=features.items)
    total = lower_function(model, z).total if z else fixed_total(model)
    prediction = within_limits(model.output, decoded(model.output, total))
    program = Program(
        x=x,
        features=features,
        prediction=prediction,
        outside=outside(model, x, z, total),
        gradient=input_slopes(prediction, x) if gradient else None,
        interval=interval_ends(model, z if is_pure else features, multiplier)
        if multiplier
        else None,
    )
    return _with_unknown_inputs(program, model)


# An optimiser asks for one row at a time.
@lru_cache(maxsize=16)
def _differentiated(model: ModelRecord) -> tuple[Node, Node]:
    program = lower(model, gradient=True)
    return program.outputs["gradient"], program.x


def gradient(model: ModelRecord, x: Floats) -> Floats:
    """Return the prediction's derivatives as (rows, columns), in the user's units.

    A derivative is 0 for a category, a gap or an unused column.
    """
    return evaluate(*_differentiated(model), x)
