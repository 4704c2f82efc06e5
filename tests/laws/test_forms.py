"""Forms, against plain NumPy: the compiled fitter, tidying, and the text that is written."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.optimize import least_squares

from basisfit.expr.evaluation import all_values
from basisfit.expr.node import ordered
from basisfit.expr.parsing import Symbol, parse
from basisfit.methods.law.free.forms import (
    Factor,
    Term,
    bracket,
    call,
    flat,
    number,
    power,
    with_values,
)
from basisfit.methods.law.free.pool import fitter_of
from basisfit.methods.law.free.rows import Rows
from basisfit.methods.law.free.tidying import tidy
from basisfit.methods.law.free.writing import written
from basisfit.methods.law.inputs import Input
from basisfit.numerics.nonlinear import products as p

FUNCTIONS = {p.BRACKET: np.positive, p.EXP: np.exp, p.EXPM1: np.expm1, p.LOG: np.log}
FUNCTIONS |= {p.SIN: np.sin, p.COS: np.cos, p.TANH: np.tanh, p.SINH: np.sinh, p.COSH: np.cosh}
FUNCTIONS |= {p.ASIN: np.arcsin, p.ATAN: np.arctan}
RAW = np.random.default_rng(0).uniform([[200], [0.01]], [[300], [0.02]], (2, 37))


def value(form, x):
    total = np.zeros(x.shape[1])
    for coefficient, powers, factors, _ in form:
        parts = [FUNCTIONS[kind](value(terms, x)) ** exponent for kind, exponent, terms in factors]
        total += coefficient * np.prod([*x ** np.array(powers)[:, None], *parts], axis=0)
    return total


def rows_for(y):
    return Rows.of(RAW, y, np.ones(len(y)), [False, False])


X = rows_for(np.zeros(37)).x


def forms(depth):
    exponents = st.sampled_from([1.0, -1.0, 2.0, 0.5, -0.5, 0.37])
    coefficients = st.sampled_from([0.2, 0.45, 1.3, -0.3, -0.07])
    powers = st.tuples(*[st.just(0.0) | exponents] * 2)
    factors = st.just(())
    if depth:
        kinds = st.just(p.BRACKET) | st.sampled_from(sorted(set(FUNCTIONS) - {p.EXP}))
        others = st.lists(st.builds(Factor, kinds, exponents, forms(depth - 1)), max_size=2)
        first = st.lists(st.builds(Factor, st.just(p.EXP), st.just(1.0), forms(0)), max_size=1)
        factors = st.tuples(first, others).map(lambda pair: (*pair[0], *pair[1]))
    terms = st.builds(Term, coefficients, powers, factors, st.just(0.0))
    return st.lists(terms, min_size=1, max_size=2).map(tuple)


def defined(form):
    with np.errstate(all="ignore"):
        wanted = value(form, X)
    assume(np.isfinite(wanted).all() and 1e-6 < np.abs(wanted).max() < 1e4)
    return wanted


@settings(max_examples=100)
@given(forms(1))
def test_the_fitter_gives_a_form_s_values(form):
    wanted = defined(form)
    residuals = fitter_of(rows_for(wanted)).linearised(flat(form), p.UNSNAPPED).residuals
    np.testing.assert_allclose(residuals, 0, atol=1e-9 * np.abs(wanted).max())


@settings(max_examples=100)
@given(forms(1))
def test_tidying_and_writing_keep_the_function(form):
    wanted, rows = defined(form), rows_for(np.zeros(37))
    form = tidy(form, rows.positive)
    np.testing.assert_allclose(value(form, X), wanted, rtol=1e-9, atol=1e-12)
    text, constants = written(form, rows, [Input("c1"), Input("flow rate")], {"c1", "flow rate"})
    known = {"c1": RAW[0], "flow rate": RAW[1]} | {n: [c.value] for n, c in constants.items()}
    formula = parse(text).right
    given = {Symbol(name).node: np.array([values]) for name, values in known.items()}
    found = all_values(ordered([formula]), given)[formula]
    np.testing.assert_allclose(np.broadcast_to(found, (1, 37))[0], wanted, rtol=1e-8, atol=1e-11)


def saturating(a, n, b, c):
    rising = (
        power(0, 2, n)
        .scaled(a)
        .times(bracket(number(1.0, 2), power(1, 2).scaled(b), exponent=-1.0))
    )
    return rising, call(p.SIN, power(1, 2).scaled(2.0)._replace(held=2.0)).scaled(c)


def test_the_fitter_reaches_scipy_s_minimum():
    y = value(saturating(2, 1.7, 0.8, 0.5), X) + 0.01 * np.random.default_rng(1).normal(size=37)
    oracle = least_squares(lambda c: value(saturating(*c), X) - y, [2, 1.7, 0.8, 0.5], ftol=1e-14)
    start = saturating(1, 1.1, 0.3, 1)
    solution = fitter_of(rows_for(y)).solve([flat(start)], p.UNSNAPPED, 100)
    (matrix,), (squares,) = solution.points, solution.costs
    assert squares == pytest.approx(2 * oracle.cost, rel=1e-3)
    assert np.sum((value(with_values(start, matrix), X) - y) ** 2) == pytest.approx(squares)


@pytest.mark.parametrize(("truth", "snapped"), [(1.5, True), (1.72, False)])
def test_an_exponent_is_snapped_only_where_the_rows_allow(truth, snapped):
    y = X[0] ** truth * (1 + 0.002 * np.random.default_rng(2).normal(size=37))
    solution = fitter_of(rows_for(y)).solve([flat((number(1.0, 2),))], p.INPUTS, 30, snap=True)
    (matrix,) = solution.points
    own, idle = matrix[0, p.POWERS :]
    assert (own == truth, idle) == (snapped, 0)
    assert own == pytest.approx(truth, abs=0.01)
