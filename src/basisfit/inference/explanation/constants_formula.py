"""A fitted formula written out, with its constants' values in place of their names."""

import re

import numpy as np

from basisfit.arrays import Floats
from basisfit.expr import verbatim
from basisfit.expr.node import Node, constant
from basisfit.expr.parsing import FUNCTIONS, Symbol, parse, substituted
from basisfit.expr.printing import as_latex, as_python
from basisfit.inference.explanation.expansion_formula import SHORT, feature_symbols
from basisfit.model.explanation import Formula
from basisfit.model.expression import Expression
from basisfit.model.fit import Fit
from basisfit.parametric.expressions import unit_of

# Rows on which each rounding is checked: more would seldom find a worse one.
_ROWS = 500


def _graph(fit: Fit, expression: Expression, names: list[str]) -> Node:
    nodes = {Symbol(column): Symbol(names[j]).node for column, j in expression.inputs.items()}
    for each in expression.constants:
        pairs = zip(each.values, each.features, strict=False)
        first, *others = [value * Symbol(names[j]).node for value, j in pairs] or [
            constant(each.values)
        ]
        nodes[each.symbol] = sum(others, first)
    right = substituted(
        expression.formula, lambda name: nodes.get(name, name.node), verbatim.operation
    )
    link = fit.data.output.link
    return (
        substituted(parse(link.inverse).right, lambda _: right, verbatim.operation)
        if link
        else right
    )


def written(fit: Fit) -> Formula:
    expression, rows = fit.function.expression, fit.data.sample(_ROWS, 0)
    assert expression is not None
    names, meanings = feature_symbols(rows, (*FUNCTIONS, "pi"))

    def predicted(values: Floats) -> Floats:
        total = expression.at(rows.z, values[None])[0][0] / unit_of(rows) * rows.sd
        return rows.output.decode(total)

    wanted, most = predicted(expression.values), SHORT * rows.source.y.std()
    for digits in range(4, 18):
        rounded = np.array([float(f"{value:.{digits}g}") for value in expression.values])
        if np.abs(predicted(rounded) - wanted).max() <= most:
            break
    # All digits of the constants, since the formula may be used far beyond the rows.
    text = as_python(_graph(fit, expression, names))
    short = _graph(fit, expression.with_values(rounded), names)
    used = set(re.findall(r"\w+", text))
    symbols = {
        n: meaning for n, meaning in zip(names, meanings, strict=True) if meaning and n in used
    }
    return Formula(text, as_python(short), as_latex(short), symbols)
