"""Each curve's rows, or the reason why it cannot be fitted. One bad curve never stops the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from basisfit.arrays import Ints
from basisfit.data.curves import Curve, Splitter
from basisfit.data.dataset import Dataset
from basisfit.data.formulas import link_of
from basisfit.data.noise_options import with_likelihood
from basisfit.errors import BasisfitError, InputError
from basisfit.inference.outliers.formula import without_formula_outliers
from basisfit.messages import Note
from basisfit.parametric.formula_fit import FormulaRequest, fit_formula
from basisfit.parametric.starts import is_far
from basisfit.wording import counted

# Up to this many curves are tried for the pilot,
_PILOTS = 4
# beginning at this quantile of the curves' spreads: a clear response, but not a wild one.
_PILOT_QUANTILE = 0.75


@dataclass
class Roster:
    """The curves of a table: the `rows` of those that are still in the fit, and any `failures`."""

    curves: Sequence[Curve]
    rows: dict[Curve, Dataset] = field(default_factory=dict)
    failures: dict[Curve, Note] = field(default_factory=dict)

    def fail(self, curve: Curve, reason: Note) -> None:
        """Take a curve out of the fit. If none is left, the first reason is everyone's."""
        self.rows.pop(curve, None)
        self.failures[curve] = reason
        if len(self.failures) == len(self.curves):
            first, why = next(iter(self.failures.items()))
            opening = f"No curve can be fitted. The first is {first.name!r}. "
            raise InputError(opening, why, code=why.code)

    def positions(self, whole: Dataset) -> dict[Curve, Ints]:
        """Return where the remaining rows of each remaining curve stand in the whole dataset."""
        found = {}
        for curve, rows in self.rows.items():
            own = curve.positions
            if len(rows) < len(own):
                # A line of a wide table may hold several replicates.
                is_kept = np.isin(whole.lines[own] + 1j * whole.y[own], rows.lines + 1j * rows.y)
                own = own[is_kept]
            found[curve] = own
        return found


def roster_of(curves: Sequence[Curve], splitter: Splitter, formula: str | None) -> Roster:
    """Return the curves, without those whose target the noise or the left side does not allow."""
    roster = Roster(curves)
    for curve in curves:
        if not len(curve.positions):
            roster.fail(
                curve, Note("no-rows", "It has no row with all the values that are needed.")
            )
            continue
        try:
            rows = splitter.rows_of(curve)
            with_likelihood(rows)
            if formula is not None:
                link_of(formula, rows)
        except InputError as error:
            roster.fail(curve, error.message)
        else:
            roster.rows[curve] = rows
    return roster


def distinct_settings(rows: Dataset) -> int:
    """Return at how many different values of its inputs a curve was measured."""
    return int(rows.points[-1]) + 1


def fail_short_curves(roster: Roster, constants: int) -> None:
    """Take out the curves that have fewer distinct inputs than constants of their own."""
    for curve, rows in list(roster.rows.items()):
        settings = distinct_settings(rows)
        if settings < constants:
            has = counted(len(rows), "row")
            if settings < len(rows):
                has = f"rows at only {counted(settings, 'setting')}"
            reason = f"It has {has}, too few for {counted(constants, 'constant')}."
            roster.fail(curve, Note("too-few-rows", reason))


def fail_distant_curves(roster: Roster, origins: Mapping[str, float]) -> None:
    """Take out the curves whose constants would overflow if counted from the common origins."""
    for curve, rows in list(roster.rows.items()):
        for name, origin in origins.items():
            if curve in roster.rows and is_far(origin, rows.x[:, rows.schema.names.index(name)]):
                reason = (
                    f"Its {name!r} lies far from the origin that all curves share. Add a column "
                    "that counts from each curve's own start, and fit on that."
                )
                roster.fail(curve, Note("distant-curve", reason))


def pilots_of(roster: Roster, constants: int) -> list[Dataset]:
    """Return a few curves that have a row to spare and are likely to show a clear response."""
    long_enough = [rows for rows in roster.rows.values() if distinct_settings(rows) >= constants]
    spare = [rows for rows in long_enough if len(rows) > constants]
    by_spread = sorted(spare or long_enough, key=lambda rows: float(np.std(rows.y)))
    first = round(_PILOT_QUANTILE * (len(by_spread) - 1))
    ranks = np.linspace(first, 0, _PILOTS).round().astype(int).tolist()
    return [by_spread[rank] for rank in dict.fromkeys(ranks)] if by_spread else []


def without_outliers(request: FormulaRequest, seed: int, batch: Sequence[Dataset]) -> list[Dataset]:
    """Return each curve's rows less those that a robust fit of it alone leaves out."""
    fit_to = partial(fit_formula, settings=request, seed=seed)
    kept = []
    for rows in batch:
        try:
            screened = without_formula_outliers(rows, fit_to)
        except BasisfitError:
            # What keeps a curve from being fitted shows again in its fit.
            screened = rows
        kept.append(replace(screened, points=np.unique(screened.points, return_inverse=True)[1]))
    return kept
