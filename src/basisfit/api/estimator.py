"""The scikit-learn estimator: a thin front over `basisfit.fit`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from basisfit.api.fit import Front, fit_for
from basisfit.api.frames import column_names, is_one_column, one_dimension_error, unmasked
from basisfit.api.inputs import monotone_options, raw_matrix
from basisfit.api.model import Model
from basisfit.api.options import as_estimator_keyword
from basisfit.arrays import Bools, Floats
from basisfit.errors import InputError


class Regressor(RegressorMixin, BaseEstimator):
    """A small, smooth regression model of at most `budget` parameters.

    This is `basisfit.fit` for scikit-learn's pipelines and searches.

    Parameters
    ----------
    method : str
        A contender, "gp", or "auto" for the contender that cross-validation prefers.
    budget : int, optional
        Parameters allowed. The default follows the number of rows, up to 400.
    settings : dict, optional
        What the method would otherwise tune; for a formula, `start` and `limits`.
    random_state : int
        The seed of all chance.
    n_jobs : int
        Cores to use.
    robust : bool
        Leave out the rows whose target is an outlier.
    formula : str, optional
        A formula whose constants are fitted, such as "a*exp(-x1/tau)".
    monotonic_cst : list or dict, optional
        1 for an input with which predictions never fall, -1 where they never rise and else 0, by
        position or by name.
    target_range : (low, high), optional
        The limits of the target, with None for an open end.
    tolerance : float, optional
        Find the smallest model whose worst error is at most this.
    keep_outliers : bool
        Fit every row, even one whose decimal point seems to have slipped.

    Attributes
    ----------
    model_ : Model
        The model, to save, explain or export.
    method_ : str
        The method that was used.
    n_parameters_ : int
        The model's size.
    log_evidence_ : float or None
        Its log marginal likelihood.

    Examples
    --------
    >>> import basisfit
    >>> regressor = basisfit.Regressor("linear").fit([[1], [2], [3], [4]], [3.1, 4.9, 7.1, 8.9])
    >>> regressor.predict([[2.5]])
    array([6.])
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
        """Fit the model.

        Parameters
        ----------
        X : array, frame or dict
            The inputs, as (rows, columns).
        y : array
            The target.
        sample_weight : array, optional
            One over each row's variance, up to a common factor. A weight is no count of copies.
        groups : array, optional
            Rows of one group are held out together wherever something is tuned or estimated.

        Returns
        -------
        Regressor
            This estimator.
        """
        if y is not None and not hasattr(y, "columns") and not hasattr(y, "to_frame"):
            y = column_or_1d(unmasked(y), warn=True)
        # This refuses what is no table, such as the name of a file, in the estimator's terms.
        column_names(X)
        options = {name: getattr(self, name) for name in Regressor._get_param_names()}
        options |= {"weights": sample_weight, "group": groups}
        options |= monotone_options(X, options.pop("monotonic_cst"))
        n_jobs = options.pop("n_jobs")
        self._remember_columns(X)
        front = Front(as_estimator_keyword)
        result = fit_for(front, X, y, options, n_jobs=1 if n_jobs is None else n_jobs)
        # The kernel needs the basis and its prior, but no training row.
        self._fit = replace(result._fit, data=result._fit.data[np.zeros(0, int)])
        self.model_ = result.model
        self.method_ = result.method
        self.n_parameters_ = result.parameters
        self.log_evidence_ = result._model.provenance.log_evidence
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
                "Only some of X's column names are text. Make them all text.",
                code="bad-names",
            ) from None

    def _model_for(self, X: Any) -> Model:
        """The model matches a frame's columns by name, in any order; an array's must be as many."""
        check_is_fitted(self, "model_")
        if is_one_column(X):
            raise one_dimension_error()
        shape: Any = () if hasattr(X, "columns") else getattr(X, "shape", ())
        if len(shape) == 2 and shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {shape[1]} features, but Regressor is expecting {self.n_features_in_} "
                "features as input. Give the same columns as in fitting.",
                code="other-columns",
            )
        return self.model_

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict the target.

        Parameters
        ----------
        X : array, frame or dict
            The inputs.
        return_std : bool
            Whether to return the standard deviation of a new observation too.

        Returns
        -------
        array, or a pair of arrays
            A number for each row. It is NaN where an input that the model needs is unknown.
        """
        return self._model_for(X).predict(X, return_std)

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Floats, Floats]:
        """Return prediction intervals for new observations, noise included.

        Parameters
        ----------
        X : array, frame or dict
            The inputs.
        level : float
            The share of new observations that the intervals should hold.

        Returns
        -------
        lower : array
            The lower end for each row.
        upper : array
            The upper end for each row.
        """
        return self._model_for(X).predict_interval(X, level)

    def outside(self, X: Any) -> Bools:
        """Tell which rows lie beyond the region that the training rows cover.

        Parameters
        ----------
        X : array, frame or dict
            The inputs.

        Returns
        -------
        array of bool
            True for each row whose prediction is an extrapolation.
        """
        return self._model_for(X).outside(X)

    def gradient(self, X: Any) -> Floats:
        """Return the derivatives of the prediction by the inputs, in the user's units.

        Parameters
        ----------
        X : array, frame or dict
            The inputs.

        Returns
        -------
        array
            The derivatives, as (rows, columns). That by a date is per second. It is 0 for a
            category, a missing value or an unused column.
        """
        return self._model_for(X).gradient(X)

    def kernel(self, X: Any, Z: Any = None) -> Floats:
        """Return the kernel that the fit implies: how alike it takes two rows to be.

        For a linear basis it is the inner product of the features under their prior. Where inner
        numbers were trained too, as in the MLP, it is the empirical tangent kernel.

        Parameters
        ----------
        X : array, frame or dict
            The inputs.
        Z : array, frame or dict, optional
            Other inputs. Default: `X` again.

        Returns
        -------
        array
            The kernel up to a constant factor, as (rows of X, rows of Z).
        """
        check_is_fitted(self, "model_")
        data = self._fit.data
        pair = (raw_matrix(data.source.schema, rows) for rows in (X, X if Z is None else Z))
        z, other = map(data.encoder.encode, pair)
        return self._fit.kernel(z, other)
