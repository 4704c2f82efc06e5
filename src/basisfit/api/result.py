"""What `basisfit.fit` returns: a model together with the rows that it was fitted to."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from basisfit.api.model import Model
from basisfit.api.records import Record, with_attributes
from basisfit.arrays import Bools, Floats
from basisfit.data.roles import usable_rows
from basisfit.errors import InputError
from basisfit.messages import Note
from basisfit.plain import to_builtins

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from basisfit.api.plots import PlotOptions
    from basisfit.api.sources import Rows
    from basisfit.fitting.fit import Fitted
    from basisfit.inference.statistics import Inference
    from basisfit.numerics.nonlinear.separable import SeparableProblem
    from basisfit.plot.fits.kinds import Drawing
    from basisfit.use.changes import Changes


def _row_keys(x: Floats, y: Floats) -> np.ndarray:
    """Return each row as one value, so that rows can be looked up. Gaps equal each other."""
    # Adding 0 makes -0 equal to 0.
    rows = np.ascontiguousarray(np.nan_to_num(np.column_stack([x, y]), nan=np.inf) + 0.0)
    return rows.view(np.dtype((np.void, rows.itemsize * rows.shape[1]))).ravel()


class FitResult(Model):
    """A `Model`, together with the rows that it was fitted to.

    It has all the methods of a `Model`, such as `predict`, `save` and `export`. It prints as the
    `fit` command does, and shows tables in a notebook. Its attributes are the values of that
    command's JSON. The rows are never saved in the model file.

    Examples
    --------
    >>> import basisfit
    >>> table = {"conc": [0.1, 0.2, 0.5, 1, 2, 5, 10], "rate": [16, 29, 49, 68, 79, 92, 95]}
    >>> result = basisfit.fit(table, "rate", formula="Vmax*conc/(Km + conc)")
    >>> round(result.constants["Vmax"].value)
    100
    >>> result.statistics.residual_dof
    5
    >>> result.predict([0.5, 3]).round()
    array([50., 86.])
    >>> lower, upper = result.confidence_band([0.5, 3])
    """

    # In a global fit, this stands in for one curve's own least-squares problem.
    _problem: SeparableProblem | None = None

    def __init__(
        self, fitted: Fitted, rows: Rows, changes: Changes | None, notes: tuple[Note, ...]
    ) -> None:
        super().__init__(fitted.model)
        self._fit = fitted.fit
        self._fitted_rows = fitted.rows
        self._rows = rows
        self._changes = changes
        self._notes_on_changes = notes

    @property
    def model(self) -> Model:
        """The model alone, without the rows."""
        return Model(self._model)

    @property
    def notes(self) -> list[Note]:
        """What reading and fitting noticed. Each is a string with a `code` and an `option`."""
        return [*self._notes_on_changes, *self._model.provenance.notes]

    def to_dict(self) -> dict[str, Any]:
        """Return what `basisfit fit --json` prints."""
        document = self.explain().to_dict()
        if self._changes is not None:
            document["changes"] = to_builtins(self._changes)
        return document

    @cached_property
    def _values(self) -> Record:
        return with_attributes(self.to_dict())

    @property
    def constants(self) -> dict[str, Record]:
        """A formula's or a law's constants by name; empty for any other model.

        Each has a `value`, a `std_error`, the `lower` and `upper` end of its 95% interval, and a
        `p_value`. A figure that cannot be had is None, and a note says why. A constant that was
        not fitted comes last, and has `fixed` set.
        """
        return {constant.name: constant for constant in self._values.constants}

    @property
    def derived(self) -> dict[str, Record]:
        """The quantities that `derive=` asked for, and those usual for the law, by name.

        Each is like one of `constants`, and has its `expression`. An open end is None.
        """
        return {quantity.name: quantity for quantity in self._values.derived}

    @property
    def terms(self) -> list[Record]:
        """The terms of a polynomial or another sum, each with its `coefficient` and `std_error`."""
        return self._values.terms

    @property
    def formula(self) -> str | None:
        """The prediction as a Python expression, or None if the model is not readable."""
        return self._values.formula

    @property
    def law(self) -> str | None:
        """The name of the law, if the model is a named one."""
        return self._values.law

    @property
    def alternatives(self) -> list[Record]:
        """The runners-up of a search for a law."""
        return self._values.alternatives

    @property
    def statistics(self) -> Record | None:
        """`rss`, `r2`, `lack_of_fit` and the like, or None unless the fit is by least squares."""
        return self._values.statistics

    @property
    def curves(self) -> Mapping[str, Any]:
        """After a fit with `by`, each curve's own `FitResult` by its name; else empty.

        Each also has its `status`, `reason` and `ratios`. One that failed has no model.
        """
        return {}

    @property
    def differences(self) -> list[Record]:
        """For each `constant` of many curves, the `p_value` of their all having one value."""
        return self._values.get("differences", [])

    @property
    def anova(self) -> list[Record]:
        """The analysis of variance of a least-squares polynomial, of type II; else empty.

        Each row has `term`, `aliases`, `dof`, `sum_of_squares`, `mean_square`, `f` and `p_value`.
        """
        return self._values.anova

    @property
    def screening(self) -> list[Record]:
        """The effects of a screening design, the chosen ones first; empty for any other fit.

        Each has `term`, `effect`, `t_ratio`, `probability`, `selected` and `aliases`.
        """
        return self._values.screening

    @property
    def held_out_rmse(self) -> float:
        """The error to expect on a new row, estimated by cross-validation."""
        return self._model.provenance.held_out_rmse

    @property
    def changes(self) -> Record | None:
        """What changed from the model that this one was fitted `like`."""
        return self._values.get("changes")

    @cached_property
    def _inference(self) -> Inference | None:
        from basisfit.inference.statistics import Inference

        return Inference.of(self._fit) if self.statistics else None

    @property
    def covariance(self) -> Floats:
        """The covariance matrix of `constants`, in their order.

        NaN is for a constant without an error, and 0 for a fixed one.
        """
        count = len(self.constants)
        return np.array(self._values.covariance or [], float).reshape(count, count)

    def derive(self, text: str) -> Record:
        """Return a quantity that follows from the fit, with its standard error and 95% interval.

        Parameters
        ----------
        text : str
            An expression, which may follow a name and "=". It may use the constants, the names in
            `derived`, and `curve(x)`, `slope(x)`, `area(low, high)`, `x_at(y)` and `x_at_max()`.

        Returns
        -------
        record
            One like those of `derived`, which also has any `notes` on it. If the quantity differs
            between the levels of a category, the record holds one such for each level.

        Raises
        ------
        InputError
            If the text has a mistake, or the quantity has no value.

        Examples
        --------
        >>> import basisfit
        >>> x = [0, 1, 2, 3, 4, 6, 8, 10]
        >>> y = [5.02, 3.55, 2.60, 1.81, 1.35, 0.66, 0.37, 0.16]
        >>> half_life = basisfit.fit(x, y, formula="a*exp(-k*x)").derive("log(2)/k")
        >>> print(f"{half_life.value:.2f} ({half_life.lower:.2f} to {half_life.upper:.2f})")
        2.08 (2.03 to 2.13)
        """
        from basisfit.expr.quantities import name_and_expression
        from basisfit.inference.derived.deriving import Deriver

        if not isinstance(text, str):
            raise InputError(
                f'A quantity is a text such as "log(2)/k"; not {text!r}.', code="bad-quantity"
            )
        name, expression = name_and_expression(text)
        assert self._model.explanation is not None
        constants = self._model.explanation.constants
        deriver = Deriver(self._model, self._fit, self._inference, constants, self._problem)
        found = deriver.derive(name, expression)
        if all(derived.value is None for derived, _ in found):
            reason = found[0][1][0]
            raise InputError(reason, code=reason.code)
        records = [Record(to_builtins(derived), notes=notes) for derived, notes in found]
        if records[0].name == name:
            return records[0]
        return Record({record.name[len(name) + 1 : -1]: record for record in records})

    def confidence_band(self, X: Any, level: float = 0.95) -> tuple[Floats, Floats]:
        """Return a band that holds the true curve at each row, without the noise of a measurement.

        For least squares, it comes from the delta method and Student's t. For a penalised model, it
        comes from the posterior.

        Parameters
        ----------
        X : array, frame or dict
            The inputs.
        level : float
            The confidence at each single row.

        Returns
        -------
        lower : array
            The lower end for each row.
        upper : array
            The upper end for each row.
        """
        from basisfit.inference.curve_error import curve_band

        return curve_band(self._model, self._matrix(X), level)

    def _table_rows(self) -> tuple[Floats, Floats]:
        """Return the raw inputs and the target of every row of the table, in its order."""
        x = self._model.schema.matrix(self._rows.table, self.target)
        roles = self._rows.roles
        y = roles.targets[0].values
        return x, y if roles.extras.trials is None else y / roles.extras.trials.values

    def _was_fitted(self, x: Floats, y: Floats) -> Bools:
        used = [i for i, column in enumerate(self._model.schema.columns) if column.used]
        fitted = _row_keys(self._fitted_rows.x[:, used], self._fitted_rows.y)
        roles = self._rows.roles
        return usable_rows(roles.targets[0], roles.extras) & np.isin(
            _row_keys(x[:, used], y), fitted
        )

    @property
    def residuals(self) -> Floats:
        """Measured less fitted, for each row of the table; NaN for a row that was left out."""
        x, y = self._table_rows()
        return np.where(self._was_fitted(x, y), y - self._model.predict(x), np.nan)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        kind: str = "fit",
        log_x: bool | None = None,
        log_y: bool | None = None,
        law: bool = True,
    ) -> Figure:
        """Draw the measurements with the curve, its bands and the residuals.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Draw only the main chart, into these axes and in their style.
        kind : {"fit", "residuals", "effects", "contour", "laws"}
            What to draw.
        log_x, log_y : bool, optional
            Whether an axis is logarithmic. By default, the data decide.
        law : bool
            Whether to write the formula and its constants above a new figure.

        Returns
        -------
        matplotlib.figure.Figure
            A notebook shows it, and its `savefig` writes it.

        Examples
        --------
        >>> import basisfit
        >>> result = basisfit.fit([1, 2, 3, 4], [3.1, 4.9, 7.1, 8.9], formula="a + b*x")
        >>> result.plot().savefig("line.pdf")
        """
        from basisfit.api.plots import PlotOptions, figure_of

        return figure_of(self._drawing(PlotOptions(kind, log_x, log_y, law)), ax)

    def _drawing(self, options: PlotOptions) -> Drawing:
        from basisfit.api.plots import drawing_of
        from basisfit.api.shown_rows import fitted_measurements

        return drawing_of(self._model, fitted_measurements(self._model, self._rows), options)

    def report(self, path: str | os.PathLike[str], title: str | None = None) -> None:
        """Write a web page on the model and its rows, which needs no other file and no network.

        Parameters
        ----------
        path : path
            The page's name, which ends in .html.
        title : str, optional
            The page's heading.
        """
        from basisfit.api.reports import check_page_path, write_page_of_fit

        check_page_path(Path(path))
        write_page_of_fit(self._model, self._rows, Path(path), title)

    def summary(self) -> str:
        """Return the results as the `fit` command prints them, without the notes."""
        from basisfit.report.answer_text import changes_text
        from basisfit.report.explanation_text import fit_text

        if self._changes is None:
            return fit_text(self._model)
        return f"{fit_text(self._model)}\n\n{changes_text(self._changes)}"

    def __repr__(self) -> str:
        from basisfit.report.text import paragraph

        notes = "\n".join(paragraph(note, "Note: ") for note in self.notes)
        return f"{self.summary()}\n\n{notes}".rstrip()

    def _repr_html_(self) -> str:
        from basisfit.report.answer_text import changes_text
        from basisfit.report.notebook import fit_html

        changes = None if self._changes is None else changes_text(self._changes)
        return fit_html(self._model, self.notes, changes)
