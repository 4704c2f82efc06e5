"""A fitted model as plain data, and what it answers about a raw matrix (rows, columns)."""

from collections.abc import Callable
from functools import partial

import numpy as np
from msgspec import field
from msgspec.structs import replace
from numpy.typing import ArrayLike

from basisfit.arrays import Bools, Floats, chunks
from basisfit.data.constraints import FREE, Constraints
from basisfit.data.encoder import Encoder, Output
from basisfit.data.fingerprint import UNKNOWN_TABLE, Fingerprint
from basisfit.data.schema import Schema
from basisfit.data.spec import FitSpec
from basisfit.model.confidence import Confidence
from basisfit.model.curves import CurveRecord, Curves
from basisfit.model.explanation import ExplanationRecord, Provenance
from basisfit.model.function import Branch, Function
from basisfit.model.likelihood_interval import Scatter
from basisfit.model.support import Support
from basisfit.model.uncertainty import Noise, Posterior, Uncertainty
from basisfit.plain import Plain, require


def stored_numbers(encoder: Encoder, function: Function, output: Output) -> int:
    """Count the numbers that a point prediction needs."""
    # The output has a centre and a scale, and each limit has a value and a width.
    for_output = 2 + 2 * len(output.limits)
    if output.warp != 0:
        for_output += 1
    return encoder.stored + function.stored + for_output


class ModelRecord(Plain, frozen=True):
    """A fitted model, as its file holds it.

    The `encoder` turns a raw row x into features z, the `function` turns those into a total, and
    the `output` turns that into a prediction in the target's units.

    A model of many `curves` answers each row by the model `of_curve` that its labels name. Its own
    function and uncertainty are only those of a typical curve.
    """

    method: str
    target: str
    target_unit: str | None
    parameters: int
    schema: Schema
    encoder: Encoder
    function: Function
    output: Output
    uncertainty: Uncertainty
    support: Support
    provenance: Provenance
    explanation: ExplanationRecord | None = field(default=None, name="account")
    constraints: Constraints = FREE
    spec: FitSpec | None = None
    fingerprint: Fingerprint = UNKNOWN_TABLE
    curves: Curves | None = None

    def __post_init__(self) -> None:
        features = self.encoder.features
        columns = self.schema.columns
        read = [feature.column for feature in features]
        read += [bounds.column for bounds in self.support.bounds]
        require(all(0 <= i < len(columns) and columns[i].used for i in read), "an unknown column")
        levels = [feature for feature in features if feature.kind == "level"]
        has_codes = all(level.value in columns[level.column].codes for level in levels)
        require(has_codes, "an unknown category")
        firsts = [branch.layers[0] for branch in self.function.branches]
        require(all(layer.accepts(len(features)) for layer in firsts), "a layer's inputs differ")
        require(self.support.whitening.shape[1] == len(features), "the support's inputs differ")
        ramps = self.uncertainty.noise.ramps + self.uncertainty.row_variance.ramps
        followed = [ramp.feature or 0 for ramp in ramps]
        require(all(0 <= i < max(len(features), 1) for i in followed), "a ramp follows no feature")
        is_plain = self.output.is_linear or self.uncertainty.likelihood.kind == "constant"
        require(is_plain, "the noise does not suit the output")
        width = self.uncertainty.posterior.root.shape[1]
        require(width == self.function.tangent_size, "the posterior does not match the function")
        if self.curves:
            self._check_curves(self.curves)

    def _check_curves(self, curves: Curves) -> None:
        expression = self.function.expression
        require(expression and len(self.function.coefficients) == 1, "curves have no formula")
        labelled = {bounds.column for bounds in self.support.bounds}
        require(labelled >= set(curves.columns), "an unknown column")
        shapes = {(own.root.shape, len(own.seen)) for _, own in curves.predictions()}
        ranged = sum(bounds.codes is None for bounds in self.support.bounds)
        wanted = self.uncertainty.posterior.root.shape, ranged
        require(shapes == {wanted}, "a curve does not match the formula")

    def of_curve(self, curve: CurveRecord) -> "ModelRecord":
        """Return the model of one curve that did not fail. It takes the same columns."""
        own = curve.prediction
        expression = self.function.expression
        assert self.curves
        assert own
        assert expression
        codes = dict(zip(self.curves.columns, curve.codes, strict=True))
        ranges = zip(own.seen.tolist(), own.allowed.tolist(), strict=True)
        bounds = []
        for each in self.support.bounds:
            if each.codes is None:
                seen, allowed = next(ranges)
                bounds.append(replace(each, seen=tuple(seen), allowed=tuple(allowed)))
            else:
                bounds.append(replace(each, codes=(codes[each.column],)))
        branch = Branch((expression.with_values(own.values),), trained=True)
        uncertainty = replace(
            self.uncertainty,
            posterior=Posterior(own.root),
            noise=Noise(own.variance),
            calibration=self.curves.calibrations[own.calibration],
            confidence=Confidence(float(np.sqrt(own.variance)), own.dof),
        )
        return replace(
            self,
            function=Function((branch,), np.array([own.coefficient]), own.intercept),
            uncertainty=uncertainty,
            support=replace(self.support, bounds=tuple(bounds)),
            provenance=replace(self.provenance, rows=curve.rows, held_out_rmse=own.held_out_rmse),
            curves=None,
        )

    def by_curve(
        self,
        x: Floats,
        answer: Callable[["ModelRecord", Floats], ArrayLike],
        shape: tuple[int, ...] = (),
    ) -> Floats:
        """Return what each curve's model answers for its own rows, as (*shape, rows).

        It is NaN in a row that names no curve, or one that failed.
        """
        assert self.curves is not None
        answers = np.full((*shape, len(x)), np.nan)
        for curve, rows in self.curves.in_rows(x):
            if curve.prediction:
                answers[..., rows] = answer(self.of_curve(curve), x[rows])
        return answers

    @property
    def stored(self) -> int:
        """How many numbers a point prediction needs."""
        stored = stored_numbers(self.encoder, self.function, self.output)
        expression = self.function.expression
        return (
            stored - expression.stored + self.parameters if self.curves and expression else stored
        )

    def promises(self, quoted: Callable[[str], str]) -> list[str]:
        """Return a sentence for each kind of constraint. `quoted` writes the name of a column."""
        sentences = self.constraints.sentences(quoted)
        worst = self.provenance.worst_error
        if worst:
            sentences.append(
                f"The worst error is {worst.rows:.3g} on the rows and {worst.held_out:.3g} on "
                f"held-out rows, within the tolerance of {self.constraints.tolerance:g}."
            )
        return sentences

    @property
    def idle_columns(self) -> list[int]:
        """The inputs on which the prediction does not depend."""
        read = {feature.column for feature in self.encoder.features}
        read |= set(self.curves.columns if self.curves else ())
        return [
            bounds.column
            for bounds in self.support.bounds
            if bounds.needed is False or bounds.column not in read
        ]

    def predict(self, x: Floats) -> Floats:
        """Return a prediction for each row, or NaN where an input that it needs is unknown."""
        if self.curves:
            return self.by_curve(x, ModelRecord.predict)
        result = np.empty(len(x))
        with np.errstate(over="ignore", invalid="ignore"):
            for rows in chunks(len(x), len(self.encoder.features)):
                result[rows] = self.output.predict(self.function(self.encoder.encode(x[rows])))
        result[self.support.unknown(x)] = np.nan
        return result

    def scatter(self, x: Floats) -> Scatter:
        """Return the curve and the deviations about it, for a model whose noise changes with it."""
        if self.curves:
            return Scatter(*self.by_curve(x, ModelRecord.scatter, (len(Scatter._fields),)))
        parts = np.empty((len(Scatter._fields), len(x)))
        with np.errstate(over="ignore", invalid="ignore"):
            for rows in chunks(len(x), self.function.tangent_size + len(self.support.anchors)):
                z = self.encoder.encode(x[rows])
                parts[:, rows] = Scatter.of(
                    self.uncertainty,
                    self.output,
                    z,
                    self.function(z),
                    tangent=self.function.tangent(z),
                    beyond=self.support.beyond(z),
                )
        parts[:, self.support.unknown(x)] = np.nan
        return Scatter(*parts)

    def bands(self, x: Floats, multipliers: list[float]) -> list[tuple[Floats, Floats]]:
        """Return the lower and upper ends at each of several numbers of standard deviations."""
        if self.curves:
            shape = len(multipliers), 2
            ends = self.by_curve(x, lambda own, rows: own.bands(rows, multipliers), shape)
            return [(lower, upper) for lower, upper in ends]
        likelihood = self.uncertainty.likelihood
        if likelihood.kind != "constant":
            quantile = partial(self.scatter(x).quantile, likelihood, self.output)
            with np.errstate(over="ignore", invalid="ignore"):
                return [(quantile(-k), quantile(k)) for k in multipliers]

        total, deviation = np.empty(len(x)), np.empty(len(x))
        with np.errstate(over="ignore", invalid="ignore"):
            for rows in chunks(len(x), self.function.tangent_size + len(self.support.anchors)):
                z = self.encoder.encode(x[rows])
                total[rows] = self.function(z)
                deviation[rows] = self.uncertainty.deviation(
                    z, total[rows], tangent=self.function.tangent(z), beyond=self.support.beyond(z)
                )
            total[self.support.unknown(x)] = np.nan
            end = self.output.interval_end
            return [(end(total, -k * deviation), end(total, k * deviation)) for k in multipliers]

    def interval(self, x: Floats, level: float) -> tuple[Floats, Floats]:
        """Return the ends of intervals that hold this share of new observations."""
        multiplier = self.uncertainty.calibration.multiplier(level)
        if self.curves:
            # Each curve has its own degrees of freedom, and so its own multiplier.
            lower, upper = self.by_curve(x, lambda own, rows: own.interval(rows, level), (2,))
            return lower, upper
        return self.bands(x, [multiplier])[0]

    def deviation(self, x: Floats) -> Floats:
        """Return the standard deviation of a new observation."""
        if self.uncertainty.likelihood.kind != "constant":
            return self.scatter(x).deviation
        lower, upper = self.bands(x, [1.0])[0]
        return (upper - lower) / 2

    def outside(self, x: Floats) -> Bools:
        """Tell which rows are unlike the training data, or leave a formula undefined."""
        if self.curves:
            return self.by_curve(x, ModelRecord.outside) != 0
        flags = np.empty(len(x), bool)
        with np.errstate(over="ignore", invalid="ignore"):
            for rows in chunks(len(x), len(self.support.anchors) + len(self.encoder.features)):
                z = self.encoder.encode(x[rows])
                flags[rows] = self.support.outside(x[rows], z)
                if self.function.expression:
                    flags[rows] |= ~np.isfinite(self.function(z))
        return flags
