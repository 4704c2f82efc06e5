"""What fitting gives: a function of the prepared rows, before it becomes a model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from basisfit.arrays import Floats, chunks
from basisfit.data.dataset import Dataset
from basisfit.data.prepared import Prepared
from basisfit.messages import Note
from basisfit.model.experiment import Selection
from basisfit.model.function import Function, basis
from basisfit.model.uncertainty import Posterior
from basisfit.plain import Plain

# A row with more leverage lies beyond the others, where no error is being estimated.
_MAX_LEFT_OUT_LEVERAGE = 0.8


class Settings(Plain, frozen=True):
    """What a user may pin. A field left at None is tuned."""


@dataclass(frozen=True, eq=False)
class Fit:
    """A function of `data.z` that predicts `data.y`.

    Attributes
    ----------
    prior
        Maps the function's tangent features, or its basis, to features of unit prior variance.
        A vector stands for a diagonal matrix.
    selection
        For a screening, the effects that it chose from, and the errors that allow for the choice.
    start
        A network as it was before training.
    is_degenerate
        Whether a search found nothing of its own kind, such as no sinusoid.
    is_named_form
        Whether it is a named law or the like, and so likelier than other forms of a search.
    least_squares
        Whether it was fitted without a penalty, so that the usual inference holds.
    refit_settings
        Settings for the fits on the folds, by which a search may go on from what it found.
    alternatives
        The laws to list beside the fit, or to try for a tolerance, with settings that fix each.
    others
        More functions to average with, in a fit that is only scored.
    """

    data: Prepared
    function: Function
    parameters: int
    posterior: Posterior
    degrees_of_freedom: float
    prior: Floats
    log_evidence: float | None = None
    evidence_is_exact: bool = False
    settings: dict[str, Any] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    selection: Selection | None = None
    start: Function | None = None
    exact_kernel: Callable[[Floats, Floats], Floats] | None = None
    is_degenerate: bool = False
    is_named_form: bool = False
    least_squares: bool = False
    refit_settings: Settings | None = None
    alternatives: tuple["Fit", ...] = ()
    others: tuple[Function, ...] = ()

    def predict(self, x: Floats) -> Floats:
        """Return the prediction for each raw row, in the target's units."""
        z = self.data.encoder.encode(x)
        total = np.mean([function(z) for function in (self.function, *self.others)], axis=0)
        return self.data.output.predict(self.data.mean + self.data.sd * total)

    def leverage(self, x: Floats) -> Floats:
        """Return the variance of the fit at raw rows, divided by the noise variance there."""
        z = self.data.encoder.encode(x)
        parts = chunks(len(z), self.function.tangent_size)
        pieces = [self.posterior.leverage(self.function.tangent(z[part])) for part in parts]
        leverage = np.concatenate(pieces)
        if self.data.source.likelihood.kind == "constant":
            return leverage
        return leverage / self.relative_deviations(self.predict(x)) ** 2

    def left_out_errors(self, rows: Dataset) -> Floats:
        """Return the errors on the fit's own rows, were each left out of the linearised fit."""
        weights = rows.weights * rows.weight_unit / self.data.source.weight_unit
        leverages = np.minimum(weights * self.leverage(rows.x), _MAX_LEFT_OUT_LEVERAGE)
        return rows.errors_of(self.predict(rows.x)) / (1 - leverages)

    def relative_deviations(self, curve: Floats) -> Floats:
        """Return the noise at these heights of the curve, over that at a typical height."""
        return self.data.source.likelihood.deviations(curve) / self.data.deviation_unit

    def kernel(self, z: Floats, other: Floats, function: Function | None = None) -> Floats:
        """Return the inner products of the features of the fit, or of another such `function`."""
        if self.exact_kernel is not None:
            return self.exact_kernel(z, other)
        function = function or self.function
        if not len(self.prior):
            return np.ones((len(z), len(other)))

        def features(points: Floats) -> Floats:
            trained = len(self.prior) == function.tangent_size
            raw = function.tangent(points) if trained else basis(function.branches, points)
            return mixed(raw, self.prior)

        return features(z) @ features(other).T


def mixed(features: Floats, prior: Floats) -> Floats:
    """Return features times a prior, which is a matrix or the diagonal of one."""
    return features * prior if prior.ndim == 1 else features @ prior


@dataclass(frozen=True, eq=False)
class Predictor:
    """A reference's predictions from raw inputs. It has no model to save."""

    predict: Callable[[Floats], Floats]
    parameters: int
    stored: int
    kernel: Callable[[Floats, Floats], Floats] | None = None
