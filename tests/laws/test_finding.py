"""The method `law` as users meet it, on planted laws."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.optimize import curve_fit
from support import ROOT, run

import basisfit
from basisfit import InputError, Regressor
from basisfit.methods.law.named import LAWS

RNG = np.random.default_rng


def table(rows, seed=0, **ranges):
    rng = RNG(seed)
    return pl.DataFrame({name: rng.uniform(*ends, rows) for name, ends in ranges.items()})


def noisy(truth, share=0.01):
    truth = np.asarray(truth)
    return truth + share * np.sqrt(np.mean(truth**2)) * RNG(1).standard_normal(len(truth))


def explained(x, y, method="law", **options):
    fit = Regressor(method, **options).fit(x, y)
    return fit, fit.model_.explain().to_dict()


def form_of(explanation):
    return explanation["provenance"]["settings"]["formula"]


@pytest.mark.slow
@pytest.mark.usefixtures("one_fold")
@pytest.mark.parametrize(
    ("law", "ranges", "form"),
    [
        ("6.7e-11*m*M/r**2", {"m": (1, 9), "M": (1e20, 1e21), "r": (1e6, 5e6)}, "c1*m*M/r**2"),
        ("2e7*c*np.exp(-6000/T)", {"c": (0.1, 2), "T": (300, 400)}, "c1*c*exp(-c2/T)"),
        ("3*q*(a - b)", {"q": (0, 2), "a": (-3, 3), "b": (-3, 3)}, "c1*q*(a - b)"),
        ("0.6*A*np.sqrt(p/r)", {"A": (1, 9), "p": (1e3, 5e4), "r": (8, 20)}, "c1*A*sqrt(p/r)"),
        ("v**2*np.sin(2*a)/9.8", {"v": (10, 50), "a": (0.2, 1.3)}, "c1*v**2*sin(2*a)"),
    ],
)
def test_a_planted_law_is_written_as_a_person_would(law, ranges, form):
    x = table(150, **ranges, idle=(-1, 1))
    _, found = explained(x, noisy(eval(law, {"np": np}, {c.name: c.to_numpy() for c in x})))
    assert (form_of(found), found["law"]) == (form, None)


@pytest.mark.slow
@pytest.mark.usefixtures("one_fold")
@pytest.mark.parametrize(
    ("name", "x", "truth"),
    [
        ("michaelis-menten", np.geomspace(0.02, 2, 8), {"Vmax": 200, "Km": 0.1}),
        (
            "hill",
            np.r_[0, np.geomspace(1e-9, 1e-5, 15)],
            {"y_inf": 9, "y0": 2, "EC50": 1e-7, "n": 1.6},
        ),
        ("arrhenius", np.linspace(280, 700, 15), {"A": 3e4, "B": 1500}),
        ("gaussian-offset", np.linspace(500, 530, 40), {"c": 2, "A": 5, "x0": 512, "w": 2}),
        ("damped-wave", np.linspace(0, 9, 60), {"A": 2, "tau": 4, "T": 1.7, "phi": 1}),
    ],
)
def test_a_named_law_has_scipy_s_constants_and_errors(name, x, truth):
    def curve(x, *values):
        return eval(LAWS[name].formula, vars(np) | dict(zip(truth, values, strict=True)), {"x": x})

    y = noisy(curve(x, *truth.values()), 0.003)
    values, covariance = curve_fit(
        curve, x, y, list(truth.values()), method="trf", x_scale="jac", jac="cs"
    )
    _, found = explained(pl.DataFrame({"T" if name == "arrhenius" else "x": x}), y)
    constants = {each["name"]: each for each in found["constants"]}
    assert found["law"] == name
    for key, value, error in zip(truth, values, np.sqrt(np.diag(covariance)), strict=True):
        assert constants[key]["value"] == pytest.approx(value, abs=0.01 * error)
        assert constants[key]["std_error"] == pytest.approx(error, rel=0.01)


def test_every_constant_of_a_named_law_has_a_meaning():
    listed = json.loads(run("laws", "--json").stdout)["laws"]
    assert [law["name"] for law in listed] == list(LAWS)
    for law in LAWS.values():
        named = [part.split(":")[0].split(", ") for part in law.meanings.split("; ")]
        assert sorted(name for names in named for name in names) == sorted(law.constants), law.name


@pytest.mark.slow
def test_the_printed_form_and_formula_can_be_pasted(tmp_path):
    x = table(60, **{"flow rate": (1, 9), "c1": (2, 5)})
    x.with_columns(y=noisy(2 * x["flow rate"] ** 1.8 / (1 + x["c1"] ** 2))).write_csv(
        tmp_path / "t.csv"
    )
    fit = ("fit", "t.csv", "--target", "y", "-o", "m.basisfit")
    assert (
        "Form: c2*`flow rate`**n1/(1 + c1**2)\n"
        in run(*fit, "--method", "law", cwd=tmp_path).stdout
    )
    law = basisfit.load(tmp_path / "m.basisfit")
    again = Regressor(formula=form_of(law.explain().to_dict())).fit(
        x, pl.read_csv(tmp_path / "t.csv")["y"]
    )
    np.testing.assert_allclose(again.predict(x), law.predict(x), rtol=1e-7)


@pytest.mark.slow
def test_auto_takes_a_law_with_a_constant_for_each_category():
    rows = pl.read_csv(ROOT / "examples" / "enzyme.csv")
    fit, found = explained(rows.drop("rate"), rows["rate"], "auto")
    assert (fit.method_, found["law"]) == ("law", "michaelis-menten")
    assert form_of(found) == "Vmax[batch]*conc/(Km + conc)"
    assert found["provenance"]["held_out_rmse"] == pytest.approx(2.5, rel=0.4)


@pytest.mark.slow
def test_forms_that_the_rows_cannot_tell_apart_are_listed_as_tied():
    x = np.linspace(0.2, 3, 12)[:, None]
    fit, found = explained(x, noisy(5 * x[:, 0] / (2 + x[:, 0]), 0.04))
    claim, alternatives = found["provenance"]["held_out_rmse"], found["alternatives"]
    tied = [each for each in alternatives if each["tied"]]
    assert {"michaelis-menten", "exponential-rise"} <= {found["law"], *(e["law"] for e in tied)}
    assert all(0.5 < each["held_out_rmse"] / claim < 2.5 for each in tied)
    assert "cannot tell it from the tied forms" in " ".join(repr(fit.model_.explain()).split())
    for each in tied:
        curve = eval(each["formula"], vars(np), {"x1": x[:, 0]})
        assert np.std(curve - fit.predict(x)) < 3 * claim


@pytest.mark.slow
def test_no_law_is_claimed_where_a_flexible_method_is_clearly_better():
    x, centers = RNG(0).uniform(1, 2, (200, 2)), RNG(1).uniform(1, 2, (25, 2))
    bumps = np.exp(-np.sum((x[:, None] - centers) ** 2, axis=2) / 0.03) @ RNG(2).normal(size=25)
    fit, found = explained(x, noisy(bumps))
    assert found["law"] is None
    assert not any(each["tied"] for each in found["alternatives"])
    assert any(note.startswith("No law was found") for note in fit.model_.notes)


@pytest.mark.slow
@pytest.mark.usefixtures("one_fold")
def test_a_pole_between_the_rows_is_never_taken():
    x = np.r_[np.linspace(1, 1.8, 15), np.linspace(2.2, 3, 15)]
    fit, _ = explained(x[:, None], noisy(1 / (x - 2) ** 2))
    assert np.abs(fit.predict(np.linspace(1, 3, 200_001)[:, None])).max() < 25 * 1e5


@pytest.mark.slow
def test_noise_that_grows_with_the_target_is_weighted_and_covered():
    x, new = table(150, a=(1, 10), b=(1, 10)), table(4000, 1, a=(1, 10), b=(1, 10))
    y, observed = (
        (t["a"] ** 3 / t["b"]).to_numpy() * RNG(k).normal(1, 0.05, len(t))
        for k, t in enumerate((x, new), 5)
    )
    fit, found = explained(x, y)
    assert form_of(found) == "c1*a**3/b"
    assert found["constants"][0]["std_error"] == pytest.approx(0.05 / np.sqrt(150), rel=0.25)
    lower, upper = fit.predict_interval(new)
    inside, is_small = (lower <= observed) & (observed <= upper), observed < np.median(observed)
    assert min(inside[is_small].mean(), inside[~is_small].mean()) > 0.82


@pytest.mark.usefixtures("one_fold")
def test_a_large_table_is_searched_on_a_sample_and_fitted_whole():
    x = table(20_000, a=(1, 10), b=(1, 10))
    u, y = (x["a"] / x["b"]).to_numpy(), noisy(3 * x["a"] / x["b"], 0.1)
    assert explained(x, y)[1]["constants"][0]["value"] == pytest.approx(u @ y / (u @ u), rel=1e-9)


@pytest.mark.usefixtures("one_fold")
def test_a_pinned_law_avoids_the_names_of_columns():
    x = pl.DataFrame({"A": np.linspace(0, 5, 6)})
    _, found = explained(x, 3 * np.exp(-x["A"] / 2), settings={"name": "Exponential decay"})
    assert (found["law"], form_of(found)) == ("exponential-decay", "A_*exp(-A/tau)")
    assert [each["value"] for each in found["constants"]] == pytest.approx([3, 2])


@pytest.mark.parametrize(
    ("name", "inputs", "message"),
    [
        ("hil", 1, "Did you mean 'hill'"),
        ("langmuirs", 1, "Did you mean 'langmuir'"),
        ("hill", 2, "one input of numbers, but there are 2"),
    ],
)
def test_a_law_that_cannot_be_pinned_gets_the_cure(name, inputs, message):
    with pytest.raises(InputError, match=message):
        Regressor("law", settings={"name": name}).fit(RNG(0).random((9, inputs)), np.arange(9))
