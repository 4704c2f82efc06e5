"""The figures of several inputs, of residuals, of competing laws and of many curves."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from plot.checks import bands, curves, heading, layout_faults, legend_labels, points_by_row
from plot.tables import HILL, design, plate
from support import public

import basisfit
from basisfit.api.plots import PlotOptions, drawing_of
from basisfit.inference.explanation.symbols import written_values
from basisfit.plot.fits import multiples
from basisfit.plot.fits.measurements import Measurements

pytestmark = pytest.mark.usefixtures("one_fold")
HELD = {"temp": 80, "passes": 3, "catalyst": "B"}


@pytest.fixture(scope="module")
def surface():
    return basisfit.fit(design(), "yield", method="quadratic")


def places(ax):
    found = points_by_row(ax)
    return np.array([found[row] for row in sorted(found)])


def test_several_inputs_open_with_measured_against_predicted(surface):
    figure = surface.plot()
    table = design()
    np.testing.assert_allclose(places(figure.axes[0]).T, [surface.predict(table), table["yield"]])
    assert figure.axes[0].get_ylabel() == "measured yield"
    assert layout_faults(figure) == []


def test_adjusted_points_keep_their_residuals_and_say_that_they_are_adjusted(surface):
    figure = surface.plot(kind="effects")
    ax = figure.axes[0]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("temp", "yield, adjusted")
    assert all(f"{name} = {value}" in heading(figure) for name, value in HELD.items())
    x, y = places(ax).T
    np.testing.assert_allclose(
        y - surface.predict(HELD | {"temp": x}), surface.residuals, atol=1e-9
    )
    x, *ends = bands(ax, "95% confidence")[0]
    np.testing.assert_allclose(ends, surface.confidence_band(HELD | {"temp": x}))


def test_contours_join_equal_predictions(surface):
    ax = surface.plot(kind="contour").axes[0]
    lines = next(each for each in ax.findobj(ContourSet) if not each.filled)
    for level, path in zip(lines.levels, lines.get_paths(), strict=True):
        temp, passes = path.vertices.T
        rows = HELD | {"temp": temp, "passes": passes}
        np.testing.assert_allclose(surface.predict(rows), level, atol=0.05)
    assert len(lines.levels) > 4


def test_what_is_outside_the_data_is_hatched_and_no_height_is_grey():
    rng = np.random.default_rng(0)
    a = rng.uniform(0, 1, 80)
    table = {"a": a, "b": a + rng.uniform(0, 0.3, 80)}
    figure = basisfit.fit(table | {"y": a + 2 * table["b"]}, "y", method="linear").plot(
        kind="contour"
    )
    heights, cover = (each for each in figure.axes[0].findobj(ContourSet) if each.filled)
    (outside,) = cover.get_paths()
    assert list(outside.contains_points([(0.3, 0.8), (0.65, 0.5)])) == [True, False]
    assert cover.hatches[0]
    assert legend_labels(figure) == ["outside the data"]
    assert min(np.ptp(to_rgb(colour)) for colour in heights.get_facecolor()) > 0.2


def test_every_chart_of_residuals_has_those_of_the_result(enzyme):
    figure = enzyme.plot(kind="residuals")
    assert len(figure.axes) == 4
    for ax in figure.axes:
        np.testing.assert_allclose(places(ax)[:, 1], enzyme.residuals, atol=1e-12)


@pytest.mark.parametrize(
    ("kind", "message"),
    [("contour", "two numeric inputs"), ("laws", "No other law"), ("pie", "choose from fit, ")],
)
def test_a_kind_that_does_not_suit_is_refused(enzyme, kind, message):
    with pytest.raises(basisfit.InputError, match=message):
        enzyme.plot(kind=kind)


def test_competing_laws_agree_on_the_rows_and_part_beyond_them():
    x = np.array([2, 4, 6, 9, 12, 16, 20, 25.0])
    y = 48 * x / (14 + x) + np.random.default_rng(1).normal(0, 0.9, 8)
    result = basisfit.fit({"conc (mg/L)": x, "y": y}, "y", method="law")
    figure = result.plot(kind="laws")
    lines = curves(figure.axes[0])
    along = lines[0].get_xdata()
    heights = np.array([line.get_ydata() for line in lines])
    assert len(lines) == 4
    assert along[-1] > 30
    np.testing.assert_allclose(heights[0], result.predict(along))
    spread = np.ptp(heights, axis=0)
    assert spread[(x[0] <= along) & (along <= x[-1])].max() < min(spread[-1], 4)
    titles = [each.title or each.form for each in result.alternatives]
    for label in legend_labels(figure)[1:4]:
        assert any(label.rpartition(": ")[0] in title for title in titles)
    np.testing.assert_array_equal(places(figure.axes[0]).T, [x, y])
    assert layout_faults(figure) == []


def test_a_printed_formula_is_evaluated_whatever_its_columns_are_called():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(1, 2, (20, 3)), columns=["a b", "a_b", "lambda"])
    table["the lot"] = ["x-1", "y"] * 10
    table["y"] = table["a b"] * table["a_b"] ** 2 + np.pi * table["lambda"] + rng.normal(0, 0.1, 20)
    result = basisfit.fit(table, "y", formula="k[`the lot`]*`a b`*a_b^2 + c*pi*`lambda`")
    values = written_values(result.formula, result._model.schema, result._matrix(table))
    np.testing.assert_allclose(values, result.predict(table))


@pytest.mark.slow
def test_many_curves_get_a_panel_each_with_their_own_rows_and_bands(many):
    figure = many.plot()
    table = plate(26)
    assert [ax.get_title("left") for ax in figure.axes] == list(many.curves)
    marks = {ax.get_title("left"): ax.get_title("right") for ax in figure.axes}
    assert {name: mark for name, mark in marks.items() if mark} == {"C3": "flat", "C5": "failed"}
    for ax, (name, curve) in zip(figure.axes, many.curves.items(), strict=True):
        own = table[table["compound"] == name]
        assert sorted(points_by_row(ax)) == list(own.index)
        np.testing.assert_array_equal(places(ax), own[["conc", "resp"]])
        if curve.status == "failed":
            assert curves(ax) == []
            continue
        x, *ends = bands(ax, "90% prediction")[0]
        np.testing.assert_allclose(ends, many.predict_interval({"compound": name, "conc": x}))
    assert len({ax.get_ylim() for ax in figure.axes}) == 1
    assert layout_faults(figure) == []


def test_a_few_curves_share_their_axes_even_without_the_table():
    result = basisfit.fit(plate(5), "resp", by="compound", formula=HILL, n_jobs=1)
    alone = drawing_of(result._model, Measurements.none(2), PlotOptions()).figure()
    for figure in (result.plot(), alone):
        assert sorted(legend_labels(figure)[:5]) == ["C1", "C2", "C3 (flat)", "C4", "C5 (failed)"]
        assert len(curves(figure.axes[0])) == 4
        assert figure.axes[0].get_xscale() == "symlog"


def test_curves_of_unlike_sizes_get_scales_of_their_own():
    table = plate(2)
    table.loc[table["compound"] == "C2", "resp"] *= 30
    figure = basisfit.fit(table, "resp", by="compound", formula=HILL, n_jobs=1).plot()
    small, large = (ax.get_ylim()[1] for ax in figure.axes)
    assert small < 150 < 3000 < large
    assert layout_faults(figure) == []


def test_many_curves_go_into_the_users_axes_as_thin_lines(many):
    ax = Figure().subplots()
    many.plot(ax)
    assert len(curves(ax)) == 25
    assert len(points_by_row(ax)) == len(plate(26))


def test_more_panels_than_a_sheet_holds_are_refused(many, monkeypatch):
    monkeypatch.setattr(multiples, "_MAX_PANELS_ON_SHEET", 25)
    with pytest.raises(basisfit.InputError, match=r"26 curves are too many.*PDF"):
        many.plot()


@pytest.mark.slow
def test_the_figure_of_each_published_table_is_well_laid_out():
    index = public("real/index.json")
    faults = {}
    for entry in json.loads(index.read_text()):
        path = index.with_name(f"{entry['name']}.csv")
        formula = (entry.get("formula") or "").replace("maximum(", "max(")
        options = {"formula": formula} if formula else {"method": "spline"}
        faults[entry["name"]] = layout_faults(basisfit.fit(path, entry["target"], **options).plot())
    assert {name: found for name, found in faults.items() if found} == {}
