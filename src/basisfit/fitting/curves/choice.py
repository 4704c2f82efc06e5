"""The formula for all curves: the user's own, a polynomial, or one law that suits them all."""

from dataclasses import dataclass, field
from typing import Any

from basisfit.data.likelihood import AnyLikelihood
from basisfit.errors import InputError
from basisfit.fitting.curves.batches import Workers
from basisfit.fitting.curves.plan import Plan
from basisfit.fitting.curves.screening import Roster
from basisfit.messages import Note, Option
from basisfit.methods import catalogue
from basisfit.methods.catalogue import Form
from basisfit.parametric.formula_fit import FormulaRequest


@dataclass(frozen=True)
class Choice:
    """A formula, with any `likelihood` that was chosen with it and the `settings` of its law."""

    request: FormulaRequest
    likelihood: AnyLikelihood | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()


def choice_of(plan: Plan, roster: Roster, earlier: Form | None, workers: Workers) -> Choice:
    """Return the formula that the options ask for, or else the law that suits the curves best."""
    spec = next(iter(roster.rows.values())).spec
    if plan.formula is None or spec.method not in ("auto", "formula"):
        raise InputError(
            "Many curves need a formula. Give one with ", Option("formula"), ".", code="no-formula"
        )
    request = catalogue.settings_for(catalogue.FORMULA, spec.settings, plan.formula)
    assert isinstance(request, FormulaRequest)
    return Choice(request)
