import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.integrate import quad
from scipy.spatial.distance import pdist
from scipy.stats import norm
from support import run

import basisfit
from basisfit.use.batch import log_expected_improvement


@pytest.mark.parametrize("gain", [-9.0, -1.0, 0.0, 3.0])
def test_expected_improvement_is_its_integral(gain):
    expected = quad(lambda v: v * norm.pdf(v, gain, 2), 0, 40, epsabs=0)[0]
    assert np.exp(log_expected_improvement(np.array(gain), np.array(2.0))) == pytest.approx(
        expected
    )


@pytest.mark.parametrize(("goal", "sign"), [("minimize", 1), ("maximize", -1)])
def test_a_few_batches_find_the_optimum(goal, sign):
    def cost(x):
        return np.sum((x - [0.3, 0.7]) ** 2, axis=1) + 0.1 * np.sin(5 * x[:, 0] - 1.5) ** 2

    x = np.random.default_rng(0).random((8, 2))
    for _ in range(4):
        new = basisfit.suggest(x, sign * cost(x), 3, goal)
        assert pdist(new, "chebyshev").min() > 0.02
        x = np.vstack([x, new])
    assert cost(x).min() < 1e-3


def test_exploring_goes_where_the_rows_are_not():
    x = np.random.default_rng(0).random((30, 2)) * [0.5, 1]
    y = np.sin(6 * x[:, 0]) * np.cos(4 * x[:, 1])
    new = basisfit.suggest(x, y, 4, within={"x1": (0, 1)})
    assert (new[:, 0] > 0.6).all()
    assert pdist(new).min() > 0.15
    np.testing.assert_array_equal(new, basisfit.suggest(x, y, 4, within={"x1": (0, 1)}))


def lab():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"heat": rng.uniform(20, 80, 24), "passes": rng.integers(1, 9, 24)})
    frame = frame.assign(mix=["=a", "b", "c"] * 8, rig=7)
    return frame, (
        frame["passes"] + 3 * (frame["mix"] == "=a") - (frame["heat"] / 20 - 2) ** 2
    ).rename("y")


@pytest.mark.parametrize("form", [pd.DataFrame, lambda frame: pl.DataFrame(frame.to_dict("list"))])
def test_runs_come_in_the_form_of_the_rows(form):
    frame, y = lab()
    new = basisfit.suggest(form(frame), y, 6, "maximize", {"heat": (30, 50), "passes": (2.5, 6.5)})
    assert type(new) is type(form(frame))
    assert list(new.dtypes) == list(form(frame).dtypes)
    assert 30 <= min(new["heat"]) <= max(new["heat"]) <= 50
    assert set(new["passes"]) <= {3, 4, 5, 6}
    assert (new["mix"][0], new["passes"][0], set(new["rig"])) == ("=a", 6, {7})


def test_the_command_writes_a_table_with_predictions():
    frame, y = lab()
    text = frame.assign(y=y).to_csv(index=False)
    done = run("suggest", "-", "--target", "y", "--goal", "maximize", "--fix", "mix=b", input=text)
    new = pd.read_csv(io.StringIO(done.stdout))
    assert list(new) == [*frame, "prediction", "lower", "upper"]
    assert set(new["mix"]) == {"b"}
    np.testing.assert_allclose(
        new["prediction"], new["passes"] - (new["heat"] / 20 - 2) ** 2, atol=0.5
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"runs": 0}, "whole number"),
        ({"goal": "best"}, "Choose explore"),
        ({"within": {"passes": (2.2, 2.8)}}, "no whole number"),
        ({"within": {"mix": (0, 1)}}, "is a category"),
        ({"within": {"haet": (0, 1)}}, "Did you mean 'heat'"),
    ],
)
def test_a_wrong_request_names_its_cure(options, message):
    with pytest.raises(basisfit.InputError, match=message):
        basisfit.suggest(*lab(), **options)
