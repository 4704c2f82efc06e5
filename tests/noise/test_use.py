"""What follows a fit under each kind of noise, and what is refused before it."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import basisfit
from basisfit import InputError
from tests.support import run

DECAY = "a*exp(-k*x)"
LOGISTIC = "1/(1 + exp(-k*(x - m)))"


def decay(x):
    return 60 * np.exp(-0.5 * x)


def censored(rng, x, shift):
    y = shift * decay(x) + rng.normal(0, 3, len(x))
    return {"y": ["<5" if value < 5 else repr(value) for value in y.tolist()]}


def binomial(rng, x, shift):
    n = rng.choice([5, 20, 200], len(x))
    return {"n": n, "y": rng.binomial(n, 1 / (1 + np.exp(5 * shift - x)))}


def with_sigma(rng, x, shift):
    s = rng.choice([0.2, 3], len(x))
    return {"s": s, "y": shift * decay(x) + s * rng.standard_normal(len(x))}


KINDS = {
    "proportional": (
        lambda rng, x, shift: {"y": shift * decay(x) * rng.normal(1, 0.1, len(x))},
        {"formula": DECAY, "noise": "proportional"},
    ),
    "floor": (
        lambda rng, x, shift: {"y": rng.normal(shift * decay(x), 0.1 * np.hypot(8, decay(x)))},
        {"formula": DECAY, "noise": "proportional"},
    ),
    "lognormal": (
        lambda rng, x, shift: {"y": shift * decay(x) * rng.lognormal(0, 0.4, len(x))},
        {"formula": DECAY, "noise": "lognormal"},
    ),
    "poisson": (
        lambda rng, x, shift: {"y": rng.poisson(shift * decay(x))},
        {"formula": DECAY, "noise": "poisson"},
    ),
    "binomial": (binomial, {"formula": LOGISTIC, "trials": "n"}),
    "sigma": (with_sigma, {"formula": DECAY, "sigma": "s"}),
    "censored": (censored, {"formula": DECAY}),
}


def table(kind, rows, seed, shift=1.0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, rows)
    return pd.DataFrame({"x": x, **KINDS[kind][0](rng, x, shift)})


@cache
def fitted(kind):
    return basisfit.fit(table(kind, 150, 0), "y", **KINDS[kind][1])


@pytest.mark.parametrize("kind", KINDS)
def test_a_check_passes_the_same_process_and_fails_a_changed_one(kind):
    same, changed = table(kind, 600, 1), table(kind, 600, 1, shift=1.6)
    found = fitted(kind).check(same, same["y"])
    assert found.holds
    assert 0.85 < found.coverage < 0.975
    assert not fitted(kind).check(changed, changed["y"]).holds


@pytest.mark.parametrize("kind", KINDS)
def test_the_file_and_the_commands_agree_with_the_library(kind, tmp_path):
    result, new = fitted(kind), table(kind, 40, 2)
    result.save(tmp_path / "m.basisfit")
    loaded = basisfit.load(tmp_path / "m.basisfit")
    np.testing.assert_array_equal(loaded.predict_interval(new), result.predict_interval(new))
    assert loaded.explain().to_dict()["noise"] == result.to_dict()["noise"]
    if kind in ("binomial", "sigma", "censored"):
        new.to_csv(tmp_path / "new.csv", index=False)
        printed = run("check", tmp_path / "m.basisfit", tmp_path / "new.csv").stdout
        assert " ".join(printed.split()) == result.check(new, new["y"]).text


def test_intervals_hold_only_values_that_can_be_measured():
    far = np.linspace(-5, 60, 200)
    lower, upper = fitted("poisson").predict_interval(far, 0.99)
    assert lower.min() == 0
    assert not (np.r_[lower, upper] % 1).any()
    assert fitted("lognormal").predict_interval(far)[0].min() >= 0
    binomial = fitted("binomial")
    ends = np.array([binomial.predict_interval(far), binomial.confidence_band(far)])
    assert ends.min() >= 0
    assert ends.max() <= 1


@pytest.mark.parametrize(("kind", "cells"), [("poisson", "y\n12\n"), ("binomial", "y,n\n10,20\n")])
def test_a_reading_of_counts_gives_its_input(kind, cells, tmp_path):
    fitted(kind).save(tmp_path / "m.basisfit")
    (tmp_path / "r.csv").write_text(cells)
    out = tmp_path / "out.csv"
    run("optimize", "--hit", tmp_path / "m.basisfit", "--readings", tmp_path / "r.csv", "-o", out)
    row = pd.read_csv(out).iloc[0]
    truth = 2 * np.log(5) if kind == "poisson" else 5
    assert row["x"] == pytest.approx(truth, abs=0.15)
    assert truth - 1.3 < row["lower"] < truth - 0.5
    assert truth + 0.5 < row["upper"] < truth + 1.3


X = [1, 2, 3, 4, 5, 6]
GOOD = [1, 2, 4, 5, 7, 9]


@pytest.mark.parametrize(
    ("columns", "options", "words"),
    [
        ({"s": [1, 1, 0, 1, 1, 1]}, {"sigma": "s"}, "'s' is 0 in row 3.*resolution"),
        ({"y": [1, 2, -4, 5, 7, 9]}, {"noise": "poisson"}, "-4 in row 3.*raw counts"),
        ({"y": [1, 2.5, 4, 5, 7, 9]}, {"noise": "poisson"}, "2.5 in row 2.*raw counts"),
        ({"n": [9, 9, 9, 9, 9, 8]}, {"trials": "n"}, "9 in row 6.*more successes"),
        ({"n": [9, 0, 9, 9, 9, 9]}, {"trials": "n"}, "'n' is 0 in row 2"),
        ({}, {"noise": "binomial"}, "single trial.*trials="),
        ({"y": ["<1"] * 3 + [">5"] * 3}, {}, "Every value of 'y' is censored"),
        ({"y": [1, 0, 4, 5, 7, 9]}, {"noise": "lognormal"}, "0 in row 2.*<0.05"),
        ({"y": ["<1", 2, 4, 5, 7, 9]}, {"noise": "poisson"}, "censored in row 1"),
        ({}, {"noise": "gaussian"}, "takes one of auto, constant"),
        ({"s": GOOD}, {"sigma": "s", "weights": "s"}, "weights= and sigma="),
        ({"s": GOOD}, {"sigma": "s", "noise": "poisson"}, "different kinds"),
        ({"s": GOOD}, {"input_sigma": "s"}, "both the input and the column"),
        ({"s": GOOD, "t": GOOD}, {"input_sigma": "t=s"}, "'t', which is no numeric input"),
        ({"s": [1, -1, 1, 1, 1, 1]}, {"input_sigma": "x=s"}, "-1 in row 2"),
        ({}, {"noise": "poisson", "formula": "log(y) = a + b*x"}, "no left side"),
        ({}, {"settings": {"fixed": {"c": 1}}}, "no constant 'c'"),
    ],
)
def test_bad_input_names_the_row_and_the_cure(columns, options, words):
    with pytest.raises(InputError, match=words):
        basisfit.fit({"x": X, "y": GOOD} | columns, "y", **{"formula": "a + b*x"} | options)


@pytest.mark.parametrize("kind", ["poisson", "censored"])
def test_a_flexible_method_says_that_it_cannot_honour_the_noise(kind):
    options = {key: value for key, value in KINDS[kind][1].items() if key != "formula"}
    with pytest.raises(InputError, match="is fitted by least squares, and cannot honour"):
        basisfit.fit(table(kind, 30, 0), "y", method="spline", **options)


def test_a_penalised_method_says_that_sigmas_are_only_its_weights():
    rows = table("sigma", 40, 0)
    result = basisfit.fit(rows, "y", method="gp", sigma="s")
    weighted = basisfit.fit(rows[["x"]], rows["y"], method="gp", weights=rows["s"] ** -2)
    np.testing.assert_allclose(result.predict(rows), weighted.predict(rows), 1e-6)
    assert "sigma-as-weights" in [note.code for note in result.notes]
