"""A fitted model as plain data, and what it answers about a raw matrix (rows, columns)."""

from collections.abc import Callable
from functools import partial

import numpy as np
from msgspec import field

from basisfit.arrays import Bools, Floats, chunks
from basisfit.data.constraints import FREE, Constraints
from basisfit.data.encoder import Encoder, Output
from basisfit.data.fingerprint import UNKNOWN_TABLE, Fingerprint
from basisfit.data.schema import Schema
from basisfit.data.spec import FitSpec
from basisfit.model.explanation import ExplanationRecord, Provenance
from basisfit.model.function import Function
from basisfit.model.likelihood_interval import Scatter
from basisfit.model.support import Support
from basisfit.model.uncertainty import Uncertainty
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

    @property
    def stored(self) -> int:
        """How many numbers a point prediction needs."""
        return stored_numbers(self.encoder, self.function, self.output)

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
        return [
            bounds.column
            for bounds in self.support.bounds
            if bounds.needed is False or bounds.column not in read
        ]

    def predict(self, x: Floats) -> Floats:
        """Return a prediction for each row, or NaN where an input that it needs is unknown."""
        result = np.empty(len(x))
        with np.errstate(over="ignore", invalid="ignore"):
            for rows in chunks(len(x), len(self.encoder.features)):
                result[rows] = self.output.predict(self.function(self.encoder.encode(x[rows])))
        result[self.support.unknown(x)] = np.nan
        return result

    def scatter(self, x: Floats) -> Scatter:
        """Return the curve and the deviations about it, for a model whose noise changes with it."""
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
        return self.bands(x, [self.uncertainty.calibration.multiplier(level)])[0]

    def deviation(self, x: Floats) -> Floats:
        """Return the standard deviation of a new observation."""
        if self.uncertainty.likelihood.kind != "constant":
            return self.scatter(x).deviation
        lower, upper = self.bands(x, [1.0])[0]
        return (upper - lower) / 2

    def outside(self, x: Floats) -> Bools:
        """Tell which rows are unlike the training data, or leave a formula undefined."""
        flags = np.empty(len(x), bool)
        with np.errstate(over="ignore", invalid="ignore"):
            for rows in chunks(len(x), len(self.support.anchors) + len(self.encoder.features)):
                z = self.encoder.encode(x[rows])
                flags[rows] = self.support.outside(x[rows], z)
                if self.function.expression:
                    flags[rows] |= ~np.isfinite(self.function(z))
        return flags
