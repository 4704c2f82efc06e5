"""The scikit-learn estimator: it validates, calls `fit_model` and stores."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from msgspec.structs import replace as changed
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from basisfit.api.frames import unmasked
from basisfit.api.inputs import constrained, datasets_of, raw_matrix, seed_of
from basisfit.api.model import Model
from basisfit.arrays import Bools, Floats
from basisfit.data.formulas import Formulas
from basisfit.errors import InputError
from basisfit.fitting.fit import fit_model
from basisfit.fitting.threads import job_count


class Regressor(RegressorMixin, BaseEstimator):
    """A small, smooth regression model of at most `budget` parameters.

    `method` names a contender or `gp`; `auto` takes the contender that validation inside the
    given rows prefers. `settings` pins what that method would otherwise tune. `robust` leaves
    out the rows whose target is an outlier. With a `formula`, such as "a*exp(-x1/tau)", the model
    is that formula with its constants fitted, and `settings` may give their `start` and `limits`.

    `monotonic_cst` is 1 for an input with which predictions never fall, -1 where they never rise
    and else 0, by position or in a dict by name. `target_range` is (low, high), with None for an
    open end. With a `tolerance`, the model is the smallest whose worst error is at most that.

    After fitting, `method_` is the method used, `n_parameters_` its size, `log_evidence_` its
    log marginal likelihood, and `model_` the model to save, explain or export.
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        budget: int | None = None,
        settings: Mapping[str, Any] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = 1,
        robust: bool = False,
        formula: str | None = None,
        monotonic_cst: Any = None,
        target_range: tuple[float | None, float | None] | None = None,
        tolerance: float | None = None,
        keep_outliers: bool = False,
    ) -> None:
        self.method = method
        self.budget = budget
        self.settings = settings
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.robust = robust
        self.formula = formula
        self.monotonic_cst = monotonic_cst
        self.target_range = target_range
        self.tolerance = tolerance
        self.keep_outliers = keep_outliers

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.regressor_tags.poor_score = self.method == "mean"
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows of one of `groups` are held out together wherever something is tuned."""
        if y is not None and not hasattr(y, "columns") and not hasattr(y, "to_frame"):
            y = column_or_1d(unmasked(y), warn=True)
        formulas = Formulas.alone_if(self.formula)
        data, *others = datasets_of(X, y, sample_weight, groups, None, self.robust, formulas)
        if others:
            raise InputError("A model has one target, but y has several columns. Fit one for each.")
        self._remember_columns(X)
        data = replace(data, recipe=changed(data.recipe, keep_outliers=bool(self.keep_outliers)))
        plain, fit = fit_model(
            constrained(data, self.monotonic_cst, self.target_range, self.tolerance),
            self.method,
            formula=self.formula,
            budget=self.budget,
            settings=self.settings,
            seed=seed_of(self.random_state),
            jobs=job_count(1 if self.n_jobs is None else self.n_jobs),
        )
        # The kernel needs the basis and its prior, but no training row.
        self._fit = replace(fit, data=fit.data[np.zeros(0, int)])
        self.model_ = Model(plain)
        self.method_, self.n_parameters_ = plain.method, plain.parameters
        self.log_evidence_ = plain.provenance.log_evidence
        return self

    def _remember_columns(self, X: Any) -> None:
        if isinstance(X, Mapping):
            # scikit-learn cannot count the columns of a dict.
            self.n_features_in_ = len(X)
            self.feature_names_in_ = np.array([str(name) for name in X], object)
            return
        try:
            validate_data(self, X, skip_check_array=True)
        except TypeError:
            raise InputError(
                "Only some of X's column names are text. Make them all text."
            ) from None

    def _model_for(self, X: Any) -> Model:
        """The model matches a frame's columns by name, in any order; an array's must be as many."""
        check_is_fitted(self, "model_")
        shape: Any = () if hasattr(X, "columns") else getattr(X, "shape", ())
        if len(shape) == 2 and shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {shape[1]} features, but Regressor is expecting {self.n_features_in_} "
                "features as input. Give the same columns as in fitting."
            )
        return self.model_

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predictions; with `return_std`, also the standard deviation of a new observation."""
        return self._model_for(X).predict(X, return_std)

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Floats, Floats]:
        """The lower and upper ends of intervals that hold this share of new observations."""
        return self._model_for(X).predict_interval(X, level)

    def outside(self, X: Any) -> Bools:
        """True where a row is far from the training data."""
        return self._model_for(X).outside(X)

    def gradient(self, X: Any) -> Floats:
        """Derivatives of the prediction as (rows, columns); 0 for a category or an unused one."""
        return self._model_for(X).gradient(X)

    def kernel(self, X: Any, Z: Any = None) -> Floats:
        """The kernel that the fit implies, between the rows of X and those of Z, or of X again.

        For a linear basis it is the inner product of the features under their prior; where inner
        numbers were trained too, as in the MLP, it is the empirical tangent kernel.
        """
        check_is_fitted(self, "model_")
        data = self._fit.data
        pair = (raw_matrix(data.source.schema, rows) for rows in (X, X if Z is None else Z))
        z, other = map(data.encoder.encode, pair)
        return self._fit.kernel(z, other)
