"""The settings of a method: those that the user gave, or those that repeat an earlier fit."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from basisfit.data.spec import FitSpec
from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.methods.catalogue import is_formula
from basisfit.methods.formula import FORMULA
from basisfit.methods.law.method import LAW, same_law
from basisfit.methods.shared.method import Method
from basisfit.model.fit import Settings
from basisfit.model.model import ModelRecord
from basisfit.parametric.formula_fit import FormulaRequest


def settings_for(
    method: Method, given: Mapping[str, Any] | None, formula: str | None = None
) -> Settings:
    """Check the settings that the user gave for a method, and return them as its record."""
    if is_formula(method) and formula is None:
        raise InputError(
            f"The method {method.name} needs a formula. Give one with ",
            Option("formula"),
            ".",
            code="no-formula",
        )
    values = dict(given or {})
    known = method.settings.__struct_fields__
    for key in values:
        if key not in known:
            cure = f"Its settings are {', '.join(known)}." if known else "It has none."
            raise InputError(
                f"The method {method.name} has no setting {key!r}. {cure}", code="unknown-setting"
            )
    try:
        if formula is not None:
            return msgspec.convert(values | {"formula": formula}, FormulaRequest)
        return msgspec.convert(values, method.settings)
    except msgspec.ValidationError as error:
        problem = str(error).replace(" - at `$.", " for `")
        raise InputError(
            f"A setting of {method.name} is wrong. {problem}.", code="bad-setting"
        ) from None


class Form(NamedTuple):
    """A method that is already chosen, and any `settings` that fix the form which it found."""

    method: str
    settings: Settings | None = None


def form_of(model: ModelRecord, spec: FitSpec, has_new_settings: bool) -> Form:
    """Return what a fit like this model keeps: its method, a law's form, a formula's origins."""
    if spec.formula is None:
        keeps_law = model.method == LAW.name and not has_new_settings
        return Form(model.method, same_law(model) if keeps_law else None)
    if model.explanation and model.explanation.origins:
        given = settings_for(FORMULA, spec.settings, spec.formula)
        return Form(FORMULA.name, msgspec.structs.replace(given, origins=model.explanation.origins))
    return Form(FORMULA.name)
