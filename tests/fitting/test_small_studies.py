"""A seeded cut of `benchmarks/small_studies.py`, and small studies with known answers."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from samples import rms
from support import ROOT, public

import basisfit
from basisfit import Regressor
from benchmarks.small_studies import outcome_of, specialist_error
from benchmarks.studies import draw


def claim(fit):
    return fit.model_.explain().to_dict()["provenance"]["held_out_rmse"]


def study(name, inputs, target):
    table = pl.read_csv(public(f"{name}.csv"))
    return table.select(inputs), table[target].to_numpy()


def covered(fit, x, y):
    lower, upper = fit.predict_interval(x)
    return np.mean(((lower <= y) & (y <= upper))[~fit.outside(x)])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "planted"),
    [
        ("composite", {"quadratic"}),
        ("set_points", {"quadratic"}),
        ("dose_response", {"law", "rbf", "mlp", "polynomial", "spline"}),
        ("few_rows", {"linear", "law"}),
        ("pure_noise", {"mean"}),
    ],
)
def test_auto_picks_the_planted_family_and_its_claim_is_true(kind, planted):
    studies = [draw(kind, seed) for seed in (0, 1)]
    outcomes = [outcome_of(each) for each in studies]
    for each, outcome in zip(studies, outcomes, strict=True):
        assert outcome.method in planted
        assert outcome.error < 1.25 * specialist_error(each)
        assert 0.33 < outcome.error / outcome.claim < 2
        assert outcome.flagged < 0.25
        assert outcome.width < 6
    assert np.mean([outcome.coverage for outcome in outcomes]) > 0.78


@pytest.mark.slow
def test_a_winner_that_is_sure_of_nothing_gives_way():
    """On this draw a polynomial through all nine settings has the least error on the folds."""
    outcome = outcome_of(draw("composite", 3007))
    assert outcome.width < 1
    assert 0.5 < outcome.error / outcome.claim < 2


def test_a_curved_surface_does_not_get_the_mean_because_of_one_row():
    """On this draw of 14 rows, one held-out row makes most of a polynomial's squared error."""
    rows = draw("scattered", 3029)
    assert outcome_of(rows).error < 0.25 * rows.y.std()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "truth"),
    [
        ("harmonics", lambda u: 0.5 * u + np.sin(40 * u)),
        ("gaussians", lambda u: np.exp(-(((u - 0.3) / 0.04) ** 2))),
        ("sparse-polynomial", lambda u: (2 * u - 1) ** 3),
    ],
)
def test_auto_picks_a_planted_basis(family, truth):
    rng = np.random.default_rng(0)
    u = rng.random(80)
    fit = Regressor().fit(u[:, None], truth(u) + 0.02 * rng.normal(size=80))
    assert fit.method_ in (family, "law")
    assert fit.n_parameters_ <= 6
    assert np.std(fit.predict(u[:, None]) - truth(u)) < 0.01


def test_the_claim_is_the_error_of_refits():
    """Leaving out one row at a time has a closed form for least squares: PRESS."""
    rng = np.random.default_rng(0)
    x, y = rng.random((14, 2)), rng.normal(size=14)
    columns = np.c_[np.ones(14), x, x**2, x.prod(axis=1)]
    hat = columns @ np.linalg.pinv(columns)
    fit = Regressor("quadratic").fit(x, y)
    np.testing.assert_allclose(fit.predict(x), hat @ y, atol=1e-10)
    assert claim(fit) == pytest.approx(rms((y - hat @ y) / (1 - np.diagonal(hat))))


@pytest.mark.parametrize("method", ["sparse-polynomial", "gaussians", "harmonics", "rbf"])
def test_a_search_in_noise_claims_no_skill(method):
    for seed in range(3):
        noise = draw("pure_noise", seed)
        assert claim(Regressor(method).fit(noise.x, noise.y)) > 0.7 * noise.y.std()


@pytest.mark.parametrize("method", ["sparse-polynomial", "harmonics", "fourier", "polynomial"])
def test_no_method_swings_between_doses(method):
    series = draw("dose_response", 3)
    predicted = Regressor(method).fit(series.x, series.y).predict(series.new)
    assert np.abs(predicted - series.truth).max() < np.ptp(series.y)


def test_intervals_hold_between_the_levels_of_a_grid_without_noise():
    def truth(x):
        return np.exp(x[:, 0]) + x[:, 1] * x[:, 2] ** 2

    x = np.array(list(product(*(np.linspace(0, 1, size) for size in (3, 5, 6)))))
    new = np.random.default_rng(0).random((500, 3))
    fit = Regressor("sparse-polynomial").fit(x, truth(x))
    assert claim(fit) > rms(fit.predict(new) - truth(new)) / 2 > 1e-3
    assert covered(fit, new, truth(new)) > 0.85
    assert not fit.outside(new).any()


@pytest.mark.parametrize("method", ["quadratic", "sparse-polynomial"])
def test_an_aliased_effect_widens_the_interval(method):
    x = np.vstack([np.tile(list(product((-1.0, 1.0), repeat=3)), (2, 1)), np.zeros((5, 3))])
    y = 50 + x @ [4, 2, -3] - 6 * x[:, 2] ** 2 + 0.2 * np.random.default_rng(0).normal(size=21)
    lower, upper = Regressor(method).fit(x, y).predict_interval([[0, 0, 1], [1, 1, 1]])
    assert lower[0] < 41 < upper[0]
    assert upper[1] - lower[1] < 2


@pytest.mark.slow
@pytest.mark.parametrize("method", ["rbf", "spline", "sparse-polynomial"])
def test_groups_of_near_copies_are_as_good_as_their_means(method):
    rows = draw("batches", 0)
    grouped = Regressor(method).fit(rows.x, rows.y, groups=rows.groups)
    means = Regressor(method, budget=254).fit(
        rows.x.reshape(40, 6, 2).mean(axis=1), rows.y.reshape(40, 6).mean(axis=1)
    )
    np.testing.assert_allclose(grouped.predict(rows.new), means.predict(rows.new), atol=1e-3)
    assert grouped.model_.explain().to_dict()["provenance"]["rows"] == 240


@pytest.mark.slow
def test_the_pilot_does_not_learn_the_offsets_of_groups():
    """Each group has its own value of one input, and sweeps the other."""
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(20), 6)
    x, new = np.c_[rng.random(20)[group], rng.random(120)], rng.random((500, 2))
    y = x[:, 0] + np.sin(3 * x[:, 1]) + 0.15 * rng.normal(size=20)[group]
    fit = Regressor("gp").fit(x, y + 0.01 * rng.normal(size=120), groups=group)
    assert rms(fit.predict(new) - new[:, 0] - np.sin(3 * new[:, 1])) < 0.12


@pytest.mark.parametrize("seed", range(4))
def test_heavy_tails_give_no_chance_powers(seed):
    rows = draw("heavy_tails", seed)
    predicted = Regressor("sparse-polynomial").fit(rows.x, rows.y).predict(rows.new)
    assert rms(predicted - rows.observed) < 1.1 * specialist_error(rows)


def test_a_budget_far_beyond_the_rows_is_not_spent():
    rows = np.random.default_rng(0).random((40, 3))
    fit = Regressor("fourier", budget=5_000).fit(rows[:, :2], rows[:, 2])
    assert fit.n_parameters_ <= 200
    assert "cannot carry more" in " ".join(fit.model_.notes)


def test_too_few_rows_get_words_and_no_number():
    model = Regressor().fit([[1], [2], [3], [5], [8]], [1.1, 1.9, 3.2, 4.8, 8.1]).model_
    assert "too few to measure its error" in " ".join(repr(model.explain()).split())
    assert "RMSE" not in repr(model.explain())
    assert "at least 8 distinct rows" in " ".join(model.notes)


@pytest.mark.slow
def test_a_contest_runs_on_eight_rows():
    x = np.arange(8.0)[:, None]
    y = 2 * x[:, 0] + 0.1 * np.random.default_rng(0).normal(size=8)
    result = basisfit.compare(x, y, n_jobs=1).results[0]
    assert result.verdict.take == "linear"
    assert {method.status for method in result.methods.values()} == {"ok"}


@pytest.mark.slow
def test_twelve_rows_of_the_example_get_intervals_that_hold():
    table = pl.read_csv(ROOT / "examples" / "road_load.csv")
    x, y = table.drop("force"), table["force"].to_numpy()
    fit = Regressor().fit(x[:12], y[:12])
    assert covered(fit, x[12:], y[12:]) > 0.75


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "inputs", "target"),
    [
        ("composite", ["time", "temp"], "yield"),
        ("tread", ["silica", "silane", "sulfur"], "abrasion"),
    ],
)
def test_response_surfaces_get_the_quadratic(name, inputs, target):
    x, y = study(f"studies/{name}", inputs, target)
    assert Regressor().fit(x, y).method_ == "quadratic"
    assert basisfit.compare(x, y, n_jobs=1).verdict.take == "quadratic"


def test_standard_errors_count_every_replicate():
    rows = study("studies/tread", ["silica", "silane", "sulfur"], "elongation")
    terms = Regressor("quadratic").fit(*rows).model_.explain().to_dict()["terms"]
    errors = [term["std_error"] for term in terms if term["powers"] == {"silica": 1}]
    assert errors == [pytest.approx(5.63, abs=0.005)]


@pytest.mark.slow
def test_a_load_cell_is_no_staircase():
    fit = Regressor().fit(*study("studies/load_cell", ["counts", "temp"], "kg"))
    x, y = study("studies/load_cell_truth", ["counts", "temp"], "kg")
    assert rms(fit.predict(x) - y) < 0.003


def test_a_shorted_thermistor_is_outside():
    fit = Regressor("rbf").fit(*study("studies/thermistor", ["adc"], "temp"))
    assert fit.outside([[0], [135], [3977], [4095]]).tolist() == [True, False, False, True]


def test_no_wave_turns_set_points_into_a_staircase():
    rows = draw("set_points", 2004)
    terms = Regressor("harmonics").fit(rows.x, rows.y).model_.explain().to_dict()["terms"]
    step = np.ptp(rows.x[:, 0]) / (len(np.unique(rows.y)) - 1)
    assert min([term["period"] for term in terms if "period" in term], default=np.inf) > 1.9 * step


@pytest.mark.parametrize("groups", [[0, 1], [0, 1, 0], [0] * 9])
def test_too_few_groups_still_give_a_model(groups):
    rows = np.random.default_rng(0).random((len(groups), 2))
    model = Regressor("rbf").fit(rows[:, :1], rows[:, 1], groups=groups).model_
    assert np.isfinite(model.predict_interval(rows[:, :1])).all()
    assert not model.explain().to_dict()["provenance"]["error_is_measured"]
