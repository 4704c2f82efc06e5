"""Figures as files, in notebooks and in the user's own axes."""

import re
import subprocess
import sys
import warnings
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image
from plot.checks import layout_faults, legend_labels, points_by_row
from plot.tables import MICHAELIS
from support import ROOT, run

import basisfit
from basisfit.api.plots import PlotOptions, drawing_of, plot_on_file, write_fit_plot, write_plot
from basisfit.plot.fits.density import Density
from basisfit.plot.fits.measurements import Measurements

ENZYME = ROOT / "examples" / "enzyme.csv"
MM_PER_INCH = 25.4


def svg_texts(path):
    return {"".join(each.itertext()) for each in ElementTree.parse(path).findall(".//{*}text")}


def test_each_format_is_fit_to_print(enzyme, tmp_path):
    for ending in ("svg", "pdf", "png"):
        write_fit_plot(enzyme, tmp_path / f"fit.{ending}")
    assert {"conc", "rate", "fresh", "stored", "residual"} <= svg_texts(tmp_path / "fit.svg")
    pdf = (tmp_path / "fit.pdf").read_bytes()
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf
    with Image.open(tmp_path / "fit.png") as image:
        assert image.info["dpi"][0] == pytest.approx(600, abs=0.1)
        assert MM_PER_INCH * image.width / 600 == pytest.approx(89, abs=0.5)


def test_a_figure_from_python_keeps_text_as_text_and_shows_in_a_notebook(enzyme, tmp_path):
    figure = enzyme.plot()
    figure.savefig(tmp_path / "fit.svg")
    assert "stored" in svg_texts(tmp_path / "fit.svg")
    assert ">stored</text>" in figure._repr_svg_()


@pytest.mark.slow
def test_a_pdf_of_many_curves_has_several_pages(many, tmp_path):
    write_fit_plot(many, tmp_path / "plate.pdf")
    assert len(re.findall(rb"/Type /Page\b", (tmp_path / "plate.pdf").read_bytes())) == 2


def test_the_users_axes_and_settings_stay_theirs(enzyme, enzyme_table):
    with matplotlib.rc_context({"font.size": 17}):
        before = dict(dict.items(matplotlib.rcParams))
        figure = Figure((9, 4))
        left, right = figure.subplots(1, 2)
        assert enzyme.plot(right) is figure
        enzyme.plot()
        assert dict(dict.items(matplotlib.rcParams)) == before
    assert figure.axes == [left, right]
    assert not left.has_data()
    assert not figure.texts
    assert list(figure.get_size_inches()) == [9, 4]
    assert right.xaxis.label.get_size() == 17
    assert len(points_by_row(right)) == len(enzyme_table)
    assert legend_labels(figure) == ["fresh", "stored"]
    assert right.set_xlabel(r"$\mu$M").get_parse_math()
    assert enzyme.plot().axes[0].set_title("$K_m$").get_parse_math()
    with pytest.raises(basisfit.InputError, match="savefig"):
        enzyme.plot("fit.png")


@pytest.mark.usefixtures("one_fold")
@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("in_own_axes", [False, True])
def test_names_stay_text(in_own_axes, tmp_path):
    x_name, y_name, levels = r"$x^$ per \frac", "cost in $ or $ <b>", ["_$a^$", "温度 & 50%"]
    x = np.tile(np.arange(1.0, 9), 2)
    y = x * np.repeat([1, 2], 8) + np.random.default_rng(0).normal(0, 0.1, 16)
    table = pd.DataFrame({x_name: x, "$lot$": np.repeat(levels, 8), y_name: y})
    result = basisfit.fit(table, y_name, formula=f"a[`$lot$`]*`{x_name}`")
    figure = result.plot(Figure().subplots() if in_own_axes else None)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(tmp_path / "names.svg")
    assert {x_name, y_name, *levels} <= svg_texts(tmp_path / "names.svg")


@pytest.mark.usefixtures("one_fold")
def test_long_names_are_cut_to_fit():
    x_name, y_name, level = (f"{word} with a very long name" * 6 for word in ("x", "y", "lot"))
    x = np.tile(np.arange(1.0, 9), 2)
    y = 1e-7 * x * np.repeat([1, 2], 8) + np.random.default_rng(0).normal(0, 1e-8, 16)
    table = pd.DataFrame({x_name: x, "lot": np.repeat([f"{level} 1", f"{level} 2"], 8), y_name: y})
    result = basisfit.fit(table, y_name, formula=f"a[lot]*`{x_name}`")
    with warnings.catch_warnings(action="error"):
        for kind in ("fit", "effects"):
            assert layout_faults(result.plot(kind=kind)) == []


@pytest.mark.slow
def test_a_million_rows_make_a_small_file_in_which_none_is_lost(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 1_000_000)
    y = 5 * np.exp(-x / 3) + rng.normal(0, 0.2, len(x))
    result = basisfit.fit(x[:200], y[:200], formula="a*exp(-x/tau)")
    drawing = drawing_of(result._model, Measurements.of(x[:, None], y), PlotOptions())
    figure = drawing.figure()
    figure.draw_without_rendering()
    pictures = figure.findobj(Density)
    assert [each.counts.sum() for each in pictures] == [len(x)] * 2
    np.testing.assert_allclose(pictures[0].get_window_extent(), figure.axes[0].bbox)
    for name in ("many.svg", "many.pdf"):
        write_plot(drawing, tmp_path / name)
        assert (tmp_path / name).stat().st_size < 400_000


@pytest.mark.slow
def test_the_fit_and_the_plot_command_draw_the_same_figure(tmp_path):
    flags = ("--target", "rate", "--formula", MICHAELIS)
    run("fit", ENZYME, *flags, "-o", "m", "--plot", "first.svg", cwd=tmp_path)
    done = run("plot", "m", ENZYME, "-o", "second.svg", cwd=tmp_path)
    assert (done.stdout, done.stderr) == ("second.svg\n", "")
    assert (tmp_path / "first.svg").read_bytes() == (tmp_path / "second.svg").read_bytes()
    run("plot", "m", "-o", "second.svg", "--linear-x", "--log-y", "--no-law", cwd=tmp_path)
    texts = svg_texts(tmp_path / "second.svg")
    assert {"fresh", "8"} <= texts
    assert not [text for text in texts if "±" in text or text == "residual"]


@pytest.mark.parametrize("ending", ["svg", "pdf", "png"])
def test_only_our_own_figure_is_replaced(enzyme, ending, tmp_path):
    enzyme.save(tmp_path / "m")
    ours, theirs = tmp_path / f"ours.{ending}", tmp_path / f"theirs.{ending}"
    for _ in range(2):
        plot_on_file(tmp_path / "m", None, {}, ours, PlotOptions())
    Figure().savefig(theirs)
    before = theirs.read_bytes()
    with pytest.raises(basisfit.InputError, match="theirs"):
        plot_on_file(tmp_path / "m", None, {}, theirs, PlotOptions())
    assert theirs.read_bytes() == before


def test_a_wrong_ending_is_refused_before_the_fit(tmp_path):
    done = run("fit", ENZYME, "--target", "rate", "--plot", "fit.jpg", status=2, cwd=tmp_path)
    assert done.stdout == ""
    assert ".svg, .pdf or .png" in " ".join(done.stderr.split())


def test_a_table_without_the_target_is_refused(enzyme, enzyme_table, tmp_path):
    enzyme.save(tmp_path / "m")
    enzyme_table.drop(columns="rate").to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(basisfit.InputError, match="no column 'rate'"):
        plot_on_file(
            tmp_path / "m", str(tmp_path / "new.csv"), {}, tmp_path / "f.svg", PlotOptions()
        )


@pytest.mark.slow
def test_drawing_does_not_load_pyplot():
    program = (
        "import sys, basisfit\n"
        "basisfit.fit([1, 2, 3, 4], [3.1, 4.9, 7.1, 8.9], formula='a + b*x').plot()\n"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "path",
    sorted((ROOT / "tests" / "model").glob("version_[12]/*.basisfit")),
    ids=lambda path: path.stem,
)
def test_a_model_of_an_earlier_release_is_drawn(path, tmp_path):
    plot_on_file(path, None, {}, tmp_path / "old.svg", PlotOptions())
    assert basisfit.load(path).target in " ".join(svg_texts(tmp_path / "old.svg"))
