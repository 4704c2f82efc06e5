"""A fitted formula written out, with its constants' values in place of their names."""

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.expr import verbatim
from basisfit.expr.node import Node, constant
from basisfit.expr.parsing import Symbol, parse, reserved_names, substituted
from basisfit.expr.printing import as_latex, as_python
from basisfit.inference.explanation.expansion_formula import CHECKED_ROWS, SHORT_TOLERANCE
from basisfit.inference.explanation.symbols import feature_symbols
from basisfit.model.explanation import Formula
from basisfit.model.expression import Expression
from basisfit.model.fit import Fit
from basisfit.parametric.expressions import unit_of


def _graph(fit: Fit, expression: Expression, names: list[str]) -> Node:
    """Return the graph of the target, with values for constants and `names` for the features."""
    leaves = {Symbol(column).node: Symbol(names[j]).node for column, j in expression.inputs.items()}
    for each in expression.constants:
        # A constant by category is the sum of each level's value times that level's flag.
        pairs = zip(each.values, each.features, strict=False)
        by_level = [value * Symbol(names[j]).node for value, j in pairs]
        if by_level:
            leaves[each.symbol.node] = sum(by_level[1:], by_level[0])
        else:
            leaves[each.symbol.node] = constant(each.values)
    right = verbatim.replaced(expression.formula, leaves)
    link = fit.data.output.link
    if link is None:
        return right
    return substituted(parse(link.inverse).right, lambda _: right, verbatim.operation)


def _with_fewest_digits(expression: Expression, rows: Prepared) -> Expression:
    """Return the expression with its constants rounded as far as its predictions allow."""

    def predicted(values: Floats) -> Floats:
        total = expression.at(rows.z, values[None])[0][0] / unit_of(rows) * rows.sd
        return rows.output.decode(total)

    exact = predicted(expression.values)
    tolerance = SHORT_TOLERANCE * rows.source.y.std()
    for digits in range(4, 18):
        rounded = np.array([float(f"{value:.{digits}g}") for value in expression.values])
        if np.abs(predicted(rounded) - exact).max() <= tolerance:
            break
    return expression.with_values(rounded)


def written(fit: Fit) -> Formula:
    """Return a fitted formula with its constants' values: in full, rounded, and in LaTeX."""
    expression = fit.function.expression
    assert expression is not None
    rows = fit.data.sample(CHECKED_ROWS, 0)
    symbols = feature_symbols(rows, taken=reserved_names(expression.formula))
    # All digits of the constants, since the formula may be used far beyond the rows.
    text = as_python(_graph(fit, expression, symbols.names))
    short = _graph(fit, _with_fewest_digits(expression, rows), symbols.names)
    return Formula(text, as_python(short), as_latex(short), symbols.meanings_in(text))
