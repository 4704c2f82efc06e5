import io
import re
import warnings
from itertools import combinations

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from msgspec.structs import replace

from basisfit.contest.running.folder import read_results
from basisfit.methods.catalogue import METHODS
from basisfit.plot.axes import set_axis
from basisfit.plot.canvas import figure_of, house_style
from basisfit.plot.chapters import all_figures, chapters
from basisfit.plot.palette import colour_of
from basisfit.plot.panels import MEDIUM, Panel
from basisfit.plot.spans import span_of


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
            shown += [*ax.get_xticklabels(), *ax.get_yticklabels()]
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


def drawn_axis(span, kind="linear"):
    """The places and labels of a horizontal axis's ticks, and its name."""
    panel = Panel("", "", lambda ax: set_axis(ax, "x", "name", span, kind))
    with house_style(), warnings.catch_warnings(action="error"):
        (ax,) = figure_of([panel], MEDIUM).axes
    labels = [label.get_text().replace("\N{MINUS SIGN}", "-") for label in ax.get_xticklabels()]
    return list(ax.get_xticks()), labels, ax.get_xlabel().replace("\N{MINUS SIGN}", "-")


@pytest.mark.parametrize(
    "ends",
    [
        (0, 1),
        (-1e9 - 2e-3, -1e9),
        (1, 1 + 3e-9),
        (-3e-15, 2e-15),
        (1e9, 1e9 + 0.5),
        (-7e30, 1e30),
        (5, 5),
        (1999.2, 2001.1),
    ],
)
def test_tick_labels_are_short_and_true(ends):
    span = span_of(np.array(ends, dtype=float))
    places, labels, name = drawn_axis(span)
    remark = r"name(?: \((?:\N{MULTIPLICATION SIGN}(1e-?\d+))?([+-].+)?\))?"
    factor, offset = re.fullmatch(remark, name).groups()
    read = [float(label) * float(factor or 1) + float(offset or 0) for label in labels]
    assert read == pytest.approx(places, rel=0, abs=1e-4 * np.ptp(span))
    assert len(set(labels)) == len(read) >= 2
    assert max(map(len, labels)) <= 7


def test_logarithmic_ticks_thin_out():
    assert drawn_axis((0.9, 12), "log")[1] == ["1", "3", "10"]
    places, labels, name = drawn_axis((1e-16, 1e12), "log")
    assert 3 <= len(labels) <= 6
    assert [float(label) for label in labels] == pytest.approx(places, rel=1e-9, abs=0)
    assert name == "name"
    assert drawn_axis((51.8, 55.2), "log")[1] == ["52", "53", "54", "55"]


@pytest.mark.parametrize(
    ("days", "label", "day", "name"),
    [
        (4_000, "2024", 1_461, "name"),
        (200, "2020", 0, "name"),
        (200, "Mar", 60, "name"),
        (9, "05", 4, "name (2020-Jan)"),
        (0.3, "02:00", 2 / 24, "name (2020-Jan-01)"),
    ],
)
def test_dates_are_labelled_in_a_unit_that_suits_their_range(days, label, day, name):
    new_year_2020 = 1_577_836_800
    places, labels, shown = drawn_axis((new_year_2020, new_year_2020 + days * 86_400), "date")
    assert places[labels.index(label)] == pytest.approx(new_year_2020 + day * 86_400, abs=1e-3)
    assert shown == name


@pytest.mark.parametrize("seconds", np.geomspace(1, 4e11, 25))
def test_any_range_of_dates_has_ticks(seconds):
    assert len(drawn_axis((1.6e9 - 0.3 * seconds, 1.6e9 + 0.7 * seconds), "date")[0]) >= 2
