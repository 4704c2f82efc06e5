import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from samples import surface

import basisfit
from basisfit.methods.catalogue import METHODS


def compare(x, y, **options):
    return basisfit.compare(x, y, **({"n_jobs": 1, "repeats": 5, "budget": 40} | options))


@pytest.mark.slow
def test_every_method_reports_in_strict_json():
    comparison = compare(*surface())
    (result,) = json.loads(json.dumps(comparison.to_dict(), allow_nan=False))["results"]
    assert set(result["methods"]) == set(METHODS)
    for name, method in result["methods"].items():
        assert method["status"] == "ok", method
        assert len(method["test_mse"]) == len(method["train_mse"]) == 5
        if METHODS[name].saves:
            assert 0.75 < method["coverage"] <= 1
            assert {"audit", "kernel", "log_evidence", "interval_width", "log_likelihood"} <= set(
                method
            )
    contenders = {
        n: np.mean(m["test_mse"]) for n, m in result["methods"].items() if m["kind"] != "reference"
    }
    assert (
        comparison.verdict.best == result["verdict"]["best"] == min(contenders, key=contenders.get)
    )
    assert max(map(len, repr(comparison).splitlines())) <= 80


def test_a_failed_method_stays_with_its_reason(monkeypatch):
    def broken(task, settings):
        raise ZeroDivisionError("no luck")

    monkeypatch.setitem(METHODS, "rbf", replace(METHODS["rbf"], fit=broken))
    comparison = compare(*surface(), methods=["linear", "rbf"])
    failed = comparison.results[0].methods["rbf"]
    assert (failed.status, failed.reason) == ("failed", "ZeroDivisionError: no luck")
    assert "rbf failed" in repr(comparison)


@pytest.mark.slow
def test_several_budgets_name_the_smallest_model_that_ties():
    comparison = compare(
        *surface(rows=300), budget=[10, 30, 100], methods=["linear", "polynomial"], repeats=10
    )
    errors = [np.mean(result.methods["polynomial"].test_mse) for result in comparison.results]
    assert errors[0] > 2 * errors[1]
    smallest = comparison.to_dict()["sizes"][0]["smallest"]
    assert (smallest["method"], smallest["budget"]) == ("polynomial", 30)


def test_each_target_has_its_own_scale_and_result():
    x, y = surface()
    first, second = compare(
        x, pd.DataFrame({"small": y, "large": 1e6 * y}), methods=["rbf"]
    ).results
    assert (first.target, second.target) == ("small", "large")
    np.testing.assert_allclose(
        second.methods["rbf"].test_mse, 1e12 * np.array(first.methods["rbf"].test_mse), rtol=1e-4
    )


@pytest.mark.slow
def test_a_straight_line_is_enough_where_it_is_the_truth():
    x, _ = surface()
    y = x @ [1, 2, 3] + 0.3 * np.random.default_rng(1).normal(size=150)
    verdict = compare(x, y, methods=["mean", "linear", "rbf", "spline"], repeats=10).verdict
    assert verdict.advice == "linear"
    assert eval(verdict.formula, {"x1": 1, "x2": 1, "x3": 1}) == pytest.approx(6, abs=0.2)


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [
        (6, {}, "at least 8 distinct rows"),
        (50, {"budget": 3}, "budget is too small"),
        (50, {"budget": 10**6}, "from 3 to 5,000"),
        (50, {"methods": ["gp"]}, "not only a reference"),
        (50, {"repeats": 0}, "Repeats must be"),
        (50, {"groups": [1, 2] * 25}, "at least 3 different groups"),
    ],
)
def test_bad_requests_are_explained(rows, options, words):
    with pytest.raises(ValueError, match=words):
        compare(*surface(rows=rows), **options)


def test_replicated_categories_are_tested_on_known_levels():
    rng = np.random.default_rng(0)
    level = rng.integers(12, size=200)
    frame = pd.DataFrame({"site": [f"s{k}" for k in level]})
    assert (
        compare(
            frame, np.sin(level) + 0.3 * rng.normal(size=200), methods=["mean", "linear"]
        ).verdict.advice
        == "linear"
    )
