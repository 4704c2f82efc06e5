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
_PI = Symbol("pi").node
# Starts for a wave have at most this many cycles within the rows.
_MOST_CYCLES = 100


def _is_fixed(value: Any) -> bool:
    """Return whether a number is the same in all starts, and so is not an array."""
    return np.ndim(value) == 0


def _is_constant(term: Term) -> bool:
    """Return whether a term, whose powers may be arrays, has no input."""
    return not term.factors and all(_is_fixed(a) and not a for a in term.powers)


def _with_fixed_held(terms: Form) -> Form:
    """Return the terms with those coefficients held that the law itself fixes."""
    return tuple(term._replace(held=1.0 if _is_fixed(term.coefficient) else 0.0) for term in terms)


def _sum(a: Form, b: Form) -> Form:
    """Return the sum of two forms, led by one term for all their constants."""
    constants = [term for term in (*a, *b) if _is_constant(term)]
    others = tuple(term for term in (*a, *b) if not _is_constant(term))
    if not constants:
        return others
    total = sum(term.coefficient for term in constants)
    return (constants[0]._replace(coefficient=total), *others)


def _raised(terms: Form, exponent: Any) -> Term:
    """Return a power of a sum as one term."""
    first, *others = terms
    if not others:
        raised = first.raised(exponent)
        # A power that is 0 stays a single number, by which a constant is known.
        pairs = zip(first.powers, raised.powers, strict=True)
        raised = raised._replace(powers=tuple(new if np.any(old) else 0.0 for old, new in pairs))
        return raised.scaled(first.coefficient**exponent)
    is_whole = _is_fixed(exponent) and exponent % 1 == 0
    scale = first.coefficient if is_whole else abs(first.coefficient)
    later = _with_fixed_held(tuple(term.scaled(1 / scale) for term in others))
    return bracket(first.scaled(1 / scale), *later, exponent=exponent).scaled(scale**exponent)


def _product(a: Form, b: Form) -> Form:
    """Return the product of two forms, which is multiplied out only if one is a number."""
    for own, other in ((a, b), (b, a)):
        if len(own) == 1 and _is_constant(own[0]):
            return tuple(term.scaled(own[0].coefficient) for term in other)
    return (_raised(a, 1.0).times(_raised(b, 1.0)),)


def _negative(terms: Form) -> Form:
    return tuple(term.scaled(-1.0) for term in terms)


def _applied(y: Node, a: Form, b: Form) -> Form:
    """Return the form of a node, given those of its first and its last argument."""
    ops = [argument.op for argument in y.arguments]
    match y.op:
        case "subtract" if "exp" in ops and constant(1.0) in y.arguments:
            if ops[0] == "exp":
                return (call(EXPM1, *a[0].factors[0].terms),)
            return (call(EXPM1, *b[0].factors[0].terms).scaled(-1.0),)
        case "add":
            return _sum(a, b)
        case "subtract":
            return _sum(a, _negative(b))
        case "negative":
            return _negative(a)
        case "multiply":
            return _product(a, b)
        case "divide":
            return _product(a, (_raised(b, -1.0),))
        case "power":
            return (_raised(a, b[0].coefficient),)
        case "sqrt":
            return (_raised(a, 0.5),)
        case "exp":
            size = np.exp(sum(term.coefficient for term in a if _is_constant(term)))
            return (call(EXP, *(term for term in a if not _is_constant(term))).scaled(size),)
    return (call(_FUNCTIONS[y.op], *_with_fixed_held(a)),)


def starts(
    law: Law, rows: Rows, j: int, count: int, rng: np.random.Generator
) -> tuple[Form, Floats]:
    """Return a law in input j as a form, and the fitter's matrix for each of `count` starts.

    Only the structure of the form is of use; `with_values` gives it the numbers of one matrix.
    """
    formula = parse(law.searched_as).right
    unit = float(np.exp(rows.centers[j]))
    known = {_X: rows.x[j][None] * unit, _PI: np.full((1, 1), np.pi)}
    cycles = np.clip((len(np.unique(rows.x[j])) - 1) / 2, 1, _MOST_CYCLES)
    drawn = Draws(formula, known, (), count, cycles, rng).constants(rows.y)
    columns: dict[Node, Any] = {y: values[:, 0] for y, values in drawn.items()}
    forms: dict[Node, Form] = {y: (number(values, rows.inputs),) for y, values in columns.items()}
    forms[_X] = (power(j, rows.inputs).scaled(unit),)
    forms[_PI] = (number(np.pi, rows.inputs),)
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
