"""A model of many curves as one graph, which looks each curve's numbers up in tables.

The graph of a single curve is made first. Each of its constants that differs between the curves is
then replaced by an entry of a table, so its size grows only by those tables.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from basisfit.arrays import Floats
from basisfit.expr import node as build
from basisfit.expr.node import Node, apply, clip, constant, gather, ordered, select
from basisfit.model.curves import Curves
from basisfit.model.lowering.features import either
from basisfit.model.model import ModelRecord

# The last piece of a calibration goes on for ever, but not every target can spell infinity.
_ENDLESS = 1e30


def one_curve_of(model: ModelRecord) -> ModelRecord:
    """Return the model of a typical curve, which takes no notice of the labels."""
    bounds = tuple(each for each in model.support.bounds if each.codes is None)
    return replace(model, curves=None, support=replace(model.support, bounds=bounds))


def _found_in(value: Node, known: Floats, name: str, about: str) -> tuple[Node, Node]:
    """Return the position of a value among the rising `known` ones, and whether it is there."""
    table = constant(known, name, about)
    if len(known) == 1:
        return constant(0), apply("equal", value, table)
    position = build.search(value, table, constant(0), constant(len(known) - 1))
    position = position.named(f"{name}_position")
    return position, apply("equal", value, gather(table, position))


class _Tables:
    """The numbers of the curves that did not fail, and the row of them that the inputs name."""

    def __init__(self, curves: Curves, x: Node) -> None:
        self._curves = curves
        pairs = sorted(curves.predictions(), key=lambda pair: pair[0].codes)
        self._names = [record.name for record, _ in pairs]
        self._predictions = [prediction for _, prediction in pairs]
        codes = np.array([record.codes for record, _ in pairs])
        self._row, self.is_known = self._lookup(x, codes)

    def _lookup(self, x: Node, codes: Floats) -> tuple[Node, Node]:
        """Return the row of the curve whose labels x has, and whether there is such a curve."""
        first, *others = (gather(x, [column]) for column in self._curves.columns)
        about = "The code of each curve, in the order of the tables."
        if not others:
            return _found_in(first, codes[:, 0], "curve", about)

        # Several labels make one key, in which the position of each is a digit.
        key = constant(0.0)
        keys = np.zeros(len(codes))
        are_known = constant(True)
        for k, label in enumerate([first, *others]):
            known, digits = np.unique(codes[:, k], return_inverse=True)
            position, is_known = _found_in(label, known, f"label_{k}", "The codes of one label.")
            digit = constant(np.arange(len(known), dtype=float), f"digit_{k}", "Their positions.")
            key = key * float(len(known)) + gather(digit, position)
            keys = keys * len(known) + digits
            are_known &= is_known
        row, is_known = _found_in(key.named("key"), keys, "curve", about)
        return row, are_known & is_known

    def _entry(self, values: Sequence[float] | Floats, like: Node, name: str, about: str) -> Node:
        """Return the curve's own one of some values. If all are equal, no table is needed."""
        column = np.array(values, float)
        if (column == column[0]).all():
            return build.cast(constant(column[0], name, about, like.items[:1]), like.type)
        table = build.cast(constant(column, name, about, self._names), like.type)
        return gather(table, self._row)

    def _projected(self, posterior: Node, tangent: Node) -> Node:
        """Return the curve's own posterior times the tangent, less the entries that are all 0."""
        roots = np.array([each.root for each in self._predictions])
        about = "An entry of a square root of the covariance, in units of the noise."
        sums = []
        for i in range(roots.shape[1]):
            total = build.cast(constant(0.0), tangent.type)
            for j in np.flatnonzero(roots[:, i].any(axis=0)).tolist():
                entry = self._entry(roots[:, i, j], posterior, f"posterior_{i}_{j}", about)
                total += entry * gather(tangent, [j])
            sums.append(total)
        return build.concatenate(sums).named("projected")

    def multiplier(self, typical: Node) -> Node:
        """Return the curve's own deviations to the level of the first calibration's `typical`."""
        first, *others = self._curves.calibrations
        if not others:
            return typical
        quantiles = np.array([each.actual for each in self._curves.calibrations])
        slopes = np.diff(quantiles) / np.diff(first.actual)
        slopes = np.column_stack([slopes, quantiles[:, -1] / first.actual[-1]])
        low = constant(first.actual, "quantile_from", "Quantiles of the first curve's errors.")
        high = constant(np.r_[first.actual[1:], _ENDLESS], "quantile_to", "The next of each.")
        about = "How those of other degrees of freedom rise with them."
        multipliers = constant(slopes, "quantile_slopes", about) @ (clip(typical, low, high) - low)
        kinds = [each.calibration for each in self._predictions]
        kind = gather(
            constant(kinds, "quantile_kind", "Which a curve has.", self._names), self._row
        )
        return gather(multipliers.named("multipliers"), kind).named("own_multiplier")

    def _own(self, typical: Node, constants: Sequence[str]) -> Node:
        """Return what takes the place of one of the typical curve's constants, by its label."""
        if typical.label is None:
            return typical
        name, about, items = typical.label
        predictions = self._predictions
        if name.startswith("constant_") and items[0] in constants:
            k = constants.index(items[0])
            return self._entry([each.values[k] for each in predictions], typical, name, about)
        scalars = {"coefficients": "coefficient", "intercept": "intercept", "noise": "variance"}
        if name in scalars:
            values = [getattr(each, scalars[name]) for each in predictions]
            return self._entry(values, typical, name, about)
        if name in ("range_low", "range_high"):
            ends = np.array([each.allowed[:, int(name == "range_high")] for each in predictions])
            return build.concatenate([self._entry(own, typical, name, about) for own in ends.T])
        return typical

    def looked_up(self, outputs: Mapping[str, Node], constants: Sequence[str]) -> dict[str, Node]:
        """Return the typical curve's outputs, with the numbers of the curve that x names."""
        new: dict[Node, Node] = {}
        for y in ordered(outputs.values()):
            arguments = [new[argument] for argument in y.arguments]
            if y.op == "constant":
                new[y] = self._own(y, constants)
            elif y.op == "matvec" and arguments[0].label and arguments[0].label.name == "posterior":
                new[y] = self._projected(*arguments)
            else:
                new[y] = build.node(y.op, arguments, y.shape, y.type, y.label)
        return {name: new[y] for name, y in outputs.items()}


class CurveLookup:
    """Turns the outputs of `one_curve_of` a model into those of the curve that a row x names."""

    def __init__(self, model: ModelRecord, x: Node) -> None:
        assert model.curves is not None
        self._model = model
        self._tables = _Tables(model.curves, x)

    def multiplier(self, typical: Node) -> Node:
        return self._tables.multiplier(typical)

    def outputs(self, typical: Mapping[str, Node]) -> dict[str, Node]:
        """Return the outputs by name. An unknown or failed curve gets no number, and is outside."""
        expression = self._model.function.expression
        assert expression is not None
        outputs = self._tables.looked_up(typical, expression.names)
        is_known = self._tables.is_known.named("curve_is_known")
        # Not every target can spell NaN, but 0/0 is no number in any of them.
        void = (0 / select(is_known, 1, 0).named("has_curve")).named(
            "no_curve", "0, or no number if the labels name no curve that was fitted."
        )
        has_slope = np.array([column.has_slope for column in self._model.schema.columns])
        for name, y in outputs.items():
            if name == "outside":
                outputs[name] = y | ~is_known
            elif name == "gradient":
                outputs[name] = either(
                    has_slope, "has_slope", "Inputs that have a slope.", y + void, y
                )
            else:
                outputs[name] = y + void
        return outputs
