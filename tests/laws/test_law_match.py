"""The benchmark's test of whether a curve is the accepted law, on planted curves."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import curve_fit
from support import public

from benchmarks.law_match import RealTable, best_fit, evaluate, read_tables, with_indicators
from benchmarks.real_laws import verdict_of

X = np.linspace(0.5, 10, 20)
NOISE = np.random.default_rng(0).normal(size=len(X))
HYPERBOLA = 10 * X / (2 + X) + 0.5 * NOISE


def table_of(formula, start, y, also=(), **inputs):
    inputs = inputs or {"x": X}
    rss, constants = best_fit(formula, [start], inputs, y)
    entry = {
        "formula": formula,
        "constants": constants,
        "rss": rss,
        "also": list(also),
        "also_fits": [{"constants": start} for _ in also],
    }
    return RealTable(entry, inputs, y)


def hyperbola(also=()):
    return table_of("a*x/(b + x)", {"a": 1, "b": 1}, HYPERBOLA, also)


def matches(table, formula):
    return table.matches(evaluate(formula, with_indicators(table.grid)))


def test_the_fit_agrees_with_curve_fit():
    expected, _ = curve_fit(lambda x, a, b: a * x / (b + x), X, HYPERBOLA)
    assert list(hyperbola().entry["constants"].values()) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("curve", ["10*x/(2 + x)", "1/(0.1 + 0.21/x)", "10 - 19/(1.9 + x)"])
def test_the_law_matches_however_it_is_written(curve):
    assert matches(hyperbola(), curve)


@pytest.mark.parametrize(
    "curve",
    [
        "8.2*(1 - exp(-x/2.1))",
        "10*x**1.02/(2 + x**1.02)",
        "10*x/(2 + x) + 0.05",
        "10*minimum(x, 10)/(2 + minimum(x, 10))",
    ],
)
def test_another_curve_that_fits_as_well_does_not_match(curve):
    table = hyperbola()
    assert table.is_close(evaluate(curve, table.inputs))
    assert not matches(table, curve)


def test_another_formula_that_would_do_matches():
    assert matches(hyperbola(also=["a*(1 - exp(-x/b))"]), "8.2*(1 - exp(-x/2.1))")


@pytest.mark.parametrize("curve", ["12*x/(2 + x)", "7.0", "sqrt(-x)"])
def test_a_curve_that_misses_the_rows_does_not_match(curve):
    assert not matches(hyperbola(), curve)


def test_a_fit_on_the_logarithmic_scale_is_close_enough():
    x = np.geomspace(1, 1e6, len(NOISE))
    table = table_of("a*x**b", {"a": 1, "b": 1}, x * np.exp(NOISE), x=x)
    assert np.sum((x - table.y) ** 2) > 2 * table.entry["rss"]
    assert matches(table, "x")
    assert not matches(table, "10*x")


def test_constants_may_differ_by_a_label():
    kind = np.array(["old", "new"] * 10)
    y = np.where(kind == "old", 2, 3) * X + NOISE
    table = table_of("(a + b*kind_is_new)*x", {"a": 1, "b": 1}, y, x=X, kind=kind)
    assert matches(table, "(2*kind_is_old + 3*kind_is_new)*x")
    assert not matches(table, "2*x + 0.1*kind_is_new + kind_is_new*x")


@pytest.mark.parametrize(("place", "verdict"), [(0, "match"), (3, "listed"), (4, "miss")])
def test_only_the_first_three_alternatives_count(place, verdict):
    formulas = ["4*x1**0.35"] * 5
    formulas[place] = "10*x1/(2 + x1)"
    result = SimpleNamespace(
        predict=lambda grid: evaluate(formulas[0], grid),
        alternatives=[SimpleNamespace(formula=formula) for formula in formulas[1:]],
    )
    assert verdict_of(hyperbola(), result, hide_names=True) == verdict


def test_each_published_law_matches_itself_when_fitted_to_other_rows():
    rng = np.random.default_rng(0)
    for table in read_tables(public("real")):
        if table.entry["formula"]:
            formula, known = table.formulas[0]
            scatter = np.sqrt(table.entry["rss"] / len(table.y))
            y = table.y + rng.normal(0, scatter / 3, len(table.y))
            _, constants = best_fit(formula, known, table.inputs, y, starts=0)
            assert table.matches(evaluate(formula, table.grid | constants)), table.entry["name"]
