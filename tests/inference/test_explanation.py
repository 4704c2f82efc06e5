import numpy as np
import pandas as pd
import pytest

from basisfit import Regressor
from basisfit.contest.experiments.classic import run_classic
from basisfit.contest.experiments.problems import PROBLEMS, draw_split
from basisfit.inference.explanation.audit import audit
from basisfit.inference.explanation.kernel_view import alignment

pytestmark = pytest.mark.usefixtures("one_fold")


def explained(method, x, y, **options):
    return Regressor(method, **options).fit(x, y).model_.explain().to_dict()


@pytest.mark.parametrize(
    ("method", "reason"), [("polynomial", "cancel"), ("rbf", "300 coefficients")]
)
def test_the_classic_bases_are_not_readable(method, reason):
    problem = PROBLEMS["bumps"]
    verdict = audit(run_classic(method, draw_split(problem, 0).train, problem.classic, 0).fit())
    assert not verdict.readable
    assert reason in " ".join(verdict.reasons)


def test_audit_of_a_line_equals_its_definitions():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 3)) @ rng.normal(size=(3, 3))
    y = x @ [1, -2, 3] + rng.normal(size=400)
    found = explained("linear", x, y)["audit"]
    assert found["readable"]
    assert found["effective_degrees_of_freedom"] == pytest.approx(4)
    assert found["condition_number"] == pytest.approx(np.sqrt(np.linalg.cond(np.corrcoef(x.T))))
    draws = rng.integers(400, size=(300, 400))
    slopes = np.array(
        [np.linalg.lstsq(np.c_[x[d], np.ones(400)], y[d])[0][:3] for d in draws]
    ) * x.std(axis=0)
    assert found["instability"] == pytest.approx(
        np.linalg.norm(slopes.std(axis=0)) / np.linalg.norm(slopes.mean(axis=0)), rel=0.3
    )


def test_shares_of_variance_equal_the_analytic_ones():
    x = np.random.default_rng(0).uniform(-1, 1, (2_000, 4))
    # The three terms have variances 1/3, 4/5 and 1.
    explanation = explained(
        "sparse-polynomial", x, x[:, 0] + 3 * x[:, 1] ** 2 + 3 * x[:, 2] * x[:, 3]
    )
    shares, whole = {effect["input"]: effect["share"] for effect in explanation["effects"]}, 32 / 15
    assert shares == pytest.approx(
        {"x1": 1 / 3 / whole, "x2": 0.8 / whole, "x3": 0, "x4": 0}, abs=0.03
    )
    (pair,) = explanation["interactions"]
    assert (pair["inputs"], pair["share"]) == (["x3", "x4"], pytest.approx(1 / whole, abs=0.08))
    curve = explanation["effects"][0]
    np.testing.assert_allclose(np.ptp(curve["y"] - 3 * np.square(curve["x"])), 0, atol=1e-6)


def test_awkward_names_become_explained_symbols():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"flow (m³/s)": rng.random(60), "lambda": rng.random(60), "kind": ["a", "b b"] * 30}
    )
    explanation = explained(
        "linear", frame, 2 * frame.iloc[:, 0] + frame["lambda"] + 5 * (frame.kind == "b b")
    )
    assert list(explanation["symbols"].values()) == [
        "the column flow (m³/s)",
        "the column lambda",
        "1 if kind is b b, else 0",
    ]
    assert eval(
        explanation["formula"], dict(zip(explanation["symbols"], [3, 4, 1], strict=True))
    ) == pytest.approx(15)


def test_alignment_of_a_linear_kernel_is_the_squared_correlation():
    x, noise = np.random.default_rng(0).normal(size=(2, 50))
    assert alignment(np.outer(x, x), x + noise) == pytest.approx(
        np.corrcoef(x, x + noise)[0, 1] ** 2
    )


def test_a_formula_that_would_multiply_out_stays_a_short_sum_of_products():
    x = np.random.default_rng(0).uniform(3, 14, (300, 5)).round(2)
    u = (x - (x.min(axis=0) + x.max(axis=0)) / 2) / np.ptp(x, axis=0) * 2
    y = (
        u.prod(axis=1) * 3
        + (3 * u[:, 0] ** 2 - 1) * u[:, 1]
        + u[:, :4].prod(axis=1)
        + u[:, :3].prod(axis=1)
    )
    formula = explained("sparse-polynomial", x, y)["formula"]
    assert len(formula) < 400
    np.testing.assert_allclose(
        eval(formula, {f"x{j + 1}": x[:, j] for j in range(5)}), y, atol=1e-9
    )
