"""The figure of a fit holds the measurements, the model's own curve and bands, and their names."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.dates import date2num
from msgspec.structs import replace
from plot.checks import (
    bands,
    curves,
    heading,
    layout_faults,
    legend_labels,
    points_by_row,
    tick_labels,
)
from plot.tables import DOSES, HILL

import basisfit
from basisfit.model.explanation import Estimate
from basisfit.plot.fits.law import law_lines
from basisfit.plot.fits.looks import MAX_GROUPS, looks_of
from basisfit.plot.fits.notation import constant_symbol, with_error
from basisfit.plot.fits.picking import nearest_row, row_places
from basisfit.plot.fits.points import Points

pytestmark = pytest.mark.usefixtures("one_fold")
X = np.linspace(1, 10, 19)


def noise(size, count=19):
    return np.random.default_rng(0).normal(0, size, count)


def places(ax):
    """The places of the markers, in the order of the table's rows."""
    found = points_by_row(ax)
    return np.array([found[row] for row in sorted(found)])


def assert_bands_are_the_models(result, ax, rows_at, number=0):
    for label, ends_at in (
        ("95% confidence", result.confidence_band),
        ("90% prediction", result.predict_interval),
    ):
        x, lower, upper = bands(ax, label)[number]
        assert len(x) > 100
        np.testing.assert_allclose([lower, upper], ends_at(rows_at(x)), rtol=1e-9, atol=1e-12)


def test_points_are_the_rows_and_the_strip_has_the_residuals(enzyme, enzyme_table):
    ax, strip = enzyme.plot().axes
    np.testing.assert_array_equal(places(ax), enzyme_table[["conc", "rate"]])
    np.testing.assert_allclose(places(strip)[:, 1], enzyme.residuals, atol=1e-12)


def test_each_batch_has_its_own_curve_bands_marker_and_name(enzyme):
    figure = enzyme.plot()
    ax = figure.axes[0]
    for number, batch in enumerate(["fresh", "stored"]):
        x, y = curves(ax)[number].get_data()
        np.testing.assert_allclose(y, enzyme.predict({"conc": x, "batch": batch}))
        assert_bands_are_the_models(enzyme, ax, lambda x, b=batch: {"conc": x, "batch": b}, number)
    assert legend_labels(figure)[:2] == ["fresh", "stored"]
    assert len({points.get_marker() for points in ax.findobj(Points)}) == 2
    assert ax.get_xscale() == "log"
    assert layout_faults(figure) == []


@pytest.mark.parametrize(
    "options",
    [
        {"method": "spline"},
        {"formula": "a*x^n", "noise": "proportional"},
        {"formula": "a*x^n", "noise": "lognormal"},
        {"formula": "a*x^n", "noise": "poisson"},
        {"formula": "log(y) = a + n*log(x)"},
    ],
    ids=str,
)
def test_bands_are_those_of_the_result_under_any_noise(options):
    y = np.random.default_rng(0).poisson(20 * X**1.3).astype(float)
    result = basisfit.fit(X, y, **options)
    assert_bands_are_the_models(result, result.plot().axes[0], lambda x: x)


def test_binomial_points_are_shares():
    table = {"dose": 2.0 ** np.arange(7), "dead": [0, 1, 4, 9, 13, 18, 30], "n": [20] * 6 + [30]}
    result = basisfit.fit(table, "dead", formula="1/(1 + (m/dose)^b)", noise="binomial", trials="n")
    ax = result.plot().axes[0]
    np.testing.assert_allclose(places(ax)[:, 1], np.divide(table["dead"], table["n"]))
    assert ax.get_ylabel() == "dead / n"


def test_known_errors_are_bars_of_one_deviation():
    table = {"x": X, "y": 2 * X + noise(0.5), "sx": X / 50, "sy": 0.3 + X / 20}
    result = basisfit.fit(table, "y", formula="a + b*x", sigma="sy", input_sigma={"x": "sx"})
    (container,) = result.plot().axes[0].containers
    across, upright = (np.array(bars.get_segments()) for bars in container.lines[2])
    np.testing.assert_allclose(across[:, :, 0].T, [X - table["sx"], X + table["sx"]])
    np.testing.assert_allclose(np.ptp(upright[:, :, 1], axis=1), 2 * table["sy"])


def test_a_censored_value_is_an_arrow_from_its_limit():
    y = [f"{value:.2f}" for value in 2 * X + noise(0.5)]
    y[0], y[-1] = "<3", ">19"
    figure = basisfit.fit({"x": X, "y": y}, "y", formula="a + b*x").plot()
    _, below, above = figure.axes[0].findobj(Points)
    assert (list(below.rows), list(below.get_ydata())) == ([0], [3])
    assert (list(above.rows), list(above.get_ydata())) == ([18], [19])
    assert below.get_marker().vertices[:, 1].max() == above.get_marker().vertices[:, 1].min() == 0
    assert {"below a limit", "above a limit"} <= set(legend_labels(figure))


@pytest.mark.parametrize("how", ["robust", "weights"])
def test_a_row_that_was_left_out_is_a_cross_where_it_was_measured(how):
    y = 2 * X + noise(0.1)
    y[7] += 9
    options = {"robust": True} if how == "robust" else {"weights": 1.0 * (np.arange(19) != 7)}
    figure = basisfit.fit(X, y, formula="a + b*x", **options).plot()
    kept, crossed = figure.axes[0].findobj(Points)
    assert (crossed.get_marker(), list(crossed.rows), len(kept.rows)) == ("x", [7], 18)
    assert points_by_row(figure.axes[0])[7] == (X[7], y[7])
    assert "left out" in legend_labels(figure)


def test_a_clean_fit_has_no_special_marks():
    figure = basisfit.fit(X, 2 * X + noise(0.1), formula="a + b*x", robust=True).plot()
    assert legend_labels(figure) == ["95% confidence", "90% prediction"]


def test_axes_carry_names_and_units(tmp_path):
    lines = [f"{x},{2 * x + e:.3f}" for x, e in zip(X, noise(0.1), strict=True)]
    (tmp_path / "t.csv").write_text("\n".join(["time,speed", "s,m/s", *lines]))
    ax, strip = basisfit.fit(tmp_path / "t.csv", "speed", formula="a*time").plot().axes
    assert (strip.get_xlabel(), ax.get_ylabel()) == ("time (s)", "speed (m/s)")


def test_a_zero_dose_stands_apart_at_the_left_of_a_logarithmic_axis():
    table = {"conc": DOSES, "resp": 100 / (1 + DOSES / 1e-7) + noise(3, len(DOSES))}
    result = basisfit.fit(table, "resp", formula=HILL)
    ax, strip = result.plot().axes
    np.testing.assert_array_equal(places(ax)[:, 0], DOSES)
    zero, *decades = ax.transData.transform([(x, 0) for x in (0, 1e-9, 1e-8, 1e-7)])[:, 0]
    assert ax.bbox.x0 < zero < decades[0] - 10
    assert decades[2] - decades[1] == pytest.approx(decades[1] - decades[0])
    assert [label.get_text() for label in tick_labels(strip.xaxis)][:2] == ["0", "10⁻⁹"]
    assert np.isnan(curves(ax)[0].get_xdata()).sum() == 1
    assert_bands_are_the_models(result, ax, lambda x: x)
    assert result.plot(log_x=False).axes[0].get_xscale() == "linear"


@pytest.mark.parametrize(
    ("x", "truth", "formula", "scales"),
    [
        (np.geomspace(1, 1e4, 19), lambda x: x**0.7, "a*x^n", ("log", "log")),
        (X, lambda x: x**0.7, "a*x^n", ("linear", "linear")),
        (np.geomspace(1, 100, 19), lambda x: x / (5 + x), "a*x/(k + x)", ("log", "linear")),
        (np.geomspace(1, 100, 19), lambda x: 50 + x, "a + b*x", ("linear", "linear")),
        (X, lambda x: np.exp(-x), "a*exp(-k*x)", ("linear", "log")),
        (X - 5, lambda x: np.exp(-x / 9), "a*exp(-k*x)", ("linear", "linear")),
    ],
)
def test_axes_suit_the_data(x, truth, formula, scales):
    result = basisfit.fit(x, truth(x) * np.exp(noise(0.03)), formula=formula, noise="lognormal")
    ax = result.plot().axes[0]
    assert (ax.get_xscale(), ax.get_yscale()) == scales


def test_a_curve_is_broken_at_a_pole():
    result = basisfit.fit(X, 1 / (X - 4.26) + noise(0.02), formula="a/(x - b)")
    x, y = curves(result.plot().axes[0])[0].get_data()
    (gap,) = np.flatnonzero(np.isnan(y))
    assert x[gap - 1] < result.constants["b"].value < x[gap + 1]


def test_an_impossible_logarithm_is_refused():
    result = basisfit.fit(X - 5, -X + noise(0.1), formula="a + b*x")
    for wish in ("log_x", "log_y"):
        with pytest.raises(basisfit.InputError, match=f"cannot be logarithmic.*{wish}"):
            result.plot(**{wish: True})


def test_dates_are_dates():
    times = pd.date_range("2025-02-11 08:00", periods=19, freq="5min")
    table = pd.DataFrame({"time": times, "temp": 20 + 50 * np.exp(-X / 3) + noise(0.2)})
    figure = basisfit.fit(table, "temp", formula="c + a*exp(-time/tau)").plot()
    ax, strip = figure.axes
    np.testing.assert_allclose(places(ax)[:, 0], date2num(times), rtol=0, atol=1e-9)
    assert "09:00" in [label.get_text() for label in tick_labels(strip.xaxis)]
    assert strip.get_xlabel() == "time (2025-02-11)"
    assert "time in seconds from 2025-02-11 08:00:00" in heading(figure)
    assert "1739" not in heading(figure)


def test_the_law_is_typeset_with_its_constants_unless_declined(enzyme):
    text = heading(enzyme.plot())
    km = enzyme.constants["Km"]
    assert r"\dfrac{V_{\mathrm{max}}{\cdot}\text{conc}}{K_{\mathrm{m}} + \text{conc}}" in text
    assert f"{km.value:.3f} ± {km.std_error:.3f}" in text
    assert heading(enzyme.plot(law=False)) == ""


def test_the_law_shows_what_is_fixed_derived_or_only_bounded():
    table = {"conc": DOSES, "resp": 100 - 2e6 * DOSES + noise(1, len(DOSES))}
    settings = {"fixed": {"n": 1}}
    result = basisfit.fit(table, "resp", formula=HILL, settings=settings, derive=["mid=Top/2"])
    text = heading(result.plot())
    assert "$n$ = 1 (fixed)" in text
    assert f"mid = {result.derived['mid'].value:.2f} ± " in text
    assert result.constants["Bottom"].lower is None
    assert "Bottom ≈ " in text
    assert "Top = " in text
    open_above = Estimate("EC50", 3e-4, 2e-3, lower=3.64e-6, upper=None, p_value=None)
    explanation = replace(result._model.explanation, constants=(open_above,), derived=())
    assert law_lines(replace(result._model, explanation=explanation), 250)[-1].endswith(
        "$ > 3.6\N{MULTIPLICATION SIGN}10⁻⁶"
    )


def test_a_formula_with_branches_is_shown_as_it_is_typed():
    y = np.minimum(X, 5) + noise(0.05)
    figure = basisfit.fit(X, y, formula="where(x < b, m*x, m*b)").plot()
    assert heading(figure).startswith("y = where(x < b, m*x, m*b)\n$b$ = ")


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (0.81234, 0.03123, "0.812 ± 0.031"),
        (-1234.5, 260, "\N{MINUS SIGN}1230 ± 260"),
        (2.194e-7, 1.2e-8, "(2.19 ± 0.12)\N{MULTIPLICATION SIGN}10⁻⁷"),
        (100, None, "100"),
        (0.5, None, "0.5"),
    ],
)
def test_a_number_is_rounded_to_its_error(value, error, text):
    assert with_error(value, error) == text


def test_constants_get_the_subscripts_of_their_field():
    assert constant_symbol("EC50") == r"\mathrm{EC}_{\mathrm{50}}"
    assert constant_symbol("y_inf") == r"y_{\infty}"
    assert constant_symbol("tau") == "τ"
    assert constant_symbol("Top") == r"\text{Top}"


@pytest.mark.parametrize("ordered", [False, True])
def test_groups_differ_without_their_colours(ordered):
    looks = looks_of(MAX_GROUPS, ordered=ordered)
    assert (
        len({look.marker for look in looks}) == len({look.colour for look in looks}) == MAX_GROUPS
    )
    # The lines of a few groups differ by their dashes or by their shade of grey.
    for one, other in combinations(looks_of(4, ordered=ordered), 2):
        greys = [np.dot(to_rgb(look.colour), [0.3, 0.59, 0.11]) for look in (one, other)]
        assert one.dashes != other.dashes or abs(greys[0] - greys[1]) > 0.1


def test_a_number_with_few_values_makes_groups():
    table = pd.DataFrame({"s": np.tile(X, 3), "i": np.repeat([0, 5, 20], 19)})
    table["v"] = table["s"] / (table["s"] + 1 + table["i"] / 4) + noise(0.01, 57)
    figure = basisfit.fit(table, "v", formula="V*s/(s + K*(1 + i/Ki))").plot()
    assert legend_labels(figure)[:3] == ["i = 0", "i = 5", "i = 20"]
    np.testing.assert_array_equal(places(figure.axes[0]), table[["s", "v"]])


def test_a_click_is_traced_to_its_row():
    y = 2 * X + noise(1)
    figure = basisfit.fit(X, y, formula="a + b*x").plot()
    assert sorted(row_places(figure).rows) == sorted([*range(19)] * 2)
    x, height = figure.axes[0].transData.transform((X[11], y[11])) / figure.bbox.size
    assert nearest_row(figure, x + 0.003, 1 - height) == 11
    assert nearest_row(figure, 0.01, 0.01) is None


def test_the_check_of_a_layout_notices_each_kind_of_fault(enzyme):
    figure = enzyme.plot()
    figure.text(0.99, 0.5, "too far right")
    figure.text(0.3, 0.5, "one")
    figure.text(0.3, 0.5, "other")
    figure.legend(figure.axes[0].lines[:1], ["in the way"], loc="center right")
    figure.axes[0].collections[0].set_zorder(9)
    assert set(layout_faults(figure)) >= {
        "'too far right' is cut off",
        "'one' overlaps 'other'",
        "a legend covers a chart",
        "a band covers the points",
    }
