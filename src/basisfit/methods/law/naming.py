"""Fitting a named law to a table: in its column, and with constants that differ by category."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from basisfit.data.dataset import Dataset
from basisfit.expr.parsing import as_typed
from basisfit.expr.printing import as_formula
from basisfit.limits import MAX_CONSTANTS
from basisfit.methods.law.inputs import Input
from basisfit.methods.law.named import Law
from basisfit.methods.shared.method import Task
from basisfit.model.fit import Fit
from basisfit.parametric.formula_fit import Given, constant_count, fit_formula, fit_from, values_of
from basisfit.parametric.origins import counted_from


def taken(data: Dataset) -> set[str]:
    """The names that no constant may have."""
    return {*data.schema.names, data.target}


def schwarz(fit: Fit) -> float:
    """Schwarz's criterion. Residuals at the level of rounding count as equal."""
    data = fit.data.source
    squares = data.mean_square(fit.predict(data.x) - data.y) + 1e-22 * data.mean_square(data.y)
    return float(len(data) * np.log(squares) + fit.parameters * np.log(len(data)))


def _by_levels(fit: Fit, categories: Sequence[str], task: Task) -> Fit:
    """One constant after another gets a value for each level, while that pays."""
    while True:
        text, values, fits = fit.settings["formula"], values_of(fit), [fit]
        for name, by in product([name for name in values if "[" not in name], categories):
            words = re.split(r"(`[^`]+`|\w+)", text)
            new = "".join(f"{name}[{as_typed(by)}]" if word == name else word for word in words)
            fits.append(fit_from(new, values, fit.data.source, task.is_final))
        most = min(task.budget, len(fit.data) - 2)
        if (best := min([fit, *(f for f in fits if f.parameters <= most)], key=schwarz)) is fit:
            return fit
        fit = best


def fit_named(task: Task, law: Law, x: Input, categories: Sequence[str]) -> Fit:
    """A constant with the name of a column gets an underscore.

    A position such as a midpoint stays a year or a day number. Only a date counts it from `x`'s
    origin, since nobody reads seconds since 1970.
    """
    is_date = task.data.source.schema.kinds[x.column] == "date"
    names = {"x": as_typed(x.column)}
    if is_date and x.origin:
        names["x"] = f"({as_formula(x.node)})"
    if "pi" in (columns := taken(task.data.source)):
        names["pi"] = f"{np.pi}"
    for name in law.constants:
        names[name] = name
        while names[name] in columns:
            names[name] += "_"

    def renamed(match: re.Match[str]) -> str:
        return names.get(match[0], match[0])

    plain = re.sub(r"\w+", renamed, law.formula)
    text = counted_from(plain, {x.column: x.origin}) if x.origin and not is_date else plain
    given = Given(formula=text)
    task.allow_pinned(constant_count(task.data.source, given), "The formula", MAX_CONSTANTS)
    fit = fit_formula(task.data.source, given, task.seed)
    assert fit.function.expression is not None
    text = fit.function.expression.text
    fit = _by_levels(replace(fit, settings={"formula": text}), categories, task)
    meanings = re.sub(r"\w+(?=(, \w+)*:)|\bx\b", renamed, law.meanings)
    if text != plain or (is_date and x.origin):
        meanings = re.sub(r"\b(at|below) 0\b", r"\1 the origin", meanings)
    return replace(
        fit, settings={"law": law.name, "meanings": meanings} | fit.settings, refit_settings=None
    )


def bears_its_name(law: Law, fit: Fit) -> bool:
    values = values_of(fit).items()
    return all(
        value > 0 for name, value in values if name.split("[")[0].rstrip("_") in law.positive
    )
