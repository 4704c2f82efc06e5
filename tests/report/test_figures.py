import io
import warnings
from itertools import combinations

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.dates import date2num
from matplotlib.text import Text
from msgspec.structs import replace
from plot.checks import tick_labels

import basisfit
from basisfit.contest.running.folder import read_results
from basisfit.methods.catalogue import METHODS
from basisfit.plot.chapters import all_figures, chapters
from basisfit.plot.palette import colour_of
from basisfit.report.result_tables import audit_table


def with_method(folder, name, **drawn):
    """The first result, with a copy of `linear` under a new name and with its own drawings."""
    results, (result_plots, *_) = read_results(folder)
    result, setup = results.results[0], replace(results.setup, targets=results.setup.targets[:1])
    result = replace(result, methods=result.methods | {name: result.methods["linear"]})
    plot_data = result_plots.plot_data | {name: replace(result_plots.plot_data["linear"], **drawn)}
    return replace(results, results=(result,), setup=setup), [
        replace(result_plots, plot_data=plot_data)
    ]


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text)]


@pytest.mark.slow
def test_figures_match_the_files_and_leave_matplotlib_as_it_was(awkward):
    before = dict(dict.items(matplotlib.rcParams))
    figures = all_figures(*read_results(awkward))
    assert set(figures) == {path.stem for path in (awkward / "figures").iterdir()}
    with warnings.catch_warnings(action="error"):
        figures["effects"].savefig(io.BytesIO(), format="png", dpi=40, bbox_inches="tight")
        assert "温度" in figures["effects"]._repr_svg_()
    assert dict(dict.items(matplotlib.rcParams)) == before


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Glyph")
def test_no_text_overlaps_or_is_cut_off(awkward, surface):
    figures = all_figures(*read_results(awkward)) | all_figures(*read_results(surface))
    for name, figure in figures.items():
        renderer, shown = FigureCanvasAgg(figure).get_renderer(), list(figure.texts)
        for ax in figure.axes:
            shown += [*ax.texts, ax.xaxis.label, ax.yaxis.label]
            shown += [*tick_labels(ax.xaxis), *tick_labels(ax.yaxis)]
        boxes = [(t.get_text(), t.get_window_extent(renderer).padded(-1.5)) for t in shown]
        boxes = [(text, box) for text, box in boxes if text]
        inside = figure.bbox.contains
        assert not [t for t, box in boxes if not (inside(*box.min) and inside(*box.max))], name
        assert not [(a[0], b[0]) for a, b in combinations(boxes, 2) if a[1].overlaps(b[1])], name


@pytest.mark.slow
def test_a_wild_curve_runs_off_its_panel_and_flattens_no_other(curve):
    grid, predicted = (None, 1e12, *[1.0] * 238), (1e12, None, *[1.0] * 398)
    figures = all_figures(*with_method(curve, "added", grid=grid, predicted=predicted))
    for name in ("fits", "predicted", "residuals"):
        (limits,) = {ax.get_ylim() for ax in figures[name].axes}
        assert np.ptp(limits) < 10
    assert any(text.endswith("reaches 1.0e12") for text in texts(figures["fits"]))


def test_a_wild_surface_shows_on_the_scale_of_the_others(surface):
    usual = np.array(read_results(surface)[1][0].plot_data["linear"].grid)
    results, plots = with_method(surface, "added", grid=(*usual[:-1], 1e9))
    own, wild = (ax.images[0].get_array() for ax in all_figures(results, plots)["fits"].axes[2:])
    assert np.argwhere((own != wild).any(axis=2)).tolist() == [[47, 47]]
    # The target rises twice as fast along the second input, which runs up the panel.
    assert own[-1, 0, 1] > own[0, -1, 1]


def test_a_network_has_its_kernel_before_and_after_training(curve):
    bell = tuple(np.exp(-(np.linspace(-3, 3, 81) ** 2)))
    results, plots = with_method(curve, "net", kernel=bell, kernel_before=(1.0,) * 81)
    methods = results.results[0].methods
    view = replace(methods["net"].kernel, alignment_before=0.25, movement=0.5)
    methods["net"] = replace(methods["net"], kernel=view)
    shown = texts(all_figures(results, plots)["kernels"])
    assert {"net before training", "alignment 0.25", "net after training"} <= set(shown)


def test_many_targets_share_the_panels_and_keep_the_recommended_method(curve):
    results, (result_plots,) = read_results(curve)
    result, names = results.results[0], [f"method {number}" for number in range(5)]
    methods = dict.fromkeys(names, result.methods["mean"]) | result.methods
    plot_data = dict.fromkeys(methods, result_plots.plot_data["linear"])
    targets = tuple(f"y{number}" for number in range(20))
    many = replace(
        results,
        results=tuple(replace(result, target=target, methods=methods) for target in targets),
        setup=replace(results.setup, targets=targets),
    )
    last = chapters(many, [replace(result_plots, plot_data=plot_data)] * 20)[-1]
    assert [panel.title for panel in last.figures[0].panels] == [*names[:2], "linear"]
    assert last.left_out == [*names[2:], "mean"]


def test_each_method_has_its_own_colour():
    assert len({colour_of(name) for name in [*METHODS, "added"]}) == len(METHODS) + 1


def test_a_dilution_series_gets_a_logarithmic_axis_and_dates_get_dates(tmp_path):
    doses = np.repeat([0, *10.0 ** np.arange(-4, 2)], 4)
    days = pd.date_range("2020-01-01", periods=len(doses), freq="D")
    y = doses / (0.03 + doses) + np.random.default_rng(0).normal(0, 0.02, len(doses))

    def panel(x):
        contest = basisfit.compare(
            pd.DataFrame({"x": x}), y, methods=["linear"], repeats=1, n_jobs=1
        )
        return contest.figures()["fits"].axes[0]

    ax = panel(doses)
    assert ax.get_xscale() == "symlog"
    dots, curve = ax.lines[:2]
    assert set(dots.get_xdata()) == set(doses)
    np.testing.assert_allclose(curve.get_xdata()[1:], np.geomspace(1e-4, 10, 239), rtol=0.01)
    ax = panel(days)
    assert set(ax.lines[0].get_xdata()) <= set(date2num(days))
    assert ax.get_xlabel() == "x (Jan 2020)"


@pytest.fixture(scope="module")
def law_contest():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.uniform(1, 9, (60, 3)), columns=["a", "b", "c"])
    x["b"] += x["a"]
    y = 2 * x["a"] * x["b"] + 40 * x["c"] + rng.normal(0, 1, 60)
    formulas = ["k*a*b + m*c"]
    return basisfit.compare(x, y, methods=["linear"], formulas=formulas, repeats=2, n_jobs=1)


def test_a_formula_has_a_visible_bar_for_each_constant(law_contest):
    ax = law_contest.figures()["coefficients"].axes[0]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([2, 40], rel=0.02)
    assert all(ax.get_xlim()[0] < bar.get_width() / 5 for bar in ax.patches)


def test_a_linear_effect_is_drawn_straight(law_contest):
    for ax in law_contest.figures()["effects"].axes:
        (line,) = [each for each in ax.lines[:2] if each.get_color() == colour_of("linear")]
        x, y = line.get_data()
        np.testing.assert_allclose(np.polyval(np.polyfit(x, y, 1), x), y, atol=1e-6 * np.ptp(y))


def test_the_page_and_the_terminal_give_one_largest_coefficient(law_contest):
    (result,) = law_contest._results.results
    table = audit_table(result)
    column = table.headings.index("max |w|") - 1
    printed = str(law_contest).splitlines()
    for row in table.rows:
        assert any(row.name in line and row.cells[column] in line.split() for line in printed)
    assert "the higher, the more they cancel" in table.key
