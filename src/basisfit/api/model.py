"""A fitted model as users hold it. It needs only NumPy to predict."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from basisfit.api.curves_explanation import CurvesExplanation
from basisfit.api.explanation import Explanation
from basisfit.api.frames import column_from, from_memory, has_names
from basisfit.api.inputs import raw_matrix
from basisfit.api.records import Answer
from basisfit.arrays import Bools, Floats
from basisfit.errors import InputError
from basisfit.messages import Note, Spelling
from basisfit.model import file
from basisfit.model.model import ModelRecord
from basisfit.plain import respelled

if TYPE_CHECKING:
    import polars as pl

    from basisfit.export.artefact import Artefact


class Model:
    """The model of one target: it predicts, explains itself, and is saved or exported.

    Wherever a method takes `X`, that is an array in the order of `inputs`, a frame with those
    names, or a dict from those names to numbers, labels or arrays. With one input it may be 1-D.

    Examples
    --------
    >>> import basisfit
    >>> model = basisfit.fit([1, 2, 3, 4], [3.1, 4.9, 7.1, 8.9], method="linear").model
    >>> model.predict({"x": 2.5})
    array([6.])
    >>> model.outside([2.5, 9])
    array([False,  True])
    """

    def __init__(self, model: ModelRecord) -> None:
        self._model = model

    @property
    def method(self) -> str:
        """The name of the method that made the model, such as "law" or "spline"."""
        return self._model.method

    @property
    def target(self) -> str:
        """The name of the column that the model predicts."""
        return self._model.target

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the columns of `X`, in order."""
        return self._model.schema.names

    @property
    def parameters(self) -> int:
        """How many numbers were fitted to the target."""
        return self._model.parameters

    @property
    def notes(self) -> Sequence[Note]:
        """What fitting noticed about the data. Each is a string with a `code` and an `option`."""
        return self._model.provenance.notes

    def _matrix(self, X: Any) -> Floats:
        return raw_matrix(self._model.schema, X, self.target)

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
        x = self._matrix(X)
        if return_std:
            return self._model.predict(x), self._model.deviation(x)
        return self._model.predict(x)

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
        return self._model.interval(self._matrix(X), level)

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
        return self._model.outside(self._matrix(X))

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
        from basisfit.model.lowering.program import gradient

        return gradient(self._model, self._matrix(X))

    def check(self, X: Any, y: Any) -> Answer:
        """Test whether the model still holds on new measurements.

        Parameters
        ----------
        X : array, frame or dict
            The inputs of the new rows.
        y : array
            What was measured there. For binomial noise, that is the count of successes if `X` has
            the column of trials, and else their share.

        Returns
        -------
        Answer
            With `holds`, `rmse`, `bias`, `coverage` and the other keys of `basisfit check --json`.
        """
        from basisfit.use.curve_check import checked_by_curve
        from basisfit.use.observed import Observed

        x = self._matrix(X)
        target = column_from(y, "y")
        table = from_memory(X) if has_names(X) and len(x) == len(target.values) else None
        found = checked_by_curve(self._model, x, Observed.of(self._model, target, table))
        return Answer(found, found.text)

    def explain(self) -> Explanation:
        """Return the model's formula, whether it can be read, and what each input does."""
        return (CurvesExplanation if self._model.curves else Explanation)(self._model)

    def table(self) -> "pl.DataFrame":
        """Return a row for each of many curves: its status, constants, errors and intervals.

        Returns
        -------
        polars.DataFrame
            What `basisfit fit --table` writes. Its `to_pandas` gives a pandas frame.

        Raises
        ------
        InputError
            If the model is not of many curves.
        """
        from basisfit.api.curve_table import frame

        return frame(self._model)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file, which `load` opens.

        Parameters
        ----------
        path : path
            The file, usually named like "decay.basisfit". An earlier model there is replaced, but
            no other file is.
        """
        file.save(self._model, path)

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        name: str = "model",
        float32: bool = False,
        gradient: bool = False,
        interval: float | None = None,
        pure_float: bool = False,
    ) -> None:
        """Write code or a workbook that gives the prediction and `outside` without basisfit.

        Parameters
        ----------
        path : path
            Its ending chooses the format: .c, .py, .js, .onnx or .xlsx.
        name : str
            In C, the prefix of the symbols.
        float32 : bool
            Compute C in single precision. Its header states the accuracy that is lost, and a model
            that would be ruined is refused.
        gradient : bool
            Add the derivative by each input.
        interval : float, optional
            Add a prediction interval at this level, such as 0.9.
        pure_float : bool
            Like `float32`, with inputs and results in single precision too.
        """
        write_export(
            self,
            Path(path),
            name=name,
            float32=float32,
            gradient=bool(gradient),
            level=interval,
            pure_float=pure_float,
        )

    def __repr__(self) -> str:
        return f"<basisfit.Model of {self.target!r}: {self.method}, {self.parameters} parameters>"


def write_export(model: Model, path: Path, **options: Any) -> "Artefact":
    """Export a model with the `options` of a `Request`, and return the files and the notes."""
    from basisfit.export.artefact import Request
    from basisfit.export.formats import translate

    artefact = translate(Request(model._model, path, **options))
    artefact.write()
    return artefact


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model file of this or any earlier release.

    Parameters
    ----------
    path : path
        A file from `Model.save` or `basisfit fit`. It holds only data, and all of it is checked.

    Returns
    -------
    Model
        The model, which predicts, explains itself and exports, but holds no rows.

    Raises
    ------
    InputError
        If the file is no model, is damaged, or is from a later release.

    Examples
    --------
    >>> import basisfit
    >>> basisfit.fit([1, 2, 3, 4], [3.1, 4.9, 7.1, 8.9], method="linear").save("line.basisfit")
    >>> basisfit.load("line.basisfit")
    <basisfit.Model of 'y': linear, 2 parameters>
    """
    return Model(file.load(path))


def load_spelled(path: str | os.PathLike[str], spelling: Spelling) -> Model:
    """Open a model file, with notes that name their options as one front does."""
    return Model(respelled(file.load(path), spelling))


def record_of(model: Any) -> ModelRecord:
    """Return the record behind a model, a fitted estimator or the path of a model file."""
    if isinstance(model, str | os.PathLike):
        return file.load(model)
    model = getattr(model, "model_", model)
    if not isinstance(model, Model):
        raise InputError(
            f"This needs a model, not {type(model).__name__}. Give what basisfit.fit or "
            "basisfit.load returns, or a fitted Regressor.",
            code="no-model",
        )
    return model._model
