import numpy as np
import pytest
from samples import CONTENDERS, FLEXIBLE, SAVED, base, surface
from scipy import stats
from support import public

from basisfit import InputError, Regressor
from basisfit.inference.intervals.noise import calibrate
from basisfit.methods.catalogue import METHODS


def covered(fit, x, y, level=0.9):
    lower, upper = fit.predict_interval(x, level)
    return np.mean((lower <= y) & (y <= upper))


@pytest.mark.slow
@pytest.mark.parametrize("method", [*CONTENDERS, "gp"])
def test_intervals_hold_their_share_of_new_rows(method):
    rows, seeds = (150, 4) if METHODS[method].kind in ("dense", "reference") else (300, 3)
    fits = [Regressor(method, budget=60).fit(*surface(seed, rows)) for seed in range(seeds)]
    x, y = surface(9, 3_000)
    for level, tolerance in ((0.5, 0.05), (0.9, 0.03), (0.99, 0.015)):
        assert np.mean([covered(fit, x, y, level) for fit in fits]) == pytest.approx(
            level, abs=tolerance
        )
    assert fits[0].outside(x).mean() <= 0.03


@pytest.mark.slow
def test_deviation_is_that_of_a_new_observation():
    u, y = base(rows=2_000)
    assert np.median(
        Regressor("spline", budget=30).fit(u, y).predict(u, return_std=True)[1]
    ) == pytest.approx(0.05, rel=0.05)


def test_heavy_tails_are_covered():
    rng = np.random.default_rng(0)
    x = rng.random((21_000, 1))
    y = x[:, 0] + rng.standard_t(2.5, 21_000)
    assert covered(
        Regressor("linear").fit(x[:1_000], y[:1_000]), x[1_000:], y[1_000:]
    ) == pytest.approx(0.9, abs=0.02)


def test_intervals_follow_uneven_noise():
    rng = np.random.default_rng(0)
    x = rng.random((10_600, 2))
    y = x[:, 0] + (0.02 + x[:, 1] ** 2) * rng.normal(size=len(x))
    fit = Regressor("linear").fit(x[:600], y[:600])
    for part in (x[:, 1] < 0.3, x[:, 1] > 0.7):
        assert covered(fit, x[part], y[part]) == pytest.approx(0.9, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(
    "method",
    [
        "polynomial",
        "rbf",
        "fourier",
        "spline",
        "mlp",
        "gaussians",
        "harmonics",
        "gp",
        "auto",
    ],
)
def test_motorcycle_intervals_are_narrow_before_the_impact(method):
    table = np.loadtxt(public("tables/mcycle.csv"), delimiter=",", skiprows=1)
    time = table[:, 0]
    widths = np.ptp(
        Regressor(method).fit(table[:, :1], table[:, 1]).predict_interval(table[:, :1]), axis=0
    )
    assert 3 * widths[time < 14].mean() < widths[(time > 20) & (time < 40)].mean()


def test_intervals_widen_in_a_gap_of_the_data():
    u, y = base(rows=200)
    kept = np.abs(u[:, 0] - 0.5) > 0.2
    fit = Regressor("rbf").fit(u[kept], y[kept])
    inside, gap = np.ptp(fit.predict_interval([[0.15], [0.5]]), axis=0)
    assert gap > 1.3 * inside
    assert fit.outside([[0.15], [0.5]]).tolist() == [False, True]


@pytest.mark.parametrize("level", [0, 1, 90, float("nan")])
def test_a_level_must_be_a_share(level):
    with pytest.raises(InputError, match="between 0 and 1"):
        Regressor("linear").fit(*base()).predict_interval([[0.5]], level)


def design(rng, rows, levels, as_text):
    cells = rng.integers(levels, size=(rows, len(levels)))
    y = np.sin(1.7 * cells).sum(axis=1) + 0.3 * rng.normal(size=rows)
    return np.char.add("level ", cells.astype(str)) if as_text else 1.0 * cells, y


DESIGNS = [((2,), False), ((12,), True), ((4, 3), True), ((4, 3), False), ((30,), False)]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["linear", "polynomial", "rbf", "gp", "mlp"])
@pytest.mark.parametrize(("levels", "as_text"), DESIGNS)
def test_intervals_cover_on_replicated_designs(method, levels, as_text):
    """Intervals allow for rows between numeric levels, so on the levels they may hold more."""
    rng = np.random.default_rng(1)
    fits = [Regressor(method, budget=40).fit(*design(rng, 240, levels, as_text)) for _ in range(3)]
    new = design(rng, 2_000, levels, as_text)
    coverage = np.mean([covered(fit, *new) for fit in fits])
    # A network misses a held-out one of 30 rough levels so widely that it holds about 99%.
    assert 0.85 < coverage < (0.995 if (levels, method) == ((30,), "mlp") else 0.99)


def test_a_fit_through_every_row_claims_no_certainty():
    fits = [Regressor("linear").fit(*surface(seed, 4, 0.3)) for seed in range(12)]
    assert np.mean([covered(fit, *surface(99, 500, 0.3)) for fit in fits]) > 0.75


@pytest.mark.slow
def test_fresh_rows_are_seldom_outside_in_many_inputs():
    x = np.random.default_rng(0).random((2_150, 100))
    assert Regressor("linear").fit(x[:150], x[:150, 0]).outside(x[150:]).mean() <= 0.03


@pytest.mark.parametrize("method", FLEXIBLE)
def test_groups_are_held_out_whole_in_tuning(method):
    """Each group has a level of its own that says nothing about a new group."""
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(20), 8)
    x = rng.random((20, 2))[group] + 0.003 * rng.normal(size=(160, 2))
    y = rng.normal(size=20)[group] + 0.01 * rng.normal(size=160)
    fit = Regressor(method, budget=60).fit(x, y, groups=group)
    assert fit.model_.explain().to_dict()["provenance"]["held_out_rmse"] > 0.6 * y.std()


@pytest.mark.parametrize("method", [*FLEXIBLE, "auto"])
def test_replicates_show_real_noise(method):
    fit = Regressor(method).fit([[0], [0], [1], [2]], [0, 1, 2, 3])
    prediction, deviation = fit.predict([[0]], return_std=True)
    assert prediction[0] == pytest.approx(0.5, abs=0.4)
    assert 0.3 < deviation[0] < 3


@pytest.mark.slow
@pytest.mark.parametrize("method", [name for name in [*SAVED, "auto"] if name != "quadratic"])
def test_wide_table_gets_honest_intervals_or_a_reason(method):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(420, 100))
    y = x[:, 0] + 0.5 * x[:, 1] + 0.3 * rng.normal(size=420)
    lower, upper = Regressor(method).fit(x[:20], y[:20]).predict_interval(x[20:])
    assert np.mean((lower < y[20:]) & (y[20:] < upper)) > 0.7


def test_copies_within_groups_do_not_narrow_the_quantiles():
    scores = stats.halfnorm.ppf((np.arange(19) + 0.5) / 19)
    alone = calibrate(scores, free=19).multiplier(0.9)
    copied = calibrate(np.repeat(scores, 6), free=19, groups=19).multiplier(0.9)
    assert alone <= copied < 1.1 * alone
