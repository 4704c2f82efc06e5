"""The formula that many curves have in common, as the full search of one of them settles it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from msgspec.structs import replace as changed

from basisfit.arrays import Floats
from basisfit.data.dataset import Dataset
from basisfit.data.encoder import Encoder
from basisfit.data.link import Link
from basisfit.data.prepared import Prepared
from basisfit.errors import BasisfitError
from basisfit.expr.parsing import parse
from basisfit.model.expression import Constant, Expression
from basisfit.model.fit import Fit
from basisfit.parametric import expressions
from basisfit.parametric.anatomy import WAVES, Anatomy
from basisfit.parametric.breaks import breaks_of
from basisfit.parametric.formula_fit import FormulaRequest, fit_formula
from basisfit.parametric.switches import switches_in

# With more nonlinear constants than this, a few starts and the neighbours' minima often miss.
_MAX_NONLINEAR_FOR_A_STACK = 4
# If the formula is undefined on so many curves in turn, the fault is the formula's.
_MAX_PILOTS = 4

# The formula of a curve that has no response.
LEVEL = Expression("level", {}, (Constant("level", (0.0,)),))


@dataclass(frozen=True, eq=False)
class CommonForm:
    """A formula for all curves, with the constants of a pilot curve as its values.

    Attributes
    ----------
    pilot
        The fit of the pilot curve.
    request
        What gives the same formula on another curve, with any origins and fixed values written in.
    link
        The formula's left side, as it holds on the rows of all curves.
    settings
        Those of every curve's fit: any fixed constants, and a law's name and usual quantities.
    """

    pilot: Fit
    request: FormulaRequest
    link: Link | None
    seed: int
    settings: dict[str, Any]

    @classmethod
    def of(
        cls, pilots: Sequence[Dataset], request: FormulaRequest, link: Link | None, seed: int
    ) -> Self:
        """Return the form from the first of the `pilots` that the formula can be fitted to."""
        errors = []
        for rows in pilots[:_MAX_PILOTS]:
            try:
                pilot = fit_formula(rows, request, seed)
            except BasisfitError as error:
                errors.append(error)
            else:
                settings = {"formula": request.formula, "fixed": request.fixed or {}}
                return cls(pilot, _as_fitted(request, pilot), link, seed, settings)
        raise errors[0]

    @property
    def expression(self) -> Expression:
        expression = self.pilot.function.expression
        assert expression is not None
        return expression

    @property
    def encoder(self) -> Encoder:
        return self.pilot.data.encoder

    @property
    def start(self) -> Floats:
        """The starting values that the user gave, and NaN for the others."""
        given = self.request.start or {}
        return np.array([given.get(name, np.nan) for name in self.expression.names])

    @cached_property
    def is_linear(self) -> bool:
        """Whether the formula is linear in all its constants."""
        everything = range(self.expression.stored)
        return len(expressions.linear_constants(self.expression, everything)) == len(everything)

    @cached_property
    def needs_full_searches(self) -> bool:
        """Whether the formula has so many minima that each curve needs a search of its own."""
        expression = self.expression
        linear = expressions.linear_constants(expression, range(expression.stored))
        has_waves = bool(Anatomy(expression).within(*WAVES))
        has_breaks = bool(switches_in(expression.formula) or breaks_of(expression, self.pilot.data))
        return (
            has_waves or has_breaks or expression.stored - len(linear) > _MAX_NONLINEAR_FOR_A_STACK
        )

    def prepared(self, rows: Dataset) -> Prepared:
        return expressions.prepared(rows, self.encoder, self.link)

    def fully_searched(self, rows: Dataset) -> Floats | None:
        """Return the constants that a curve gets alone, or None if it gets none in this form."""
        # The kind of noise is settled for all curves, so the search is not to choose again.
        rows = replace(rows, spec=replace(rows.spec, noise=rows.likelihood.kind))
        try:
            found = fit_formula(rows, self.request, self.seed).function.expression
        except BasisfitError:
            return None
        assert found is not None
        return found.values if found.text == self.expression.text else None


def _as_fitted(request: FormulaRequest, pilot: Fit) -> FormulaRequest:
    """Return the request for the pilot's own text, without the settings of fixed constants."""
    expression = pilot.function.expression
    assert expression is not None
    left_side, _, _ = request.formula.rpartition(parse(request.formula).right_text)
    start = {name: at for name, at in (request.start or {}).items() if name in expression.names}
    limits = {
        each.name: (each.low, each.high)
        for each in expression.constants
        if (each.low, each.high) != (None, None)
    }
    return changed(
        request,
        formula=left_side + expression.text,
        start=start or None,
        limits=limits or None,
        fixed=None,
    )
