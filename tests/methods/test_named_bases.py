"""Planted and certified truths that a method must find and write down."""

import json

import numpy as np
import pytest
from samples import GRID, base, rms, surface
from support import public

import basisfit
from basisfit import Regressor
from basisfit.contest.experiments.problems import PROBLEMS, draw_split

pytestmark = pytest.mark.usefixtures("one_fold")


def table(name):
    values = np.loadtxt(public(name), delimiter=",", skiprows=1)
    return values[:, :-1], values[:, -1]


def terms(fit):
    return fit.model_.explain().to_dict()["terms"]


def periods(fit):
    return np.array([term["period"] for term in terms(fit) if "period" in term])


def evaluated(term, columns):
    value = term["coefficient"]
    for name, power in term.get("powers", {}).items():
        value = value * columns[name] ** power
    for name, center in term.get("center", {}).items():
        value = value * np.exp(-(((columns[name] - center) / term["width"][name]) ** 2) / 2)
    if "period" in term:
        value = value * np.cos(2 * np.pi * columns[term["input"]] / term["period"] + term["phase"])
    return value


@pytest.mark.parametrize(
    ("name", "degree"),
    [("Filip", 10), ("Pontius", 2), ("Longley", 1), ("Wampler1", 5), ("Wampler4", 5)],
)
def test_certified_coefficients_and_errors(name, degree):
    certified = json.loads(public("nist/certified.json").read_text())[name]
    fit = Regressor("polynomial", settings={"degree": degree, "penalty": 0})
    found = sorted(
        terms(fit.fit(*table(f"nist/{name}.csv"))), key=lambda t: list(t["powers"].items())
    )
    estimates, errors = (np.array(certified[key], float) for key in ("estimates", "estimate_sds"))
    np.testing.assert_allclose([t["coefficient"] for t in found], estimates, rtol=2e-8)
    rounding = 0 if errors.any() else 1e-8
    np.testing.assert_allclose([t["std_error"] for t in found], errors, rtol=2e-8, atol=rounding)


@pytest.mark.parametrize(
    ("name", "wanted", "tolerance"),
    [("nist/ENSO.csv", [12, 44.31, 26.89], 0.03), ("tables/co2_monthly.csv", [1, 0.5], 0.002)],
)
def test_harmonics_finds_known_periods(name, wanted, tolerance):
    found = periods(Regressor("harmonics").fit(*table(name)))
    assert all(np.abs(found / period - 1).min() < tolerance for period in wanted)


def test_gaussians_finds_the_certified_peaks():
    fit = Regressor("gaussians").fit(*table("nist/Gauss1.csv"))
    found = np.array([term["center"]["x1"] for term in terms(fit) if "center" in term])
    assert all(np.abs(found / peak - 1).min() < 0.01 for peak in (67.48, 179.0))


def test_harmonics_finds_periods_on_uneven_sampling():
    rng = np.random.default_rng(0)
    t = 100 * rng.random(300) ** 1.5
    y = 0.05 * t + 2 * np.cos(2 * np.pi * t / 7.3) + np.sin(2 * np.pi * t / 2.1)
    fit = Regressor("harmonics").fit(t[:, None], y + 0.3 * rng.normal(size=300))
    np.testing.assert_allclose(np.sort(periods(fit)), [2.1, 7.3], rtol=0.005)


def test_sparse_polynomial_finds_three_terms_among_thirty_inputs():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (300, 30))
    y = 2 * x[:, 4] + 3 * x[:, 11] * x[:, 27] - 2 * x[:, 19] ** 2 + 0.1 * rng.normal(size=300)
    large = [
        t["powers"]
        for t in terms(Regressor("sparse-polynomial").fit(x, y))
        if abs(t["coefficient"]) > 0.5
    ]
    assert sorted(large, key=str) == [{"x12": 1, "x28": 1}, {"x20": 2}, {"x5": 1}]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "method", "error", "size"),
    [("friedman", "sparse-polynomial", 0.07, 20), ("bumps", "gaussians", 0.00025, 45)],
)
def test_the_test_problems_have_readable_formulas(problem, method, error, size):
    errors = []
    for seed in range(4):
        split = draw_split(PROBLEMS[problem], seed)
        fit = Regressor(method).fit(split.train.x, split.train.y)
        errors.append(rms(fit.predict(split.test.x) - split.test.y) ** 2)
        assert fit.n_parameters_ <= size
        assert fit.model_.explain().readable
    assert np.mean(errors) < error


@pytest.mark.parametrize("method", ["linear", "sparse-polynomial", "gaussians", "harmonics"])
def test_formula_and_terms_evaluate_to_the_predictions(method):
    x, y = surface()
    x = x * [3, 0.01, 50] + [10, 0, -20]
    fit, columns = (
        Regressor(method, budget=30).fit(x, 7 * y + 100),
        dict(zip(["x1", "x2", "x3"], x.T, strict=True)),
    )
    written = eval(fit.model_.explain().formula, {**vars(np), **columns})
    np.testing.assert_allclose(written, fit.predict(x), atol=1e-8)
    np.testing.assert_allclose(
        sum(evaluated(t, columns) for t in terms(fit)), fit.predict(x), atol=1e-8
    )


@pytest.mark.parametrize("method", ["sparse-polynomial", "gaussians", "harmonics", "auto"])
def test_pure_noise_has_no_structure(method):
    rng = np.random.default_rng(3)
    assert (
        Regressor(method, budget=40).fit(rng.random((200, 3)), rng.normal(size=200)).n_parameters_
        == 1
    )


@pytest.mark.slow
def test_a_planted_network_calls_for_the_mlp():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (700, 8))
    y = np.tanh(x @ rng.normal(size=(8, 6)) + rng.normal(size=6)) @ rng.normal(size=6)
    rivals = ["polynomial", "rbf", "sparse-polynomial", "mlp"]
    result = basisfit.compare(
        x, y + 0.02 * rng.normal(size=700), budget=120, methods=rivals, repeats=5, n_jobs=1
    )
    assert result.verdict.advice == "mlp"


def test_pinned_periods_are_held_fixed():
    u, y = base()
    fit = Regressor("harmonics", settings={"periods": [24, 12]}).fit(24 * u, y)
    np.testing.assert_allclose(np.sort(periods(fit)), [12, 24], rtol=1e-12)


@pytest.mark.parametrize("method", ["rbf", "gaussians"])
def test_pinned_centers_and_width_give_least_squares(method):
    u, y = base()
    x, centers = 10 * u + 50, [52.5, 57.5]
    fit = Regressor(method, settings={"centers": centers, "width": 1.5}).fit(x, y)
    columns = np.column_stack([np.exp(-(((x - centers) / 1.5) ** 2) / 2), np.ones(60)])
    np.testing.assert_allclose(fit.predict(x), columns @ np.linalg.lstsq(columns, y)[0], atol=1e-9)
    assert fit.n_parameters_ == 3


def test_pinned_knots_give_the_spline_of_scipy():
    from scipy.interpolate import make_lsq_spline

    u, y = base()
    order, knots = np.argsort(u[:, 0]), [0.3, 0.5, 0.8]
    fit = Regressor("spline", settings={"knots": knots, "penalty": 0}).fit(u, y)
    oracle = make_lsq_spline(u[order, 0], y[order], [u.min()] * 4 + knots + [u.max()] * 4)
    np.testing.assert_allclose(fit.predict(GRID), oracle(GRID[:, 0]), atol=1e-7)


@pytest.mark.parametrize(
    ("method", "settings", "words"),
    [
        ("polynomial", {"degre": 3}, "Its settings are degree, penalty"),
        ("polynomial", {"degree": -1}, ">= 0"),
        ("harmonics", {"periods": [0]}, "must be positive"),
        ("gaussians", {"centers": [1000], "width": 1}, "Check its units"),
        ("rbf", {"centers": [3], "width": 0.01}, "Check their units"),
        ("auto", {"degree": 3}, "Name it with method="),
        ("polynomal", None, "Did you mean 'polynomial'"),
        ("trees", None, "only a reference"),
    ],
)
def test_wrong_settings_are_explained(method, settings, words):
    with pytest.raises(basisfit.InputError, match=words):
        Regressor(method, settings=settings).fit(*base())


@pytest.mark.parametrize("seed", range(6))
def test_gaussians_resolves_peaks_two_widths_apart(seed):
    rng, x = np.random.default_rng(seed), np.arange(1.0, 251)
    width, first = rng.uniform(12, 18), rng.uniform(90, 130)
    centers, heights = np.array([first, first + 2 * width]), rng.uniform(60, 110, 2)
    y = 98 * np.exp(-0.011 * x) + np.exp(-(((x[:, None] - centers) / width) ** 2) / 2) @ heights
    fit = Regressor("gaussians").fit(x[:, None], y + 2.5 * rng.normal(size=250))
    found = np.array([term["center"]["x1"] for term in terms(fit) if "center" in term])
    assert all(np.abs(found / center - 1).min() < 0.02 for center in centers)


def test_a_quadratic_is_not_called_harmonics():
    u, noise = base()[0], np.random.default_rng(1).normal(size=60)
    y, methods = 3 * u[:, 0] ** 2 + 0.05 * noise, ["harmonics", "sparse-polynomial"]
    assert "found no sinusoid" in " ".join(Regressor("harmonics").fit(u, y).model_.notes)
    verdict = basisfit.compare(u, y, methods=methods, n_jobs=1).verdict
    assert verdict.take == "sparse-polynomial"
    assert "a formula of 3 terms" in verdict.text


def test_printed_terms_give_the_curve_far_from_the_origin():
    x = np.linspace(1500, 1600, 30)
    y = 460 + np.polyval([3, -2, 1, 14, 0], (x - 1550) / 50)
    fit = Regressor("polynomial", settings={"degree": 4, "penalty": 0}).fit(x[:, None], y)
    text = repr(fit.model_.explain())
    for heading, origin in (("centred term", 1550), ("term", 0)):
        rows = text.split(f"\n{heading} ")[1].splitlines()[1:6]
        printed = [float(row.split()[-2]) for row in rows]
        np.testing.assert_allclose(np.polyval(printed[::-1], x - origin), y, atol=1e-3)
