import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, lsq_linear, minimize
from support import run

import basisfit
from basisfit.expr.monotony import is_monotone_on
from basisfit.expr.parsing import Symbol, parse
from basisfit.methods.catalogue import METHODS
from basisfit.methods.shared.monotone.control_points import SlopeBound
from basisfit.methods.shared.polynomials import legendre
from basisfit.model.layers import Product, Splines
from basisfit.numerics.linear.least_distance import least_distance

pytestmark = pytest.mark.usefixtures("one_fold")
SIGNS = (1, -1, 0)


def truth(x):
    return np.tanh(6 * x[:, 0] - 2) - x[:, 1] ** 3 + 0.5 * np.sin(4 * x[:, 2])


def table(seed=0, rows=70):
    rng = np.random.default_rng(seed)
    x = rng.random((rows, 3))
    # Faces and corners are where a proof is most likely to slip.
    shares = rng.uniform(-0.2, 1.2, (20_000, 3)).clip(0, 1)
    points = (x.min(axis=0) + np.ptp(x, axis=0) * shares).clip(x.min(axis=0), x.max(axis=0))
    return x, truth(x) + 0.15 * rng.normal(size=rows), points


@pytest.mark.slow
@pytest.mark.parametrize(
    "method", [name for name, each in METHODS.items() if each.monotone and each.saves]
)
def test_no_slope_has_the_wrong_sign(method):
    x, y, points = table()
    model = basisfit.Regressor(method, monotonic_cst=SIGNS).fit(x, y).model_
    assert (model.gradient(points) * SIGNS).min() >= -1e-9
    assert not any("contradict" in note for note in model.notes)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["polynomial", "spline"])
def test_a_true_constraint_removes_wiggles_and_lowers_the_error(method):
    errors, slopes = np.empty((2, 3, 2))
    for seed in range(3):
        x, y, points = table(seed)
        for k, signs in enumerate((None, SIGNS)):
            fitted = basisfit.Regressor(method, monotonic_cst=signs).fit(x, y)
            errors[seed, k] = np.std(fitted.predict(points) - truth(points))
            slopes[seed, k] = (fitted.gradient(points[:500]) * SIGNS).min()
    assert slopes[:, 0].max() < -0.01
    assert errors[:, 1].mean() < errors[:, 0].mean()


def test_a_constrained_line_is_bounded_least_squares():
    x, y, _ = table()
    fitted = basisfit.Regressor("linear", monotonic_cst={"x2": 1, "x1": 1}).fit(x, y)
    design = np.column_stack([x, np.ones(len(x))])
    expected = lsq_linear(design, y, ([0, 0, -np.inf, -np.inf], np.inf), tol=1e-14).x
    np.testing.assert_allclose(fitted.predict(x), design @ expected, atol=1e-8)


def test_a_formula_takes_the_best_constants_that_keep_it_monotone():
    x = np.linspace(0, 1, 30)
    y = x - 0.7 * x**2 + 0.01 * np.random.default_rng(0).normal(size=30)
    fitted = basisfit.Regressor(formula="a + b*x1 + c*x1^2", monotonic_cst=[1]).fit(x[:, None], y)
    design = np.vander(x, 3, increasing=True)
    ends = LinearConstraint([[0, 1, 0], [0, 1, 2]], 0)
    best = minimize(
        lambda p: np.sum((design @ p - y) ** 2), np.zeros(3), constraints=ends, tol=1e-14
    )
    np.testing.assert_allclose(fitted.predict(x[:, None]), design @ best.x, atol=2e-4)
    assert fitted.gradient(x[:, None]).min() >= 0
    assert [c["std_error"] for c in fitted.model_.explain().to_dict()["constants"]] == [None] * 3


@pytest.mark.slow
def test_a_formula_that_cannot_be_monotone_is_refused():
    x = np.linspace(0, 9, 30)[:, None]
    with pytest.raises(basisfit.InputError, match="proved to be monotone in 'x1'"):
        basisfit.Regressor(formula="a + sin(x1)", monotonic_cst=[1]).fit(x, np.sin(x[:, 0]))


@pytest.mark.parametrize(
    ("text", "rises"),
    [
        ("x^3", True),
        ("x/(1 + x^2)", True),
        ("x*exp(-x)", True),
        ("x - sin(x)", True),
        ("sqrt(x + 1)", True),
        ("x*exp(-1.001*x)", False),
        # No grid of under a million points finds this dip.
        ("x - 3e-7*tanh((x - 0.123456)/1e-7)", False),
    ],
)
def test_a_proof_is_found_only_for_what_is_true(text, rises):
    x = Symbol("x").node
    assert is_monotone_on(parse(text).right, x, 1, {x: (-1.0, 1.0)}) == rises


@given(st.integers(0, 10_000), st.booleans())
def test_control_points_bound_every_slope(seed, splines):
    rng = np.random.default_rng(seed)
    first = Splines(0, np.array([-1, -0.3, 0.5, 1])) if splines else legendre(0, 6)
    terms = np.column_stack([rng.integers(1, 7, 12), rng.choice([0, 7, 8, 9], 12)])
    layer, coefficients = Product((first, legendre(1, 3)), terms), rng.normal(size=12)
    z, step = rng.uniform(-0.999, 0.999, (2_000, 2)), np.array([1e-6, 0])
    slopes = (layer(z + step) - layer(z - step)) @ coefficients / 2e-6
    least = (SlopeBound.of(layer, 0, 1).least(coefficients) @ coefficients).min()
    assert least <= slopes.min() + 1e-6


@given(st.integers(0, 10_000))
def test_least_distance_agrees_with_a_general_optimiser(seed):
    rng = np.random.default_rng(seed)
    matrix, inside = rng.normal(size=(8, 4)), rng.normal(size=4)
    least = matrix @ inside - rng.random(8)
    expected = minimize(
        lambda u: u @ u, inside, constraints=LinearConstraint(matrix, least), tol=1e-12
    )
    np.testing.assert_allclose(least_distance(matrix, least)[0], expected.x, atol=1e-5)


def test_a_contest_keeps_the_methods_that_cannot_take_part_with_their_reason():
    x, y, _ = table()
    found = basisfit.compare(
        x, y, methods=["linear", "rbf"], repeats=2, n_jobs=1, monotonic_cst=[-1, 0, 0]
    )
    rbf = found.to_dict()["results"][0]["methods"]["rbf"]
    assert rbf["status"] == "skipped"
    assert "cannot be proved monotone" in rbf["reason"]
    assert any("does not always fall with 'x1'" in note for note in found.notes)


@pytest.mark.slow
def test_a_contradicted_constraint_is_kept_saved_and_costed(tmp_path):
    x, y, points = table()
    pd.DataFrame(x, columns=list("abc")).assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    flags = "--target", "y", "--method", "spline", "--decreasing", "a,b", "-o", tmp_path / "m"
    told = " ".join(run("fit", tmp_path / "t.csv", *flags).stderr.split())
    assert "does not always fall with 'a'. Keeping it raises the held-out RMSE from" in told
    assert basisfit.load(tmp_path / "m").gradient(points)[:, :2].max() <= 1e-9
    assert "never rises as a or b grows" in " ".join(run("explain", tmp_path / "m").stdout.split())
    saved = json.loads(run("explain", tmp_path / "m", "--json").stdout)["constraints"]
    assert saved["decreasing"] == ["a", "b"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--increasing", "a", "--decreasing", "a"], "both increasing and decreasing"),
        (["--increasing", "aa"], "Only an input can be"),
        (["--increasing", "y"], "is the target"),
        (["--increasing", "site"], "is a category"),
        (["--target-range", "1:0"], "leaves no room"),
        (["--target-range", "1"], "Give low:high"),
        (["--target-range", ":5"], "far outside its range"),
        (["--tolerance", "0"], "above 0"),
        (["--increasing", "a", "--method", "rbf"], "cannot be proved monotone"),
    ],
)
def test_a_constraint_that_makes_no_sense_is_refused(flags, message, tmp_path):
    frame = pd.DataFrame({"a": np.arange(20), "site": ["n", "s"] * 10, "y": np.arange(20) * 1.5})
    frame.to_csv(tmp_path / "t.csv", index=False)
    done = run("fit", tmp_path / "t.csv", "--target", "y", "-o", tmp_path / "m", *flags, status=2)
    assert message in " ".join(done.stderr.split())
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize("signs", [[1], [1, 2, 0], {"x9": 1}, "up", [None, 0, 0]])
def test_wrong_signs_are_refused(signs):
    with pytest.raises(basisfit.InputError):
        basisfit.Regressor("linear", monotonic_cst=signs).fit(*table()[:2])
