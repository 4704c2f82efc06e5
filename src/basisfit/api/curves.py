"""What `basisfit.fit` returns for many curves: one model for all, and a result for each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from basisfit.api.records import Record, with_attributes
from basisfit.api.result import FitResult
from basisfit.api.sources import Rows
from basisfit.arrays import Floats, Ints
from basisfit.data.curves import loose_name
from basisfit.errors import InputError, Tell
from basisfit.messages import Note, Option, Spelling
from basisfit.model.curves import CurveRecord, Curves
from basisfit.plain import to_builtins
from basisfit.wording import counted, listed

if TYPE_CHECKING:
    from basisfit.fitting.curves.assembly import FittedCurves
    from basisfit.fitting.curves.estimates import Estimated
    from basisfit.fitting.fit import Fitted
    from basisfit.methods.settings import Form
    from basisfit.use.changes import Changes


class _OneOfMany:
    """What every curve of a fit tells of itself, whether or not it could be fitted."""

    _record: CurveRecord

    @property
    def name(self) -> str:
        """The curve's label, or its labels joined by commas."""
        return self._record.name

    @property
    def status(self) -> str:
        """Whether the curve is "ok", is "flat", or "failed"."""
        return self._record.status

    @property
    def reason(self) -> Note | None:
        """Why the curve is flat or failed, or any remarks on one that is ok."""
        return self._record.reason

    @property
    def ratios(self) -> dict[str, Record]:
        """Its constants and derived quantities, each over that of the `reference` curve."""
        return {each.name: each for each in with_attributes(to_builtins(self._record.ratios))}


class CurveResult(_OneOfMany, FitResult):
    """The result of one curve among many, which does all that of a single fit does."""

    def __init__(self, record: CurveRecord, own: Estimated, fitted: Fitted, rows: Rows) -> None:
        super().__init__(fitted, rows, None, ())
        self._record = record
        self._problem = own.problem
        self._inference = own.inference


class FailedCurve(_OneOfMany):
    """A curve that could not be fitted. It has its `reason`, no constants and no model."""

    statistics = None

    def __init__(self, record: CurveRecord) -> None:
        self._record = record
        self.constants: dict[str, Record] = {}
        self.derived: dict[str, Record] = {}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise AttributeError(f"It has no {name}: {self!r}")

    def __repr__(self) -> str:
        return f"{self.name} failed. {self.reason}"


def _rows_of_curve(rows: Rows, positions: Ints, fitted: Fitted) -> Rows:
    """Return the rows at some positions of the table, with the parts that its columns play."""
    extras = rows.roles.extras
    columns: dict[str, Any] = {
        name: column and column.at(positions)
        for name, column in vars(extras).items()
        if name != "input_sigmas"
    }
    sigmas = {name: own.at(positions) for name, own in extras.input_sigmas.items()}
    roles = replace(
        rows.roles,
        targets=(rows.roles.targets[0].at(positions),),
        extras=replace(extras, **columns, input_sigmas=sigmas),
    )
    return Rows(rows.table.at(positions), roles, [fitted.rows])


class _CurveResults(Mapping[str, Any]):
    """The result of each curve by its name. Each is finished when it is first asked for."""

    def __init__(self, curves: Curves, found: FittedCurves, rows: Rows) -> None:
        self._found = found
        self._rows = rows
        pairs = zip(curves.records, found.curves, strict=True)
        self._by_name = {record.name: (record, curve) for record, curve in pairs}
        self._finished: dict[str, CurveResult] = {}

    def __getitem__(self, name: Any) -> CurveResult | FailedCurve:
        from basisfit.fitting.curves.single import fitted_alone

        name = ", ".join(map(str, name)) if isinstance(name, tuple) else str(name)
        if name not in self._by_name:
            name = next((own for own in self if loose_name(own) == loose_name(name)), name)
        if name not in self._by_name:
            raise KeyError(f"No curve is called {name!r}. They are {listed([*self._by_name])}.")
        record, curve = self._by_name[name]
        if record.status == "failed":
            return FailedCurve(record)
        if name not in self._finished:
            own = self._found.estimated[curve]
            fitted = fitted_alone(self._found.fitted.model, record, own)
            rows = _rows_of_curve(self._rows, curve.table_rows, fitted)
            self._finished[name] = CurveResult(record, own, fitted, rows)
        return self._finished[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'curve')}: {listed([*self._by_name])}>"


class CurvesResult(FitResult):
    """The result of a fit with `by`: a model of all curves, whose labels are among its inputs.

    `constants` and `derived` have every curve's, under names such as "k[A]". `statistics` are those
    of a global fit, and else None.

    Examples
    --------
    >>> import basisfit
    >>> table = {
    ...     "tank": ["A"] * 6 + ["B"] * 6,
    ...     "t": [0, 1, 2, 4, 6, 8] * 2,
    ...     "level": [9.9, 7.5, 5.4, 3.0, 1.7, 0.9, 10.1, 5.4, 3.1, 0.9, 0.3, 0.1],
    ... }
    >>> result = basisfit.fit(table, "level", by="tank", formula="a*exp(-k*t)")
    >>> round(result.curves["B"].constants["k"].value, 1)
    0.6
    >>> result.table()["status"].to_list()
    ['ok', 'ok']
    >>> [each.constant for each in result.differences if each.p_value < 0.01]
    ['k']
    """

    def __init__(
        self,
        found: FittedCurves,
        rows: Rows,
        changes: Changes | None,
        notes: tuple[Note, ...],
        spelling: Spelling,
    ) -> None:
        super().__init__(found.fitted, rows, changes, notes)
        assert self._model.curves is not None
        self._all = self._model.curves
        self._found = found
        self._spelling = spelling

    @cached_property
    def curves(self) -> Mapping[str, Any]:
        """Each curve's own `FitResult` by its name, in the order of the table.

        Each also has its `status`, `reason` and `ratios`. One that failed has nothing else.
        """
        return _CurveResults(self._all, self._found, self._rows)

    @property
    def covariance(self) -> Floats:
        """The covariance matrix of `constants`, in their order. Its size grows as their square."""
        from basisfit.fitting.curves.comparison import covariance_of_all

        fitted = [own for own in self._found.estimated.values() if own.constants]
        if not fitted:
            return np.zeros((0, 0))
        shared = np.isin([each.name for each in fitted[0].constants], self._all.shared)
        matrix = covariance_of_all(fitted, shared)
        return np.pad(matrix, (0, len(self.constants) - len(matrix)))

    def derive(self, text: str) -> Record:
        """Return a quantity for each curve, with its standard error and 95% interval.

        Parameters
        ----------
        text : str
            An expression, as for `FitResult.derive`.

        Returns
        -------
        record
            The quantity of each curve that has it, by the curve's name.
        """
        found = Record()
        refusals = []
        for name, curve in self.curves.items():
            try:
                if curve.constants:
                    found[name] = curve.derive(text)
            except InputError as error:
                refusals.append(error)
        if refusals and not found:
            raise refusals[0]
        return found

    def summary(self) -> str:
        """Return the results as the `fit` command prints them, without the notes."""
        from basisfit.report.answer_text import changes_text
        from basisfit.report.curves_text import curves_text

        text = curves_text(self._model, self._spelling(Option("table")))
        return text if self._changes is None else f"{text}\n\n{changes_text(self._changes)}"

    def _repr_html_(self) -> str:
        from basisfit.report.answer_text import changes_text
        from basisfit.report.notebook import curves_html

        changes = None if self._changes is None else changes_text(self._changes)
        return curves_html(self._model, self.notes, changes)


def fit_many(
    rows: Rows, form: Form | None, *, jobs: int, client: Any, progress: Tell
) -> FittedCurves:
    """Fit the curves of a table. A `form` is that of an earlier model, which they are to keep."""
    from basisfit.api.spreading import workers_for
    from basisfit.fitting.curves.fit import fit_curves

    with workers_for(jobs, client, progress) as workers:
        return fit_curves(rows.datasets[0], rows.table, form, workers)
