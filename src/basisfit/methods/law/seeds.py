"""Starts for the named laws, as forms. All of a law's starts are worked out at once, as arrays."""

from typing import Any

import numpy as np

from basisfit.arrays import Floats
from basisfit.expr.node import Node, constant, ordered
from basisfit.expr.parsing import Symbol, parse
from basisfit.methods.law.forms import Form, Term, bracket, call, flat, number, power
from basisfit.methods.law.named import Law
from basisfit.methods.law.rows import Rows
from basisfit.numerics.nonlinear.products import COS, EXP, EXPM1, LOG, POWERS
from basisfit.parametric.starts import Draws

_FUNCTIONS = {"log": LOG, "cos": COS}
_X = Symbol("x").node
_MOST_CYCLES = 100


def _is_fixed(value: Any) -> bool:
    return np.ndim(value) == 0


def _is_constant(term: Term) -> bool:
    return not term.factors and all(_is_fixed(a) and not a for a in term.powers)


def _inside(terms: Form) -> Form:
    return tuple(term._replace(held=1.0 * _is_fixed(term.coefficient)) for term in terms)


def _sum(a: Form, b: Form) -> Form:
    numbers = [term for term in (*a, *b) if _is_constant(term)]
    first = (
        [numbers[0]._replace(coefficient=sum(t.coefficient for t in numbers))] if numbers else []
    )
    return (*first, *(term for term in (*a, *b) if not _is_constant(term)))


def _raised(terms: Form, exponent: Any) -> Term:
    first = terms[0].coefficient
    size = first if _is_fixed(exponent) and exponent % 1 == 0 else abs(first)
    if len(terms) == 1:
        raised = terms[0].raised(exponent)
        # A power that is 0 stays a plain number, by which a constant is known.
        pairs = zip(terms[0].powers, raised.powers, strict=True)
        raised = raised._replace(powers=tuple(new if np.any(old) else 0.0 for old, new in pairs))
        return raised.scaled(first**exponent)
    inner = (terms[0].scaled(1 / size), *_inside(tuple(t.scaled(1 / size) for t in terms[1:])))
    return bracket(*inner, exponent=exponent).scaled(size**exponent)


def _product(a: Form, b: Form) -> Form:
    for own, other in ((a, b), (b, a)):
        if len(own) == 1 and _is_constant(own[0]):
            return tuple(term.scaled(own[0].coefficient) for term in other)
    return (_raised(a, 1.0).times(_raised(b, 1.0)),)


def _negative(terms: Form) -> Form:
    return tuple(term.scaled(-1.0) for term in terms)


def _applied(y: Node, a: Form, b: Form) -> Form:
    ops = [argument.op for argument in y.arguments]
    match y.op:
        case "subtract" if "exp" in ops and constant(1.0) in y.arguments:
            rates = (a if ops[0] == "exp" else b)[0].factors[0].terms
            return (call(EXPM1, *rates).scaled(1.0 if ops[0] == "exp" else -1.0),)
        case "add" | "subtract":
            return _sum(a, b if y.op == "add" else _negative(b))
        case "negative":
            return _negative(a)
        case "multiply":
            return _product(a, b)
        case "divide":
            return _product(a, (_raised(b, -1.0),))
        case "power" | "sqrt":
            return (_raised(a, b[0].coefficient if y.op == "power" else 0.5),)
        case "exp":
            size = np.exp(sum(term.coefficient for term in a if _is_constant(term)))
            return (call(EXP, *(term for term in a if not _is_constant(term))).scaled(size),)
    return (call(_FUNCTIONS[y.op], *_inside(a)),)


def starts(
    law: Law, rows: Rows, j: int, count: int, rng: np.random.Generator
) -> tuple[Form, Floats]:
    """The law in input j, whose numbers mean nothing, and a matrix of them for each start."""
    formula, unit = parse(law.searched_as).right, float(np.exp(rows.centers[j]))
    known = {_X: rows.x[j][None] * unit, Symbol("pi").node: np.full((1, 1), np.pi)}
    cycles = np.clip((len(np.unique(rows.x[j])) - 1) / 2, 1, _MOST_CYCLES)
    drawn = Draws(formula, known, (), count, cycles, rng).constants(rows.y)
    columns: dict[Node, Any] = {y: values[:, 0] for y, values in drawn.items()}
    forms: dict[Node, Form] = {y: (number(values, rows.inputs),) for y, values in columns.items()}
    forms |= {
        _X: (power(j, rows.inputs).scaled(unit),),
        Symbol("pi").node: (number(np.pi, rows.inputs),),
    }
    with np.errstate(all="ignore"):
        for y in ordered([formula]):
            if y.op == "constant":
                forms[y] = (number(float(y.value[0]), rows.inputs),)
            elif y.arguments:
                forms[y] = _applied(y, forms[y.arguments[0]], forms[y.arguments[-1]])
    cells = flat(forms[formula])
    matrices = np.empty((len(cells), count))
    for row, cell in zip(matrices, cells, strict=True):
        row[:] = cell
    return forms[formula], matrices.T.copy().reshape(count, -1, POWERS + rows.inputs)
