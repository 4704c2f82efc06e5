import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from support import run

import basisfit

pytestmark = pytest.mark.usefixtures("one_fold")
GRID = pd.DataFrame(list(product(np.linspace(0, 1, 4), repeat=3)), columns=["a", "b", "c"])


def quadratic(seed):
    rng = np.random.default_rng(seed)
    slopes, bends = rng.normal(size=3), rng.normal(size=(3, 3))

    def truth(x):
        return x @ slopes + np.sum((x - 0.4) @ bends * (x - 0.4), axis=-1)

    return basisfit.fit(GRID, truth(GRID.to_numpy()), method="quadratic"), truth


@pytest.fixture(scope="module")
def plane():
    return basisfit.fit(GRID, GRID.eval("3*a + 2*b + c").rename("y"), method="linear")


@pytest.mark.parametrize(
    ("texts", "kinds", "gaps"),
    [
        ("a + b <= 0.8", ["ineq"], [lambda x: 0.8 - x[0] - x[1]]),
        ("a^2 + b^2 + c^2 = 1", ["eq"], [lambda x: x @ x - 1]),
        (
            ["a*b >= 0.1 and a + b + c == 1.2", "exp(c) < 1 + a"],
            ["ineq", "eq", "ineq"],
            [
                lambda x: x[0] * x[1] - 0.1,
                lambda x: x.sum() - 1.2,
                lambda x: 1 + x[0] - np.exp(x[2]),
            ],
        ),
        (
            "0.1 <= (a - 0.5)^2 + (b - 0.5)^2 <= 0.2",
            ["ineq", "ineq"],
            [
                lambda x: np.sum((x[:2] - 0.5) ** 2) - 0.1,
                lambda x: 0.2 - np.sum((x[:2] - 0.5) ** 2),
            ],
        ),
    ],
)
@pytest.mark.parametrize("seed", [0, 1])
def test_a_constrained_optimum_is_the_best_of_scipys_many_starts(texts, kinds, gaps, seed):
    model, truth = quadratic(seed)
    conditions = [{"type": kind, "fun": gap} for kind, gap in zip(kinds, gaps, strict=True)]
    ends = [
        minimize(
            truth, start, method="SLSQP", bounds=[(0, 1)] * 3, constraints=conditions, tol=1e-10
        )
        for start in np.random.default_rng(0).random((30, 3))
    ]
    found = basisfit.optimize(minimize=model, subject_to=texts)
    x = np.array([*found.inputs.values()])
    assert found.feasible
    assert truth(x) == pytest.approx(min(end.fun for end in ends if end.success), abs=1e-5)
    for kind, gap in zip(kinds, gaps, strict=True):
        assert (-abs(gap(x)) if kind == "eq" else gap(x)) > -1e-10


def test_conditions_take_counts_and_categories():
    frame = pd.DataFrame(
        list(product([130, 150.5, 170], [1, 2, 3, 4], "AB")), columns=["temp", "passes", "cat"]
    )
    y = frame["temp"] / 10 + frame["passes"] + 1.5 * (frame["cat"] == "B")
    model = basisfit.fit(frame, y.rename("y"), method="linear")
    found = basisfit.optimize(model, subject_to=["passes < 4", "temp <= 170 - 10*cat[B]"])
    assert found.inputs == {"temp": pytest.approx(160), "passes": 3, "cat": "B"}
    assert 'limit of "temp <= 170 - 10*cat[B]"' in found.text
    free = basisfit.optimize(model, subject_to="passes <= 2.5", continuous="temp,passes")
    assert free.inputs["passes"] == pytest.approx(2.5)
    runs = basisfit.suggest(frame, y, 4, subject_to="passes + 2*cat[B] <= 2")
    assert set(runs["cat"]) == {"A"}
    assert runs["passes"].max() <= 2


def test_a_condition_and_the_sum_of_a_mixture_both_hold():
    shares = np.array([p for p in product(range(5), repeat=3) if sum(p) == 4]) / 4
    frame = pd.DataFrame(shares, columns=["a", "b", "c"])
    y = frame.eval("3*a + 2*b + c").rename("y")
    model = basisfit.fit(frame, y, formula="p*a + q*b + r*c")
    found = basisfit.optimize(model, subject_to=["a + b <= 0.8", "a <= b"])
    assert [*found.inputs.values()] == pytest.approx([0.4, 0.4, 0.2], abs=1e-6)
    runs = basisfit.suggest(frame, y, 3, "maximize", subject_to="a + b <= 0.8")
    np.testing.assert_allclose(runs.sum(axis=1), 1)
    assert (runs["a"] + runs["b"]).max() <= 0.8 + 1e-10
    assert "a + b + c = 1" in basisfit.optimize(model, subject_to="a + b + c <= 0.9").text


@pytest.mark.parametrize("goal", ["explore", "maximize"])
def test_suggested_runs_meet_their_conditions_after_rounding(goal):
    y = GRID.eval("3*a + 2*b + c")
    runs = basisfit.suggest(GRID, y, 4, goal, subject_to=["a^2 + b^2 <= 0.5", "a + c = 0.9"])
    assert (runs["a"] ** 2 + runs["b"] ** 2).max() <= 0.5 + 1e-10
    np.testing.assert_allclose(runs["a"] + runs["c"], 0.9)
    np.testing.assert_array_equal(runs, runs.round(5))
    assert len(runs.drop_duplicates()) == 4


def test_an_empty_region_names_only_the_conditions_in_conflict(plane):
    texts = ["a + b <= 0.5", "c <= 0.9", "a*b >= 0.1"]
    found = basisfit.optimize(plane, subject_to=texts)
    assert not found.feasible
    assert found.in_the_way == ["a + b <= 0.5", "a*b >= 0.1"]
    with pytest.raises(basisfit.InputError, match=r'"a \+ b <= 0.5" and "a\*b >= 0.1" conflict'):
        basisfit.suggest(GRID, GRID["a"], subject_to=texts)
    assert basisfit.optimize(plane, subject_to=["a + b <= 0.5", "a*b >= 0.0624"]).feasible
    alone = basisfit.optimize(plane, fix={"a": 0.7}, subject_to="a + b <= 0.5")
    assert "cannot be met with a at 0.7 and b from 0 to 1" in alone.text


def test_the_larger_of_two_gaps_allows_either_condition(plane):
    found = basisfit.optimize(plane, subject_to="max(0.5 - a, 0.1 - b) >= 0")
    assert found.inputs == pytest.approx({"a": 0.5, "b": 1, "c": 1}, abs=1e-6)


def test_fixed_values_may_just_meet_a_condition(plane):
    assert basisfit.optimize(plane, fix={"a": 0.1, "b": 0.2}, subject_to="a + b <= 0.3").feasible


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a + b", "compares nothing"),
        ("a + d <= 1", "'d', which is no input"),
        ("a != b", "has the sign !="),
        ("a <=", "lacks a side"),
        ("1 <= 2", "names no input"),
        ("2a <= 1", "lacks an operator"),
        ("a[B] = 1", "no category"),
        ("a <= 0.1 or b >= 0.9", 'has an "or"'),
        ("", "is empty"),
        (3, "takes a text"),
    ],
)
def test_a_faulty_condition_is_named(plane, text, message):
    with pytest.raises(basisfit.InputError, match=message):
        basisfit.optimize(plane, subject_to=text)


@pytest.mark.slow
def test_the_command_exits_with_3_on_a_conflict(plane, tmp_path):
    plane.save(tmp_path / "y.basisfit")
    command = ["optimize", "--maximize", tmp_path / "y.basisfit", "--subject-to", "a + b <= 0.8"]
    inputs = json.loads(run(*command, "--json").stdout)["inputs"]
    assert inputs == pytest.approx({"a": 0.8, "b": 0, "c": 1}, abs=1e-6)
    assert "conflict" in run(*command, "--subject-to", "a >= 0.9", status=3).stdout
