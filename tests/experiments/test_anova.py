"""The analysis of variance, against statsmodels."""

import numpy as np
import pandas as pd
import pydoe
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.anova import anova_lm

import basisfit

pytestmark = pytest.mark.usefixtures("one_fold")

# Each term of a quadratic in two numbers and a category, and its name in a formula of statsmodels.
QUADRATIC = {
    "a": "a",
    "b": "b",
    "kind": "kind",
    "a^2": "I(a ** 2)",
    "b^2": "I(b ** 2)",
    "a*b": "a:b",
    "a*kind": "a:kind",
    "b*kind": "b:kind",
}


def unbalanced(seed, rows=60):
    """Return rows whose numbers run from -1 to 1, with replicates and uneven counts of a kind."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "a": rng.permutation(np.resize([-1, -1, 0, 0.5, 1], rows)),
            "b": rng.permutation(np.resize([-1, 0, 1, 1], rows)),
            "kind": rng.permutation(np.resize(list("xxxyyz"), rows)),
            "w": rng.uniform(0.5, 3, rows),
        }
    )
    signal = 2 * frame.a + frame.a * frame.b + (frame.kind == "y") * frame.b
    return frame.assign(y=signal + rng.normal(size=rows) / np.sqrt(frame.w))


def by_term(result):
    return {row.term: row for row in result.anova}


def figures(row):
    return row.dof, row.sum_of_squares, row.f, row.p_value


@settings(max_examples=6)
@given(st.integers(0, 1_000), st.booleans())
def test_an_unbalanced_quadratic_agrees_with_statsmodels_in_any_units(seed, weighted):
    frame = unbalanced(seed)
    natural = frame.assign(a=150 + 20 * frame.a, b=0.003 + 0.001 * frame.b)
    options = {"weights": "w"} if weighted else {"ignore": ["w"]}
    rows = by_term(basisfit.fit(natural, "y", method="quadratic", keep_outliers=True, **options))
    weights = frame.w if weighted else 1.0
    model = smf.wls(f"y ~ {' + '.join(QUADRATIC.values())}", frame, weights=weights).fit()
    expected = anova_lm(model, typ=2)[["df", "sum_sq", "F", "PR(>F)"]]
    for term, name in QUADRATIC.items():
        assert figures(rows[term]) == pytest.approx(tuple(expected.loc[name]), rel=1e-6)
    assert figures(rows["model"]) == pytest.approx(
        (model.df_model, model.ess, model.fvalue, model.f_pvalue), rel=1e-6
    )
    assert figures(rows["residual"])[:2] == pytest.approx((model.df_resid, model.ssr))
    assert figures(rows["total"])[:2] == pytest.approx((59, model.centered_tss))


def test_lack_of_fit_is_the_test_against_a_mean_for_each_setting():
    frame = unbalanced(1).drop(columns="w")
    result = basisfit.fit(frame, "y", method="linear")
    rows = by_term(result)
    line = smf.ols("y ~ a + b + kind", frame).fit()
    setting = frame.groupby(["a", "b", "kind"]).ngroup()
    means = smf.ols("y ~ C(setting)", frame.assign(setting=setting)).fit()
    expected = anova_lm(line, means).iloc[1]
    assert figures(rows["lack of fit"]) == pytest.approx(
        tuple(expected[["df_diff", "ss_diff", "F", "Pr(>F)"]])
    )
    assert figures(rows["pure error"])[:2] == pytest.approx((means.df_resid, means.ssr))
    assert rows["lack of fit"].f == pytest.approx(result.statistics.lack_of_fit.f)
    assert rows["kind"].dof == 2
    assert result.to_dict()["anova_type"] == "II"
    assert "type II" in result.summary()


def test_of_aliased_terms_the_first_stands_for_all():
    z = np.tile(pydoe.fracfact("a b c abc"), (2, 1))
    frame = pd.DataFrame(z, columns=list("abcd"))
    frame["y"] = z[:, 0] * z[:, 1] + np.random.default_rng(0).normal(size=16)
    rows = by_term(basisfit.fit(frame, "y", method="quadratic"))
    assert (rows["a*b"].aliases, "c*d" in rows) == (["c*d"], False)
    expected = anova_lm(smf.ols("y ~ a*b + a*c + a*d", frame).fit(), typ=2)
    assert rows["a*b"].f == pytest.approx(expected.loc["a:b", "F"])


def test_with_groups_a_term_has_the_p_value_of_its_coefficient():
    rng = np.random.default_rng(0)
    batch = np.repeat(np.arange(8), 6)
    x = rng.normal(size=8)[batch] + rng.normal(size=48) / 2
    table = {"x": x, "batch": batch, "y": x + 2 * rng.normal(size=8)[batch] + rng.normal(size=48)}
    result = basisfit.fit(table, "y", method="linear", group="batch")
    assert result.anova[0].p_value == pytest.approx(result.terms[1].p_value)
    assert result.anova[0].f < result.anova[0].mean_square / result.anova[1].mean_square / 2


def test_a_saturated_fit_has_sums_of_squares_but_no_tests():
    z = pydoe.fracfact("a b ab")
    rows = basisfit.fit(z, [1.0, 4, 2, 9], method="linear").anova
    assert [row.sum_of_squares for row in rows] == pytest.approx([38, 9, 25, 4, 0, 38])
    assert {row.f for row in rows} == {None}


def test_a_formula_and_a_penalised_fit_have_no_table():
    x = np.linspace(1, 2, 12)
    y = x**2 + np.random.default_rng(0).normal(size=12) / 10
    assert basisfit.fit(x, y, formula="a*x^b").anova == []
    assert basisfit.fit(x, y, method="linear", settings={"penalty": 1}).anova == []
