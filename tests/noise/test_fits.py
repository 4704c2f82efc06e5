"""Formulas under each kind of noise, against R's published answers, statsmodels and SciPy."""

import json

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, stats

import basisfit
from tests.support import public

X = np.linspace(0, 10, 30)
CURVE = 1000 * np.exp(-0.46 * X)
DESIGN = sm.add_constant(X)


def reference(name):
    return next(c for c in json.loads(public("fits/index.json").read_text()) if c["name"] == name)


def assert_constants(result, values, errors, rel=1e-5):
    found = result.constants
    assert {name: found[name].value for name in values} == pytest.approx(values, rel=rel)
    assert {name: found[name].std_error for name in errors} == pytest.approx(errors, rel=1e-3)


def renamed(values, names):
    return {names.get(name, name): value for name, value in values.items() if "scale" not in name}


def codes(result):
    return [note.code for note in result.notes]


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("budworm_logit", "1/(1 + exp(-(a[sex] + b*ldose)))"),
        ("budworm_probit", "(1 + erf((a[sex] + b*ldose)/sqrt(2)))/2"),
    ],
)
def test_binomial_fits_are_those_of_r(name, formula):
    case, names = reference(name), {"a_F": "a[F]", "a_M": "a[M]"}
    result = basisfit.fit(public("fits/budworm.csv"), "dead", formula=formula, trials="total")
    assert_constants(result, renamed(case["constants"], names), renamed(case["std_error"], names))
    assert result.statistics.deviance == pytest.approx(case["deviance"])
    assert result.statistics.log_likelihood == pytest.approx(case["loglik"])
    assert np.abs(result.residuals).max() < 0.11


def test_two_decays_in_counts():
    case = reference("silver_decay")
    result = basisfit.fit(
        public("fits/silver_decay.csv"), "counts", formula=case["formula"], noise="poisson"
    )
    # The slower decay comes first.
    names = {"A1": "A2", "A2": "A1", "tau1": "tau2", "tau2": "tau1"}
    assert_constants(result, renamed(case["constants"], names), renamed(case["std_error"], names))
    assert result.statistics.deviance == pytest.approx(case["deviance"])
    assert result.statistics.log_likelihood == pytest.approx(case["loglik"])


def test_yorks_line():
    case = reference("pearson_york")
    result = basisfit.fit(
        public("fits/pearson_york.csv"), "y", formula="a + b*x", sigma="sy", input_sigma="x=sx"
    )
    assert_constants(result, case["constants"], case["std_error"])
    assert result.statistics.chi2 == pytest.approx(case["chi2"])
    assert result.statistics.chi2_p_value == pytest.approx(stats.chi2.sf(case["chi2"], 8))


@pytest.mark.parametrize(
    ("name", "target", "options", "names"),
    [
        (
            "motors_lognormal",
            "hours",
            {"formula": "exp(a + b*1000/(temp_c + 273.15))", "noise": "lognormal"},
            {},
        ),
        ("motors_lognormal", "hours", {"formula": "log(hours) = a + b*1000/(temp_c + 273.15)"}, {}),
        (
            "motors_lognormal",
            "hours",
            {"formula": "-log(hours) = -a - b*1000/(temp_c + 273.15)"},
            {},
        ),
        ("tobin", "durable", {"formula": "a + b*age + c*quant"}, {}),
    ],
)
def test_censored_fits_are_those_of_r(name, target, options, names):
    case = reference(name)
    result = basisfit.fit(public(f"fits/{case['data']}"), target, **options)
    assert_constants(result, renamed(case["constants"], names), renamed(case["std_error"], names))
    assert result.statistics.log_likelihood == pytest.approx(case["loglik"])
    assert result.to_dict()["noise"]["sd"] == pytest.approx(case["constants"]["scale"], rel=1e-5)


def assert_like(result, oracle):
    names = ["a", "b"]
    assert_constants(
        result,
        dict(zip(names, oracle.params, strict=True)),
        dict(zip(names, oracle.bse, strict=True)),
    )


def test_proportional_noise_gives_the_fit_of_iterated_weights():
    y = CURVE * (1 + 0.15 * np.random.default_rng(0).standard_normal(30))
    result = basisfit.fit(X, y, formula="exp(a + b*x)", noise="proportional")
    oracle = sm.GLM(y, DESIGN, sm.families.Gamma(sm.families.links.Log())).fit(tol=1e-12)
    assert_like(result, oracle)
    assert result.to_dict()["noise"]["sd"] == pytest.approx(np.sqrt(oracle.scale))


def test_lognormal_noise_gives_the_fit_of_the_logarithms_and_says_that_it_is_the_median():
    y = CURVE * np.exp(1.5 * np.random.default_rng(0).standard_normal(30))
    result = basisfit.fit(X, y, formula="exp(a + b*x)", noise="lognormal")
    oracle = sm.OLS(np.log(y), DESIGN).fit()
    assert_like(result, oracle)
    b = result.constants["b"]
    np.testing.assert_allclose([b.lower, b.upper], oracle.conf_int()[1], 1e-4)
    band = np.exp(oracle.get_prediction(DESIGN).conf_int().T)
    np.testing.assert_allclose(result.confidence_band(X), band, 1e-5)
    assert result.statistics.log_likelihood == pytest.approx(oracle.llf - np.log(y).sum())
    assert result.to_dict()["noise"]["predicts"] == "median"
    assert "median" in result.summary()


@pytest.mark.parametrize("dispersion", [1, 6])
def test_only_overdispersed_counts_get_wider_errors(dispersion):
    y = dispersion * np.random.default_rng(1).poisson(CURVE / dispersion)
    result = basisfit.fit(X, y, formula="exp(a + b*x)", noise="poisson")
    scale = "X2" if dispersion > 1 else None
    assert_like(result, sm.GLM(y, DESIGN, sm.families.Poisson()).fit(scale=scale, tol=1e-12))
    assert ("overdispersed" in codes(result)) == (dispersion > 1)


def test_equal_rows_of_single_trials_each_count():
    x = np.repeat([0.0, 1, 2, 3], 40)
    y = np.concatenate([np.arange(40) < successes for successes in (4, 14, 24, 38)]).astype(int)
    result = basisfit.fit(x, y, formula="1/(1 + exp(-a - b*x))", noise="binomial")
    assert_like(result, sm.GLM(y, sm.add_constant(x), sm.families.Binomial()).fit(tol=1e-12))
    assert result.statistics.chi2_p_value is None


@pytest.mark.parametrize("options", [{"formula": "a + b*x"}, {"method": "linear"}])
def test_known_sigmas_are_not_rescaled(options):
    sigma = 0.5 + X / 10
    y = 2 + 3 * X + 3 * sigma * np.random.default_rng(0).standard_normal(30)
    result = basisfit.fit(X, y, sigma=sigma, **options)
    oracle = sm.WLS(y, DESIGN, 1 / sigma**2).fit(cov_type="fixed scale")
    found = list(result.constants.values()) or result.terms
    np.testing.assert_allclose(sorted(each.std_error for each in found), sorted(oracle.bse), 1e-6)
    assert result.statistics.chi2 == pytest.approx(oracle.ssr)
    assert "sigma-disagrees" in codes(result)
    lower, upper = result.predict_interval(X)
    assert np.mean((lower < y) & (y < upper)) > 0.8


def test_known_sigmas_are_carried_to_a_left_side():
    y = CURVE * np.exp(0.05 * np.random.default_rng(0).standard_normal(30))
    result = basisfit.fit(X, y, formula="log(y) = a + b*x", sigma=0.05 * y)
    assert_like(result, sm.WLS(np.log(y), DESIGN, 400).fit(cov_type="fixed scale"))


def test_an_orthogonal_fit_is_the_minimum_over_constants_and_true_inputs():
    rng = np.random.default_rng(0)
    x = X + 0.2 * rng.standard_normal(30)
    y = 50 * np.exp(-((X - 4) ** 2) / 3) + rng.standard_normal(30)

    def residuals(p):
        height, center, width, *true = p
        curve = height * np.exp(-((np.array(true) - center) ** 2) / width)
        return np.r_[y - curve, (x - true) / 0.2]

    oracle = optimize.least_squares(residuals, [50, 4, 3, *X], xtol=1e-14, ftol=1e-14)
    errors = np.sqrt(np.diag(np.linalg.inv(oracle.jac.T @ oracle.jac)))
    result = basisfit.fit(x, y, formula="h*exp(-(x - c)^2/w)", sigma=1, input_sigma={"x": 0.2})
    assert_constants(
        result, dict(zip("hcw", oracle.x, strict=False)), dict(zip("hcw", errors, strict=False))
    )
    assert result.statistics.chi2 == pytest.approx(2 * oracle.cost)


def test_errors_in_the_input_alone_undo_the_attenuation_of_a_slope():
    rng = np.random.default_rng(0)
    true = rng.normal(0, 2, 600)
    x, y = true + rng.normal(0, 1, 600), 3 * true + rng.normal(0, 2, 600)
    result = basisfit.fit(x, y, formula="a + b*x", input_sigma={"x": 1.0})
    assert np.polyfit(x, y, 1)[0] < 2.6
    assert result.constants["b"].lower < 3 < result.constants["b"].upper
    assert result.to_dict()["noise"]["sd"] == pytest.approx(2, rel=0.25)


def test_proportional_noise_gets_a_floor_where_the_target_reaches_zero():
    x = np.linspace(-2, 20, 200)
    y = 5 * x + np.hypot(0.5, 0.5 * x) * np.random.default_rng(0).standard_normal(200)
    noise = basisfit.fit(x, y, formula="a + b*x", noise="proportional").to_dict()["noise"]
    assert noise["sd"] == pytest.approx(0.1, rel=0.25)
    assert 2 < noise["floor"] < 12


def test_a_fixed_constant_is_the_formula_with_its_value():
    y = CURVE - 3 + np.random.default_rng(0).standard_normal(30)
    fixed = basisfit.fit(X, y, formula="e2^2*e2 + a*exp(-b*x)", settings={"fixed": {"e2": -1.5}})
    oracle, covariance = optimize.curve_fit(
        lambda x, a, b: a * np.exp(-b * x) - 1.5**3, X, y, [1e3, 0.5]
    )
    assert_constants(
        fixed,
        dict(zip("ab", oracle, strict=True)),
        dict(zip("ab", np.sqrt(np.diag(covariance)), strict=True)),
    )
    assert fixed.statistics.residual_dof == 28


DRAWS = {
    "constant": lambda rng: CURVE + rng.normal(0, 3, 30),
    "poisson": lambda rng: rng.poisson(CURVE),
    "lognormal": lambda rng: CURVE * np.exp(rng.normal(0, 0.8, 30)),
}


@pytest.mark.parametrize("kind", DRAWS)
def test_auto_finds_the_planted_noise_and_only_a_fan_gets_a_note(kind):
    y = DRAWS[kind](np.random.default_rng(0))
    chosen = basisfit.fit(X, y, formula="a*exp(-b*x)", noise="auto")
    asked = basisfit.fit(X, y, formula="a*exp(-b*x)", noise=kind)
    assert chosen.to_dict()["noise"]["kind"] == kind
    assert chosen.constants["b"].lower == pytest.approx(asked.constants["b"].lower, rel=1e-5)
    default = basisfit.fit(X, y, formula="a*exp(-b*x)")
    assert default.to_dict()["noise"]["kind"] == "constant"
    assert ("residuals-fan-out" in codes(default)) == (kind != "constant")


@pytest.mark.parametrize("noise", ["poisson", "lognormal"])
def test_an_outlier_is_judged_by_the_noise_at_its_own_height(noise):
    rng = np.random.default_rng(0)
    y = rng.poisson(5 * CURVE) if noise == "poisson" else CURVE * np.exp(rng.normal(0, 0.05, 30))
    options = {"formula": "a*exp(-b*x)", "noise": noise}
    assert "gross-outlier" not in codes(basisfit.fit(X, y, **options))
    y[28] *= 3
    assert "gross-outlier" in codes(basisfit.fit(X, y, **options))
    assert np.flatnonzero(np.isnan(basisfit.fit(X, y, robust=True, **options).residuals)) == [28]
