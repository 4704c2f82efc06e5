import base64
import os
import shlex
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from support import run

from basisfit.contest.running.folder import read_results
from basisfit.errors import InputError
from basisfit.report import page


class Page(HTMLParser):
    """A report's tags, visible text and images."""

    def __init__(self, folder):
        super().__init__()
        self.tags, self.pieces, self.images = set(), [], []
        self.feed((folder / "report.html").read_text("utf-8"))
        self.text = "".join(self.pieces)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            self.images.append(dict(attributes))

    def handle_data(self, data):
        self.pieces.append(data)

    def drawings(self):
        encoded = (image["src"].removeprefix("data:image/svg+xml;base64,") for image in self.images)
        return [ElementTree.fromstring(base64.b64decode(text, validate=True)) for text in encoded]


def figure_names(folder):
    return {path.stem for path in (folder / "figures").iterdir()}


@pytest.fixture
def copy(curve, tmp_path):
    return shutil.copytree(curve, tmp_path / "copy")


def test_the_page_opens_with_verdict_formula_and_export_command(curve):
    result, text = read_results(curve)[0].results[0], Page(curve).text
    command = f"basisfit export {result.recommended_model} -o model.c"
    places = [text.index(part) for part in (result.verdict.text, result.formula.short, command)]
    assert places == sorted(places)
    assert places[-1] < text.index("params")
    assert (curve / shlex.split(command)[2]).is_file()


def test_names_stay_text_in_the_page_and_its_figures(awkward, awkward_names):
    shown = Page(awkward)
    assert not shown.tags & {"script", "b", "i", "u", "em"}
    assert all(name in shown.text for name in awkward_names)
    labels = {text.text for svg in shown.drawings() for text in svg.findall(".//{*}text")}
    assert {*awkward_names[:4], "$a^$", "<b>b</b>", "it's $y^$ <i>"} <= labels
    assert any(label.startswith("a very long") and label.endswith("end") for label in labels)


def test_the_page_gives_reasons_notes_and_what_reproduces_the_run(awkward):
    results, text = read_results(awkward)[0], Page(awkward).text
    assert "rbf failed: ArithmeticError: <u>singular</u>" in text
    assert "gp skipped: There are too many rows." in text
    assert r"A note on \x1b <em>the data</em>." in text
    assert results.sizes[0].text in text
    assert all(result.verdict.text in text for result in results.results)
    assert results.setup.data_sha256[0] in text
    assert f"numpy {results.origin.versions['numpy']}" in text


def test_every_image_has_an_alt_text(awkward):
    assert min(len(image["alt"]) for image in Page(awkward).images) > 20


@pytest.mark.slow
def test_the_figures_follow_the_data(awkward, curve, surface):
    common = {"predicted", "residuals", "coverage", "coefficients"}
    assert figure_names(curve) - {"kernels"} == {"ranking", "fits", *common}
    by_budget = {"ranking-12", "ranking-30", "size"}
    assert figure_names(awkward) == {*by_budget, "effects", "interactions", "kernels", *common}
    assert {"1-rise-a-fits", "1-rise-a-surface-errors", "2-ranking"} <= figure_names(surface)


def test_a_figure_file_is_one_sound_document(awkward):
    for path in (awkward / "figures").iterdir():
        elements = list(ElementTree.parse(path).iter())
        known = [element.get("id") for element in elements if element.get("id")]
        links = [value for e in elements for k, value in e.items() if k.endswith(("href", "-path"))]
        assert len(set(known)) == len(known)
        assert {link.split("#")[1].rstrip(")") for link in links} <= set(known)


def test_many_rows_make_a_small_page(curve):
    assert (curve / "report.html").stat().st_size < 300_000


def test_a_full_page_keeps_its_ranking_and_points_to_the_other_files(copy, monkeypatch):
    monkeypatch.setattr(page, "MOST_BYTES", 45_000)
    page.write_report(copy, *read_results(copy))
    shown = Page(copy)
    assert (copy / "report.html").stat().st_size <= 45_000
    assert shown.images[0]["alt"].startswith("Errors, repeat by repeat")
    assert "only in figures/fits.svg" in shown.text
    assert "fits" in figure_names(copy)


def test_a_redraw_removes_only_our_stale_figures(copy, awkward):
    figures = copy / "figures"
    shutil.copy(awkward / "figures" / "size.svg", figures)
    shutil.copy(figures / "fits.svg", figures / "kept-copy.svg")
    (figures / "mine.svg").write_bytes(b"\xff<svg/>")
    page.write_report(copy, *read_results(copy))
    assert "size" not in figure_names(copy)
    assert {"kept-copy", "mine", "fits"} <= figure_names(copy)


def test_a_redraw_replaces_the_figures_of_version_2(copy):
    for name in ("fits", "size"):
        (copy / "figures" / f"{name}.svg").write_text(f"<!-- basisfit figure: {name} -->\n<svg/>")
    page.write_report(copy, *read_results(copy))
    assert "size" not in figure_names(copy)
    assert ElementTree.parse(copy / "figures" / "fits.svg").findall(".//{*}text")


def test_a_file_in_the_way_of_the_figures_is_named(copy):
    shutil.rmtree(copy / "figures")
    (copy / "figures").write_text("")
    with pytest.raises(InputError, match="figures: a file is in the way"):
        page.write_report(copy, *read_results(copy))


@pytest.mark.slow
def test_the_command_draws_the_same_page_quietly_whatever_the_style(awkward, tmp_path):
    folder = shutil.copytree(awkward, tmp_path / "again")
    (folder / "report.html").unlink()
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\nfont.size: 30\n")
    done = run("report", folder, env=os.environ | {"MATPLOTLIBRC": str(tmp_path)})
    assert (done.stdout.strip(), done.stderr) == (str(folder / "report.html"), "")
    assert (folder / "report.html").read_bytes() == (awkward / "report.html").read_bytes()


def test_the_command_refuses_a_folder_without_results(tmp_path):
    assert "--out" in run("report", tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())
