"""AICc and tests of nested formulas in a contest, against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

import basisfit

X = np.linspace(0.5, 10, 24)
NOISE = np.random.default_rng(0).standard_normal(len(X))
LINE = sm.add_constant(X)
PARABOLA = np.column_stack([LINE, X**2])
POLYNOMIALS = ["a + b*x", "p + q*x + r*x^2"]


def verdict_on(y, formulas, x=X, **options):
    options |= {"methods": ["formula"], "repeats": 2, "n_jobs": 1}
    return basisfit.compare({"x": x}, y, formulas=formulas, **options).verdict


@pytest.mark.parametrize("order", [1, -1])
def test_the_f_test_and_aicc_are_those_of_statsmodels(order):
    y = 1 + X + 0.05 * X**2 + NOISE
    fits = [sm.OLS(y, design).fit() for design in (LINE, PARABOLA)]
    first, second = verdict_on(y, POLYNOMIALS[::order]).formulas.values()
    assert first.nested_p_value is None
    assert second.nested_p_value == pytest.approx(fits[1].compare_f_test(fits[0])[1])
    expected = [sm.tools.eval_measures.aicc(fit.llf, len(X), fit.df_model + 2) for fit in fits]
    assert [first.aicc, second.aicc] == pytest.approx(expected[::order])


def test_counts_get_a_likelihood_ratio_test():
    y = np.random.default_rng(1).poisson(np.exp(1 + 0.2 * X + 0.01 * X**2))
    small, large = (sm.GLM(y, each, sm.families.Poisson()).fit() for each in (LINE, PARABOLA))
    verdict = verdict_on(y, [f"exp({each})" for each in POLYNOMIALS], noise="poisson")
    expected = stats.chi2.sf(small.deviance - large.deviance, 1)
    assert verdict.formulas["formula-2"].nested_p_value == pytest.approx(expected)
    assert "likelihood ratio" in verdict.text


def test_overdispersed_counts_get_an_f_test():
    y = np.random.default_rng(1).negative_binomial(np.exp(3 + 0.2 * X) / 9, 0.1)
    small, large = (sm.GLM(y, each, sm.families.Poisson()).fit() for each in (LINE, PARABOLA))
    verdict = verdict_on(y, [f"exp({each})" for each in POLYNOMIALS], noise="poisson")
    f = (small.deviance - large.deviance) / (large.pearson_chi2 / large.df_resid)
    expected = stats.f.sf(f, 1, large.df_resid)
    assert verdict.formulas["formula-2"].nested_p_value == pytest.approx(expected, rel=1e-4)


def test_known_sigmas_are_taken_at_face_value():
    sigma = 0.1 * X
    y = 1 + X + 0.01 * X**2 + sigma * NOISE
    small, large = (sm.WLS(y, each, sigma**-2).fit() for each in (LINE, PARABOLA))
    found = verdict_on(y, POLYNOMIALS, sigma=sigma).formulas["formula-2"]
    assert found.nested_p_value == pytest.approx(stats.chi2.sf(small.ssr - large.ssr, 1))


def test_lognormal_noise_is_tested_on_the_logarithms():
    y = np.exp(1 + 0.3 * X + 0.3 * NOISE)
    small, large = (sm.OLS(np.log(y), each).fit() for each in (LINE, PARABOLA))
    verdict = verdict_on(y, [f"exp({each})" for each in POLYNOMIALS], noise="lognormal")
    found = verdict.formulas["formula-2"]
    assert found.nested_p_value == pytest.approx(large.compare_f_test(small)[1])


@pytest.mark.parametrize(
    ("smaller", "larger", "is_nested"),
    [
        ("V*x/(K + x)", "top/(1 + (half/x)^n)", True),
        ("A*(1 - exp(-k*x))", "c + a*exp(-x/t) + b*exp(-x/u)", True),
        ("V*x/(K + x)", "a + b*x + c*x^2 + d*x^3", False),
        ("V*x/(K + x)", "A*(1 - exp(-k*x))", False),
    ],
)
def test_a_special_case_is_known_by_its_curve(smaller, larger, is_nested):
    # The cubic passes through any curve at these four levels, but not between them.
    x = np.repeat([0.5, 2, 5, 10], 6) if "x^3" in larger else X
    found = verdict_on(10 * x / (2 + x) + 0.2 * NOISE, [smaller, larger], x).formulas["formula-2"]
    assert (found.nested_p_value is not None) == is_nested
    assert found.aicc is not None


def test_fits_on_different_scales_are_not_tested():
    verdict = verdict_on(np.exp(0.3 * X + 0.1 * NOISE), ["log(y) = a + b*x", "c + A*exp(k*x)"])
    assert verdict.formulas["formula-2"].nested_p_value is None
    assert "different scales" in verdict.text
